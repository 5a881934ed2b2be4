"""Holding triples out for validation and testing."""

import torch
from torch import Tensor

from kgc_pyg.errors import InputError

HOLDOUT = 0.05
MAX_HELD_OUT = 5000
_STEP = 0.8


def first_positions(ids: Tensor, size: int) -> Tensor:
    """Where each id below `size` first occurs, or `len(ids)` if it never does."""
    return ids.new_full((size,), len(ids)).scatter_reduce_(0, ids, torch.arange(len(ids)), "amin")


def hold_out(triples: Tensor, numbers: Tensor, holdout: float = HOLDOUT) -> dict[str, Tensor]:
    """Splits distinct `[n, 3]` triples by their `stable_numbers`.

    Validation gets the numbers within `holdout` of 0, and test those within `holdout` of 1. So a
    fact's split does not depend on the other facts, with three exceptions:

    - The share falls, in steps, until neither has more than `MAX_HELD_OUT` triples.
    - An entity or relation that would have no training triple keeps one.
    - On a graph so small that chance leaves one of them empty, its share grows until it is not.
    """
    if not 0 <= holdout < 0.5:
        raise InputError(f"holdout is a share from 0 to below 0.5, not {holdout}.")
    distances = numbers, 1 - numbers
    share = holdout
    for distance in distances:
        near = distance
        while len(near := near[near < share]) > MAX_HELD_OUT:
            share *= _STEP
    shares = [share, share]
    while round(holdout * len(triples)) and max(shares) < 0.5:
        drawn = [distance < limit for distance, limit in zip(distances, shares)]
        spare = _spare(triples, numbers, drawn[0] | drawn[1])
        held = [(side & spare).nonzero()[:, 0] for side in drawn]
        if all(map(len, held)):
            # In the order of their numbers, the first few are a random sample.
            valid, test = (triples[i[d[i].argsort(stable=True)]] for i, d in zip(held, distances))
            return {"train": triples[~spare], "valid": valid, "test": test}
        if len(triples) > MAX_HELD_OUT:
            break
        shares = [limit if len(rows) else limit / _STEP for limit, rows in zip(shares, held)]
    return {"train": triples, "valid": triples[:0], "test": triples[:0]}


def _spare(triples: Tensor, numbers: Tensor, drawn: Tensor) -> Tensor:
    """The drawn triples, less the one nearest to train of each name that has no other there."""
    rows = drawn.nonzero()[:, 0]
    rows = rows[(numbers[rows] - 0.5).abs().argsort(stable=True)]
    needed = []
    for columns in ([0, 2], [1]):
        uses = triples[:, columns].flatten().bincount()
        ids = triples[rows][:, columns].flatten()
        absent = (uses > 0) & (ids.bincount(minlength=len(uses)) == uses)
        needed.append(rows[first_positions(ids, len(uses))[absent] // len(columns)])
    spare = torch.zeros_like(drawn)
    spare[rows] = ~torch.isin(numbers[rows], numbers[torch.cat(needed)])
    return spare
