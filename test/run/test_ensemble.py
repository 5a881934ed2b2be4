from pathlib import Path

import pytest
import torch
from cases import Lookup, plain_ranks, random_graph, random_model

import kgc_pyg
from kgc_pyg import InputError
from kgc_pyg.datasets.demo import family_trees
from kgc_pyg.evaluation import ranks
from kgc_pyg.evaluation.weighting import fit_weights
from kgc_pyg.nn import Ensemble

SMALL = {"steps": 40, "hidden_channels": 16}


@pytest.fixture(scope="module")
def members(demo):
    names = "optice", "reade", "complex", "rotate"
    return [kgc_pyg.train(demo, x, settings=SMALL, progress=False, device="cpu") for x in names]


@pytest.mark.parametrize("other", ["complex", "reade", "rotate", "transe"])
def test_the_score_is_the_weighted_sum_on_both_sides(other):
    graph = random_graph()
    plain, second = (random_model((x, {}, x != "optice"), graph).eval() for x in ("optice", other))
    model = Ensemble([plain, second], graph.num_relations, torch.tensor([0.3, 0.7]))
    head, rel, tail = graph.triples("test")
    inverse = rel + graph.num_relations
    shared = 0.3 * plain(head, rel, tail)
    close = {"atol": 1e-4, "rtol": 1e-4}
    torch.testing.assert_close(
        model(head, rel, tail), shared + 0.7 * second(head, rel, tail), **close
    )
    torch.testing.assert_close(
        model(tail, inverse, head), shared + 0.7 * second(tail, inverse, head), **close
    )
    assert ranks(model, graph).flatten().tolist() == plain_ranks(model, graph).flatten().tolist()


def test_a_model_that_knows_nothing_gets_next_to_no_weight(run):
    noise = random_model(("complex", {}, False), run.graph)
    model = Ensemble([noise, run.model], run.graph.num_relations)
    model.weights = fit_weights(list(model.members), run.graph)
    assert kgc_pyg.evaluate(model, run.graph, "valid")["mrr"] > run.metrics["valid"]["mrr"] - 0.005


def test_the_test_split_has_no_say_in_the_weights():
    graph = random_graph()
    valid, test = graph.triples("valid"), graph.triples("test")
    # The first model is right but for wrong answers that it puts first, and those are the test
    # triples. If they were filtered, it would be perfect alone.
    head, rel, tail = valid
    decoys = torch.stack([head, rel, (tail + 1) % 30], dim=1)
    first, second = torch.rand(2, 30, 4, 30)
    first[tuple(decoys.T)] = 3
    first[valid], second[valid], second[tuple(decoys.T)] = 2, 0.9, 0
    models, weights = [Lookup(first), Lookup(second)], []
    for held_out in (decoys, decoys[:0], torch.stack(test, dim=1)):
        graph.test_triples = held_out
        weights.append(fit_weights(models, graph).tolist())
    assert weights[0] == weights[1] == weights[2] and weights[0][1] > 0


def test_two_seeds_share_a_split_and_can_be_joined():
    runs = [
        kgc_pyg.train(family_trees(), "optice", settings=SMALL, seed=x, progress=False)
        for x in (0, 1)
    ]
    assert torch.equal(runs[0].graph.test_triples, runs[1].graph.test_triples)
    assert not torch.equal(runs[0].model.node_emb.weight, runs[1].model.node_emb.weight)
    assert kgc_pyg.ensemble(runs).record["title"] == "ensemble of optice, optice"


def test_resuming_an_ensemble_gets_advice_that_works(members, demo, tmp_path):
    kgc_pyg.ensemble(members[:2], out=tmp_path)
    with pytest.raises(InputError, match="nothing to resume.*--overwrite"):
        kgc_pyg.train(demo, "optice", settings=SMALL, out=tmp_path, resume=True)
    kgc_pyg.train(
        demo, "optice", settings=SMALL, out=tmp_path, resume=True, overwrite=True, progress=False
    )
    assert kgc_pyg.load(tmp_path).record["title"] == "optice"


@pytest.mark.parametrize("count", [3, 4], ids=["one product", "a sum"])
def test_it_is_saved_loaded_and_asked_like_one_run(members, count, tmp_path):
    made = kgc_pyg.ensemble(members[:count], out=tmp_path / "all", device="cpu")
    run = kgc_pyg.load(tmp_path / "all")
    assert run.evaluate() == made.metrics["test"]
    assert (
        run.metrics["valid"]["mrr"]
        > max(x.metrics["valid"]["mrr"] for x in members[:count]) - 0.005
    )

    answers = run.predict(head="Ada Berg", relation="parent of", probability=True)
    triples = answers[["head", "relation", "tail"]]
    parts = (w * x.score(triples)["score"] for w, x in zip(run.model.weights.tolist(), members))
    assert answers["score"].tolist() == pytest.approx(sum(parts).tolist(), abs=1e-3)
    assert len(run.export(tmp_path / "vectors")) == (3 if count == 3 else 2)
    with pytest.raises(InputError, match="each member"):
        run.add_entities([("Zed", "child of", "Ada Berg")])


def test_runs_with_other_splits_are_refused(members, demo):
    other = demo.clone()
    other.valid_triples, other.test_triples = demo.test_triples, demo.valid_triples
    stranger = kgc_pyg.Run(members[1].model, other, members[1].record)
    with pytest.raises(InputError, match="other triples or splits"):
        kgc_pyg.ensemble([members[0], stranger])
    with pytest.raises(InputError, match="two or more"):
        kgc_pyg.ensemble(members[:1])


def test_a_stored_ensemble_of_format_1_opens_whole():
    """The fixture was written by version 0.1.0, and must never be written again."""
    run = kgc_pyg.load(Path(__file__).parents[1] / "fixtures/format-1-ensemble")
    assert run.evaluate() == pytest.approx(run.metrics["test"]) and len(run.model.members) == 2
