import json
import os
import shutil
from pathlib import Path

import pytest
import torch
from cases import VARIANTS, Lookup, random_graph, variant_id

import kgc_pyg
from kgc_pyg import InputError
from kgc_pyg.nn import OpticE
from kgc_pyg.run import folder

GRAPH = random_graph()
FIXTURES = Path(__file__).parents[1] / "fixtures"


def train(out, model="optice", settings=None, **options):
    settings = {"steps": 12, "hidden_channels": 6, "patience": 0, **(settings or {})}
    options = {"progress": False, "device": "cpu", **options}
    return kgc_pyg.train(GRAPH, model, settings=settings, out=out, **options)


def same_weights(first, second):
    a, b = first.model.state_dict(), second.model.state_dict()
    return a.keys() == b.keys() and all(torch.equal(a[key], b[key]) for key in a)


@pytest.mark.parametrize("variant", VARIANTS, ids=variant_id)
def test_a_moved_folder_stands_alone(variant, tmp_path):
    name, settings, reciprocal = variant
    run = train(tmp_path / "a", name, {**settings, "steps": 2, "reciprocal": reciprocal})
    loaded = kgc_pyg.load(shutil.move(tmp_path / "a", tmp_path / "b"))
    assert same_weights(run, loaded) and loaded.evaluate() == run.metrics["test"]
    assert loaded.predict(relation="r1", tail="e3").equals(run.predict(relation="r1", tail="e3"))
    assert {path.suffix for path in (tmp_path / "b").glob("[!.]*")} == {".json", ".safetensors"}


def test_a_folder_from_before_a_setting_existed_still_resumes(tmp_path):
    run = train(tmp_path)
    record = json.loads((tmp_path / "run.json").read_text())
    del record["recipe"]["mask_known"]
    (tmp_path / "run.json").write_text(json.dumps(record))
    assert same_weights(run, train(tmp_path, resume=True))


def test_a_built_model_is_saved_with_its_own_arguments(tmp_path):
    model = OpticE(30, 4, 5, margin=3.0, scale=2.0, modulation=0.9)
    kgc_pyg.train(GRAPH, model, settings={"steps": 2}, out=tmp_path, progress=False, device="cpu")
    loaded = kgc_pyg.load(tmp_path)
    assert torch.equal(loaded.model(*GRAPH.triples()), model(*GRAPH.triples()))
    assert loaded.record["recipe"]["margin"] == 3


def test_a_users_own_class_loads_into_an_instance(tmp_path):
    run = kgc_pyg.train(GRAPH, Lookup(torch.zeros(30, 4, 30)), settings={"steps": 2}, out=tmp_path)
    with pytest.raises(InputError, match="model=an_instance"):
        kgc_pyg.load(tmp_path)
    loaded = kgc_pyg.load(tmp_path, model=Lookup(torch.ones(30, 4, 30)))
    assert torch.equal(loaded.model.scores, run.model.scores.cpu())


def test_nothing_is_overwritten_unasked(tmp_path):
    first = train(tmp_path / "run")
    with pytest.raises(InputError, match="already holds a run"):
        train(tmp_path / "run", seed=1)
    with pytest.raises(InputError, match="seed was 0, is 1"):
        train(tmp_path / "run", seed=1, resume=True)
    with pytest.raises(InputError, match="other files"):
        train(tmp_path, overwrite=True)
    with folder.locked(tmp_path / "run"), pytest.raises(InputError, match="Another process"):
        train(tmp_path / "run", overwrite=True)
    assert same_weights(first, kgc_pyg.load(tmp_path / "run"))

    (tmp_path / "run" / "notes.txt").write_text("mine")
    second = train(tmp_path / "run", seed=1, overwrite=True)
    assert same_weights(second, kgc_pyg.load(tmp_path / "run"))
    assert len(list((tmp_path / "run").glob("[!.]*"))) == 5  # the notes, and one run's four files


def snapshots(monkeypatch, source, target):
    """Copies the folder before and after every rename: each state that a kill could leave."""
    copies, replace = [], os.replace

    def copy():
        copies.append(shutil.copytree(source, target / str(len(copies))))

    monkeypatch.setattr(os, "replace", lambda *paths: (copy(), replace(*paths), copy()))
    return copies


@pytest.mark.parametrize(("name", "settings"), [("optice", {"sparse": True}), ("reade", {})])
def test_killed_at_any_moment_a_run_resumes_to_the_same_weights(
    tmp_path, monkeypatch, name, settings
):
    settings = {"steps": 5, "negatives": 8, "batch_size": 64, **settings}
    with monkeypatch.context() as patch:
        copies = snapshots(patch, tmp_path / "run", tmp_path)
        whole = train(tmp_path / "run", name, settings)
    starts, was_saved = [], False
    for copy in copies:
        was_saved |= (copy / "run.json").exists()
        if was_saved:
            assert len(kgc_pyg.load(copy).predict("e0", "r0", k=1)) == 1
        resumed = train(copy, name, settings, resume=True)
        assert same_weights(whole, resumed) and same_weights(whole, kgc_pyg.load(copy))
        starts.append(resumed.record["start_step"])
    assert set(starts) == {0, 1, 2, 3, 4, 5}


def test_a_run_that_is_being_replaced_stays_until_the_new_one_is_whole(tmp_path, monkeypatch):
    old = train(tmp_path / "run")
    with monkeypatch.context() as patch:
        copies = snapshots(patch, tmp_path / "run", tmp_path)
        new = train(tmp_path / "run", settings={"steps": 3}, overwrite=True)
    assert all(same_weights(old, kgc_pyg.load(copy)) for copy in copies[:-1])
    assert same_weights(new, kgc_pyg.load(copies[-1]))
    assert same_weights(new, train(copies[2], settings={"steps": 3}, resume=True))


def test_checkpoints_are_at_most_a_tenth_of_the_run_apart(tmp_path):
    steps = [0, *train(tmp_path, settings={"steps": 100}).history["step"]]
    assert max(b - a for a, b in zip(steps, steps[1:])) <= 10 and steps[-1] == 100


def test_a_damaged_or_newer_folder_gets_a_message(tmp_path):
    train(tmp_path)
    record = json.loads((tmp_path / "run.json").read_text())
    (tmp_path / record["files"]["weights"]).write_bytes(b"cut short")
    with pytest.raises(InputError, match="damaged"):
        kgc_pyg.load(tmp_path)
    (tmp_path / "run.json").write_text(json.dumps({**record, "format_version": 99}))
    with pytest.raises(InputError, match="Upgrade"):
        kgc_pyg.load(tmp_path)


@pytest.mark.parametrize("name", ["optice", "reade"])
def test_a_stored_run_of_format_1_opens_whole(name):
    """The fixtures were written by version 0.1.0, and must never be written again."""
    run = kgc_pyg.load(FIXTURES / f"format-1-{name}")
    assert run.evaluate() == pytest.approx(run.metrics["test"])
    assert run.metrics["test"]["mrr"] > 0.4 and len(run.history) == 12
    assert "calibration" in run.record
    options = {"candidates": ["Japan", "Norway"], "include_known": True, "labels": True}
    answer = run.predict("Oslo", "city in", probability=True, **options)
    assert answer["tail_label"][0] == "NORWAY" and 0 < answer["probability"][0] < 1
