"""Files that say something about entities: lists of names, display labels and features."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from kgc_pyg.data.names import Names, canonical
from kgc_pyg.data.readers.files import is_parquet, read_parquet, read_table
from kgc_pyg.data.readers.table import EMPTY, Table
from kgc_pyg.errors import InputError


def _filled(path: str | os.PathLike, width: int, encoding: str) -> Table:
    table = read_table(Path(path).expanduser(), encoding, width=width)
    table = table.take((table.codes != EMPTY).any(axis=1))
    table.codes = table.codes[:, (table.codes != EMPTY).any(axis=0)]
    if table.codes.shape[1] < width:
        raise InputError(f"{path} needs {width} or more filled columns.")
    return table


def read_list(path: str | os.PathLike, encoding: str = "utf-8") -> list[str]:
    """One name a line."""
    table = _filled(path, 1, encoding)
    return list(table.words[table.codes[:, 0]])


def read_labels(
    source: str | os.PathLike | Mapping[str, str], names: Sequence[str], encoding: str = "utf-8"
) -> list[str]:
    """A label for each name, from rows of name and label. An unlabelled name is its own label."""
    if not isinstance(source, Mapping):
        table = _filled(source, 2, encoding)
        source = dict(table.words[table.codes[:, :2]].tolist())
    labels = {canonical(name): str(label) for name, label in source.items()}
    if labels.keys().isdisjoint(map(canonical, names)):
        raise InputError("No label belongs to an entity. Put the name first, then the label.")
    return [labels.get(canonical(name)) or name for name in names]


def read_features(
    source: str | os.PathLike | pd.DataFrame, names: Sequence[str], encoding: str = "utf-8"
) -> Tensor:
    """`[len(names), f]` features, from rows of a name and its numbers or its one list of them."""
    known = Names("entity", names)
    if isinstance(source, pd.DataFrame):
        frame = source
    elif is_parquet(Path(source)):
        frame = read_parquet(Path(source))
    else:
        table = _filled(source, 2, encoding)
        frame = pd.DataFrame(table.words[table.codes])
    frame = frame[[name in known for name in frame.iloc[:, 0]]]  # a header goes too
    index = known.index(frame.iloc[:, 0])
    counts = index.bincount(minlength=len(names))
    for i in (counts != 1).nonzero()[:1, 0].tolist():
        raise InputError(
            f"The features have {int(counts[i])} rows for {names[i]!r}. Each entity needs one, "
            "with its name in the first column."
        )
    try:
        values = np.array(frame.iloc[:, 1:].to_numpy().tolist(), dtype=np.float32)
    except (TypeError, ValueError) as error:
        raise InputError(f"The features must be numbers: {error}") from None
    features = torch.from_numpy(values).flatten(1)[index.argsort()]
    for i in (~features.isfinite()).nonzero()[:1, 0].tolist():
        raise InputError(f"The features of {names[i]!r} are not all finite numbers.")
    return features
