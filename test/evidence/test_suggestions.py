import pytest
import torch

import kgc_pyg
from kgc_pyg import InputError
from kgc_pyg.datasets.demo import family_trees
from kgc_pyg.evidence.gaps import Gaps

FACTS = family_trees()
MISSING = set([fact for fact in FACTS if fact[1] in ("lives in", "citizen of")][7::23])
KEPT = [fact for fact in FACTS if fact not in MISSING]
QUICK = {"settings": {"steps": 100, "hidden_channels": 32}, "progress": False, "device": "cpu"}


def triples(frame):
    return list(frame[["head", "relation", "tail"]].itertuples(index=False, name=None))


@pytest.fixture(scope="module", params=["default", "complex", "rules", "no validation"])
def run(request):
    if request.param == "rules":
        return kgc_pyg.train(KEPT, "rules", progress=False)
    graph = kgc_pyg.read(KEPT, holdout=0 if request.param == "no validation" else 0.05)
    return kgc_pyg.train(graph, None if request.param == "default" else "complex", **QUICK)


def test_discovery_finds_the_facts_of_entities_that_lack_the_relation(run):
    found = run.discover(k=len(MISSING))
    assert len(MISSING.intersection(triples(found))) >= 0.9 * len(MISSING)
    assert found["probability"].is_monotonic_decreasing
    assert all(tuple(fact) in KEPT for x in found["reasons"] for y in x for fact in y["facts"])
    scored = run.score(triples(found), probability=True)
    assert list(scored["probability"]) == pytest.approx(list(found["probability"]), abs=0.01)


def test_a_large_search_finds_the_same_with_fewer_queries(run, monkeypatch):
    asked, suggest = [], Gaps._suggestions
    monkeypatch.setattr(Gaps, "_suggestions", lambda *x: asked.append(len(x[1])) or suggest(*x))
    expected, every = run.discover(k=5), sum(asked)
    asked.clear()
    monkeypatch.setattr("kgc_pyg.evidence.gaps._ROUND", 300)
    found = run.discover(k=5)
    assert list(found["probability"]) == pytest.approx(list(expected["probability"]), abs=1e-4)
    assert sum(asked) < every


def test_one_search_gives_the_others_that_a_search_of_each_relation_gives(run, monkeypatch):
    relations = range(run.graph.num_relations)
    with run._advising() as adviser:
        each = [adviser.gaps.likeliest([x], 1).chances.tolist() for x in relations]
        monkeypatch.setattr("kgc_pyg.evidence.gaps._ROUND", 300)
        found = adviser.gaps.likeliest(relations, 1, each=1)
    chances = [*found.best()[1].tolist(), *found.others()[1].tolist()]
    assert chances == pytest.approx(sorted(sum(each, []), reverse=True)[:2], abs=1e-4)


def test_a_filled_slot_gets_almost_nothing_and_a_known_fact_everything(run):
    filled = [(head, relation, "") for head, relation, _ in KEPT if relation == "citizen of"]
    assert run.predict(queries=filled, k=1, probability=True)["probability"].max() < 0.05
    assert run.score(KEPT[:5], probability=True)["probability"].eq(1).all()


def test_an_entity_alone_gets_its_missing_fact_first(run):
    head, _, tail = fact = min(x for x in MISSING if x[1] == "citizen of")
    assert triples(run.predict(head, k=1)) == [fact]
    assert triples(run.predict(tail=tail, k=1))[0] in MISSING


def test_a_fit_that_came_later_is_saved_with_the_run(run, tmp_path, monkeypatch):
    expected = run.discover(k=3)
    run.save(tmp_path)
    monkeypatch.delattr("kgc_pyg.evidence.fitting.fit_gaps")
    assert kgc_pyg.load(tmp_path).discover(k=3).equals(expected)


def test_what_speaks_against_an_answer_is_said():
    run = kgc_pyg.train(FACTS, "rules", progress=False)
    _, _, country = next(x for x in FACTS if x[:2] == ("Ada Berg", "citizen of"))
    other = "Kenya" if country != "Kenya" else "Japan"
    against = run.explain("Ada Berg", "citizen of", other).query("kind == 'against'").iloc[0]
    people = sum(relation == "citizen of" for _, relation, _ in FACTS)
    assert against["facts"] == [["Ada Berg", "citizen of", country]]
    assert (against["support"], against["cases"]) == (0, people)
    assert run.predict("Ada Berg", tail=other, k=1)["score"][0] < torch.tensor(0.05).log()


@pytest.mark.parametrize("model", ["rules", "complex"])
def test_the_audit_puts_wrong_facts_first_and_offers_the_right_ones(model):
    right = [fact for fact in FACTS if fact[1] == "citizen of"][5::30]
    wrong = [(h, r, "Kenya" if t != "Kenya" else "Japan") for h, r, t in right]
    facts = [fact for fact in FACTS if fact not in right] + wrong
    run = kgc_pyg.train(facts, model, **({"progress": False} if model == "rules" else QUICK))
    frame = run.audit(k=2 * len(wrong))
    assert frame["plausibility"].is_monotonic_increasing and len(frame) == 2 * len(wrong)
    offered = dict(zip(triples(frame), frame["replacement"]))
    assert sum(offered.get(x) == list(y) for x, y in zip(wrong, right)) >= len(wrong) - 1


def test_an_audit_of_a_tiny_graph_is_refused():
    with pytest.raises(InputError, match="needs 100 facts"):
        kgc_pyg.train(FACTS[:40], "rules", progress=False).audit()
