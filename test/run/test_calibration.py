import pytest
import torch
from cases import Lookup, graph_of

from kgc_pyg import InputError, Run
from kgc_pyg.run.answering.calibration import classification_metrics


def test_calibration_recovers_the_probabilities_that_made_the_labels():
    scores = 2 * torch.randn(100, 2, 100)
    chance = torch.stack([2 * scores[:, 0] - 1, 0.5 * scores[:, 1] + 1], dim=1).sigmoid()
    true, asked = torch.rand_like(chance) < chance, torch.rand_like(chance) < 0.1
    asked &= ~torch.eye(100, dtype=torch.bool)[:, None]
    graph = graph_of([[0, 0, 100]], valid=(true & ~asked).nonzero())
    run = Run(Lookup(torch.nn.functional.pad(scores, (0, 1, 0, 0, 0, 1))), graph, {})
    false = run.vocabulary.frame((~true & ~asked).nonzero())
    assert f"{len(false):,} false" in run.calibrate(false).condition
    shown = run._probabilities.unseen(asked.nonzero(), None)
    error = shown - chance[asked]
    assert error.abs().mean() < 0.08 and error.mean().abs() < 0.02


def test_a_line_that_format_1_stored_still_gives_the_probability(run):
    line = {"slope": [2.0] * 8, "intercept": [1.0] * 8, "condition": "that it is so"}
    run.record["calibration"] = line
    frame = run.predict("Ada Berg", "parent of", probability=True)
    expected = torch.tensor(2 * frame["score"].to_numpy() + 1).sigmoid()
    assert list(frame["probability"]) == pytest.approx(expected.tolist(), rel=1e-4)


def test_the_metrics_of_a_worked_example():
    probability = torch.tensor([0.95, 0.95, 0.25, 0.25], dtype=torch.float64)
    metrics = classification_metrics(probability, torch.tensor([True, False, False, False]))
    expected = {"accuracy": 0.75, "calibration_error": (0.45 + 0.25) / 2, "brier": 1.03 / 4}
    assert metrics == pytest.approx(expected)


def test_a_known_fact_is_refused_as_a_false_triple(run):
    with pytest.raises(InputError, match="is a fact"):
        run.calibrate([("Oslo", "city in", "Norway")])
