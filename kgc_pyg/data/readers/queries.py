"""Tables about a graph that is known already: queries, and triples to score."""

import itertools
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kgc_pyg.data.readers import headers
from kgc_pyg.data.readers.bodies import below, top_rows
from kgc_pyg.data.readers.layouts import Layout
from kgc_pyg.data.readers.table import EMPTY, ROLES, Table
from kgc_pyg.errors import InputError


class Known(NamedTuple):
    """A graph's names, which show a title or a wrong order better than the cells' looks do."""

    is_entity: Callable[[str], bool]
    is_relation: Callable[[str], bool]

    def has(self, name: str) -> bool:
        return bool(name) and (self.is_entity(name) or self.is_relation(name))

    def orders(self, layouts: list[Layout]) -> list[Layout]:
        """The same layouts, and with a single one any order that the names fit better."""
        if len(layouts) != 1 or not layouts[0].relation:
            return layouts
        (layout,) = layouts
        table = layout.body.table.sample(200)

        def fit(order: tuple[tuple[int, ...], ...]) -> int:
            tests = self.is_entity, self.is_relation, self.is_entity
            return sum(sum(map(test, table.texts(c))) for test, (c,) in zip(tests, order))

        fits = {order: fit(order) for order in itertools.permutations(layout.columns)}
        best = [order for order in fits if fits[order] == max(fits.values())]
        if layout.columns in best:
            return layouts
        doubt = "the graph's names fit another order of the columns better."
        return [Layout(layout.body, h, r, t, doubt) for h, r, t in [*best, layout.columns]]

    def check_queries(self, table: Table) -> None:
        """Refuses a column of notes that was taken for the tails."""
        tails = table.texts(2)
        asks = (table.codes[:, :2] == EMPTY).any() or "?" in table.words
        if len(tails) and not asks and not any(map(self.has, tails)):
            raise InputError(
                f"{table.source}: no tail, such as {tails[0][:60]!r}, is a name from the graph. If "
                "that column holds notes, remove it. A query leaves one cell empty or '?'."
            )


def with_blank_column(table: Table, by_name: bool) -> Table:
    """Queries may come as two columns: those that a header names, or else head and relation."""
    roles = headers.HEADS, headers.RELATIONS | headers.VAGUE_RELATIONS, headers.TAILS
    top = [table.header] if table.header else top_rows(table)
    for row, cells in enumerate(top if by_name else ()):
        stems = [headers.stem_and_facet(cell)[0] for cell in cells]
        order = [next((i for i, s in enumerate(stems) if s in words), -1) for words in roles]
        if order.count(-1) == 1 and sum(map(bool, cells)) == 2:
            body = table if table.header else below(table, row).table
            codes = np.pad(body.codes, ((0, 0), (0, 1)))[:, order]
            return replace(body, codes=codes, header=list(ROLES), lengths=None)
    if table.width == 2:
        header = table.header and [*table.header, ""]
        return replace(table, codes=np.pad(table.codes, ((0, 0), (0, 1))), header=header)
    return table
