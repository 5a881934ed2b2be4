"""Cutting a table down to its triples, with the labels, types and false rows beside them."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from kgc_pyg.data.keys import pack, unpack
from kgc_pyg.data.readers import headers
from kgc_pyg.data.readers.columns import column_of, offer
from kgc_pyg.data.readers.contents import WHOLE, false_values, mostly
from kgc_pyg.data.readers.layouts import Layout
from kgc_pyg.data.readers.options import Reading, refusal
from kgc_pyg.data.readers.table import EMPTY, ROLES, Table, merge_words
from kgc_pyg.errors import InputError, unknown

_ENDS = (0, 2)


@dataclass
class Cut:
    """Attributes:
    table: The rows of head, relation and tail.
    labels, types: Distinct `[n, 2]` codes of an entity and its label or type.
    report: The columns taken and ignored, for `graph.reading`.
    """

    table: Table
    labels: np.ndarray
    types: np.ndarray
    report: dict[str, Any] | None = None

    @classmethod
    def empty(cls, table: Table) -> Cut:
        codes = np.zeros((0, 3), dtype=np.int32)
        table = replace(table.take(slice(0)), codes=codes)
        return cls(table, codes[:, :2], codes[:, :2])


def cut(layout: Layout, reading: Reading, blanks: int, known: bool) -> Cut:
    source = layout.body.table
    taken: dict[str, tuple[int, ...]] = dict(zip(ROLES, layout.columns))
    described = _describing_columns(layout)
    taken |= {f"{ROLES[end]}_{kind}": (column,) for (end, kind), column in described.items()}
    false, truth = _false_rows(source, reading, {c for role in taken.values() for c in role}, known)
    taken |= {} if truth is None else {"true_or_false": (truth,)}

    table = _three_columns(layout, reading)
    labels, types = (
        _pairs(table, [(end, source.codes[:, c]) for (end, k), c in described.items() if k == kind])
        for kind in ("label", "type")
    )
    if reading.columns is None and not known:
        _check_ids(layout, reading, table, labels, types, described)
    complete = _complete(table, reading, blanks)
    if not complete.all():
        table.left_out["incomplete"] = int((~complete).sum())
    false_rows = None if truth is None else table.take(complete & false)
    facts = replace(table.take(complete & ~false), false=false_rows)
    return Cut(facts, labels, types, None if source.fixed else _report(layout, reading, taken))


def _three_columns(layout: Layout, reading: Reading) -> Table:
    table = layout.body.table
    spaces = [headers.id_space(table.name(role[0])) for role in (layout.head, layout.tail)]
    prefixes = [f"{space}:" if space and len(set(spaces)) > 1 else "" for space in spaces]
    made: list[str] = []
    columns = []
    for role, prefix in zip(layout.columns, (prefixes[0], "", prefixes[1])):
        start = len(table.words) + len(made)
        if len(role) == 1 and not prefix:
            columns.append(table.codes[:, role[0]])
        elif not role:
            columns.append(np.full(len(table.codes), start, dtype=np.int32))
            made.append(str(reading.relation))
        else:
            rows, position = np.unique(table.codes[:, role], axis=0, return_inverse=True)
            columns.append(start + position.ravel())
            made += [prefix + ":".join(row) if all(row) else "" for row in table.words[rows]]
    codes, words = np.stack(columns, axis=1), table.words
    if made:
        merged, words = merge_words([*words, *made])  # which leaves the old codes as they are
        codes = merged[codes]
    return replace(table, codes=codes, words=words, header=list(ROLES), lengths=None)


def _describing_columns(layout: Layout) -> dict[tuple[int, str], int]:
    """The label and type column of each end, such as `head_name` beside `head_id`."""
    table = layout.body.table
    stems = headers.by_stem(table.header or [])
    found = {}
    for end in _ENDS:
        column = layout.columns[end][-1]
        stem, facet = headers.stem_and_facet(table.name(column))
        used = {column, *layout.relation, *layout.columns[2 - end]}
        facets = {f: c for f, c in stems.get(stem, {}).items() if c not in used}
        # In a property graph a node's label is its type, and many nodes share it.
        if "label" in facets and 4 * len(table.distinct(facets["label"])) <= len(
            table.distinct(column)
        ):
            facets.setdefault("type", facets.pop("label"))
        label = [facets[f] for f in ("name", "label", "") if f in facets]
        if label and facet in ("index", "id", ""):
            found[end, "label"] = label[0]
        if "type" in facets:
            found[end, "type"] = facets["type"]
    return found


def _pairs(table: Table, values: list[tuple[int, np.ndarray]]) -> np.ndarray:
    size = (len(table.words),)
    keys = [pack((table.codes[:, end].astype(np.int64), value), size) for end, value in values]
    pairs = np.stack(unpack(pd.unique(np.concatenate(keys or [np.zeros(0, int)])), size), axis=1)
    return pairs[(pairs != EMPTY).all(axis=1)]


def _check_ids(
    layout: Layout,
    reading: Reading,
    table: Table,
    labels: np.ndarray,
    types: np.ndarray,
    described: dict[tuple[int, str], int],
) -> None:
    """Refuses ids that may stand for several entities, as where each type counts from 1."""
    numbers = len(types) and all(mostly(table, end, WHOLE) for end in _ENDS)
    for kind, pairs in (("name", labels), ("type", types if numbers else types[:0])):
        again = pd.Index(pairs[:, 0]).duplicated()
        if not again.any():
            continue
        entity = pairs[again.argmax(), 0]
        first, second = table.words[pairs[pairs[:, 0] == entity, 1][:2]]
        rivals = []
        if all((end, "type") in described for end in _ENDS):
            head, tail = ((described[end, "type"], *layout.columns[end]) for end in _ENDS)
            rivals.append(layout._replace(head=head, tail=tail))
        if all((end, "label") in described for end in _ENDS):
            head, tail = ((described[end, "label"],) for end in _ENDS)
            rivals.append(layout._replace(head=head, tail=tail))
        raise refusal(
            f"{table.source}: the id {table.words[entity]!r} has the {kind}s {first[:60]!r} and "
            f"{second[:60]!r}, so it may stand for two entities.",
            *(offer(rival, reading) for rival in [*rivals, layout]),
        )


def _false_rows(
    table: Table, reading: Reading, taken: set[int], known: bool
) -> tuple[np.ndarray, int | None]:
    """Which rows are false, and the column that says so."""
    false = np.zeros(len(table.codes), dtype=bool)
    if reading.false_rows == "none":
        return false, None
    if reading.false_rows is not None:
        name, equals, values = reading.false_rows.partition("=")
        if not equals:
            raise InputError(
                f"--false-rows takes COLUMN=VALUE or none, not {reading.false_rows!r}."
            )
        # A folder's train file may lack the column. A misspelt one ends in the refusal below.
        if (column := column_of(table, name.strip())) is not None:
            wanted = {value.strip().casefold() for value in values.split(",")}
            codes = [
                c for c in [EMPTY, *table.distinct(column)] if table.words[c].casefold() in wanted
            ]
            false = np.isin(table.codes[:, column], codes)
            if false.any() or not false_values(table, column):
                return false, column
        elif table.header and len(taken) < np.count_nonzero(table.header) and not name.isdecimal():
            raise unknown("column", name, [name for name in table.header if name])

    offers, columns = [], []
    for column in table.filled_columns():
        if column not in taken and (found := false_values(table, column)):
            count = sum(word in found for word in table.texts(column))
            option = f"{table.name(column)}={','.join(found)}"
            columns.append(table.name(column))
            if known or count < len(table.codes):  # a graph needs some facts
                effect = f"false triples: {count:,} of {len(table.codes):,} rows"
                offers.append(({"false_rows": option}, effect))
    if columns:
        raise refusal(
            f"{table.source}: column {columns[0]!r} may say whether each row is true.",
            *offers,
            ({"false_rows": "none"}, "takes every row as a fact"),
        )
    return false, None


def _complete(table: Table, reading: Reading, blanks: int) -> np.ndarray:
    empty = table.codes == EMPTY
    complete = empty.sum(axis=1) <= blanks
    if not complete.all() and not (reading.skip_incomplete and complete.any()):
        row = int(complete.argmin())
        missing = " or ".join(role for role, gone in zip(ROLES, empty[row]) if gone)
        effect = f"leaves out {(~complete).sum():,} of {len(complete):,} rows"
        raise refusal(
            f"{table.where(row)} has no {missing}: {table.shown(row)}.",
            *([({"skip_incomplete": True}, effect)] if complete.any() else []),
        )
    return complete


def _report(layout: Layout, reading: Reading, taken: dict[str, tuple[int, ...]]) -> dict[str, Any]:
    table = layout.body.table

    def shown(column: int) -> str:
        header = table.header or []
        named = column < len(header) and header[column]
        return repr(header[column][:60]) if named else f"column {column + 1}"

    used = {column for role in taken.values() for column in role}
    return {
        "source": Path(table.source).name,
        "columns": {
            role: " + ".join(map(shown, columns)) or f"always {reading.relation!r}"
            for role, columns in taken.items()
        },
        "ignored": [shown(c) for c in table.filled_columns() if c not in used],
        "title_lines": layout.body.title_lines,
    }


def settle_numbers(tables: list[Table], whole_numbers: bool | None) -> None:
    """pandas writes `2.0` for 2 in a column that once had a gap. Such a column needs a decision."""
    decimal = r"([-+]?\d+)\.0+"
    if whole_numbers:
        for table in tables:
            table.words = np.array([re.sub(rf"^{decimal}$", r"\1", w) for w in table.words], object)
    elif whole_numbers is None:
        ends = [(table, end) for table in tables for end in _ENDS]
        floats = [(table, end) for table, end in ends if mostly(table, end, decimal, 0.99)]
        if floats and any(mostly(table, end, WHOLE) for table, end in ends):
            table, end = floats[0]
            text = table.texts(end)[0]
            raise refusal(
                f"{table.source}: the {ROLES[end]}s are written like {text!r}, and other entities "
                "without decimals.",
                ({"whole_numbers": True}, f"{text!r} is the entity {text.partition('.')[0]!r}"),
                ({"whole_numbers": False}, "names stay as typed"),
            )
