"""Finding the ways in which a table may hold triples. `columns.py` decides among them."""

import itertools
from typing import NamedTuple

import numpy as np

from kgc_pyg.data.readers import headers
from kgc_pyg.data.readers.bodies import Body
from kgc_pyg.data.readers.contents import (
    DATE,
    FRACTION,
    NUMBER,
    WHOLE,
    false_values,
    is_index,
    is_text,
    mostly,
    mostly_filled,
)
from kgc_pyg.data.readers.table import EMPTY, Table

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


def _layout(body: Body, head: int, relation: int | None, tail: int, doubt: str = "") -> Layout:
    return Layout(body, (head,), () if relation is None else (relation,), (tail,), doubt)


def possible_layouts(body: Body, one_relation: bool, known: bool) -> list[Layout]:
    """Every reading that the column names allow or, where they say nothing, the cells.

    Args:
        one_relation: The user has named the relation, so it needs no column.
        known: Every name will be looked up, so a wrong order fails there.
    """
    families = headers.named_ends(body.table.header or [])
    if len(families) > 1:  # `start` and `end` beside `source` and `target`
        families = [
            f for f in families if not _are_dates(body.table, _ends(body.table, f))
        ] or families
    if not families:
        return _by_cells(body, one_relation, known)
    return [found for family in families for found in _by_names(body, family, one_relation, known)]


def _ends(table: Table, family: headers.Family) -> tuple[int, int]:
    """The columns that identify the head and the tail: ids where both have them, else names."""
    stems = headers.by_stem(table.header or [])
    head, tail = ([facet for facet in _IDENTIFYING if facet in stems[stem]] for stem in family[:2])
    for facet in (facet for facet in head if facet in tail):
        ends = stems[family.head][facet], stems[family.tail][facet]
        if all(mostly_filled(table, column) for column in ends):
            return ends
    return stems[family.head][head[0]], stems[family.tail][tail[0]]


def _are_dates(table: Table, columns: tuple[int, int]) -> bool:
    return all(mostly(table, c, DATE) or not table.codes[:, c].any() for c in columns)


def _by_names(body: Body, family: headers.Family, one_relation: bool, known: bool) -> list[Layout]:
    head, tail = _ends(body.table, family)
    header = body.table.header or []
    # An export may list the nodes too, in rows that have neither end.
    edges = (body.table.codes[:, [head, tail]] != EMPTY).any(axis=1)
    table = body.table.take(edges) if edges.any() else body.table
    named = headers.named_relations(header)
    relations = named if known and len(named) == 1 else _relation_columns(table, named, family)
    others = [
        column
        for column in table.filled_columns()
        if column not in named
        and not (name := headers.plain(table.name(column))).endswith("relation")
        and name not in ("id", "key", "edgeid")
        and headers.stem_and_facet(table.name(column))[0] not in family[:2]
        and not (len(family.head) == 1 and table.name(column)[:2].rstrip("_.") in family[:2])
    ]
    texts = [column for column in others if is_text(table, column)]

    if one_relation:
        doubt = "it has a column of relations, as well as --relation." if relations else ""
        found = [_layout(body, head, None, tail, doubt)]
    elif relations:
        found = [_layout(body, head, relation, tail) for relation in relations]
    elif len(header) == 3 and (head, tail) == (0, 2) and texts:
        found = [_layout(body, 0, 1, 2)]
    else:
        doubt = "no column is plainly the relation."
        found = [_layout(body, head, relation, tail, doubt) for relation in [*texts[:3], None]]

    dates = _are_dates(table, (head, tail))
    marked = table.name(head)[0] in ":~_"  # as graph databases mark their own columns
    if (
        family.plain_words
        and not marked
        and (dates and others or any(c < max(head, tail) for c in texts))
    ):
        doubt = f"{table.name(head)!r} and {table.name(tail)!r} may not be the two entities."
        first, second = [*(texts or others), tail][:2]
        rivals = [one._replace(head=(first,), tail=(second,), doubt=doubt) for one in found]
        return [one for one in rivals if one.relation not in (one.head, one.tail)] + [
            one._replace(doubt=doubt) for one in found
        ]
    return found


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
        return [_layout(body, columns[0], None, columns[1], doubt)]
    if len(columns) > needed:
        return _suggestions(body, columns, one_relation)

    first, middle, last = columns
    orders = {
        middle: (first, middle, last),
        last: (first, last, middle),
        first: (middle, first, last),
    }
    named = headers.named_relations(table.header or [])
    stems = [headers.stem_and_facet(table.name(column))[0] for column in columns]
    if stems[0] in headers.TAILS or stems[2] in headers.HEADS:
        doubt = "cannot tell the order of the columns."
        relation = named[0] if named and named[0] in orders else middle
        return [
            _layout(body, *order, doubt) for order in (orders[relation][::-1], orders[relation])
        ]
    rivals = [column for column in (last, first) if column in named]
    if middle not in named and not known:
        rivals = rivals or [c for c in (last, first) if _more_like_relations(table, c, columns)]
    if not rivals and (known or not mostly(table, last, FRACTION, 0.9) or middle in named):
        return [_layout(body, first, middle, last)]
    doubt = "the second column seems to hold entities, not relations."
    found = [_layout(body, *orders[column], doubt) for column in [*rivals, middle]]
    if mostly(table, last, NUMBER) and not mostly(table, middle, NUMBER) or not rivals:
        found.insert(0, _layout(body, first, None, middle, doubt))
    elif last in rivals:
        found.append(_layout(body, first, None, middle, doubt))
    return found


def _more_like_relations(table: Table, column: int, columns: list[int]) -> bool:
    """Whether an outer column has fewer names than the middle one, or names that stand apart."""
    outer = columns[0] if column == columns[2] else columns[2]
    own, middle, other = (table.distinct(c) for c in (column, columns[1], outer))
    many = len(table.codes) >= _MANY_ROWS
    if all(mostly(table, c, WHOLE) for c in columns):  # numbers recur in any role
        return many and len(middle) > 2 * len(own)

    def shared(names: np.ndarray) -> bool:
        return 2 * np.isin(names, other).sum() >= len(names)

    if shared(own):
        return False
    if shared(middle) and len(table.codes) > 2:
        return True
    if column == columns[2]:
        return len(middle) > (1 if many else 3) * len(own)
    return many and len(middle) > 2 * len(own)


def _suggestions(body: Body, columns: list[int], one_relation: bool) -> list[Layout]:
    """A few likely choices from a wide table, to show the option with."""
    table = body.table.sample()
    # Of `drug_name` and `drug_id` only the id is offered, and it brings the name with it.
    groups = [
        sorted(facets.items(), key=lambda item: [*_IDENTIFYING, "type"].index(item[0]))
        for facets in headers.by_stem(table.header or []).values()
    ]
    described = {group[0][1] for group in groups if len(group) > 1}
    describing = {column for group in groups for _, column in group[1:]}
    usable = [c for c in columns[:_WIDE] if c not in describing and mostly_filled(table, c)]
    usable = usable if len(usable) >= 2 else columns[:_WIDE]
    names = {column: set(table.distinct(column)) for column in usable}

    def like_ends(pair: tuple[int, ...]) -> tuple[int, ...]:
        """Heads and tails vary, share names or come with labels, and are text."""
        varied = sum(len(names[column]) > 1 for column in pair)
        shared = 2 * len(names[pair[0]] & names[pair[1]]) >= max(len(names[c]) for c in pair)
        return varied, len(described & set(pair)), shared, sum(text[c] for c in pair)

    text = {column: is_text(table, column) for column in usable}
    named = [c for c in headers.named_relations(table.header or []) if c in usable][:1]
    free = [column for column in usable if column not in named]
    pairs = sorted(itertools.combinations(free, 2), key=like_ends, reverse=True)
    found = []
    for head, tail in pairs[:2] or [(usable[0], usable[1])]:
        rest = [column for column in usable if column not in (head, tail)]
        rest.sort(key=lambda c: (c not in named, not text[c], len(names[c]) < 2, len(names[c])))
        for relation in [*([] if one_relation else rest[:1]), None]:
            doubt = "cannot tell which columns hold the triples."
            found.append(_layout(body, head, relation, tail, doubt))
    return found
