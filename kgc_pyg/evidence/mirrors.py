"""Facts that follow from a mirror, as "b married to a" does from "a married to b".

A split holds such facts out together, so no example shows a ranker that a missing one is true.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from kgc_pyg.data.known import KnownTriples
from kgc_pyg.data.mirrors import Mirror


def mirror_shares(
    mirrors: Sequence[Mirror],
    facts: KnownTriples,
    anchor: Tensor,
    relation: Tensor,
    candidates: Tensor,
) -> Tensor:
    """`[b, n]`: how often the best mirror that implies each candidate holds, or 0 with none."""
    shares, size = torch.zeros(candidates.shape), facts.num_relations
    asked = set(relation.tolist())
    for source, other, reverse, share in mirrors:
        for side in (0, 1):
            if (implied := other + size * (side ^ reverse)) in asked:
                rows = relation == implied
                given = torch.tensor(source + size * side)
                there = facts.contains(anchor[rows, None], given, candidates[rows])
                shares[rows] = shares[rows].maximum(share * (there & (candidates[rows] >= 0)))
    return shares


def mirrors_first(scores: Tensor, shares: Tensor) -> Tensor:
    """Log shares in which the candidates that a mirror implies lead."""
    if not shares.any():
        return scores
    lifted = torch.where(shares > 0, shares + scores.exp() + 1, scores)
    lifted = lifted - lifted.logsumexp(dim=1, keepdim=True)
    return torch.where(shares.any(dim=1, keepdim=True), lifted, scores)
