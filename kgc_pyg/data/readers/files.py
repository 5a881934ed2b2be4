"""Choosing a reader by a file's name, and finding the splits in a folder."""

from pathlib import Path

import pandas as pd
import psutil
import pyarrow as pa

from kgc_pyg.data.readers.delimited import read_delimited
from kgc_pyg.data.readers.rdf import read_rdf
from kgc_pyg.data.readers.table import Table, from_frame
from kgc_pyg.errors import InputError

_COMPRESSED = (".gz", ".bz2", ".xz", ".zip", ".zst")
_PARQUET = (".parquet", ".pq")
_RDF = (".nt", ".ttl")
_TEXT = (".txt", ".tsv", ".csv", ".tab", "")
_UNSUPPORTED = (".xlsx", ".xls", ".ods", ".numbers", ".json", ".jsonl", ".xml", ".rdf", ".owl")
_STEMS = {
    "train": ("train", "training"),
    "valid": ("valid", "validation", "val", "dev"),
    "test": ("test", "testing"),
}
_MEMORY_PER_BYTE = 4


def _stem_and_suffix(path: Path) -> tuple[str, str]:
    name = Path(path.name.lower())
    name = Path(name.stem) if name.suffix in _COMPRESSED else name
    return name.stem, name.suffix


def read_table(
    path: Path, encoding: str = "utf-8", separator: str | None = None, width: int = 3
) -> Table:
    if not path.exists():
        raise InputError(f"There is no file or folder {path}.")
    size, memory = path.stat().st_size, psutil.virtual_memory().total
    if size * _MEMORY_PER_BYTE > memory:
        raise InputError(
            f"{path} holds {size / 2**30:.1f} GiB, and the limit is a quarter of this machine's "
            f"{memory / 2**30:.1f} GiB of memory."
        )
    suffix = _stem_and_suffix(path)[1]
    if suffix in _UNSUPPORTED:
        raise InputError(f"{path}: save it as CSV, TSV, Parquet, N-Triples or Turtle first.")
    if suffix in _RDF:
        return read_rdf(path, suffix[1:])
    if suffix in _PARQUET:
        return from_frame(read_parquet(path), str(path))
    return read_delimited(path, encoding, separator, width)


def is_parquet(path: Path) -> bool:
    return _stem_and_suffix(path)[1] in _PARQUET


def read_parquet(path: Path) -> pd.DataFrame:
    try:
        return pd.read_parquet(path, dtype_backend="pyarrow")
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"Cannot read {path}: {error}") from None


def split_files(folder: Path) -> dict[str, Path]:
    """The train file of a folder and, where present, its valid and test files."""
    files = [(*_stem_and_suffix(path), path) for path in sorted(folder.iterdir())]
    found = {}
    for split, stems in _STEMS.items():
        paths = [
            path
            for stem, suffix, path in files
            if stem in stems and suffix in (*_TEXT, *_PARQUET, *_RDF, *_UNSUPPORTED)
        ]
        if len(paths) > 1:
            names = " and ".join(path.name for path in paths)
            raise InputError(f"{folder} has more than one {split} file: {names}. Keep one.")
        if paths:
            found[split] = paths[0]
    if "train" not in found:
        raise InputError(f"{folder} has no train file, such as train.txt or train.csv.")
    return found
