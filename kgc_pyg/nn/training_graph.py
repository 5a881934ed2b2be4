"""A model's training triples, and the structures that its layers derive from them."""

from dataclasses import dataclass
from functools import cached_property

from torch import Tensor
from torch_geometric import EdgeIndex

from kgc_pyg.nn.entity_graph import EntityGraph
from kgc_pyg.transforms import relation_graph


@dataclass
class TrainingGraph:
    """Each structure is made on first use, on the device of the triples."""

    edge_index: Tensor
    edge_type: Tensor
    num_nodes: int
    num_relations: int

    @cached_property
    def entities(self) -> EntityGraph:
        """Joins the entities that share a triple."""
        triples = self.edge_index[0], self.edge_type, self.edge_index[1]
        return EntityGraph.of(triples, self.num_nodes, self.num_relations)

    @cached_property
    def relations(self) -> EdgeIndex:
        """Joins the relations that share an entity."""
        pairs, size = relation_graph(self.edge_index, self.edge_type), self.num_relations
        return EdgeIndex(pairs.flip(0), sparse_size=(size, size), sort_order="col")

    @cached_property
    def degrees(self) -> tuple[Tensor, Tensor]:
        """The number of triples of each entity, and of each relation."""
        return (
            self.edge_index.flatten().bincount(minlength=self.num_nodes),
            self.edge_type.bincount(minlength=self.num_relations),
        )
