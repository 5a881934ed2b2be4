"""Deciding how a table holds its triples: one reading goes on, and several stop."""

import re
from dataclasses import replace
from itertools import zip_longest

import numpy as np

from kgc_pyg.data.readers import headers
from kgc_pyg.data.readers.bodies import Body, named_header, possible_bodies
from kgc_pyg.data.readers.layouts import Layout, possible_layouts
from kgc_pyg.data.readers.options import Options, Reading, refusal
from kgc_pyg.data.readers.queries import Known
from kgc_pyg.data.readers.table import EMPTY, Table
from kgc_pyg.data.readers.table import ROLES as ROLES
from kgc_pyg.errors import InputError

_OFFERS = 8
_LISTED_COLUMNS = 30


def decide(
    table: Table, reading: Reading, known: Known | None = None, train: Layout | None = None
) -> Layout | None:
    """The one layout of a table, or `None` if it is empty.

    Args:
        known: The graph's names, if the caller will look every name up.
        train: The layout of the train file, if this table is another split of the same source.
    """
    wanted = _wanted(reading)
    if not len(table.codes):
        return None
    if train is not None and (layout := _like_train(table, train)):
        return layout
    parts = [part for role in wanted or () for part in role]
    bodies = possible_bodies(table, reading.header, parts, known.has if known else None)
    if len(bodies) == 1 and not len(bodies[0].table.codes):
        return None
    check_lengths(bodies[0], by_number=wanted is not None)

    layouts = []
    for body in bodies:
        if wanted is None:
            found = possible_layouts(body, reading.relation is not None, known is not None)
            layouts += known.orders(found) if known else found
        elif layout := _chosen(body, wanted):
            layouts.append(layout)
    if len(bodies) == len(layouts) == 1 and not layouts[0].doubt:
        return layouts[0]
    raise _undecided(bodies, layouts, reading)


def _wanted(reading: Reading) -> list[list[str]] | None:
    """The `columns` option: for each role, the columns to join."""
    if reading.relation is not None and not str(reading.relation).strip():
        raise InputError("--relation takes the name of the relation.")
    if (given := reading.columns) is None:
        return None
    names = [str(c).strip() for c in (given.split(",") if isinstance(given, str) else given)]
    if len(names) != len(set(names)) or len(names) != (3 if reading.relation is None else 2):
        raise InputError(
            "--columns takes three different columns, HEAD,RELATION,TAIL, or with --relation two, "
            f"HEAD,TAIL. It got {given!r}."
        )
    roles = [[part.strip() for part in re.split(r"(?<=[^+])\+(?=[^+])", name)] for name in names]
    return roles if len(roles) == 3 else [roles[0], [], roles[1]]


def column_of(table: Table, name: str) -> int | None:
    """The column with this name or, failing that, this number."""
    column = headers.find_column(table.header or [], name)
    if column is None and name.isdecimal() and 1 <= int(name) <= table.width:
        return int(name) - 1
    return column


def _chosen(body: Body, wanted: list[list[str]]) -> Layout | None:
    table = body.table
    parts = [part for role in wanted for part in role]
    # Numbers are names only where they all are, as in a DataFrame with pandas' default columns.
    if all(map(str.isdecimal, parts)) and (
        table.unit == "line" or not set(parts) <= set(table.header or ())
    ):
        table = replace(table, header=None)
    found = {part: column_of(table, part) for part in parts}
    columns = {part: column for part, column in found.items() if column is not None}
    if len(set(columns.values())) < len(found):
        return None
    head, relation, tail = (tuple(columns[part] for part in role) for role in wanted)
    return Layout(body, head, relation, tail)


def _like_train(table: Table, train: Layout) -> Layout | None:
    """The train file's layout, unless this table has other names or plainly another order."""
    first = train.body.table
    names = [name for name in first.header or () if name]
    own_header = names and named_header(table, names) is not None
    bodies = possible_bodies(table, True, names) if own_header else possible_bodies(table)
    body = bodies[-1]
    if body.table.header is not None:
        if any(a != b for a, b in zip_longest(body.table.header, first.header or (), fillvalue="")):
            return None
    elif max(sum(train.columns, ())) >= table.width:
        return None
    elif train.relation:
        relations = set(first.words[first.distinct(train.relation[0])])
        sample = table.words[body.table.sample().codes[:, [train.relation[0], 1]]]
        own, middle = ([word in relations for word in column] for column in sample.T)
        if sum(middle) > sum(own) or (len(bodies) > 1 and not own[0]):
            return None
    if first.header and len(first.header) == table.width:
        body = body._replace(table=replace(body.table, header=first.header))
    check_lengths(body, by_number=table.width <= first.width)
    return train._replace(body=body)


def check_lengths(body: Body, by_number: bool) -> None:
    """Refuses a row with too many cells, since a separator inside a name has shifted the rest."""
    table = body.table
    if table.lengths is None or not len(table.codes):
        return
    if body.header_length:
        length = body.header_length
        long = (table.codes[:, length:] != EMPTY).any(axis=1)
        if sum(map(bool, table.header or ())) > 3:  # the cell that was pushed out may be empty
            long |= table.lengths > max(length, np.median(table.lengths))
        problem, remedy = "more cells than the header", "give every column a name"
    elif not by_number:
        long = np.count_nonzero(table.codes, axis=1) > 3
        long &= 2 * long.sum() <= len(long) or 3 in table.lengths  # else the table is just wide
        problem, remedy = "more than three cells", "leave cells out with --columns"
    else:
        return
    if long.any():
        row = int(long.argmax())
        raise InputError(
            f"{table.where(row)} has {problem}: {table.shown(row)}. Put quotes "
            f"round a name that holds the separator, give each tail a row of its own, or {remedy}."
        )


def offer(layout: Layout, reading: Reading, columns: bool = True) -> tuple[Options, str]:
    """The options that choose a layout, and its first triple."""
    table = layout.body.table
    numbers = table.unit == "line" and any(name.isdecimal() for name in table.header or ())
    names = [
        "+".join(str(column + 1) if numbers else table.name(column) for column in role)
        for role in layout.columns
    ]
    options: dict[str, str | bool] = {}
    if columns and reading.columns is None:
        options["columns"] = ",".join(filter(None, names))
    if not layout.relation and reading.relation is None:
        options["relation"] = "NAME"
    complete = (table.codes[:, sum(layout.columns, ())] != EMPTY).all(axis=1)
    cells = table.row(int(complete.argmax()))
    triple = [":".join(cells[c] for c in role) for role in layout.columns]
    triple[1] = triple[1] if layout.relation else reading.relation or "NAME"
    return options, "reads " + ", ".join(repr(cell[:40]) for cell in triple)


def _undecided(bodies: list[Body], layouts: list[Layout], reading: Reading) -> InputError:
    table = bodies[0].table
    cells = table.header or table.row(int(np.count_nonzero(table.codes[:20], axis=1).argmax()))
    listed = [f"{i}: {cell[:40]!r}" for i, cell in enumerate(cells, 1) if cell][:_LISTED_COLUMNS]
    if not layouts:
        problem = f"cannot find the columns {reading.columns!r}."
        if reading.columns is None:
            problem = "a triple needs three columns. If it has them, name the --separator."
    elif len(bodies) > 1:
        line = bodies[1].table.lines[bodies[0].title_lines - bodies[1].title_lines]
        problem = f"{table.unit} {line} may be a header or title, or else a triple."
    else:
        problem = layouts[0].doubt or "more than one choice of columns fits."
    offers = []
    for body in (body for body in bodies if len(body.table.codes)):
        own = [layout for layout in layouts if layout.body is body][: _OFFERS // len(bodies)]
        for layout in own:
            options, effect = offer(layout, reading, columns=len(own) > 1 or bool(layout.doubt))
            header = {"header": body is bodies[0]} if len(bodies) > 1 else {}
            offers.append(({**header, **options}, effect))
    return refusal(
        f"{table.source}: {problem} Its columns are {', '.join(listed)}, and --columns "
        "HEAD,RELATION,TAIL takes any three, by name or number.",
        *offers,
    )
