"""CSV, TSV and their relatives, compressed or not."""

import codecs
import csv
import itertools
import lzma
import re
import tarfile
import zipfile
import zlib
from array import array
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pandas.io.common import get_handle

from kgc_pyg.data.readers.table import EMPTY, Table, encode
from kgc_pyg.errors import InputError

DAMAGED = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError)
_SAMPLE_LINES = 200
_CHUNK_ROWS = 500  # few enough that the rows die before the garbage collector ages them
_QUOTED = re.compile(r'\s*"((?:[^"]|"")*)"\s*')


def read_delimited(path: Path, encoding: str, separator: str | None, width: int) -> Table:
    """Reads every cell as text. `width` is the least number of columns that the caller needs."""
    try:
        codec = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
    except LookupError:
        raise InputError(f"--encoding {encoding} is not an encoding that Python knows.") from None
    try:
        with get_handle(path, "r", encoding=codec, compression="infer") as handles:
            lines = iter(handles.handle)
            sample = list(itertools.islice(lines, _SAMPLE_LINES))
            if any("\0" in line for line in sample):
                raise UnicodeError
            separator = separator or _separator(sample, path, width)
            return _parse(itertools.chain(sample, lines), separator, path)
    except UnicodeError:
        raise InputError(
            f"{path} is not {encoding} text. Name its encoding, such as --encoding cp1252 or "
            "--encoding utf-16 (in Python, encoding=...), or save it as CSV UTF-8."
        ) from None
    except InputError:
        raise
    except (*DAMAGED, ValueError, ImportError) as error:
        raise InputError(f"Cannot read {path}: {error}") from None


def _reader(lines: Iterable[str], separator: str, strict: bool) -> Any:
    if separator == "\t":
        return csv.reader(lines, delimiter="\t", quoting=csv.QUOTE_NONE)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _separator(sample: list[str], path: Path, width: int) -> str:
    if sample and (declared := re.fullmatch(r"sep=(.)\s*", sample[0])):
        sample[0] = ""
        return declared[1]

    def rows(separator: str) -> list[list[str]]:
        return [row for row in _reader(sample, separator, False) if "".join(row).strip()]

    if width == 1:  # a list of names, where commas and spaces are part of the name
        return "\t"
    parsed = {separator: rows(separator) for separator in "\t,;|"}
    fits = {sep: sum(len(row) >= width for row in found) for sep, found in parsed.items()}
    if 2 * fits["\t"] > len(parsed["\t"]):
        return "\t"
    best = [separator for separator, count in fits.items() if count == max(fits.values())]
    if not fits[best[0]]:
        if all(len(row) == width for row in rows(" ")) and not any("\t" in x for x in sample):
            return " "
        return max(parsed, key=lambda separator: sum(map(len, parsed[separator])))
    if len(best) > 1 and best[0] != "\t":
        raise InputError(
            f"{path}: both {best[0]!r} and {best[1]!r} could separate the columns. "
            "Choose one with --separator."
        )
    return best[0]


def _parse(lines: Iterable[str], separator: str, path: Path) -> Table:
    separator = "\t" if separator in ("tab", r"\t") else separator
    if len(separator) != 1:
        raise InputError(f"--separator is one character, or 'tab', not {separator!r}.")
    reader = _reader(lines, separator, True)
    chunks, ends = [], array("q", [0])
    try:
        while True:
            rows = []
            for row in itertools.islice(reader, _CHUNK_ROWS):
                rows.append(row)
                ends.append(reader.line_num)
            chunks.append(pa.array(rows, pa.list_(pa.large_string())))
            if len(rows) < _CHUNK_ROWS:
                break
    except csv.Error as error:
        raise InputError(
            f"{path}, line {ends[-1] + 1}: {error}. A quoted cell must end at its closing quote, "
            "a quote mark inside it is written twice, and a name has at most "
            f"{csv.field_size_limit():,} characters."
        ) from None

    lengths = np.concatenate([chunk.value_lengths().to_numpy() for chunk in chunks])
    cells = pa.chunked_array([chunk.values for chunk in chunks])
    flat, words = encode(cells, _unquote) if separator == "\t" else encode(cells)
    codes = np.full((len(lengths), lengths.max(initial=0)), EMPTY, dtype=np.int32)
    codes[np.arange(codes.shape[1]) < lengths[:, None]] = flat
    return Table(codes, words, np.asarray(ends)[:-1] + 1, str(path))


def _unquote(texts: list[str], counts: np.ndarray) -> list[str]:
    """In a TSV file a quote mark is text, unless a program that quotes its cells wrote the file.

    Such a program leaves no stray quote mark, and quotes either whole columns or just the cells
    that hold a quote mark or a separator.
    """
    quoted = {i: _QUOTED.fullmatch(text) for i, text in enumerate(texts) if '"' in text}
    inner = {i: match[1] for i, match in quoted.items() if match}
    if not quoted or len(inner) < len(quoted):
        return texts
    whole_columns = 3 * counts[list(inner)].sum() >= counts.sum()
    if whole_columns or all(re.search('[",;]', text) for text in inner.values()):
        return [inner[i].replace('""', '"') if i in inner else x for i, x in enumerate(texts)]
    return texts
