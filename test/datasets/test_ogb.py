"""On small files in OGB's layout. The real archives are too large for a test."""

import importlib.util
import shutil
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from cases import Lookup, random_model

import kgc_pyg
from kgc_pyg.datasets import OGBLBioKG, OGBLWikiKG2
from kgc_pyg.datasets.ogb import import_ogb

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("ogb"), reason="needs the [ogb] extra")
SIZES = {"protein": 12, "drug": 8}
KINDS = [("drug", "treats", "protein"), ("protein", "binds", "protein")]


def csv(path, rows, header=False):
    path.parent.mkdir(parents=True, exist_ok=True)
    pd.DataFrame(rows).to_csv(f"{path}.csv.gz", index=False, header=header)


def edges(folder, part, rows):
    csv(folder / "edge", np.stack([part["head"][rows], part["tail"][rows]], axis=1))
    csv(folder / "edge_reltype", part["relation"][rows])
    csv(folder / "num-edge-list", [len(part["head"][rows])])


@pytest.fixture(params=[OGBLBioKG, OGBLWikiKG2])
def dataset(request, tmp_path, monkeypatch):
    cls, rng = request.param, np.random.default_rng(0)
    typed, top = cls is OGBLBioKG, tmp_path / "source" / request.param.archive
    splits = {}
    for split, size in (("train", 80), ("valid", 10), ("test", 14)):
        part = splits[split] = {"relation": np.arange(size) % 2}
        for end, place in (("head", 0), ("tail", 2)):
            types = [KINDS[r][place] for r in part["relation"]]
            limit = np.array([SIZES[kind] if typed else 20 for kind in types])
            part[end] = rng.integers(limit)
            if typed:
                part[f"{end}_type"] = types
            if split != "train":
                part[f"{end}_neg"] = rng.integers(limit[:, None], size=(size, 15))
        folder = top / "split" / ("random" if typed else "time")
        folder.mkdir(parents=True, exist_ok=True)
        torch.save(part, folder / f"{split}.pt")
    if typed:
        csv(top / "raw/num-node-dict", [SIZES], header=True)
        csv(top / "raw/triplet-type-list", KINDS)
        for r, kind in enumerate(KINDS):
            edges(top / "raw/relations" / "___".join(kind), splits["train"], slice(r, None, 2))
        csv(
            top / "mapping/relidx2relname",
            {"rel idx": [0, 1], "rel name": ["treats", "binds"]},
            True,
        )
    else:
        csv(top / "raw/num-node-list", [20])
        edges(top / "raw", splits["train"], slice(None))
    (top / "RELEASE_v1.txt").touch()
    shutil.make_archive(str(tmp_path / "mirror" / cls.name / cls.archive), "zip", top.parent)
    monkeypatch.setenv("KGC_PYG_MIRROR", str(tmp_path / "mirror"))
    cls(tmp_path / "root")
    return cls(tmp_path / "root")[0], splits["test"], cls.name  # the second time, from the cache


@pytest.mark.parametrize("kind", ["many ties", "optice"])
def test_metrics_equal_ogbs_evaluator(dataset, kind):
    graph, test, name = dataset
    model = Lookup(torch.randint(3, (20, 2, 20)).float())
    model = model if kind == "many ties" else random_model((kind, {}, False), graph)

    def index(end, key):
        prefixes = [f"{kind}:" for kind in test.get(f"{end}_type", [])] or [""] * 14
        rows = zip(prefixes, test[key].reshape(14, -1))
        return torch.tensor([[graph.entity_names.index(f"{p}{i}") for i in row] for p, row in rows])

    head, tail = index("head", "head"), index("tail", "tail")
    rel = torch.tensor(test["relation"])[:, None]
    with torch.no_grad():
        rivals = (
            model(head, rel, index("tail", "tail_neg")),
            model(index("head", "head_neg"), rel, tail),
        )
        scores = {
            "y_pred_pos": model(head, rel, tail)[:, 0].repeat(2),
            "y_pred_neg": torch.cat(rivals),
        }
    theirs = import_ogb().Evaluator(name).eval(scores)
    ours = kgc_pyg.evaluate(model, graph)
    for key in ("mrr", "hits@1", "hits@3", "hits@10"):
        assert ours[key] == pytest.approx(theirs[f"{key}_list"].mean().item())


def test_a_run_keeps_the_candidate_lists_and_ogb_checks_no_version(dataset, tmp_path):
    graph, _, name = dataset
    run = kgc_pyg.train(graph, settings={"steps": 3}, out=tmp_path / "run", progress=False)
    assert kgc_pyg.load(tmp_path / "run").evaluate() == pytest.approx(run.metrics["test"])
    assert run.metrics["test"]["mr"] <= 16
    assert sys.modules["ogb.version"].check_outdated is None
    if name == "ogbl-biokg":
        assert graph.node_type.tolist() == [0] * 8 + [1] * 12
        assert graph.relation_names == ["treats", "binds"]
