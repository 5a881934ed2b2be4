from pathlib import Path

import pytest
import torch
from cases import plain_ranks, random_graph, random_model

import kgc_pyg
from kgc_pyg import InputError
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


def test_the_test_split_has_no_say_in_the_weights(members, demo):
    models = [run.model for run in members]
    reordered = demo.clone()
    reordered.test_triples = demo.test_triples.flip(0).repeat(2, 1)
    assert torch.equal(fit_weights(models, demo), fit_weights(models, reordered))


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
