import json
import re
from pathlib import Path

import pandas as pd
import pytest
import torch
from torch_geometric.nn import DistMult
from typer.testing import CliRunner

import kgc_pyg
from kgc_pyg import InputError
from kgc_pyg.cli import app
from kgc_pyg.data.vocabulary import Vocabulary
from kgc_pyg.run.folder.recorder import Recorder
from kgc_pyg.run.jobs.kept_split import with_kept_split
from kgc_pyg.training.models import MODELS

FIXTURES = Path(__file__).parents[1] / "fixtures"
SMALL = {"steps": 2, "hidden_channels": 32, "batch_size": 64}
STILL = {"steps": 1, "lr": 1e-12}


def train(*args, **options):
    return kgc_pyg.train(*args, progress=False, device="cpu", **options)


def facts(graph, split="all"):
    return [*Vocabulary(graph).frame(graph.rows(split)).itertuples(index=False, name=None)]


def held_out(graph):
    return {*facts(graph, "valid"), *facts(graph, "test")}


@pytest.fixture(scope="module")
def weeks(demo):
    """The second lacks an entity and a relation, has new ones, and comes in another order."""
    first = facts(demo)
    gone, relation = demo.entity_names[3], demo.relation_names[1]
    second = [x for x in first if gone not in x and x[1] != relation][::-1]
    second += [("Zed", r, t) for h, r, t in second if h == second[0][0]]
    second += [(h, "admires", "Zed") for h, _, _ in second[:40]]
    return kgc_pyg.read(first), kgc_pyg.read(second)


@pytest.mark.parametrize("name", MODELS)
def test_each_weight_follows_its_name(name, weeks, monkeypatch):
    monkeypatch.setattr("kgc_pyg.run.carrying._STEPS", 2)
    first, second = weeks
    old = train(first, name, settings=SMALL | {"reciprocal": True}, test=False)
    with torch.no_grad():
        for weight in old.model.parameters():
            weight.add_(0.01 * torch.randn_like(weight))
    new = train(second, start_from=old, settings=STILL, test=False)
    assert new.record["title"] == name
    for key, before in old.model.named_parameters():
        after, rows = new.model.get_parameter(key), []
        for graph in weeks:
            both = [(x, side) for side in (0, 1) for x in graph.relation_names]
            kinds = {first.num_nodes: graph.entity_names, 2 * first.num_relations: both}
            kinds[first.num_relations] = graph.relation_names
            rows.append(kinds[len(before)] if re.search("_emb|alpha|comp$", key) else None)
        if rows[0] is not None:
            shared = [x for x in rows[0] if x in rows[1]]
            before, after = (y[[*map(x.index, shared)]] for x, y in zip(rows, (before, after)))
        torch.testing.assert_close(after, before, msg=key)


def test_a_warm_start_learns_new_names_and_keeps_the_rest(run, weeks):
    new = train(weeks[1], start_from=run)
    cold = train(new.graph, "optice", recipe=new.record["recipe"])
    assert new.record["steps"] < run.record["steps"]
    assert new.metrics["test"]["mrr"] > cold.metrics["test"]["mrr"] + 0.05
    asked = new.predict(head=facts(weeks[1])[0][0], relation="admires", include_known=True)
    assert asked["tail"][0] == "Zed"
    before, now = set(facts(run.graph)), set(facts(weeks[1]))
    assert new.record["warm_start"] == {
        "added_facts": len(now - before),
        "removed_facts": len(before - now),
        **{f"{x}_{y}": 1 for x in ("added", "removed") for y in ("entities", "relations")},
        "full_recipe": {key: run.record["recipe"][key] for key in ("steps", "lr")},
    }


def test_a_strong_decay_lowers_a_warm_starts_rate(weeks):
    old = train(weeks[0], "optice", settings={**SMALL, "lr": 0.6, "weight_decay": 0.5})
    assert train(weeks[1], start_from=old).record["recipe"]["lr"] == 0.03 / 0.5


def test_a_chain_of_warm_starts_does_not_shrink(run):
    second = train(run.graph, start_from=run)
    assert train(run.graph, start_from=second).record["recipe"] == second.record["recipe"]


@pytest.mark.parametrize("options", [{}, {"seed": 5}, {"holdout": 0.3}])
def test_old_facts_keep_their_split(options, weeks):
    first, second = weeks[0], kgc_pyg.read(facts(weeks[1]), **options)
    graph = with_kept_split(second, first)
    assert sorted(facts(graph)) == sorted(facts(second))
    assert not held_out(graph) & set(facts(first, "train"))
    assert not set(facts(graph, "test")) & set(facts(first, "valid"))
    assert len(graph.test_triples) > 0.5 * len(first.test_triples)


def test_a_sources_own_split_only_loses_facts_to_training(demo):
    old = kgc_pyg.read(facts(demo), seed=1, holdout=0.3)
    names = demo.entity_names, demo.relation_names
    splits = {x: demo.rows(x) for x in ("train", "valid", "test")}
    rivals = demo.test_triples[:, :1].expand(2, -1, 3)
    given = kgc_pyg.KnowledgeGraph.from_triples(splits, *names, test_rivals=rivals)
    graph = with_kept_split(given, old)
    assert facts(graph, "test") == [x for x in facts(demo, "test") if x in facts(old, "test")]
    assert set(facts(graph, "valid")) == set(facts(demo, "valid")) & held_out(old)
    assert torch.equal(graph.test_rivals[0, :, 0], graph.test_triples[:, 0])


def test_the_mirror_of_a_learnt_fact_is_not_held_out():
    pairs = [(f"p{i}", "knows", f"p{(i + j) % 60}") for i in range(60) for j in (1, 2, 3)]
    both = kgc_pyg.read([*pairs, *(x[::-1] for x in pairs)], holdout=0.2)
    assert held_out(both)
    assert not held_out(with_kept_split(both, kgc_pyg.read(pairs, holdout=0)))


def test_a_learnt_fact_that_leaves_and_returns_is_not_held_out(demo, tmp_path):
    first = train(kgc_pyg.read(facts(demo), holdout=0), "distmult", settings=SMALL)
    third = kgc_pyg.read(facts(demo))
    train(kgc_pyg.read(facts(third, "train")), start_from=first, out=tmp_path / "second")
    assert not held_out(train(third, start_from=tmp_path / "second").graph)


def test_evidence_goes_on_and_a_stopped_job_resumes(run, weeks, tmp_path, monkeypatch):
    old = train(run.graph, start_from=run, evidence=True)
    job = {"start_from": old, "settings": {"steps": 12}}
    whole = train(weeks[1], **job)
    assert whole.record["stages"] == ["embedding", "evidence"]

    def stop(self, checkpoint, write=Recorder.checkpoint):
        write(self, checkpoint)
        if checkpoint.position["step"] > 4:
            raise KeyboardInterrupt

    job["out"] = tmp_path / "new"
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Recorder, "checkpoint", stop)
        train(weeks[1], **job)
    with pytest.raises(InputError, match="start_from was"):
        train(weeks[1], out=job["out"], resume=True)
    resumed = train(weeks[1], **job, resume=True)
    assert resumed.record["start_step"] > 4
    assert resumed.metrics == whole.metrics
    assert train(weeks[1], **job, resume=True, overwrite=True).record["start_step"] == 12


def test_a_rules_run_goes_on(weeks):
    old = train(weeks[0], "rules", max_minutes=0.05)
    new = train(weeks[1], start_from=old)
    assert new.record["stages"] == ["rules"]
    assert new.metrics["test"]["mrr"] > new.record["baseline"]["test"]["mrr"] + 0.1


@pytest.mark.parametrize("name", ["optice", "reade", "unfinished-optice"])
def test_a_run_of_format_1_goes_on(name):
    old = kgc_pyg.load(FIXTURES / f"format-1-{name}")
    rows = facts(old.graph)
    graph = kgc_pyg.read([*rows[::-1], ("Zed", *rows[0][1:])])
    new = train(graph, start_from=FIXTURES / f"format-1-{name}", settings=STILL)
    assert not held_out(new.graph) & set(facts(old.graph, "train"))
    pd.testing.assert_frame_equal(new.embeddings().loc[old.graph.entity_names], old.embeddings())


def test_an_own_class_needs_an_instance_of_the_new_size(weeks):
    class Mine(DistMult):
        pass

    first, second = (Mine(x.num_nodes, x.num_relations, 16) for x in weeks)
    old = train(weeks[0], first, settings={"steps": 3})
    with pytest.raises(InputError, match="instance"):
        train(weeks[1], start_from=old)
    new = train(weeks[1], second, start_from=old, settings=STILL)
    name = weeks[1].entity_names[0]
    pd.testing.assert_series_equal(new.embeddings().loc[name], old.embeddings().loc[name])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "complex"}, "model is optice"),
        ({"recipe": "paper"}, "keeps the earlier run's recipe"),
        ({"settings": {"hidden_channels": 8}}, "keeps the model's sizes"),
        ({"start_from": FIXTURES / "format-1-ensemble"}, "each member"),
        ({"start_from": FIXTURES}, "holds no saved run"),
        ({"graph": [("a", "b", "c")]}, "knows none of this graph's entities"),
    ],
)
def test_what_cannot_be_started_from_is_refused(options, message, run, tmp_path):
    with pytest.raises(InputError, match=message):
        train(**{"graph": run.graph, "start_from": run, "out": tmp_path / "new", **options})
    assert not (tmp_path / "new").exists()


def test_the_command_can_replace_the_run_that_it_starts_from(run, weeks, tmp_path):
    run.save(folder := tmp_path / "run")
    pd.DataFrame(facts(weeks[1]), columns=["head", "relation", "tail"]).to_csv(
        file := tmp_path / "new.csv", index=False
    )
    line = ["train", file, "--start-from", folder, "--out", folder, "--overwrite", "--json"]
    result = CliRunner().invoke(app, [*map(str, line)], catch_exceptions=False)
    assert json.loads(result.stdout)["warm_start"]["added_entities"] == 1
    assert "Zed" in kgc_pyg.load(folder).graph.entity_names
