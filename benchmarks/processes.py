"""One process of one thread against two, on a generated graph of a million entities.

python benchmarks/processes.py
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
import synthetic
import torch
import torch.distributed as dist
from harness import report

import kgc_pyg
from kgc_pyg.training import Trainer
from kgc_pyg.training.loop import Position
from kgc_pyg.training.parallel import join
from kgc_pyg.training.prepare import prepare

_SETTINGS = {"steps": 2400, "validation_triples": 10}


def work(path: str) -> None:
    """Trains by the default recipe, with its checks. Memory is read in the last step."""
    cpu, graph = torch.device("cpu"), torch.load(path, weights_only=False)
    rank, processes = join(cpu)
    model, recipe = prepare(graph, "optice", None, _SETTINGS, 0, cpu)
    trainer, gib = Trainer(model, graph, recipe, shard=True), torch.zeros(2)

    def measure(at: Position) -> None:
        if at.step == recipe.steps:
            tensors = [*model.parameters(), *trainer.optimizer.state.values()]
            held = (
                sum(x.untyped_storage().nbytes() for x in tensors),
                psutil.Process().memory_info().rss,
            )
            gib.copy_(torch.tensor(held) / 2**30)

    trainer.fit(measure)
    if processes > 1:
        dist.all_reduce(gib)
    if rank == 0:
        row = dict(zip(("weights_and_moments_gib", "resident_gib"), gib.tolist()))
        last = trainer.position.history[-1]
        print(json.dumps({**row, "seconds": last["seconds"], "loss": last["loss"]}))


def compare() -> None:
    times = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "graph.pt")
        torch.save(kgc_pyg.read(synthetic.generate(10**6)), path)
        for count in (1, 2):
            line = [sys.executable, "-m", "torch.distributed.run", "--standalone"]
            line += [f"--nproc-per-node={count}", __file__, str(path)]
            output = subprocess.check_output(line, env={**os.environ, "OMP_NUM_THREADS": "1"})
            row = json.loads(output)
            times.append(row["seconds"])
            report("scaling", {f"{count} process(es)": {**row, "speedup": times[0] / times[-1]}})


if __name__ == "__main__":
    work(sys.argv[1]) if sys.argv[1:] else compare()
