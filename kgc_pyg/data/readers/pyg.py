"""PyG's own graphs and data sets."""

from collections import Counter
from typing import Any

import torch
from torch import Tensor
from torch_geometric.data import Data, HeteroData

from kgc_pyg.data.graph import SPLITS
from kgc_pyg.errors import InputError

Parts = tuple[dict[str, Tensor], list[str], list[str], dict[str, Any]]
_MASKS = {"train": "train_mask", "valid": "val_mask", "test": "test_mask"}


def _rows(edge_index: Tensor, edge_type: Tensor | None) -> Tensor:
    if edge_type is None:
        edge_type = torch.zeros_like(edge_index[0])
    if edge_type.shape != edge_index.shape[1:]:
        raise InputError(
            f"edge_type has shape {list(edge_type.shape)} for {edge_index.size(1)} edges."
        )
    return torch.stack([edge_index[0], edge_type, edge_index[1]], dim=1).long().cpu()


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
            split: _rows(data[f"{split}_edge_index"], data[f"{split}_edge_type"])
            for split in SPLITS
            if f"{split}_edge_index" in data
        }
    if data.edge_index is None:
        raise InputError("The Data object has no edge_index.")
    return _by_mask(_rows(data.edge_index, getattr(data, "edge_type", None)), data)


def from_data(parts: list[Data]) -> Parts:
    """One `Data`, or one for each of train, valid and test. Ids are kept."""
    data = parts[0]
    splits = _splits(data)
    if len(parts) > 1:
        if len(parts) != 3:
            raise InputError(f"Give three Data objects (train, valid, test), not {len(parts)}.")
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
    return splits, entities, names("relation_names", rows[:, 1], 0), extras


def from_hetero_data(data: HeteroData) -> Parts:
    """Entities are named `type:id`. A relation name used for several types is qualified by them."""
    sizes = Counter({t: data[t].num_nodes or 0 for t in data.node_types})
    for (source, _, target), edges in data.edge_index_dict.items():
        for node_type, ids in zip((source, target), edges):
            sizes[node_type] = max(sizes[node_type], int(ids.max()) + 1 if len(ids) else 0)
    start = dict(zip(sizes, torch.tensor([0, *sizes.values()]).cumsum(0).tolist()))

    uses = Counter(name for _, name, _ in data.edge_index_dict)
    relations: list[str] = []
    pieces: dict[str, list[Tensor]] = {}
    for edge_type, edges in data.edge_index_dict.items():
        source, name, target = edge_type
        rows = _rows(edges, None) + torch.tensor([start[source], len(relations), start[target]])
        relations.append(name if uses[name] == 1 else ":".join(edge_type))
        for split, part in _by_mask(rows, data[edge_type]).items():
            pieces.setdefault(split, []).append(part)
    entities = [f"{node_type}:{i}" for node_type, size in sizes.items() for i in range(size)]
    node_type = torch.repeat_interleave(torch.tensor(list(sizes.values())))
    splits = {split: torch.cat(parts) for split, parts in pieces.items()}
    return splits, entities, relations, {"node_type": node_type}
