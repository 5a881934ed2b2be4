"""What values a setting may take, and which of them tuning tries."""

import inspect
import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any

from kgc_pyg.errors import InputError, check_choice

Value = bool | int | float | str
_KINDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}
# An entry of a docstring's `Args`, with its type in brackets if PyG wrote it.
_DOCUMENTED = re.compile(r"^    (\w+)(?: \(.*?\))?: (.*(?:\n        .*)*)", re.MULTILINE)


@dataclass(frozen=True)
class Setting:
    """Annotates a recipe's field or a model's argument: `Annotated[float, Setting(above=0)]`.

    Args:
        meaning: A model's argument takes this from the `Args` of the class's docstring.
        least, above, most, below: The range of a number.
        choices: The values that text may take.
        search_factor: Tuning may multiply or divide a value other than 0 by up to this.
        search_range: Otherwise it tries this range. With neither, a number stays as it is.
        search_choices: Whether tuning tries each of the `choices`, or true and false.
        search_if: Whether tuning tries it at all, given all of a recipe's values.
        default: Taken from the field or the argument.
    """

    meaning: str = ""
    least: float | None = None
    above: float | None = None
    most: float | None = None
    below: float | None = None
    choices: tuple[str, ...] = ()
    search_factor: float | None = None
    search_range: tuple[float, float] | None = None
    search_choices: bool = False
    search_if: Callable[[Mapping[str, Any]], bool] | None = None
    default: Any = None

    def checked(self, name: str, value: Any) -> Any:
        """The value, if it has the default's type and lies in the range."""
        kind = type(self.default)
        if kind is float and type(value) is int:
            value = float(value)
        if type(value) is not kind:
            raise InputError(f"The setting {name} is {_KINDS[kind]}, not {value!r}.")
        if self.choices:
            check_choice(name, value, self.choices)
        if kind in (int, float):
            self._check_range(name, value)
        return value

    def _check_range(self, name: str, value: float) -> None:
        if not math.isfinite(value):
            wanted = "finite"
        elif self.least is not None and value < self.least:
            wanted = f"{self.least} or more"
        elif self.above is not None and value <= self.above:
            wanted = f"above {self.above}"
        elif self.most is not None and value > self.most:
            wanted = f"{self.most} or less"
        elif self.below is not None and value >= self.below:
            wanted = f"below {self.below}"
        else:
            return
        raise InputError(f"The setting {name} must be {wanted}, not {value}.")


Count = Annotated[int, Setting(least=1)]
Positive = Annotated[float, Setting(above=0)]
NonNegative = Annotated[float, Setting(least=0)]
Share = Annotated[float, Setting(least=0, most=1)]
Dropout = Annotated[float, Setting(least=0, below=1, search_range=(0.0, 0.6))]


def settings_of(cls: type) -> dict[str, Setting]:
    """A constructor's arguments that default to a number, text or truth value.

    A constructor with `**kwargs` has those of its base class as well.
    """
    meanings = {
        name: " ".join(text.split())
        for base in reversed(cls.__mro__)
        for name, text in _DOCUMENTED.findall(inspect.cleandoc(base.__doc__ or ""))
    }
    settings = {}
    for name, parameter in parameters_of(cls).items():
        if type(parameter.default) in _KINDS:
            notes = getattr(parameter.annotation, "__metadata__", ())
            setting = next((note for note in notes if isinstance(note, Setting)), Setting())
            default = parameter.default
            if type(default) is int and parameter.annotation is float:
                default = float(default)
            meaning = setting.meaning or meanings.get(name, "")
            settings[name] = replace(setting, default=default, meaning=meaning)
    return settings


def parameters_of(cls: type) -> dict[str, inspect.Parameter]:
    """A constructor's named parameters, followed through any `**kwargs` to the base classes."""
    found: dict[str, inspect.Parameter] = {}
    for base in cls.__mro__:
        if "__init__" not in vars(base):
            continue
        _, *parameters = inspect.signature(vars(base)["__init__"]).parameters.values()
        for parameter in parameters:
            if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
                found.setdefault(parameter.name, parameter)
        if all(parameter.kind != parameter.VAR_KEYWORD for parameter in parameters):
            break
    return found
