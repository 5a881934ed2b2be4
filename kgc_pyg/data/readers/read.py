"""`kgc_pyg.read`."""

import copy
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch_geometric.data import Data, Dataset, HeteroData
from torch_geometric.datasets import FB15k_237

from kgc_pyg.data.assembly import Parts, assemble
from kgc_pyg.data.graph import SPLITS, KnowledgeGraph
from kgc_pyg.data.readers.bodies import tidy
from kgc_pyg.data.readers.columns import decide
from kgc_pyg.data.readers.files import from_array, read_table
from kgc_pyg.data.readers.folders import is_folder_of_splits, split_files
from kgc_pyg.data.readers.options import Reading
from kgc_pyg.data.readers.pyg import from_data, from_hetero_data
from kgc_pyg.data.readers.queries import Known, with_blank_column
from kgc_pyg.data.readers.table import ROLES, Table, from_frame, from_rows, merge_words
from kgc_pyg.data.readers.triples import Cut, cut, settle_numbers
from kgc_pyg.data.split import HOLDOUT
from kgc_pyg.data.types import type_attributes
from kgc_pyg.errors import InputError
lazy from kgc_pyg.data.vocabulary import Vocabulary

type Source = str | os.PathLike | pd.DataFrame | np.ndarray | Tensor | Sequence[Sequence[Any]]


def read(
    source: Source | Mapping[str, Source] | Data | HeteroData | Dataset,
    *,
    holdout: float = HOLDOUT,
    seed: int = 0,
    **options: Any,
) -> KnowledgeGraph:
    """Reads triples, keeps each once, and splits them if they come unsplit.

    A table that can be read in more than one way raises an `InputError` with the option for each.

    Args:
        source: A file, a folder of train, valid and test files, a DataFrame, an array, a list of
            triples, a dictionary from split to any of those, a PyG `Data`, `HeteroData` or data
            set, or three such objects for train, valid and test.
        holdout: The share of unsplit triples that validation and test each get.
        seed: The seed of that split.
        options: The fields of `Reading`, such as `columns`, `encoding` and `separator`.
    """
    reading = Reading(**options)
    if isinstance(source, FB15k_237):  # one object holds one split
        source = [FB15k_237(source.root, split)[0] for split in ("train", "val", "test")]
    elif isinstance(source, Dataset):
        source = source[0]
    if isinstance(source, KnowledgeGraph):
        return source if source.edge_type.is_cpu else copy.copy(source).cpu()

    graphs: Any = source if isinstance(source, (list, tuple)) and source else [source]
    if isinstance(graphs[0], (Data, HeteroData)):
        if len(graphs) not in (1, 3):
            raise InputError(f"Give three Data objects (train, valid, test), not {len(graphs)}.")
        parts = (from_data if isinstance(graphs[0], Data) else from_hetero_data)(list(graphs))
    elif isinstance(source, Mapping):
        if not {"train"} <= set(source) <= set(SPLITS):
            raise InputError(
                f"The splits are train and optionally valid and test, not {[*source]}."
            )
        parts = _from_tables(source, reading)
    elif isinstance(source, (str, os.PathLike)) and is_folder_of_splits(Path(source).expanduser()):
        files, others = split_files(Path(source).expanduser())
        parts = _from_tables(files, reading)
        parts.reading["ignored_files"] = others
    else:
        parts = _from_tables({"train": source}, reading)
    return assemble(parts, holdout, seed)


def read_named(
    source: Source, *, blanks: int = 0, known: Vocabulary | bool = False, **options: Any
) -> Table:
    """Reads rows of head, relation and tail as names, in order and with their repeats.

    Args:
        blanks: How many of a row's cells may be empty, as in a query.
        known: The vocabulary in which the caller will look every name up. Its names then show a
            title or a wrong order. With `True`, those are left to fail as unknown names.
        options: The fields of `Reading`.
    """
    reading = Reading(**options)
    if isinstance(known, bool):
        names = Known(bool, bool) if known or blanks else None
    else:
        names = Known(known.entities.knows, known.relations.knows)
    if blanks and reading.false_rows is None:  # a question is neither true nor false
        reading = replace(reading, false_rows="none")
    table = tidy(_table(source, reading, 2 if blanks else 3))
    if blanks and reading.relation is None:
        table = with_blank_column(table, by_name=reading.columns is None)
    layout = decide(table, reading, names)
    table = (cut(layout, reading, blanks, names is not None) if layout else Cut.empty(table)).table
    settle_numbers([table], reading.whole_numbers)
    if names and blanks:
        names.check_queries(table)
    return table


def _table(source: Source, reading: Reading, width: int) -> Table:
    width = width if reading.relation is None else 2
    if isinstance(source, (str, os.PathLike)):
        return read_table(Path(source).expanduser(), reading, width)
    if isinstance(source, pd.DataFrame):
        return from_frame(source, "The DataFrame")
    if isinstance(source, (np.ndarray, Tensor)):
        return from_array(source.cpu().numpy() if torch.is_tensor(source) else source, "The array")
    names = ROLES if reading.relation is None else ROLES[::2]
    if isinstance(source, (list, tuple)) and all(
        isinstance(row, (list, tuple)) and len(row) == len(names) for row in source
    ):
        return from_rows(source, names, "The list")
    raise InputError(
        f"Cannot read triples from this {type(source).__name__}. Give a file, a DataFrame, an "
        f"array or a list of ({', '.join(names)})."
    )


def _from_tables(sources: Mapping[str, Source], reading: Reading) -> Parts:
    cuts, train = {}, None
    for split in (split for split in SPLITS if split in sources):
        table = tidy(_table(sources[split], reading, 3))
        layout = decide(table, reading, train=train)
        cuts[split] = cut(layout, reading, 0, False) if layout else Cut.empty(table)
        if split == "train":
            train = layout
            if not len(cuts[split].table.codes):
                raise InputError(f"{table.source} holds no triples.")
    settle_numbers([part.table for part in cuts.values()], reading.whole_numbers)
    return _numbered(cuts, merge=len(cuts) > 1 or bool(reading.whole_numbers))


def _numbered(cuts: dict[str, Cut], merge: bool) -> Parts:
    """Numbers entities and relations in the order in which the facts first have them."""
    tables = [part.table for part in cuts.values()]
    words = tables[0].words
    merged = np.arange(len(words), dtype=np.int32)
    if merge:
        merged, words = merge_words(word for table in tables for word in table.words)
    common = dict(zip(cuts, np.split(merged, np.cumsum([len(table.words) for table in tables]))))
    facts = {split: common[split][part.table.codes] for split, part in cuts.items()}
    entities = pd.unique(np.concatenate([codes[:, ::2].ravel() for codes in facts.values()]))
    relations = pd.unique(np.concatenate([codes[:, 1] for codes in facts.values()]))
    entity, relation = np.full((2, len(words)), -1)
    entity[entities], relation[relations] = np.arange(len(entities)), np.arange(len(relations))

    def ids(codes: np.ndarray) -> Tensor:
        rows = entity[codes]
        rows[:, 1] = relation[codes[:, 1]]
        return torch.from_numpy(rows).long()

    def described(kind: str) -> tuple[np.ndarray, np.ndarray]:
        pairs = np.concatenate([common[split][getattr(cuts[split], kind)] for split in cuts])
        pairs = pairs[entity[pairs[:, 0]] >= 0]
        return entity[pairs[:, 0]], words[pairs[:, 1]]

    parts = Parts(
        {split: ids(codes) for split, codes in facts.items()},
        list(words[entities]),
        list(words[relations]),
        left_out=sum((Counter(table.left_out) for table in tables), Counter()),
        reading={"tables": [part.report for part in cuts.values() if part.report]},
    )
    for split, part in cuts.items():
        if part.table.false is not None:
            rows = ids(common[split][part.table.false.codes])
            parts.false[split] = rows[(rows >= 0).all(dim=1)]
            parts.left_out["unknown_false"] += len(rows) - len(parts.false[split])
    owners, labels = described("labels")
    if len(owners):
        first = np.unique(owners, return_index=True)[1]
        shown = words[entities]
        shown[owners[first]] = labels[first]
        parts.attributes["entity_labels"] = list(shown)
    owners, types = described("types")
    if len(owners):
        parts.attributes |= type_attributes(owners, types, len(entities))
    return parts
