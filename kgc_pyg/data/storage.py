"""Keeping everything that a graph says about entities right when they are renumbered."""

import logging
from collections.abc import MutableMapping
from typing import Any

import torch
from torch import Tensor
from torch_geometric.data.storage import GlobalStorage

TRIPLE_KEYS = ("valid_triples", "test_triples", "valid_negatives", "test_negatives")
_ENTITY_COLUMNS = {**dict.fromkeys(TRIPLE_KEYS, [0, 2]), "more_types": [0]}
_PER_ENTITY = ("entity_names", "entity_labels")
_NEVER_PER_ITEM = (
    *_ENTITY_COLUMNS,
    *("valid_rivals", "test_rivals", "relation_names", "node_type_names", "feature_names"),
)
logger = logging.getLogger("kgc_pyg")


def positions_in(kept: Tensor, size: int) -> Tensor:
    """For each id below `size`, its position in `kept`, or -1."""
    new_id = kept.new_full((size,), -1)
    new_id[kept] = torch.arange(len(kept), device=kept.device)
    return new_id


def follow_entities(store: MutableMapping[str, Any], new_id: Tensor) -> None:
    """Renumbers the ids that PyG does not know of. A row goes if one of its entities gets -1."""
    for key, columns in _ENTITY_COLUMNS.items():
        if key not in store:
            continue
        rows = store[key].clone()
        rows[:, columns] = new_id[rows[:, columns]]
        kept = (rows >= 0).all(dim=1)
        store[key] = rows[kept]
        rivals = key.replace("_triples", "_rivals")
        if rivals != key and rivals in store:
            store[rivals] = new_id.to(store[rivals].dtype)[store[rivals]][:, kept]
            if (store[rivals] < 0).any():
                logger.warning("%s named removed entities, so ranks use all entities.", rivals)
                del store[rivals]


class EntityList(list):
    """One text for each entity. Like a tensor, it can be indexed by a tensor of ids."""

    new_id: Tensor | None = None

    def __getitem__(self, index: Any) -> Any:
        if type(index) is int or not (isinstance(index, Tensor) and index.dim()):
            return list.__getitem__(self, index)
        kept = torch.arange(len(self), device=index.device)[index]
        chosen = EntityList(list.__getitem__(self, i) for i in kept.tolist())
        chosen.new_id = positions_in(kept, len(self))
        return chosen


class GraphStorage(GlobalStorage):
    """PyG recognises attributes by their length alone, which other lists may match by chance.

    `RemoveIsolatedNodes` calls no method of the graph: it assigns `value[kept]` for each node
    attribute. So that assignment to `entity_names` is when the held-out triples follow.
    """

    def __setitem__(self, key: str, value: Any) -> None:
        if key in _PER_ENTITY and isinstance(value, list):
            if key == "entity_names" and getattr(value, "new_id", None) is not None:
                follow_entities(self, value.new_id)  # type: ignore[attr-defined]
            value = EntityList(value)
        super().__setitem__(key, value)

    def is_node_attr(self, key: str) -> bool:
        if key in _NEVER_PER_ITEM or key == "edge_type":
            return False
        return key in _PER_ENTITY or super().is_node_attr(key)

    def is_edge_attr(self, key: str) -> bool:
        return key not in (*_NEVER_PER_ITEM, *_PER_ENTITY) and super().is_edge_attr(key)
