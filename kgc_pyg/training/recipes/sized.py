"""Settings that follow from a graph's size."""

from typing import Any

from kgc_pyg.data.graph import KnowledgeGraph


def sized_settings(family: str, model: str, graph: KnowledgeGraph) -> dict[str, Any]:
    return {}
