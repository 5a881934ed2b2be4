"""Models, layers and losses, usable in any PyTorch training loop."""

from kgc_pyg.nn.contrastive import ContrastiveLoss
from kgc_pyg.nn.conv import ReadEConv, RelationGraphConv, WeightedGraphConv
from kgc_pyg.nn.conv_transe import ConvTransE
from kgc_pyg.nn.dispatch import scorer
from kgc_pyg.nn.kge import SACN, AOpticE, Ensemble, OpticE, POpticE, ReadE
from kgc_pyg.nn.scoring import ProductScorer, Scorer

__all__ = [
    "SACN",
    "AOpticE",
    "ContrastiveLoss",
    "ConvTransE",
    "Ensemble",
    "OpticE",
    "POpticE",
    "ProductScorer",
    "ReadE",
    "ReadEConv",
    "RelationGraphConv",
    "Scorer",
    "WeightedGraphConv",
    "scorer",
]
