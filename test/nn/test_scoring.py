import math

import pytest
import torch
from cases import (
    VARIANTS,
    assert_same_gradients,
    forward_scores,
    graph_of,
    random_graph,
    random_model,
    variant_id,
)
from torch_geometric.nn import DistMult, KGEModel

from kgc_pyg.evaluation import ranks
from kgc_pyg.nn import AOpticE, OpticE, POpticE, Scorer, product, scorer
from kgc_pyg.nn.dropout import dropout
from kgc_pyg.nn.product import inner
from kgc_pyg.nn.protocol import entity_tables

GRAPH = random_graph()


@pytest.mark.parametrize("variant", VARIANTS, ids=variant_id)
@pytest.mark.parametrize("size", [3, 12])  # fewer queries than relations, and more
def test_every_way_of_scoring_equals_forward_in_value_and_gradient(variant, size):
    model = random_model(variant, GRAPH).double()
    anchor, relation = torch.randint(30, (size,)), (3 * torch.arange(size) + 1) % 8
    pairs = zip(anchor.tolist(), relation.tolist())
    expected = torch.stack([forward_scores(model, GRAPH, a, r % 4, r >= 4) for a, r in pairs])

    scoring = scorer(model)
    queries, candidates = scoring.queries(anchor, relation), scoring.candidates(torch.arange(30))
    assert type(scoring) is not Scorer
    assert_same_gradients(scoring.scores(queries, candidates), expected, list(model.parameters()))
    torch.testing.assert_close(scoring.pairs(queries, candidates[:size]), expected.diagonal())

    grouped = scoring.scores(
        tuple(x.unflatten(0, (3, -1)) for x in queries), candidates.unflatten(0, (3, 10))
    )
    blocks = expected.view(3, -1, 3, 10).diagonal(dim1=0, dim2=2).permute(2, 0, 1)
    torch.testing.assert_close(grouped, blocks)


@pytest.mark.parametrize("cls", [OpticE, POpticE, AOpticE])
def test_forward_is_the_distance_between_the_two_beams(cls):
    model = cls(5, 2, hidden_channels=3, scale=2.5, init_range=1.0).double()
    h, r, t = 1, 1, 4
    total = 0.0
    for i in range(3):
        x, y = model.node_emb.weight[h, i].item(), model.node_emb.weight[t, i].item()
        a = b = 1.0
        if cls is OpticE:
            a = 1 + 0.5 * math.cos(x + model.rel_emb_head.weight[r, i].item())
            b = 1 + 0.5 * math.cos(y + model.rel_emb_tail.weight[r, i].item())
        if cls is AOpticE:
            a, b = model.node_emb_amplitude.weight[[h, t], i].tolist()
        turned = x + model.rel_emb.weight[r, i].item()
        total += abs(a * math.e ** (1j * turned) - b * math.e ** (1j * y)) ** 2
    assert model(*torch.tensor([[h], [r], [t]])).item() == pytest.approx(-2.5 * total / 3)


@pytest.mark.parametrize("base", [DistMult, OpticE])
def test_a_subclass_that_changes_forward_is_scored_through_it(base):
    class Negated(base):
        def forward(self, *triples):
            return -super().forward(*triples)

    model = Negated(30, 4, 5)
    scoring = scorer(model)
    queries = scoring.queries(torch.tensor([2]), torch.tensor([5]))
    scores = scoring.scores(queries, scoring.candidates(torch.arange(30)))
    torch.testing.assert_close(scores[0], forward_scores(model, GRAPH, 2, 1, True))


@pytest.mark.parametrize("name", ["optice", "aoptice", "poptice", "reade", "sacn"])
def test_the_test_method_means_what_pygs_does(name):
    model = random_model((name, {}, False), GRAPH).double()
    options = {"batch_size": 7, "k": 5, "log": False}
    expected = KGEModel.test(model, *GRAPH.triples("test"), **options)
    assert model.test(*GRAPH.triples("test"), **options) == pytest.approx(expected)


def test_optice_learns_in_pygs_own_loop(demo):
    model = OpticE(demo.num_nodes, demo.num_relations, hidden_channels=50)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.05)
    for _ in range(60):
        for triples in model.loader(*demo.triples("train"), batch_size=1000, shuffle=True):
            optimizer.zero_grad()
            model.loss(*triples).backward()
            optimizer.step()
    _, _, hits = model.test(*demo.triples("test"), batch_size=20000, log=False)
    assert hits > 0.6  # a guess gives 10 / 240


@pytest.fixture(params=["oneDNN", "BLAS", "a BLAS that rounds by position"])
def library(request, monkeypatch):
    monkeypatch.setattr(torch.backends.mkldnn, "enabled", request.param == "oneDNN")
    if request.param.endswith("position"):
        monkeypatch.setattr("kgc_pyg.nn.product._whole_tiles_round_alike", lambda _: False)


@pytest.mark.parametrize("columns", [13, 64, 77])
@pytest.mark.parametrize("rows", [1, 5])
def test_the_fast_product_is_a_product(rows, columns, library):
    a, b = torch.randn(rows, 9, requires_grad=True), torch.randn(columns, 9, requires_grad=True)
    assert_same_gradients(inner(a, b), a @ b.T, [a, b])
    torch.testing.assert_close(inner(a.detach(), b.detach()), a @ b.T)


@pytest.mark.parametrize("name", ["optice", "complex", "rotate", "conve", "tucker"])
def test_101_identical_entities_get_rank_51_at_any_batch_size(name, library):
    graph = graph_of([[0, 0, 1]], test=[[i, 1, 100 - i] for i in range(0, 101, 3)])
    model = random_model((name, {}, False), graph, size=33)
    for table in entity_tables(model).values():
        table.weight.data[:] = table.weight.data[0].clone()
    for batch_size in (1, 2, 3, 7, 64, None):
        assert ranks(model, graph, batch_size=batch_size).unique().tolist() == [51]


def test_a_library_that_rounds_by_position_is_noticed(monkeypatch):
    def by_position(queries, candidates):
        scores = queries @ candidates.T
        scores[:, 4] = scores[:, 4].nextafter(torch.tensor(math.inf))
        return scores

    monkeypatch.setattr(product, "_in_whole_tiles", by_position)
    assert not product._whole_tiles_round_alike.__wrapped__(1)


def test_dropout_drops_its_share_and_keeps_the_mean():
    out = dropout(torch.ones(400, 501), 0.25, training=True)
    assert (out == 0).float().mean().item() == pytest.approx(0.25, abs=0.005)
    assert out.unique().tolist() == pytest.approx([0, 4 / 3])
    assert dropout(out, 0.25, training=False) is out


@pytest.mark.parametrize("variant", VARIANTS, ids=variant_id)
def test_each_querys_own_list_gets_the_scores_of_the_whole_product(variant, monkeypatch):
    monkeypatch.setattr("kgc_pyg.nn.scoring._LISTED_ENTITIES", 7)
    monkeypatch.setattr("kgc_pyg.nn.scoring._LISTED_PAIRS", 11)
    scoring = scorer(random_model(variant, GRAPH).double())
    queries = scoring.queries(torch.randint(30, (9,)), torch.randint(8, (9,)))
    index = torch.randint(30, (9, 40))  # with repeats
    expected = scoring.scores(queries, scoring.candidates(torch.arange(30))).gather(1, index)
    torch.testing.assert_close(scoring.listed(queries, index), expected)
    assert scoring.listed(queries, index[:, :0]).shape == (9, 0)
    assert (scoring.num_nodes, scoring.device.type) == (30, "cpu")
