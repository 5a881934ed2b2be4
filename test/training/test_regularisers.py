import pytest
import torch
from cases import assert_same_gradients, random_graph, random_model
from torch.nn.functional import cross_entropy, pad

from kgc_pyg import InputError
from kgc_pyg.nn import scorer
from kgc_pyg.training import MODELS, Objective, Recipe
from kgc_pyg.training.optimizer import RowAdam

GRAPH = random_graph()
CENTRED = {"centred": True, "norm": False, "hide_batch": False}


def added_loss(model, **weight):
    """What a weight adds to a batch's loss, and the batch."""
    plain = {"loss": "softmax", "negatives": 6, "precision": "float32"}
    objective = Objective(model, GRAPH, Recipe(**plain, **weight))
    batch = objective.sample(torch.arange(40))
    return objective(batch) - Objective(model, GRAPH, Recipe(**plain))(batch), batch.queries()


def dura(query, dual, anchor, answer):
    query, dual, anchor, answer = (x.abs().square().sum(1) for x in (query, dual, anchor, answer))
    return (1.5 * query + 1.5 * dual + 0.5 * anchor + 0.5 * answer).mean()


@pytest.mark.parametrize("reciprocal", [False, True])
@pytest.mark.parametrize("name", ["distmult", "complex"])
def test_dura_equals_its_formula_for_a_product_of_factors(name, reciprocal):
    model = random_model((name, {}, reciprocal), GRAPH).double()
    found, (anchor, relation, answer) = added_loss(model, dura_weight=0.3)
    e, w = model.node_emb.weight, model.rel_emb.weight
    if name == "complex":
        e, w = e + 1j * model.node_emb_im.weight, w + 1j * model.rel_emb_im.weight
    a, w, t = e[anchor], w[relation % len(w)], e[answer]
    assert_same_gradients(found, 0.3 * dura(a * w, t * w.conj(), a, t), list(model.parameters()))


@pytest.mark.parametrize("name", ["reade", "sacn", "rgcn", "compgcn"])
def test_a_graph_models_regularisers_take_its_relations_as_diagonals(name):
    own = {"reade": {**CENTRED, "contrastive_weight": 0.0}, "sacn": CENTRED}
    model = random_model((name, own.get(name, {"hide_batch": False}), False), GRAPH).double()
    scoring, w = scorer(model), model.relations()
    if name in own:
        w = (w / 0.075).tanh()
    if name == "reade":
        w = w * (2 * model.encoder.convs[0].gate(model.relations()).sigmoid()) ** 2
    e = scoring.candidates(torch.arange(30))

    found, (a, r, t) = added_loss(model, dura_weight=0.3)
    expected = 0.3 * dura(scoring.queries(a, r)[0], e[t] * w[r], e[a], e[t])
    assert_same_gradients(found, expected, list(model.parameters()))
    found, (a, r, t) = added_loss(model, relation_weight=0.3)
    expected = 0.3 * cross_entropy((e[a] * e[t]) @ w.T, r)
    assert_same_gradients(found, expected, list(model.parameters()))
    found, (a, r, t) = added_loss(model, n3_weight=0.3)
    cubes = torch.cat([e[a], model.relations()[r], e[t]], dim=1).abs() ** 3
    assert_same_gradients(found, 0.3 * cubes.sum(dim=1).mean(), list(model.parameters()))


@pytest.mark.parametrize("size", [7, 8])
def test_a_complex_decoders_score_and_regularisers_equal_their_formulas(size):
    settings = {"score_function": "complex", "hide_batch": False}
    model = random_model(("compgcn", settings, False), GRAPH, size).double()

    def assert_adds(key, formula):
        encoded = scorer(model).candidates(torch.arange(30)), model.relations()
        e, w = (torch.complex(x[:, :4], pad(x[:, 4:], (0, 8 - size))) for x in encoded)
        found, (a, r, t) = added_loss(model, **{key: 0.3})
        torch.testing.assert_close(model(a, r, t), (e[a] * w[r] * e[t].conj()).sum(1).real)
        assert_same_gradients(found, 0.3 * formula(e[a], w, r, e[t]), list(model.parameters()))

    assert_adds("dura_weight", lambda a, w, r, t: dura(a * w[r], t * w[r].conj(), a, t))
    assert_adds(
        "n3_weight", lambda a, w, r, t: (torch.cat([a, w[r], t], 1).abs() ** 3).sum(1).mean()
    )
    assert_adds("relation_weight", lambda a, w, r, t: cross_entropy(((a * t.conj()) @ w.T).real, r))


@pytest.mark.parametrize("name", ["reade", "sacn"])
def test_a_crossed_models_dual_query_gives_the_score_from_the_answers_end(name):
    settings = {**CENTRED, "init": "product", "crossing": 0.5, "init_std": 1e-4}
    model = MODELS[name](30, 4, 8, GRAPH.edge_index, GRAPH.edge_type, **settings).eval()
    with torch.no_grad():  # so that the smooth sign is a sign
        model.rel_emb.weight.abs_().add_(1).mul_(torch.randn(8).sign())
    scoring, (a, r, t) = scorer(model), GRAPH.triples()
    anchors, answers = scoring.candidates(a), scoring.candidates(t)
    dual = (scoring.dual_queries(answers, r) * anchors).sum(dim=1)
    scores = scoring.pairs(scoring.queries(a, r), answers)
    assert (dual - scores).norm() < 0.01 * scores.norm()


@pytest.mark.parametrize("name", ["tucker", "conve"])
def test_another_decoders_dual_query_is_that_of_the_inverse_relation(name):
    model = random_model((name, {}, False), GRAPH).double()
    found, (a, r, t) = added_loss(model, dura_weight=0.3)
    scoring, dual = scorer(model), model.decoder(model.node_emb(t), model.rel_emb((r + 4) % 8))
    expected = dura(scoring.queries(a, r)[0], dual, scoring.candidates(a), scoring.candidates(t))
    torch.testing.assert_close(found, 0.3 * expected)


def test_dura_is_refused_where_it_has_no_meaning():
    with pytest.raises(InputError, match="dura_weight is for complex"):
        added_loss(random_model(("transe", {}, False), GRAPH), dura_weight=0.1)


def test_the_gate_has_a_rate_of_its_own():
    model = random_model(("reade", {"gate_lr_factor": 5.0}, False), GRAPH)
    conv = model.encoder.convs[0]
    for parameter in model.parameters():
        parameter.data.zero_()
        parameter.grad = -torch.ones_like(parameter)
    RowAdam(model, Recipe(lr=0.1, shared_lr_factor=0.2)).step(
        0, 1.0
    )  # Adam first moves by its rate
    moved = [x.mean().item() for x in (conv.gate.weight, conv.gate.bias, conv.lin.weight)]
    assert moved == pytest.approx([0.1, 0.1, 0.02])
