import io
import math

import pytest
import torch
from cases import random_graph, random_model

from kgc_pyg import InputError, Run, plot

matplotlib = pytest.importorskip("matplotlib")
NAMES = ["=1+1", "[bold]x", "$x^$", "_hypernym"]


def untrained(name):
    graph = random_graph()
    graph.relation_names = NAMES
    return Run(random_model((name, {}, False), graph), graph, {"title": name})


def test_the_distance_between_two_orbits_is_the_score():
    run = untrained("optice")
    head, tail = (
        plot.orbits(run, entity, "=1+1", side).axes[0].collections[0].get_offsets()
        for entity, side in (("e1", "head"), ("e2", "tail"))
    )
    score = run.model(*torch.tensor([[1], [0], [2]])).item()
    assert -run.model.scale * ((head - tail) ** 2).sum(axis=1).mean() == pytest.approx(
        score, rel=1e-4
    )


def test_phases_wrap_round():
    run = untrained("poptice")
    run.model.rel_emb.weight.data[0] = 1 + 4 * math.pi
    shares, edges, _ = plot.phases(run, "=1+1").axes[0].patches[0].get_data()
    assert shares.max() == 1 and edges[shares.argmax()] < 1 < edges[shares.argmax() + 1]


@pytest.mark.parametrize(("name", "draw"), [("optice", plot.amplitudes), ("reade", plot.gates)])
def test_names_stay_text(name, draw):
    picture = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        draw(untrained(name), NAMES).savefig(picture, format="svg")
    assert all(f">{name}</text>" in picture.getvalue() for name in NAMES)


def test_the_learning_curve_shows_the_history(run):
    assert list(plot.learning_curve(run).axes[1].lines[0].get_ydata()) == list(run.history["mrr"])
    with pytest.raises(InputError, match="ReadE"):
        plot.gates(run)


def test_runs_are_compared_by_name_and_by_setting():
    def finished(title, weight, mrr):
        metrics = {"valid": {"mrr": mrr, "hits@1": 0.1}}
        record = {"title": title, "recipe": {"contrastive_weight": weight}, "metrics": metrics}
        return Run(None, None, record)

    runs = [finished("reade", 0.5, 0.3), finished("sacn", 0.1, 0.2), finished("reade", 0.5, 0.4)]
    axes = plot.ablations(runs).axes[0]
    assert [text.get_text() for text in axes.get_yticklabels()] == ["reade", "sacn"]
    assert axes.collections[0].get_offsets().tolist() == [[0.3, 0], [0.2, 1], [0.4, 0]]
    assert list(plot.sensitivity(runs).axes[0].lines[0].get_ydata()) == pytest.approx([0.2, 0.35])
