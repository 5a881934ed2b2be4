"""What each departure from the ReadE paper buys on the validation split.

python benchmarks/ablations.py umls|wn18rr|fb15k-237 [ROW ...]

Each row undoes one thing in the quick recipe, at the reduced budget of the papers' tables.
"""

import sys
from pathlib import Path

from cells import Cell, Store, reduced_budget
from harness import report

ROWS = {
    "default": {},
    "paper form": {"fast": False},
    "binary loss": {"loss": "binary", "l2_weight": 0},
    "no norm": {"norm": False},
    "summed relations": {"relation_aggr": "sum"},
    "batch not hidden": {"hide_batch": False},
    "random start": {"init": "random"},
    "no product start": {"init": "identity"},
    "one rate": {"relation_lr_factor": 1},
    "neighbor weight 1": {"neighbor_weight": 1},
    "no l2": {"l2_weight": 0},
    "no anchor negative": {"anchor_negative": False},
    "no dropout or decay": {"entity_dropout": 0, "feature_dropout": 0, "weight_decay": 0},
    "whole contrastive batch": {"contrastive_size": 0},
    "paper recipe": {},
}

if __name__ == "__main__":
    data, store = sys.argv[1], Store(Path("runs/tables"))
    for row in sys.argv[2:] or ROWS:
        cell = Cell(data, "reade", "quick", ROWS[row], 0)
        if row == "paper recipe":
            cell = Cell(data, "reade", "paper", reduced_budget(data, "reade"), 0)
        run = store.run(cell)
        figures = {"valid_mrr": run.metrics["valid"]["mrr"], "seconds": run.record["seconds"]}
        report("ablations", {f"{data}: {row}": figures})
