"""Models by name."""

from collections.abc import Mapping
from typing import Any

from torch import Tensor
from torch_geometric.nn import ComplEx, DistMult, KGEModel, RotatE, TransE

from kgc_pyg.errors import InputError, check_choice
from kgc_pyg.nn import RGCN, SACN, AOpticE, CompGCN, ConvE, OpticE, POpticE, ReadE, TuckER, protocol
from kgc_pyg.nn.settings import Setting

MODELS: dict[str, type[KGEModel]] = {
    "optice": OpticE,
    "poptice": POpticE,
    "aoptice": AOpticE,
    "reade": ReadE,
    "sacn": SACN,
    "rgcn": RGCN,
    "compgcn": CompGCN,
    "conve": ConvE,
    "tucker": TuckER,
    "transe": TransE,
    "distmult": DistMult,
    "complex": ComplEx,
    "rotate": RotatE,
}
#: The name of any model that is not in `MODELS`.
CUSTOM = "custom"


def model_class(model: str | type) -> type[KGEModel]:
    if isinstance(model, str):
        check_choice("model", model, MODELS)
        return MODELS[model]
    if not issubclass(model, KGEModel):
        raise InputError(f"The class {model.__name__} is no KGEModel.")
    return model


def name_of(model: str | type) -> str:
    """A class's key in `MODELS`, or else `CUSTOM`. A name stays as it is."""
    if isinstance(model, str):
        return model
    return next((name for name, cls in MODELS.items() if cls is model), CUSTOM)


def model_settings(model: str | type) -> dict[str, Setting]:
    """The constructor's arguments that a recipe may set."""
    return {} if model == CUSTOM else protocol.class_settings(model_class(model))


def takes_features(name: str) -> bool:
    return protocol.class_takes_features(model_class(name))


def feature_models() -> list[str]:
    """The names of the models that take features."""
    return list(filter(takes_features, MODELS))


def build_model(
    name: str | type,
    num_nodes: int,
    num_relations: int,
    settings: Mapping[str, Any],
    reciprocal: bool = False,
    tensors: Mapping[str, Tensor] | None = None,
) -> KGEModel:
    """`tensors` holds the `edge_index`, `edge_type` and optional `x` of a model that needs them."""
    cls, sizes = model_class(name), (num_nodes, num_relations)
    try:
        return protocol.build(cls, *sizes, reciprocal, tensors or {}, settings)
    except ValueError as error:
        title = name if isinstance(name, str) else cls.__name__
        raise InputError(f"Cannot build {title}: {error}") from None
