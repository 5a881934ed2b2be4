"""A formula's loop against the same formula through torch's operators and autograd."""

import math

import numba
import numpy as np
import pytest
import torch
from cases import random_graph

from kgc_pyg.compiled import on_each_thread
from kgc_pyg.nn import fusing, losses
from kgc_pyg.nn.fusing import Result, Rows, fused, scalars
from kgc_pyg.training import Objective, Recipe, build_model, choose_recipe
from kgc_pyg.training.optimizer import RowAdam


@pytest.fixture
def both_ways(monkeypatch):
    def run(job):
        results, threads = [], torch.get_num_threads()
        torch.set_num_threads(2)
        try:
            for least in (math.inf, 0):
                monkeypatch.setattr(fusing, "LEAST_FUSED", least)
                torch.manual_seed(0)
                results.append(job())
        finally:
            torch.set_num_threads(threads)
        return results

    return run


@pytest.mark.parametrize(
    ("ours", "exact", "limit"),
    [
        (scalars.sin, np.sin, 20),
        (scalars.cos, np.cos, 20),
        (scalars.exp, np.exp, 20),
        (scalars.softplus, lambda x: np.logaddexp(x, 0), 200),
        (scalars.sigmoid, lambda x: 1 / (1 + np.exp(-x)), 200),
    ],
)
def test_a_polynomial_is_close_to_its_function(ours, exact, limit):
    points = np.linspace(-limit, limit, 2001, dtype=np.float32)
    expected = exact(points.astype(np.float64))
    assert [ours(x) for x in points] == pytest.approx(expected, rel=3e-6, abs=5e-6)


def test_bfloat16_is_read_and_rounded_as_torch_does():
    @numba.njit
    def copy(values, out):
        for i in range(len(values)):
            out[i] = scalars.rounded(values[i], out)
        return [scalars.read(x) for x in out]

    values = torch.randn(1000) * 100
    assert copy(values.numpy(), np.empty(1000, np.uint16)) == values.bfloat16().tolist()


@fused
def formula(m, x, pair, shared, mask, scale, number):
    turned = m.sin(x + pair[0]) * scale
    soft = m.softplus(pair[1] * x + shared) * (1 - mask)
    return Result([turned, number * m.cos(x)], [soft, m.exp(-x * x) / (1 + x * x)], [turned])


def test_a_loop_gives_the_operators_values_and_gradients(both_ways):
    def job():
        x, table, scale = (torch.randn(*n, requires_grad=True) for n in ((9, 37), (4, 2, 37), (9,)))
        rows, mask = Rows(table, torch.randint(4, (9,))), torch.rand(9, 37) < 0.3
        *out, top = formula(x, rows, torch.randn(1, 37), mask, scale, 0.5)
        loss = sum((torch.randn_like(part) * part).sum() for part in out)
        return *out, top, *torch.autograd.grad(loss, (x, table, scale))

    torch.testing.assert_close(*both_ways(job), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("optice", {"degree_power": 0.5, "anchor_negative": True}),
        ("aoptice", {"group_size": 8, "degree_power": 0.5}),
        ("complex", {"dura_weight": 0.1, "reciprocal": False, "label_smoothing": 0.1}),
        ("distmult", {}),
    ],
)
def test_a_step_has_the_same_loss_and_gradients_in_loops(both_ways, name, settings):
    graph = random_graph(60, 3, 300)
    small = {"hidden_channels": 9, "negatives": 11, "precision": "float32"}
    recipe = choose_recipe(name, graph, None, small | settings)

    def job():
        model = build_model(name, 60, 3, recipe.model, reciprocal=recipe.reciprocal)
        objective = Objective(model, graph, recipe)
        loss = objective(objective.sample(torch.arange(32)))
        return loss, *torch.autograd.grad(loss, list(model.parameters()))

    torch.testing.assert_close(*both_ways(job), atol=2e-5, rtol=1e-3)


@pytest.mark.parametrize("loss", [losses.softmax_loss, losses.negative_sampling_loss])
def test_a_query_with_no_negative_has_no_gradient_for_its_candidates(both_ways, loss):
    def job():
        negative, known = (100 * torch.randn(6, 40)).requires_grad_(), torch.rand(6, 40) < 0.5
        known[:3] = True
        values = loss(torch.zeros(6), negative, known)
        (gradient,) = torch.autograd.grad(values.sum(), negative)
        assert values.isfinite().all() and not gradient[known].any()
        return values, gradient

    torch.testing.assert_close(*both_ways(job), atol=1e-4, rtol=1e-4)


def test_an_error_on_another_thread_is_raised():
    with pytest.raises(ZeroDivisionError):
        on_each_thread(lambda share: 1 / share, [1, 0])


@pytest.mark.parametrize("openmp", [True, False])
def test_every_share_is_done_once(monkeypatch, openmp):
    if not openmp:
        monkeypatch.setattr("kgc_pyg.compiled._torch_threads", lambda: None)
    on_each_thread((done := []).append, [1, 2, 3])
    assert sorted(done) == [1, 2, 3]


@pytest.mark.parametrize("sparse", [False, True])
def test_rows_are_updated_as_by_torchs_adamw(both_ways, sparse):
    def job():
        model = build_model("distmult", 30, 2, {"hidden_channels": 5})
        optimizer = RowAdam(model, Recipe(sparse=sparse, weight_decay=0.3, lr=0.1))
        for step in range(4):
            rows, values = torch.randint(30, (1, 20)), torch.randn(20, 5)
            grad = torch.sparse_coo_tensor(rows, values, (30, 5), check_invariants=True)
            model.node_emb.weight.grad = grad
            optimizer.step(step, 0.7)
        return model.node_emb.weight, optimizer.state

    torch.testing.assert_close(*both_ways(job))
