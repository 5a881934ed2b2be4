"""Penalties on a batch's true triples. Each gives one value a triple."""

from collections.abc import Callable
from typing import Any, NamedTuple

from torch import Tensor

from kgc_pyg.errors import InputError
from kgc_pyg.nn.fusing import Result, fused
from kgc_pyg.nn.scoring import Queries, Scorer


class Positives(NamedTuple):
    """A batch's prepared `queries`, and its triples with the entities as prepared candidates."""

    queries: Queries
    anchors: Tensor
    relation: Tensor
    answers: Tensor


class Regulariser(NamedTuple):
    penalty: Callable[[Scorer, Positives], Tensor]
    needs_anchors: bool = True


@fused
def _squares(_: Any, x: Any) -> Result:
    return Result(sums=[x * x])


def _squared_lengths(first: Tensor, second: Tensor) -> Tensor:
    return _squares(first)[0] + _squares(second)[0]


def _l2(scorer: Scorer, batch: Positives) -> Tensor:
    if not batch.queries[0].is_floating_point():
        raise InputError("l2_weight needs a model with a scorer of its own.")
    return _squared_lengths(batch.queries[0], batch.answers)


def _n3(scorer: Scorer, batch: Positives) -> Tensor:
    return scorer.n3(batch.anchors, batch.relation, batch.answers)


def _dura(scorer: Scorer, batch: Positives) -> Tensor:
    """DURA (Zhang et al. 2020), with the weights that its authors give ComplEx."""
    dual = scorer.dual_queries(batch.answers, batch.relation)
    entities = _squared_lengths(batch.anchors, batch.answers)
    return 1.5 * _squared_lengths(batch.queries[0], dual) + 0.5 * entities


def _relation_prediction(scorer: Scorer, batch: Positives) -> Tensor:
    return scorer.relation_loss(batch.anchors, batch.relation, batch.answers)


#: By the setting that weighs each.
REGULARISERS = {
    "l2_weight": Regulariser(_l2, needs_anchors=False),
    "n3_weight": Regulariser(_n3),
    "dura_weight": Regulariser(_dura),
    "relation_weight": Regulariser(_relation_prediction),
}
