"""Choosing a reader by a file's name."""

import codecs
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset
from pandas.io.common import get_handle

from kgc_pyg.data.readers.delimited import read_delimited
from kgc_pyg.data.readers.limits import DAMAGED, check_size, check_text
from kgc_pyg.data.readers.numbered import convention_of, read_numbered
from kgc_pyg.data.readers.options import Reading, refusal
from kgc_pyg.data.readers.rdf import read_rdf
from kgc_pyg.data.readers.records import read_json, read_json_lines
from kgc_pyg.data.readers.table import Table, from_frame
from kgc_pyg.data.readers.workbook import read_sheets
from kgc_pyg.errors import InputError

_COMPRESSED = (".gz", ".bz2", ".xz", ".zip", ".zst")
_PARQUET = (".parquet", ".pq")
_WORKBOOKS = (".xlsx", ".xlsm")
_JSON = {".json": read_json, ".jsonl": read_json_lines, ".ndjson": read_json_lines}
_RDF = (".nt", ".nq", ".ttl", ".trig")
_TEXT = (".txt", ".tsv", ".csv", ".tab", "")
_UNSUPPORTED = (
    *(".xls", ".ods", ".numbers", ".xml", ".rdf", ".owl", ".graphml", ".gexf", ".jsonld"),
    *(".pt", ".pkl", ".pickle", ".npz"),
)
# In a folder, a split's file of an earlier kind is preferred.
KINDS = (_TEXT + _PARQUET + _RDF, (*_WORKBOOKS, *_JSON), (".del", ".npy"))


def stem_and_suffix(path: Path) -> tuple[str, str]:
    name = Path(path.name.lower())
    name = Path(name.stem) if name.suffix in _COMPRESSED else name
    return name.stem, name.suffix


def is_parquet(path: Path) -> bool:
    return stem_and_suffix(path)[1] in _PARQUET


@contextmanager
def _checked(path: Path) -> Iterator[None]:
    """Refuses a missing or huge file, and turns what a damaged one raises into a message."""
    if not path.exists():
        raise InputError(f"There is no file or folder {path}.")
    check_size(path, path.stat().st_size)
    try:
        yield
    except InputError:
        raise
    except (
        *DAMAGED,
        *(ValueError, KeyError, SyntaxError, RecursionError, ImportError, pa.ArrowException),
    ) as error:
        raise InputError(f"Cannot read {path}: {error}") from None


@contextmanager
def _text(path: Path, encoding: str, by_line: bool = True) -> Iterator[IO[str]]:
    try:
        codec = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
    except LookupError:
        raise InputError(f"--encoding {encoding} is not an encoding that Python knows.") from None
    check_text(path, by_line)
    try:
        with get_handle(path, "r", encoding=codec, compression="infer") as handles:
            yield handles.handle
    except UnicodeError:
        raise InputError(
            f"{path} is not {encoding} text. Name its encoding, such as --encoding cp1252 or "
            "--encoding utf-16 (in Python, encoding=...), or save it as CSV UTF-8."
        ) from None


def read_table(path: Path, reading: Reading, width: int = 3) -> Table:
    """A file's cells. `width` is the least number of columns that the caller needs."""
    suffix = stem_and_suffix(path)[1]
    opened = partial(_text, encoding=reading.encoding, by_line=suffix not in (".json", ".ttl"))
    with _checked(path):
        if suffix in _UNSUPPORTED:
            raise InputError(f"{path}: save it as CSV, .xlsx, Parquet, N-Triples or Turtle first.")
        if suffix in _PARQUET:
            return from_frame(read_parquet(path), str(path))
        if suffix in _WORKBOOKS:
            return _one_sheet(path, read_sheets(path, reading.sheet, min(width, 2)))
        if suffix == ".npy":
            return from_array(np.load(path, mmap_mode="r", allow_pickle=False), str(path))
        if suffix in _RDF:
            return read_rdf(partial(opened, path), path, suffix[1:])
        if convention := convention_of(path):
            return read_numbered(path, convention, opened)
        with opened(path) as text:
            if suffix in _JSON:
                return _JSON[suffix](text, str(path))
            return read_delimited(text, str(path), reading.separator, width)


def _one_sheet(path: Path, sheets: dict[str, Table]) -> Table:
    if len(sheets) != 1:
        raise refusal(
            f"{path} has {len(sheets) or 'no'} sheets with a table.",
            *(({"sheet": name}, f"{len(table.codes):,} rows") for name, table in sheets.items()),
        )
    return next(iter(sheets.values()))


def from_array(array: np.ndarray, source: str) -> Table:
    if array.ndim != 2 or array.shape[0] <= 3 < array.shape[1] and array.dtype.kind in "iu":
        raise InputError(f"{source} has shape {list(array.shape)}. It needs one row to a triple.")
    table = from_frame(pd.DataFrame(array), source)
    # Text may start with a header. Numbers do not, and their columns go by number.
    table.header = None if array.dtype.kind in "OSU" else [""] * table.width
    return table


def read_parquet(path: Path) -> pd.DataFrame:
    with _checked(path):
        files = [part.metadata for part in pyarrow.dataset.dataset(path).get_fragments()]
        groups = [file.row_group(i) for file in files for i in range(file.num_row_groups)]
        check_size(path, sum(g.total_byte_size for g in groups), sum(g.num_rows for g in groups))
        return pd.read_parquet(path, dtype_backend="pyarrow")
