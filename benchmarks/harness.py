"""Timing and reporting, shared by the benchmarks."""

import ctypes
import json
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock
from torch_geometric.nn import KGEModel

from kgc_pyg.data import KnowledgeGraph
from kgc_pyg.training import Recipe, Trainer

RESULTS = Path(__file__).with_name("results")


def seconds(job: Callable[[], Any], repeats: int = 5, warmup: int = 1) -> float:
    """The median wall time of a call."""
    times = []
    for _ in range(warmup + repeats):
        start = time.perf_counter()
        job()
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return statistics.median(times[warmup:])


def step_seconds(
    model: KGEModel, graph: KnowledgeGraph, recipe: Recipe, repeats: int = 30
) -> float:
    """One whole step of the package's trainer: sampling, loss, backward pass and optimiser."""
    trainer = Trainer(model.train(), graph, recipe)

    def step() -> None:
        trainer.step()
        trainer.position.step += 1

    with trainer.stepping():
        return seconds(step, repeats, warmup=max(repeats // 5, 1))


def _memory(field: str, process: int | str = "self") -> float:
    """GiB, from Linux. Unlike `ru_maxrss`, a child's peak does not start from its parent's."""
    found = re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{process}/status").read_text())
    return int(found[1]) / 2**20 if found else 0.0


def measured(job: Callable[[], Any]) -> tuple[float, float]:
    """The seconds of one call, and the GiB that it adds at its peak."""
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before = _memory("VmRSS")
    return seconds(job, 1, 0), _memory("VmHWM") - before


def watched(line: list[Any], env: dict[str, str] | None = None) -> tuple[bytes, dict[str, float]]:
    """A program's output, and its wall time and peak memory."""
    start, peak = time.perf_counter(), 0.0
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen([*map(str, line)], stdout=output, env=env)
        while process.poll() is None:
            peak = max(peak, _memory("VmHWM", process.pid))
            time.sleep(0.02)
        if process.returncode:
            raise SystemExit(f"Failed: {line}")
        output.seek(0)
        return output.read(), {"wall_seconds": time.perf_counter() - start, "peak_gib": peak}


def command(*arguments: Any) -> dict[str, Any]:
    """Runs `kgc-pyg ... --json`, and adds its wall time and peak memory to what it prints."""
    output, cost = watched([sys.executable, "-m", "kgc_pyg", *arguments, "--json"])
    result = json.loads(output)
    return {**(result if isinstance(result, dict) else {}), **cost}


def report(name: str, rows: dict[str, Any], show: bool = True) -> None:
    """Prints figures, and merges them into `results/NAME.json` with the hardware."""
    machine = f"{torch.cpu.get_capabilities().get('cpu_name')}, {torch.get_num_threads()} thread(s)"
    if torch.cuda.is_initialized():
        machine += f", {torch.cuda.get_device_name()}"
    path = RESULTS / f"{name}.json"
    RESULTS.mkdir(exist_ok=True)
    with FileLock(Path(tempfile.gettempdir(), f"kgc_pyg_{name}.lock")):
        saved = json.loads(path.read_text()) if path.exists() else {}
        for key, row in rows.items():
            row = json.loads(json.dumps(row), parse_float=lambda x: float(f"{float(x):.4g}"))
            saved[key] = {"hardware": machine, "torch": torch.__version__, **row}
            if show:
                print(key, json.dumps(row), flush=True)
        lines = (f"{json.dumps(key)}: {json.dumps(row)}" for key, row in sorted(saved.items()))
        path.write_text("{\n" + ",\n".join(lines) + "\n}\n")
