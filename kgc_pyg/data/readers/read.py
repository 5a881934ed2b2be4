"""`kgc_pyg.read`."""

import copy
import logging
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import torch
from torch_geometric.data import Data, Dataset, HeteroData
from torch_geometric.datasets import FB15k_237

from kgc_pyg.data.assembly import Parts, assemble
from kgc_pyg.data.graph import SPLITS, KnowledgeGraph
from kgc_pyg.data.readers.columns import ROLES, Columns, select_triples
from kgc_pyg.data.readers.files import read_table, split_files
from kgc_pyg.data.readers.pyg import from_data, from_hetero_data
from kgc_pyg.data.readers.table import Table, from_frame, merge_words
from kgc_pyg.data.split import HOLDOUT
from kgc_pyg.errors import InputError

Source: TypeAlias = str | os.PathLike | pd.DataFrame | Sequence[Sequence[Any]]
logger = logging.getLogger("kgc_pyg")


def read(
    source: Source | Mapping[str, Source] | Data | HeteroData | Dataset,
    *,
    columns: Columns = None,
    encoding: str = "utf-8",
    separator: str | None = None,
    holdout: float = HOLDOUT,
    seed: int = 0,
) -> KnowledgeGraph:
    """Reads triples, keeps each once, and splits them if they come unsplit.

    Args:
        source: A file, a folder of train, valid and test files, a DataFrame, a list of triples,
            a dictionary from split to any of those, a PyG `Data`, `HeteroData` or data set, or
            three `Data` objects for train, valid and test.
        columns: The head, relation and tail columns, by name or by number from 1.
        encoding: The encoding of a text file.
        separator: The separator of a text file. By default it is detected.
        holdout: The share of unsplit triples that validation and test each get.
        seed: The seed of that split.
    """
    if isinstance(source, FB15k_237):  # one object holds one split
        source = [FB15k_237(source.root, split)[0] for split in ("train", "val", "test")]
    elif isinstance(source, Dataset):
        source = source[0]
    if isinstance(source, KnowledgeGraph):
        return source if source.edge_type.is_cpu else copy.copy(source).cpu()

    if isinstance(source, HeteroData):
        parts = from_hetero_data(source)
    elif isinstance(source, Data):
        parts = from_data([source])
    elif isinstance(source, (list, tuple)) and source and isinstance(source[0], Data):
        parts = from_data(list(source))
    else:
        sources: Mapping[str, Source] = {"train": source}
        if isinstance(source, Mapping):
            sources = source
            if not {"train"} <= set(sources) <= set(SPLITS):
                raise InputError(
                    f"The splits are train and optionally valid and test, not {[*sources]}."
                )
        elif isinstance(source, (str, os.PathLike)) and _is_folder_of_splits(Path(source)):
            sources = split_files(Path(source).expanduser())
        options: dict[str, Any] = {"columns": columns, "encoding": encoding, "separator": separator}
        parts = _number({s: read_named(sources[s], **options) for s in SPLITS if s in sources})
    splits, entities, relations, extras = parts
    left_out = Counter(literals=extras.pop("literals", 0))
    return assemble(Parts(splits, entities, relations, extras, left_out=left_out), holdout, seed)


def _is_folder_of_splits(path: Path) -> bool:
    return path.expanduser().is_dir() and path.suffix != ".parquet"


def read_named(
    source: Source,
    *,
    columns: Columns = None,
    encoding: str = "utf-8",
    separator: str | None = None,
    blanks: int = 0,
) -> Table:
    """Reads rows of head, relation and tail as names, in order and with their repeats."""
    if isinstance(source, (str, os.PathLike)):
        table = read_table(Path(source).expanduser(), encoding, separator)
    elif isinstance(source, pd.DataFrame):
        table = from_frame(source, "The DataFrame")
    elif isinstance(source, (list, tuple)) and all(
        isinstance(row, (list, tuple)) and len(row) == 3 for row in source
    ):
        table = from_frame(pd.DataFrame(source, columns=ROLES, dtype=object), "The list")
    else:
        raise InputError(
            f"Cannot read triples from this {type(source).__name__}. Give a file, a DataFrame or "
            "a list of (head, relation, tail)."
        )
    return select_triples(table, columns, blanks)


def _number(tables: dict[str, Table]) -> Any:
    """Numbers entities and relations in the order in which they first appear."""
    if not len(tables["train"].codes):
        raise InputError(f"{tables['train'].source} holds no triples.")
    codes, words = tables["train"].codes, tables["train"].words
    if len(tables) > 1:
        merged, words = merge_words([word for table in tables.values() for word in table.words])
        starts = np.cumsum([0, *(len(table.words) for table in tables.values())])
        codes = np.concatenate([merged[t.codes + at] for t, at in zip(tables.values(), starts)])
    entity, entities = pd.factorize(codes[:, [0, 2]].ravel())
    relation, relations = pd.factorize(codes[:, 1])
    rows = torch.from_numpy(np.stack([entity[0::2], relation, entity[1::2]], axis=1)).long()
    splits = dict(zip(tables, rows.split([len(table.codes) for table in tables.values()])))
    literals = sum(table.literals for table in tables.values())
    return splits, list(words[entities]), list(words[relations]), {"literals": literals}
