"""Finding where a table's rows may start: under a header, under a title, or at the top."""

import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kgc_pyg.data.readers import headers
from kgc_pyg.data.readers.contents import is_index, mostly
from kgc_pyg.data.readers.table import EMPTY, Table

_TITLE_ROWS = 20
_COMMENT_ROWS = 500
_MANY_ROWS = 20
_DRAWN_LINE = r"[-+:=]*(---|===)[-+:=]*|```\w*"


class Body(NamedTuple):
    """The rows of data, with their header if they have one."""

    table: Table
    title_lines: int = 0
    header_length: int = 0  # in delimited text, with the empty cells at its end


def tidy(table: Table) -> Table:
    """Drops empty rows and drawn lines, and gives R's row names the header cell that they lack."""
    table = table.take((table.codes != EMPTY).any(axis=1))
    top = np.unique(table.codes[:_TITLE_ROWS])
    if rules := [code for code in top if re.fullmatch(_DRAWN_LINE, table.words[code])]:
        table = table.take(np.flatnonzero(~np.isin(table.codes, [EMPTY, *rules]).all(axis=1)))
    if table.lengths is not None and len(table.codes) > 1 and table.header is None:
        rest = table.take(slice(1, None))
        if (
            table.lengths[0] > 1
            and (table.lengths[1:] == table.lengths[0] + 1).all()
            and table.width > table.lengths[0]
            and is_index(rest, 0)
        ):
            table = replace(table, codes=table.codes.copy(), lengths=table.lengths.copy())
            table.codes[0] = np.roll(table.codes[0], 1)
            table.lengths[0] += 1  # type: ignore[index]
    return table


def below(table: Table, row: int) -> Body:
    """The rows under a header, less its repeats."""
    same = np.flatnonzero(table.codes[:, table.codes[row].argmax()] == table.codes[row].max())
    keep = np.arange(len(table.codes)) >= max(row + 1, _comment_lines(table))
    keep[same[(table.codes[same] == table.codes[row]).all(axis=1)]] = False
    length = 0 if table.lengths is None else int(table.lengths[row])
    return Body(replace(table.take(keep), header=table.row(row)), row, length)


def headerless(table: Table) -> Body:
    comments = _comment_lines(table)
    return Body(table.take(slice(comments, None)), comments)


def _comment_lines(table: Table) -> int:
    """How many lines at the top start with a comment mark and are no triple, like `#tag,a,b`."""
    for row in range(min(len(table.codes), _COMMENT_ROWS)):
        first, alone = table.words[table.codes[row, 0]], not table.codes[row, 1:].any()
        if not re.match(r"[#%!]" if alone else r"[#%!]+(\s|$)", first):
            return row
    return 0


def named_header(table: Table, names: list[str] | None) -> int | None:
    """The first row near the top that has the columns `names`, or else usual names."""
    for row in range(min(len(table.codes), _comment_lines(table) + _TITLE_ROWS)):
        cells = table.row(row)
        if names is not None:
            if all(headers.find_column(cells, name) is not None for name in names):
                return row
        elif headers.named_ends(cells) and not _is_triple(table, row):
            return row
    return None


def _recurs(table: Table, row: int, column: int) -> bool:
    """Whether a cell's text is in its column again, in a row that is no copy of this one."""
    again = table.codes[table.codes[:, column] == table.codes[row, column]]
    return table.codes[row, column] != EMPTY and bool((again != table.codes[row]).any())


def _is_triple(table: Table, row: int) -> bool:
    """Whether a row like `x knows y` is plainly no header."""
    filled = np.flatnonzero(table.codes[row])
    if not headers.named_relations(table.row(row)):
        return any(_recurs(table, row, column) for column in filled[:4])
    return len(filled) == 3 and _recurs(table, row, filled[1]) and _triples_above(table, row)


def _triples_above(table: Table, row: int) -> bool:
    """Whether a row above the header shares a name with the rest, as a title does not."""
    named = np.flatnonzero(table.codes[row])
    return any(
        np.count_nonzero(table.codes[above, named]) >= min(3, len(named))
        and any(_recurs(table, above, column) for column in named[:2])
        for above in range(_comment_lines(table), row)
    )


def _may_be_triple(table: Table, row: int) -> bool:
    """Whether a row of usual names may be data all the same, like `x type object`."""
    cells = table.row(row)
    relations, ends = headers.named_relations(cells), headers.named_ends(cells)
    if _triples_above(table, row) or (relations and all(_recurs(table, row, c) for c in relations)):
        return True
    stems = [headers.stem_and_facet(cell)[0] for cell in cells if cell]
    if len(stems) != 3 or stems[1] in headers.RELATIONS | headers.HEADS | headers.TAILS:
        return False
    return not (relations and ends[0] in headers.FAMILIES)


def _first_full_row(table: Table) -> int:
    """The first row with as many cells as most have. An index column needs no name."""
    start = _comment_lines(table)
    filled = table.codes[start : start + 10 * _TITLE_ROWS] != EMPTY
    counts = filled.sum(axis=1)
    usual = int(np.median(counts[len(counts) // 2 :]))
    return start + int((counts + ~filled[:, 0] * (counts > 1) >= usual).argmax())


def _may_be_header(table: Table, row: int, columns: list[int]) -> bool:
    """Whether a row of unknown words stands apart from those below it."""
    cells = [table.row(row)[column] for column in columns]
    rest = below(table, row).table
    if not len(rest.codes):
        return False
    if cells == [str(column) for column in columns] and row == 0:  # pandas' default names
        return True
    used = [_recurs(table, row, column) for column in columns]
    names = {headers.stem_and_facet(cell)[0] for cell, again in zip(cells, used) if not again}
    if names & headers.RELATIONS:
        return True
    if any(used) or _written_like_the_rest(cells, rest.sample(), columns):
        return False
    if len(rest.codes) >= _MANY_ROWS or len(columns) > 3:
        return True
    if len(names & (headers.HEADS | headers.TAILS | headers.VAGUE_RELATIONS)) >= 2:
        return True
    numbered = (
        mostly(rest, column, r".*\d.*", 0.99) and not re.search(r"\d\d|^\d", cell)
        for column, cell in zip(columns, cells)
    )
    once = len(columns) == 3 and 1 in np.bincount(rest.codes[:, columns[1]])
    return len(rest.codes) >= 3 and (sum(numbered) > once or len(rest.codes) >= 5 and not once)


def _written_like_the_rest(cells: list[str], rest: Table, columns: list[int]) -> bool:
    """Whether a row's first and last cells are ids like those below: `Q42`, `/m/0100mt`."""

    def shape(text: str) -> str:
        prefix = re.match(r"\w*[/:]\w+[/:]|\w+:(?=[\d/])", text)
        return prefix[0] if prefix else re.sub(r"\d+", "0", text)

    numbering = re.sub(r"\D", "", "".join(cells)) in "0123456789" and all(
        re.search(r"\d", cell) for cell in cells
    )
    return not numbering and all(
        shape(cells[i]) in set(map(shape, rest.texts(columns[i]))) for i in (0, -1)
    )


def _commented_header(table: Table) -> int | None:
    """In a wide table, the last comment if it has a word for every column."""
    for row in reversed(range(_comment_lines(table) if table.width > 3 else 0)):
        if table.codes[row, 1:].any():
            return row if table.codes[row].all() else None
    return None


def possible_bodies(
    table: Table, header: bool | None, wanted: list[str] | list[int] | None, known: bool
) -> list[Body]:
    """One body, or two where the first row may be a header or a triple.

    Args:
        header: What the user says.
        wanted: The columns that the user chose: names, or positions from 0.
        known: Every name will be looked up, so a header that is taken for a triple fails there.
    """
    if table.header is not None:
        return [Body(table)]
    if header is False:
        return [headerless(table)]
    names = [name for name in wanted or () if isinstance(name, str)] or None
    if (row := named_header(table, names)) is not None:
        doubt = _triples_above(table, row) if names else _may_be_triple(table, row)
    elif (row := _commented_header(table)) is not None:
        doubt = False
    else:
        row = _first_full_row(table)
        unnamed_index = table.codes[row, 0] == EMPTY and is_index(below(table, row).table, 0)
        chosen = [c for c in wanted or () if isinstance(c, int) and 0 <= c < table.width]
        columns = chosen or np.flatnonzero(table.codes[row]).tolist()
        named = len(columns) > 3 and headers.named_relations(table.row(row))
        doubt = not unnamed_index and not (
            named and not any(_recurs(table, row, c) for c in columns)
        )
        if doubt and not header and (known or not _may_be_header(table, row, columns)):
            return [headerless(table)]
    return [below(table, row), headerless(table)] if doubt and not header else [below(table, row)]
