import pytest
import torch
import torch.nn.functional as F
from cases import random_graph, random_model

from kgc_pyg.training import Recipe
from kgc_pyg.training.objective import Objective


def objective(graph, **settings):
    model = random_model(("complex", {}, True), graph)
    return Objective(model, graph, Recipe(loss="softmax", precision="float32", **settings))


def star():
    graph = random_graph()
    graph.edge_index[1, ::2] = 0
    return graph


def test_negatives_are_drawn_by_a_power_of_the_degree():
    graph = star()
    sampled = objective(graph, negatives=20, degree_power=0.5, group_size=1)
    drawn = sampled.sample(torch.zeros(5000, dtype=torch.long)).negatives.flatten()
    weight = (graph.edge_index.flatten().bincount(minlength=30) + 1).sqrt()
    assert (drawn.bincount() / len(drawn)).tolist() == pytest.approx(
        (weight / weight.sum()).tolist(), abs=0.002
    )


@pytest.mark.parametrize("power", [0.0, 1.0])
def test_sampled_negatives_estimate_the_whole_softmax(power):
    sampled = objective(star(), negatives=20, degree_power=power, mask_known=False)
    sampled.model.node_emb.weight.data *= 0.3
    sampled.model.node_emb_im.weight.data *= 0.3
    batch, totals = sampled.sample(torch.tensor([0])), []
    for _ in range(500):
        batch.negatives = sampled.sample(torch.tensor([0])).negatives
        totals.append(sampled(batch).exp().item())
    anchor, relation, answer = batch.queries()
    scores = sampled.model(anchor.expand(30), relation.expand(30), torch.arange(30))
    expected = F.cross_entropy(scores[None], answer).exp().item()
    assert sum(totals) / len(totals) == pytest.approx(expected, rel=0.03)


def test_with_no_mask_the_loss_is_plain_cross_entropy():
    whole = objective(star(), negatives=0, mask_known=False)
    batch = whole.sample(torch.arange(40))
    anchor, relation, answer = batch.queries()
    scores = whole.model(
        *torch.broadcast_tensors(anchor[:, None], relation[:, None], torch.arange(30))
    )
    assert whole(batch).item() == pytest.approx(F.cross_entropy(scores, answer).item(), rel=1e-5)
