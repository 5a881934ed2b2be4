"""The classic benchmarks. Their files are checked on every use."""

import json
import logging
import tempfile
from pathlib import Path

import pandas as pd
import torch

from kgc_pyg.data import KnowledgeGraph, read
from kgc_pyg.data.graph import SPLITS
from kgc_pyg.data.matching import renumbered
from kgc_pyg.data.readers import read_named
from kgc_pyg.data.readers.attributes import read_labels
from kgc_pyg.data.vocabulary import Vocabulary
from kgc_pyg.datasets.base import KnowledgeGraphDataset
from kgc_pyg.datasets.download import Remote, fetch, mirrored, transfer
from kgc_pyg.errors import InputError

GITHUB = "https://raw.githubusercontent.com"
_VILLMOW = f"{GITHUB}/villmow/datasets_knowledge_embedding/master"
_ROTATE = (
    f"{GITHUB}/DeepGraphLearning/KnowledgeGraphEmbedding/"
    "2e440e0f9c687314d5ff67ead68ce985dc446e3a/data"
)
_CODEX = f"{GITHUB}/tsafavi/codex/3132e426c2a6b643b70bad679905a3a6270be440/data/triples"
logger = logging.getLogger("kgc_pyg")


class Benchmark(KnowledgeGraphDataset):
    url: str  # with `{}` for a file's name
    checksums: dict[str, str]

    @property
    def raw_file_names(self) -> list[str]:
        return list(self.checksums)

    def file(self, name: str) -> Path:
        remote = Remote(self.url.format(name), self.checksums[name])
        return fetch(remote, Path(self.raw_dir, name), self.folder)

    def read(self) -> KnowledgeGraph:
        return read({split: self.file(f"{split}.txt") for split in SPLITS}, separator="\t")


class FB15k237(Benchmark):
    """FB15k-237 (Toutanova and Chen 2015), with PyG's ids and English Wikidata labels."""

    name = "FB15k-237"
    url = f"{_VILLMOW}/FB15k-237/{{}}"
    checksums = {
        "train.txt": "61099230e4439f90885ca9767739e31e8e32f54736fa1c35952b27997bc7c08a",
        "valid.txt": "749cbe9d923bac7b9354da5614ecfed2e0220256d442c3e04a6b303db1f273d9",
        "test.txt": "e2e35e8e6113de220140b6f44dc71a5207b0fc6872d575e874aefe13259b655b",
    }
    labels_checksum = "3216bbb83b2456488dbab38b0b5d5fe4bb95bdecd50c4c4e773afc97b28ee0c0"

    def read(self) -> KnowledgeGraph:
        graph = super().read()
        try:
            graph.entity_labels = read_labels(self._labels(graph.entity_names), graph.entity_names)
        except (InputError, OSError, ValueError, KeyError) as error:
            logger.warning("FB15k-237 loads without display labels. %s", error)
        return graph

    def _labels(self, names: list[str]) -> Path:
        """The public copy is a JSON file, from which `labels.tsv` is made and then checked."""
        target = Path(self.raw_dir, "labels.tsv")
        remote = Remote(str(target), self.labels_checksum)
        if remote.matches(target) or mirrored(self.name):
            return fetch(remote, target, self.name)
        with tempfile.TemporaryDirectory() as folder:
            made = Path(folder, "labels")
            transfer(self.url.format("entity2wikidata.json"), made)
            items = json.loads(made.read_bytes())
            rows = (f"{name}\t{items[name]['label']}\n" for name in sorted(items.keys() & names))
            made.write_bytes("".join(rows).encode())
            return fetch(Remote(str(made), self.labels_checksum), target, self.name)


class WN18RR(Benchmark):
    """WN18RR (Dettmers et al. 2018), with PyG's ids."""

    name = "WN18RR"
    url = f"{_VILLMOW}/WN18RR/original/{{}}"
    checksums = {
        "train.txt": "038612e783c215ee5f3ca9fbfca27b8d0739be1028fe4ee7c174aecf0b83d5df",
        "valid.txt": "453ce7202afa58094a04d2b1560ee2b02660f1c260b32ce6651c8ccedd1028ab",
        "test.txt": "0383bceaaa1096cf3c03ec021ed0048068e2355dbfc0239b292cefdac821cec5",
    }

    def read(self) -> KnowledgeGraph:
        # PyG numbers each file's heads before its tails, and the relations alphabetically.
        graph = super().read()
        ends = torch.cat([end for split in SPLITS for end in graph.triples(split)[::2]])
        names = [graph.entity_names[i] for i in pd.unique(ends.numpy()).tolist()]
        return renumbered(graph, names, sorted(graph.relation_names))


class UMLS(Benchmark):
    """UMLS (Kok and Domingos 2007), as Dettmers et al. 2018 split it."""

    name = "UMLS"
    url = f"{GITHUB}/TimDettmers/ConvE/f3c0eb286025410fa5b4c04696c918264163d0ca/umls.tar.gz"
    checksums = {
        "train.txt": "873ef4925516b83e7f6f8cc02b4be51d848828710a7f65a956f0ac4a9e452f35",
        "valid.txt": "025c98f8a4891e2a6582ec5b40ee0d904031edad9c52554522f4b7904820c98e",
        "test.txt": "a7eb529a3d2810fcc96341ccc97c625a5e202f8389673aa6bd317eeebbb79014",
    }


class WN18(Benchmark):
    """WN18 (Bordes et al. 2013)."""

    name = "WN18"
    url = f"{_ROTATE}/wn18/{{}}"
    checksums = {
        "train.txt": "24c9b02dc57d3ae8ca8467ce355995edee7be8eddc3bd070ee34d3c6fc3c95eb",
        "valid.txt": "13347bfb5e17d1cae003e0bfe29b4716d3ab748e8cfb6af997138d37da3a51dc",
        "test.txt": "d22c19d176d4ba6a6f0d0c6bfce39ab3c16e3b20e1df6f9efe0d9ed86542fa10",
    }


class FB15k(Benchmark):
    """FB15k (Bordes et al. 2013). This loader has not met the real files."""

    name = "FB15k"
    url = f"{_ROTATE}/FB15k/{{}}"
    checksums = {
        "train.txt": "git:de7b73e2a375b38236aa02bbcdca4c4b449b6e7d",
        "valid.txt": "git:cd5fd1b91300972f45b84b1d933a1259814417ef",
        "test.txt": "git:4f8c953905abea1d4d212ebc839dbe6c3c68e0b8",
    }


class CoDExM(Benchmark):
    """CoDEx-M (Safavi and Koutra 2020), with the false triples that its annotators checked."""

    name = "CoDEx-M"
    url = f"{_CODEX}/codex-m/{{}}"
    checksums = {
        "train.txt": "d99c3437ab51690391a26d96976adf6e5494dba7ef6902e77000551bfa566556",
        "valid.txt": "11c323096367354940846b9ed940c5dabddc1d20a70474222babe7e7fd28b28d",
        "test.txt": "0575ce05e4ce915e395bb4f708e8df9547989dd4c8c71407cbfd78c19daffcf7",
        "valid_negatives.txt": "454a4f66ae85495e6e7df0a9f591ed3b8b6efbbcca515414cb641a28625cbcb2",
        "test_negatives.txt": "7caaf71f7a85fbd915dce8199f5b1e1744ead58e0675549fcb01c60599944648",
    }

    def read(self) -> KnowledgeGraph:
        graph = super().read()
        for key in ("valid_negatives", "test_negatives"):
            graph[key] = Vocabulary(graph).triples(read_named(self.file(f"{key}.txt")))
        return graph
