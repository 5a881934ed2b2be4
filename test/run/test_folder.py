import json
import os
import shutil
import sys
from pathlib import Path

import pytest
import torch
from cases import VARIANTS, Lookup, random_graph, variant_id
from safetensors.torch import save

import kgc_pyg
from kgc_pyg import InputError
from kgc_pyg.nn import OpticE
from kgc_pyg.run import folder
from kgc_pyg.run.folder import files
from kgc_pyg.run.record import Record
from kgc_pyg.training import Trainer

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


@pytest.mark.parametrize("name", ["run.json", "checkpoint.safetensors"])
@pytest.mark.parametrize("content", [b'{"format_version": 1}', b"[1]", b"text", None])
def test_someone_elses_file_is_never_replaced(tmp_path, run, name, content):
    content = content or save({"weight": torch.ones(2)})
    (tmp_path / name).write_bytes(content)
    for options in ({}, {"overwrite": True}, {"resume": True}):
        with pytest.raises(InputError, match="not written by kgc_pyg"):
            train(tmp_path, **options)
    with pytest.raises(InputError, match="not written by kgc_pyg"):
        run.save(tmp_path, overwrite=True)
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {name: content}


def zero_the_tail(path):
    path.write_bytes(path.read_bytes()[:-40] + bytes(40))


@pytest.mark.parametrize("pattern", ["weights-*", "graph-*", "names-*", "run.json"])
def test_a_file_whose_tail_is_zeros_is_damaged_and_can_be_replaced(tmp_path, run, pattern):
    run.save(tmp_path)
    zero_the_tail(next(tmp_path.glob(pattern)))
    with pytest.raises(InputError, match="damaged"):
        kgc_pyg.load(tmp_path)
    run.save(tmp_path, overwrite=True)
    assert same_weights(run, kgc_pyg.load(tmp_path))


def stopped(monkeypatch, out, step, **options):
    """Trains for 24 steps, but presses Ctrl-C before one of them."""
    real = Trainer.step

    def interrupt(trainer, *args):
        if trainer.position.step == step:
            raise KeyboardInterrupt
        return real(trainer, *args)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Trainer, "step", interrupt)
        train(out, settings={"steps": 24}, **options)


def test_a_checkpoint_whose_tail_is_zeros_is_damaged(tmp_path, monkeypatch):
    stopped(monkeypatch, tmp_path, 2)
    zero_the_tail(tmp_path / "checkpoint.safetensors")
    with pytest.raises(InputError, match="damaged"):
        train(tmp_path, settings={"steps": 24}, resume=True)


def test_whatever_uses_an_unfinished_run_says_so(tmp_path, monkeypatch, caplog):
    stopped(monkeypatch, tmp_path / "a", 2)
    run = kgc_pyg.load(tmp_path / "a")
    assert "unfinished: its weights are those of step 2 of 24" in caplog.text
    assert "unfinished" in repr(run)
    kgc_pyg.ensemble([run, train(None)], out=tmp_path / "both")
    run.add_entities([("new", "r0", "e1")]).save(tmp_path / "larger")
    for name in ("both", "larger"):
        caplog.clear()
        kgc_pyg.load(tmp_path / name)
        assert "step 2 of 24" in caplog.text


@pytest.mark.parametrize("step", [1, 5], ids=["before a checkpoint", "after one"])
def test_an_interrupted_overwrite_goes_on_with_the_same_command(tmp_path, monkeypatch, step):
    old = train(tmp_path)
    stopped(monkeypatch, tmp_path, step, overwrite=True)
    assert same_weights(old, kgc_pyg.load(tmp_path))
    resumed = train(tmp_path, settings={"steps": 24}, overwrite=True, resume=True)
    assert resumed.record["start_step"] == step - 1
    assert same_weights(resumed, train(None, settings={"steps": 24}))


def test_overwriting_and_resuming_does_not_take_the_old_run_for_the_new(tmp_path):
    old = train(tmp_path, settings={"lr": 0.123})
    assert not same_weights(old, train(tmp_path, overwrite=True, resume=True))


def test_a_job_resumes_on_its_own_recipe_and_refuses_another(tmp_path, monkeypatch):
    stopped(monkeypatch, tmp_path, 2)
    for other in ({"settings": {"lr": 0.123}}, {"recipe": {"lr": 0.123}}):
        with pytest.raises(InputError, match="lr was .*, is 0.123"):
            kgc_pyg.train(GRAPH, out=tmp_path, resume=True, **other)
    with pytest.raises(InputError, match="another job"):
        kgc_pyg.train(GRAPH, out=tmp_path, resume=True, recipe="paper")
    with pytest.raises(InputError, match="other triples"):
        kgc_pyg.train(random_graph(seed=1), out=tmp_path, resume=True)
    resumed = kgc_pyg.train(GRAPH, out=tmp_path, resume=True, progress=False, device="cpu")
    whole = train(None, settings={"steps": 24})
    assert same_weights(resumed, whole)
    assert resumed.record["recipe_origins"] == whole.record["recipe_origins"]


@pytest.mark.parametrize(("name", "loss"), [("optice", 2.221140), ("reade", 1.385282)])
def test_an_unfinished_run_of_format_1_resumes_on_its_split_and_recipe(
    tmp_path, monkeypatch, name, loss
):
    """Version 0.1.0 wrote the fixtures at step 2 of 24, and itself went on to this last loss."""
    out = shutil.copytree(FIXTURES / f"format-1-unfinished-{name}", tmp_path / "run")
    before = kgc_pyg.load(out)
    options = {"seed": 3, "resume": True, "progress": False, "device": "cpu"}
    with monkeypatch.context() as patch:
        copies = snapshots(patch, out, tmp_path)
        run = kgc_pyg.train(FIXTURES / "format-1-unfinished.csv", name, out=out, **options)
    assert (run.record["start_step"], run.record["steps"]) == (2, 24)
    assert torch.equal(run.graph.test_triples, before.graph.test_triples)
    assert run.record["recipe"]["hidden_channels"] == 8
    assert run.history["loss"].iloc[-1] == pytest.approx(loss, abs=1e-3)
    # And it can be stopped once more.
    again = copies[len(copies) // 2]
    again = kgc_pyg.train(FIXTURES / "format-1-unfinished.csv", name, out=again, **options)
    assert again.record["start_step"] > 2 and same_weights(run, again)


@pytest.mark.parametrize("name", ["optice", "reade", "ensemble"])
def test_a_run_of_format_1_is_saved_again_whole(tmp_path, name):
    old = kgc_pyg.load(FIXTURES / f"format-1-{name}")
    old.save(tmp_path)
    assert kgc_pyg.load(tmp_path).evaluate() == pytest.approx(old.metrics["test"])


def test_the_record_is_the_contents_of_run_json(tmp_path):
    run = train(tmp_path, settings={"lr": 0.02})
    stored = json.loads((tmp_path / "run.json").read_text())
    assert run.record == stored == kgc_pyg.load(tmp_path).record
    assert set(stored) <= set(Record.__annotations__)


def test_loading_while_a_writer_replaces_the_run_gives_the_new_one(tmp_path, monkeypatch):
    train(tmp_path)
    new, read = train(None, seed=1), files.read_graph

    def replace_meanwhile(*args):
        graph = read(*args)
        monkeypatch.undo()
        new.save(tmp_path, overwrite=True)
        return graph

    monkeypatch.setattr(files, "read_graph", replace_meanwhile)
    assert same_weights(new, kgc_pyg.load(tmp_path))


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_no_file_stays_mapped_which_windows_could_not_delete(tmp_path, monkeypatch):
    stopped(monkeypatch, tmp_path, 2)
    kept = kgc_pyg.load(tmp_path), train(tmp_path, settings={"steps": 24}, resume=True)
    assert kept and str(tmp_path) not in Path("/proc/self/maps").read_text()
