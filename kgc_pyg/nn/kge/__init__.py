from kgc_pyg.nn.kge.aoptice import AOpticE
from kgc_pyg.nn.kge.compgcn import CompGCN
from kgc_pyg.nn.kge.conve import ConvE
from kgc_pyg.nn.kge.ensemble import Ensemble
from kgc_pyg.nn.kge.optice import OpticE
from kgc_pyg.nn.kge.poptice import POpticE
from kgc_pyg.nn.kge.reade import ReadE
from kgc_pyg.nn.kge.rgcn import RGCN
from kgc_pyg.nn.kge.sacn import SACN
from kgc_pyg.nn.kge.tucker import TuckER

__all__ = [
    "RGCN",
    "SACN",
    "AOpticE",
    "CompGCN",
    "ConvE",
    "Ensemble",
    "OpticE",
    "POpticE",
    "ReadE",
    "TuckER",
]
