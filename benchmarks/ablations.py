"""What each of ReadE's parts, and each departure from its paper, buys on the validation split.

python benchmarks/ablations.py umls|wn18rr|fb15k-237 [ROW ...]

Each row changes one thing in the quick recipe, at a reduced number of steps.
"""

import sys

from harness import report

import kgc_pyg
from kgc_pyg.datasets import resolve

BUDGETS = {
    "umls": {"steps": 2000},
    "wn18rr": {"steps": 1000},
    "fb15k-237": {"steps": 1000, "batch_size": 1024, "negatives": 2048},
}
ROWS = {
    "default": {},
    "seed 1": {},
    "seed 2": {},
    "without C": {"gate": False},
    "without R": {"relation_graph": False},
    "without D": {"contrastive_weight": 0},
    "without RC": {"gate": False, "relation_graph": False},
    "without message passing": {"message_passing": False},
    "paper form": {"fast": False},
    "binary loss": {"loss": "binary", "l2_weight": 0},
    "no norm": {"norm": False},
    "summed relations": {"relation_aggr": "sum"},
    "batch not hidden": {"hide_batch": False},
    "random start": {"identity_init": False},
    "no reflection": {"reflection": 0},
    "neighbor weight 1": {"neighbor_weight": 1},
    "no l2": {"l2_weight": 0},
    "no anchor negative": {"anchor_negative": False},
    "no dropout or decay": {"entity_dropout": 0, "feature_dropout": 0, "weight_decay": 0},
    "whole contrastive batch": {"contrastive_size": 0},
    "paper recipe": {},
    "sacn": {},
}

if __name__ == "__main__":
    data, graph = sys.argv[1], resolve(sys.argv[1])
    for row in sys.argv[2:] or ROWS:
        run = kgc_pyg.train(
            graph,
            "sacn" if row == "sacn" else "reade",
            recipe="paper" if row == "paper recipe" else "quick",
            settings={**BUDGETS[data], "validation_triples": 300, "patience": 0, **ROWS[row]},
            seed=int(row[-1]) if row.startswith("seed") else 0,
            test=False,
            progress=False,
        )
        figures = {"valid_mrr": run.metrics["valid"]["mrr"], "seconds": run.record["seconds"]}
        report("ablations", {f"{data}: {row}": figures})
