import pytest
import torch
from cases import random_graph, random_model

from kgc_pyg.nn.sampled_product import sampled_inner
from kgc_pyg.training import Objective, Recipe


def gradients(grad, samples, queries, candidates):
    inputs = queries.clone().requires_grad_(), candidates.clone().requires_grad_()
    out = sampled_inner(*inputs, samples)
    torch.testing.assert_close(out, queries @ candidates.mT)
    return torch.autograd.grad(out, inputs, grad)


def test_a_column_is_drawn_in_proportion_to_its_size():
    """Four draws share a total of 8, so these entries are met exactly, whatever the start."""
    grad = torch.tensor([[0.0, 4, 0, -2, 2, 0], [0, 0, 0, 0, 0, 0], [0, 0, 0, 0, 0, -8]])
    queries, candidates = torch.randn(3, 5), torch.randn(6, 5)
    found = gradients(grad, 4, queries, candidates)
    torch.testing.assert_close(found, (grad @ candidates, grad.T @ queries))


def test_the_gradient_is_exact_on_average_and_each_draw_is_sparse():
    grad, queries, candidates = (
        torch.randn(1, 12).expand(4000, -1),
        torch.ones(4000, 12),
        torch.eye(12),
    )
    to_queries, to_candidates = gradients(grad, 3, queries, candidates)
    assert (to_queries != 0).sum(dim=1).max() == 3
    torch.testing.assert_close(to_queries.mean(dim=0), grad[0], atol=0.1, rtol=0)
    torch.testing.assert_close(to_candidates[:, 0], to_queries.sum(dim=0), atol=0.5, rtol=0)


@pytest.mark.parametrize(("groups", "samples"), [(1, 0), (1, 6), (2, 2)])
def test_where_sampling_does_not_apply_the_gradient_is_exact(groups, samples):
    grad, queries, candidates = (torch.randn(groups, *x) for x in [(3, 6), (3, 5), (6, 5)])
    found = gradients(grad, samples, queries, candidates)
    torch.testing.assert_close(found, (grad @ candidates, grad.mT @ queries))


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
@pytest.mark.parametrize(
    ("name", "settings"),
    [("optice", {"negatives": 12}), ("complex", {"loss": "softmax", "relation_weight": 1.0})],
)
def test_a_step_keeps_its_loss_and_on_average_its_gradient(name, settings, precision):
    graph = random_graph()
    model = random_model((name, {}, True), graph)
    exact, sampled = (
        Objective(model, graph, Recipe(gradient_samples=x, precision=precision, **settings))
        for x in (0, 3)
    )
    batch = exact.sample(torch.arange(40))
    assert sampled(batch).item() == exact(batch).item()

    def gradient(objective):
        parts = torch.autograd.grad(objective(batch), list(model.parameters()))
        return torch.cat([x.flatten() for x in parts])

    expected, draws = gradient(exact), torch.stack([gradient(sampled) for _ in range(100)])
    one, mean = ((x - expected).norm() for x in (draws[0], draws.mean(dim=0)))
    assert 0 < mean < one / 6  # a tenth, if the errors are independent and have no bias
