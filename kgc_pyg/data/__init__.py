"""Knowledge graphs: their triples, names, splits and statistics."""

from kgc_pyg.data.graph import KnowledgeGraph
from kgc_pyg.data.known import KnownTriples
from kgc_pyg.data.readers import read
from kgc_pyg.data.statistics import inspect, relation_categories

__all__ = ["KnowledgeGraph", "KnownTriples", "inspect", "read", "relation_categories"]
