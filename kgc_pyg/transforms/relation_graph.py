import warnings

import torch
from torch import Tensor
from torch_geometric.data import Data
from torch_geometric.transforms import BaseTransform


def _ones_at(row: Tensor, column: Tensor) -> Tensor:
    """A sparse matrix. Sorting plain keys is several times as fast as `coalesce`."""
    width = int(column.max()) + 1
    keys = (row.long() * width + column).unique()
    index = torch.stack([keys // width, keys % width])
    return torch.sparse_coo_tensor(
        index, torch.ones(len(keys)), is_coalesced=True, check_invariants=True
    )


def relation_graph(edge_index: Tensor, edge_type: Tensor) -> Tensor:
    """`[2, E]` edges, in both directions, between different relations that share an entity.

    This is the incidence matrix times its transpose, so a hub costs the square of its number of
    relations, not of its number of edges.
    """
    if not len(edge_type):
        return edge_index.new_zeros(2, 0)
    ends, relation = edge_index.cpu(), edge_type.cpu()
    incidence = _ones_at(relation, ends), _ones_at(ends, relation)
    with warnings.catch_warnings(), torch.autocast("cpu", enabled=False):
        warnings.simplefilter("ignore", UserWarning)  # torch announces its sparse kernels
        pairs = torch.sparse.mm(*incidence).coalesce().indices()
    return pairs[:, pairs[0] != pairs[1]].to(edge_index.device)


class RelationGraph(BaseTransform):
    """Adds ReadE's relation graph to a graph with `edge_type`, as `relation_edge_index`."""

    def forward(self, data: Data) -> Data:
        data.relation_edge_index = relation_graph(data.edge_index, data.edge_type)
        return data
