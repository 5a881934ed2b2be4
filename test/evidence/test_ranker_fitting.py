from functools import partial

import pytest
import torch

from kgc_pyg.datasets import Demo
from kgc_pyg.evidence.budget import Budget, seconds_reserved
from kgc_pyg.evidence.examiner import Size
from kgc_pyg.evidence.examples import Examples
from kgc_pyg.evidence.muon import Muon
from kgc_pyg.evidence.network import Network

SIZE = Size(64, 48)
QUICKLY = partial(Examples.teach_quickly, size=SIZE)


def examples(queries):
    """The answer is the candidate with the largest first feature. The last ten are padding."""
    torch.manual_seed(0)
    features, candidates = torch.randn(queries, 112, 70), torch.arange(112).repeat(queries, 1)
    candidates[:, -10:] = -1
    true = candidates == features[:, :-10, 0].argmax(dim=1, keepdim=True)
    zeros = torch.zeros(queries, dtype=torch.long)
    return Examples(zeros, zeros, candidates, features.half(), None, None, true, zeros + 1)


def test_drawn_candidates_stand_for_the_whole_shortlist():
    lists = examples(1)
    columns, weight = lists.drawn(torch.zeros(20_000, dtype=torch.long), SIZE)
    mean = torch.zeros(112).index_add_(0, columns.flatten(), weight.flatten()) / 20_000
    assert torch.allclose(mean, (lists.candidates[0] >= 0).float(), atol=0.06)


@pytest.mark.parametrize("teach", [partial(Examples.teach, lr=8e-3), QUICKLY])
def test_a_ranker_finds_the_feature_that_decides(teach):
    lists, network = examples(1500), Network(70, 1)
    teach(lists, network, torch.arange(1500) < 1400, 4)
    scores = network(lists.features[1400:, :-10], lists.relation[1400:])
    assert lists.true[1400:].gather(1, scores.topk(5).indices).sum() > 80  # 5 by chance


def test_muon_steps_as_torchs_does():
    torch.manual_seed(0)
    start = torch.randn(8, 20)
    ours, theirs = (start.clone().requires_grad_() for _ in range(2))
    optimizers = Muon([ours], 0.1), torch.optim.Muon([theirs], 0.1, 0.04, momentum=0.9)
    for _ in range(3):
        ours.grad = torch.randn(8, 20)
        theirs.grad = ours.grad.clone()
        for optimizer in optimizers:
            optimizer.step()
    assert (ours - theirs).norm() < 0.05 * (theirs - start).norm()  # theirs is in bfloat16


def test_effort_never_falls_as_the_time_limit_rises():
    graph = Demo()[0]
    limits = [1.2**n for n in range(-5, 40)]
    budgets = [Budget.of(graph, seconds_reserved(graph, x)) for x in limits]
    work = [(x.ample, x.effort) for x in budgets]
    assert work == sorted(work) and not work[0][0] and work[-1] == (True, 1)
    assert all(x.seconds <= limit / 2 for x, limit in zip(budgets, limits))


def test_a_rare_feature_is_confined_and_the_others_keep_their_scale():
    features = torch.zeros(10_000, 3)
    features[0, 0], features[::2, 1] = 8, 1
    network = Network(3, 1)
    network.standardise(features)
    assert network.spread.tolist() == pytest.approx([8 / 8, 0.5 + 0.05, torch.inf], abs=1e-3)


def test_parts_are_joined_in_order_and_none_give_nothing():
    whole = Examples(*torch.rand(8, 10, 2))
    parts = map(Examples, *(x.split([3, 7]) for x in vars(whole).values()), strict=True)
    torch.testing.assert_close(vars(Examples.joined(parts, most=25)), vars(whole))
    assert Examples.joined([], most=25) is None
