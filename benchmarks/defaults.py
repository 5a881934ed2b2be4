"""The default recipe against 30 trials of `tune`, on five graphs cut from the benchmarks.

python benchmarks/defaults.py optice|complex [GRAPH ...]

After an interruption, run it again: the trials are kept under runs/defaults.
"""

import sys
from pathlib import Path

import pandas as pd
import torch
from harness import report

import kgc_pyg
from kgc_pyg.data import KnowledgeGraph
from kgc_pyg.datasets import resolve

TRIALS = 30
#: Each graph has the facts among that many of a data set's best connected entities.
GRAPHS = {
    "tiny": ("codex-m", 400),
    "dense": ("fb15k-237", 2000),
    "middling": ("codex-m", 3000),
    "thin": ("wn18rr", 4000),
    "larger": ("wn18rr", 12000),
}


def cut(name: str) -> KnowledgeGraph:
    data, size = GRAPHS[name]
    rows = resolve(data).rows("all")
    degree = rows[:, [0, 2]].flatten().bincount()
    kept = degree.argsort(descending=True, stable=True)[:size]
    rows = rows[torch.isin(rows[:, [0, 2]], kept).all(dim=1)]
    frame = pd.DataFrame(rows.numpy(), columns=["head", "relation", "tail"]).astype(str)
    return kgc_pyg.read(frame.radd(["e", "r", "e"]), holdout=0.1)


if __name__ == "__main__":
    model = sys.argv[1]
    for name in sys.argv[2:] or GRAPHS:
        graph, out = cut(name), Path("runs/defaults", f"{name}-{model}.toml")
        search = kgc_pyg.tune(graph, model, trials=TRIALS, recipe="auto", out=out, resume=True)
        row = {"entities": graph.num_nodes, "triples": graph.num_edges}
        row |= {"auto_valid": search["start_mrr"], "tuned_valid": search["valid_mrr"]}
        for key, recipe in (("auto", "auto"), ("tuned", search["recipe"])):
            run = kgc_pyg.train(graph, model, recipe=recipe, progress=False)
            row[f"{key}_test"] = run.metrics["test"]["mrr"]
        report("defaults", {f"{name} {model}": row})
