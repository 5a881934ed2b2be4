import os
from collections.abc import Callable
from pathlib import Path

from torch_geometric.data import InMemoryDataset

from kgc_pyg.data import KnowledgeGraph


def default_root() -> Path:
    if root := os.environ.get("KGC_PYG_ROOT"):
        return Path(root).expanduser()
    from platformdirs import user_cache_path

    return user_cache_path("kgc_pyg")


class KnowledgeGraphDataset(InMemoryDataset):
    """One `KnowledgeGraph`, read from its raw files each time: that is quick, and needs no pickle.

    Args:
        root: The files are kept in `root/name/raw`. The default is `KGC_PYG_ROOT`, or else the
            user's cache folder.
        transform: Applied to the graph on each access.
    """

    name: str

    def __init__(
        self, root: str | os.PathLike | None = None, transform: Callable | None = None
    ) -> None:
        super().__init__(str(default_root() if root is None else root), transform, log=False)
        graph = self.read()
        graph.dataset = self.name.lower()
        self.data, self.slices = self.collate([graph])

    @property
    def raw_dir(self) -> str:
        return os.path.join(self.root, self.name, "raw")

    @property
    def num_relations(self) -> int:
        return self.get(0).num_relations

    def read(self) -> KnowledgeGraph:
        raise NotImplementedError
