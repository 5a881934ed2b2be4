import warnings

import torch
from torch import Tensor
from torch_geometric.data import Data
from torch_geometric.transforms import BaseTransform


def relation_graph(edge_index: Tensor, edge_type: Tensor) -> Tensor:
    """`[2, E]` edges, in both directions, between different relations that share an entity.

    This is the incidence matrix times its transpose, so a hub costs the square of its number of
    relations, not of its number of edges.
    """
    if not len(edge_type):
        return edge_index.new_zeros(2, 0)
    index = torch.stack([edge_type.repeat(2), edge_index.flatten()]).cpu()
    incidence = torch.sparse_coo_tensor(index, torch.ones(index.size(1)), check_invariants=True)
    incidence = incidence.coalesce()
    with warnings.catch_warnings(), torch.autocast("cpu", enabled=False):
        warnings.simplefilter("ignore", UserWarning)  # torch announces its sparse kernels
        pairs = torch.sparse.mm(incidence, incidence.t()).coalesce().indices()
    return pairs[:, pairs[0] != pairs[1]].to(edge_index.device)


class RelationGraph(BaseTransform):
    """Adds ReadE's relation graph to a graph with `edge_type`, as `relation_edge_index`."""

    def forward(self, data: Data) -> Data:
        data.relation_edge_index = relation_graph(data.edge_index, data.edge_type)
        return data
