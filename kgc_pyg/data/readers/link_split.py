"""The three results of PyG's `RandomLinkSplit`.

Each result's `edge_index` has the edges to pass messages over: the training edges and, in the
last, the validation edges too. The edges that it asks about are in `edge_label_index`, followed by
sampled negatives. Those have the label 0, and raise the other labels by 1.
"""

from typing import Any

import torch
from torch import Tensor

from kgc_pyg.data.graph import SPLITS
from kgc_pyg.data.keys import pack
from kgc_pyg.errors import InputError

_LOST = (
    "RandomLinkSplit has dropped the relations of the test edges. Set data.edge_label = "
    "data.edge_type before splitting, or pass the unsplit graph to kgc_pyg.read."
)


def edge_rows(edge_index: Tensor, edge_type: Tensor | None) -> Tensor:
    if edge_type is None:
        edge_type = torch.zeros_like(edge_index[0])
    if edge_type.shape != edge_index.shape[1:]:
        raise InputError(
            f"edge_type has shape {list(edge_type.shape)} for {edge_index.size(1)} edges."
        )
    return torch.stack([edge_index[0], edge_type, edge_index[1]], dim=1).long().cpu()


def label_key(store: Any) -> str | None:
    """The name of the labels of the asked edges, if there are any."""
    keys = [key.removesuffix("_index") for key in store.keys() if key.endswith("_index")]  # noqa: SIM118
    return next((key for key in keys if key in store and not key.startswith("neg_")), None)


def _among(rows: Tensor, others: Tensor) -> Tensor:
    sizes = (torch.cat([rows, others]).amax(dim=0)[1:] + 1).tolist()
    return torch.isin(pack([*rows.T], sizes), pack([*others.T], sizes))


def _has_negatives(stores: list[Any], key: str) -> bool:
    _, valid, test = stores
    if key.startswith("pos_"):
        return f"neg_{key[4:]}" in test
    if len(valid[key]):  # a true validation edge is among the last result's edges
        asked = edge_rows(valid[f"{key}_index"], None)
        return not _among(asked, edge_rows(test.edge_index, None)).all()
    zeros = test[key] == 0
    return bool(zeros.any() and zeros[int(zeros.int().argmax()) :].all())


def link_splits(stores: list[Any], key: str) -> dict[str, Tensor]:
    """The triples of train, valid and test, from one edge type's three stores."""
    train, valid, test = stores
    negatives = _has_negatives(stores, key)
    half = valid.edge_index.size(1) // 2
    undirected = torch.equal(valid.edge_index[:, :half], valid.edge_index[:, half:].flip(0))
    types_are_labels = key.removeprefix("pos_") == "edge_type"
    typed = types_are_labels or ("edge_type" in test and bool(test.edge_type.any()))
    if typed and test[key].is_floating_point():
        raise InputError(_LOST)

    def asked(store: Any, negatives: bool) -> Tensor:
        labels = store[key].cpu() - int(negatives)
        rows = edge_rows(store[f"{key}_index"].cpu(), labels if typed else None)
        rows = rows[labels >= 0] if negatives else rows
        return torch.cat([rows, rows.flip(1)]) if undirected else rows

    splits = dict(zip(SPLITS[1:], (asked(store, negatives) for store in (valid, test))))
    if key == "edge_type":  # the labels have replaced the types of the message edges
        if train.num_edges != valid.num_edges:
            raise InputError(_LOST)
        splits["train"] = asked(train, len(train[key]) > valid.num_edges // (1 + undirected))
    else:
        splits["train"] = edge_rows(valid.edge_index, valid.edge_type if typed else None)
        if typed and not _among(splits["valid"], edge_rows(test.edge_index, test.edge_type)).all():
            raise InputError(_LOST)  # the labels are something else
    return splits
