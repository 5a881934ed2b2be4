"""Carrying a trained model's weights over to a model of a changed graph, by name."""

from collections.abc import Sequence

import torch
import torch.distributed as dist
from torch import Tensor
from torch_geometric.nn import KGEModel

from kgc_pyg.data.graph import KnowledgeGraph
from kgc_pyg.data.names import canonical
from kgc_pyg.errors import InputError
from kgc_pyg.nn import protocol
from kgc_pyg.run.new_rows import fit_new_rows
from kgc_pyg.run.placement import move_to_peers, peers_of
from kgc_pyg.training.models import CUSTOM, build_model
from kgc_pyg.training.recipe import Recipe
from kgc_pyg.training.storage import describe

_STEPS = 20


def earlier_ids(names: Sequence[str], earlier: Sequence[str]) -> Tensor:
    """The id that each name had, or -1."""
    ids = {canonical(name): i for i, name in enumerate(earlier)}
    return torch.tensor([ids.get(canonical(name), -1) for name in names])


def _by_relation(model: KGEModel, graph: KnowledgeGraph) -> set[str]:
    """The weights with a row for each relation. A model that we can build shows which grow."""
    description, state = describe(model), model.state_dict()
    if description.name == CUSTOM:
        return {f"{name}.weight" for name in protocol.relation_tables(model)}
    sizes = graph.num_nodes, graph.num_relations + 1
    arguments = description.arguments, description.reciprocal
    with torch.device("meta"):
        larger = build_model(description.name, sizes[0], sizes[1], *arguments, graph.to_dict())
    return {name for name, y in larger.state_dict().items() if state[name].shape != y.shape}


class Carrier:
    """Checks at once that `model` can take the weights of `old`. A call gives them to it."""

    def __init__(
        self,
        old: KGEModel,
        old_graph: KnowledgeGraph,
        model: KGEModel,
        graph: KnowledgeGraph,
        recipe: Recipe,
        seed: int,
    ) -> None:
        self.model, self.graph, self.recipe, self.seed = model, graph, recipe, seed
        self.entities = earlier_ids(graph.entity_names, old_graph.entity_names)
        self.relations = earlier_ids(graph.relation_names, old_graph.relation_names)
        before, now = protocol.feature_width(old), protocol.feature_width(model)
        if before and before != now:
            raise InputError(
                f"The earlier run has {before} features for each entity, and this graph has {now}. "
                "Give --features, with the same columns."
            )
        self.weights, state = old.state_dict(), model.state_dict()
        #: For the weights that have a row for each name, the earlier row of each, or -1.
        self.rows = {f"{name}.weight": self.entities for name in protocol.entity_tables(model)}
        inverses = torch.where(self.relations < 0, -1, self.relations + old_graph.num_relations)
        for name in _by_relation(model, graph):
            self.rows[name] = torch.cat([self.relations, inverses])[: len(state[name])]
        for name, x in self.weights.items():
            shape = x.shape
            if name in self.rows:
                times = len(state[name]) // (len(self.relations) or 1)
                is_entities = self.rows[name] is self.entities
                fits = is_entities or len(x) == times * old_graph.num_relations
                shape = torch.Size([len(state[name]) if fits else -1, *shape[1:]])
            if name not in state or state[name].shape != shape:
                raise InputError(
                    f"The earlier run's {name} does not fit this model. A warm start keeps the "
                    "model's sizes and layers, and its tables must be named node_emb* or rel_emb*."
                )
        if (odd := _unmatched_rows(old, self.rows)) and not self._same_ids(old_graph):
            raise InputError(f"Cannot match {odd} by name: it is no node_emb* or rel_emb* table.")

    def _same_ids(self, old_graph: KnowledgeGraph) -> bool:
        names = self.graph.entity_names, self.graph.relation_names
        return names == (old_graph.entity_names, old_graph.relation_names)

    @torch.no_grad()
    def __call__(self) -> None:
        """New entities start among their peers, and then new rows take a few steps alone."""
        model, state = self.model, self.model.state_dict()
        for name, x in self.weights.items():
            x = x.to(state[name].device)
            if name in self.rows:
                rows = self.rows[name].to(x.device)
                state[name][rows >= 0] = x[rows[rows >= 0]]
            else:
                state[name].copy_(x)
        new = self.entities < 0, self.relations < 0
        peers = peers_of(self.graph, new[0])
        for table in protocol.entity_tables(model).values():
            move_to_peers(table.weight.data, table.weight.data, peers)
        model.eval()
        most = self.recipe.batch_size
        fit_new_rows(model, self.graph, self.recipe, self.seed, _STEPS, *new, most=most)
        if dist.is_initialized():  # processes need not round alike
            for x in state.values():
                dist.broadcast(x, 0)


def _unmatched_rows(model: KGEModel, tables: dict[str, Tensor]) -> str | None:
    """A weight of a user's class that seems to have a row for each name, and is not declared so."""
    sizes = {model.num_nodes, model.num_relations} - {model.hidden_channels}
    for name, x in model.state_dict().items() if describe(model).name == CUSTOM else ():
        if name not in tables and x.dim() and len(x) in sizes:
            return name
    return None
