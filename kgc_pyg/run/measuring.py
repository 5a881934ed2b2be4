"""A run's metrics, on its own graph or on another."""

import copy
from collections.abc import Iterable, Sequence
from typing import Any

import torch

from kgc_pyg.data.graph import KnowledgeGraph
from kgc_pyg.data.known import KnownTriples
from kgc_pyg.data.matching import renumbered
from kgc_pyg.errors import InputError, check_choice
from kgc_pyg.evaluation.evaluator import Evaluator
from kgc_pyg.evaluation.matching import occur_in
from kgc_pyg.run.record import Record
from kgc_pyg.run.stages import Stage, scorers, scoring


def measure(
    stages: Sequence[Stage],
    graph: KnowledgeGraph,
    splits: Iterable[str],
    *,
    true: torch.Tensor | None = None,
    relations: Iterable[str] | None = None,
    by: str | None = None,
    baseline: bool = False,
    **protocol: Any,
) -> dict[str, dict[str, Any]]:
    """Each split's metrics, given the training facts alone.

    Args:
        true: The `[n, 3]` triples that are no rivals, in place of the graph's.
        baseline: Whether to add `baseline` and, with several stages, `without_evidence`.
        protocol: The other attributes of an `Evaluator`.
    """
    with scoring(stages):
        first, *later = made = scorers(stages, graph, "train")
        evaluator = Evaluator(graph, first.device, **protocol)
        if true is not None:
            head, rel, tail = true.to(first.device).T
            evaluator.known = KnownTriples((head, rel, tail), graph.num_nodes, graph.num_relations)
        beside: dict[str, Any] = {"without_evidence": first} if baseline and later else {}
        if baseline:
            beside["baseline"] = evaluator.baseline
        chosen = {"valid": stages[-1].out_of_fold(made[-1])} if true is None else {}
        return {
            x: evaluator.metrics(chosen.get(x, made[-1]), x, relations, by, beside) for x in splits
        }


def final_metrics(
    stages: Sequence[Stage], graph: KnowledgeGraph, test: bool, distributed: bool
) -> Record:
    """The record's metrics of the validation split and, if asked, the test split."""
    splits = [x for x in (("valid", "test") if test else ("valid",)) if len(graph[f"{x}_triples"])]
    if not splits:
        return {"metrics": {}, "baseline": {}}
    metrics = measure(stages, graph, splits, baseline=True, distributed=distributed)
    record: Record = {"metrics": metrics}
    record["baseline"] = {split: metrics[split].pop("baseline") for split in splits}
    if len(stages) > 1:
        record["without_evidence"] = {x: metrics[x].pop("without_evidence") for x in splits}
    return record


def matched_to_run(
    stages: Sequence[Stage], own: KnowledgeGraph, other: KnowledgeGraph
) -> KnowledgeGraph:
    """Another graph, matched by name to the run's `own`."""
    entities = own.entity_names if any(stage.needs_entities for stage in stages) else None
    try:
        graph = renumbered(other, entities, own.relation_names)
    except InputError as error:
        raise InputError(f"This run does not know all the names in that graph. {error}") from None
    if entities is not None:  # what the run knows of its entities holds
        for key in ("node_type", "node_type_names", "more_types", "entity_labels"):
            graph[key] = getattr(own, key, None)
    return graph


def _named_alike(own: KnowledgeGraph, graph: KnowledgeGraph, splits: Iterable[str]) -> torch.Tensor:
    """The triples of some of the run's splits in the ids of `graph`, where it has their names."""
    triples = torch.cat([own.rows(split) for split in splits])
    if own.entity_names != graph.entity_names:
        ids = {name: i for i, name in enumerate(graph.entity_names)}
        entity = torch.tensor([ids.get(name, -1) for name in own.entity_names])
        triples[:, [0, 2]] = entity[triples[:, [0, 2]]]
    return triples[(triples >= 0).all(dim=1)]


def measure_on(
    stages: Sequence[Stage], own: KnowledgeGraph, other: KnowledgeGraph, split: str, **options: Any
) -> dict[str, Any]:
    """The metrics of another graph's triples, less those that the run learnt from.

    The facts are that graph's training triples or, for the split `all`, the run's own.
    """
    check_choice("split of another graph", split, ("valid", "test", "all"))
    graph = matched_to_run(stages, own, other)
    asked = graph.rows(split)
    true = torch.cat([graph.rows("all"), _named_alike(own, graph, ["all"])])
    learnt = _named_alike(own, graph, sorted({x for stage in stages for x in stage.learns_from}))
    new = torch.ones(len(asked), dtype=torch.bool)
    if len(learnt):
        new = ~occur_in(asked, (learnt[:, 0], learnt[:, 1], learnt[:, 2]), graph)
    if not new.any():
        advice = "" if split == "all" else " To rank all of its triples, use --split all."
        cause = "the run learnt from all of them" if len(asked) else "it holds none out"
        raise InputError(f"That graph has no {split} triples to rank: {cause}.{advice}")

    graph = copy.copy(graph)
    if split == "all":
        facts = _named_alike(own, graph, ["train"])
        if not len(facts):
            raise InputError("--split all needs the run's own facts, and none is about that graph.")
        graph.edge_index, graph.edge_type = facts[:, [0, 2]].T, facts[:, 1]
    ranked = "test" if split == "all" else split
    graph[f"{ranked}_triples"] = asked[new]
    if f"{ranked}_rivals" in graph:
        graph[f"{ranked}_rivals"] = None if split == "all" else graph[f"{split}_rivals"][:, new]
    result = measure(stages, graph, [ranked], true=true, **options)[ranked]
    return {**result, "trained_on": int((~new).sum())}
