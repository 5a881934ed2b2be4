import copy
import json
import time

import pandas as pd
import pytest
import torch
from cases import Lookup, graph_of, random_graph

import kgc_pyg
from kgc_pyg import InputError
from kgc_pyg.datasets.demo import family_trees
from kgc_pyg.evaluation import TIE_RULES, sweep
from kgc_pyg.evaluation.evaluator import Evaluator
from kgc_pyg.evidence import fitting
from kgc_pyg.evidence.budget import Budget
from kgc_pyg.evidence.network import Network, fit
from kgc_pyg.run.stages import EvidenceStage, scorers, scoring

QUICK = {"settings": {"steps": 30, "hidden_channels": 16}, "progress": False, "device": "cpu"}


def noisy_families():
    """The demo with a fifth of its facts gone and some noise, so that no ranker is perfect."""
    facts = [fact for i, fact in enumerate(family_trees()) if i * 7919 % 5]
    people = sorted({head for head, relation, _ in facts if relation == "lives in"})
    return facts + [(x, "knows", people[(i * i + 3) % len(people)]) for i, x in enumerate(people)]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    out = tmp_path_factory.mktemp("evidence") / "run"
    kgc_pyg.train(noisy_families(), out=out, **QUICK)
    return out


@pytest.fixture
def run(folder):
    return kgc_pyg.load(folder)


@pytest.fixture(scope="module")
def rules_run():
    return kgc_pyg.train(family_trees(), "rules", progress=False)


def named(run, split):
    return run.vocabulary.frame(run.graph.rows(split))


def test_the_default_is_optice_with_evidence_and_beats_it_alone(run):
    alone = kgc_pyg.evaluate(run.model, run.graph)
    assert run.record["title"] == "optice + evidence"
    assert run.record["without_evidence"]["test"]["mrr"] == alone["mrr"]
    assert run.metrics["test"]["mrr"] > alone["mrr"] + 0.2
    assert run.evaluate() == run.metrics["test"] and run.evaluate("valid") == run.metrics["valid"]


def test_a_named_model_has_no_evidence_unless_it_is_asked_for():
    graph = random_graph()
    assert kgc_pyg.train(graph, "optice", **QUICK).record["stages"] == ["embedding"]
    assert kgc_pyg.train(graph, evidence=False, **QUICK).record["stages"] == ["embedding"]
    assert "evidence" in kgc_pyg.train(graph, "complex", evidence=True, **QUICK).record


@pytest.mark.parametrize("kind", ["evidence", "rules"])
def test_ranks_equal_a_plain_sort_of_predicts_scores(kind, run, rules_run, monkeypatch):
    monkeypatch.setattr(sweep, "BLOCK_CANDIDATES", 100)
    run = run if kind == "evidence" else rules_run
    graph, known = run.graph, set(named(run, "all").itertuples(index=False, name=None))
    facts = copy.copy(graph)
    facts.valid_triples = facts.test_triples = graph.test_triples[:0]
    above, tied = [], []
    for end in ("tail", "head"):
        queries = named(run, "test").assign(**{end: ""})
        answers = run.predict(queries=queries, k=graph.num_nodes, on=facts)
        for (_, found), asked in zip(answers.groupby("query"), named(run, "test").values):
            scores = {tuple(row[:3]): row[3] for row in found.values}
            rivals = [score for triple, score in scores.items() if triple not in known]
            above.append(sum(score > scores[tuple(asked)] for score in rivals))
            tied.append(rivals.count(scores[tuple(asked)]))
    best, ties = 1 + torch.tensor(above).double(), torch.tensor(tied)
    with scoring(run.stages):
        scorer = scorers(run.stages, graph, "train")[-1]
        found = {x: Evaluator(graph, scorer.device, x).ranks(scorer, "test") for x in TIE_RULES}
    for rule, share in (("optimistic", 0), ("mean", 0.5), ("pessimistic", 1)):
        assert found[rule].flatten().tolist() == (best + share * ties).tolist()
    assert (
        (found["optimistic"] <= found["random"]) & (found["random"] <= found["pessimistic"])
    ).all()


def test_every_way_of_scoring_agrees(run):
    everything = run.predict("Ada Berg", "lives in", k=999, include_known=True)
    assert len(everything) == run.graph.num_nodes - 1
    scored = run.score(everything[["head", "relation", "tail"]])
    assert list(scored["score"]) == pytest.approx(list(everything["score"]), abs=1e-3)
    new = everything[~scored["known"]].reset_index(drop=True)
    assert run.predict("Ada Berg", "lives in", k=5).equals(new[:5])
    chosen = list(new["tail"][[3, 200, 240]])
    assert list(run.predict("Ada Berg", "lives in", candidates=chosen)["tail"]) == chosen


def test_other_test_triples_change_nothing_that_is_fitted(run):
    graph = copy.copy(run.graph)
    graph.test_triples = graph.test_triples[:20].flip(1)
    other = kgc_pyg.train(graph, **QUICK)
    assert other.record["evidence"] == run.record["evidence"]
    for mine, theirs in zip(run.stages, other.stages):
        a, b = mine.tensors(run.graph), theirs.tensors(graph)
        assert a.keys() == b.keys() and all(torch.equal(a[key], b[key]) for key in a)


def test_validation_metrics_come_from_networks_that_did_not_see_the_query():
    """A ranker that has seen the answers to pure noise ranks them above chance."""
    graph = random_graph(60, 40, 1200)
    run = kgc_pyg.train(graph, **QUICK)
    chance = sum(1 / rank for rank in range(1, 61)) / 60
    assert run.metrics["valid"]["mrr"] < chance + 0.04


def test_the_recorded_validation_metrics_are_those_of_new_shortlists(monkeypatch):
    monkeypatch.setattr(fitting, "_VALIDATION_QUERIES", 100)  # of more, so that some are new
    run = kgc_pyg.train(noisy_families(), max_minutes=0.01, **QUICK)
    assert run.record["evidence"]["validation_queries"] == 100 and run.stages[-1].evidence.ranker
    assert run.metrics["valid"]["mrr"] == pytest.approx(run.evaluate("valid")["mrr"], abs=1e-6)


def test_a_network_that_is_short_of_time_takes_fewer_steps_down_to_a_rate_of_zero(monkeypatch):
    network, losses = Network(3, 1), []
    monkeypatch.setattr("time.perf_counter", lambda: len(losses))  # a second a step

    def loss(network, _):
        losses.append(network.last.bias.item())
        return network.last.bias.sum()

    fit(network, loss, 10, 2, steps=10_000, lr=0.01, seconds=200)
    # Under a constant gradient, Adam moves by about its rate.
    assert len(losses) == 200 and 0 < losses[-2] - losses[-1] < 0.0002


def test_entities_that_nothing_tells_apart_tie():
    twins = [(f"twin {i}", "lives in", "Oslo") for i in range(9)]
    run = kgc_pyg.train({"train": family_trees() + twins}, "rules", progress=False)
    scores = run.predict(relation="citizen of", tail="Norway", k=9)
    assert set(scores["head"]) == {x[0] for x in twins} and scores["score"].nunique() == 1


def test_a_missing_mirror_comes_first():
    facts = family_trees()
    gone = [("Ben Berg", "married to", "Ada Berg"), ("Cleo Fox", "child of", "Ada Fox")]
    run = kgc_pyg.train([fact for fact in facts if fact not in gone], **QUICK)
    for head, relation, tail in gone:
        best = run.predict(head, relation, k=1, probability=True, explain=True).iloc[0]
        assert best["tail"] == tail and best["probability"] > 0.9
        assert best["reasons"][0]["facts"][0][::2] == [tail, head]
    assert set(run.discover(k=2).iloc[:, :3].itertuples(index=False, name=None)) == set(gone)


def test_with_no_candidate_on_any_shortlist_the_run_answers_without_evidence(caplog):
    """Every score ties, and no path joins two pairs."""
    pairs = [(f"a{i}", "r", f"b{i}") for i in range(80)]
    graph = kgc_pyg.read(
        {"train": pairs, "valid": [(f"a{i}", "r", f"b{i + 1}") for i in range(40)]}
    )
    model = Lookup(torch.zeros(160, 1, 160)).requires_grad_(False)
    run = kgc_pyg.train(graph, model, evidence=True, progress=False)
    assert "without evidence" in caplog.text and not run.stages[-1].evidence.ranker


def test_with_too_little_to_fit_on_the_run_says_so_and_answers_without(caplog):
    run = kgc_pyg.train(random_graph(size=100), **QUICK)
    assert "without evidence" in caplog.text and run.record["title"] == "optice"
    assert run.metrics["test"] == kgc_pyg.evaluate(run.model, run.graph)
    assert "embeddings alone" in run.explain("e1", "r0", "e2")["rule"][0]


def test_evidence_is_dropped_where_the_model_alone_is_better(caplog):
    graph = random_graph()
    scores = torch.zeros(30, 4, 30).index_put(graph.triples("all"), torch.tensor(1.0))
    scores[graph.triples("valid")] = 2
    model = Lookup(scores).requires_grad_(False)
    run = kgc_pyg.train(graph, model, evidence=True, progress=False)
    assert "did not beat" in caplog.text and run.metrics["test"]["mrr"] == 1


def test_the_stage_gets_its_share_of_a_time_limit(monkeypatch):
    given = []

    def spy(graph, model, seconds, *rest):
        given.append(seconds)
        return fitting.fit_evidence(graph, model, 1e-3, *rest)

    monkeypatch.setattr("kgc_pyg.run.stages.evidence.fit_evidence", spy)
    run = kgc_pyg.train(random_graph(), max_minutes=0.02, **QUICK)
    model_seconds = run.history["seconds"].iloc[-1]
    assert given[0] == pytest.approx(max(1.2 - model_seconds, 0), abs=0.01)
    assert run.record["seconds"] > model_seconds


@pytest.mark.parametrize(("spent", "practises"), [(0, True), (300, False)])
def test_practice_gives_way_to_the_validation_split_when_time_is_short(
    monkeypatch, spent, practises
):
    budget = Budget(start=time.perf_counter() - spent, seconds=1000)
    monkeypatch.setattr(Budget, "of", lambda *_: budget)
    evidence = kgc_pyg.train(noisy_families(), **QUICK).stages[-1].evidence
    assert bool(evidence.practised) == practises and len(evidence.ranker)


def test_a_job_that_stops_in_the_evidence_resumes_to_the_same_run(run, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(EvidenceStage, "fit", lambda *_: (_ for _ in ()).throw(KeyboardInterrupt))
        with pytest.raises(KeyboardInterrupt):
            kgc_pyg.train(noisy_families(), out=tmp_path, **QUICK)
    assert "unfinished" in repr(kgc_pyg.load(tmp_path))
    with pytest.raises(InputError, match="another job"):
        kgc_pyg.train(noisy_families(), out=tmp_path, resume=True, evidence=False, **QUICK)
    resumed = kgc_pyg.train(noisy_families(), out=tmp_path, resume=True, **QUICK)
    assert resumed.metrics == run.metrics and resumed.record["start_step"] == 30


def test_the_folder_has_no_pickle_and_a_damaged_file_is_noticed(run, tmp_path):
    run.save(tmp_path)
    assert {path.suffix for path in tmp_path.glob("[!.]*")} == {".json", ".safetensors"}
    assert json.loads((tmp_path / "run.json").read_text())["format_version"] == 2
    asked = {"head": "Ada Berg", "relation": "knows", "probability": True, "explain": True}
    assert kgc_pyg.load(tmp_path).predict(**asked).equals(run.predict(**asked))
    path = next(tmp_path.glob("evidence-*"))
    path.write_bytes(path.read_bytes()[:-99] + bytes(99))
    with pytest.raises(InputError, match="damaged"):
        kgc_pyg.load(tmp_path)


def test_a_default_run_joins_an_ensemble_exports_and_plots(run, tmp_path):
    other = kgc_pyg.train(run.graph, "complex", **QUICK)
    kgc_pyg.ensemble([run, other], out=tmp_path / "both")
    both = kgc_pyg.load(tmp_path / "both")
    assert both.record["title"] == "ensemble of optice, complex + evidence"
    assert both.metrics["test"]["mrr"] > both.record["without_evidence"]["test"]["mrr"]
    assert [x.stem for x in run.export(tmp_path / "out")] == ["entities", "relations", "candidates"]
    assert len(kgc_pyg.plot.learning_curve(run).axes) == 2


@pytest.mark.parametrize("kind", ["evidence", "rules"])
def test_added_facts_count_as_evidence_at_once(kind, run, rules_run):
    run = run if kind == "evidence" else rules_run
    larger = run.add_entities([("Zed", "lives in", "Kyoto")])
    best = larger.predict("Zed", "citizen of", k=1, explain=True).iloc[0]
    assert best["tail"] == "Japan" and ["Zed", "lives in", "Kyoto"] in best["reasons"][0]["facts"]
    linked = larger.add_entities([("Ada Kim", "parent of", "Zed")])
    assert linked.graph.num_edges == run.graph.num_edges + 2
    assert "Ada Kim" in set(linked.predict("Zed", "child of", k=2)["tail"])
    with pytest.raises(InputError, match="already has every fact"):
        linked.add_entities([("Zed", "lives in", "Kyoto")])


def test_rules_answer_on_a_graph_of_other_entities(rules_run):
    facts = [(f"new {h}", r, f"new {t}") for h, r, t in family_trees(seed=5)]
    other = kgc_pyg.read(facts)
    assert rules_run.model is None and rules_run.evaluate(on=other)["mrr"] > 0.9
    person, _, city = next(fact for fact in facts if fact[1] == "lives in")
    country = next(t for h, r, t in facts if (h, r) == (city, "city in"))
    fewer = [fact for fact in facts if fact != (person, "citizen of", country)]
    best = rules_run.predict(person, "citizen of", k=1, on=fewer, probability=True).iloc[0]
    assert best["tail"] == country and best["probability"] > 0.5
    with pytest.raises(InputError, match="'likes'"):
        rules_run.predict("a", "likes", on=[("a", "likes", "b")])


def test_rules_take_no_recipe_and_work_on_a_tiny_graph():
    with pytest.raises(InputError, match="no --recipe"):
        kgc_pyg.train(random_graph(), "rules", settings={"steps": 3})
    run = kgc_pyg.train(graph_of([[0, 0, 1], [2, 0, 1], [3, 1, 4]]), "rules", progress=False)
    assert run.predict("e3", "r0", k=1, probability=True)["tail"][0] == "e1"
    assert isinstance(run.rules(), pd.DataFrame) and len(run.discover(k=1)) == 1


def test_evidence_keeps_to_cudas_rules(run, folder, pretend_cuda):
    there = kgc_pyg.load(folder, device=pretend_cuda)
    assert there.evaluate()["mrr"] == pytest.approx(run.metrics["test"]["mrr"], abs=0.01)
    for options in ({"probability": True, "explain": True}, {"k": 200, "include_known": True}):
        found, expected = (x.predict("Ada Berg", "knows", **options) for x in (there, run))
        assert list(found["score"]) == pytest.approx(list(expected["score"]), abs=0.05)
    options = {**QUICK, "device": pretend_cuda, "max_minutes": 1e-3}
    assert "evidence" in kgc_pyg.train(random_graph(), **options).record
