from collections.abc import Callable
from typing import Annotated, Any

from torch import Tensor

from kgc_pyg.nn.contrastive import ContrastiveLoss
from kgc_pyg.nn.conv.base import Aggregation
from kgc_pyg.nn.conv_transe import ConvTransE, Init
from kgc_pyg.nn.kge.graph_model import GraphModel
from kgc_pyg.nn.kge.reade_contrast import ViewContrast
from kgc_pyg.nn.kge.reade_encoder import ReadEEncoder
from kgc_pyg.nn.kge.reade_scorers import FastReadEScorer, PaperReadEScorer
from kgc_pyg.nn.scoring import Scorer, Step
from kgc_pyg.nn.settings import Count, Dropout, NonNegative, Positive, Setting, Share


class ReadE(GraphModel):
    r"""The model of "ReadE: Learning Relation-Dependent Entity Representation for Knowledge Graph
    Completion".

    `ReadEEncoder` gives :math:`h_r` and :math:`z_i(r)`, `ConvTransE` decodes, and `ViewContrast`
    regularises. The paper's score is :math:`\mathrm{ConvTransE}(z_i(r), h_r) \cdot z_j(r)`.

    Args:
        fast: Whether to leave the sigmoid off the candidate. That is a slightly
            different model, which scores queries of all relations in one product.
        num_layers: The number of message passing layers.
        neighbor_weight: The weight of the neighbours' mean beside the entity's own vector. At 0,
            no messages pass. At the printed 1, two entities that have only each other as
            neighbours become equal.
        gate: Whether the relation gates the entities: component C.
            Without it there is no contrastive loss either.
        gate_lr_factor: Multiplies the rate of the gate's weights once more.
        relation_graph: Whether relations pass messages among themselves: component R.
        num_relation_layers: The number of layers over the relation graph.
        relation_aggr: Those layers' aggregation: `"sum"` as printed, or `"mean"`.
        norm: Whether to use layer normalisation.
        centred: Whether each sigmoid is 4σ - 2 and each gate 2σ, so that the layers start close to
            the identity with no normalisation.
        init: How `ConvTransE` starts. Unless that is `"random"`, the layers start as the identity.
        reflection: The share of dimensions that the decoder's identity start negates.
        crossing: The share of dimensions that the decoder's start swaps in pairs.
        num_filters: The decoder's number of kernels.
        kernel_size: The width of the decoder's kernels.
        feature_dropout: The dropout inside the decoder.
        contrastive_weight: The λ of Equation 15. Component D is off at 0.
        contrastive_temperature: The contrastive loss's τ.
        relation_negatives: Whether the contrastive loss has relation-level negatives.
        entity_negatives: Whether the contrastive loss has entity-level negatives.
        contrastive_size: The contrastive loss takes this many queries of a batch, and their
            relations. At 0 it takes the whole batch and every relation, as printed.
        drop_ratio: The share of entities and of relations that each view drops (β).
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
        fast: bool = True,
        num_layers: Count = 1,
        neighbor_weight: Annotated[float, Setting(least=0, search_factor=3)] = 1.0,
        gate: bool = True,
        gate_lr_factor: NonNegative = 1.0,
        relation_graph: bool = True,
        num_relation_layers: Annotated[int, Setting(least=0)] = 1,
        relation_aggr: Aggregation = "mean",
        norm: bool = True,
        centred: bool = False,
        init: Init = "identity",
        reflection: Share = 0.5,
        crossing: Share = 0.0,
        num_filters: Count = 16,
        kernel_size: Count = 3,
        feature_dropout: Dropout = 0.2,
        contrastive_weight: Annotated[float, Setting(least=0, search_factor=5)] = 0.05,
        contrastive_temperature: Positive = 0.5,
        relation_negatives: bool = True,
        entity_negatives: bool = True,
        contrastive_size: Annotated[int, Setting(least=0)] = 32,
        drop_ratio: Share = 0.1,
        **kwargs: Any,
    ) -> None:
        width, relation_layers = hidden_channels, num_relation_layers if relation_graph else 0
        kwargs["encoder"] = ReadEEncoder(
            width,
            num_layers,
            neighbor_weight,
            gate,
            relation_layers,
            relation_aggr,
            norm,
            init,
            centred,
        )
        kwargs["decoder"] = ConvTransE(
            width, num_filters, kernel_size, feature_dropout, norm, init, reflection, crossing
        )
        super().__init__(num_nodes, num_relations, width, edge_index, edge_type, x, **kwargs)
        self.fast, self.gate_lr_factor = fast, gate_lr_factor
        self.contrast: ViewContrast | None = None
        if gate and contrastive_weight and (relation_negatives or entity_negatives):
            loss = ContrastiveLoss(contrastive_temperature, relation_negatives, entity_negatives)
            self.contrast = ViewContrast(loss, contrastive_weight, contrastive_size, drop_ratio)
        self.reset_parameters()

    def scorer(self, step: Step | None = None) -> Scorer:
        return (FastReadEScorer if self.fast else PaperReadEScorer)(self, step)

    def rate_factors(self) -> dict[str, float]:
        gates = (name for name, _ in self.named_parameters() if ".gate." in name)
        return super().rate_factors() | dict.fromkeys(gates, self.gate_lr_factor)

    def left_out(self) -> str:
        """In the paper's words. It is empty for the whole model."""
        letters = "" if self.encoder.relation_convs else "R"
        if not self.encoder.gate:
            letters += "C"
        elif self.contrast is None:
            letters += "D"
        parts = [letters] if letters else []
        if self.contrast is not None and not self.contrast.loss.relation_level:
            parts.append("relation-level negatives")
        if self.contrast is not None and not self.contrast.loss.entity_level:
            parts.append("entity-level negatives")
        if not self.encoder.neighbor_weight:
            parts.append("message passing")
        return ", ".join(parts)

    def standalone_rows(self) -> dict[str, Tensor]:
        """The encoder is linear, so an entity can hold what its neighbours would have sent."""
        heard = self.encode(self.graph.entities) - self.embed()
        return {"node_emb": (self.node_emb.weight + heard).detach()}

    def figure_values(self) -> dict[str, Callable[..., Any]]:
        return {"gates": lambda: self.encoder.gates(self.relations())}
