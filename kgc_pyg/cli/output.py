"""Printing results so that a name stays text, and cannot drive the terminal."""

import json
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rich.cells import cell_len

from kgc_pyg.text import printable


def print_json(value: Any) -> None:
    print(json.dumps(value, allow_nan=False))


def _cell(value: Any) -> str:
    if value is None:
        return "-"
    if isinstance(value, float):
        return f"{value:.4f}"
    return f"{value:,}" if type(value) is int else printable(str(value))


def table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    """Aligned columns. No name is cut short or read as markup."""
    rows = list(rows)
    numeric = [not isinstance(x, str) for x in rows[0]] if rows else [False] * len(header)
    cells = [list(header), *([_cell(x) for x in row] for row in rows)]
    widths = [min(max(map(cell_len, column)), 60) for column in zip(*cells)]

    def line(row: list[str]) -> str:
        gaps = (" " * (width - cell_len(x)) for x, width in zip(row, widths))
        parts = (gap + x if right else x + gap for x, gap, right in zip(row, gaps, numeric))
        return "  ".join(parts).rstrip() + "\n"

    return "".join(map(line, cells))


def print_groups(title: str, groups: Mapping[str, Mapping[str, Any]]) -> None:
    """One row for each group of figures."""
    header = [title, *next(iter(groups.values()))]
    sys.stdout.write(table(header, ([name, *row.values()] for name, row in groups.items())))
