"""Usage: routing.py pyvrp|hgs INSTANCE SECONDS. Prints the routes as a VRPLIB solution.

SECONDS excludes reading the instance and building its distance matrix.
"""

import sys
import tempfile

import vrplib


def solve_with_pyvrp(path, time_limit_seconds):
    import pyvrp

    with tempfile.NamedTemporaryFile(suffix=".vrp") as converted_file:
        if path.endswith(".txt"):
            solomon_instance = vrplib.read_instance(path, instance_format="solomon")
            fields = {"DIMENSION": len(solomon_instance["demand"]), "EDGE_WEIGHT_TYPE": "EUC_2D"}
            fields |= {key.upper(): solomon_instance[key] for key in ("vehicles", "capacity")}
            fields |= {
                f"{key.upper()}_SECTION": solomon_instance[key]
                for key in ("node_coord", "demand", "time_window", "service_time")
            }
            vrplib.write_instance(converted_file.name, fields | {"DEPOT_SECTION": [1, -1]})
            path = converted_file.name
        has_windows = "time_window" in vrplib.read_instance(path, compute_edge_weights=False)
        data = pyvrp.read(path, round_func="dimacs" if has_windows else "round")
    best_solution = pyvrp.solve(data, pyvrp.stop.MaxRuntime(time_limit_seconds), seed=1, display=False).best
    return [[stop.idx + 1 for stop in route if stop.is_client()] for route in best_solution.routes()]


def solve_with_hgs(path, time_limit_seconds):
    import hygese

    instance = vrplib.read_instance(path)
    data = {
        "x_coordinates": instance["node_coord"][:, 0],
        "y_coordinates": instance["node_coord"][:, 1],
        "distance_matrix": instance["edge_weight"].round(),
        "demands": instance["demand"],
        "vehicle_capacity": instance["capacity"],
        "depot": 0,
    }
    solver = hygese.Solver(hygese.AlgorithmParameters(timeLimit=time_limit_seconds, seed=1), verbose=False)
    return solver.solve_cvrp(data).routes


if __name__ == "__main__":
    solver_name, path, time_limit_seconds = sys.argv[1:]
    routes = {"pyvrp": solve_with_pyvrp, "hgs": solve_with_hgs}[solver_name](path, float(time_limit_seconds))
    for route_number, route in enumerate(routes, 1):
        print(f"Route #{route_number}:", *route)
