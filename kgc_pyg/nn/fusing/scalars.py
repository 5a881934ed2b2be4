"""What a fused loop calls on single numbers.

The C library's functions would stop the compiler from using vector instructions, so these are
polynomials. They are right to about 1e-6.
"""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba.extending import intrinsic, overload
from numpy import float32, int32, uint16, uint32

inlined = numba.njit(fastmath=True, error_model="numpy", forceinline=True)


def _fitted(function: Callable[[Any], Any], low: float, high: float, degree: int) -> tuple:
    """The coefficients of a polynomial that is close to a function, the highest power first."""
    series = np.polynomial.Chebyshev.interpolate(function, degree, (low, high))
    return tuple(map(float32, series.convert(kind=np.polynomial.Polynomial).coef[::-1]))


# Of the square of an angle in turns.
_SINE = _fitted(lambda x: np.sin(2 * np.pi * x**0.5) / x**0.5, 0, 0.25, 6)
_COSINE = _fitted(lambda x: np.cos(2 * np.pi * x**0.5), 0, 0.25, 6)
_POWER_OF_TWO = _fitted(np.exp2, -0.5, 0.5, 5)
_LOG_OF_ONE_MORE = _fitted(lambda x: np.log1p(x) / x, 0, 1, 7)
_LEAST_EXPONENT = float32(-64)  # below it `exp` gives 0, which keeps slow subnormal numbers away


def _bit_cast(_: Any, value: Any, kind: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(signature.return_type))

    return kind.instance_type(value, kind), generate


#: `(value, kind)`: the same bits as a number of another type.
_reinterpreted: Any = intrinsic(_bit_cast)


@inlined
def _polynomial(coefficients: Any, x: Any) -> Any:
    total = float32(0)
    for coefficient in coefficients:
        total = total * x + coefficient
    return total


@inlined
def _turns(angle: Any) -> Any:
    turns = angle * float32(0.5 / np.pi)
    return turns - np.rint(turns)


@inlined
def sin(angle: Any) -> Any:
    turns = _turns(angle)
    return turns * _polynomial(_SINE, turns * turns)


@inlined
def cos(angle: Any) -> Any:
    turns = _turns(angle)
    return _polynomial(_COSINE, turns * turns)


@inlined
def exp(x: Any) -> Any:
    """For `x` up to 88."""
    exponent = x * float32(1 / np.log(2))
    whole = np.rint(exponent)
    scale = _reinterpreted(int32((int32(whole) + 127) << 23), float32)
    power = scale * _polynomial(_POWER_OF_TWO, exponent - whole)
    return float32(0) if exponent < _LEAST_EXPONENT else power


@inlined
def softplus(x: Any) -> Any:
    small = exp(-abs(x))
    return max(x, float32(0)) + small * _polynomial(_LOG_OF_ONE_MORE, small)


@inlined
def sigmoid(x: Any) -> Any:
    small = exp(-abs(x))
    return (float32(1) if x > 0 else small) / (float32(1) + small)


@inlined
def sign(x: Any) -> Any:
    return float32(1) if x > 0 else float32(-1)


def read(stored: Any) -> Any:
    """An array's element as a float32. numba has no bfloat16, so it comes as its 16 bits."""


@overload(read, jit_options={"forceinline": True}, strict=False)
def _read(stored: Any) -> Any:
    if stored == numba.uint16:
        return lambda stored: _reinterpreted(uint32(uint32(stored) << 16), float32)
    return lambda stored: float32(stored)


def rounded(value: Any, array: Any) -> Any:
    """A float32 as `array` stores it."""


@overload(rounded, jit_options={"forceinline": True}, strict=False)
def _rounded(value: Any, array: Any) -> Any:
    if array.dtype == numba.uint16:
        return lambda value, array: uint16(uint32(_reinterpreted(value, uint32) + 0x8000) >> 16)
    return lambda value, array: value
