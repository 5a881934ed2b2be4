"""Finding the ways in which a table may hold triples. `columns.py` decides among them."""

import itertools
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kgc_pyg.data.readers import headers
from kgc_pyg.data.readers.bodies import Body
from kgc_pyg.data.readers.contents import (
    DATE,
    FRACTION,
    WHOLE,
    false_values,
    is_index,
    is_text,
    mostly,
    mostly_filled,
)
from kgc_pyg.data.readers.table import EMPTY, Table

Pair = tuple[int, int]
_MANY_ROWS = 20
_WIDE = 30
_IDENTIFYING = ("index", "id", "", "name", "label")
_GEPHI = r"(?i:directed|undirected|mixed)"


class Layout(NamedTuple):
    """The columns of each role. Several are joined into one name, and the relation may have none.

    Attributes:
        doubt: Why this is only a suggestion, if it is.
    """

    body: Body
    head: tuple[int, ...]
    relation: tuple[int, ...]
    tail: tuple[int, ...]
    doubt: str = ""

    @property
    def columns(self) -> tuple[tuple[int, ...], ...]:
        return self.head, self.relation, self.tail


def _layouts(
    body: Body, pairs: list[Pair], relations: Sequence[int | None], doubt: str = ""
) -> list[Layout]:
    return [
        Layout(body, (head,), () if relation is None else (relation,), (tail,), doubt)
        for head, tail in pairs
        for relation in relations
        if relation not in (head, tail)
    ]


def possible_layouts(body: Body, one_relation: bool, known: bool) -> list[Layout]:
    """Every reading that the column names allow or, where they say nothing, the cells.

    Args:
        one_relation: The user has named the relation, so it needs no column.
        known: Every name will be looked up, so the order need not be judged from the cells.
    """
    table, header = body.table, body.table.header or []
    ends = {family: _ends(table, family) for family in headers.named_ends(header)}
    if not ends:
        return _by_cells(body, one_relation, known)
    # `start` and `end` may stand beside `source` and `target`.
    ends = {family: pair for family, pair in ends.items() if not _are_dates(table, pair)} or ends
    family, pairs = next(iter(ends)), list(ends.values())
    # An export may list the nodes too, in rows that have neither end.
    edges = (table.codes[:, pairs[0]] != EMPTY).any(axis=1)
    table = table.take(edges) if edges.any() else table
    named = headers.named_relations(header)
    relations = named if known and len(named) == 1 else _relation_columns(table, named, family)
    if not relations and not one_relation and len(header) == 3 and pairs == [(0, 2)]:
        relations = [1] if is_text(table, 1) else []

    doubt = ""
    if family.plain_words and _may_be_no_ends(table, family, pairs[0]):
        doubt = "{!r} and {!r} may not be the two entities.".format(*map(table.name, pairs[0]))
        pairs = list(dict.fromkeys(_likely_ends(table, relations) + pairs))
    if one_relation:
        doubt = "it has a column of relations, as well as --relation." if relations else doubt
        return _layouts(body, pairs, [None], doubt)
    if relations:
        return _layouts(body, pairs, relations, doubt)
    return _suggestions(body, table, pairs, doubt or "no column is plainly the relation.")


def _ends(table: Table, family: headers.Family) -> Pair:
    """The columns that identify the head and the tail: ids where both have them, else names."""
    stems = headers.by_stem(table.header or [])
    head, tail = ([facet for facet in _IDENTIFYING if facet in stems[stem]] for stem in family[:2])
    for facet in (facet for facet in head if facet in tail):
        ends = stems[family.head][facet], stems[family.tail][facet]
        if all(mostly_filled(table, column) for column in ends):
            return ends
    return stems[family.head][head[0]], stems[family.tail][tail[0]]


def _are_dates(table: Table, columns: Pair) -> bool:
    return all(mostly(table, c, DATE) or not table.codes[:, c].any() for c in columns)


def _may_be_no_ends(table: Table, family: headers.Family, ends: Pair) -> bool:
    """Whether words like `source` or `end` hold dates, or come after a column of other names."""
    if table.name(ends[0])[0] in ":~_":  # as graph databases mark their own columns
        return False
    about_the_edge = rf"(?i)(id|key|edge.?id|.*relation|({family.head}|{family.tail})[_. ].*)"
    others = [
        column
        for column in table.filled_columns()
        if not headers.named_relations([name := table.name(column)])
        and headers.stem_and_facet(name)[0] not in family[:2]
        and not re.fullmatch(about_the_edge, name)
    ]
    if _are_dates(table, ends):
        return bool(others)
    return any(is_text(table, column) for column in others if column < max(ends))


def _relation_columns(table: Table, named: list[int], family: headers.Family) -> list[int]:
    """Those of the columns with a relation's name whose cells could be relations."""
    stems: dict[str, dict[str, int]] = {}
    for column in named:
        stem, facet = headers.stem_and_facet((table.header or [])[column])
        if (
            mostly_filled(table, column)
            and not mostly(table, column, f"{FRACTION}|{_GEPHI}")
            and not (stem == "label" and false_values(table, column) is not None)
        ) or not len(table.codes):
            stems.setdefault(stem, {}).setdefault(facet, column)
    chosen = [family.relation] if family.relation in stems else stems.keys() & headers.RELATIONS
    found = []
    for facets in (stems[stem] for stem in chosen or stems):
        # Relations have no labels, so a name is better than an id, unless two ids share one.
        best = next(f for f in ("", "type", "name", "label", "id", "index") if f in facets)
        if best in ("name", "label") and "id" in facets:
            names, ids = (len(table.distinct(facets[facet])) for facet in (best, "id"))
            best = "id" if names < ids < len(table.codes) else best
        found.append(facets[best])
    return sorted(found)


def _by_cells(body: Body, one_relation: bool, known: bool) -> list[Layout]:
    table, needed = body.table, 2 if one_relation else 3
    columns = table.filled_columns()
    if len(columns) > needed and table.header is not None and is_index(table, 0):
        columns = columns[1:]
    if len(columns) > needed and false_values(table, columns[-1]) is not None:
        columns = columns[:-1]
    if known and len(columns) < needed and table.width == needed:
        columns = list(range(needed))
    if len(columns) < 2:
        return []
    if len(columns) == 2:
        doubt = "" if one_relation else "it has two columns, and a triple needs three columns."
        return _layouts(body, [(columns[0], columns[1])], [None], doubt)
    named = [c for c in headers.named_relations(table.header or []) if c in columns]
    if len(columns) > needed:
        pairs, doubt = _likely_ends(table, named), "cannot tell which columns hold the triples."
        if one_relation:
            return _layouts(body, pairs, [None], doubt)
        return _suggestions(body, table, pairs, doubt)

    first, middle, last = columns
    rivals = [column for column in (last, first) if column in named]
    if not named and not known:
        rivals = [c for c in (last, first) if _more_like_relations(table, c, columns)]
        rivals = rivals or ([last] if mostly(table, last, FRACTION, 0.9) else [])
    left, right = (headers.stem_and_facet(table.name(column))[0] for column in (first, last))
    backwards = left in headers.TAILS or right in headers.HEADS
    doubt = "the second column seems to hold entities, not relations." if rivals else ""
    doubt = "cannot tell the order of the columns." if backwards else doubt
    found = []
    for relation in [*rivals, middle]:
        head, tail = (column for column in columns if column != relation)
        pairs = [(tail, head), (head, tail)] if backwards else [(head, tail)]
        # A last column may as well be a weight, as a relation.
        found += _layouts(body, pairs, [relation, None] if relation == last else [relation], doubt)
    return found


def _more_like_relations(table: Table, column: int, columns: list[int]) -> bool:
    """Whether an outer column has fewer names than the middle one, or names that stand apart."""
    outer = columns[0] if column == columns[2] else columns[2]
    own, middle, other = (table.distinct(c) for c in (column, columns[1], outer))
    many = len(table.codes) >= _MANY_ROWS
    if not all(mostly(table, c, WHOLE) for c in columns):  # numbers recur in any role
        if _share_names(own, other):
            return False
        if _share_names(middle, other) and len(table.codes) > 2:
            return True
        if column == columns[2]:
            return len(middle) > (1 if many else 3) * len(own)
    return many and len(middle) > 2 * len(own)


def _share_names(names: np.ndarray, others: np.ndarray) -> bool:
    return 2 * int(np.isin(names, others).sum()) >= len(names)


def _candidates(table: Table) -> dict[int, bool]:
    """The columns worth suggesting, and whether each has a label or type beside it.

    Of `drug_name` and `drug_id` only the id is suggested, and it brings the name with it.
    """
    found = dict.fromkeys(table.filled_columns()[:_WIDE], False)
    for facets in headers.by_stem(table.header or []).values():
        main, *beside = (facets[facet] for facet in (*_IDENTIFYING, "type") if facet in facets)
        found = {c: bool(beside) if c == main else x for c, x in found.items() if c not in beside}
    return {
        column: described
        for column, described in found.items()
        if mostly_filled(table, column) and false_values(table, column) is None
    }


def _likely_ends(table: Table, relations: list[int]) -> list[Pair]:
    """Heads and tails vary, come with labels or share names, and are text."""
    table = table.sample()
    described = _candidates(table)
    names = {c: table.distinct(c) for c in described if c not in relations[:1]}
    text = {column: is_text(table, column) for column in names}

    def likeness(pair: Pair) -> tuple[int, ...]:
        fewer, more = sorted((names[column] for column in pair), key=len)
        return (
            sum(len(names[column]) > 1 for column in pair),
            sum(described[column] for column in pair),
            _share_names(more, fewer),
            sum(text[column] for column in pair),
        )

    pairs = sorted(itertools.combinations(names, 2), key=likeness, reverse=True)
    first, second = table.filled_columns()[:2]
    return [p for p in pairs[:2] if likeness(p) == likeness(pairs[0])] or [(first, second)]


def _suggestions(body: Body, table: Table, pairs: list[Pair], doubt: str) -> list[Layout]:
    """Each pair of ends with the two columns that are most like relations, and with none."""
    table = table.sample()
    named = headers.named_relations(table.header or [])

    def unlikeness(column: int) -> tuple[int, ...]:
        count = len(table.distinct(column))
        return column not in named, not is_text(table, column), count < 2, count

    usable = [c for c in _candidates(table) if not mostly(table, c, f"{FRACTION}|{_GEPHI}")]
    ranked = sorted((c for c in usable if not is_index(table, c)), key=unlikeness)
    found = []
    for pair in pairs:
        relations = [column for column in ranked if column not in pair][:2]
        found += _layouts(body, [pair], [*relations, None], doubt)
    return found
