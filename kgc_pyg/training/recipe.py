"""Every setting of a training run."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from typing import Any

from kgc_pyg.errors import InputError, check_choice, unknown

_CHOICES = {
    "loss": ("negative-sampling", "softmax", "binary"),
    "sampling": ("uniform", "adversarial", "bernoulli"),
    "schedule": ("linear", "step", "constant"),
    "precision": ("auto", "float32", "bfloat16"),
}
_POSITIVE = (
    *("steps", "batch_size", "lr", "hidden_channels", "scale"),
    *("num_layers", "num_filters", "kernel_size", "p_norm"),
)
_SHARES = ("warmup", "hold", "label_smoothing", "momentum")


@dataclass(frozen=True)
class Recipe:
    """The settings, which docs/training.md explains. `model` holds the constructor's arguments."""

    steps: int = 1000
    batch_size: int = 1024
    reciprocal: bool = False

    loss: str = "negative-sampling"
    negatives: int = 512
    degree_power: float = 0.0
    group_size: int = 0
    anchor_negative: bool = False
    mask_known: bool = True
    sampling: str = "bernoulli"
    margin: float = 6.0
    temperature: float = 1.0
    softmax_weight: float = 0.0
    label_smoothing: float = 0.0
    frequency_weights: bool = False
    l2_weight: float = 0.0
    n3_weight: float = 0.0
    relation_weight: float = 0.0

    lr: float = 0.01
    shared_lr_factor: float = 1.0
    relation_lr_factor: float = 1.0
    momentum: float = 0.9
    weight_decay: float = 0.0
    schedule: str = "linear"
    warmup: float = 0.0
    hold: float = 0.1
    sparse: bool = False
    precision: str = "auto"
    compile: bool = False

    validation_triples: int = 0
    patience: int = 6

    model: dict[str, Any] = field(default_factory=dict)
    origins: dict[str, str] = field(default_factory=dict, compare=False, repr=False)

    @classmethod
    def of(cls, values: Mapping[str, Any], model_defaults: Mapping[str, Any]) -> "Recipe":
        """Sorts flat settings into the trainer's and the model's, and checks each."""
        own = {f.name: f.default for f in fields(cls) if f.name not in ("model", "origins")}
        defaults = {**model_defaults, **own}
        for key in values:
            if key not in defaults:
                raise unknown("setting", key, defaults)
        checked = {key: _checked(key, values.get(key, x), x) for key, x in defaults.items()}
        return cls(
            **{key: checked[key] for key in own},
            model={key: checked[key] for key in model_defaults},
        )

    def flat(self) -> dict[str, Any]:
        values = asdict(self)
        del values["origins"]
        return {**values.pop("model"), **values}

    def explain(self) -> list[dict[str, Any]]:
        """For each `setting`, its `value`, the `origin` of that value, and its `meaning`."""
        return [
            {"setting": key, "value": x, "origin": self.origins.get(key, ""), "meaning": ""}
            for key, x in self.flat().items()
        ]

    def rate(self, progress: float) -> float:
        """The share of `lr` to use when the share `progress` of training is done."""
        rise = min(0.02 + progress / self.warmup, 1) if self.warmup else 1
        if self.schedule == "linear":
            return min(rise, (1 - progress) / (1 - self.hold))
        return rise * (0.1 if self.schedule == "step" and progress >= 0.5 else 1)


def _checked(key: str, value: Any, default: Any) -> Any:
    if key == "negatives" and value == "all":
        return 0
    kind = type(default)
    if kind is float and type(value) is int:
        value = float(value)
    if type(value) is not kind:
        wanted = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}
        raise InputError(f"The setting {key} is {wanted[kind]}, not {value!r}.")
    if key in _CHOICES:
        check_choice(key, value, _CHOICES[key])
    if kind in (int, float):
        if not math.isfinite(value) or value < 0 or (value == 0 and key in _POSITIVE):
            least = "above 0" if key in _POSITIVE else "0 or more"
            raise InputError(f"The setting {key} must be finite and {least}, not {value}.")
        if key in _SHARES and value >= 1:
            raise InputError(f"The setting {key} must be below 1, not {value}.")
    return value
