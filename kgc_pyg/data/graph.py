"""The graph that every other part of the package works on."""

from typing import Any

import torch
from torch import Tensor
from torch_geometric.data import Data

from kgc_pyg.data.storage import GraphStorage, follow_entities, positions_in
from kgc_pyg.errors import check_choice

SPLITS = ("train", "valid", "test")
Triples = tuple[Tensor, Tensor, Tensor]


class KnowledgeGraph(Data):
    """A PyG `Data` with names and held-out triples. `kgc_pyg.read` makes one.

    Attributes:
        edge_index, edge_type: The training triples alone.
        valid_triples, test_triples: `[n, 3]` rows of head, relation and tail.
        entity_names, relation_names: The name of each id.
        left_out: What reading did not keep: counts of `duplicates`, `leaks`, `literals` and more.
        reading: What was read and how it was split, as plain data. `describe` puts it in words.
        entity_labels: Optional. A display label for each entity.
        x: Optional. `[num_nodes, f]` entity features.
        node_type: Optional. `[num_nodes]` types, named by `node_type_names`. The name of the
            type of entities that have none is empty.
        more_types: Optional. `[k, 2]` rows of an entity and a further type that it has.
        valid_negatives, test_negatives: Optional. `[n, 3]` triples known to be false.
        valid_rivals, test_rivals: Optional. `[2, n, m]` fixed candidates that the tail and the
            head of each held-out triple are ranked against, in place of all entities.
    """

    def __init__(self, *args: Any, **attributes: Any) -> None:
        super().__init__(*args, **attributes)
        self.__dict__["_store"] = GraphStorage(self._store.to_dict(), _parent=self)

    @classmethod
    def from_triples(
        cls,
        splits: dict[str, Tensor],
        entity_names: list[str],
        relation_names: list[str],
        **extras: Any,
    ) -> KnowledgeGraph:
        """Builds a graph from `[n, 3]` ids for `train` and, if present, `valid` and `test`."""
        train = splits["train"]
        return cls(
            edge_index=torch.stack([train[:, 0], train[:, 2]]),
            edge_type=train[:, 1].clone(),
            valid_triples=splits.get("valid", train[:0]).clone(),
            test_triples=splits.get("test", train[:0]).clone(),
            entity_names=entity_names,
            relation_names=relation_names,
            num_nodes=len(entity_names),
            **extras,
        )

    @property
    def num_relations(self) -> int:
        return len(self.relation_names)

    def triples(self, split: str = "train") -> Triples:
        """The heads, relations and tails of `train`, `valid`, `test` or `all`."""
        check_choice("split", split, (*SPLITS, "all"))
        if split == "train":
            return self.edge_index[0], self.edge_type, self.edge_index[1]
        if split == "all":
            head, rel, tail = map(torch.cat, zip(*map(self.triples, SPLITS)))
        else:
            head, rel, tail = self[f"{split}_triples"].T.contiguous()
        return head, rel, tail

    def rows(self, split: str = "train") -> Tensor:
        """The same triples as `[n, 3]` rows."""
        return torch.stack(self.triples(split), dim=1)

    def subgraph(self, subset: Tensor) -> KnowledgeGraph:
        """The graph on some entities. Held-out triples are renumbered, or dropped with them."""
        graph = super().subgraph(subset)
        kept = torch.arange(self.num_nodes, device=subset.device)[subset]
        follow_entities(graph._store, positions_in(kept, self.num_nodes))
        return graph
