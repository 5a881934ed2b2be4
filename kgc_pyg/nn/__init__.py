"""Models, layers and losses, usable in any PyTorch training loop."""

from kgc_pyg.nn import pyg_repair  # noqa: F401
from kgc_pyg.nn.contrastive import ContrastiveLoss
from kgc_pyg.nn.conv import ReadEConv, RelationGraphConv, WeightedGraphConv
from kgc_pyg.nn.conv_transe import ConvTransE
from kgc_pyg.nn.dispatch import scorer
from kgc_pyg.nn.kge import (
    RGCN,
    SACN,
    AOpticE,
    CompGCN,
    ConvE,
    Ensemble,
    OpticE,
    POpticE,
    ReadE,
    TuckER,
)
from kgc_pyg.nn.protocol import Model
from kgc_pyg.nn.scoring import ProductScorer, Scorer
from kgc_pyg.nn.settings import Setting

__all__ = [
    "RGCN",
    "SACN",
    "AOpticE",
    "CompGCN",
    "ContrastiveLoss",
    "ConvE",
    "ConvTransE",
    "Ensemble",
    "Model",
    "OpticE",
    "POpticE",
    "ProductScorer",
    "ReadE",
    "ReadEConv",
    "RelationGraphConv",
    "Scorer",
    "Setting",
    "TuckER",
    "WeightedGraphConv",
    "scorer",
]
