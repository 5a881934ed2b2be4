"""Losses for one true answer against many candidates. Each returns one value a query.

Shapes:
    positive: `[b]` scores of the true answers.
    negative: `[b, n]` scores of the candidates.
    known: `[b, n]`, true where a candidate is no negative.
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

# Far below any score, yet finite, so that a query with no negative at all gives no NaN.
_IGNORED = -1e9


def _without(negative: Tensor, known: Tensor | None) -> Tensor:
    if known is None:
        return negative
    # A CPU converts bytes and adds floats with vector instructions, but not so `masked_fill`.
    return negative.add(known.view(torch.uint8).to(negative.dtype), alpha=_IGNORED)


def negative_sampling_loss(
    positive: Tensor,
    negative: Tensor,
    known: Tensor | None = None,
    margin: float = 0.0,
    temperature: float = 1.0,
) -> Tensor:
    r"""OpticE's loss, with the weights :math:`p_i` of its Equation 4 held constant.

    .. math::
        -\log\sigma(\gamma + f) - \sum_i p_i \log\sigma(-f'_i - \gamma),
        \quad p = \mathrm{softmax}(\alpha f')

    A `temperature` :math:`\alpha` of 0 weighs all negatives alike.
    """
    weight = _without(temperature * negative.detach(), known).softmax(dim=-1)
    rivals = (weight * F.softplus(_without(negative + margin, known))).sum(dim=-1)
    return F.softplus(-margin - positive) + rivals


def softmax_loss(
    positive: Tensor,
    negative: Tensor,
    known: Tensor | None = None,
    smoothing: float = 0.0,
    stands_for: float = 1.0,
) -> Tensor:
    """Cross-entropy of the answer among the negatives, each of which `stands_for` some entities."""
    masked = _without(negative, known)
    # The fused kernel is several times faster than `logsumexp`. Any column recovers the sum,
    # and the largest loses no precision.
    top = masked.detach().max(dim=-1, keepdim=True).indices
    total = (masked.gather(-1, top) - masked.log_softmax(dim=-1).gather(-1, top)).squeeze(-1)
    loss = F.softplus(total + math.log(stands_for) - positive)
    return loss + smoothing * (positive - negative.mean(dim=-1)) if smoothing else loss


def binary_loss(scores: Tensor, known: Tensor, smoothing: float = 0.0) -> Tensor:
    """ReadE's Equation 5 over all entities, where `known` marks the true ones."""
    target = known.to(scores.dtype) * (1 - smoothing) + smoothing / scores.size(-1)
    return F.binary_cross_entropy_with_logits(scores, target, reduction="none").mean(dim=-1)
