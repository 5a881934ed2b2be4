"""Every setting of a training run, with its meaning, its range, and what tuning tries."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from kgc_pyg.errors import unknown
from kgc_pyg.nn.settings import Setting


def _setting(default: Any, meaning: str, **notes: Any) -> Any:
    if type(default) in (int, float) and "above" not in notes:
        notes.setdefault("least", 0)
    return field(default=default, metadata={"setting": Setting(meaning, default=default, **notes)})


def _samples_negatives(values: Mapping[str, Any]) -> bool:
    return values["loss"] == "negative-sampling"


def _can_predict_relations(values: Mapping[str, Any]) -> bool:
    return bool(values["n3_weight"] or values["relation_weight"])


@dataclass(frozen=True)
class Recipe:
    """The trainer's settings, and in `model` the constructor's arguments.

    Attributes:
        origins: For each setting, the layer that gave its value. See `choose_recipe`.
        model_settings: The meanings and ranges of the constructor's arguments.
    """

    steps: int = _setting(1000, "The number of batches, over shuffled epochs.", above=0)
    batch_size: int = _setting(1024, "Triples in a step, each asked from one side.", above=0)
    reciprocal: bool = _setting(False, "Gives each relation a learnt inverse for head queries.")

    loss: str = _setting(
        "negative-sampling",
        "OpticE's loss, a softmax, or a binary loss against all entities.",
        choices=("negative-sampling", "softmax", "binary"),
    )
    score_factor: float = _setting(
        1.0,
        "Multiplies the scores in the loss, for a model whose scores have a narrow range.",
        above=0,
    )
    negatives: int = _setting(512, "Entities drawn for each group. With 0 or all, every entity.")
    degree_power: float = _setting(
        0.0, "Draws negatives by this power of their degree + 1.", search_range=(0.0, 1.0)
    )
    gradient_samples: int = _setting(
        0, "Estimates a query's gradient from this many of its negatives. 0 takes them all."
    )
    group_size: int = _setting(0, "The triples that share negatives. 0 is the whole batch.")
    anchor_negative: bool = _setting(
        False, "Adds the query's own entity as a negative.", search_choices=True
    )
    mask_known: bool = _setting(
        True, "Whether a negative that is a training triple is ignored.", search_choices=True
    )
    sampling: str = _setting(
        "bernoulli",
        "How negative-sampling weighs negatives and chooses the side.",
        choices=("uniform", "adversarial", "bernoulli"),
        search_choices=True,
        search_if=_samples_negatives,
    )
    margin: float = _setting(
        6.0,
        "The γ of negative-sampling.",
        search_factor=2,
        search_range=(0.0, 2.0),
        search_if=_samples_negatives,
    )
    temperature: float = _setting(
        1.0,
        "The α of negative-sampling.",
        search_factor=2,
        search_range=(0.0, 2.0),
        search_if=_samples_negatives,
    )
    softmax_weight: float = _setting(
        0.0,
        "Adds a softmax loss to negative-sampling.",
        search_range=(0.0, 2.0),
        search_if=_samples_negatives,
    )
    label_smoothing: float = _setting(
        0.0, "For the softmax and binary losses.", below=1, search_range=(0.0, 0.3)
    )
    frequency_weights: bool = _setting(
        False, "Gives triples of frequent queries less weight.", search_choices=True
    )
    l2_weight: float = _setting(
        0.0, "Penalises the squared lengths of the query and the answer.", search_factor=3
    )
    n3_weight: float = _setting(
        0.0, "The N3 penalty, for complex, distmult and graph models.", search_factor=4
    )
    dura_weight: float = _setting(
        0.0, "The DURA penalty on both entities and the queries from both ends.", search_factor=2
    )
    relation_weight: float = _setting(
        0.0,
        "Adds the loss of predicting each triple's relation.",
        search_factor=8,
        search_range=(0.0, 4.0),
        search_if=_can_predict_relations,
    )

    lr: float = _setting(0.01, "AdamW's rate.", above=0, search_factor=4)
    shared_lr_factor: float = _setting(
        1.0, "Multiplies the rate of all but the entity tables.", search_factor=3
    )
    relation_lr_factor: float = _setting(
        1.0, "Multiplies the rate of the relation tables once more.", search_factor=3
    )
    momentum: float = _setting(0.9, "AdamW's β₁.", below=1)
    weight_decay: float = _setting(
        0.0, "AdamW's decay, of the entity tables.", search_factor=5, search_range=(0.0, 0.25)
    )
    schedule: str = _setting(
        "linear",
        "Whether the rate falls to 0, drops tenfold at half time, or stays.",
        choices=("linear", "step", "constant"),
    )
    warmup: float = _setting(0.0, "The share of the run in which the rate rises.", below=1)
    hold: float = _setting(
        0.1, "The share of the run before a linear fall.", below=1, search_range=(0.0, 0.7)
    )
    sparse: bool = _setting(False, "Updates only the entity rows that a step used.")
    precision: str = _setting(
        "auto", "The type of training's products.", choices=("auto", "float32", "bfloat16")
    )
    compile: bool = _setting(False, "Compiles the loss with torch.compile.")

    validation_triples: int = _setting(0, "The sample at each check. 0 picks 250 to 3,000.")
    patience: int = _setting(6, "Checks with no gain before a failing run stops. 0 never stops.")

    model: dict[str, Any] = field(default_factory=dict)
    origins: dict[str, str] = field(default_factory=dict, compare=False, repr=False)
    model_settings: dict[str, Setting] = field(default_factory=dict, compare=False, repr=False)

    @classmethod
    def of(
        cls, layers: Mapping[str, Mapping[str, Any]], model_settings: Mapping[str, Setting]
    ) -> Recipe:
        """Checks the values of some named layers, of which later ones win over the defaults."""
        settings = {**model_settings, **TRAINER_SETTINGS}
        values = {key: setting.default for key, setting in settings.items()}
        origins = dict.fromkeys(settings, "default")
        for origin, layer in layers.items():
            for key, value in layer.items():
                if key not in settings:
                    raise unknown("setting", key, settings)
                values[key] = 0 if (key, value) == ("negatives", "all") else value
                origins[key] = origin
        values = {key: settings[key].checked(key, value) for key, value in values.items()}
        return cls(
            **{key: values[key] for key in TRAINER_SETTINGS},
            model={key: values[key] for key in model_settings},
            origins=origins,
            model_settings=dict(model_settings),
        )

    def settings(self) -> dict[str, Setting]:
        """The model's and the trainer's. A `margin` that both have is one setting."""
        return {**self.model_settings, **TRAINER_SETTINGS}

    def flat(self) -> dict[str, Any]:
        return {**self.model, **{key: getattr(self, key) for key in TRAINER_SETTINGS}}

    def explain(self) -> list[dict[str, Any]]:
        """For each `setting`, its `value`, the `origin` of that value, and its `meaning`."""
        settings = self.settings()
        return [
            {
                "setting": key,
                "value": value,
                "origin": self.origins.get(key, ""),
                "meaning": settings.get(key, Setting()).meaning,
            }
            for key, value in self.flat().items()
        ]

    def rate(self, progress: float) -> float:
        """The share of `lr` to use when the share `progress` of training is done."""
        rise = min(0.02 + progress / self.warmup, 1) if self.warmup else 1
        if self.schedule == "linear":
            return min(rise, (1 - progress) / (1 - self.hold))
        return rise * (0.1 if self.schedule == "step" and progress >= 0.5 else 1)


TRAINER_SETTINGS: dict[str, Setting] = {
    x.name: x.metadata["setting"] for x in fields(Recipe) if x.metadata
}
