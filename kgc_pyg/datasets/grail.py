"""GraIL's inductive splits."""

import os
from importlib.resources import files
from typing import Any

from kgc_pyg.data import KnowledgeGraph
from kgc_pyg.datasets.benchmarks import GITHUB, Benchmark
from kgc_pyg.errors import check_choice

_DATA = f"{GITHUB}/kkteru/grail/2a3dffa719518e7e6250e355a2fb37cd932de91e/data"


def _checksums() -> dict[str, dict[str, str]]:
    folders: dict[str, dict[str, str]] = {}
    for line in files("kgc_pyg.datasets").joinpath("grail.sha256").read_text().splitlines():
        checksum, path = line.split()
        folder, file = path.split("/")
        folders.setdefault(folder, {})[file] = checksum
    return folders


_CHECKSUMS = _checksums()
FOLDERS = {folder.lower(): folder for folder in _CHECKSUMS}


class GraIL(Benchmark):
    """An inductive split of FB15k-237 or WN18RR (Teru et al. 2020).

    A model learns from `NAME` and is measured on `NAME_ind`, which has other entities. There,
    `train.txt` gives the facts, and `valid.txt` and `test.txt` together are the test split.

    Args:
        name: `fb237_v1` to `fb237_v4` or `wn18rr_v1` to `wn18rr_v4`, with or without `_ind`.
    """

    def __init__(
        self, root: str | os.PathLike | None = None, name: str = "fb237_v1", **options: Any
    ) -> None:
        check_choice("GraIL split", name.lower(), FOLDERS)
        self.name = FOLDERS[name.lower()]
        self.url = f"{_DATA}/{self.name}/{{}}"
        self.checksums = _CHECKSUMS[self.name]
        super().__init__(root, **options)

    @property
    def folder(self) -> str:
        return f"GraIL/{self.name}"

    def read(self) -> KnowledgeGraph:
        graph = super().read()
        if self.name.endswith("_ind"):
            graph.test_triples = graph.rows("all")[graph.num_edges :].clone()
            graph.valid_triples = graph.valid_triples[:0]
        return graph
