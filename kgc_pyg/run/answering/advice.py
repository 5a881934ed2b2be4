"""Answers with their probabilities and reasons, as rows of names."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
from torch import Tensor

from kgc_pyg.data.graph import KnowledgeGraph
from kgc_pyg.data.vocabulary import Vocabulary
from kgc_pyg.evidence.fitted import Evidence
from kgc_pyg.evidence.gaps import Gaps
from kgc_pyg.run.answering.answers import Answers
from kgc_pyg.run.answering.calibration import judged
from kgc_pyg.run.answering.probabilities import Probabilities, model_scorer
from kgc_pyg.run.answering.reasoning import Reasoner, without_evidence
from kgc_pyg.run.stages import Stage, scorers

_REASONS = 3  # rules for each of many answers


class Adviser:
    """A run's answers from every fact of a graph, for as long as its weights stay the same.

    Use it under `scoring`.

    Attributes:
        ranking: The evidence that orders the answers, if any does.
    """

    def __init__(
        self,
        stages: Sequence[Stage],
        graph: KnowledgeGraph,
        names: Vocabulary,
        probabilities: Probabilities,
    ) -> None:
        self.stages, self.graph, self.names = stages, graph, names
        self.probabilities = probabilities
        self.answers = Answers(scorers(stages, graph, "all")[-1], graph)
        evidence = stages[-1].evidence
        self.ranking = evidence if evidence is not None and evidence.ranker else None
        self._latest: Reasoner | None = None

    def _reasoner(self, evidence: Evidence) -> Reasoner:
        if self._latest is None or self._latest.evidence is not evidence:
            model = model_scorer(self.stages, self.graph)
            self._latest = Reasoner(self.graph, "all", model, evidence)
        return self._latest

    @property
    def gaps(self) -> Gaps:
        return self._reasoner(self.probabilities.with_gaps()).gaps

    def log_probability(self, triples: Tensor) -> Tensor:
        return (self.gaps.probability(triples) + 1e-30).log()

    def probability(self, triples: Tensor, scores: Tensor, asks_head: Tensor | None) -> Tensor:
        calibration, evidence = self.probabilities.calibration, self.probabilities.evidence
        if calibration.slope is not None:
            side = 0 if asks_head is None else asks_head * self.graph.num_relations
            return calibration(scores, triples[:, 1] + side)
        if evidence is not None and evidence.judge:
            return judged(evidence.judge, self._reasoner(evidence).examiner, triples)
        return self.gaps.probability(triples)

    def reasons(
        self, triples: Tensor, asks_head: Tensor | None, labels: bool, k: int = _REASONS
    ) -> list[list[dict[str, Any]]]:
        if self.ranking is None:
            return without_evidence(len(triples))
        reasoner = self._reasoner(self.probabilities.evidence or self.ranking)
        return reasoner.reasons(triples, asks_head, k, labels)

    def frame(
        self,
        triples: Tensor,
        scores: Tensor,
        asks_head: Tensor | None = None,
        *,
        probability: bool = False,
        explain: bool = False,
        labels: bool = False,
    ) -> pd.DataFrame:
        """`asks_head` says which end of each triple was asked for, where one was."""
        frame = self.names.frame(triples, labels)
        frame.insert(3, "score", scores.numpy())
        if probability:
            frame.insert(4, "probability", self.probability(triples, scores, asks_head).numpy())
        if explain:
            frame["reasons"] = self.reasons(triples, asks_head, labels)
        return frame

    def suggestions(self, triples: Tensor, probability: Tensor, labels: bool) -> pd.DataFrame:
        """For what `gaps` has found. That draws on evidence in every run, so each has reasons."""
        frame = self.frame(triples, self.answers.score(triples), labels=labels)
        frame.insert(4, "probability", probability.numpy())
        reasoner = self._reasoner(self.probabilities.with_gaps())
        return frame.assign(reasons=reasoner.reasons(triples, None, _REASONS, labels))
