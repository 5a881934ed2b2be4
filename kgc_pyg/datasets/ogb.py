"""OGB's two knowledge graphs, read through ogb's own loader."""

import contextlib
import shutil
import sys
import tempfile
import zipfile
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from kgc_pyg.data import KnowledgeGraph
from kgc_pyg.data.graph import SPLITS
from kgc_pyg.datasets.base import KnowledgeGraphDataset
from kgc_pyg.datasets.download import cannot_fetch, mirrored, transfer
from kgc_pyg.errors import InputError

_ARCHIVES = "https://snap.stanford.edu/ogb/data/linkproppred"


def import_ogb() -> ModuleType:
    """`ogb.linkproppred`, without the version check that importing ogb sends over the network."""
    hidden = "outdated" not in sys.modules
    if hidden:
        sys.modules["outdated"] = None  # type: ignore[assignment]
    try:
        import ogb.linkproppred
    except ImportError:
        raise InputError("OGB's data sets need ogb: pip install ogb") from None
    finally:
        if hidden:
            del sys.modules["outdated"]
    return ogb.linkproppred


def _numpy_globals() -> list[Any]:
    """What the split files' pickles may name: arrays, under NumPy 1's and NumPy 2's paths."""
    rebuild, scalar = np.zeros(0).__reduce__()[0], np.int64(0).__reduce__()[0]
    paths = [
        (function, f"numpy.{package}.multiarray.{name}")
        for function, name in ((rebuild, "_reconstruct"), (scalar, "scalar"))
        for package in ("core", "_core")
    ]
    kinds = {type(np.dtype(kind)) for kind in ("int64", "int32", "float64", "str", "object")}
    return [*paths, np.ndarray, np.dtype, *kinds]


def _narrowed(split: dict[str, Any]) -> dict[str, Any]:
    for key in split.keys() - {"head_type", "tail_type"}:
        split[key] = torch.as_tensor(split[key]).int()
    return split


class OGBDataset(KnowledgeGraphDataset):
    """Held-out triples are ranked against OGB's fixed lists of candidates."""

    archive: str

    @property
    def raw_dir(self) -> str:
        return str(Path(self.root, self.name.replace("-", "_")))  # where ogb itself keeps it

    def _download_archive(self) -> None:
        # ogb would ask on standard input, and use plain HTTP.
        folder = Path(self.raw_dir)
        if (folder / "RELEASE_v1.txt").exists():
            return
        if folder.exists():
            raise InputError(f"{folder} is not release 1 of {self.name}. Move it away.")
        source = mirrored(f"{self.name}/{self.archive}.zip") or f"{_ARCHIVES}/{self.archive}.zip"
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as work:
            try:
                transfer(source, Path(work, "archive"))
                with zipfile.ZipFile(Path(work, "archive")) as archive:
                    archive.extractall(work)  # checks each member's CRC
                Path(work, self.archive, "RELEASE_v1.txt").stat()
            except (OSError, zipfile.BadZipFile) as error:
                raise cannot_fetch(source, error) from None
            shutil.move(Path(work, self.archive), folder)

    def load_splits(self) -> tuple[dict[str, Any], dict[str, dict[str, Any]]]:
        ogb = import_ogb()
        self._download_archive()

        class Loader(ogb.LinkPropPredDataset):  # type: ignore[name-defined]
            def pre_process(self) -> None:
                # ogb's own would cache the graph as a pickle that torch then refuses to load.
                from ogb.io.read_graph_raw import read_csv_graph_raw, read_csv_heterograph_raw

                reader = read_csv_heterograph_raw if self.is_hetero else read_csv_graph_raw
                extra = self.meta_info["additional edge files"].split(",")
                self.graph = reader(f"{self.root}/raw", additional_edge_files=extra)[0]

        with contextlib.redirect_stdout(sys.stderr):
            loader = Loader(self.name, self.root)
        sizes = {key: loader.graph.get(key) for key in ("num_nodes", "num_nodes_dict")}
        del loader.graph  # its edges are in the train split too
        folder = Path(loader.root, "split", loader.meta_info["split"])
        # Unpickling peaks at two to three times a file's arrays. So the files are read one by
        # one, the largest first, and each is halved to 32-bit ids before the next.
        files = sorted(folder.glob("*.pt"), key=lambda file: -file.stat().st_size)
        with torch.serialization.safe_globals(_numpy_globals()):
            if not {file.stem for file in files} >= set(SPLITS):
                return sizes, loader.get_edge_split()
            return sizes, {f.stem: _narrowed(torch.load(f)) for f in files if f.stem in SPLITS}

    def names(self, file: str, size: int, prefix: str = "") -> list[str]:
        """The names in one of OGB's mapping files, or else the numbers."""
        path = Path(self.raw_dir, "mapping", f"{file}.csv.gz")
        names = {str(i): str(i) for i in range(size)}
        if path.exists():
            names |= dict(pd.read_csv(path, dtype=str, na_filter=False).iloc[:, :2].to_numpy())
        return [prefix + names[str(i)] for i in range(size)]

    def assemble(
        self, splits: dict[str, dict[str, Any]], entities: list[str], relations: str, **extras: Any
    ) -> KnowledgeGraph:
        """`splits` may give a `head_start` and a `tail_start` to add to each triple's ids."""

        def ids(part: dict[str, Any], key: str) -> Tensor:
            start = torch.as_tensor(part.get(f"{key.removesuffix('_neg')}_start", 0)).int()
            values = torch.as_tensor(part.pop(key)).int()
            return values.add_(start.view(-1, 1) if values.dim() == 2 else start)

        rows = {}
        for split in SPLITS:
            part = splits[split]
            rows[split] = torch.stack(
                [ids(part, k) for k in ("head", "relation", "tail")], 1
            ).long()
            if split != "train":
                extras[f"{split}_rivals"] = torch.stack(
                    [ids(part, "tail_neg"), ids(part, "head_neg")]
                )
        size = max(int(part[:, 1].max()) for part in rows.values()) + 1
        return KnowledgeGraph.from_triples(rows, entities, self.names(relations, size), **extras)


class OGBLWikiKG2(OGBDataset):
    """ogbl-wikikg2 (Hu et al. 2020). This loader has not met the real files."""

    name = "ogbl-wikikg2"
    archive = "wikikg-v2"

    def read(self) -> KnowledgeGraph:
        graph, splits = self.load_splits()
        entities = self.names("nodeidx2entityid", graph["num_nodes"])
        return self.assemble(splits, entities, "reltype2relid")


class OGBLBioKG(OGBDataset):
    """ogbl-biokg (Hu et al. 2020). This loader has not met the real files.

    OGB numbers each type from 0. Here the types follow one another in alphabetical order, an
    entity is named `type:name`, and training draws on `node_type` for typed negatives.
    """

    name = "ogbl-biokg"
    archive = "biokg"

    def read(self) -> KnowledgeGraph:
        graph, splits = self.load_splits()
        sizes = dict(sorted(graph["num_nodes_dict"].items()))
        start = dict(zip(sizes, np.cumsum([0, *sizes.values()])))
        for part in splits.values():
            for end in ("head", "tail"):
                part[f"{end}_start"] = np.array([start[kind] for kind in part[f"{end}_type"]])
        entities = [
            name
            for kind, size in sizes.items()
            for name in self.names(f"{kind}_entidx2name", size, f"{kind}:")
        ]
        node_type = torch.repeat_interleave(torch.tensor(list(sizes.values())))
        return self.assemble(
            splits, entities, "relidx2relname", node_type=node_type, node_type_names=list(sizes)
        )
