"""Noticing that a model has changed since its answers were prepared."""

from collections.abc import Hashable

import torch
from torch_geometric.nn import KGEModel

from kgc_pyg.run.folder.checksums import tensors_checksum


def stamp(model: KGEModel | None) -> Hashable:
    """A value that changes with the model's tensors.

    It reads them, since a fused optimiser and a write to `.data` leave no other trace. Of a GPU's
    tensors, only the sums of rows come to the host.
    """
    if model is None:
        return None
    tensors = {**dict(model.named_parameters()), **dict(model.named_buffers())}
    tensors = {name: x for name, x in tensors.items() if x.layout == torch.strided}
    read = {k: x if x.is_cpu or x.dim() < 2 else x.flatten(1).sum(1) for k, x in tensors.items()}
    return tuple(x.device for x in tensors.values()), tensors_checksum(read)
