import { firstValueFrom, lastValueFrom, Subject, toArray } from "rxjs";
import { expect, test } from "vitest";
import { observe, simulate } from "../../src/index.js";
import { buildMachinesScenario } from "../support/builders.js";

function emitJobs(arrivals) {
  for (const release of [0, 5, 10]) arrivals.next({ id: `j${release}`, release, duration: 2 });
}

test.each([
  ["observe", (options) => lastValueFrom(observe(buildMachinesScenario({}), options).result)],
  ["simulate", (options) => simulate(buildMachinesScenario({}), options)],
])("%s receives the arrivals that a Subject emits directly after the run starts", async (_, startRun) => {
  const arrivals = new Subject();
  const result = startRun({ policy: "wspt", arrivals });
  emitJobs(arrivals);
  arrivals.complete();
  expect((await result).metrics.served).toBe(3);
});

test("a subscription after the end receives a replay, and does not start another run", async () => {
  const arrivals = new Subject();
  let callCount = 0;
  const policy = ({ waiting, machines }) => ++callCount && { job: waiting[0], machine: machines[0] };
  const run = observe(buildMachinesScenario({}), { policy, arrivals });
  const decisions = lastValueFrom(run.decisions.pipe(toArray()));
  emitJobs(arrivals);
  arrivals.complete();
  expect(await decisions).toHaveLength(3);
  expect((await lastValueFrom(run.result)).metrics.served).toBe(3);
  expect(await lastValueFrom(run.decisions.pipe(toArray()))).toEqual(await decisions);
  expect(callCount).toBe(3);
});

test("a run that was stopped early restarts only if its arrival stream had completed", async () => {
  const stopAndResubscribe = async (isComplete) => {
    const arrivals = new Subject();
    const run = observe(buildMachinesScenario({}), { policy: "wspt", arrivals });
    const firstDecision = firstValueFrom(run.decisions);
    emitJobs(arrivals);
    if (isComplete) arrivals.complete();
    await firstDecision;
    return lastValueFrom(run.result);
  };
  expect((await stopAndResubscribe(true)).metrics.served).toBe(3);
  await expect(stopAndResubscribe(false)).rejects.toThrow("before `arrivals` had completed");
});
