"""Validation MRR against wall time, beside PyKEEN, PyG's own loop and a plain ComplEx-N3 loop.

python benchmarks/peers.py fb15k-237|wn18rr SECONDS   each peer is stopped after that time
python benchmarks/peers.py plot FILE.png
"""

import json
import os
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import torch
from harness import RESULTS, report, watched

import kgc_pyg
from kgc_pyg.datasets import resolve
from kgc_pyg.plot.canvas import canvas
from kgc_pyg.training import build_model

OURS = "kgc_pyg, OpticE"
PEERS: dict[str, dict[str, Any]] = {}
LADDER: dict[str, list[dict[str, Any]]] = {}


def race(data: str, job: dict[str, Any], limit: float) -> dict[str, Any]:
    """Runs one contender, then measures each set of weights that it left."""
    graph = resolve(data)
    with tempfile.TemporaryDirectory() as folder:
        shared = {split: graph.rows(split) for split in ("train", "valid", "test")}
        shared |= {"name": data, "entities": graph.num_nodes, "relations": graph.num_relations}
        torch.save(shared, Path(folder, "data"))
        order = json.dumps({**job, "limit": limit, "launched": time.time()})
        output, cost = watched(
            [sys.executable, Path(__file__).with_name("contenders.py"), order, folder],
            env={**os.environ, "THP_MEM_ALLOC_ENABLE": "1", "PYSTOW_HOME": folder},
        )
        curve = []
        for path in sorted(Path(folder).glob("*.pt")):
            saved = torch.load(path)
            rows, size = saved["state"]["rel_emb.weight"].shape
            arguments = saved.get("arguments", {"hidden_channels": size})
            sizes = graph.num_nodes, graph.num_relations
            model = build_model(saved["model"], *sizes, arguments, rows > graph.num_relations)
            model.load_state_dict(saved["state"])
            curve.append([float(path.stem), kgc_pyg.evaluate(model, graph, "valid")["mrr"]])
    row = {"query_seconds": float(output.split()[-1]), "peak_gib": cost["peak_gib"]}
    return {**row, "curve": curve, "settings": job}


def compare(data: str, limit: float) -> None:
    runs = [race(data, {"contender": "ours", **rung}, 1e9) for rung in LADDER[data]]
    row = {**runs[-1], "curve": [run["curve"][0] for run in runs], "settings": LADDER[data]}
    report("peers", {f"{data}: {OURS}": row})
    for name, job in PEERS[data].items():
        report("peers", {f"{data}: {name}": race(data, job, limit)})


def plot(path: str) -> None:
    results = json.loads((RESULTS / "peers.json").read_text())
    figure, panels = canvas(2, size=(9.5, 4))
    for axes, (data, title) in zip(panels, (("fb15k-237", "FB15k-237"), ("wn18rr", "WN18RR"))):
        for name in (OURS, *PEERS[data]):
            style = {"marker": "o", "linewidth": 2.5} if name == OURS else {"linewidth": 1.3}
            axes.plot(*zip(*results[f"{data}: {name}"]["curve"]), label=name, **style)
        axes.set(xscale="log", xlabel="seconds since launch", ylabel="validation MRR", title=title)
        axes.xaxis.set_major_formatter("{x:g}")
        axes.set_xticks([5, 10, 20, 50, 100, 200])
        axes.minorticks_off()
        axes.set_ylim(bottom=0)
        axes.grid(alpha=0.3)
    legend = panels[0].get_legend_handles_labels()
    figure.legend(*legend, loc="outside lower center", ncols=3, frameon=False)
    figure.savefig(path)


if __name__ == "__main__":
    plot(sys.argv[2]) if sys.argv[1] == "plot" else compare(sys.argv[1], float(sys.argv[2]))
