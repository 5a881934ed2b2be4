"""The stage that joins trained models."""

import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Self

from torch import Tensor
from torch_geometric.nn import KGEModel

from kgc_pyg.data.graph import KnowledgeGraph
from kgc_pyg.errors import InputError
from kgc_pyg.evaluation.weighting import fit_weights
from kgc_pyg.nn import Ensemble
from kgc_pyg.run.record import Record
from kgc_pyg.run.stages.base import Job, Stage, Stored
from kgc_pyg.run.stages.embedding import ModelStage
from kgc_pyg.training.models import CUSTOM
from kgc_pyg.training.storage import Description, restore_model


class EnsembleStage(ModelStage):
    """`members` has the record of each member's own training."""

    kind = "ensemble"
    learns_from = ("train", "valid")
    model: Ensemble

    def __init__(self, model: Ensemble, members: Sequence[Record]) -> None:
        self.model, self.members = model, members

    @classmethod
    def load(cls, stored: Stored) -> Self:
        description = Description.from_dict(stored.record)
        own = _own_classes(description)
        if len(own) != len(stored.instances):
            raise InputError(
                f"This ensemble needs an instance of each of your own classes in it "
                f"({', '.join(own) or 'none'}). Open it in Python with "
                f"kgc_pyg.load(path{', model=[an_instance, ...]' if own else ''})."
            )
        model = _restored(description, stored.tensors, stored.graph, iter(stored.instances))
        return cls(model.to(stored.device).eval(), stored.record["members"])

    def describe(self) -> Record:
        record = super().describe()
        members = [trained | built for trained, built in zip(self.members, record["members"])]
        return record | {"members": members, "history": []}

    def fit(self, job: Job, below: Sequence[Stage], minutes: float | None) -> float:
        start = time.perf_counter()
        self.model.weights.copy_(fit_weights(self.model.member_models(), job.graph))
        return time.perf_counter() - start

    def grown(self, graph: KnowledgeGraph, facts: Tensor, seed: int) -> Stage:
        raise InputError("Add the entities to each member's run, and make a new ensemble.")


def _own_classes(description: Description) -> list[str]:
    if description.name == CUSTOM:
        return [description.title]
    return [title for member in description.members for title in _own_classes(member)]


def _restored(
    description: Description,
    tensors: Mapping[str, Tensor],
    graph: KnowledgeGraph,
    instances: Iterator[KGEModel],
) -> KGEModel:
    """Member by member, so that the user has to build only those of their own classes."""
    if not description.members:
        instance = next(instances) if description.name == CUSTOM else None
        return restore_model(description, tensors, graph, instance)
    members = []
    for i, member in enumerate(description.members):
        prefix = f"members.{i}."
        own = {key.removeprefix(prefix): x for key, x in tensors.items() if key.startswith(prefix)}
        members.append(_restored(member, own, graph, instances))
    return Ensemble(members, graph.num_relations, tensors["weights"])
