"""Format version 1, as version 2 has it. A model upgrades its own settings and weights."""

from typing import Any

from kgc_pyg.data.graph import KnowledgeGraph
from kgc_pyg.run.record import Record


def record(old: Any) -> Record:
    """A record, an ensemble's member, or the job in a checkpoint."""
    if "members" in old:
        return {**old, "stages": ["ensemble"], "members": list(map(record, old["members"]))}
    return {**old, "stages": ["embedding"], "started_in_format": 1}


def graph(old: KnowledgeGraph) -> KnowledgeGraph:
    """A type's name was stored only in its entities' names, as `type:name`."""
    if "node_type" in old:
        names = dict(zip(old.node_type.tolist(), old.entity_names))
        old.node_type_names = [
            names[i].rpartition(":")[0] if i in names else str(i) for i in range(max(names) + 1)
        ]
    return old
