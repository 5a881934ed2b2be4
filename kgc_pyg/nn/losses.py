"""Losses for one true answer against many candidates. Each returns one value a query.

Shapes:
    positive: `[b]` scores of the true answers.
    negative: `[b, n]` scores of the candidates.
    known: `[b, n]`, true where a candidate is no negative.
"""

import math
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

# Far below any score, yet finite, so that a query with no negative at all gives no NaN.
_IGNORED = -1e9


def _without(negative: Tensor, known: Tensor | None) -> Tensor:
    if known is None:
        return negative
    # A CPU converts bytes and adds floats with vector instructions, but not so `masked_fill`.
    return known.view(torch.uint8).to(negative.dtype).mul_(_IGNORED).add_(negative)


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
    logits = temperature * negative.detach()
    weight = _without(logits if log_ratio is None else logits - log_ratio, known).softmax(dim=-1)
    rivals = (weight * F.softplus(_without(negative + margin, known))).sum(dim=-1)
    return F.softplus(-margin - positive) + rivals


class _SoftmaxTerms(torch.autograd.Function):
    """Each row's `logsumexp` less the known candidates, and its mean.

    This takes half the passes over the scores that torch's own operators do.
    """

    @staticmethod
    def forward(ctx: Any, scores: Tensor, known: Tensor | None) -> tuple[Tensor, Tensor]:
        masked = _without(scores, known)
        shares = masked.softmax(dim=-1)
        ctx.save_for_backward(shares)
        # Any column recovers the sum, and the largest loses no precision.
        return masked.amax(dim=-1) - shares.amax(dim=-1).log(), scores.mean(dim=-1)

    @staticmethod
    def backward(ctx: Any, to_total: Tensor, to_mean: Tensor) -> tuple[Tensor, None]:
        (shares,) = ctx.saved_tensors
        return (shares * to_total[..., None]).add_(to_mean[..., None] / shares.size(-1)), None


def softmax_loss(
    positive: Tensor,
    negative: Tensor,
    known: Tensor | None = None,
    smoothing: float = 0.0,
    multiplicity: float = 1.0,
) -> Tensor:
    """Cross-entropy of the answer among negatives that each count `multiplicity` times."""
    total, mean = _SoftmaxTerms.apply(negative, known)
    return F.softplus(total + math.log(multiplicity) - positive) + smoothing * (positive - mean)


def binary_loss(scores: Tensor, known: Tensor, smoothing: float = 0.0) -> Tensor:
    """ReadE's Equation 5 over all entities, where `known` marks the true ones."""
    target = known.to(scores.dtype) * (1 - smoothing) + smoothing / scores.size(-1)
    return F.binary_cross_entropy_with_logits(scores, target, reduction="none").mean(dim=-1)
