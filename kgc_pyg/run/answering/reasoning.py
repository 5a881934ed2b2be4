"""Probabilities and reasons for triples, from a graph's facts."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from kgc_pyg.data.graph import KnowledgeGraph
from kgc_pyg.evaluation.answer_types import AnswerTypes
from kgc_pyg.evidence.examiner import Examiner, Facts
from kgc_pyg.evidence.explanations import Explainer, Reason
from kgc_pyg.evidence.fitted import Evidence
from kgc_pyg.evidence.gaps import Gaps
from kgc_pyg.evidence.wording import Wording
from kgc_pyg.nn.scoring import Scorer

EMBEDDINGS_ALONE = "No rule supports it: it rests on the embeddings alone."
ROLES_ALONE = "No rule supports it: it rests on the entities' other relations alone."
NO_EVIDENCE = "This run answers without evidence: it rests on the embeddings alone."


class Reasoner:
    """Use it under `inference`.

    Args:
        split: The triples of the graph that count as facts: `train` or `all`.
        model: The scorer of the run's embeddings, if it has any.
    """

    def __init__(
        self, graph: KnowledgeGraph, split: str, model: Scorer | None, evidence: Evidence
    ) -> None:
        self.graph, self.split, self.model, self.evidence = graph, split, model, evidence
        self.facts = Facts(graph.triples(split), graph.num_nodes, graph.num_relations)

    @cached_property
    def examiner(self) -> Examiner:
        return Examiner(self.facts, self.evidence.patterns, self.model)

    @cached_property
    def _types(self) -> AnswerTypes | None:
        return AnswerTypes.of(self.graph, torch.device("cpu"))

    def _allowed(self, triples: Tensor) -> Tensor:
        head, relation, tail = triples.T
        allowed = (head != tail) | self.facts.loops[relation]
        if self._types is not None:
            inverse = relation + self.graph.num_relations
            allowed &= self._types.fits(relation, tail) & self._types.fits(inverse, head)
        return allowed

    @cached_property
    def gaps(self) -> Gaps:
        evidence, examiner = self.evidence, self.examiner
        if not evidence.report["gaps_use_model"]:
            examiner = Examiner(self.facts, evidence.patterns, None)
        regained = evidence.report["gaps_absent"] if self.split == "all" else 0.0
        return Gaps(examiner, evidence.gaps, evidence.mirrors, regained, self._allowed)

    def wording(self, labels: bool = False) -> Wording:
        graph = self.graph
        shown = getattr(graph, "entity_labels", None) if labels else None
        return Wording(shown or graph.entity_names, graph.relation_names)

    @cached_property
    def _explainer(self) -> Explainer:
        unsupported = ROLES_ALONE if self.model is None else EMBEDDINGS_ALONE
        return Explainer(self.facts.graph, self.evidence.patterns, self.wording(), unsupported)

    def reasons(
        self, triples: Tensor, asks_head: Tensor | None, k: int, labels: bool = False
    ) -> list[list[dict[str, Any]]]:
        """For each triple, as the answer to a query for its head or tail, or for either."""
        explain, size = self._explainer, self.graph.num_relations
        explain.wording = self.wording(labels)
        if asks_head is None:
            return [as_rows(explain(triple, k, both_sides=True)) for triple in triples.tolist()]
        turned = triples.flip(1) + torch.tensor([0, size, 0])
        queries = torch.where(asks_head[:, None], turned, triples)
        return [as_rows(explain(query, k)) for query in queries.tolist()]


def as_rows(reasons: Iterable[Reason]) -> list[dict[str, Any]]:
    return [asdict(reason) for reason in reasons]


def without_evidence(count: int) -> list[list[dict[str, Any]]]:
    return [as_rows([Reason(NO_EVIDENCE)]) for _ in range(count)]


def reason_text(reason: Mapping[str, Any]) -> str:
    """One reason as a line."""
    if reason["kind"] == "none":
        return reason["rule"]
    facts = "; ".join(" → ".join(fact) for fact in reason["facts"])
    counts = f"{reason['support']:,} of {reason['cases']:,}"
    if reason["kind"] == "against":
        return f"Against: {reason['rule']} ({counts}): {facts}"
    return f"{reason['rule']} holds in {counts} cases. Here: {facts}"
