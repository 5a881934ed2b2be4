"""Knowledge graphs: their triples, names, splits and statistics."""

from kgc_pyg.data.graph import KnowledgeGraph
from kgc_pyg.data.known import KnownTriples
from kgc_pyg.data.readers import Reading, read
from kgc_pyg.data.statistics import inspect, relation_categories
from kgc_pyg.data.summary import describe

__all__ = [
    "KnowledgeGraph",
    "KnownTriples",
    "Reading",
    "describe",
    "inspect",
    "read",
    "relation_categories",
]
