"""Crossed dimensions, with which a product can tell a triple from its reverse."""

import torch
from torch import Tensor


def cross(x: Tensor, share: float) -> Tensor:
    """Swaps the columns in pairs, within the first `share` of them.

    The product of two entities and a relation is the same for either order of the entities. Where
    one entity's columns are crossed, it is not, as in SimplE (Kazemi and Poole 2018).
    """
    end = int(share * x.size(-1)) // 2 * 2
    if not end:
        return x
    swapped = x[..., :end].unflatten(-1, (-1, 2)).flip(-1).flatten(-2)
    return torch.cat([swapped, x[..., end:]], dim=-1)
