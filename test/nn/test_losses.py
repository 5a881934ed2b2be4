import math

import pytest
import torch
import torch.nn.functional as F
from cases import assert_same_gradients, random_graph, random_model

from kgc_pyg.data.known import both_sides
from kgc_pyg.nn import ContrastiveLoss, scorer
from kgc_pyg.nn.losses import binary_loss, negative_sampling_loss, softmax_loss


def scores():
    positive, negative = torch.randn(3).double(), 3 * torch.randn(3, 5).double()
    known = torch.tensor([[0, 0, 0, 0, 0], [1, 0, 1, 0, 0], [1, 1, 1, 1, 1]]).bool()
    return positive.requires_grad_(), negative.requires_grad_(), known


@pytest.mark.parametrize("alpha", [0.0, 0.7])
def test_negative_sampling_follows_equation_4_and_gives_true_triples_no_weight(alpha):
    positive, negative, known = scores()
    expected = []
    for f, rivals, true in zip(positive, negative, known):
        rivals = rivals[~true]
        p = torch.exp(alpha * rivals.detach())
        expected.append(-F.logsigmoid(2 + f) - (p / p.sum() * F.logsigmoid(-rivals - 2)).sum())
    loss = negative_sampling_loss(positive, negative, known, margin=2, temperature=alpha)
    assert_same_gradients(loss, torch.stack(expected), [positive, negative])


def test_softmax_loss_is_cross_entropy_among_the_negatives():
    positive, negative, known = scores()
    expected = [
        -torch.log(f.exp() / (f.exp() + 4 * rivals[~true].exp().sum()))
        for f, rivals, true in zip(positive, negative, known)
    ]
    loss = softmax_loss(positive, negative, known, multiplicity=4)
    assert_same_gradients(loss, torch.stack(expected), [positive, negative])


def test_binary_loss_is_equation_5():
    _, f, known = scores()
    y, p = known.double(), f.sigmoid()
    expected = -(y * p.log() + (1 - y) * (1 - p).log()).mean(dim=1)
    assert_same_gradients(binary_loss(f, known), expected, [f])


@pytest.mark.parametrize("relation_level", [False, True])
@pytest.mark.parametrize("entity_level", [False, True])
def test_the_contrastive_loss_follows_equations_10_to_14(relation_level, entity_level):
    views = [torch.randn(3, 4, 6).double().requires_grad_() for _ in range(2)]
    relation, entity = [0, 2, 2, 1, 0], [0, 1, 2, 3, 1]

    def d(a, b):
        return torch.exp(a @ b / a.norm() / b.norm() / 0.3)

    total = 0
    for r, i in zip(relation, entity):
        negatives = []
        if relation_level:
            negatives += [z[other, i] for z in views for other in range(3) if other != r]
        if entity_level:
            negatives += [z[r, j] for z in views for j in range(4) if j != i]
        positive = d(views[0][r, i], views[1][r, i])
        for z in views:
            total = total - torch.log(positive / (positive + sum(d(z[r, i], u) for u in negatives)))
    loss = ContrastiveLoss(0.3, relation_level, entity_level)
    out = loss(*views, torch.tensor(relation), torch.tensor(entity))
    assert_same_gradients(out, total / (2 * len(relation)), views)


def test_identical_representations_cost_the_log_of_their_number():
    z = torch.ones(3, 4, 6)
    loss = ContrastiveLoss()(z, z, torch.tensor([0, 1, 2, 0]))
    assert loss.item() == pytest.approx(math.log(1 + 2 * 2 + 2 * 3))


def test_reade_predicts_a_relation_with_the_gated_product():
    graph = random_graph()
    model = random_model(("reade", {}, False), graph).double()
    (anchor, relation, answer), scoring = both_sides(graph.triples("test"), 4), scorer(model)
    p, h = model.encode(model.graph.entities), model.relations()
    gate = model.encoder.convs[0].gate(h).sigmoid()
    every = torch.einsum(
        "bd,rd,rd,rd,bd->br", F.layer_norm(p[anchor], (7,)), gate, h, gate, p[answer]
    )
    loss = scoring.relation_loss(scoring.candidates(anchor), relation, scoring.candidates(answer))
    torch.testing.assert_close(loss, F.cross_entropy(every, relation, reduction="none"))


@pytest.mark.parametrize("name", ["complex", "distmult"])
def test_n3_and_relation_prediction(name):
    graph = random_graph()
    model = random_model((name, {}, False), graph).double()
    head, rel, tail = graph.triples("test")
    (anchor, relation, answer), scoring = both_sides((head, rel, tail), 4), scorer(model)

    def rows():
        return scoring.candidates(anchor), relation, scoring.candidates(answer)

    def cubes(table, index):
        imaginary = getattr(model, f"{table}_im")(index) if name == "complex" else 0
        return (getattr(model, table)(index) + 1j * imaginary).abs().pow(3).sum(dim=1)

    n3 = cubes("node_emb", head) + cubes("rel_emb", rel) + cubes("node_emb", tail)
    assert_same_gradients(scoring.n3(*rows()), n3.repeat(2), list(model.parameters()))
    every = torch.stack([model(head, torch.full_like(rel, r), tail) for r in range(4)], dim=1)
    expected = F.cross_entropy(every, rel, reduction="none").repeat(2)
    assert_same_gradients(scoring.relation_loss(*rows()), expected, list(model.parameters()))
