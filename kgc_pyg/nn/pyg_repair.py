"""Lets PyG 2.8 build a `MessagePassing` layer on Python 3.15.

PyG reads a layer's annotations with `typing._eval_type`, and leaves out `type_params`, which that
function now requires.
"""

import typing
from typing import Any

from torch_geometric import inspector


def _eval_type(value: Any, names: dict[str, Any]) -> Any:
    hint = typing.ForwardRef(value) if isinstance(value, str) else value
    return typing._eval_type(hint, names, None, type_params=())  # type: ignore[attr-defined]


inspector.eval_type = _eval_type
