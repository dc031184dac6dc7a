"""Usage: check_gymnasium.py DAYS COMMAND... Runs Gymnasium's check_env on SortieEnv, then one random episode."""

import json
import sys
import warnings

from gymnasium.utils.env_checker import check_env
from sortie_env import SortieEnv

warnings.simplefilter("error")
env = SortieEnv(sys.argv[1], breadth=8, command=sys.argv[2:])
check_env(env, skip_render_check=True)

observation, info = env.reset(seed=5)
env.action_space.seed(5)
total_reward, step_count, is_done = 0.0, 0, False
while not is_done:
    observation, reward, is_done, _, info = env.step(env.action_space.sample(mask=observation["action_mask"]))
    assert observation in env.observation_space and not info["masked"]
    total_reward += reward
    step_count += 1
env.close()
print(json.dumps({"total": total_reward, "steps": step_count, "cost": info["cost"]}))
