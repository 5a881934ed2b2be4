"""Benchmarks, each a PyG `InMemoryDataset` that holds one `KnowledgeGraph`."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from kgc_pyg.data import KnowledgeGraph, read
from kgc_pyg.datasets.base import KnowledgeGraphDataset
from kgc_pyg.datasets.benchmarks import UMLS, WN18, WN18RR, CoDExM, FB15k, FB15k237
from kgc_pyg.datasets.demo import Demo
from kgc_pyg.datasets.grail import FOLDERS, GraIL
from kgc_pyg.datasets.ogb import OGBLBioKG, OGBLWikiKG2
from kgc_pyg.errors import InputError, unknown

_CLASSES = Demo, FB15k237, WN18RR, UMLS, WN18, FB15k, CoDExM, OGBLBioKG, OGBLWikiKG2
DATASETS: dict[str, Callable[..., KnowledgeGraphDataset]] = {
    **{cls.name.lower(): cls for cls in _CLASSES},
    **{name: partial(GraIL, name=name) for name in FOLDERS},
}

__all__ = [
    "DATASETS",
    "UMLS",
    "WN18",
    "WN18RR",
    "CoDExM",
    "Demo",
    "FB15k",
    "FB15k237",
    "GraIL",
    "OGBLBioKG",
    "OGBLWikiKG2",
    "resolve",
]


def resolve(data: Any, **options: Any) -> KnowledgeGraph:
    """A data set by name, or anything that `kgc_pyg.read` takes, with its options.

    A file or a folder of splits that exists comes before a data set of the same name.
    """
    if isinstance(data, str) and os.sep not in data and not Path(data).is_file():
        own = Path(data).is_dir() and any(Path(data).glob("[Tt]rain*"))
        if data.lower() in DATASETS and not own:
            return DATASETS[data.lower()]()[0]
        if not Path(data).exists():
            raise InputError(
                f"There is no such file or folder. {unknown('data set', data, DATASETS)}"
            )
    return read(data, **options)
