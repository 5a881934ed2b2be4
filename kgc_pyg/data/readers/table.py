"""Cells of text, held as integer codes so that millions of rows stay cheap."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa

from kgc_pyg.data.names import canonical

EMPTY = 0


@dataclass
class Table:
    """Attributes:
    codes: `[rows, columns]` positions in `words`. `EMPTY` is the empty cell.
    words: Each distinct text, spelt as it was first typed.
    lines: The line or row number of each row, for messages.
    source: The file or object, for messages.
    header: The column names, where they are known.
    """

    codes: np.ndarray
    words: np.ndarray
    lines: np.ndarray
    source: str
    header: list[str] | None = None
    unit: str = "line"
    literals: int = 0

    def where(self, row: int) -> str:
        return f"{self.source}, {self.unit} {self.lines[row]}"

    def row(self, row: int) -> list[str]:
        return list(self.words[self.codes[row]])

    def take(self, rows: np.ndarray | slice) -> "Table":
        return replace(self, codes=self.codes[rows], lines=self.lines[rows])


def merge_words(texts: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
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


def encode(
    cells: pa.ChunkedArray,
    clean: Callable[[list[str], np.ndarray], list[str]] = lambda texts, _: texts,
) -> tuple[np.ndarray, np.ndarray]:
    """Codes and words for a run of cells. `clean` sees the distinct texts and their counts."""
    encoded = cells.combine_chunks().dictionary_encode()
    indices = encoded.indices.to_numpy()
    codes, words = merge_words(clean(encoded.dictionary.to_pylist(), np.bincount(indices)))
    return codes[indices], words


def from_frame(frame: pd.DataFrame, source: str) -> Table:
    columns = []
    for _, column in frame.items():
        # pandas turns a column of whole numbers into floats as soon as one cell is missing.
        text = column.convert_dtypes().astype("string").fillna("")
        columns.append(pa.array(text, pa.large_string(), from_pandas=True))
    chunks = [chunk for column in columns for chunk in getattr(column, "chunks", [column])]
    codes, words = encode(pa.chunked_array(chunks, pa.large_string()))
    header = [str(name) for name in frame.columns]
    lines = np.arange(1, len(frame) + 1)
    return Table(codes.reshape(frame.shape[::-1]).T, words, lines, source, header, "row")
