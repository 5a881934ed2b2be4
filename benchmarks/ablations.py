"""What each departure from the ReadE paper buys on the validation split.

python benchmarks/ablations.py umls|wn18rr|fb15k-237 [ROW ...]

Each row undoes one thing in the quick recipe, in the short runs of the papers' tables.
"""

import sys
from pathlib import Path

from cells import Cell, Store
from harness import report

ROWS = {
    "default": {},
    "paper form": {"fast": False},
    "binary loss": {"loss": "binary", "dura_weight": 0.0},
    "not centred": {"centred": False},
    "no penalty": {"dura_weight": 0.0},
    "summed relations": {"relation_aggr": "sum"},
    "batch not hidden": {"hide_batch": False},
    "no product start": {"init": "identity"},
    "neighbor weight 1": {"neighbor_weight": 1.0},
    "no anchor negative": {"anchor_negative": False},
}

if __name__ == "__main__":
    data, store = sys.argv[1], Store(Path("runs/tables"))
    for row in sys.argv[2:] or ROWS:
        run = store.run(Cell(data, "reade", "reade-short", ROWS[row], 0))
        report("ablations", {f"{data}: {row}": {"valid_mrr": run.metrics["valid"]["mrr"]}})
