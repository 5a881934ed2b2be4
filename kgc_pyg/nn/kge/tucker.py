from typing import Any

import torch
from torch import Tensor

from kgc_pyg.nn.dropout import dropout
from kgc_pyg.nn.kge.decoder_model import DecoderModel, DecoderScorer
from kgc_pyg.nn.product import working_dtype
from kgc_pyg.nn.protocol import StepSize
from kgc_pyg.nn.scoring import Queries, Scorer, Step
from kgc_pyg.nn.settings import Count, Dropout

# A relation's matrix repays the making once about this many queries share it.
_QUERIES_FOR_A_MATRIX = 4


class TuckER(DecoderModel):
    r"""The model of "TuckER: Tensor Factorization for Knowledge Graph Completion" (Balažević et al.
    2019).

    .. math::
        f_r(h, t) = \mathcal{W} \times_1 z_h \times_2 h_r \times_3 z_t
        = \sum_{i, j, k} \mathcal{W}_{ijk} \, z_{h,i} \, h_{r,j} \, z_{t,k}

    The paper's batch normalisation is left out, so the score is this formula exactly.

    Args:
        relation_channels: The size of a relation's embedding.
        input_dropout: The dropout on the query's entity.
        hidden_dropout: The dropout on the query, before its product with the candidates.
        **kwargs: The arguments of `DecoderModel`.
    """

    def __init__(
        self,
        num_nodes: int,
        num_relations: int,
        hidden_channels: int,
        *,
        relation_channels: Count = 32,
        input_dropout: Dropout = 0.2,
        hidden_dropout: Dropout = 0.3,
        **kwargs: Any,
    ) -> None:
        decoder = TuckERDecoder(hidden_channels, relation_channels, input_dropout, hidden_dropout)
        kwargs["relation_width"] = relation_channels
        super().__init__(num_nodes, num_relations, hidden_channels, decoder=decoder, **kwargs)
        self.reset_parameters()

    def scorer(self, step: Step | None = None) -> Scorer:
        return TuckERScorer(self, step)

    def extra_memory(self, step: StepSize) -> dict[str, int]:
        return {"relation_channels or batch_size": 16 * step.queries * self.decoder.core[0].numel()}


class TuckERDecoder(torch.nn.Module):
    def __init__(
        self, width: int, relation_width: int, input_dropout: float, hidden_dropout: float
    ) -> None:
        super().__init__()
        self.input_dropout, self.hidden_dropout = input_dropout, hidden_dropout
        self.core = torch.nn.Parameter(torch.empty(width, relation_width, width))

    def reset_parameters(self) -> None:
        torch.nn.init.normal_(self.core, std=self.core[0].numel() ** -0.5)

    def forward(self, z: Tensor, h: Tensor, counts: list[int] | None = None) -> Tensor:
        """With `counts`, row `i` of `h` is the relation of the next `counts[i]` rows of `z`."""
        dtype = working_dtype(z)
        left = dropout(z, self.input_dropout, self.training).to(dtype)
        if counts is None:  # one product for all queries, with no matrix for each relation
            outer = left[:, :, None] * h.to(dtype)[:, None]
            query = outer.flatten(1) @ self.core.flatten(0, 1)
        else:
            matrices = (h @ self.core.transpose(0, 1).flatten(1)).unflatten(1, (z.size(1), -1))
            query = torch.cat([x @ matrix for x, matrix in zip(left.split(counts), matrices)])
        return dropout(query.to(z.dtype), self.hidden_dropout, self.training)


class TuckERScorer(DecoderScorer):
    """On a CPU, queries that share few relations are multiplied by a matrix for each."""

    def queries(self, anchor: Tensor, relation: Tensor) -> Queries:
        if not anchor.is_cpu or torch.compiler.is_compiling():
            return super().queries(anchor, relation)
        relations, counts = relation.unique(return_counts=True)
        if len(anchor) <= _QUERIES_FOR_A_MATRIX * len(relations):
            return super().queries(anchor, relation)
        order = relation.argsort(stable=True)
        z, h = self.candidates(anchor[order]), self.relations(relations)
        return (self.model.decoder(z, h, counts.tolist()).index_select(0, order.argsort()),)
