"""`kgc_pyg.evaluate`: the papers' filtered protocol."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor
from torch_geometric.nn import KGEModel

from kgc_pyg.data.graph import KnowledgeGraph
from kgc_pyg.data.known import KnownTriples
from kgc_pyg.evaluation.evaluator import Evaluator, known_triples, summarise
from kgc_pyg.evaluation.matching import check_fit, matched
from kgc_pyg.evaluation.sweep import inference
from kgc_pyg.nn.dispatch import scorer
from kgc_pyg.nn.protocol import device_of

__all__ = ["check_fit", "evaluate", "known_triples", "ranks", "summarise", "validation_sample"]


def validation_sample(graph: KnowledgeGraph, size: int) -> Tensor:
    """The positions of up to `size` validation triples, the same ones every time."""
    generator = torch.Generator().manual_seed(0)
    return torch.randperm(len(graph.valid_triples), generator=generator)[:size]


def ranks(
    model: KGEModel,
    graph: KnowledgeGraph,
    split: str = "test",
    *,
    ties: str = "mean",
    seed: int = 0,
    subset: Tensor | None = None,
    batch_size: int | None = None,
    distributed: bool = False,
    known: KnownTriples | None = None,
) -> Tensor:
    """`[2, n]` filtered ranks, from 1: of each triple's tail, then of its head.

    Args:
        subset: The positions of the triples to rank. By default, the whole split.
        known: The triples of all splits in the model's ids, for a caller that ranks often.

    The other arguments are those of `evaluate`.
    """
    graph, true = matched(model, graph, split)
    evaluator = Evaluator(
        graph, device_of(model), ties, seed, batch_size, distributed, known or true
    )
    with inference(model):
        return evaluator.ranks(scorer(model), split, subset)


def evaluate(
    model: KGEModel,
    graph: KnowledgeGraph,
    split: str = "test",
    *,
    ties: str = "mean",
    by: str | None = None,
    seed: int = 0,
    candidates: Iterable[str] | None = None,
    relations: Iterable[str] | None = None,
    baseline: bool = False,
    batch_size: int | None = None,
    distributed: bool = False,
) -> dict[str, Any]:
    """Ranks each triple's head and tail among all entities, less the true ones of every split.

    On a graph with `node_type`, the rivals are those of the types that the relation has at that
    end in the training triples.

    Args:
        model: Any `KGEModel`, on any device.
        graph: The graph. A model that this package trained or loaded is matched to it by name,
            and is refused if it trained on the triples to rank. Any other must use its ids.
        split: `train`, `valid` or `test`.
        ties: Where the answer stands among rivals with its score: `mean`, `random`, `optimistic`
            or `pessimistic`.
        by: `relation` or `category` adds `by_relation` or `by_category`: the metrics of each
            group, with those of its `head` and `tail` predictions.
        seed: The seed of the `random` rule.
        candidates: The only entities to rank among. A head or tail that is not one is not ranked.
        relations: The only relations whose triples are ranked.
        baseline: Whether to add `baseline`, the metrics of a guess by frequency, to the result
            and to each group.
        batch_size: Queries scored at once. It changes no rank, and the default bounds memory.
        distributed: Whether all processes of `torch.distributed` make this call and share it.

    Returns:
        `mrr`, `mr`, `hits@1`, `hits@3` and `hits@10`, the number of `triples`, and how many of
        them have an entity `unseen` in training.
    """
    graph, known = matched(model, graph, split)
    evaluator = Evaluator(
        graph, device_of(model), ties, seed, batch_size, distributed, known, candidates
    )
    beside = {"baseline": evaluator.baseline} if baseline else {}
    with inference(model):
        return evaluator.metrics(scorer(model), split, relations, by, beside)
