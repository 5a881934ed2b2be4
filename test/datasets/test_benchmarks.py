import os
import shutil
from pathlib import Path

import pytest
import torch
from torch_geometric.datasets import FB15k_237, WordNet18RR

import kgc_pyg
from kgc_pyg.datasets import DATASETS, Demo
from kgc_pyg.transforms import drop_probabilities

SIZES = {
    "fb15k-237": (14541, 237, 272115, 17535, 20466),
    "wn18rr": (40943, 11, 86835, 3034, 3134),
    "wn18": (40943, 18, 141442, 5000, 5000),
    "umls": (135, 46, 5216, 652, 661),
    "codex-m": (17050, 51, 185584, 10310, 10311),
}


@pytest.mark.parametrize("name", SIZES)
def test_sizes_are_the_published_ones(benchmark_graph, name):
    report = kgc_pyg.inspect(benchmark_graph(name))
    keys = "entities", "relations", "train", "valid", "test"
    assert tuple(report[key] for key in keys) == SIZES[name]


@pytest.mark.parametrize(("name", "cls"), [("fb15k-237", FB15k_237), ("wn18rr", WordNet18RR)])
def test_ids_equal_pygs_and_its_objects_can_be_read(benchmark_graph, tmp_path, name, cls):
    ours = benchmark_graph(name)
    raw = os.path.join(os.environ["KGC_PYG_ROOT"], DATASETS[name].name, "raw")
    shutil.copytree(raw, tmp_path / "raw")
    theirs = kgc_pyg.read(cls(str(tmp_path)))
    assert (theirs.num_nodes, theirs.num_relations) == (ours.num_nodes, ours.num_relations)
    for split in ("train", "valid", "test"):
        assert torch.equal(theirs.rows(split).unique(dim=0), ours.rows(split).unique(dim=0))


def test_wn18rr_has_entities_that_training_never_sees(benchmark_graph):
    graph = benchmark_graph("wn18rr")
    report = kgc_pyg.inspect(graph)
    assert (report["unseen_test"], report["unseen_entities"]) == (210, 384)
    probability = drop_probabilities(graph.edge_index.flatten().bincount(minlength=40943))
    assert probability.sum().item() == pytest.approx(1) and (probability == 0).sum() == 384


def test_labels_and_false_triples(benchmark_graph):
    graph = benchmark_graph("fb15k-237")
    assert graph.entity_labels[graph.entity_names.index("/m/0100mt")] == "El Paso"
    assert benchmark_graph("codex-m").test_negatives.shape == (10311, 3)


@pytest.mark.parametrize("name", ["fb237_v1", "wn18rr_v2"])
def test_an_inductive_split_asks_both_held_out_files_about_other_entities(benchmark_graph, name):
    seen, unseen = benchmark_graph(name), benchmark_graph(f"{name}_ind")
    raw = Path(DATASETS[f"{name}_ind"]().raw_dir)
    lines = {file.stem: file.read_text().count("\n") for file in raw.iterdir()}
    assert unseen.num_edges == lines["train"] and len(unseen.valid_triples) == 0
    assert len(unseen.test_triples) == lines["valid"] + lines["test"]
    assert len(seen.valid_triples) > 0
    assert set(unseen.entity_names).isdisjoint(seen.entity_names)
    assert set(unseen.relation_names) <= set(seen.relation_names)


def test_pre_transform_runs_once_and_transform_on_each_access():
    calls = []

    def mark(name):
        return lambda graph: calls.append(name) or graph.update({name: True})

    dataset = Demo(None, mark("each"), mark("once"), force_reload=True)
    assert dataset[0].once and dataset[0].each
    assert calls == ["once", "each", "each"]
