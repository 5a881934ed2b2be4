"""Cells of text, held as integer codes so that millions of rows stay cheap."""

import datetime
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from kgc_pyg.data.names import canonical
from kgc_pyg.data.readers.limits import check_width

EMPTY = 0
ROLES = ("head", "relation", "tail")
_BLOCK_ROWS = 500  # few enough that the rows die before the garbage collector ages them

Block = tuple[pa.ListArray, np.ndarray]  # rows of text, and the line number of each
Clean = Callable[[list[str], np.ndarray], list[str]]


@dataclass
class Table:
    """Attributes:
    codes: `[rows, columns]` positions in `words`. `EMPTY` is the empty cell.
    words: Each distinct text, spelt as it was first typed.
    lines: The line or row number of each row, for messages.
    source: The file or object, for messages.
    header: The column names, where they are known.
    lengths: In delimited text, how many cells each row has, with empty ones at its end.
    left_out: Counts of what the source has and the table does not.
    fixed: The format fixes the columns, so there is nothing to say about them.
    false: In a table of triples, the rows that the source marks as false.
    """

    codes: np.ndarray
    words: np.ndarray
    lines: np.ndarray
    source: str
    header: list[str] | None = None
    unit: str = "line"
    lengths: np.ndarray | None = None
    left_out: dict[str, int] = field(default_factory=dict)
    fixed: bool = False
    false: Table | None = None

    @property
    def width(self) -> int:
        return self.codes.shape[1]

    def where(self, row: int) -> str:
        return f"{self.source}, {self.unit} {self.lines[row]}"

    def row(self, row: int) -> list[str]:
        return list(self.words[self.codes[row]])

    def shown(self, row: int) -> list[str]:
        """A row, cut to fit a message."""
        return [cell[:60] for cell in self.row(row)[:12]]

    def take(self, rows: np.ndarray | slice) -> Table:
        if isinstance(rows, np.ndarray) and rows.dtype == bool and rows.all():
            return self
        lengths = None if self.lengths is None else self.lengths[rows]
        return replace(self, codes=self.codes[rows], lines=self.lines[rows], lengths=lengths)

    def filled_columns(self) -> list[int]:
        return np.flatnonzero(self.codes.any(axis=0)).tolist()

    def sample(self, size: int = 2000) -> Table:
        """Rows spread evenly over the table."""
        return self.take(slice(None, None, len(self.codes) // size + 1))

    def texts(self, column: int) -> np.ndarray:
        """The text of a column's filled cells."""
        codes = self.codes[:, column]
        return self.words[codes[codes != EMPTY]]

    def distinct(self, column: int) -> np.ndarray:
        """The distinct codes of a column's filled cells, sorted."""
        return np.flatnonzero(np.bincount(self.codes[:, column], minlength=1)[1:]) + 1

    def name(self, column: int) -> str:
        """What `--columns` can call a column: its name, or failing that its number."""
        header = self.header or []
        name = header[column] if column < len(header) else ""
        usable = name and not set(name) & set(",+=") and name.isprintable()
        return name if usable and header.count(name) == 1 else str(column + 1)


def merge_words(texts: Iterable[str]) -> tuple[np.ndarray, np.ndarray]:
    """A code for each text, equal for the same name, and the first spelling of each code."""
    codes: dict[str, int] = {"": EMPTY}
    words = [""]
    merged = []
    for text in texts:
        code = codes.setdefault(canonical(text), len(words))
        if code == len(words):
            words.append(text.strip())
        merged.append(code)
    return np.array(merged, dtype=np.int32), np.array(words, dtype=object)


def _encode(cells: list[pa.Array], clean: Clean | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Codes and words for runs of cells. `clean` sees the distinct texts and their counts."""
    encoded = pa.chunked_array(cells, pa.large_string()).combine_chunks().dictionary_encode()
    indices, texts = encoded.indices.to_numpy(), encoded.dictionary.to_pylist()
    cleaned = clean(texts, np.bincount(indices)) if clean else texts
    if cleaned is texts and all(text and text == canonical(text) for text in texts):
        return indices + 1, np.array(["", *texts], dtype=object)  # nothing to merge
    codes, words = merge_words(cleaned)
    return codes[indices], words


def blocks(rows: Iterable[tuple[int, Sequence[str]]]) -> Iterator[Block]:
    """Gathers pairs of a line number and a row of text."""
    rows = iter(rows)
    while block := list(itertools.islice(rows, _BLOCK_ROWS)):
        lines, cells = zip(*block)
        yield pa.array(cells, pa.list_(pa.large_string())), np.array(lines)


def from_blocks(parts: Iterable[Block], source: str, clean: Clean | None = None) -> Table:
    """Only filled cells are kept while reading, so empty columns at the end cost nothing."""
    cells, masks = [], []
    lines, lengths = [np.zeros(0, dtype=np.int64)], [np.zeros(0, dtype=np.int32)]
    for rows, numbers in parts:
        filled = pc.not_equal(rows.values, "")
        at = np.flatnonzero(filled.to_numpy(zero_copy_only=False))
        row = rows.value_parent_indices().to_numpy()[at]
        column = at - rows.offsets.to_numpy()[row]
        width = int(column.max(initial=-1)) + 1
        check_width(source, len(rows), width, len(at))
        masks.append(np.zeros((len(rows), width), dtype=bool))
        masks[-1][row, column] = True
        cells.append(rows.values.filter(filled))
        lines.append(numbers)
        lengths.append(rows.value_lengths().to_numpy())

    flat, words = _encode(cells, clean)
    shape = sum(map(len, masks)), max((mask.shape[1] for mask in masks), default=0)
    check_width(source, *shape, len(flat))
    codes = np.full(shape, EMPTY, dtype=np.int32)
    top = done = 0
    for mask, part in zip(masks, cells):
        codes[top : top + len(mask), : mask.shape[1]][mask] = flat[done : done + len(part)]
        top, done = top + len(mask), done + len(part)
    return Table(codes, words, np.concatenate(lines), source, lengths=np.concatenate(lengths))


def cell_text(value: Any) -> str:
    """A typed cell as a name. A whole number has no decimals, and several values are no name."""
    if isinstance(value, str):
        return value
    if isinstance(value, (list, tuple, np.ndarray)):
        return cell_text(value[0]) if len(value) == 1 else ""
    if isinstance(value, dict) or pd.isna(value):
        return ""
    if isinstance(value, (float, np.floating)) and float(value).is_integer():
        return str(int(value))
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)


def from_rows(rows: Sequence[Sequence[Any]], names: Sequence[str], source: str) -> Table:
    table = from_frame(pd.DataFrame(rows, columns=list(names), dtype=object), source)
    return replace(table, fixed=True)


def from_frame(frame: pd.DataFrame, source: str) -> Table:
    cells: list[pa.Array] = []
    for _, column in frame.items():
        if pd.api.types.is_integer_dtype(column) or pd.api.types.infer_dtype(column) == "string":
            text = pa.array(column, from_pandas=True).cast(pa.large_string()).fill_null("")
        else:
            text = pa.array(map(cell_text, column), pa.large_string())
        cells += getattr(text, "chunks", [text])
    codes, words = _encode(cells)
    header = [str(name) for name in frame.columns]
    lines = np.arange(1, len(frame) + 1)
    return Table(codes.reshape(frame.shape[::-1]).T, words, lines, source, header, "row")
