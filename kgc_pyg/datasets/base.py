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
        pre_transform: Applied to the graph once, after reading.
        force_reload: Taken as in PyG. No processed copy is kept, so every load is a fresh one.
    """

    name: str

    def __init__(
        self,
        root: str | os.PathLike | None = None,
        transform: Callable | None = None,
        pre_transform: Callable | None = None,
        force_reload: bool = False,
    ) -> None:
        root = str(default_root() if root is None else root)
        super().__init__(root, transform, pre_transform, log=False, force_reload=force_reload)
        graph = self.read()
        graph.dataset = self.name.lower()
        if pre_transform is not None:
            graph = pre_transform(graph)
        self.data, self.slices = self.collate([graph])

    @property
    def folder(self) -> str:
        """Where the files lie, under `root` and under a mirror."""
        return self.name

    @property
    def raw_dir(self) -> str:
        return os.path.join(self.root, self.folder, "raw")

    @property
    def num_relations(self) -> int:
        return self.get(0).num_relations

    def read(self) -> KnowledgeGraph:
        raise NotImplementedError
