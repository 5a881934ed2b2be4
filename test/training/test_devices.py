import contextlib
import copy

import pytest
import torch
from cases import VARIANTS, random_graph, random_model, variant_id

import kgc_pyg
from kgc_pyg.evaluation import ranks
from kgc_pyg.training import MODELS, Objective, Recipe
from kgc_pyg.training.memory import available_bytes

GRAPH = random_graph()
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


@pytest.mark.parametrize("name", ["optice", "poptice", "aoptice", "complex", "rotate", "distmult"])
@pytest.mark.parametrize(
    "settings", [{}, {"group_size": 1}, {"negatives": 0}, {"gradient_samples": 2}], ids=str
)
def test_a_steps_loss_never_reads_a_value_back_from_the_device(name, settings, monkeypatch):
    """A meta tensor has no values, so whatever would make the host wait fails on it."""
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: contextlib.nullcontext())
    monkeypatch.setattr(torch, "is_autocast_enabled", lambda _: False)
    model = random_model((name, {}, False), GRAPH).to("meta")
    recipe = Recipe(
        **{"negatives": 6, "frequency_weights": True, "anchor_negative": True, **settings}
    )
    objective = Objective(model, GRAPH, recipe)
    objective(objective.sample(torch.arange(150, device="meta"))).backward()
    assert all(p.grad.shape == p.shape for p in model.parameters())


def test_the_pretend_device_refuses_what_cuda_refuses(pretend_cuda):
    here, there = torch.arange(3), torch.arange(3, device=pretend_cuda)
    assert (there * 2).is_cuda and there[here].is_cuda and (there + here[1]).is_cuda
    assert (there.cpu() + here).tolist() == [0, 2, 4]
    for mistake in (
        lambda: here + there,
        lambda: here[there],
        lambda: torch.cat([here, there]),
        lambda: there.index_select(0, here),
        lambda: there.numpy(),
        lambda: torch.rand(3, device=pretend_cuda, generator=torch.Generator()),
    ):
        with pytest.raises((RuntimeError, TypeError), match=r"device|CPU"):
            mistake()


@pytest.fixture(autouse=True)
def rough_probabilities(monkeypatch):
    monkeypatch.setattr("kgc_pyg.evidence.gaps._EPOCHS", 0)
    monkeypatch.setattr("kgc_pyg.evidence.gaps.LEAST_STEPS", 3)


def typed_graph():
    graph = random_graph()
    graph.node_type, graph.node_type_names = torch.arange(30) % 3, ["a", "b", ""]
    graph.x = torch.randn(30, 2)
    return graph


def ask_everything(run, tmp_path):
    run.evaluate(by="relation", baseline=True)
    run.evaluate(on=run.graph.clone())
    answers = [
        run.predict("e1", "r0", probability=True),
        run.predict(relation="r1", tail="e2", seen_in_role=True, candidates=["e3", "e4", "e5"]),
        run.predict("e1", tail="e2"),
        run.score([("e1", "r0", "e2")]),
        run.discover("r2", k=3),
    ]
    run.export(tmp_path, overwrite=True)
    return [frame["score"].tolist() for frame in answers]


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        *((name, {}) for name in MODELS),
        ("optice", {"sparse": True, "group_size": 4, "degree_power": 0.5}),
        ("optice", {"negatives": 0, "loss": "binary"}),
        ("complex", {"gradient_samples": 2}),
        ("reade", {"fanout": 2, "sparse": True, "relation_weight": 1.0}),
        ("reade", {"fast": False}),
    ],
    ids=str,
)
def test_training_ranking_and_answering_keep_to_cudas_rules(name, settings, tmp_path, pretend_cuda):
    graph = typed_graph() if name in ("complex", "sacn") else GRAPH
    settings = {"steps": 2, "hidden_channels": 8, "negatives": 6, **settings}
    options = {"settings": settings, "out": tmp_path / "run", "progress": False}
    run = kgc_pyg.train(graph, name, device=pretend_cuda, **options)
    assert all(x.is_cuda for x in run.model.parameters())

    on_cpu = kgc_pyg.load(tmp_path / "run")
    assert on_cpu.evaluate()["mrr"] == pytest.approx(run.metrics["test"]["mrr"], abs=0.01)
    there = ask_everything(kgc_pyg.load(tmp_path / "run", device=pretend_cuda), tmp_path / "out")
    for found, expected in zip(there, ask_everything(on_cpu, tmp_path / "out")):
        assert found == pytest.approx(expected, abs=1e-4)


def test_ensembles_and_new_entities_keep_to_cudas_rules(pretend_cuda, monkeypatch, tmp_path):
    monkeypatch.setattr("kgc_pyg.run.placement._EPOCHS", 2)
    options = {"settings": {"steps": 2, "hidden_channels": 8}, "progress": False}
    names = "reade", "transe"
    runs = [kgc_pyg.train(GRAPH, name, device=pretend_cuda, **options) for name in names]
    for run in runs:
        larger = run.add_entities([("new", "r0", "e1")])
        assert larger.model.node_emb.weight.is_cuda and len(larger.predict("new", "r1")) == 10
    both = kgc_pyg.ensemble(runs, device=pretend_cuda, out=tmp_path / "both")
    assert both.model.weights.is_cuda and len(ask_everything(both, tmp_path / "out")[0]) == 10


def test_memory_that_torch_has_cached_counts_as_free(monkeypatch):
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (100, 1000))
    monkeypatch.setattr(torch.cuda, "memory_reserved", lambda _: 700)
    monkeypatch.setattr(torch.cuda, "memory_allocated", lambda _: 200)
    assert available_bytes(torch.device("cuda", 0)) == 600


@needs_cuda
@pytest.mark.parametrize("variant", VARIANTS, ids=variant_id)
def test_a_model_agrees_between_cpu_and_cuda(variant):
    here = random_model(variant, GRAPH)
    there = copy.deepcopy(here).cuda()
    assert torch.equal(ranks(there, GRAPH), ranks(here, GRAPH))
    scores = here.double()(*GRAPH.triples()), there.double()(*(x.cuda() for x in GRAPH.triples()))
    torch.testing.assert_close(scores[1].cpu(), scores[0])
    for x in scores:
        x.square().sum().backward()
    grads = ([p.grad for p in model.parameters()] for model in (there, here))
    torch.testing.assert_close(*grads, check_device=False)


@needs_cuda
@pytest.mark.parametrize("name", ["optice", "reade", "complex"])
@pytest.mark.parametrize("sparse", [False, True])
def test_a_run_trained_on_cuda_answers_on_the_cpu(demo, tmp_path, name, sparse):
    settings = {"steps": 150, "negatives": 64, "sparse": sparse}
    run = kgc_pyg.train(demo, name, settings=settings, device="cuda", out=tmp_path, progress=False)
    loaded = kgc_pyg.load(tmp_path)
    assert loaded.evaluate()["mrr"] == pytest.approx(run.metrics["test"]["mrr"], abs=0.01)
    assert run.metrics["test"]["mrr"] > 0.3
    query = {"head": "Ada Berg", "relation": "parent of", "k": 1, "probability": True}
    assert run.predict(**query)["tail"][0] == loaded.predict(**query)["tail"][0]
