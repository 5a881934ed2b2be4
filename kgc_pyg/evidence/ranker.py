"""Ordering a shortlist, by a committee whose networks have each not seen one fold of queries."""

import torch
from torch import Tensor

from kgc_pyg.evidence.network import Committee
from kgc_pyg.evidence.path_features import NONE

FOLDS = 3


def fold_of(anchor: Tensor, relation: Tensor) -> Tensor:
    return (anchor * 7919 + relation * 104_729) % 1009 % FOLDS


def rank(
    ranker: Committee,
    anchor: Tensor,
    relation: Tensor,
    candidates: Tensor,
    features: Tensor,
    out_of_fold: bool = False,
) -> Tensor:
    """`[b, n]`: the log of each candidate's share of its shortlist, or `-inf` for padding.

    Args:
        out_of_fold: Whether to ask only the network that was fitted without each query.
    """
    if out_of_fold:
        scores, fold = torch.empty(candidates.shape), fold_of(anchor, relation)
        for i in range(FOLDS):
            scores[fold == i] = ranker[i : i + 1](features[fold == i], relation[fold == i])
    else:
        scores = ranker(features, relation)
    scores = _tied(scores, features).masked_fill_(candidates == NONE, -torch.inf)
    total = scores.logsumexp(dim=1, keepdim=True)
    return scores - total.nan_to_num(neginf=0)


def _tied(scores: Tensor, features: Tensor) -> Tensor:
    """Gives candidates with equal features one score, which a product's rounding need not."""
    # Whole numbers add up exactly, in any order.
    weights = torch.arange(3, features.size(-1) + 3) ** 5
    digest = torch.cat([(x.view(torch.int16) * weights).sum(dim=-1) for x in features.split(32)])
    ordered, order = digest.sort(dim=1, stable=True)
    return scores.gather(1, order.gather(1, torch.searchsorted(ordered, digest)))
