"""Usage: q_network.py FILE. Times a training step of Sortie's Q-network in PyTorch.

A step is the forward pass, Huber loss, backward pass, gradient clipping and AdamW. FILE contains the weights and one
batch of graphs. Prints the loss of the first step and the median step time.
"""

import json
import statistics
import sys
import time

import torch

torch.set_num_threads(1)
peer_input = json.load(open(sys.argv[1]))
weights = {name: torch.tensor(values, requires_grad=True) for name, values in peer_input["weights"].items()}
batch = {name: torch.tensor(values) for name, values in peer_input["batch"].items()}
sources, targets, edge_graph_indices, node_graph_indices = (
    batch[name] for name in ["sources", "targets", "edgeGraphIndices", "nodeGraphIndices"]
)


def compute_group_means(rows, group_indices, weights_key, group_count):
    """`batch[weights_key]` contains, for each row, the reciprocal of the size of its group."""
    return torch.zeros(group_count, rows.shape[1]).index_add(0, group_indices, rows * batch[weights_key].unsqueeze(1))


def compute_q_values():
    nodes, edges, global_features = (
        torch.relu(batch[f"{part}s"] @ weights[f"embed.{part}"]) for part in ["node", "edge", "global"]
    )

    def compute_edge_update(block):
        return torch.relu(
            edges @ weights[f"{block}.edge"]
            + (nodes @ weights[f"{block}.source"]).index_select(0, sources)
            + (nodes @ weights[f"{block}.target"]).index_select(0, targets)
            + (global_features @ weights[f"{block}.global"]).index_select(0, edge_graph_indices)
        )

    for pass_index in range(peer_input["passCount"]):
        edges = edges + compute_edge_update(f"pass{pass_index}.edge")
        incident_edge_means = compute_group_means(edges, sources, "sourceWeights", len(nodes)) + compute_group_means(
            edges, targets, "targetWeights", len(nodes)
        )
        block = f"pass{pass_index}.node"
        global_term = (global_features @ weights[f"{block}.global"]).index_select(0, node_graph_indices)
        nodes = nodes + torch.relu(
            nodes @ weights[f"{block}.node"] + incident_edge_means @ weights[f"{block}.edges"] + global_term
        )
        block = f"pass{pass_index}.global"
        global_features = global_features + torch.relu(
            global_features @ weights[f"{block}.global"]
            + compute_group_means(edges, edge_graph_indices, "edgeWeights", len(global_features))
            @ weights[f"{block}.edges"]
            + compute_group_means(nodes, node_graph_indices, "nodeWeights", len(global_features))
            @ weights[f"{block}.nodes"]
        )

    edge_outputs = (compute_edge_update("decode.edge") @ weights["head.edge"])[:, 0]
    graph_outputs = torch.relu(global_features @ weights["decode.global"]) @ weights["head.global"]
    advantages = torch.cat([edge_outputs, graph_outputs[:, 0]])[batch["actionRowIndices"]].unsqueeze(1)
    graph_indices = batch["actionGraphIndices"]
    return (
        advantages[:, 0]
        + (
            graph_outputs[:, 1]
            - compute_group_means(advantages, graph_indices, "actionWeights", len(global_features))[:, 0]
        )[graph_indices]
    )


optimizer = torch.optim.AdamW(weights.values(), lr=1e-4, fused=True)
losses, durations_seconds = [], []
for _ in range(peer_input["stepCount"]):
    start_time = time.perf_counter()
    optimizer.zero_grad()
    loss = torch.nn.functional.huber_loss(
        compute_q_values()[batch["firstActionIndices"]], torch.zeros(len(batch["globals"])), delta=2
    )
    loss.backward()
    torch.nn.utils.clip_grad_norm_(weights.values(), 2)
    optimizer.step()
    durations_seconds.append(time.perf_counter() - start_time)
    losses.append(loss.item())
print(json.dumps({"loss": losses[0], "medianMs": 1000 * statistics.median(durations_seconds)}))
