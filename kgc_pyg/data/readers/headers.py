"""What the usual column names mean."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from kgc_pyg.data.names import canonical


class Family(NamedTuple):
    """Names for the head and the tail that go together, and their own word for the relation."""

    head: str
    tail: str
    relation: str = ""
    plain_words: bool = False  # they may as well mean a provenance, a date or a coordinate


FAMILIES = (
    Family("head", "tail", "relation"),
    Family("subject", "object", "predicate"),
    Family("subj", "obj", "pred"),
    Family("sub", "obj", "pred"),
    Family("s", "o", "p"),
    Family("h", "t", "r"),
    *(Family(f"{word}1", f"{word}2") for word in ("entity", "node", "vertex")),
    *(
        Family(head, tail, plain_words=True)
        for head in ("source", "src")
        for tail in ("target", "tgt", "dst", "dest", "destination")
    ),
    *(Family(*ends, plain_words=True) for ends in (("from", "to"), ("start", "end"), ("x", "y"))),
)
HEADS, TAILS = {family.head for family in FAMILIES}, {family.tail for family in FAMILIES}
RELATIONS = {
    *("relation", "predicate", "pred", "relationship", "rel", "property", "prop", "verb"),
    *("edge", "metaedge", "interaction", "typer"),  # Cypher's `type(r)`
    *("prädikat", "beziehung", "prédicat", "predicado", "predicato", "relación", "关系", "谓语"),
}
VAGUE_RELATIONS = {"type", "label", "r", "p"}

# What a column says about its stem, as in `head_id` or `itemLabel`.
_SUFFIXES = {
    "index": ("index", "idx"),
    "id": ("id", "nodeid", "entityid", "cui", "curie", "uri", "iri", "ref"),
    "": ("entity", "node"),
    "name": ("name", "nodename", "entityname", "title"),
    "label": ("label",),
    "type": ("type", "types", "nodetype", "entitytype", "vertextype", "semtype", "labels")
    + ("category", "class", "kind"),
}
_FACETS = {suffix: facet for facet, suffixes in _SUFFIXES.items() for suffix in suffixes}
_SUFFIXED = re.compile(rf"(.+?)({'|'.join(_FACETS)})")
_ID_SPACE = re.compile(r":(?:START|END)_ID(\((.+)\))")


def plain(name: str) -> str:
    return re.sub(r"[\W_]+", "", canonical(name).casefold())


def id_space(name: str) -> str | None:
    """In Neo4j's `:START_ID(Person)`, ids are unique among persons alone."""
    match = _ID_SPACE.fullmatch(name)
    return match[2] if match else None


@lru_cache(maxsize=4096)
def stem_and_facet(name: str) -> tuple[str, str]:
    """`Subject type` is the facet `type` of the stem `subject`."""
    word = plain(name.partition("(")[0] if id_space(name) else name[:200])
    match = _SUFFIXED.fullmatch(word)
    return (match[1], _FACETS[match[2]]) if match else (word, "")


def by_stem(header: Sequence[str]) -> dict[str, dict[str, int]]:
    """The first column of each facet of each stem."""
    stems: dict[str, dict[str, int]] = {}
    for column, name in enumerate(header):
        if name:
            stem, facet = stem_and_facet(name)
            stems.setdefault(stem, {}).setdefault(facet, column)
    return stems


def named_ends(header: Sequence[str]) -> list[Family]:
    """The pairs of head and tail that a header has. Words of two families pair up as a last resort.

    A stem with nothing but a type, as in `head_type`, names no entity.
    """
    stems = [stem for stem, facets in by_stem(header).items() if facets.keys() != {"type"}]
    found = [family for family in FAMILIES if family.head in stems and family.tail in stems]
    if certain := [family for family in found if not family.plain_words]:
        return certain
    return found or [
        Family(head, tail, plain_words=True)
        for head in stems
        for tail in stems
        if head in HEADS and tail in TAILS
    ]


def named_relations(header: Sequence[str]) -> list[int]:
    """The columns whose name may mean the relation."""
    return [
        column
        for column, (stem, facet) in enumerate(map(stem_and_facet, header))
        if (stem in RELATIONS and (stem, facet) != ("edge", "id"))
        or (stem in VAGUE_RELATIONS and facet in ("", "name", "label"))
        or (stem, facet) == ("type", "id")
    ]


def find_column(header: Sequence[str], name: str) -> int | None:
    """The column with this name, in any letter case if none has it exactly."""
    for fold in (canonical, lambda text: canonical(text).casefold()):
        names = list(map(fold, header))
        if fold(name) in names:
            return names.index(fold(name))
    return None
