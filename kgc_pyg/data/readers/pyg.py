"""PyG's own graphs and data sets."""

from collections import Counter
from typing import Any

import torch
from torch import Tensor
from torch_geometric.data import Data, HeteroData
from torch_geometric.typing import EdgeType

from kgc_pyg.data.assembly import Parts
from kgc_pyg.data.graph import SPLITS
from kgc_pyg.data.readers.link_split import edge_rows, label_key, link_splits
from kgc_pyg.errors import InputError

_KEPT = ("entity_labels", "node_type", "node_type_names", "more_types")
_MASKS = {"train": "train_mask", "valid": "val_mask", "test": "test_mask"}


def _by_mask(rows: Tensor, store: Any) -> dict[str, Tensor]:
    # A mask as long as the nodes belongs to node classification.
    masks = {split: store[key].cpu() for split, key in _MASKS.items() if key in store}
    masks = {split: mask.bool() for split, mask in masks.items() if mask.shape == (len(rows),)}
    if masks and "train" not in masks:
        masks["train"] = ~torch.stack(list(masks.values())).any(dim=0)
    return {split: rows[mask] for split, mask in masks.items()} or {"train": rows}


def _splits(data: Data) -> dict[str, Tensor]:
    if "train_edge_index" in data:  # `RelLinkPredDataset`
        return {
            split: edge_rows(data[f"{split}_edge_index"], data[f"{split}_edge_type"])
            for split in SPLITS
            if f"{split}_edge_index" in data
        }
    if data.edge_index is None:
        raise InputError("The Data object has no edge_index.")
    return _by_mask(edge_rows(data.edge_index, getattr(data, "edge_type", None)), data)


def from_data(parts: list[Data]) -> Parts:
    """One `Data`, or one for each of train, valid and test. Ids are kept."""
    data = parts[0]
    if len(parts) == 1:
        splits = _splits(data)
    elif key := label_key(parts[-1]):
        splits = link_splits(parts, key)
    else:
        splits = {split: _splits(part)["train"] for split, part in zip(SPLITS, parts)}
    rows = torch.cat(list(splits.values()))
    if not len(rows) or rows.min() < 0:
        raise InputError("The Data object has no edges, or has negative ids.")

    def names(key: str, ids: Tensor, at_least: int) -> list[str]:
        needed = max(int(ids.max()) + 1, at_least)
        given = [str(name) for name in getattr(data, key, range(needed))]
        if len(given) < needed or len(set(given)) < len(given):
            raise InputError(f"{key} must hold {needed} different names.")
        return given

    stated = data.num_nodes if "num_nodes" in data or "x" in data else 0
    extras = {} if data.x is None else {"x": data.x.float().cpu()}
    entities = names("entity_names", rows[:, [0, 2]], stated)
    extras |= {key: data[key] for key in _KEPT if key in data and "entity_names" in data}
    return Parts(splits, entities, names("relation_names", rows[:, 1], 0), extras)


def _edge_splits(parts: list[HeteroData], edge_type: EdgeType) -> dict[str, Tensor]:
    stores = [part[edge_type] for part in parts]
    rows = [edge_rows(store.edge_index, None) for store in stores]
    if len(parts) == 1:
        return _by_mask(rows[0], stores[0])
    if key := label_key(stores[-1]):
        return link_splits(stores, key)
    for other, store in parts[-1].edge_items():  # `RandomLinkSplit(rev_edge_types=...)`
        reverse = other[::2] == edge_type[::-2] and label_key(store)
        if reverse and torch.equal(store.edge_index.flip(0), stores[-1].edge_index):
            return {split: part.flip(1) for split, part in _edge_splits(parts, other).items()}
    return {"train": rows[0]} if torch.equal(rows[0], rows[-1]) else dict(zip(SPLITS, rows))


def from_hetero_data(parts: list[HeteroData]) -> Parts:
    """Entities are named `type:id`. A relation name used for several types is qualified by them."""
    data = parts[0]
    edges = {edge_type: _edge_splits(parts, edge_type) for edge_type in data.edge_index_dict}
    sizes = Counter({t: data[t].num_nodes or 0 for t in data.node_types})
    for (source, _, target), splits in edges.items():
        for node_type, ids in zip((source, target), torch.cat([*splits.values()]).T[::2]):
            sizes[node_type] = max(sizes[node_type], int(ids.max()) + 1 if len(ids) else 0)
    start = dict(zip(sizes, torch.tensor([0, *sizes.values()]).cumsum(0).tolist()))

    uses = Counter(name for _, name, _ in edges)
    relations: list[str] = []
    pieces: dict[str, list[Tensor]] = {}
    for edge_type, splits in edges.items():
        source, name, target = edge_type
        offset = torch.tensor([start[source], len(relations), start[target]])
        relations.append(name if uses[name] == 1 else ":".join(edge_type))
        for split, rows in splits.items():
            pieces.setdefault(split, []).append(rows + offset)
    entities = [f"{node_type}:{i}" for node_type, size in sizes.items() for i in range(size)]
    types = {
        "node_type": torch.repeat_interleave(torch.tensor(list(sizes.values()))),
        "node_type_names": list(sizes),
    }
    return Parts({s: torch.cat(rows) for s, rows in pieces.items()}, entities, relations, types)
