"""Splitting a changed graph so that an earlier run is not measured on what it learnt from."""

import copy

import pandas as pd
import torch
from torch import Tensor

from kgc_pyg.data.draws import stable_numbers
from kgc_pyg.data.graph import SPLITS, KnowledgeGraph
from kgc_pyg.data.mirrors import counterparts, mirrored_relations

_TRAIN, _VALID, _TEST, _NEW = range(4)


def fact_keys(graph: KnowledgeGraph, split: str = "all") -> Tensor:
    """53 bits for each fact, which follow from its names, so that they match across graphs."""
    names = graph.entity_names, graph.relation_names
    return (stable_numbers(graph.rows(split), *names, mirrors=[]) * 2**53).long()


def _splits_of(graph: KnowledgeGraph) -> Tensor:
    return torch.repeat_interleave(torch.tensor([len(graph.triples(x)[0]) for x in SPLITS]))


def with_kept_split(graph: KnowledgeGraph, old: KnowledgeGraph) -> KnowledgeGraph:
    """The graph, in which no fact is in a later split than it was in `old`.

    Where this package made the split, old facts keep theirs and only new facts are drawn. In a
    source's own split, the facts that break the rule go to training.

    The result's `former_facts` has the key and the split of each fact that earlier runs learnt from
    and the graph no longer has, in case it comes back.
    """
    former = getattr(old, "former_facts", torch.zeros(2, 0, dtype=torch.long))
    past = torch.cat([torch.stack([fact_keys(old), _splits_of(old)]), former], dim=1)
    rows, keys, own = graph.rows("all"), fact_keys(graph), _splits_of(graph)
    earliest = pd.Series(past[1].numpy()).groupby(past[0].numpy()).min()
    before = torch.tensor(earliest.reindex(keys.numpy(), fill_value=_NEW).to_numpy())

    made = getattr(graph, "reading", {}).get("split", {}).get("kind") == "made"
    if made and own.any():
        split = _mended(rows, torch.where(before == _NEW, own, before))
    else:
        split = torch.where(before < own, _TRAIN, own)
    graph = copy.copy(graph) if torch.equal(split, own) else _resplit(graph, split, keys, made)
    graph.former_facts = past[:, (past[1] < _TEST) & ~torch.isin(past[0], keys)]
    return graph


def _mended(rows: Tensor, split: Tensor) -> Tensor:
    """Keeps what `hold_out` promises: every name is trained on, and mirrors stay together."""
    trained = rows[split == _TRAIN]
    seen = torch.isin(rows[:, ::2], trained[:, ::2]).all(dim=1)
    split = torch.where(seen & torch.isin(rows[:, 1], trained[:, 1]), split, _TRAIN)
    first, second = map(torch.from_numpy, counterparts(rows.numpy(), mirrored_relations(rows)))
    while (split[first] != split[second]).any():
        split = split.scatter_reduce(0, first, split[second], "amin")
        split = split.scatter_reduce(0, second, split[first], "amin")
    return split


def _resplit(old: KnowledgeGraph, split: Tensor, keys: Tensor, made: bool) -> KnowledgeGraph:
    graph, rows, own = copy.copy(old), old.rows("all"), _splits_of(old)
    trained = rows[split == _TRAIN]
    graph.edge_index, graph.edge_type = trained[:, ::2].T.contiguous(), trained[:, 1].clone()
    for i, name in ((_VALID, "valid"), (_TEST, "test")):
        # In the order of their keys, the first few are a random sample.
        order = keys[split == i].argsort() if made else slice(None)
        graph[f"{name}_triples"] = rows[split == i][order]
        if f"{name}_rivals" in graph:
            graph[f"{name}_rivals"] = old[f"{name}_rivals"][:, split[own == i] == i]
    if made:
        held = set(rows[split != _TRAIN, 1].tolist())
        unmeasured = [name for i, name in enumerate(graph.relation_names) if i not in held]
        graph.reading = {**graph.reading, "not_held_out": unmeasured}
    return graph
