import json
import os
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
import torch
import torch.distributed as dist
import torch.multiprocessing as mp
from cases import random_graph, random_model

import kgc_pyg
from kgc_pyg.errors import InputError
from kgc_pyg.nn.kge.graph_model import GraphModel
from kgc_pyg.training import MODELS, Objective, Recipe, Trainer
from kgc_pyg.training.loop import sparse_gradients
from kgc_pyg.training.models import model_settings
from kgc_pyg.training.parallel import sum_gradients

TORCHRUN = [sys.executable, "-m", "torch.distributed.run", "--standalone"]
TORCHRUN += ["--local-addr", "127.0.0.1", "--nproc-per-node", "2"]
JOBS = [
    ("optice", {"negatives": 6}),
    ("optice", {"negatives": 6, "group_size": 7}),
    ("complex", {"negatives": 0, "loss": "softmax"}),
    ("reade", {"negatives": 6, "loss": "softmax"}),
]
SHARDED = [
    *((name, {}) for name in MODELS if not issubclass(MODELS[name], GraphModel)),
    ("optice", {"group_size": 4, "frequency_weights": True}),
    ("optice", {}, True),
    ("complex", {"negatives": 0, "loss": "softmax", "n3_weight": 0.1}),
]


def gradients(name, settings, rank, processes):
    torch.manual_seed(0)
    graph = random_graph()
    model = random_model((name, {}, False), graph).double()
    objective = Objective(model, graph, Recipe(precision="float32", **settings))
    with sparse_gradients(model):
        loss = objective(objective.sample(torch.arange(35)), rank, processes)
        loss.backward()
    if processes > 1:
        loss = sum_gradients(model.parameters(), loss.detach()[None])[0]
    metrics = kgc_pyg.evaluate(model.float(), graph, ties="random", distributed=processes > 1)
    return loss.detach(), [p.grad.to_dense() for p in model.parameters()], metrics


def sparse_training(name, changes, listed=False):
    """With an odd number of entities, so that the shares differ in size."""
    torch.manual_seed(0)
    graph = random_graph(31)
    if listed:
        graph.valid_rivals = torch.randint(31, (2, len(graph.valid_triples), 5))
    no_dropout = {key: 0.0 for key in model_settings(name) if key.endswith("dropout")}
    model = random_model((name, no_dropout, False), graph).double()
    settings = {"steps": 4, "batch_size": 16, "negatives": 3, "anchor_negative": True}
    recipe = Recipe(sparse=True, precision="float32", **settings | changes)
    trainer, held = Trainer(model, graph, recipe, shard=True), {}

    def count_rows(_):
        tensors = model.state_dict() | trainer.optimizer.state | trainer.best_weights
        held.update({key: len(x) for key, x in tensors.items() if "node_emb" in key})
        if trainer.shards is not None:
            trainer.shards.borrow([torch.arange(3)] * 2)
            with pytest.raises(InputError, match="only some of the entities"):
                model.node_emb(torch.arange(31))

    trainer.fit(on_check=count_rows)
    history = [(x["loss"], x["mrr"], x["mr"]) for x in trainer.position.history]
    return set(held.values()), (model.state_dict(), history)


def evidence_of(name):
    settings = None if name == "rules" else {"steps": 1, "lr": 1e-9}
    graph = random_graph(60, size=900)
    run = kgc_pyg.train(graph, name, evidence=True, settings=settings, progress=False, device="cpu")
    tensors = run.stages[-1].tensors(graph)
    return {key: x for key, x in tensors.items() if "rule" in key or key.endswith(".mean")}


def worker(rank, rendezvous):
    alone = [sparse_training(*job)[1] for job in SHARDED]
    evidence = {name: evidence_of(name) for name in ("rules", "distmult")}
    dist.init_process_group("gloo", f"file://{rendezvous}", rank=rank, world_size=2)
    for name, settings in JOBS:
        one, two = gradients(name, settings, 0, 1), gradients(name, settings, rank, 2)
        torch.testing.assert_close(two[:2], one[:2])
        assert two[2] == one[2]
    for job, expected in zip(SHARDED, alone):
        rows, result = sparse_training(*job)
        assert rows == {16 - rank}
        torch.testing.assert_close(result, expected, atol=1e-6, rtol=1e-5)
    assert sparse_training("sacn", {})[0] == {31}
    for name, expected in evidence.items():
        assert any(key.endswith(".mean") for key in expected)
        torch.testing.assert_close(evidence_of(name), expected, atol=1e-3, rtol=1e-3)
    dist.destroy_process_group()


def test_two_processes_give_one_processs_gradient_and_metrics(tmp_path):
    arguments = [str(tmp_path / "rendezvous")]
    subprocess.run(
        [sys.executable, __file__, *arguments], check=True, env=with_cases(), timeout=200
    )


def with_cases():
    paths = [str(Path(__file__).parents[1]), *filter(None, [os.environ.get("PYTHONPATH")])]
    return {**os.environ, "PYTHONPATH": os.pathsep.join(paths)}


@pytest.mark.parametrize("sparse", [False, True])
def test_a_dead_worker_stops_the_job_which_resumes_to_one_processs_accuracy(
    benchmark_graph, tmp_path, sparse
):
    graph, settings = (
        benchmark_graph("umls"),
        {"steps": 240, "hidden_channels": 64, "sparse": sparse},
    )
    command = [*TORCHRUN, "-m", "kgc_pyg", "train", "umls", "--model=optice", "--json"]
    command += ["--out", str(tmp_path)]
    command += [
        "--device",
        "cpu",
        *(f"--set={key}={json.dumps(value)}" for key, value in settings.items()),
    ]
    job = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while not (tmp_path / "checkpoint.safetensors").exists():
        assert job.poll() is None
        time.sleep(0.01)
    psutil.Process(job.pid).children()[-1].kill()
    assert job.wait(timeout=100) != 0

    done = subprocess.run([*command, "--resume"], capture_output=True, check=True, timeout=200)
    two = json.loads(done.stdout)
    assert two["start_step"] > 0
    one = kgc_pyg.train(graph, "optice", settings=settings, progress=False, device="cpu")
    assert two["mrr"] == pytest.approx(one.metrics["test"]["mrr"], abs=0.02)
    assert kgc_pyg.load(tmp_path).evaluate()["mrr"] == two["mrr"]


if __name__ == "__main__":
    mp.spawn(worker, args=(sys.argv[1],), nprocs=2)
