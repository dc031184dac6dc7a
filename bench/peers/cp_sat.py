"""Usage: cp_sat.py SCENARIO SECONDS. Prints a result for an offline scenario of identical machines with setups.

The machines are the routes of one multiple circuit. The WSPT schedule is the solution hint.
"""

import json
import sys

from ortools.sat.python import cp_model

scenario = json.load(open(sys.argv[1]))
jobs, machines = scenario["jobs"], [machine["id"] for machine in scenario["machines"]]
setups = {(entry["from"], entry["to"]): entry["duration"] for entry in scenario["setups"]}
job_indices = range(len(jobs))


def get_setup_time(predecessor, job):
    """Both arguments are indices into `jobs`. `predecessor` is None for the first job of a machine."""
    return 0 if predecessor is None else setups.get((jobs[predecessor]["family"], jobs[job]["family"]), 0)


def to_node(job):
    """Returns the circuit node of a job index. Node 0 is the depot."""
    return 0 if job is None else job + 1


def compute_schedule(sequences):
    """Yields the job index and the schedule row of each job in `sequences`."""
    for machine, sequence in zip(machines, sequences):
        end = 0
        for predecessor, job in zip([None, *sequence], sequence):
            start, end = end, end + get_setup_time(predecessor, job) + jobs[job]["duration"]
            yield (
                job,
                {
                    "job": jobs[job]["id"],
                    "machine": machine,
                    "start": start,
                    "setup": get_setup_time(predecessor, job),
                    "end": end,
                },
            )


sequences, ready_times, unscheduled_jobs = [[] for _ in machines], [0] * len(machines), set(job_indices)
while unscheduled_jobs:
    machine_index = ready_times.index(min(ready_times))
    last_job = sequences[machine_index][-1] if sequences[machine_index] else None
    job = min(
        unscheduled_jobs,
        key=lambda candidate: (
            (get_setup_time(last_job, candidate) + jobs[candidate]["duration"]) / jobs[candidate]["weight"]
        ),
    )
    ready_times[machine_index] += get_setup_time(last_job, job) + jobs[job]["duration"]
    sequences[machine_index].append(job)
    unscheduled_jobs.remove(job)

model = cp_model.CpModel()
end_times = [model.new_int_var(job["duration"], 2 * max(ready_times), "") for job in jobs]
arcs = {
    (predecessor, job): model.new_bool_var("")
    for predecessor in [None, *job_indices]
    for job in [None, *job_indices]
    if predecessor != job
}
model.add_multiple_circuit([(to_node(predecessor), to_node(job), arc) for (predecessor, job), arc in arcs.items()])
model.add(sum(arcs[None, job] for job in job_indices) <= len(machines))
for (predecessor, job), arc in arcs.items():
    if job is not None:
        start = 0 if predecessor is None else end_times[predecessor]
        model.add(end_times[job] == start + get_setup_time(predecessor, job) + jobs[job]["duration"]).only_enforce_if(
            arc
        )
model.minimize(sum(job["weight"] * end for job, end in zip(jobs, end_times)))

hinted_arcs = {pair for sequence in sequences for pair in zip([None, *sequence], [*sequence, None])}
for pair, arc in arcs.items():
    model.add_hint(arc, pair in hinted_arcs)
for job, row in compute_schedule(sequences):
    model.add_hint(end_times[job], row["end"])

solver = cp_model.CpSolver()
solver.parameters.max_time_in_seconds = float(sys.argv[2])
# A single worker runs no large neighborhood search by default. Interleaving runs all subsolvers on one core.
solver.parameters.num_workers = 1
solver.parameters.interleave_search = True
if solver.solve(model) in (cp_model.OPTIMAL, cp_model.FEASIBLE):
    selected_arcs = [pair for pair, arc in arcs.items() if solver.value(arc)]
    successors = {predecessor: job for predecessor, job in selected_arcs if predecessor is not None}
    sequences = [[job] for predecessor, job in selected_arcs if predecessor is None]
    for sequence in sequences:
        while successors[sequence[-1]] is not None:
            sequence.append(successors[sequence[-1]])

rows = list(compute_schedule(sequences))
cost = sum(jobs[job]["weight"] * row["end"] for job, row in rows)
schedule = [row for _, row in rows]
print(
    json.dumps({"format": 1, "kind": "machines", "cost": cost, "unassigned": [], "cancelled": [], "schedule": schedule})
)
