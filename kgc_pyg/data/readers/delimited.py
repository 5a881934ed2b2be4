"""CSV, TSV and their relatives."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgc_pyg.data.readers.limits import MAX_NAME
from kgc_pyg.data.readers.options import refusal
from kgc_pyg.data.readers.table import Block, Table, blocks, from_blocks
from kgc_pyg.errors import InputError

_SAMPLE_LINES = 200
_BLOCK_CHARACTERS = 2**20
_NAMED = {"tab": "\t", r"\t": "\t", "space": " "}
_QUOTED = re.compile(r'\s*"((?:[^"]|"")*)"\s*')
_TSV_CELL = re.compile(r'("(?:[^"]|"")*+"|[^\t\r\n]*)(\t|\r\n|\r|\n|\Z)')
_NETWORKX = re.compile(r"[^\t,{]+ \{'\w+': ")
_TOO_LONG = f"a name has at most {MAX_NAME:,} characters"


def read_delimited(text: IO[str], source: str, separator: str | None, width: int) -> Table:
    """Reads every cell as text. `width` is the least number of columns that the caller needs."""
    first = text.readlines(_BLOCK_CHARACTERS)
    for number, line in enumerate(first[:_SAMPLE_LINES], 1):
        if "\0" in line:
            raise InputError(
                f"{source}, line {number} has a NUL character, which no name may have. If the "
                "file is UTF-16, add --encoding utf-16 (in Python, encoding=...)."
            )
    if first and (declared := re.fullmatch(r'"?sep=(.)"?\s*', first[0])):
        first[0], separator = "", separator or declared[1]
    if separator is None and first and _NETWORKX.match(first[0]):
        raise InputError(
            f"{source} has NetworkX's dictionaries, which are not columns. Save the graph with "
            "networkx.to_pandas_edgelist(graph).to_csv(...)."
        )
    separator = separator or _separator(first[:_SAMPLE_LINES], source, width)
    separator = _NAMED.get(separator, separator)
    if len(separator) != 1 or separator in '"\r\n':
        raise InputError(f"--separator is one character, 'tab' or 'space', not {separator!r}.")
    batches = itertools.chain([first], iter(lambda: text.readlines(_BLOCK_CHARACTERS), []))
    clean = _unquote if separator == "\t" else None
    return from_blocks(_split(batches, separator, source), source, clean)


def _reader(lines: Iterable[str], separator: str, strict: bool) -> Any:
    if separator == "\t":
        return csv.reader(lines, delimiter="\t", quoting=csv.QUOTE_NONE)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _separator(sample: list[str], source: str, width: int) -> str:
    """The separator that gives the most lines `width` cells or more."""
    if width == 1:  # a list of names, where commas and spaces are part of the name
        return "\t"
    sample = [line[:MAX_NAME].strip(" \r\n") for line in sample if line.strip()]
    sample = [line for line in sample if not line.startswith("#")] or sample
    lengths = {
        separator: [len(next(_reader([line], separator, False))) for line in sample]
        for separator in "\t,;| "
    }
    spaced = lengths.pop(" ")
    # Names have spaces, so spaces separate only where nothing else is on most lines.
    marked = max(sum(length > 1 for length in found) for found in lengths.values())
    usual, count = Counter(spaced).most_common(1)[0] if sample else (0, 0)
    for least in range(width, 1, -1):
        fits = {sep: sum(length >= least for length in found) for sep, found in lengths.items()}
        best = [separator for separator in fits if fits[separator] == max(fits.values()) > 0]
        if 2 * fits["\t"] > len(sample):
            return "\t"
        if usual >= least and 2 * marked <= len(sample) < 2 * count:
            return " "
        if len(best) > 1 and best[0] != "\t":
            raise refusal(
                f"{source}: both {best[0]!r} and {best[1]!r} could separate the columns.",
                *(({"separator": sep}, f"{max(lengths[sep])} columns") for sep in best),
            )
        if best:
            return best[0]
    return "\t"


def _split(batches: Iterator[list[str]], separator: str, source: str) -> Iterator[Block]:
    """Arrow splits lines many times faster, until a quote mark calls for the CSV parser."""
    done = 0
    for batch in batches:
        lines = pa.array(batch, pa.large_string())
        if separator != "\t" and pc.any(pc.match_substring(lines, '"')).as_py():
            rest = itertools.chain(batch, itertools.chain.from_iterable(batches))
            yield from blocks(_quoted_rows(rest, separator, source, done))
            return
        if separator == " ":
            rows = pc.ascii_split_whitespace(pc.ascii_trim_whitespace(lines))
        else:
            rows = pc.split_pattern(pc.ascii_rtrim(lines, "\r\n"), separator)
        for row in pc.indices_nonzero(pc.greater(pc.binary_length(lines), MAX_NAME)).to_pylist():
            if max(map(len, rows[row].as_py())) > MAX_NAME:
                raise InputError(f"{source}, line {done + row + 1} is past the limit: {_TOO_LONG}.")
        numbers = np.arange(done + 1, done + 1 + len(batch))
        ragged = len(pc.unique(rows.value_lengths())) > 1
        if separator == "\t" and ragged and (joined := _spanning_cells("".join(batch), done)):
            yield from blocks(joined)
        else:
            yield rows, numbers
        done += len(batch)


def _spanning_cells(text: str, done: int) -> list[tuple[int, list[str]]] | None:
    """A TSV file's rows with tabs and line breaks inside quotes, if that makes them all as long."""
    if '"' not in text:
        return None
    rows, row, start = [], [], done + 1
    for cell, end in _TSV_CELL.findall(text):
        row.append(cell)
        if end != "\t":
            rows += [(start, row)] if any(row) else []
            start, row = start + 1 + sum(cell.count("\n") for cell in row), []
    return rows if len({len(row) for _, row in rows}) == 1 < len(rows) else None


def _quoted_rows(
    lines: Iterable[str], separator: str, source: str, done: int
) -> Iterator[tuple[int, list[str]]]:
    start = 1  # the line on which the next row starts
    end = re.escape(separator)
    padded = re.compile(rf'((?:^|(?<={end})) *"(?:[^"]|"")*+")(?:[ \t\xa0]+(?={end}|\r|$))?')

    def unpadded() -> Iterator[str]:
        """The strict parser takes nothing between a closing quote and the separator."""
        for number, line in enumerate(lines, 1):
            if number == start and ('" ' in line or '"\t' in line or '"\xa0' in line):
                line = padded.sub(r"\1", line)
            yield line

    reader = _reader(unpadded(), separator, True)
    try:
        for row in reader:
            yield done + start, row
            start = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{source}, line {done + start}: {error}. A quoted cell must end at its closing quote, "
            f"a quote mark inside it is written twice, and {_TOO_LONG}."
        ) from None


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
    if whole_columns or all(re.search('[",;\\t\\n]', text) for text in inner.values()):
        return [inner[i].replace('""', '"') if i in inner else x for i, x in enumerate(texts)]
    return texts
