"""Validation MRR against time, beside PyKEEN, PyG's own loop and a plain ComplEx-N3 loop.

python benchmarks/peers.py search fb15k-237|wn18rr [PATTERN]
python benchmarks/peers.py race fb15k-237|wn18rr [PATTERN]
python benchmarks/peers.py plot FILE.png

`search` gives each peer the search of `kgc_pyg.tune`, for 30 trials of a minute, and `race` runs
it for ten minutes. After an interruption, run `search` again. PATTERN chooses contenders by name.
"""

import json
import math
import os
import re
import sys
import tempfile
from pathlib import Path
from typing import Any

import optuna
import torch
from harness import RESULTS, report, watched

import kgc_pyg
from kgc_pyg.data import KnowledgeGraph
from kgc_pyg.datasets import resolve
from kgc_pyg.plot.canvas import canvas
from kgc_pyg.training import build_model
from kgc_pyg.training.search_space import suggest

_PLAIN = {"contender": "plain", "rank": 50, "lr": 0.2}
_PYKEEN = {"contender": "pykeen", "rank": 64, "batch_size": 512}
_NSSA = {"margin": 3.0, "temperature": 4.0, "negatives": 16}
_PYG = {"contender": "pyg", "hidden_channels": 64, "batch_size": 4096, "weight_decay": 0.0}
PEERS: dict[str, dict[str, dict[str, Any]]] = {
    data: {
        "Plain ComplEx-N3 loop": {**_PLAIN, "n3": n3},
        "PyKEEN ComplEx, 1-vs-all": {**_PYKEEN, "model": "complex", "lr": 0.3, "penalty": 0.005},
        "PyKEEN RotatE": {**_PYKEEN, **_NSSA, "model": "rotate", "lr": 0.01},
        "PyG ComplEx": {**_PYG, "model": "complex", "lr": 0.003},
        "PyG RotatE": {**_PYG, "model": "rotate", "lr": 0.003, "margin": 1.0},
    }
    for data, n3 in (("fb15k-237", 0.03), ("wn18rr", 0.1))
}
#: The model, and the time limits in minutes. Each is a whole run with the default recipe.
OURS: dict[str, tuple[str | None, tuple[float, ...]]] = {
    "kgc_pyg ComplEx": ("complex", (0.1, 0.3, 0.8, 2.8)),
    "kgc_pyg OpticE": ("optice", (0.1, 0.3, 0.8, 2.8)),
    "kgc_pyg with evidence": (None, (0.8, 2.5)),
}
TRIALS, TRIAL_SECONDS, RACE_SECONDS = 30, 60, 600


def _mrr(path: Path, graph: KnowledgeGraph) -> float:
    saved = torch.load(path)
    if "mrr" in saved:
        return saved["mrr"]
    if not all(x.isfinite().all() for x in saved["state"].values()):
        return 0.0
    rows, size = saved["state"]["rel_emb.weight"].shape
    arguments = saved.get("arguments", {"hidden_channels": size})
    sizes = graph.num_nodes, graph.num_relations
    model = build_model(saved["model"], *sizes, arguments, rows > graph.num_relations)
    model.load_state_dict(saved["state"])
    return kgc_pyg.evaluate(model, graph, "valid")["mrr"]


def run(data: str, job: dict[str, Any], limit: float, trial: bool = False) -> dict[str, Any]:
    """Runs one contender on one thread. A `trial` is measured at half time and at its end."""
    graph = resolve(data)
    with tempfile.TemporaryDirectory() as folder:
        shared = {split: graph.rows(split) for split in ("train", "valid", "test")}
        shared |= {"name": data, "entities": graph.num_nodes, "relations": graph.num_relations}
        torch.save(shared, Path(folder, "data"))
        order = json.dumps({**job, "limit": limit, "trial": trial})
        changes = {"OMP_NUM_THREADS": "1", "THP_MEM_ALLOC_ENABLE": "1", "PYSTOW_HOME": folder}
        script = Path(__file__).with_name("contenders.py")
        output, cost = watched([sys.executable, script, order, folder], {**os.environ, **changes})
        curve = [[float(x.stem), _mrr(x, graph)] for x in sorted(Path(folder).glob("*.pt"))]
    row = {"query_seconds": float(output.split()[-1]), "peak_gib": cost["peak_gib"]}
    return {**row, "curve": curve, "settings": job}


def _peak(row: dict[str, Any]) -> float:
    return max(mrr for _, mrr in row["curve"])


def _chosen[Value](contenders: dict[str, Value], pattern: str) -> list[tuple[str, Value]]:
    return [(name, x) for name, x in contenders.items() if re.search(pattern, name)]


def _around(value: float) -> optuna.distributions.BaseDistribution:
    if isinstance(value, int):
        return optuna.distributions.IntDistribution(value // 4, value * 4, log=True)
    low, high = (value / 8, value * 8) if value else (0.0, 1.0)
    return optuna.distributions.FloatDistribution(low, high, log=bool(value))


def search(data: str, pattern: str = "") -> None:
    """A trial counts at the best point of its curve, as if it had stopped there."""
    for name, job in _chosen(PEERS[data], pattern):
        space = {key: _around(x) for key, x in job.items() if not isinstance(x, str)}
        trials, study = _trials(data, name), optuna.create_study(direction="maximize")
        for number in range(TRIALS):
            if number == len(trials):
                params = suggest(study, space, number) if number else {x: job[x] for x in space}
                row = run(data, job | params, TRIAL_SECONDS, trial=True)
                trials.append({"params": params, "value": _peak(row)})
                report("peer_search", {f"{data}: {name}": {"trials": trials}}, show=False)
            study.add_trial(optuna.trial.create_trial(distributions=space, **trials[number]))


def _trials(data: str, name: str) -> list[dict[str, Any]]:
    path = RESULTS / "peer_search.json"
    searches = json.loads(path.read_text()) if path.exists() else {}
    return searches.get(f"{data}: {name}", {}).get("trials", [])


def race(data: str, pattern: str = "") -> None:
    """Each peer runs with the settings of its best trial, and with those of its first.

    A trial is short, and so favours a narrow model with little penalty.
    """
    for name, (model, limits) in _chosen(OURS, pattern):
        jobs = [{"contender": "ours", "model": model, "max_minutes": x} for x in limits]
        runs = [run(data, job, math.inf) for job in jobs]
        row = {**runs[-1], "curve": [x["curve"][0] for x in runs], "settings": jobs}
        report("peers", {f"{data}: {name}": row})
    for name, job in PEERS[data].items():
        trials, jobs = _trials(data, name), {f"{name}, first trial": job}
        if trials and (best := max(trials, key=lambda x: x["value"])) is not trials[0]:
            jobs[f"{name}, best trial"] = job | best["params"]
        for title, settings in _chosen(jobs, pattern):
            row = {**run(data, settings, RACE_SECONDS), "trials": len(trials)}
            report("peers", {f"{data}: {title}": row})


def plot(path: str) -> None:
    results = json.loads((RESULTS / "peers.json").read_text())
    figure, _ = canvas(len(PEERS), size=(3 + 4 * len(PEERS), 4.4))
    for axes, data in zip(figure.axes, PEERS):
        for name in OURS:
            curve = results[f"{data}: {name}"]["curve"]
            axes.plot(*zip(*curve), label=name, marker="o", linewidth=2.5)
        for name in PEERS[data]:
            best = max((x for key, x in results.items() if f"{data}: {name}" in key), key=_peak)
            axes.plot(*zip(*best["curve"]), label=name, linewidth=1.3)
        axes.set(xscale="log", xlabel="seconds since launch", ylabel="validation MRR", title=data)
        axes.xaxis.set_major_formatter("{x:g}")
        axes.set_xticks([10, 20, 60, 180, 600])
        axes.minorticks_off()
        axes.set_ylim(bottom=0)
        axes.grid(alpha=0.3)
    legend = figure.axes[0].get_legend_handles_labels()
    figure.legend(*legend, loc="outside lower center", ncols=3, frameon=False)
    figure.savefig(path)


if __name__ == "__main__":
    {"search": search, "race": race, "plot": plot}[sys.argv[1]](*sys.argv[2:])
