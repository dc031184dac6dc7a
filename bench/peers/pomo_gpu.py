"""Usage: pomo_gpu.py CONFIG_JSON. Prints the median seconds of POMO decoding for a batch of CVRP100 on a CUDA GPU.

The model is POMO's (Kwon et al. 2020) in plain PyTorch, with random weights: 8 augmentations, 100 starts, dense attention.
"""

import json
import statistics
import sys
import time

import torch
from torch import nn
from torch.nn import functional

config = json.loads(sys.argv[1])
WIDTH, HEAD_COUNT, CUSTOMER_COUNT, CAPACITY = config["width"], config["headCount"], 100, 50


def split_heads(values):
    return values.unflatten(-1, (HEAD_COUNT, -1)).transpose(1, 2)


def apply_attention(queries, keys, values, mask=None):
    return functional.scaled_dot_product_attention(queries, keys, values, mask).transpose(1, 2).flatten(2)


class EncoderLayer(nn.Module):
    def __init__(self):
        super().__init__()
        self.projection = nn.Linear(WIDTH, 3 * WIDTH, bias=False)
        self.output = nn.Linear(WIDTH, WIDTH)
        hidden_width = config["hiddenWidth"]
        self.feed_forward = nn.Sequential(nn.Linear(WIDTH, hidden_width), nn.ReLU(), nn.Linear(hidden_width, WIDTH))
        self.norms = nn.ModuleList(nn.InstanceNorm1d(WIDTH, affine=True) for _ in range(2))

    def forward(self, nodes):
        attended = nodes + self.output(apply_attention(*map(split_heads, self.projection(nodes).chunk(3, -1))))
        nodes = self.norms[0](attended.mT).mT
        return self.norms[1]((nodes + self.feed_forward(nodes)).mT).mT


class Pomo(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Linear(3, WIDTH)
        self.encoder = nn.Sequential(*(EncoderLayer() for _ in range(config["layerCount"])))
        self.query = nn.Linear(WIDTH + 1, WIDTH, bias=False)
        self.key_value = nn.Linear(WIDTH, 2 * WIDTH, bias=False)
        self.output = nn.Linear(WIDTH, WIDTH)

    def forward(self, points, demands):
        """Returns the length of the best rollout of each augmentation. Node 0 is the depot."""
        nodes = self.encoder(self.embedding(torch.cat([points, demands[..., None] / CAPACITY], -1)))
        keys, values = map(split_heads, self.key_value(nodes).chunk(2, -1))
        current = torch.arange(1, CUSTOMER_COUNT + 1).expand(len(points), -1)
        is_visited = torch.zeros(*current.shape, CUSTOMER_COUNT + 1, dtype=torch.bool)
        loads = torch.zeros_like(current)
        actions = [torch.zeros_like(current)]
        while True:
            actions.append(current)
            is_visited.scatter_(2, current[..., None], True)
            loads = torch.where(current == 0, 0, loads + demands.gather(1, current))
            if is_visited[..., 1:].all():
                break
            is_feasible = ~is_visited & (demands[:, None] <= CAPACITY - loads[..., None])
            # An untrained policy returns too often, which adds steps, so the depot is masked while a customer fits.
            is_feasible[..., 0] = ~is_feasible[..., 1:].any(-1)
            embeddings = nodes.gather(1, current[..., None].expand(-1, -1, WIDTH))
            queries = split_heads(self.query(torch.cat([embeddings, 1 - loads[..., None] / CAPACITY], -1)))
            glimpses = self.output(apply_attention(queries, keys, values, is_feasible[:, None]))
            current = (glimpses @ nodes.mT).masked_fill_(~is_feasible, -torch.inf).argmax(-1)
        routes = torch.stack(actions, -1)
        route_points = points.gather(1, routes.flatten(1)[..., None].expand(-1, -1, 2)).view(*routes.shape, 2)
        return (route_points - route_points.roll(1, 2)).norm(dim=-1).sum(-1).amin(1)


def augment_points(points):
    x, y = points.unbind(-1)
    pairs = [pair for u in (x, 1 - x) for v in (y, 1 - y) for pair in ((u, v), (v, u))]
    return torch.cat([torch.stack(pair, -1) for pair in pairs])


torch.set_default_device("cuda")
model = Pomo().eval()
durations = []
with torch.inference_mode():
    for _ in range(4):
        points = torch.rand(config["instanceCount"], CUSTOMER_COUNT + 1, 2)
        demands = functional.pad(torch.randint(1, 10, (config["instanceCount"], CUSTOMER_COUNT)), (1, 0))
        torch.cuda.synchronize()
        start_time = time.perf_counter()
        model(augment_points(points), demands.repeat(8, 1)).view(8, -1).amin(0).cpu()
        durations.append(time.perf_counter() - start_time)
print(json.dumps({"medianSeconds": statistics.median(durations[1:]), "device": torch.cuda.get_device_name()}))
