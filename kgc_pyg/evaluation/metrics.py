"""`kgc_pyg.evaluate`: the papers' filtered protocol."""

from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor
from torch_geometric.nn import KGEModel

from kgc_pyg.data.graph import SPLITS, KnowledgeGraph
from kgc_pyg.data.known import KnownTriples, both_sides
from kgc_pyg.data.statistics import CATEGORIES, count_unseen, relation_categories
from kgc_pyg.errors import InputError, check_choice
from kgc_pyg.evaluation.ranking import count_listed_rivals, count_rivals
from kgc_pyg.evaluation.sweep import Sweep, device_of, inference

METRICS = ("mrr", "mr", "hits@1", "hits@3", "hits@10")
TIE_RULES = ("mean", "random", "optimistic", "pessimistic")


def check_fit(model: KGEModel, graph: KnowledgeGraph) -> None:
    sizes = [graph.num_relations, 2 * graph.num_relations]
    allowed = sizes if getattr(model, "reciprocal", False) else sizes[:1]
    if model.num_nodes != graph.num_nodes or model.num_relations not in allowed:
        raise InputError(
            f"The model has {model.num_nodes} entities and {model.num_relations} relations, but "
            f"the graph has {graph.num_nodes} and {graph.num_relations}. A model with inverse "
            "relations needs `reciprocal = True`."
        )


def known_triples(graph: KnowledgeGraph, split: str, device: torch.device) -> KnownTriples:
    head, rel, tail = (x.to(device) for x in graph.triples(split))
    return KnownTriples((head, rel, tail), graph.num_nodes, graph.num_relations)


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
        known: The triples of all splits, for a caller that ranks often.

    The other arguments are those of `evaluate`.
    """
    check_choice("split", split, SPLITS)
    check_choice("tie rule", ties, TIE_RULES)
    check_fit(model, graph)
    device, chosen = device_of(model), slice(None) if subset is None else subset
    head, rel, tail = (x[chosen].to(device) for x in graph.triples(split))
    if not len(head):
        raise InputError(f"The graph has no {split} triples to rank.")
    queries = both_sides((head, rel, tail), graph.num_relations)

    mine = torch.arange(2 * len(head), device=device)
    if distributed:  # by anchor, so that a repeated question stays with one process
        mine = mine[queries[0] % dist.get_world_size() == dist.get_rank()]
    share = queries[0][mine], queries[1][mine], queries[2][mine]
    counts = head.new_zeros(2 * len(head), 2)
    with inference(model):
        if (rivals := getattr(graph, f"{split}_rivals", None)) is not None:
            listed = rivals[:, chosen].flatten(0, 1)[mine.cpu()]
            counts[mine] = count_listed_rivals(Sweep(model), share, listed)
        elif len(mine):
            known = known or known_triples(graph, "all", device)
            counts[mine] = count_rivals(Sweep(model), share, known, batch_size)
    if distributed:
        dist.all_reduce(counts)

    above, tied = counts.cpu().double().T
    if ties == "random":
        draw = torch.rand(len(tied), generator=torch.Generator().manual_seed(seed)).double()
        return (1 + above + (draw * (tied + 1)).floor()).view(2, -1)
    return (1 + above + tied * {"optimistic": 0, "mean": 0.5, "pessimistic": 1}[ties]).view(2, -1)


def summarise(rank: Tensor) -> dict[str, float]:
    values = 1 / rank, rank, rank <= 1, rank <= 3, rank <= 10
    return {name: value.double().mean().item() for name, value in zip(METRICS, values)}


def evaluate(
    model: KGEModel,
    graph: KnowledgeGraph,
    split: str = "test",
    *,
    ties: str = "mean",
    by: str | None = None,
    seed: int = 0,
    batch_size: int | None = None,
    distributed: bool = False,
) -> dict[str, Any]:
    """Ranks each triple's head and tail among all entities, less the true ones of every split.

    Args:
        model: Any `KGEModel`, on any device.
        graph: The graph whose ids the model uses.
        split: `train`, `valid` or `test`.
        ties: Where the answer stands among rivals with its score: `mean`, `random`, `optimistic`
            or `pessimistic`.
        by: `relation` or `category` adds `by_relation` or `by_category`: the metrics of each
            group, with those of its `head` and `tail` predictions.
        seed: The seed of the `random` rule.
        batch_size: Queries scored at once. It changes no rank, and the default bounds memory.
        distributed: Whether all processes of `torch.distributed` make this call and share it.

    Returns:
        `mrr`, `mr`, `hits@1`, `hits@3` and `hits@10`, the number of `triples`, and how many of
        them have an entity `unseen` in training.
    """
    if by is not None:
        check_choice("grouping", by, ("relation", "category"))
    rank = ranks(
        model, graph, split, ties=ties, seed=seed, batch_size=batch_size, distributed=distributed
    )
    result: dict[str, Any] = summarise(rank)
    result.update(triples=rank.size(1), unseen=count_unseen(graph, split))
    if by is not None:
        group, names = graph.triples(split)[1].cpu(), graph.relation_names
        if by == "category":
            category = torch.tensor([CATEGORIES.index(c) for c in relation_categories(graph)])
            group, names = category[group], CATEGORIES
        parts = rank[:, group.argsort(stable=True)].split(group.bincount().tolist(), dim=1)
        result[f"by_{by}"] = {
            name: {
                **summarise(part),
                "triples": part.size(1),
                "head": summarise(part[1]),
                "tail": summarise(part[0]),
            }
            for name, part in zip(names, parts)
            if part.numel()
        }
    return result


def final_metrics(
    model: KGEModel, graph: KnowledgeGraph, test: bool, distributed: bool = False
) -> dict[str, dict[str, Any]]:
    """`evaluate` on the validation split and, if asked, the test split, where they have triples."""
    return {
        split: evaluate(model, graph, split, distributed=distributed)
        for split in (("valid", "test") if test else ("valid",))
        if len(graph[f"{split}_triples"])
    }
