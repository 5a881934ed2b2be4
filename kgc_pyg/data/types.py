"""Entity types."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from kgc_pyg.data.graph import KnowledgeGraph
from kgc_pyg.data.keys import pack, unpack

UNTYPED = ""


def type_attributes(
    entity: np.ndarray, kind: np.ndarray, names: Sequence[str], num_nodes: int
) -> dict[str, Any]:
    """A graph's `node_type`, `node_type_names` and `more_types`, from pairs of ids.

    An entity's `node_type` is the rarest of its types, which says the most about it.
    """
    entity, kind = unpack(pd.unique(pack((entity, kind), (len(names),))), (len(names),))
    used, kind = np.unique(kind, return_inverse=True)
    type_names = [names[i] for i in used]
    order = np.lexsort((kind, np.bincount(kind)[kind], entity))
    entity, kind = entity[order], kind[order]
    first = np.diff(entity, prepend=-1) != 0
    node_type = np.full(num_nodes, len(type_names))
    node_type[entity[first]] = kind[first]
    if first.sum() < num_nodes:
        type_names.append(UNTYPED)
    return {
        "node_type": torch.from_numpy(node_type).long(),
        "node_type_names": type_names,
        "more_types": torch.from_numpy(np.stack([entity, kind], axis=1)[~first]).long(),
    }


def has_type(graph: KnowledgeGraph, wanted: Tensor) -> Tensor:
    """`[..., num_nodes]`: the entities that may have one of the `[..., num_types]` wanted types.

    Every type of an entity counts, and one with no known type may have any.
    """
    found = wanted[..., graph.node_type.to(wanted.device)]
    if "more_types" in graph and len(graph.more_types):
        entity, kind = graph.more_types.to(wanted.device).T
        found = found.int().index_add_(-1, entity, wanted[..., kind].int()) > 0
    if UNTYPED in getattr(graph, "node_type_names", ()):
        found |= graph.node_type.to(wanted.device) == graph.node_type_names.index(UNTYPED)
    return found
