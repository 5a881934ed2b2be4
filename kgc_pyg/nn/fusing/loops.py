"""Writing a formula, and its derivative, as loops for numba."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import sympy

from kgc_pyg.compiled import compiled
from kgc_pyg.nn.fusing import scalars


class Argument(NamedTuple):
    """How a loop reads one of a formula's arguments.

    Attributes:
        row: The code of the row to read: `i`, `index[i]` or `0`. It is empty for a number.
        parts: How many vectors a row holds. It is 0 for a row of one number.
        listed: Whether the formula takes the parts as a list.
    """

    row: str = ""
    parts: int = 0
    listed: bool = False
    needs_gradient: bool = False


class Loops(NamedTuple):
    """Both take the rows to do, the `index`, the width and the arguments, and then other arrays.

    Attributes:
        forward: Fills `vector` and `totals`.
        backward: Reads their gradients, and fills those of the arguments that need one.
    """

    forward: Any
    backward: Any
    parts: int
    sums: int
    maxima: int


class sigmoid(sympy.Function):
    def fdiff(self, argindex: int = 1) -> Any:
        return self * (1 - self)


class softplus(sympy.Function):
    def fdiff(self, argindex: int = 1) -> Any:
        return sigmoid(*self.args)


_FUNCTIONS = SimpleNamespace(
    cos=sympy.cos, sin=sympy.sin, exp=sympy.exp, sigmoid=sigmoid, softplus=softplus
)


def _code(x: Any) -> str:
    """numba widens to float64 at any plain number or power, so there are none."""
    if x.is_Symbol:
        return x.name
    if x.is_Number:
        return f"float32({float(x)!r})"
    if x.is_Pow:
        base, (whole, half) = _code(x.base), divmod(abs(round(2 * x.exp)), 2)
        power = " * ".join([base] * whole + [f"np.sqrt({base})"] * half)
        return f"({power})" if x.exp > 0 else f"(float32(1) / ({power}))"
    inner = [_code(part) for part in x.args]
    if x.is_Add or x.is_Mul:
        return f"({(' + ' if x.is_Add else ' * ').join(inner)})"
    return f"{x.func.__name__.lower()}({inner[0]})"


class _Loop:
    """The lines of a loop over rows `i` and, within it, columns `j`."""

    def __init__(self) -> None:
        self.before: list[str] = []
        self.within: list[str] = []
        self.after: list[str] = []

    def read(self, name: str, argument: Argument) -> list[Any]:
        """Symbols for an array's values at the current row and column."""
        if not argument.row:
            return [sympy.Symbol(name, real=True)]
        if not argument.parts:
            self.before.append(f"{name}_0 = read({name}[{argument.row}])")
        for part, cell in enumerate(self.cells(name, argument)):
            self.within.append(f"{name}_{part} = read({cell})")
        return [sympy.Symbol(f"{name}_{part}", real=True) for part in range(argument.parts or 1)]

    def cells(self, name: str, argument: Argument) -> Iterator[str]:
        if argument.parts:
            self.before.append(f"{name}_row = {argument.row}")
        return (f"{name}[{name}_row, {part}, j]" for part in range(argument.parts))

    def write(self, name: str, argument: Argument) -> list[str]:
        """For each part, a line that stores the value which is put in for `{}`."""
        if not argument.parts:
            return [self.total(name, f"{name}[i]")]
        if argument.row == "i":
            return [f"{cell} = rounded({{}}, {name})" for cell in self.cells(name, argument)]
        return [f"{cell} += {{}}" for cell in self.cells(name, argument)]

    def total(self, name: str, cell: str, largest: bool = False) -> str:
        self.before.append(f"{name}_so_far = float32({-3e38 if largest else 0})")
        self.after.append(f"{cell} = {name}_so_far")
        return f"{name}_so_far = max({name}_so_far, {{}})" if largest else f"{name}_so_far += {{}}"

    def compiled(self, arrays: Sequence[str], lines: Sequence[str], values: Sequence[Any]) -> Any:
        shared, results = sympy.cse(list(values), sympy.numbered_symbols("shared"))
        within = [*self.within, *(f"{name} = {_code(x)}" for name, x in shared)]
        within += [line.format(_code(x)) for line, x in zip(lines, results)]
        body = [*self.before, "for j in range(width):", *(f" {x}" for x in within), *self.after]
        source = f"(rows, index, width, {', '.join(arrays)}):\n for i in rows:\n  "
        source += "\n  ".join(body)
        # numba finds its kept code by the function's name and file, and so sees any change.
        name = f"loop_{hashlib.sha256(source.encode()).hexdigest()[:16]}"
        scope = {**vars(scalars), "np": np}
        exec(compile(f"def {name}{source}", Path(scalars.__file__), "exec"), scope)
        return compiled(scope[name], fastmath=True)


@cache
def loops(formula: Callable[..., Any], arguments: tuple[Argument, ...]) -> Loops:
    forward, backward = _Loop(), _Loop()
    names = [f"x{number}" for number in range(len(arguments))]
    for loop in (forward, backward):
        symbols = [loop.read(*pair) for pair in zip(names, arguments)]
    result = formula(_FUNCTIONS, *(x if a.listed else x[0] for x, a in zip(symbols, arguments)))
    vector = Argument("i", len(result.parts))

    lines = forward.write("vector", vector) if result.parts else []
    for n in range(len(result.sums) + len(result.maxima)):
        lines.append(forward.total(f"total{n}", f"totals[{n}, i]", n >= len(result.sums)))
    values = [*result.parts, *result.sums, *result.maxima]
    ahead = forward.compiled([*names, "vector", "totals"], lines, values)

    weights = backward.read("vector", vector) if result.parts else []
    for n in range(len(result.sums)):
        backward.before.append(f"total{n}_0 = totals[{n}, i]")
        weights.append(sympy.Symbol(f"total{n}_0", real=True))
    loss = sum(weight * value for weight, value in zip(weights, values))
    wanted = [n for n, argument in enumerate(arguments) if argument.needs_gradient]
    lines = [line for n in wanted for line in backward.write(f"to_x{n}", arguments[n])]
    gradients = [sympy.diff(loss, symbol) for n in wanted for symbol in symbols[n]]
    arrays = [*names, "vector", "totals", *(f"to_x{n}" for n in wanted)]
    back = backward.compiled(arrays, lines, gradients)
    return Loops(ahead, back, *map(len, result))
