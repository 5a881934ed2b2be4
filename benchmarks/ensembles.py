"""An ensemble of three models' default runs, which it trains if they are missing.

python benchmarks/ensembles.py fb15k-237|wn18rr
"""

import sys
from pathlib import Path

from cells import Cell, Store
from harness import report

import kgc_pyg

if __name__ == "__main__":
    data, store = sys.argv[1], Store(Path("runs/tables"))
    members = {x: store.run(Cell(data, x, "quick", {}, 0)) for x in ("optice", "complex", "reade")}
    run = kgc_pyg.ensemble(list(members.values()))
    alone = {name: member.evaluate()["mrr"] for name, member in members.items()}
    row = {**run.metrics["test"], "valid_mrr": run.metrics["valid"]["mrr"], "alone": alone}
    report("ensembles", {data: {**row, "weights": run.model.weights.tolist()}})
