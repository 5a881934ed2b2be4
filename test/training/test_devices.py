import contextlib
import copy

import pytest
import torch
from cases import VARIANTS, random_graph, random_model, variant_id

import kgc_pyg
from kgc_pyg.evaluation import ranks
from kgc_pyg.training import Objective, Recipe

GRAPH = random_graph()
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


@pytest.mark.parametrize("name", ["optice", "poptice", "aoptice", "complex", "rotate", "distmult"])
@pytest.mark.parametrize("settings", [{}, {"group_size": 1}, {"negatives": 0}], ids=str)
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
