import pytest
import torch
from cases import Lookup, graph_of

from kgc_pyg import InputError, Run
from kgc_pyg.run.answering.calibration import classification_metrics


def test_calibration_recovers_the_probabilities_that_made_the_labels():
    scores = 2 * torch.randn(100, 2, 100)
    chance = torch.stack([2 * scores[:, 0] - 1, 0.5 * scores[:, 1] + 1], dim=1).sigmoid()
    true = torch.rand_like(chance) < chance
    graph = graph_of([[0, 0, 100]], valid=true.nonzero())
    run = Run(Lookup(torch.nn.functional.pad(scores, (0, 1, 0, 0, 0, 1))), graph, {})
    false = [(f"e{h}", f"r{r}", f"e{t}") for h, r, t in (~true).nonzero().tolist()]
    fitted = run.calibrate(false)
    assert fitted.slope == pytest.approx([2, 0.5], abs=0.1)
    assert fitted.intercept == pytest.approx([-1, 1], abs=0.1)
    assert f"{len(false):,} false" in fitted.condition
    shown = run.score([("e3", "r1", "e8")], probability=True)["probability"][0]
    assert shown == pytest.approx(chance[3, 1, 8].item(), abs=0.03)


def test_with_no_false_triples_probabilities_match_how_often_top_answers_are_right(run):
    valid = run.vocabulary.frame(run.graph.valid_triples)
    queries = valid.assign(tail="").drop_duplicates()
    run.graph.test_triples = run.graph.test_triples[:0]
    run.calibrate()
    frame = run.predict(queries=queries, k=20, include_known=True, probability=True)
    trained = run.vocabulary.frame(run.graph.rows("train")).assign(trained=True)
    new = frame.merge(trained, how="left").query("trained != True")
    assert new["probability"].sum() == pytest.approx(len(new.merge(valid)), rel=0.2)


def test_the_metrics_of_a_worked_example():
    probability = torch.tensor([0.95, 0.95, 0.25, 0.25], dtype=torch.float64)
    metrics = classification_metrics(probability, torch.tensor([True, False, False, False]))
    expected = {"accuracy": 0.75, "calibration_error": (0.45 + 0.25) / 2, "brier": 1.03 / 4}
    assert metrics == pytest.approx(expected)


def test_a_known_fact_is_refused_as_a_false_triple(run):
    with pytest.raises(InputError, match="is a fact"):
        run.calibrate([("Oslo", "city in", "Norway")])
