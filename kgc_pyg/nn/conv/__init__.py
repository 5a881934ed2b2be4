from kgc_pyg.nn.conv.reade_conv import ReadEConv
from kgc_pyg.nn.conv.relation_graph_conv import RelationGraphConv
from kgc_pyg.nn.conv.weighted_graph_conv import WeightedGraphConv

__all__ = ["ReadEConv", "RelationGraphConv", "WeightedGraphConv"]
