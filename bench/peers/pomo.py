"""Usage: pomo.py CONFIG_JSON. Prints the median time of rl4co's POMO decoding per CVRP100 instance.

It runs on one core, with 8 augmentations.
"""

import json
import statistics
import sys
import time

import torch
from rl4co.data.transforms import StateAugmentation
from rl4co.envs import CVRPEnv
from rl4co.models import AttentionModelPolicy

torch.set_num_threads(1)
config = json.loads(sys.argv[1])
env = CVRPEnv(generator_params={"num_loc": 100}, check_solution=False)
policy = AttentionModelPolicy(
    env_name="cvrp",
    embed_dim=config["width"],
    num_heads=config["headCount"],
    num_encoder_layers=config["layerCount"],
    feedforward_hidden=config["hiddenWidth"],
    normalization="instance",
    use_graph_context=False,
).eval()

# An untrained policy returns to the depot too often, which adds steps. Mask the depot while any customer is feasible.
get_default_mask = env.get_action_mask


def get_full_trip_mask(state):
    mask = get_default_mask(state)
    mask[:, 0] &= ~mask[:, 1:].any(-1)
    return mask


env.get_action_mask = get_full_trip_mask
augment_state = StateAugmentation(num_augment=8, augment_fn="dihedral8")
durations_ms = []
with torch.inference_mode():
    for _ in range(config["instanceCount"]):
        state = env.reset(batch_size=[1])
        start_time = time.perf_counter()
        output = policy(augment_state(state), env, phase="test", decode_type="multistart_greedy", num_starts=100)
        durations_ms.append(1000 * (time.perf_counter() - start_time))
print(json.dumps({"medianMs": statistics.median(durations_ms), "stepCount": output["actions"].shape[-1]}))
