"""Arithmetic on complex vectors, stored as their real parts and then their imaginary ones.

A fused function takes a vector as `split(x, 2)` gives it.
"""

from typing import Any

from torch import Tensor

from kgc_pyg.nn.fusing import Result, Rows, fused, split


@fused
def multiply(_: Any, x: Any, re: Any, im: Any, sign: Any) -> Result:
    """The product of `x` and `re + sign * im * i`."""
    return Result([x[0] * re - x[1] * sign * im, x[0] * sign * im + x[1] * re])


@fused
def between(_: Any, head: Any, tail: Any, sign: Any) -> Result:
    """`tail` times the conjugate of `head`. A `sign` of -1 swaps the two."""
    real = head[0] * tail[0] + head[1] * tail[1]
    return Result([real, sign * (head[0] * tail[1] - head[1] * tail[0])])


@fused
def _cubed_moduli(_: Any, parts: Any) -> Result:
    return Result(sums=[sum(part * part for part in parts) ** 1.5])


def n3_penalty(anchor: Tensor, relations: Rows, answer: Tensor, parts: int) -> Tensor:
    """`[b]`: the cubed moduli of each triple's vectors. `parts` is 1 for real ones, or else 2."""
    first, middle, last = (
        _cubed_moduli(split(x, parts))[0] for x in (anchor, relations.table, answer)
    )
    return first + middle.index_select(0, relations.position) + last
