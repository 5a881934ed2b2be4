"""JSON lines, and JSON lists of records."""

import io
import json
from collections.abc import Iterable, Iterator
from typing import IO, Any

from kgc_pyg.data.readers.table import Table, blocks, cell_text, from_blocks
from kgc_pyg.errors import InputError


def read_json_lines(text: IO[str], source: str) -> Table:
    def values() -> Iterator[tuple[int, Any]]:
        for number, line in enumerate(text, 1):
            try:
                if line.strip():
                    yield number, json.loads(line)
            except (json.JSONDecodeError, RecursionError) as error:
                problem = getattr(error, "msg", error)
                raise InputError(f"{source}, line {number} is not JSON: {problem}.") from None

    return _table(values(), source, "line")


def read_json(text: IO[str], source: str) -> Table:
    """One list of records. Many programs write JSON lines under this suffix too."""
    content = text.read()
    try:
        value = json.loads(content)
    except json.JSONDecodeError as error:
        if error.msg != "Extra data":
            raise
        return read_json_lines(io.StringIO(content), source)
    if not isinstance(value, list):
        raise InputError(f"{source} is not a list of records. Save its edges as one, or as CSV.")
    return _table(enumerate(value, 1), source, "record")


def _table(values: Iterable[tuple[int, Any]], source: str, unit: str) -> Table:
    """A list is a row. An object's keys are column names, and nested ones are joined by dots."""
    columns: dict[str, int] = {}
    kinds = set()

    def cells(number: int, value: Any) -> list[str]:
        kinds.add(type(value))
        if kinds != {list} and kinds != {dict}:
            raise InputError(
                f"{source}, {unit} {number}: the records must be all objects or all lists."
            )
        if isinstance(value, list):
            return list(map(cell_text, value))
        found = {columns.setdefault(key, len(columns)): cell for key, cell in _flat(value, "")}
        return [cell_text(found[i]) if i in found else "" for i in range(len(columns))]

    table = from_blocks(blocks((number, cells(number, value)) for number, value in values), source)
    table.header, table.unit, table.lengths = list(columns)[: table.width] or None, unit, None
    return table


def _flat(record: dict[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value
