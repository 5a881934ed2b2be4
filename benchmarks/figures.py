"""Draws both papers' figures from the runs of `tables.py`, and trains those that are missing.

python benchmarks/figures.py FOLDER [--quick]
"""

import sys
from pathlib import Path

from cells import Cell, Store
from papers import PAIR, TABLES
from tables import cells

from kgc_pyg import plot

YALE = "/m/08815"
STUDENT = "/education/educational_institution/students_graduates./education/education/student"
CAMPUSES = "/education/educational_institution/campuses"

out, store = Path(sys.argv[1]), Store(Path("runs/tables"), quick="--quick" in sys.argv)
out.mkdir(parents=True, exist_ok=True)
freebase, wordnet = (store.run(Cell(data, "optice", "quick", {}, 0)) for data in PAIR)
figures = {
    "orbits": plot.orbits(freebase, YALE, [STUDENT, CAMPUSES]),
    "amplitudes": plot.amplitudes(freebase, [STUDENT, CAMPUSES]),
    "phases": plot.phases(wordnet, ["_derivationally_related_form", "_similar_to", "_hypernym"]),
    "learning-curve": plot.learning_curve(freebase),
    "gates": plot.gates(store.run(Cell("fb15k-237", "reade", "quick", {}, 0))),
}
for data in PAIR:
    for draw, name in ((plot.ablations, "reade-short"), (plot.sensitivity, "reade-figure-5")):
        runs = [store.run(cell) for row in TABLES[name].rows for cell in cells(row, data)]
        figures[f"{draw.__name__}-{data}"] = draw(runs)
for name, figure in figures.items():
    figure.savefig(out / f"{name}.png", dpi=90)
