"""Losses for one true answer against many candidates. Each returns one value a query.

Shapes:
    positive: `[b]` scores of the true answers.
    negative: `[b, n]` scores of the candidates.
    known: `[b, n]`, true where a candidate is no negative.
"""

import math
from typing import Any

import torch.nn.functional as F
from torch import Tensor

from kgc_pyg.nn.fusing import Result, fused
from kgc_pyg.nn.product import wide_dtype

# Far below any score, yet finite, so that a query with no negative at all gives no NaN.
_IGNORED = -1e9
_LEAST_TOTAL = 0.5  # of a query's shares. Only a query with no negative has less.


@fused
def _largest(_: Any, score: Any, known: Any, log_ratio: Any, factor: Any) -> Result:
    return Result(maxima=[factor * score - log_ratio + _IGNORED * known])


def _share(m: Any, logit: Any, known: Any, top: Any) -> Any:
    """A softmax's numerator: 1 for the `top` negative, and exactly 0 for a known answer."""
    return (1 - known) * m.exp((1 - known) * (logit - top))


@fused
def _weighted_rivals(
    m: Any, score: Any, fixed: Any, known: Any, log_ratio: Any, factor: Any, top: Any, margin: Any
) -> Result:
    weight = _share(m, factor * fixed - log_ratio, known, top)
    return Result(sums=[weight, weight * m.softplus(score + margin)])


@fused
def _softmax_terms(m: Any, score: Any, known: Any, log_ratio: Any, top: Any) -> Result:
    return Result(sums=[_share(m, score - log_ratio, known, top), score - log_ratio])


def _or_zero(*tensors: Tensor | None) -> list[Tensor | float]:
    return [0.0 if x is None else x for x in tensors]


def negative_sampling_loss(
    positive: Tensor,
    negative: Tensor,
    known: Tensor | None = None,
    margin: float = 0.0,
    temperature: float = 1.0,
    log_ratio: Tensor | None = None,
) -> Tensor:
    r"""OpticE's loss, with the weights :math:`p_i` of its Equation 4 held constant.

    .. math::
        -\log\sigma(\gamma + f) - \sum_i p_i \log\sigma(-f'_i - \gamma),
        \quad p = \mathrm{softmax}(\alpha f')

    A `temperature` :math:`\alpha` of 0 weighs all negatives alike. `log_ratio` undoes a draw that
    is not uniform: it is the log of how much likelier each negative was.
    """
    given = *_or_zero(known, log_ratio), temperature
    (top,) = _largest(negative, *given)
    weights, rivals = _weighted_rivals(negative, negative.detach(), *given, top, margin)
    return F.softplus(-margin - positive) + rivals / weights.clamp(min=_LEAST_TOTAL)


def softmax_loss(
    positive: Tensor,
    negative: Tensor,
    known: Tensor | None = None,
    smoothing: float = 0.0,
    multiplicity: float = 1.0,
    log_ratio: Tensor | None = None,
) -> Tensor:
    """Cross-entropy of the answer among negatives that each count `multiplicity` times."""
    given = _or_zero(known, log_ratio)
    (top,) = _largest(negative, *given, 1.0)
    shares, scores = _softmax_terms(negative, *given, top)
    total, mean = top + shares.clamp(min=_LEAST_TOTAL).log(), scores / negative.size(1)
    return F.softplus(total + math.log(multiplicity) - positive) + smoothing * (positive - mean)


def binary_loss(scores: Tensor, known: Tensor, smoothing: float = 0.0) -> Tensor:
    """ReadE's Equation 5 over all entities, where `known` marks the true ones."""
    scores = scores.to(wide_dtype(scores))
    target = known.to(scores.dtype) * (1 - smoothing) + smoothing / scores.size(-1)
    return F.binary_cross_entropy_with_logits(scores, target, reduction="none").mean(dim=-1)
