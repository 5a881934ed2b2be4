"""ReadE's relation graph and augmentations, as PyG transforms and as functions."""

from kgc_pyg.transforms.dropping import (
    DropEntities,
    DropRelations,
    drop_probabilities,
    sample_kept,
)
from kgc_pyg.transforms.relation_graph import RelationGraph, relation_graph

__all__ = [
    "DropEntities",
    "DropRelations",
    "RelationGraph",
    "drop_probabilities",
    "relation_graph",
    "sample_kept",
]
