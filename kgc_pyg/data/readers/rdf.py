"""N-Triples, N-Quads, Turtle and TriG."""

import re
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import IO

from kgc_pyg.data.readers.table import ROLES, Table, from_rows
from kgc_pyg.errors import InputError

# The parser gives a node with no label a random one, which would differ from run to run.
_RANDOM_LABEL = re.compile(r"[0-9a-f]{24,32}")
# A relative IRI keeps its own text, so that its name does not depend on where the file lies.
_BASE = "relative:/"
_KEPT = r'(<[^<>"\s]*>|#[^\n]*|\\.)'
_STRINGS = "|".join(
    rf"{q * 3}(?:[^\\]|\\[\s\S])*?{q * 3}|{q}(?:[^{q}\\\n]|\\.)*{q}" for q in ('"', "'")
)
_TURTLE_LITERAL = re.compile(rf"{_KEPT}|(?:{_STRINGS})(?:@[\w-]*)?")
_LINE_LITERAL = re.compile(rf'{_KEPT}|".*"(?:@[\w-]*)?')


def read_rdf(
    opened: Callable[[], AbstractContextManager[IO[str]]], path: Path, extension: str
) -> Table:
    """Reads the statements between resources, and counts those whose object is a literal."""
    try:
        with opened() as text:
            return _parse(text, path, extension)
    except SyntaxError:
        # Literals are left out anyway, so a malformed one need not cost the file. The parser
        # would skip the rest of its statement, so each is emptied first.
        literal = _LINE_LITERAL if extension in ("nt", "nq") else _TURTLE_LITERAL
        with opened() as text:
            emptied = literal.sub(lambda m: m[1] or '""' + "\n" * m[0].count("\n"), text.read())
        return _parse(emptied, path, extension)


def _parse(text: IO[str] | str, path: Path, extension: str) -> Table:
    try:
        import pyoxigraph as ox
    except ImportError:
        raise InputError(f"Reading {path} needs pyoxigraph: pip install pyoxigraph") from None

    unlabelled: dict[str, str] = {}

    def name(term: object) -> str:
        if isinstance(term, ox.NamedNode):
            return term.value.removeprefix(_BASE) or "<>"
        if isinstance(term, ox.BlankNode) and _RANDOM_LABEL.fullmatch(term.value):
            return unlabelled.setdefault(term.value, f"_:{path.name}#{len(unlabelled) + 1}")
        return str(term)

    rows, literals = [], 0
    for quad in ox.parse(text, ox.RdfFormat.from_extension(extension), base_iri=_BASE):
        if isinstance(quad.object, ox.Literal):
            literals += 1
        else:
            rows.append((name(quad.subject), name(quad.predicate), name(quad.object)))
    table = from_rows(rows, ROLES, str(path))
    table.left_out["literals"] = literals
    return table
