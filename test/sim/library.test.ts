import {
  concat,
  firstValueFrom,
  from,
  interval,
  lastValueFrom,
  map,
  Observable,
  of,
  take,
  throwError,
  toArray,
} from "rxjs";
import { expect, test } from "vitest";
import { generate, InputError, observe, PolicyError, simulate } from "../../src/index.js";
import { buildMachinesScenario, buildOrder, buildRoutingScenario, omitTiming } from "../support/builders.js";

test("the trace has every event in a total order: arrivals, cancellations, outages, completions, then decisions", async () => {
  const scenario = buildMachinesScenario({
    machines: [{ id: "m1" }, { id: "m2" }],
    jobs: [
      { id: "late", release: 5, duration: 1 },
      { id: "first", duration: 5 },
      { id: "gone", release: 5, duration: 1 },
    ],
    disruptions: [
      { type: "down", id: "m2", at: 5 },
      { type: "cancel", id: "gone", at: 2 },
    ],
  });
  const trace = await lastValueFrom(observe(scenario, { policy: "fifo" }).trace.pipe(toArray()));
  expect(trace.map((event) => `${event.at} ${event.type} ${event.id ?? event.job}`)).toEqual([
    "0 arrived first",
    "0 dispatched first",
    "5 arrived late",
    "5 arrived gone",
    "5 cancelled gone",
    "5 down m2",
    "5 completed first",
    "5 dispatched late",
    "6 completed late",
  ]);
});

test("the decisions and result observables share one run", async () => {
  let callCount = 0;
  const policy = (state) => ++callCount && { job: state.waiting[0], machine: state.freeMachines()[0] };
  const run = observe(buildMachinesScenario({ jobs: [{ id: "j", duration: 2 }] }), { policy });
  const [decisions, result] = await Promise.all([
    lastValueFrom(run.decisions.pipe(toArray())),
    lastValueFrom(run.result),
  ]);
  expect([callCount, result.cost, decisions]).toEqual([
    1,
    2,
    [{ type: "dispatched", at: 0, sequence: 1, job: "j", machine: "m1", policy: "policy" }],
  ]);
});

test.each([
  ["synchronously", (jobs) => from(jobs)],
  [
    "asynchronously",
    (jobs) =>
      interval(0).pipe(
        take(jobs.length),
        map((index) => jobs[index]),
      ),
  ],
])("arrivals streamed %s give the result of the whole scenario", async (_, createStream) => {
  const scenario = generate("machines-online-3");
  const streamedResult = await simulate({ ...scenario, jobs: [] }, { work: 50, arrivals: createStream(scenario.jobs) });
  expect(omitTiming(streamedResult)).toEqual(omitTiming(await simulate(scenario, { work: 50 })));
});

test("unsubscribing stops the run and unsubscribes from a stream that never completes", async () => {
  let isUnsubscribed = false;
  const arrivals = new Observable((subscriber) => {
    for (const release of [0, 1]) subscriber.next({ id: `j${release}`, release, duration: 1 });
    return () => {
      isUnsubscribed = true;
    };
  });
  expect(
    await firstValueFrom(observe(buildMachinesScenario({}), { policy: "fifo", arrivals }).decisions),
  ).toMatchObject({ job: "j0" });
  expect(isUnsubscribed).toBe(true);
});

test.each([
  [
    of({ id: "a", release: 5, duration: 1 }, { id: "b", release: 4, duration: 1 }),
    "arrival 2: is released at 4, but follows one released at 5",
  ],
  [of({ id: "a", duration: 1 }, { id: "a", duration: 1 }), 'arrival 2: repeated id "a"'],
  [of({ id: "a", duration: { press: 1 } }), 'arrival 1: duration.press: unknown machine "press"'],
  [
    concat(
      of({ id: "a", duration: 1 }),
      throwError(() => new Error("feed lost")),
    ),
    "feed lost",
  ],
])("an invalid or failing stream fails the run (%#)", (arrivals, message) =>
  expect(simulate(buildMachinesScenario({}), { arrivals })).rejects.toThrow(message),
);

test("a policy may be asynchronous, and may wait until a time", async () => {
  const policy = async (state) =>
    state.now < 7 ? { waitUntil: 7 } : { job: state.waiting[0], machine: state.machines[0] };
  expect(
    (await simulate(buildMachinesScenario({ jobs: [{ id: "j", duration: 1 }] }), { policy })).schedule[0].start,
  ).toBe(7);
});

test.each([[() => undefined], [() => null], [({ now }) => ({ waitUntil: now + 1 })]])(
  "a run whose policy never dispatches ends with its work unassigned (%#)",
  async (policy) => {
    const { unassigned } = await simulate(buildMachinesScenario({ jobs: [{ id: "j", duration: 1 }] }), { policy });
    expect(unassigned).toMatchObject([{ id: "j", code: "not-dispatched" }]);
  },
);

test.each([
  [
    buildMachinesScenario({ jobs: [{ id: "a", duration: 1 }] }),
    ({ machines }) => ({ job: "a", machine: machines[0] }),
    'job "a" is not one of state.waiting',
  ],
  [
    buildMachinesScenario({ jobs: [{ id: "a", duration: 1 }] }),
    ({ now }) => ({ waitUntil: now }),
    "waitUntil must be a time after now",
  ],
  [
    buildMachinesScenario({ jobs: [{ id: "a", duration: 1 }] }),
    () => "a",
    'a policy must return a dispatch, a wait or undefined, not "a"',
  ],
  [
    buildMachinesScenario({
      machines: [{ id: "m1" }, { id: "m2" }],
      jobs: [
        { id: "a", duration: 1 },
        { id: "b", duration: 1 },
      ],
    }),
    ({ waiting, machines }) => ({ job: waiting[0], machine: machines[0] }),
    'machine "m1" is not free at 0',
  ],
  [
    buildRoutingScenario({
      vehicles: [{ id: "van", capacity: 1 }],
      orders: [buildOrder("a", 1, { demand: 1 }), buildOrder("b", 1, { demand: 1 })],
    }),
    ({ waiting, vehicles }) => ({ vehicle: vehicles[0], orders: waiting, thenReturn: true }),
    'order "b": load 2 exceeds capacity 1',
  ],
])("an illegal answer throws a PolicyError that names the cause (%#)", async (scenario, policy, message) => {
  const run = simulate(scenario, { policy });
  await expect(run).rejects.toThrow(PolicyError);
  await expect(run).rejects.toThrow(message);
});

test("invalid options are rejected", async () => {
  await expect(simulate(buildMachinesScenario({}), { threads: 0 })).rejects.toThrow(InputError);
  await expect(simulate(buildMachinesScenario({}), { policy: "sweep" })).rejects.toThrow(
    'policy "sweep" is not for machines',
  );
  await expect(simulate(buildMachinesScenario({}), { history: [{ orders: [] }] })).rejects.toThrow(
    "history, day 1: jobs: is missing",
  );
});
