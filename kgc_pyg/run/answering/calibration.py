"""From scores to probabilities, by logistic regression on validation data."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from kgc_pyg.data.keys import pack, unpack
from kgc_pyg.data.known import KnownTriples, both_sides
from kgc_pyg.errors import InputError
from kgc_pyg.evaluation.metrics import validation_sample
from kgc_pyg.run.answering.answers import Answers

LISTED = (
    "that the triple is true, given that it is drawn like the validation triples and the false "
    "triples used for calibration, {true:,} true to {false:,} false"
)
RANKED = (
    "that the triple is a validation triple, given that it is among the top {top} new answers to a "
    "query that has one. True facts that the graph lacks count as false, so it errs low"
)
_TOP = 20
_MOST_TRIPLES = 5000
_SCORES = 10**9
_BINS = 10


@dataclass
class Calibration:
    """The probability is `sigmoid(slope[relation] * score + intercept[relation])`.

    With twice as many entries as relations, the second half is for head predictions.
    """

    slope: list[float]
    intercept: list[float]
    condition: str

    def __call__(self, scores: Tensor, relation: Tensor) -> Tensor:
        slope, intercept = torch.tensor([self.slope, self.intercept], dtype=torch.float64)
        relation = relation % len(slope)
        return (slope[relation] * scores + intercept[relation]).sigmoid()


def _fit(scores: Tensor, relation: Tensor, truth: Tensor, size: int, condition: str) -> Calibration:
    """Each relation's line is drawn towards a shared one, so that rare relations get that."""
    scores, truth = scores.double(), truth.double()
    centre, spread = scores.mean(), scores.std().nan_to_num().clamp(min=1e-9)
    x = (scores - centre) / spread
    shared = torch.zeros(2, 1, dtype=torch.float64, requires_grad=True)
    own = torch.zeros(2, size, dtype=torch.float64, requires_grad=True)
    optimizer = torch.optim.LBFGS([shared, own], max_iter=200, line_search_fn="strong_wolfe")

    def lines() -> tuple[Tensor, Tensor]:  # a better score never gets a lower probability
        return F.softplus(shared[0] + own[0]), shared[1] + own[1]

    def loss() -> Tensor:
        optimizer.zero_grad()
        slope, intercept = (part.index_select(0, relation) for part in lines())
        misfit = F.binary_cross_entropy_with_logits(slope * x + intercept, truth, reduction="sum")
        total = (misfit + own.square().sum() / 2 + shared.square().sum() / 50) / len(x)
        total.backward()
        return total

    with torch.enable_grad():
        optimizer.step(loss)
    slope, intercept = (part.detach() for part in lines())
    slope = slope / spread
    return Calibration(slope.tolist(), (intercept - slope * centre).tolist(), condition)


def _labelled(true: Tensor, false: Tensor) -> tuple[Tensor, Tensor]:
    return torch.cat([true, false]), torch.arange(len(true) + len(false)) < len(true)


def calibrate(answers: Answers, false: Tensor | None) -> Calibration:
    """Fits on the validation triples and `[n, 3]` false ones or, with none, on top answers."""
    graph = answers.graph
    true, size = graph.valid_triples, graph.num_relations
    if not len(true):
        raise InputError("Probabilities need validation triples, and this run has none.")
    if false is not None:
        triples, truth = _labelled(true, false)
        condition = LISTED.format(true=len(true), false=len(false))
        return _fit(answers.score(triples), triples[:, 1], truth, size, condition)

    count = min(max(_SCORES // graph.num_nodes, 500), _MOST_TRIPLES)
    head, rel, tail = true[validation_sample(graph, count)].T
    anchor, relation, _ = both_sides((head, rel, tail), size)
    anchor, relation = unpack(pack((anchor, relation), [2 * size]).unique(), [2 * size])
    # Test triples are set aside like training triples: they count as neither true nor false.
    head, rel, tail = (
        torch.cat([graph.rows("train"), graph.test_triples]).to(answers.sweep.device).T
    )
    aside = KnownTriples((head, rel, tail), graph.num_nodes, size)
    scores, found = answers.best(answers.sweep, anchor, relation, _TOP, aside)
    valid = KnownTriples(graph.triples("valid"), graph.num_nodes, size)
    truth = valid.contains(anchor[:, None], relation[:, None], found)
    real = scores > -torch.inf
    relation = relation[:, None].expand_as(real)
    return _fit(scores[real], relation[real], truth[real], 2 * size, RANKED.format(top=_TOP))


def classification_metrics(probability: Tensor, truth: Tensor) -> dict[str, float]:
    """Accuracy at one half, expected calibration error over ten equal bins, and Brier score."""
    gap = probability - truth.double()
    bins = (probability * _BINS).long().clamp(max=_BINS - 1)
    return {
        "accuracy": ((probability >= 0.5) == truth).double().mean().item(),
        "calibration_error": (bins.bincount(gap).abs().sum() / len(gap)).item(),
        "brier": gap.square().mean().item(),
    }


def classify(
    answers: Answers, calibration: Calibration, true: Tensor, false: Tensor
) -> dict[str, float]:
    triples, truth = _labelled(true, false)
    return classification_metrics(calibration(answers.score(triples), triples[:, 1]), truth)
