"""N-Triples and Turtle."""

import re
from pathlib import Path

import pandas as pd
from pandas.io.common import get_handle

from kgc_pyg.data.readers.columns import ROLES
from kgc_pyg.data.readers.delimited import DAMAGED
from kgc_pyg.data.readers.table import Table, from_frame
from kgc_pyg.errors import InputError

# The parser gives a node with no label a random one, which would differ from run to run.
_RANDOM_LABEL = re.compile(r"[0-9a-f]{24,32}")


def read_rdf(path: Path, extension: str) -> Table:
    """Reads the statements between resources, and counts those whose object is a literal."""
    try:
        import pyoxigraph as ox
    except ImportError:
        raise InputError(f"Reading {path} needs pyoxigraph: pip install pyoxigraph") from None

    unlabelled: dict[str, str] = {}

    def name(term: object) -> str:
        if isinstance(term, ox.NamedNode):
            return term.value
        if isinstance(term, ox.BlankNode) and _RANDOM_LABEL.fullmatch(term.value):
            return unlabelled.setdefault(term.value, f"_:{path.name}#{len(unlabelled) + 1}")
        return str(term)

    rows, literals = [], 0
    try:
        with get_handle(path, "r", encoding="utf-8-sig", compression="infer") as handles:
            for quad in ox.parse(handles.handle, ox.RdfFormat.from_extension(extension)):
                if isinstance(quad.object, ox.Literal):
                    literals += 1
                else:
                    rows.append((name(quad.subject), name(quad.predicate), name(quad.object)))
    except (*DAMAGED, SyntaxError, ValueError) as error:
        raise InputError(f"Cannot read {path}: {error}") from None
    table = from_frame(pd.DataFrame(rows, columns=ROLES), str(path))
    table.literals = literals
    return table
