"""What the rest of the package may ask of a model.

A `Model` answers for itself. Any other `KGEModel` gets `Model`'s default answers, so callers use
the functions at the end of this file and never look at a model's class or attributes.
"""

import numbers
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import Embedding
from torch_geometric.nn import KGEModel, RotatE, TransE

from kgc_pyg.data.graph import KnowledgeGraph, Triples
from kgc_pyg.nn.settings import Setting, Value, parameters_of, settings_of

_WIDTH = Setting("The embedding size.", least=1, default=200)
_P_NORM = Setting("The order of TransE's norm.", above=0, default=1.0)


class StepSize(NamedTuple):
    """How much one training step asks of a model."""

    queries: int
    entities: int  # anchors, answers and negatives together
    all_entities: bool  # whether the negatives are all entities
    triples: int  # of the whole training graph


class Model(KGEModel):
    """A `KGEModel` that says what it is. Override only the answers that differ."""

    #: Whether the query `(?, r, t)` is scored as `(t, r + graph.num_relations, ?)`.
    reciprocal = False
    #: Whether `build` uses a graph's `x`.
    takes_features = False
    #: Whether a training step can run under `torch.compile`.
    compiles = True

    def __new__(cls, *args: Any, **kwargs: Any) -> Model:
        """Checks and keeps the arguments, so that the constructor may store them as it likes."""
        model = super().__new__(cls)
        names = (name for name, x in parameters_of(cls).items() if x.kind != x.KEYWORD_ONLY)
        remember_arguments(model, {**dict(zip(names, args)), **kwargs})
        return model

    @classmethod
    def settings(cls) -> dict[str, Setting]:
        """The constructor's arguments that a recipe may set."""
        settings = _arguments(cls)
        if cls in (TransE, RotatE):  # a recipe's margin is the trainer's, which adds it itself
            del settings["margin"]
        return settings

    @classmethod
    def build(
        cls,
        num_nodes: int,
        num_relations: int,
        reciprocal: bool,
        tensors: Mapping[str, Tensor],
        arguments: Mapping[str, Any],
    ) -> KGEModel:
        """A new model for a graph, whose `tensors` are `edge_index`, `edge_type` and maybe `x`."""
        model = cls(num_nodes, num_relations * (2 if reciprocal else 1), **arguments)
        model.reciprocal = reciprocal
        return model

    def entity_tables(self) -> dict[str, Embedding]:
        """The embeddings with a row for each entity. By default, those named `node_emb…`."""
        return _tables(self, "node_emb")

    def relation_tables(self) -> dict[str, Embedding]:
        """Those with a row for each relation and any inverse. By default, `rel_emb…`."""
        return _tables(self, "rel_emb")

    def graph_tensors(self) -> dict[str, Tensor]:
        """What the model holds of its graph, outside its `state_dict`."""
        return {}

    def use_graph(self, tensors: Mapping[str, Tensor]) -> None:
        """Replaces those of the `graph_tensors` that are given."""

    def standalone_rows(self) -> dict[str, Tensor]:
        """For each entity table, rows that would stand in for entities that had no neighbours."""
        return {name: table.weight.detach() for name, table in entity_tables(self).items()}

    def extra_memory(self, step: StepSize) -> dict[str, int]:
        """Bytes that a step needs beyond weights and scores, by the settings that lower them."""
        return {}

    def rate_factors(self) -> dict[str, float]:
        """What multiplies the learning rate of some parameters, by their names."""
        return {}

    def left_out(self) -> str:
        """The parts that an ablation leaves out. A run's title names them."""
        return ""

    def figure_values(self) -> dict[str, Callable[..., Any]]:
        """What `kgc_pyg.plot` can draw of this model: a function for each, by name."""
        return {}

    def member_models(self) -> Sequence[KGEModel]:
        """The models that this one combines. They are its submodules `members.0` and so on."""
        return ()


def _tables(model: KGEModel, prefix: str) -> dict[str, Embedding]:
    return {
        name: module
        for name, module in model.named_modules()
        if name.rpartition(".")[2].startswith(prefix) and isinstance(module, Embedding)
    }


def _arguments(cls: type) -> dict[str, Setting]:
    """The arguments that build a model again. The trainer decides on `sparse`."""
    settings = {name: x for name, x in settings_of(cls).items() if name != "sparse"}
    if "hidden_channels" in parameters_of(cls):
        settings = {"hidden_channels": _WIDTH, **settings}
    if cls is TransE:
        settings["p_norm"] = _P_NORM
    return settings


def _answering(cls: type) -> Any:
    return cls if issubclass(cls, Model) else Model


def _ask(model: KGEModel, question: str, *args: Any) -> Any:
    return getattr(_answering(type(model)), question)(model, *args)


def class_settings(cls: type) -> dict[str, Setting]:
    return _answering(cls).settings.__func__(cls)


def class_takes_features(cls: type) -> bool:
    return _answering(cls).takes_features


def build(
    cls: type,
    num_nodes: int,
    num_relations: int,
    reciprocal: bool,
    tensors: Mapping[str, Tensor],
    arguments: Mapping[str, Any],
) -> KGEModel:
    method = _answering(cls).build.__func__
    model = method(cls, num_nodes, num_relations, reciprocal, tensors, arguments)
    remember_arguments(model, arguments)
    return model


def remember_arguments(model: KGEModel, given: Mapping[str, Any]) -> None:
    """Notes what a model is built with. That is `None` if it cannot be written down."""
    settings = _arguments(type(model))
    arguments: dict[str, Value] | None = {}
    for name, setting in settings.items():
        value = given.get(name, setting.default)
        if isinstance(value, numbers.Integral) and type(setting.default) is not float:
            value = type(setting.default)(value)
        elif isinstance(value, numbers.Real):
            value = float(value)
        if type(value) is not type(setting.default):
            arguments = None
        elif arguments is not None:
            arguments[name] = setting.checked(name, value)
    for name in given.keys() - settings.keys() - {"num_nodes", "num_relations", "sparse"}:
        if given[name] is not None and not isinstance(given[name], Tensor):
            arguments = None
    vars(model)["_built_with"] = arguments


def arguments_of(model: KGEModel) -> dict[str, Value] | None:
    """The arguments that build a model again, or `None` if they are not known.

    A plain `KGEModel` that the user built has only its attributes to tell them.
    """
    if "_built_with" in vars(model):
        return vars(model)["_built_with"]
    arguments = {name: getattr(model, name, None) for name in _arguments(type(model))}
    return arguments if all(isinstance(x, Value) for x in arguments.values()) else None  # type: ignore[return-value]


def is_reciprocal(model: KGEModel | type | None) -> bool:
    return bool(getattr(model, "reciprocal", False))


def compiles(model: KGEModel) -> bool:
    return _answering(type(model)).compiles


def device_of(model: torch.nn.Module) -> torch.device:
    """Where a model's tensors are. One that has none works on the CPU."""
    first = next(chain(model.parameters(), model.buffers()), None)
    return torch.device("cpu") if first is None else first.device


def entity_tables(model: KGEModel) -> dict[str, Embedding]:
    return _ask(model, "entity_tables")


def relation_tables(model: KGEModel) -> dict[str, Embedding]:
    return _ask(model, "relation_tables")


def graph_tensors(model: KGEModel) -> dict[str, Tensor]:
    return _ask(model, "graph_tensors")


def use_graph(model: KGEModel, tensors: Mapping[str, Tensor]) -> None:
    _ask(model, "use_graph", tensors)


def feature_width(model: KGEModel) -> int:
    """How many features the model takes for each entity."""
    x = graph_tensors(model).get("x")
    return 0 if x is None else x.size(1)


def standalone_rows(model: KGEModel) -> dict[str, Tensor]:
    return _ask(model, "standalone_rows")


def extra_memory(model: KGEModel, step: StepSize) -> dict[str, int]:
    return _ask(model, "extra_memory", step)


def rate_factors(model: KGEModel) -> dict[str, float]:
    return _ask(model, "rate_factors")


def left_out(model: KGEModel) -> str:
    return _ask(model, "left_out")


def figure_values(model: KGEModel) -> dict[str, Callable[..., Any]]:
    return _ask(model, "figure_values")


def member_models(model: KGEModel) -> Sequence[KGEModel]:
    return _ask(model, "member_models")


@dataclass(frozen=True, eq=False)
class TrainedOn:
    """The names that a model's ids stand for, and its training triples in those ids."""

    entity_names: list[str]
    relation_names: list[str]
    triples: Triples

    def __deepcopy__(self, memo: dict[int, Any]) -> TrainedOn:
        return self


def belong_to(model: KGEModel, graph: KnowledgeGraph) -> None:
    """Notes that a model's ids are those of `graph`."""
    names = list(graph.entity_names), list(graph.relation_names)
    vars(model)["_trained_on"] = TrainedOn(*names, graph.triples("train"))


def trained_on(model: KGEModel) -> TrainedOn | None:
    """The graph that a model was trained on or loaded with, if this package did either."""
    known = (vars(model).get("_trained_on"), *map(trained_on, member_models(model)))
    return next(filter(None, known), None)
