"""Finding where a table's rows may start: under a header, under a title, or at the top."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kgc_pyg.data.readers import headers
from kgc_pyg.data.readers.contents import is_index
from kgc_pyg.data.readers.table import EMPTY, Table

_TITLE_ROWS = 20
_COMMENT_ROWS = 500
_DRAWN_LINE = r"[-+:=]*(---|===)[-+:=]*|```\w*"


class Body(NamedTuple):
    """The rows of data, with their header if they have one."""

    table: Table
    title_lines: int = 0
    header_length: int = 0  # in delimited text, with the empty cells at its end


def tidy(table: Table) -> Table:
    """Drops empty rows and drawn lines, and gives R's row names the header cell that they lack."""
    table = table.take((table.codes != EMPTY).any(axis=1))
    top = np.union1d(table.codes[:_TITLE_ROWS], table.codes[-1:])
    if rules := [code for code in top if re.fullmatch(_DRAWN_LINE, table.words[code])]:
        table = table.take(np.flatnonzero(~np.isin(table.codes, [EMPTY, *rules]).all(axis=1)))
    lengths = table.lengths
    if lengths is None or len(lengths) < 2 or not 1 < lengths[0] < table.width:
        return table
    if (lengths[1:] == lengths[0] + 1).all() and is_index(table.take(slice(1, None)), 0):
        table.codes[0], lengths[0] = np.roll(table.codes[0], 1), lengths[1]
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
    for row, cells in enumerate(top_rows(table)):
        if names and all(headers.find_column(cells, name) is not None for name in names):
            return row
        if not names and headers.named_ends(cells) and not _is_triple(table, row):
            return row
    return None


def top_rows(table: Table) -> list[list[str]]:
    """The rows among which a header is looked for."""
    return table.words[table.codes[: _comment_lines(table) + _TITLE_ROWS]].tolist()


def _recurs(table: Table, row: int, column: int) -> bool:
    """Whether a cell's text is in its column again, in a row that is no copy of this one."""
    again = table.codes[table.codes[:, column] == table.codes[row, column]]
    return table.codes[row, column] != EMPTY and bool((again != table.codes[row]).any())


def _is_triple(table: Table, row: int) -> bool:
    """Whether a row like `x knows y` is plainly no header."""
    return any(_recurs(table, row, c) for c in np.flatnonzero(table.codes[row])[:4]) and (
        not headers.named_relations(table.row(row)) or _triples_above(table, row)
    )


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
    """Whether a row that has no usual names for the head and tail may be a header all the same."""
    cells = [table.row(row)[column] for column in columns]
    rest = below(table, row).table
    if not len(rest.codes):
        return False
    if cells == [str(column) for column in columns] and row == 0:  # pandas' default names
        return True
    new = [cell for cell, column in zip(cells, columns) if not _recurs(table, row, column)]
    stems = {headers.stem_and_facet(cell)[0] for cell in new}
    if stems & headers.RELATIONS:
        return True
    if len(new) < len(cells) or any(re.search(r"\d\d|/", cell) for cell in cells):  # `Q42`, `/m/0x`
        return False
    numbered = len({cell[:-1] for cell in cells}) == 1 and cells[0][-1:].isdecimal()  # `V1,V2,V3`
    usual = len(stems & (headers.HEADS | headers.TAILS | headers.VAGUE_RELATIONS)) >= 2
    chance = math.prod(_chance_of_new(rest, column, cell) for column, cell in zip(columns, cells))
    # In a short file, where most names are new, the estimate is rough and must be further off.
    return numbered or usual or chance < (0.002 if len(rest.codes) >= 50 else 0.0005)


def _chance_of_new(table: Table, column: int, text: str) -> float:
    """The chance that one more row has a new name in this column, as short as `text` and like it.

    That is about the share of rows with such a name that occurs once (Good and Turing's estimate).
    """

    def look(name: str) -> tuple[bool, bool]:
        return name[:1].isupper(), any(map(str.isdecimal, name))

    def words(name: str) -> int:
        return len(re.findall(r"[^\W_]+", name))

    once = np.bincount(table.codes[:, column]) == 1
    codes = table.sample().codes[:, column]
    names = table.words[codes[once[codes]]]
    alike = sum(look(name) == look(text) and words(name) <= words(text) for name in names)
    return (alike + 0.3) / (len(codes) + 1)  # what was not seen is still possible


def _commented_header(table: Table) -> int | None:
    """In a wide table, the last comment if it has a word for every column."""
    for row in reversed(range(_comment_lines(table) if table.width > 3 else 0)):
        if table.codes[row, 1:].any():
            return row if table.codes[row].all() else None
    return None


def possible_bodies(
    table: Table,
    header: bool | None = None,
    wanted: Sequence[str] = (),
    knows: Callable[[str], bool] | None = None,
) -> list[Body]:
    """One body, or two where the first row may be a header or a triple.

    Args:
        header: What the user says.
        wanted: The columns that the user chose, by name or number.
        knows: Whether the graph has a name, if the table is about a graph that is known.
    """
    if table.header is not None:
        return [Body(table)]
    if header is False:
        return [headerless(table)]
    names = [name for name in wanted if not name.isdecimal()] or None
    known = (row for row, cells in enumerate(top_rows(table)) if knows and any(map(knows, cells)))
    if (row := named_header(table, names)) is not None:
        doubt = _triples_above(table, row) if names else _may_be_triple(table, row)
    elif (row := _commented_header(table)) is not None:
        doubt = False
    elif (first_known := next(known, 0)) > _comment_lines(table):
        body = below(table, first_known - 1)._replace(header_length=0)  # it may be a short title
        return [body] if header else [body, headerless(table)]
    else:
        row = _first_full_row(table)
        chosen = [int(n) - 1 for n in wanted if not names and 0 < int(n) <= table.width]
        columns = chosen or np.flatnonzero(table.codes[row]).tolist()
        over_index = table.codes[row, 0] == EMPTY and is_index(below(table, row).table, 0)
        named = len(columns) > 3 and headers.named_relations(table.row(row))
        doubt = not (over_index or named and not any(_recurs(table, row, c) for c in columns))
        if doubt and not header and (knows or not _may_be_header(table, row, columns)):
            return [headerless(table)]
    return [below(table, row), headerless(table)] if doubt and not header else [below(table, row)]
