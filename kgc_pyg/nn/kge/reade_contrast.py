import torch
import torch.nn.functional as F
from torch import Tensor

from kgc_pyg.nn.contrastive import ContrastiveLoss
from kgc_pyg.nn.kge.graph_model import GraphModel
from kgc_pyg.transforms import sample_kept


class ViewContrast(torch.nn.Module):
    """ReadE's regulariser: the contrastive `loss` between two views of a step's anchors.

    Each view drops the share `drop_ratio` of the entities and of the relations. The result has
    the factor `weight`. With a `size` above 0 it takes only that many queries, and their relations.
    """

    def __init__(self, loss: ContrastiveLoss, weight: float, size: int, drop_ratio: float) -> None:
        super().__init__()
        self.loss, self.weight, self.size, self.drop_ratio = loss, weight, size, drop_ratio

    def forward(self, model: GraphModel, gates: Tensor, anchor: Tensor, relation: Tensor) -> Tensor:
        anchor, relation = anchor[: self.size or None], relation[: self.size or None]
        entities, column = anchor.unique(return_inverse=True)
        row, encoder = relation, model.encoder
        if self.size:
            relations, row = relation.unique(return_inverse=True)
            gates = gates.index_select(0, relations)

        graph = model.graph.entities.around(entities, len(encoder.convs), model.fanout)
        position = graph.positions(entities)
        views = []
        for _ in range(2):
            kept = (sample_kept(degree, self.drop_ratio) for degree in model.graph.degrees)
            p = model.encode(graph, graph.within(*kept), position)
            z = encoder.represent(p, gates[:, None])
            # Sigmoids are all positive, so their cosines would all be close to 1.
            views.append(F.layer_norm(z, z.shape[-1:], eps=1e-8) if encoder.norm else z)
        return self.weight * self.loss(*views, row, column)
