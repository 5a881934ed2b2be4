"""Refusing a job that cannot fit, before it starts."""

import contextlib
from pathlib import Path

import psutil
import torch
from torch_geometric.nn import KGEModel

from kgc_pyg.data.graph import KnowledgeGraph
from kgc_pyg.errors import InputError
from kgc_pyg.evaluation.sweep import BLOCK_CANDIDATES, CHUNK_QUERIES
from kgc_pyg.nn.protocol import StepSize, entity_tables, extra_memory
from kgc_pyg.training.parallel import world
from kgc_pyg.training.recipe import Recipe
from kgc_pyg.training.sharding import can_shard

_GROUP_LIMITS = ("memory.max", "memory/memory.limit_in_bytes")


def available_bytes(device: torch.device) -> int:
    if device.type == "cuda":
        # The driver counts what torch has cached as used, but torch can use it again.
        cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return torch.cuda.mem_get_info(device)[0] + cached
    limits = [psutil.virtual_memory().available]
    for name in _GROUP_LIMITS:  # a container's limit, which psutil does not see
        with contextlib.suppress(OSError, ValueError):
            limits.append(int(Path("/sys/fs/cgroup", name).read_text()))
    return min(limits)


def estimate(model: KGEModel, graph: KnowledgeGraph, recipe: Recipe) -> dict[str, int]:
    """Bytes at the peak of training, by the settings that lower them. A meta model will do."""
    entities, size, triples = graph.num_nodes, model.hidden_channels, graph.num_edges
    batch = min(recipe.batch_size, triples)
    all_entities = recipe.loss == "binary" or not 0 < recipe.negatives < entities
    negatives = entities if all_entities else recipe.negatives
    groups = 1 if all_entities else batch // min(recipe.group_size or batch, batch)
    # The weights, two moments, the best weights and, unless it is sparse, a gradient.
    weights = 4 * sum(p.numel() for p in model.parameters()) * (4 if recipe.sparse else 5)
    ranked = min(entities, BLOCK_CANDIDATES) + min(2 * len(graph.test_triples), CHUNK_QUERIES)
    rows = 3 * batch + min(groups * negatives, entities)
    parts = {
        "hidden_channels": weights + 16 * size * ranked + 100 * triples,
        "batch_size, negatives or the number of groups": 32 * batch * negatives + 100 * size * rows,
    }
    for settings, extra in extra_memory(
        model, StepSize(batch, rows, all_entities, triples)
    ).items():
        parts[settings] = parts.get(settings, 0) + extra
    return parts


def check_memory(
    model: KGEModel, graph: KnowledgeGraph, recipe: Recipe, device: torch.device, copies: int = 1
) -> None:
    """`copies` is the number of processes that share this memory."""
    parts = estimate(model, graph, recipe)
    if can_shard(model, recipe):  # at the start and the end, a process has whole tables too
        tables, share = sum(x.weight.nbytes for x in entity_tables(model).values()), 1 / world()[1]
        parts["hidden_channels"] -= round(tables * (4 - max(4 * share, 1 + 2 * share)))
    needed, free = copies * sum(parts.values()), available_bytes(device)
    if needed > free:
        raise InputError(
            f"This job needs about {needed / 2**30:,.1f} GiB, and {free / 2**30:,.1f} GiB is free "
            f"on {device}. Lower {max(parts, key=lambda key: parts[key])} with --set KEY=VALUE."
        )
