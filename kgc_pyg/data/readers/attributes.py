"""Files that say something about entities: lists of names, display labels, types and features.

Each reader takes the fields of `Reading`, and passes over those that concern triples alone.
"""

import logging
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from kgc_pyg.data.names import Names
from kgc_pyg.data.readers import headers
from kgc_pyg.data.readers.bodies import below, headerless, tidy
from kgc_pyg.data.readers.contents import is_index, mostly
from kgc_pyg.data.readers.files import is_parquet, read_parquet, read_table
from kgc_pyg.data.readers.options import Reading
from kgc_pyg.data.readers.table import EMPTY, Table, from_frame
from kgc_pyg.data.types import type_attributes
from kgc_pyg.errors import InputError

Attributes: TypeAlias = str | os.PathLike | pd.DataFrame
logger = logging.getLogger("kgc_pyg")


def _table(source: Attributes, width: int, reading: Reading) -> Table:
    """The filled rows and columns. The separator and sheet may be meant for the file of triples."""
    if isinstance(source, pd.DataFrame):
        return from_frame(source, "The DataFrame")
    problem = None
    for attempt in (replace(reading, separator=None, sheet=None), reading):
        try:
            table = tidy(read_table(Path(source).expanduser(), attempt, width))
        except InputError as error:
            problem = error
            continue
        if len(filled := table.filled_columns()) >= width:
            header = table.header and [table.header[column] for column in filled]
            return replace(table, codes=table.codes[:, filled], header=header)
    needs = "names" if width == 1 else "rows of a name and its values"
    raise problem or InputError(f"{source} has no {needs}.")


def _keyed(table: Table, known: Names, what: str) -> tuple[Table, int, list[int]]:
    """The rows about known entities, the column of their names, and the columns of values."""
    is_name = np.array([word in known for word in table.words])
    found = [int(is_name[table.distinct(column)].sum()) for column in range(min(table.width, 8))]
    if not any(found):
        raise InputError(
            f"{table.source}: no row is about an entity. Put the name first, then the {what}."
        )
    # Numbers among the values may happen to be names too, so the first good column counts.
    key = next(column for column, count in enumerate(found) if 2 * count > max(found))
    if table.header is None:
        start = int(is_name[table.codes[:, key]].argmax())
        top = table.row(0)
        counting = top == list(map(str, range(table.width)))  # pandas' default names
        if counting and (table.codes[1:, key] == table.codes[0, key]).any():
            start = 1
        full = np.count_nonzero(table.codes[:start], axis=1) >= max(table.width - 1, 2)
        if full.any():
            table = below(table, int(full.nonzero()[0][-1])).table

    index = table.width > 2 and is_index(table, 0)
    if index and key == 0:
        second = table.distinct(1)
        index = len(second) == len(table.codes) and 2 * is_name[second].sum() > found[0]
        same = (table.codes[:, 0] == table.codes[:, 1]).all()
        if index and not same and table.name(1).isdecimal():
            raise InputError(
                f"{table.source}: the first two columns could both hold the names. Save it "
                "without an index column, or put a header over the columns."
            )
        key = int(index)
    values = [column for column in range(int(index), table.width) if column != key]
    return table.take(is_name[table.codes[:, key]]), key, values


def _pairs(
    source: Attributes | Mapping[str, str], known: Names, what: str, reading: Reading
) -> tuple[Tensor, np.ndarray]:
    """Entity ids and their label or type."""
    if isinstance(source, Mapping):
        source = pd.DataFrame(source.items(), columns=["entity", what], dtype=object)
    everything = _table(source, 2, reading)
    table, key, values = _keyed(everything, known, what)
    strangers = int((everything.lines >= table.lines[0]).sum()) - len(table.lines)
    if table.header and table.header[key].casefold() in map(str.casefold, known.names):
        strangers += 1  # it was no header, but a name in another letter case
    if (missed := len(known.names) - len(table.distinct(key))) and strangers:
        note = "%s: entities with no %s: %d. Rows that name no entity: %d."
        logger.warning(note, table.source, what, missed, strangers)
    facets = ("label", "name") if what == "label" else ("type", "label")
    named = [
        c for f in facets for c in values if headers.stem_and_facet(f"a{table.name(c)}")[1] == f
    ]
    column = [*named, *(c for c in values if c > key), *values][0]
    if table.lengths is not None and column + 1 < table.width:
        long = table.lengths > np.median(table.lengths)
        long &= table.codes[:, -1] != EMPTY
        if long.any() and not (table.header and table.header[-1]):
            row = int(long.argmax())
            raise InputError(
                f"{table.where(row)} has more cells than most: {table.shown(row)}. Put quotes "
                f"round a {what} that holds the separator."
            )
    table = table.take(table.codes[:, column] != EMPTY)
    return known.index(table.texts(key)), table.texts(column)


def read_list(path: str | os.PathLike, encoding: str = "utf-8", **options: Any) -> list[str]:
    """One name a line."""
    reading = Reading(encoding=encoding, **options)
    names = list(headerless(_table(path, 1, reading)).table.texts(0))
    padded = all(name.endswith((",", ";")) for name in names)  # by a spreadsheet's empty columns
    return [name.rstrip(",;") for name in names] if padded else names


def read_labels(
    source: Attributes | Mapping[str, str],
    names: Sequence[str],
    encoding: str = "utf-8",
    **options: Any,
) -> list[str]:
    """A label for each name, from rows of name and label. An unlabelled name is its own label."""
    reading = Reading(encoding=encoding, **options)
    entities, texts = _pairs(source, Names("entity", names), "label", reading)
    labels = dict(zip(entities.tolist(), texts))
    return [labels.get(i, name) for i, name in enumerate(names)]


def read_types(
    source: Attributes | Mapping[str, str],
    names: Sequence[str],
    encoding: str = "utf-8",
    **options: Any,
) -> dict[str, Any]:
    """The attributes that give a graph its types, for `graph.update`, from rows of name and type.

    An entity may have several rows, or none.
    """
    reading = Reading(encoding=encoding, **options)
    entities, texts = _pairs(source, Names("entity", names), "type", reading)
    return type_attributes(entities.numpy(), texts, len(names))


def _numbers(table: Table, columns: list[int]) -> np.ndarray:
    """The numbers in a table's cells. A named column with no digits, such as notes, is left out."""
    words = [c for c in columns if table.header and not mostly(table, c, r"\W*\d.*", 0)]
    if 0 < len(words) < len(columns):
        logger.warning("Left out of the features, as text: %s.", [table.name(c) for c in words])
        columns = [column for column in columns if column not in words]
    position, codes = pd.factorize(table.codes[:, columns].ravel())
    texts = pd.Series(table.words[codes], dtype="string").str.normalize("NFKC")
    texts = texts.str.replace("\N{MINUS SIGN}", "-")
    # A comma is a decimal mark only where it cannot be one that groups thousands.
    if texts.str.fullmatch(r"-?\d+,(\d\d?|\d{4,})").any() and not texts.str.contains(r"\.").any():
        texts = texts.str.replace(",", ".")
    numbers = pd.to_numeric(texts, errors="coerce").to_numpy(np.float32, na_value=np.nan)[position]
    if not np.isfinite(numbers).all():
        row, column = divmod(int(np.isfinite(numbers).argmin()), len(columns))
        raise InputError(
            f"{table.where(row)}: the feature {table.row(row)[columns[column]][:60]!r} is not a "
            "finite number, written like -1234.5."
        )
    return numbers.reshape(-1, len(columns))


def read_features(
    source: Attributes, names: Sequence[str], encoding: str = "utf-8", **options: Any
) -> Tensor:
    """`[len(names), f]` features, from rows of a name and its numbers or its one list of them."""
    known = Names("entity", names)
    if not isinstance(source, pd.DataFrame) and is_parquet(Path(source)):
        source = read_parquet(Path(source).expanduser())
    if isinstance(source, pd.DataFrame):  # the numbers stay numbers
        if source.index.name is not None or source.index.inferred_type == "string":
            source = source.reset_index(allow_duplicates=True)
        table, key, columns = _keyed(
            from_frame(source.iloc[:, :3], "The features"), known, "features"
        )
        cells = source.iloc[table.lines - 1, [*columns, *range(3, source.shape[1])]].to_numpy()
    else:
        table = _table(source, 2, Reading(encoding=encoding, **options))
        table, key, columns = _keyed(table, known, "features")
        cells = _numbers(table, columns)

    index = known.index(table.texts(key))
    counts = index.bincount(minlength=len(names))
    if (counts != 1).any():
        i = int((counts != 1).int().argmax())
        raise InputError(
            f"The features have {int(counts[i])} rows for {names[i]!r}. Each entity needs one, "
            "with its name in the first column."
        )
    try:
        features = np.array(
            cells.tolist() if cells.dtype == object else cells, dtype=np.float32
        ).reshape(len(names), -1)
    except (TypeError, ValueError) as error:
        raise InputError(f"The features must be numbers: {error}") from None
    x = torch.from_numpy(features)[index.argsort()]
    if not x.isfinite().all():
        i = int(x.isfinite().all(dim=1).int().argmin())
        raise InputError(f"The features of {names[i]!r} are not all finite numbers.")
    return x
