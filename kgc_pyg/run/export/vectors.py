"""A model's vectors, by name."""

from collections.abc import Sequence

import pandas as pd
import torch
from torch import Tensor
from torch_geometric.nn import KGEModel

from kgc_pyg.data.graph import KnowledgeGraph
from kgc_pyg.errors import InputError, check_choice
from kgc_pyg.evaluation import Sweep
from kgc_pyg.nn.protocol import entity_tables, relation_tables
from kgc_pyg.nn.scoring import Scorer


def embeddings(model: KGEModel | None, graph: KnowledgeGraph, kind: str) -> pd.DataFrame | None:
    """The tables of `entities` or `relations` side by side, with inverse relations after."""
    check_choice("kind", kind, ("entities", "relations"))
    if model is None:
        return None
    tables, names = entity_tables(model), graph.entity_names
    if kind == "relations":
        tables, names = relation_tables(model), graph.relation_names
    parts = [x for table in tables.values() for x in table.weight.detach().cpu().split(len(names))]
    return by_name(torch.cat(parts, dim=1), names) if parts else None


def by_name(vectors: Tensor, names: Sequence[str]) -> pd.DataFrame:
    return pd.DataFrame(vectors.cpu().numpy(), index=pd.Index(names, name="name"), copy=False)


def product_sweep(scorer: Scorer) -> Sweep:
    if not scorer.product:
        raise InputError(
            "This model's score is no inner product, so it has no vectors for an index. "
            "TransE, ReadE with fast=false and models with no scorer of their own are such models."
        )
    return Sweep(scorer)
