"""Usage: simpy_shop.py SCENARIO. Simulates identical machines with setups under WSPT, and prints the cost and the time."""

import json
import sys
import time

import simpy

scenario = json.load(open(sys.argv[1]))
setups = {(entry["from"], entry["to"]): entry["duration"] for entry in scenario["setups"]}
start_time = time.perf_counter()
environment = simpy.Environment()
waiting_jobs, families, free_machines = [], [None] * len(scenario["machines"]), list(range(len(scenario["machines"])))
cost, schedule = 0, []


def dispatch_jobs():
    global cost
    while waiting_jobs and free_machines:
        _, job_index, machine = min(
            ((setups.get((families[machine], job["family"]), 0) + job["duration"]) / job["weight"], job_index, machine)
            for machine in free_machines
            for job_index, job in enumerate(waiting_jobs)
        )
        job = waiting_jobs.pop(job_index)
        free_machines.remove(machine)
        setup = setups.get((families[machine], job["family"]), 0)
        work_time = setup + job["duration"]
        schedule.append(
            {
                "job": job["id"],
                "machine": machine,
                "start": environment.now,
                "setup": setup,
                "end": environment.now + work_time,
            }
        )
        families[machine] = job["family"]
        cost += job["weight"] * (environment.now + work_time - job["release"])
        environment.timeout(work_time, machine).callbacks.append(on_completion)


def dispatch_if_last_event():
    """Dispatches only after all events with the current timestamp have been applied."""
    if environment.peek() > environment.now:
        dispatch_jobs()


def on_completion(event):
    free_machines.append(event.value)
    dispatch_if_last_event()


def on_arrival(event):
    waiting_jobs.append(event.value)
    schedule_next_arrival()
    dispatch_if_last_event()


def schedule_next_arrival(jobs=iter(scenario["jobs"])):
    if job := next(jobs, None):
        environment.timeout(job["release"] - environment.now, job).callbacks.append(on_arrival)


schedule_next_arrival()
environment.run()
print(json.dumps({"cost": cost, "seconds": time.perf_counter() - start_time}))
