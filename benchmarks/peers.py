"""Validation MRR against wall time, beside PyKEEN, PyG's own loop and a plain ComplEx-N3 loop.

python benchmarks/peers.py fb15k-237|wn18rr SECONDS LONGER
python benchmarks/peers.py search fb15k-237|wn18rr
python benchmarks/peers.py plot FILE.png

A peer is stopped after SECONDS, and PyKEEN's ComplEx, its best at length, after LONGER.

`search` gives each peer the search of `kgc_pyg.tune`, for 30 trials of a minute, and a race then
uses the settings that it found. After an interruption, run it again.
"""

import json
import os
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import optuna
import torch
from harness import RESULTS, report, watched

import kgc_pyg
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
# Changes to the quick recipe. Each is a whole run, because the rate must fall to its end.
_LEAN = {"negatives": 1024, "lr": 0.02, "n3_weight": 0.03, "relation_weight": 0.0}
_LEAN |= {"degree_power": 0.3, "reciprocal": False, "mask_known": True, "dura_weight": 0.0}
_LONG = {"negatives": 1024, "degree_power": 0.5, "mask_known": False, "n3_weight": 0.06}
_LONG |= {"dura_weight": 0.0, "relation_weight": 1.0}
_THIN = {"negatives": 512, "n3_weight": 0.1, "relation_weight": 0.0, "lr": 0.05, "sparse": True}
_THIN |= {"momentum": 0.5, "anchor_negative": True, "reciprocal": False, "mask_known": False}
_THIN |= {"degree_power": 0.0}
_PHASES = {"modulation": 0.5, "reciprocal": False, "degree_power": 0.0, "weight_decay": 0.0}
_WORDNET = {"hidden_channels": 128, "negatives": 512}
OURS: dict[str, dict[str, list[dict[str, Any]]]] = {
    "fb15k-237": {
        "complex": [
            {**_LEAN, "hidden_channels": 32, "steps": 120},
            {**_LEAN, "hidden_channels": 48, "steps": 300},
            {**_LEAN, "hidden_channels": 64, "steps": 550},
            {**_LEAN, "hidden_channels": 64, "steps": 700},
            {**_LONG, "hidden_channels": 100, "steps": 1500},
        ],
        "optice": [{**_PHASES, "lr": 0.05, "hidden_channels": 128, "steps": n} for n in (300, 800)],
    },
    "wn18rr": {
        "complex": [
            {**_THIN, "hidden_channels": k, "steps": n}
            for k, n in ((48, 300), (64, 600), (100, 1500))
        ],
        "optice": [
            {**_WORDNET, "steps": 500, "lr": 0.1, "scale": 6.0, "margin": 6.0},
            {**_WORDNET, "steps": 2000},
        ],
    },
}
TRIALS, TRIAL_SECONDS = 30, 60
TITLES = {"complex": "kgc_pyg ComplEx", "optice": "kgc_pyg OpticE"}


def race(data: str, job: dict[str, Any], limit: float, trial: bool = False) -> dict[str, Any]:
    """Runs one contender, and measures the weights that it left.

    A `trial` has its seconds of one processor, and only its second half is measured.
    """
    graph = resolve(data)
    with tempfile.TemporaryDirectory() as folder:
        shared = {split: graph.rows(split) for split in ("train", "valid", "test")}
        shared |= {"name": data, "entities": graph.num_nodes, "relations": graph.num_relations}
        torch.save(shared, Path(folder, "data"))
        first, launched = (limit / 2, None) if trial else (4.0, time.time())
        order = json.dumps({**job, "limit": limit, "first": first, "launched": launched})
        threads = {"OMP_NUM_THREADS": "1"} if trial else {}
        output, cost = watched(
            [sys.executable, Path(__file__).with_name("contenders.py"), order, folder],
            env={**os.environ, "THP_MEM_ALLOC_ENABLE": "1", "PYSTOW_HOME": folder} | threads,
        )
        curve = []
        for path in sorted(Path(folder).glob("*.pt")):
            saved = torch.load(path)
            rows, size = saved["state"]["rel_emb.weight"].shape
            arguments = saved.get("arguments", {"hidden_channels": size})
            sizes = graph.num_nodes, graph.num_relations
            model = build_model(saved["model"], *sizes, arguments, rows > graph.num_relations)
            model.load_state_dict(saved["state"])
            finite = all(x.isfinite().all() for x in saved["state"].values())
            mrr = kgc_pyg.evaluate(model, graph, "valid")["mrr"] if finite else 0.0
            curve.append([float(path.stem), mrr])
    row = {"query_seconds": float(output.split()[-1]), "peak_gib": cost["peak_gib"]}
    return {**row, "curve": curve, "settings": job}


def _around(value: float) -> optuna.distributions.BaseDistribution:
    if isinstance(value, int):
        return optuna.distributions.IntDistribution(value // 4, value * 4, log=True)
    low, high = (value / 8, value * 8) if value else (0.0, 1.0)
    return optuna.distributions.FloatDistribution(low, high, log=bool(value))


def search(data: str) -> None:
    """A trial counts at the best point of its curve, as if it had stopped there."""
    for name, job in PEERS[data].items():
        space = {key: _around(x) for key, x in job.items() if not isinstance(x, str)}
        trials, study = _trials(data, name), optuna.create_study(direction="maximize")
        for number in range(TRIALS):
            if number == len(trials):
                params = suggest(study, space, number) if number else {x: job[x] for x in space}
                curve = race(data, job | params, TRIAL_SECONDS, trial=True)["curve"]
                trials.append({"params": params, "value": max(mrr for _, mrr in curve)})
                report("peer_search", {f"{data}: {name}": {"trials": trials}}, show=False)
            study.add_trial(optuna.trial.create_trial(distributions=space, **trials[number]))


def _trials(data: str, name: str) -> list[dict[str, Any]]:
    path = RESULTS / "peer_search.json"
    searches = json.loads(path.read_text()) if path.exists() else {}
    return searches.get(f"{data}: {name}", {}).get("trials", [])


def compare(data: str, limit: float, longer: float) -> None:
    for model, ladder in OURS[data].items():
        runs = [race(data, {"contender": "ours", "model": model, **x}, 1e9) for x in ladder]
        row = {**runs[-1], "curve": [run["curve"][0] for run in runs], "settings": ladder}
        report("peers", {f"{data}: {TITLES[model]}": row})
    for name, job in PEERS[data].items():
        job = job | max(_trials(data, name), key=lambda x: x["value"], default={}).get("params", {})
        report(
            "peers", {f"{data}: {name}": race(data, job, longer if "1-vs-all" in name else limit)}
        )


def plot(path: str) -> None:
    results = json.loads((RESULTS / "peers.json").read_text())
    raced = [data for data in PEERS if f"{data}: PyG RotatE" in results]
    figure, _ = canvas(len(raced), size=(3 + 4 * len(raced), 4.4))
    for axes, data in zip(figure.axes, raced):
        for name in (*TITLES.values(), *PEERS[data]):
            style = (
                {"marker": "o", "linewidth": 2.5} if name in TITLES.values() else {"linewidth": 1.3}
            )
            axes.plot(*zip(*results[f"{data}: {name}"]["curve"]), label=name, **style)
        axes.set(xscale="log", xlabel="seconds since launch", ylabel="validation MRR", title=data)
        axes.xaxis.set_major_formatter("{x:g}")
        axes.set_xticks([5, 10, 20, 50, 100, 200])
        axes.minorticks_off()
        axes.set_ylim(bottom=0)
        axes.grid(alpha=0.3)
    legend = figure.axes[0].get_legend_handles_labels()
    figure.legend(*legend, loc="outside lower center", ncols=3, frameon=False)
    figure.savefig(path)


if __name__ == "__main__":
    if task := {"plot": plot, "search": search}.get(sys.argv[1]):
        task(sys.argv[2])
    else:
        compare(sys.argv[1], *map(float, sys.argv[2:]))
