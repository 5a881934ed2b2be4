import pytest
import torch
from cases import VARIANTS, Lookup, graph_of, plain_ranks, random_graph, random_model, variant_id
from torch_geometric.nn import DistMult

import kgc_pyg
from kgc_pyg import InputError
from kgc_pyg.evaluation import ranking, ranks, sweep
from kgc_pyg.nn import OpticE

GRAPH = random_graph()


@pytest.fixture(params=["one block", "many blocks"])
def blocks(request, monkeypatch):
    if request.param == "many blocks":
        monkeypatch.setattr(sweep, "BLOCK_CANDIDATES", 8)
        monkeypatch.setattr(ranking, "CHUNK_QUERIES", 25)


@pytest.mark.parametrize("variant", VARIANTS, ids=variant_id)
def test_ranks_equal_a_plain_loop_over_forward(variant, blocks):
    model = random_model(variant, GRAPH)
    expected = plain_ranks(model, GRAPH)
    for batch_size in (None, 1, 7):
        assert torch.equal(ranks(model, GRAPH, batch_size=batch_size), expected)


def test_metrics_of_a_trained_model_on_umls_equal_a_plain_loop(benchmark_graph):
    graph = benchmark_graph("umls")
    run = kgc_pyg.train(graph, "optice", settings={"steps": 150}, progress=False, device="cpu")
    rank = plain_ranks(run.model, graph)
    expected = {"mrr": (1 / rank).mean().item(), "mr": rank.mean().item()}
    expected |= {f"hits@{k}": (rank <= k).double().mean().item() for k in (1, 3, 10)}
    assert {key: run.metrics["test"][key] for key in expected} == pytest.approx(expected, abs=1e-3)
    assert expected["mrr"] > 0.7


def test_a_users_model_with_many_ties_ranks_as_the_plain_loop(blocks):
    scores = torch.randint(4, (30, 4, 30)).float()
    scores[scores == 0] = -torch.inf
    model = Lookup(scores)
    assert torch.equal(ranks(model, GRAPH), plain_ranks(model, GRAPH))


def test_the_four_tie_rules():
    graph = graph_of([[0, 0, 1]], test=[[2, r, 3] for r in range(1, 501)], num_nodes=5)
    model = Lookup(torch.zeros(5, 501, 5))
    for ties, rank in (("mean", 3), ("optimistic", 1), ("pessimistic", 5)):
        assert kgc_pyg.evaluate(model, graph, ties=ties)["mr"] == rank
    drawn = ranks(model, graph, ties="random", seed=1)
    shares = drawn.long().flatten().bincount() / 1000
    assert shares.tolist() == pytest.approx([0, 0.2, 0.2, 0.2, 0.2, 0.2], abs=0.04)
    assert torch.equal(drawn, ranks(model, graph, ties="random", seed=1))
    assert not torch.equal(drawn, ranks(model, graph, ties="random", seed=2))


@pytest.mark.parametrize("name", ["optice", "aoptice", "complex", "rotate", "transe"])
@pytest.mark.parametrize("size", [7, 500])
def test_101_identical_entities_rank_51(name, size):
    graph = graph_of([[0, 0, 1]], test=[[3, 1, 100], [50, 2, 0]])
    model = random_model((name, {}, False), graph, size)
    for key, parameter in model.named_parameters():
        if key.startswith("node_emb"):
            parameter.data[:] = parameter.data[0].clone()
    for batch_size in (None, 1):
        assert ranks(model, graph, batch_size=batch_size).eq(51).all()


def test_a_nan_score_is_an_error(blocks):
    model = OpticE(30, 4, 5)
    model.node_emb.weight.data[29, 0] = torch.nan
    with pytest.raises(InputError, match="NaN"):
        kgc_pyg.evaluate(model, GRAPH)


def test_true_triples_of_every_split_are_filtered_on_both_sides():
    graph = graph_of([[0, 0, 1]], valid=[[3, 0, 2]], test=[[0, 0, 2]])
    scores = torch.zeros(4, 1, 4)
    scores[0, 0, 1], scores[3, 0, 2], scores[0, 0, 2] = 9, 9, 5
    metrics = kgc_pyg.evaluate(Lookup(scores), graph)
    assert (metrics["mr"], metrics["mrr"], metrics["hits@1"]) == (1, 1, 1)
    assert metrics["unseen"] == 1  # entity 2 is in no training triple, and still counts


def test_metrics_by_relation_and_category():
    one_to_many = [[0, 0, 1], [0, 0, 2]]
    graph = graph_of([*one_to_many, [1, 1, 2]], test=[[0, 0, 3], [3, 1, 4]])
    scores = torch.zeros(5, 2, 5)
    scores[0, 0, 3] = scores[3, 1, 4] = 1
    scores[0, 0, 4] = 2  # the first triple's tail ranks second
    model = Lookup(scores)
    groups = kgc_pyg.evaluate(model, graph, by="category")["by_category"]
    assert list(groups) == ["1-to-1", "1-to-M"]
    assert (groups["1-to-M"]["head"]["mrr"], groups["1-to-M"]["tail"]["mrr"]) == (1, 0.5)
    groups = kgc_pyg.evaluate(model, graph, by="relation")["by_relation"]
    assert {name: group["mrr"] for name, group in groups.items()} == {"r0": 0.75, "r1": 1}


def test_a_million_entities_are_scored_in_bounded_blocks(monkeypatch):
    rows = torch.randint(10**6, (300, 3)) * torch.tensor([1, 0, 1])
    graph, model = graph_of(rows[:100], test=rows[100:], num_nodes=10**6), DistMult(10**6, 1, 4)
    sizes, check = [], sweep.refuse_nan
    monkeypatch.setattr(sweep, "refuse_nan", lambda x: (sizes.append(x.numel()), check(x))[1])
    assert kgc_pyg.evaluate(model, graph)["mr"] == pytest.approx(500_000, rel=0.15)
    assert max(sizes) <= 2**23


def test_evaluation_leaves_the_models_mode_and_uses_no_dropout():
    model = random_model(("reade", {}, False), GRAPH)
    expected = kgc_pyg.evaluate(model, GRAPH)
    with torch.autocast("cpu"):
        assert kgc_pyg.evaluate(model.train(), GRAPH) == expected
    assert model.training and model.decoder.training


def test_a_model_of_another_size_is_refused():
    with pytest.raises(InputError, match="reciprocal"):
        kgc_pyg.evaluate(OpticE(30, 8, 5), GRAPH)
