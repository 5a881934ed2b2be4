"""What a graph holds: counts, relation categories and unseen entities."""

from typing import Any

import torch
from torch import Tensor

from kgc_pyg.data.graph import SPLITS, KnowledgeGraph, Triples
from kgc_pyg.data.mirrors import mirrored_relations, with_counterpart

CATEGORIES = ("1-to-1", "1-to-M", "M-to-1", "M-to-M")


def roles(triples: Triples, num_nodes: int, num_relations: int) -> tuple[Tensor, Tensor]:
    """The distinct (directed relation, anchor) pairs of some triples, sorted."""
    head, rel, tail = triples
    sides = (head.add(rel, alpha=num_nodes), tail.add(rel + num_relations, alpha=num_nodes))
    keys = torch.cat(sides).unique()
    return keys // num_nodes, keys % num_nodes


def mapping_ratios(graph: KnowledgeGraph, split: str = "train") -> tuple[Tensor, Tensor]:
    """Each relation's mean heads per tail and tails per head: the paper's hpt and tph."""
    triples, size = graph.triples(split), graph.num_relations
    relation, _ = roles(triples, graph.num_nodes, size)
    heads, tails = relation.bincount(minlength=2 * size).clamp(min=1).view(2, size)
    count = triples[1].bincount(minlength=size).clamp(min=1)
    return count / tails, count / heads


def relation_categories(graph: KnowledgeGraph) -> list[str]:
    """Each relation's category. A side is "M" from 1.5 entities on average, over all splits."""
    hpt, tph = mapping_ratios(graph, "all")
    return [CATEGORIES[i] for i in (2 * (hpt >= 1.5) + (tph >= 1.5)).tolist()]


def count_unseen(graph: KnowledgeGraph, split: str) -> int:
    """How many of a split's triples have an entity that no training triple has."""
    head, _, tail = graph.triples(split)
    seen = _seen(graph)
    return int((~(seen[head] & seen[tail])).sum())


def _seen(graph: KnowledgeGraph) -> Tensor:
    return torch.bincount(graph.edge_index.flatten(), minlength=graph.num_nodes) > 0


def inspect(graph: KnowledgeGraph) -> dict[str, Any]:
    """Counts, relation categories, what was read and left out, and what training never sees.

    `mirrored_valid` and `mirrored_test` count held-out triples that a training triple gives away.
    """
    sizes = {split: len(graph.triples(split)[0]) for split in SPLITS}
    categories = relation_categories(graph)
    left_out = getattr(graph, "left_out", {})
    rows = graph.rows("all")
    given_away = with_counterpart(rows[sizes["train"] :], graph.rows(), mirrored_relations(rows))
    return {
        "entities": graph.num_nodes,
        "relations": graph.num_relations,
        "triples": sum(sizes.values()),
        **sizes,
        **{kind: left_out.get(kind, 0) for kind in ("duplicates", "leaks", "literals")},
        "unseen_entities": int((~_seen(graph)).sum()),
        "unseen_valid": count_unseen(graph, "valid"),
        "unseen_test": count_unseen(graph, "test"),
        "mirrored_valid": int(given_away[: sizes["valid"]].sum()),
        "mirrored_test": int(given_away[sizes["valid"] :].sum()),
        "reading": getattr(graph, "reading", None),
        "categories": {category: categories.count(category) for category in CATEGORIES},
    }
