"""The augmentations of the ReadE paper's Appendix C."""

import torch
from torch import Tensor
from torch_geometric.data import Data
from torch_geometric.transforms import BaseTransform


def drop_probabilities(degree: Tensor) -> Tensor:
    """Equation 16: in proportion to `degree ** -0.75`, over the items that have an edge."""
    weight = torch.where(degree > 0, degree.float() ** -0.75, 0)
    return weight / weight.sum().clamp(min=torch.finfo(weight.dtype).tiny)


def sample_kept(degree: Tensor, ratio: float) -> Tensor:
    """A mask that drops `ratio` of the items with an edge, by Equation 16 without replacement."""
    probability = drop_probabilities(degree)
    # The winners of a race between exponential clocks are such a sample.
    clock = -torch.rand_like(probability).clamp(min=1e-12).log()
    order = (probability / clock).topk(round(ratio * len(degree))).indices
    spared = torch.arange(len(order), device=degree.device) >= (ratio * (degree > 0).sum()).round()
    return torch.ones_like(degree, dtype=torch.bool).scatter_(0, order, spared)


class _Drop(BaseTransform):
    def __init__(self, ratio: float = 0.1) -> None:
        if not 0 <= ratio <= 1:
            raise ValueError(f"ratio must be between 0 and 1, not {ratio}.")
        self.ratio = ratio

    def kept_edges(self, data: Data) -> Tensor:
        raise NotImplementedError

    def forward(self, data: Data) -> Data:
        kept = self.kept_edges(data)
        data.num_nodes = data.num_nodes  # or PyG might infer it from the edges that are left
        data.edge_index = data.edge_index[:, kept]
        # By name, since PyG would take anything as long as the edges for an edge attribute.
        for key in data.keys():  # noqa: SIM118
            if key.startswith("edge_") and key != "edge_index":
                data[key] = data[key][kept]
        return data

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.ratio})"


class DropEntities(_Drop):
    """Removes the edges of a share `ratio` of the entities, rare ones first. Ids stay."""

    def kept_edges(self, data: Data) -> Tensor:
        kept = sample_kept(data.edge_index.flatten().bincount(), self.ratio)
        return kept[data.edge_index].all(dim=0)


class DropRelations(_Drop):
    """Removes the edges of a share `ratio` of the relations, rare ones first. Ids stay."""

    def kept_edges(self, data: Data) -> Tensor:
        return sample_kept(data.edge_type.bincount(), self.ratio)[data.edge_type]
