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
from kgc_pyg.training import Objective, Recipe
from kgc_pyg.training.loop import sparse_gradients
from kgc_pyg.training.parallel import sum_gradients

TORCHRUN = [sys.executable, "-m", "torch.distributed.run", "--standalone"]
TORCHRUN += ["--local-addr", "127.0.0.1", "--nproc-per-node", "2"]
JOBS = [
    ("optice", {"negatives": 6}),
    ("optice", {"negatives": 6, "group_size": 7}),
    ("complex", {"negatives": 0, "loss": "softmax"}),
    ("reade", {"negatives": 6, "loss": "softmax"}),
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


def worker(rank, rendezvous):
    dist.init_process_group("gloo", f"file://{rendezvous}", rank=rank, world_size=2)
    for name, settings in JOBS:
        one, two = gradients(name, settings, 0, 1), gradients(name, settings, rank, 2)
        torch.testing.assert_close(two[:2], one[:2])
        assert two[2] == one[2]
    dist.destroy_process_group()


def test_two_processes_give_one_processs_gradient_and_metrics(tmp_path):
    arguments = [str(tmp_path / "rendezvous")]
    subprocess.run(
        [sys.executable, __file__, *arguments], check=True, env=with_cases(), timeout=200
    )


def with_cases():
    paths = [str(Path(__file__).parents[1]), *filter(None, [os.environ.get("PYTHONPATH")])]
    return {**os.environ, "PYTHONPATH": os.pathsep.join(paths)}


def test_a_dead_worker_stops_the_job_which_resumes_to_one_processs_accuracy(
    benchmark_graph, tmp_path
):
    graph, settings = benchmark_graph("umls"), {"steps": 240, "hidden_channels": 64}
    command = [*TORCHRUN, "-m", "kgc_pyg", "train", "umls", "--model=optice", "--json"]
    command += ["--out", str(tmp_path)]
    command += ["--device", "cpu", *(f"--set={key}={value}" for key, value in settings.items())]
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
