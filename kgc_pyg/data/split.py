"""Holding triples out for validation and testing."""

import torch
from torch import Tensor

from kgc_pyg.errors import InputError

HOLDOUT = 0.05
MAX_HELD_OUT = 5000


def first_positions(ids: Tensor, size: int) -> Tensor:
    """Where each id below `size` first occurs, or `len(ids)` if it never does."""
    return ids.new_full((size,), len(ids)).scatter_reduce_(0, ids, torch.arange(len(ids)), "amin")


def hold_out(triples: Tensor, holdout: float = HOLDOUT, seed: int = 0) -> dict[str, Tensor]:
    """Splits distinct `[n, 3]` triples so that every held-out entity and relation is in train.

    Validation and test each get the share `holdout`, but at most `MAX_HELD_OUT` triples.
    """
    if not 0 <= holdout < 0.5:
        raise InputError(f"holdout is a share from 0 to below 0.5, not {holdout}.")
    if not holdout:
        return {"train": triples, "valid": triples[:0], "test": triples[:0]}
    total = len(triples)
    order = torch.randperm(total, generator=torch.Generator().manual_seed(seed))
    shuffled = triples.index_select(0, order)

    # The first triple of each entity and relation stays. Taking the others from the far end
    # keeps the sample close to uniform.
    free = torch.ones(total + 1, dtype=torch.bool)
    size = int(triples.max()) + 1
    free[first_positions(shuffled[:, ::2].flatten(), size) // 2] = False
    free[first_positions(shuffled[:, 1], size)] = False
    spare = order[free[:total]].flip(0)

    count = min(round(holdout * total), MAX_HELD_OUT, len(spare) // 2)
    keep = torch.ones(total, dtype=torch.bool)
    keep[spare[: 2 * count]] = False
    valid, test = spare[:count], spare[count : 2 * count]
    return {"train": triples[keep], "valid": triples[valid], "test": triples[test]}
