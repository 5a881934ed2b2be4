"""An ensemble of a data set's most accurate runs, which it trains if they are missing.

python benchmarks/ensembles.py fb15k-237|wn18rr
"""

import sys
from pathlib import Path

from cells import Cell, Store
from harness import report

import kgc_pyg
from kgc_pyg.training.recipes import best_known

if __name__ == "__main__":
    data, store = sys.argv[1], Store(Path("runs/tables"))
    recipes = {
        x: "best" if data in best_known(x) else "quick" for x in ("optice", "complex", "reade")
    }
    run = kgc_pyg.ensemble([store.run(Cell(data, *x, {}, 0)) for x in recipes.items()])
    row = {**run.metrics["test"], "valid_mrr": run.metrics["valid"]["mrr"], "recipes": recipes}
    report("ensembles", {data: {**row, "weights": run.model.weights.tolist()}})
