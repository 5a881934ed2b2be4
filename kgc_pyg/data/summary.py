"""What was read, in words."""

from collections.abc import Sequence
from typing import Any

from kgc_pyg.data.graph import KnowledgeGraph

_LISTED = 8


def describe(graph: KnowledgeGraph) -> list[str]:
    """Lines that say what was read and how it was split. Control characters come escaped."""
    reading = getattr(graph, "reading", None) or {}
    lines = [_table(table) for table in reading.get("tables", [])]
    if reading and "dataset" in graph:
        lines = [f"Read the data set {graph.dataset}."]
    if files := reading.get("ignored_files"):
        lines.append(f"Ignored files: {_quoted(files)}.")
    if first := reading.get("first_triple"):
        lines.append(f"First triple: {_quoted(first)}.")
    if "node_type_names" in graph:
        lines.append(f"Entity types: {_quoted([name for name in graph.node_type_names if name])}.")
    split = reading.get("split", {})
    if split.get("kind") == "made" and len(graph.test_triples):
        lines.append(
            f"Held out {len(graph.valid_triples):,} triples for validation and "
            f"{len(graph.test_triples):,} for testing, with split seed {split['seed']}."
        )
        if mirrors := reading["mirrors"]:
            lines.append(f"Held out together: {_listed(list(map(_mirror, mirrors)), '; ')}.")
        if relations := reading["not_held_out"]:
            lines.append(f"Not measured, since no fact was held out: {_quoted(relations)}.")
    elif split.get("kind") == "given":
        lines.append("The splits are the source's own.")
    if reading.get("false_triples"):
        lines.append(f"False triples, kept apart from the facts: {reading['false_triples']:,}.")
    return lines


def _table(table: dict[str, Any]) -> str:
    taken = ", ".join(
        f"{role.replace('_', ' ')} = {column}" for role, column in table["columns"].items()
    )
    line = f"Read {table['source']!r}: {taken}."
    if table["ignored"]:
        line += f" Ignored: {_listed(table['ignored'])}."
    if table["title_lines"]:
        line += f" Title lines skipped: {table['title_lines']}."
    return line


def _mirror(mirror: dict[str, Any]) -> str:
    if mirror["relation"] == mirror["other"]:
        return f"{mirror['relation']!r} both ways"
    how = "mirror" if mirror["reverse"] else "repeat"
    return f"{mirror['relation']!r} with its {how} {mirror['other']!r}"


def _quoted(names: Sequence[str]) -> str:
    return _listed([repr(name if len(name) <= 80 else name[:80] + "...") for name in names])


def _listed(texts: Sequence[str], separator: str = ", ") -> str:
    more = f" and {len(texts) - _LISTED:,} more" if len(texts) > _LISTED else ""
    return separator.join(texts[:_LISTED]) + more
