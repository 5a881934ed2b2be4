"""A model as a description and tensors, and back. Its graph is stored beside them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch_geometric.nn import KGEModel

from kgc_pyg.data.graph import KnowledgeGraph
from kgc_pyg.errors import InputError
from kgc_pyg.nn import Ensemble, protocol
from kgc_pyg.nn.settings import Value
from kgc_pyg.training.models import CUSTOM, MODELS, build_model
from kgc_pyg.training.upgrade import upgrade_settings, upgrade_tensors

ENSEMBLE = "ensemble"


@dataclass(frozen=True)
class Description:
    """All that is needed, with a graph, to build a model again.

    Attributes:
        name: A key of `MODELS`, `ensemble`, or `custom` for a model that only its user can build.
        title: The name to report. An ablation or a user's model never passes for one of ours.
        arguments: The constructor's.
        reciprocal: Whether each relation has a learnt inverse.
        members: Those of an ensemble.
    """

    name: str
    title: str
    arguments: dict[str, Value] = field(default_factory=dict)
    reciprocal: bool = False
    members: tuple[Description, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        values: dict[str, Any] = {"model": self.name, "title": self.title}
        values |= {"arguments": dict(self.arguments), "reciprocal": self.reciprocal}
        if self.members:
            values["members"] = [member.to_dict() for member in self.members]
        return values

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> Description:
        """Reads what `to_dict` gives, or a run's record of format 1."""
        name, members = values["model"], tuple(map(cls.from_dict, values.get("members", ())))
        if members:
            return cls(name, values["title"], {}, True, members)
        arguments = values["arguments"]
        if name in MODELS:
            arguments = upgrade_settings(name, arguments)
        return cls(name, values["title"], arguments, values["reciprocal"])


def describe(model: KGEModel) -> Description:
    reciprocal, members = protocol.is_reciprocal(model), protocol.member_models(model)
    names = {cls: name for name, cls in {**MODELS, ENSEMBLE: Ensemble}.items()}
    name, arguments = names.get(type(model), CUSTOM), protocol.arguments_of(model)
    if name == ENSEMBLE:
        parts = tuple(map(describe, members))
        title = f"ensemble of {', '.join(part.title for part in parts)}"
        return Description(name, title, {}, reciprocal, parts)
    title = name
    if name == CUSTOM or arguments is None:
        name, title, arguments = CUSTOM, type(model).__name__, arguments or {}
    if missing := protocol.left_out(model):
        title = f"{title} without {missing}"
    return Description(name, title, dict(arguments), reciprocal)


def _with_members(model: KGEModel, prefix: str = "") -> Iterator[tuple[str, KGEModel]]:
    yield prefix, model
    for i, member in enumerate(protocol.member_models(model)):
        yield from _with_members(member, f"{prefix}members.{i}.")


def _under(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {key.removeprefix(prefix): x for key, x in tensors.items() if key.startswith(prefix)}


def stored_tensors(
    model: KGEModel, graph: KnowledgeGraph, state: Mapping[str, Tensor] | None = None
) -> dict[str, Tensor]:
    """The weights, or `state` in their place, and whatever of its graph `graph` cannot give back.

    Entities that were placed after training pass no messages, for instance, so such a model has
    fewer edges than its run's graph.
    """
    tensors = dict(model.state_dict() if state is None else state)
    for prefix, part in _with_members(model):
        for name, held in protocol.graph_tensors(part).items():
            if name not in graph or not torch.equal(held.cpu(), graph[name].cpu()):
                tensors[prefix + name] = held
    return tensors


def _outline(
    description: Description, tensors: Mapping[str, Tensor], graph: KnowledgeGraph
) -> KGEModel:
    if description.members:
        members = [
            _outline(member, _under(f"members.{i}.", tensors), graph)
            for i, member in enumerate(description.members)
        ]
        return Ensemble(members, graph.num_relations)
    if description.name == CUSTOM:
        raise InputError(
            f"This run holds a {description.title}, which is not one of this package's models. "
            "Open it in Python with kgc_pyg.load(path, model=an_instance)."
        )
    sizes = graph.num_nodes, graph.num_relations
    build = partial(
        build_model, description.name, *sizes, description.arguments, description.reciprocal
    )
    edges = {"edge_index": graph.edge_index, "edge_type": graph.edge_type}
    if (x := tensors.get("x", graph.x)) is not None:
        model = build({**edges, "x": x})
        # A model that the user built may have left the graph's features unused.
        if model.state_dict().keys() <= upgrade_tensors(model, tensors).keys():
            return model
    return build(edges)


def restore_model(
    description: Description,
    tensors: Mapping[str, Tensor],
    graph: KnowledgeGraph,
    model: KGEModel | None = None,
) -> KGEModel:
    """The model that was stored, on the CPU or else loaded into the user's own `model`.

    The tensors are copied, so that their file can be replaced while the model is in use.
    """
    if model is not None:
        return _loaded(model, tensors, graph, assign=False)
    with torch.device("meta"):  # no time goes on first weights
        outline = _outline(description, tensors, graph)
    model = _loaded(outline, tensors, graph, assign=True)
    held = (x for part in model.modules() for x in (*part.buffers(False), *vars(part).values()))
    if any(isinstance(x, Tensor) and x.is_meta for x in held):  # made by the constructor alone
        with torch.random.fork_rng([]):
            model = _loaded(_outline(description, tensors, graph), tensors, graph, assign=True)
    return model


def _loaded(
    model: KGEModel, tensors: Mapping[str, Tensor], graph: KnowledgeGraph, assign: bool
) -> KGEModel:
    weights = {key: x.clone() for key, x in upgrade_tensors(model, tensors).items()}
    for prefix, part in _with_members(model):
        names = (name for name in protocol.graph_tensors(part) if prefix + name in weights)
        own = {name: weights.pop(prefix + name) for name in names}
        protocol.use_graph(part, {**graph.to_dict(), **own})
        protocol.belong_to(part, graph)
    model.load_state_dict(weights, assign=assign)
    return model
