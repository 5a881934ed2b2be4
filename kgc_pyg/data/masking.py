"""Finding the known answers among negatives that many queries share, on a CPU."""

import numpy as np
import torch
from torch import Tensor

from kgc_pyg.compiled import compiled

_SLOTS = 2**16


@compiled
def _mark(
    keys: np.ndarray, queries: np.ndarray, ordered: np.ndarray, order: np.ndarray
) -> np.ndarray:
    mask = np.zeros((len(queries), len(order)), np.bool_)
    possible = np.zeros(_SLOTS, np.bool_)  # rules out most answers with no search
    for candidate in ordered:
        possible[candidate % _SLOTS] = True
    for i, (low, start, count) in enumerate(queries):
        own = keys[start : start + count]
        if count > 16 * len(order):  # a hub has too many answers to list
            for j in range(len(order)):
                key = low + ordered[j]
                mask[i, order[j]] = own[min(np.searchsorted(own, key), count - 1)] == key
            continue
        for key in own:
            if possible[(key - low) % _SLOTS]:
                j = np.searchsorted(ordered, key - low)
                while j < len(order) and ordered[j] == key - low:
                    mask[i, order[j]] = True
                    j += 1
    return mask


def shared_mask(keys: Tensor, queries: Tensor, candidates: Tensor) -> Tensor:
    """`[b, n]`: which candidates answer each query.

    Args:
        keys: The sorted keys of all triples.
        queries: `[b, 3]`, each one's key for the answer 0, and the start and number of its keys.
    """
    return torch.from_numpy(_mark(*(x.numpy() for x in (keys, queries, *candidates.sort()))))
