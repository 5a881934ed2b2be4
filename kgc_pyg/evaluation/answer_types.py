"""Which types of entity can answer each relation."""

from dataclasses import dataclass

import torch
from torch import Tensor

from kgc_pyg.data.graph import KnowledgeGraph
from kgc_pyg.data.types import answer_groups


@dataclass
class AnswerTypes:
    """Which entities have a type that each end of each relation has in the training facts.

    Attributes:
        group: `[num_nodes]`. The entities of one group can answer the same relations.
        allowed: `[2 * num_relations, groups]`, by directed relation. A relation with no training
            fact allows every group.
    """

    group: Tensor
    allowed: Tensor

    @classmethod
    def of(cls, graph: KnowledgeGraph, device: torch.device) -> AnswerTypes | None:
        """`None` for a graph with no types."""
        if "node_type" not in graph:
            return None
        group, allowed = answer_groups(graph, graph.triples("train"))
        allowed, merged = allowed.unique(dim=1, return_inverse=True)  # fewer, larger blocks
        return cls(merged[group].to(device), allowed.to(device))

    def fits(self, relation: Tensor, entity: Tensor) -> Tensor:
        """Whether each entity has a type that answers its directed relation. They broadcast."""
        return self.allowed[relation, self.group[entity]]

    def split(self, entities: Tensor) -> list[Tensor]:
        """The entities of each group, in the order given."""
        group, order = self.group[entities].sort(stable=True)
        return list(entities[order].split(group.unique_consecutive(return_counts=True)[1].tolist()))

    def count(self, entities: Tensor) -> Tensor:
        """For each directed relation, how many of these entities fit it."""
        sizes = self.group[entities].bincount(minlength=self.allowed.size(1))
        return (self.allowed * sizes).sum(dim=1)
