"""Sortie as a Gymnasium environment. It needs `pip install gymnasium`, and the `sortie` command.

    env = SortieEnv("machines-online-3")
    observation, info = env.reset(seed=1)
    observation, reward, terminated, truncated, info = env.step(0)

The observation is SOLO's graph, padded with zeros to a fixed size. Action 0, the rule's choice, is always legal.
"""

import json
import subprocess
import sys

import gymnasium
import numpy as np
from gymnasium import spaces

# Bound on the absolute value of a feature. Features are ratios, most of them logarithmic, and are far smaller.
FEATURE_BOUND = 100.0


class SortieEnv(gymnasium.Env):
    def __init__(self, days, breadth=32, command=("npx", "--no", "sortie")):
        """`days` is a preset name, which generates a new scenario at each reset, or the path of a scenario file."""
        args = [*command, "environment", days, "--breadth", str(breadth)]
        self._process = subprocess.Popen(args, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        sizes = self._read_response()
        action_count, layout = sizes["actionCount"], sizes["layout"]
        # Each action has one edge, and each job may have another edge to a busy machine.
        max_edge_count, max_node_count = 2 * action_count, 3 * action_count

        def create_feature_space(*shape):
            return spaces.Box(-FEATURE_BOUND, FEATURE_BOUND, shape, np.float32)

        def create_index_space(index_count, item_count):
            return spaces.Box(-1, item_count - 1, (index_count,), np.int64)

        self.action_space = spaces.Discrete(action_count)
        self.observation_space = spaces.Dict(
            {
                "global": create_feature_space(layout["global"]),
                "nodes": create_feature_space(max_node_count, layout["node"]),
                "edges": create_feature_space(max_edge_count, layout["edge"]),
                # The node indices of each edge, and the edge index of each action. Padding and the wait action are -1.
                "sources": create_index_space(max_edge_count, max_node_count),
                "targets": create_index_space(max_edge_count, max_node_count),
                "actions": create_index_space(action_count, max_edge_count),
                "action_mask": spaces.MultiBinary(action_count),
            }
        )

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self._last_step = self._send_request({"type": "reset", "seed": int(self.np_random.integers(2**31))})
        return self._build_observation(), self._build_info()

    def step(self, action):
        """A masked action is replaced by action 0, and `info["masked"]` is then True."""
        is_masked = not self.action_masks()[action]
        # An episode without decisions is already done after reset. Its first step returns the total reward.
        if not self._last_step["done"]:
            self._last_step = self._send_request({"type": "step", "action": 0 if is_masked else int(action)})
        info = {**self._build_info(), "masked": is_masked}
        return self._build_observation(), float(self._last_step["reward"]), self._last_step["done"], False, info

    def action_masks(self):
        return np.array(self._last_step["observation"]["mask"], dtype=bool)

    def close(self):
        self._process.stdin.close()
        self._process.wait()
        self._process.stdout.close()

    def _build_observation(self):
        observation = {"action_mask": self.action_masks().astype(np.int8)}
        graph = self._last_step["observation"].get("graph", {})
        for name, space in self.observation_space.items():
            if name != "action_mask":
                padded_values = np.full(space.shape, -1 if space.dtype == np.int64 else 0, space.dtype)
                values = graph.get(name, [])
                padded_values.flat[: len(values)] = values
                observation[name] = padded_values
        return observation

    def _build_info(self):
        observation, result = self._last_step["observation"], self._last_step.get("result")
        outcome = {} if result is None else {"cost": result["cost"], "unserved": len(result["unassigned"])}
        return {"now": observation["now"], "actions": observation["actions"], **outcome}

    def _send_request(self, request):
        print(json.dumps(request), file=self._process.stdin, flush=True)
        return self._read_response()

    def _read_response(self):
        line = self._process.stdout.readline()
        if not line:
            raise RuntimeError("the sortie process has exited; see its standard error for the cause")
        response = json.loads(line)
        if "error" in response:
            raise ValueError(response["error"])
        return response


if __name__ == "__main__":
    env = SortieEnv(sys.argv[1] if len(sys.argv) > 1 else "machines-online-3")
    env.reset(seed=1)
    total_reward, is_done = 0.0, False
    while not is_done:
        _, reward, is_done, _, info = env.step(0)
        total_reward += reward
    print(f"rewards {total_reward:.1f}, cost {info['cost']:.1f}")
    env.close()
