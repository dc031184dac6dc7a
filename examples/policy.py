"""A policy in Python: sortie simulate FILE --policy "exec:python3 examples/policy.py"

It reads one JSON message per line from standard input, and writes one JSON line in response to each "decide" message.
"""

import json
import math
import sys


def select_job(request):
    """Returns the job and machine with the minimum ratio of workTime to weight, or None to wait."""
    pairs = [(job, option) for job in request["waiting"] for option in job["options"]]
    if not pairs:
        return None
    job, option = min(
        pairs, key=lambda pair: pair[1]["workTime"] / pair[0]["weight"] if pair[0]["weight"] else math.inf
    )
    return {"job": job["id"], "machine": option["machine"]}


def select_trip(request):
    """Returns a trip of the first vehicle that has options, to the order that it can start earliest, or None."""
    for vehicle in request["vehicles"]:
        vehicle_fields = {"vehicle": vehicle["id"], "unit": vehicle["unit"]}
        if vehicle["options"]:
            earliest_option = min(vehicle["options"], key=lambda option: option["start"])
            return {**vehicle_fields, "orders": [earliest_option["order"]], "thenReturn": True}
    return None


for line in sys.stdin:
    message = json.loads(line)
    # A message of type "start" begins each run, and must not get a response.
    if message["type"] == "decide":
        response = select_job(message) if message["kind"] == "machines" else select_trip(message)
        print(json.dumps(response), flush=True)
