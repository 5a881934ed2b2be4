from collections.abc import Callable
from typing import Annotated, Any

import torch
import torch.nn.functional as F
from torch import Tensor

from kgc_pyg.data.keys import pack, unpack
from kgc_pyg.nn.entity_graph import EntityGraph
from kgc_pyg.nn.kge.complex_decoder import ComplExDecoder, ComplExDecoderScorer
from kgc_pyg.nn.kge.conve import ConvEDecoder
from kgc_pyg.nn.kge.diagonal import DiagonalScorer, DistMultDecoder
from kgc_pyg.nn.kge.graph_model import GraphEncoder, GraphModel, GraphScorer, take
from kgc_pyg.nn.product import inner
from kgc_pyg.nn.protocol import StepSize
from kgc_pyg.nn.scoring import Scorer, Step
from kgc_pyg.nn.settings import Count, Dropout, NonNegative, Setting
from kgc_pyg.nn.training_graph import TrainingGraph


def _correlation(z: Tensor, h: Tensor) -> Tensor:
    if not len(z):  # an FFT takes no empty batch
        return z * h
    return torch.fft.irfft(torch.fft.rfft(z).conj() * torch.fft.rfft(h), z.size(-1))


_COMPOSITIONS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "mult": torch.mul,
    "sub": torch.sub,
    "corr": _correlation,
}


class CompGCN(GraphModel):
    r"""The model of "Composition-based Multi-Relational Graph Convolutional Networks" (Vashishth et
    al. 2020).

    .. math::
        z'_i &= \tanh\Big(\phi(z_i, h_\top) W_S + \sum_{\lambda \in \{O, I\}}
        \frac{1}{|N_\lambda(i)|} \sum_{(j, r) \in N_\lambda(i)} \phi(z_j, h_r) W_\lambda\Big) \\
        h'_r &= h_r W_\mathrm{rel}

    :math:`N_O(i)` holds the triples whose head is :math:`i`, :math:`N_I(i)` the inverses of those
    whose tail it is, and :math:`\top` is the self-loop. There is no batch normalisation.

    Args:
        num_layers: The number of message passing layers.
        composition: φ: `"mult"`, `"sub"`, or `"corr"` for circular correlation.
        score_function: The decoder: `"distmult"`, `"conve"`, or `"complex"`, which the paper does
            not use.
        message_init: Multiplies the first, random values of the messages' two matrices. With 0,
            messages start silent and carry only what is learnt.
        num_filters: The number of ConvE's kernels.
        feature_dropout: Each of ConvE's three dropouts.
        **kwargs: The arguments of `GraphModel`.
    """

    def __init__(
        self,
        num_nodes: int,
        num_relations: int,
        hidden_channels: int,
        edge_index: Tensor,
        edge_type: Tensor,
        x: Tensor | None = None,
        *,
        num_layers: Count = 1,
        composition: Annotated[str, Setting(choices=tuple(_COMPOSITIONS))] = "mult",
        score_function: Annotated[str, Setting(choices=("distmult", "complex", "conve"))] = (
            "distmult"
        ),
        message_init: NonNegative = 1.0,
        num_filters: Count = 16,
        feature_dropout: Dropout = 0.1,
        **kwargs: Any,
    ) -> None:
        width = hidden_channels
        kwargs["encoder"] = CompGCNEncoder(width, num_layers, composition, message_init)
        kwargs["decoder"] = DistMultDecoder()
        if score_function == "complex":
            kwargs["decoder"] = ComplExDecoder()
        if score_function == "conve":
            kwargs["decoder"] = ConvEDecoder(width, num_filters, 3, (feature_dropout,) * 3, True)
        super().__init__(num_nodes, num_relations, width, edge_index, edge_type, x, **kwargs)
        self.reset_parameters()

    def scorer(self, step: Step | None = None) -> Scorer:
        scorers = {DistMultDecoder: DiagonalScorer, ComplExDecoder: ComplExDecoderScorer}
        return scorers.get(type(self.decoder), GraphScorer)(self, step)

    def extra_memory(self, step: StepSize) -> dict[str, int]:
        # Ranking passes messages over the whole graph, whatever the fanout.
        groups = 2 * min(step.triples, self.num_nodes * self.num_relations)
        parts = super().extra_memory(step)
        parts["hidden_channels"] += 12 * self.hidden_channels * groups * len(self.encoder.convs)
        return parts


class CompGCNLayer(torch.nn.Module):
    """The weights of one layer."""

    def __init__(self, width: int, composition: str, message_init: float) -> None:
        super().__init__()
        self.composition, self.message_init = composition, message_init
        self.loop = torch.nn.Parameter(torch.empty(1, width))
        self.lin_out, self.lin_in, self.lin_self, self.lin_rel = (
            torch.nn.Linear(width, width, bias=False) for _ in range(4)
        )

    @torch.no_grad()
    def reset_parameters(self) -> None:
        """The self-loop starts by passing an entity on, which correlation does in reverse order."""
        for lin in (self.lin_out, self.lin_in):
            lin.reset_parameters()
            lin.weight.mul_(self.message_init)
        torch.nn.init.eye_(self.lin_self.weight)
        torch.nn.init.eye_(self.lin_rel.weight)
        self.loop.fill_(self.composition == "mult")
        self.loop[0, 0] = float(self.composition != "sub")


class CompGCNEncoder(GraphEncoder):
    """Each φ is affine in the entity, so neighbours under one relation are averaged first."""

    def __init__(self, width: int, num_layers: int, composition: str, message_init: float) -> None:
        super().__init__()
        self.compose = _COMPOSITIONS[composition]
        self.convs.extend(CompGCNLayer(width, composition, message_init) for _ in range(num_layers))

    def forward(
        self, z: Tensor, h: Tensor, graph: EntityGraph, kept: Tensor | None, rows: Tensor | None
    ) -> Tensor:
        (source, target), relation = graph.typed_edges(kept)
        keys, order = pack((target, relation), (len(h),)).sort(stable=True)
        groups, size = keys.unique_consecutive(return_counts=True)
        target, relation = unpack(groups, (len(h),))
        source, start = source.index_select(0, order), size.cumsum(0) - size
        row = 2 * target + (relation >= graph.num_relations)  # one for each direction
        share = size.to(z.dtype) / size.new_zeros(2 * len(z)).index_add_(0, row, size)[row]

        for conv in self.convs:
            mean = F.embedding_bag(source, z, start, mode="mean")
            messages = self.compose(mean, h.index_select(0, relation)) * share[:, None]
            heard = z.new_zeros(2 * len(z), z.size(1)).index_add_(0, row, messages)
            wanted = rows if conv is self.convs[-1] else None
            heard, z = take(heard.view(len(z), -1), wanted), take(z, wanted)
            own = inner(self.compose(z, conv.loop), conv.lin_self.weight)
            z = (own + inner(heard, torch.cat([conv.lin_out.weight, conv.lin_in.weight], 1))).tanh()
            h = conv.lin_rel(h)
        return z

    def relations(self, h: Tensor, graph: TrainingGraph) -> Tensor:
        for conv in self.convs:
            h = conv.lin_rel(h)
        return h
