"""Finding the head, relation and tail in a table, with or without a header."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kgc_pyg.data.names import canonical
from kgc_pyg.data.readers.table import EMPTY, Table
from kgc_pyg.errors import InputError

Columns = str | Sequence[str | int] | None
ROLES = ("head", "relation", "tail")
# Where several columns have a name for one role, the earlier name wins.
_NAMES = (
    "head subject subj source src from entity1 node1 start h s x",
    "relation predicate pred relationship rel property edge type verb label r p",
    "tail object obj target dst dest destination to entity2 node2 end t o y",
)
_SUFFIXES = ("name", "id", "entity", "node", "type", "")
_HEADER_ROWS = 20


def _plain(name: str) -> str:
    return re.sub(r"[\W_]+", "", canonical(name).casefold())


def _known_columns(cells: list[str]) -> list[int | None]:
    plain = [_plain(cell) for cell in cells]
    found = []
    for role, names in zip(ROLES, _NAMES):
        # `head_type` is the type of the head, but `relation_type` is the relation.
        suffixes = ["", *(s for s in _SUFFIXES if s != "type" or role == "relation")]
        spellings = (name + suffix for name in names.split() for suffix in suffixes)
        found.append(next((plain.index(s) for s in spellings if s in plain), None))
    return found


def _named_columns(cells: list[str], names: list[str] | None) -> list[int] | None:
    """The columns of the three roles, if `cells` is a header."""
    if names is None:
        found = _known_columns(cells)
    else:
        folded = [canonical(cell).casefold() for cell in cells]
        wanted = [canonical(name).casefold() for name in names]
        found = [folded.index(name) if name in folded else None for name in wanted]
    columns = [column for column in found if column is not None]
    return columns if len(set(columns)) == 3 else None


def _split_option(columns: Columns) -> tuple[list[str] | None, list[int] | None]:
    """The `columns` option as names, or else as positions."""
    if columns is None:
        return None, None
    names = [str(c).strip() for c in (columns.split(",") if isinstance(columns, str) else columns)]
    if len(names) != 3 or len(set(names)) != 3:
        raise InputError(
            f"--columns takes three different columns, HEAD,RELATION,TAIL, not {columns!r}."
        )
    return names, [int(name) - 1 for name in names] if all(map(str.isdecimal, names)) else None


def _no_columns(table: Table, cells: list[str], problem: str) -> InputError:
    listed = ", ".join(f"{i}: {cell[:40]!r}" for i, cell in enumerate(cells, 1))
    return InputError(
        f"{table.source}: {problem} Its columns are {listed}. Name three with "
        "--columns HEAD,RELATION,TAIL (in Python, columns=...): by their names under a header, "
        "or by their numbers in a file that has none."
    )


def _below_header(table: Table, row: int, columns: list[int]) -> Table:
    """Drops the header, its repeats and the title above it."""
    chosen = table.codes[:, columns]
    complete = np.flatnonzero((chosen[:row] != EMPTY).all(axis=1))
    if len(complete):
        raise InputError(
            f"{table.where(row)} looks like a header, but {table.unit} "
            f"{table.lines[complete[0]]} above it looks like a triple. Remove the lines above the "
            "header, or read every line as a triple with --columns 1,2,3."
        )
    keep = (chosen != chosen[row]).any(axis=1)
    keep[:row] = False
    return table.take(keep)


def _looks_like_header(table: Table, columns: list[int]) -> bool:
    """Whether the first row holds three labels that the rest of the file never uses."""
    codes = table.codes[:, columns]
    if len(codes) < 2 or np.isin(codes[0], codes[1:]).any():
        return False
    cells = list(table.words[codes[0]])
    if sum(column is not None for column in _known_columns(cells)) >= 2:
        return True
    uses = np.bincount(codes[1:, 1])
    labels = all(re.fullmatch(r"[^\W\d][\w .-]{0,40}", cell) for cell in cells)
    return labels and len(codes) > 5 and not (uses == 1).any()


def _entities_in_the_middle(table: Table, columns: list[int]) -> bool:
    """Whether the second column has the names of another, and the remaining one has few."""
    first, middle, last = (
        np.bincount(table.codes[:, i], minlength=len(table.words)) > 0 for i in columns
    )
    return len(table.codes) >= 20 and any(
        2 * (middle & end).sum() > middle.sum() > 2 * other.sum()
        for end, other in ((first, last), (last, first))
    )


def _locate(table: Table, option: Columns) -> tuple[Table, list[int]]:
    names, positions = _split_option(option)
    if table.header is not None:
        if columns := _named_columns(table.header, names):
            return table, columns
    elif positions is None:
        for row in range(min(len(table.codes), _HEADER_ROWS)):
            if columns := _named_columns(table.row(row), names):
                return _below_header(table, row, columns), columns

    filled = table.codes != EMPTY
    cells = table.header or table.row(int(filled[:_HEADER_ROWS].sum(axis=1).argmax()))
    if positions is not None and all(0 <= i < filled.shape[1] for i in positions):
        if table.header is None and _named_columns([cells[i] for i in positions], None):
            table = _below_header(table, 0, positions) if table.row(0) == cells else table
        return table, positions
    if names is not None:
        raise _no_columns(table, cells, f"cannot find the columns {', '.join(names)}.")

    columns = np.flatnonzero(filled.any(axis=0)).tolist()
    if len(columns) > 3:
        long = np.flatnonzero(filled.sum(axis=1) > 3)
        if 0 < 2 * len(long) < len(filled):
            raise InputError(
                f"{table.where(long[0])} has more than three cells: {table.row(long[0])}. "
                "Put quotes round a name that holds the separator, or choose with --columns."
            )
        raise _no_columns(table, cells, "cannot tell which columns hold the triples.")
    if len(columns) < 3:
        if filled.shape[1] != 3:
            raise _no_columns(table, cells, "a triple needs three columns.")
        columns = [0, 1, 2]
    if table.header is not None:
        known = _known_columns([cells[i] for i in columns])
        if any(column not in (None, role) for role, column in enumerate(known)):
            raise _no_columns(table, cells, "cannot tell the order of the columns.")
    elif filled[0, columns].all() and _looks_like_header(table, columns):
        raise _no_columns(table, cells, f"line {table.lines[0]} may be a header or a triple.")
    if _entities_in_the_middle(table, columns):
        raise _no_columns(table, cells, "the second column seems to hold entities, not relations.")
    return table, columns


def _with_blank_column(table: Table) -> Table:
    """Queries may come as two columns: those that a header names, or else head and relation."""
    found = _known_columns(table.header or table.row(0))
    named = sum(column is not None for column in found) == 2
    order = [2 if column is None else column for column in found] if named else [0, 1, 2]
    table = table.take(slice(1, None)) if named and table.header is None else table
    return replace(table, codes=np.pad(table.codes, ((0, 0), (0, 1)))[:, order], header=list(ROLES))


def select_triples(table: Table, columns: Columns = None, blanks: int = 0) -> Table:
    """Cuts a table down to three columns. A row may have up to `blanks` empty cells."""
    table = table.take((table.codes != EMPTY).any(axis=1))
    if not len(table.codes):
        return replace(table, codes=np.zeros((0, 3), dtype=np.int32))
    if blanks and table.codes.shape[1] == 2:
        table = _with_blank_column(table)
    table, chosen = _locate(table, columns)
    table = replace(table, codes=table.codes[:, chosen])
    empty = table.codes == EMPTY
    for row in np.flatnonzero(empty.sum(axis=1) > blanks)[:1]:
        missing = " or ".join(role for role, gone in zip(ROLES, empty[row]) if gone)
        advice = " If it is a title, put the header head,relation,tail under it." * int(row == 0)
        raise InputError(f"{table.where(row)} has no {missing}: {table.row(row)}.{advice}")
    return table
