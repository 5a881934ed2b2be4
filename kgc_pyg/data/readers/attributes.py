"""Files that say something about entities: lists of names, display labels, types and features.

Each reader takes the fields of `Reading`, and passes over those that concern triples alone.
"""

import logging
import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from kgc_pyg.data.names import Names, canonical
from kgc_pyg.data.readers import headers
from kgc_pyg.data.readers.bodies import below, headerless, tidy
from kgc_pyg.data.readers.contents import NUMBER, is_index, mostly
from kgc_pyg.data.readers.files import is_parquet, read_parquet, read_table
from kgc_pyg.data.readers.options import Reading
from kgc_pyg.data.readers.queries import Known
from kgc_pyg.data.readers.table import EMPTY, Table, from_frame
from kgc_pyg.data.types import type_attributes
from kgc_pyg.errors import InputError
lazy from kgc_pyg.data.vocabulary import Vocabulary

_OVER_NAMES = re.compile("(entity|entitie|candidate|node|head|tail|relation)?(name|id|label)?s?")
type Attributes = str | os.PathLike | pd.DataFrame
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
        if len(columns := table.filled_columns()) >= width:
            header = table.header and [table.header[column] for column in columns]
            return replace(table, codes=table.codes[:, columns], header=header)
    needs = "names" if width == 1 else "rows of a name and its values"
    raise problem or InputError(f"{source} has no {needs}.")


def _over_names(cell: str) -> bool:
    """Whether a cell is a usual header for a column of names."""
    return bool(_OVER_NAMES.fullmatch(headers.plain(cell)))


def _keyed(table: Table, known: Callable[[str], bool]) -> tuple[Table, int, list[int]]:
    """The rows under any header, the column of their names, and the columns of values."""
    is_name = np.array(list(map(known, table.words)))
    found = [int(is_name[table.distinct(column)].sum()) for column in range(min(table.width, 8))]
    if not any(found):
        raise InputError(
            f"{table.source}: no row is about an entity. Start each row with a name from the graph."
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
        if rows := np.flatnonzero(full).tolist():  # titles, the header, and other entities' rows
            usual = (row for row in rows if _over_names(table.row(row)[key]))
            table = below(table, next(usual, rows[0])).table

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
    return table, key, values


def _about(table: Table, key: int, known: Names) -> Table:
    """The rows whose name is an entity."""
    codes = [code for code in table.distinct(key) if table.words[code] in known]
    return table.take(np.isin(table.codes[:, key], codes))


def _check_missed(everything: Table, table: Table, key: int, known: Names, what: str) -> None:
    """Entities may have no row, and rows no entity. Both at once suggest a misspelling."""
    missed = set(known.ids) - set(map(canonical, table.texts(key)))
    folded = {name.casefold(): name for name in missed}
    others = everything.take(~np.isin(everything.lines, table.lines))
    for row, cells in enumerate(others.words[others.codes] if missed else ()):
        header = any(headers.plain(cell) in ("label", "type") for cell in cells)
        if (name := folded.get(canonical(cells[key]).casefold())) and not header:
            raise InputError(
                f"{others.where(row)}: {cells[key]!r} is no entity, and {name!r} has no {what}. "
                f"Letter case counts: spell it as the graph does, or add a row for {name!r}."
            )
    if missed and (strangers := int((others.lines > table.lines[0]).sum())):
        note = "%s: entities with no %s: %d. Rows that name no entity: %d."
        logger.warning(note, table.source, what, len(missed), strangers)


def _pairs(
    source: Attributes | Mapping[str, str], known: Names, what: str, reading: Reading
) -> tuple[Tensor, np.ndarray]:
    """Entity ids and their label or type."""
    if isinstance(source, Mapping):
        source = pd.DataFrame(source.items(), columns=["entity", what], dtype=object)
    everything = _table(source, 2, reading)
    table, key, values = _keyed(everything, known.knows)
    table = _about(table, key, known)
    _check_missed(everything, table, key, known, what)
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


def read_list(
    path: str | os.PathLike,
    encoding: str = "utf-8",
    known: Vocabulary | None = None,
    **options: Any,
) -> list[str]:
    """One name a line. With the `known` names, they may be under a header and in any column."""
    reading = Reading(encoding=encoding, **options)
    table = headerless(_table(path, 1, reading)).table
    if known is None:
        names = list(table.texts(0))
        padded = all(name.endswith((",", ";")) for name in names)  # by a spreadsheet
        return [name.rstrip(",;") for name in names] if padded else names

    knows = Known(known.entities.knows, known.relations.knows).has
    if not any(map(knows, table.words)):  # so commas are no part of the names
        table = headerless(tidy(read_table(Path(path).expanduser(), reading, 2))).table
    table = replace(table, codes=table.codes[:, [_keyed(table, knows)[1]]])
    table = table.take(table.codes[:, 0] != EMPTY)
    names = list(table.texts(0))
    first = next(row for row, name in enumerate(names) if knows(name))
    start = next((row + 1 for row in range(first) if _over_names(names[row])), 0)
    if first and not start:
        raise InputError(
            f"{table.where(0)}: {known.entities.unknown(names[0])} If that line is a title or a "
            "header, remove it."
        )
    return names[start:]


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


def _numeric(table: Table, columns: list[int]) -> list[int]:
    """A named column with no digits, such as notes, is left out."""
    words = [c for c in columns if table.header and not mostly(table, c, r"\W*\d.*", 0)]
    if not 0 < len(words) < len(columns):
        return columns
    logger.warning("Left out of the features, as text: %s.", [table.name(c) for c in words])
    return [column for column in columns if column not in words]


def _numbers(table: Table, columns: list[int]) -> np.ndarray:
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
    source: Attributes,
    names: Sequence[str],
    encoding: str = "utf-8",
    feature_names: Sequence[str] | None = None,
    **options: Any,
) -> Tensor:
    """`[len(names), f]` features, from rows of a name and its numbers or its one list of them.

    Args:
        feature_names: Those of the graph that the features are for. Named columns are matched
            to them, and columns with no names are taken in order.
    """
    found = read_named_features(source, names, encoding, **options)
    own, wanted = found.get("feature_names"), list(feature_names or ())
    if not own or not wanted or own == wanted:
        return found["x"]
    order = [headers.find_column(own, name) for name in wanted]
    if None not in order and len(set(order)) == len(order):
        return found["x"][:, order]
    if any(all(map(str.isdecimal, side)) for side in (own, wanted)):  # pandas' default names
        return found["x"]
    raise InputError(
        f"The features have the columns {own[:20]}, and the graph's are {wanted[:20]}. "
        "Give the columns the graph's names."
    )


def read_named_features(
    source: Attributes, names: Sequence[str], encoding: str = "utf-8", **options: Any
) -> dict[str, Any]:
    """For `graph.update`: `x`, and `feature_names` if a header names each of its columns."""
    known = Names("entity", names)
    if not isinstance(source, pd.DataFrame) and is_parquet(Path(source)):
        source = read_parquet(Path(source).expanduser())
    if isinstance(source, pd.DataFrame):  # the numbers stay numbers
        if source.index.name is not None or source.index.inferred_type == "string":
            source = source.reset_index(allow_duplicates=True)
        table, key, columns = _keyed(from_frame(source.iloc[:, :3], "The features"), known.knows)
        table, columns = _about(table, key, known), [*columns, *range(3, source.shape[1])]
        cells, header = source.iloc[table.lines - 1, columns].to_numpy(), list(source.columns)
    else:
        table = _table(source, 2, Reading(encoding=encoding, **options))
        table, key, columns = _keyed(table, known.knows)
        table = _about(table, key, known)
        columns = _numeric(table, columns)
        cells, header = _numbers(table, columns), table.header or []
        numbers = header and all(re.fullmatch(NUMBER, header[column]) for column in columns)
        if numbers and not _over_names(header[key]):  # the row of an entity that is not asked for
            header = []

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
    own = [str(header[column]) for column in columns if column < len(header)]
    return {"x": x, "feature_names": own} if len(own) == x.size(1) and all(own) else {"x": x}
