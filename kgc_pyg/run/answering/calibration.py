"""A run's probabilities: fitting them, saying what they mean, and measuring them."""

from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from kgc_pyg.data.graph import KnowledgeGraph
from kgc_pyg.errors import InputError
from kgc_pyg.evidence.examiner import Examiner, Facts
from kgc_pyg.evidence.fitted import Evidence
from kgc_pyg.evidence.fitting import mined_evidence, with_gaps
from kgc_pyg.evidence.judge import fit_judge, log_odds, senseless, two_sided
from kgc_pyg.evidence.network import Committee
from kgc_pyg.nn.scoring import Scorer
from kgc_pyg.training.loop import seeded

MISSING_FACT = (
    "that the triple is a fact which the graph lacks, supposing that it lacks one true fact in "
    "twenty"
)
AGAINST_FALSE = (
    "that the triple is true, given that it is drawn like the validation triples and the false "
    "triples used for calibration, {true:,} true to {false:,} false"
)
_BINS = 10


@dataclass
class Calibration:
    """How a run's probabilities were fitted.

    Attributes:
        condition: What they mean, as the end of "The probability is…".
        slope, intercept: What a run of format 1 stored: for each relation, a line from scores to
            log odds. With twice as many entries, the second half is for head predictions.
    """

    condition: str = MISSING_FACT
    slope: list[float] | None = None
    intercept: list[float] | None = None

    def __call__(self, scores: Tensor, relation: Tensor) -> Tensor:
        slope, intercept = torch.tensor([self.slope, self.intercept], dtype=torch.float64)
        relation = relation % len(slope)
        return (slope[relation] * scores + intercept[relation]).sigmoid()


class Calibrator:
    """Fits on the validation split, and measures on the test split, given the training facts.

    Use it under `inference`.

    Args:
        model: The scorer of the run's embeddings, if it has any.
        evidence: What has been fitted so far. With none, rules are mined first.
    """

    def __init__(
        self, graph: KnowledgeGraph, model: Scorer | None, evidence: Evidence | None
    ) -> None:
        facts = Facts(graph.triples("train"), graph.num_nodes, graph.num_relations)
        self.graph, self.evidence = graph, evidence or mined_evidence(graph, facts)
        self.examiner = Examiner(facts, self.evidence.patterns, model)

    def with_gaps(self) -> Evidence:
        with seeded(torch.device("cpu"), 0):
            return with_gaps(self.graph, self.evidence, self.examiner)

    def with_judge(self, false: Tensor) -> Evidence:
        if not len(self.graph.valid_triples):
            raise InputError("A fit on false triples needs validation triples. This run has none.")
        with seeded(torch.device("cpu"), 0):
            true = self.graph.valid_triples
            odd = senseless(self.examiner, true[::3])
            triples, truth = labelled(true, torch.cat([false, odd]))
            features, size = two_sided(self.examiner, triples), self.graph.num_relations
            return replace(self.evidence, judge=fit_judge(features, triples[:, 1], truth, size))


def labelled(true: Tensor, false: Tensor) -> tuple[Tensor, Tensor]:
    return torch.cat([true, false]), torch.arange(len(true) + len(false)) < len(true)


def judged(judge: Committee, examiner: Examiner, triples: Tensor) -> Tensor:
    """The probabilities of `[n, 3]` triples. A known fact's is 1."""
    odds = log_odds(judge, two_sided(examiner, triples), triples[:, 1])
    return odds.sigmoid().masked_fill(examiner.facts.known.contains(*triples.T), 1)


def classification_metrics(probability: Tensor, truth: Tensor) -> dict[str, Any]:
    """Accuracy at one half, expected calibration error over ten equal bins, and Brier score."""
    gap = probability - truth.double()
    bins = (probability * _BINS).long().clamp(max=_BINS - 1)
    return {
        "accuracy": ((probability >= 0.5) == truth).double().mean().item(),
        "calibration_error": (bins.bincount(gap).abs().sum() / len(gap)).item(),
        "brier": gap.square().mean().item(),
    }
