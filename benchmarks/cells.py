"""One training run of a table: trained once, kept, and recorded in `results/tables.json`."""

import hashlib
import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from harness import RESULTS, report

import kgc_pyg
from kgc_pyg.datasets import resolve
from kgc_pyg.evaluation import METRICS
from kgc_pyg.run.folder import read_record
from kgc_pyg.run.folder.atomic import replacing
from kgc_pyg.training import choose_recipe
from kgc_pyg.training.recipes import best_known

_SMOKE = {"steps": 20, "hidden_channels": 16, "batch_size": 256, "negatives": 64}
graph_of = cache(resolve)


def reduced_budget(data: str, model: str) -> dict[str, Any]:
    """What replaces the quick recipe's sizes. It is the same for all models that are compared."""
    checks = {"validation_triples": 100, "patience": 0}
    if data == "umls":
        return {"steps": 2000, **checks}
    if model in ("reade", "sacn"):
        steps, negatives = (1500, 512) if data == "wn18rr" else (1000, 1024)
        return {"steps": steps, "negatives": negatives, "hidden_channels": 100, **checks}
    if model == "transe":  # with no product form, it keeps its own smaller sizes
        return {"steps": 3000, **checks}
    return {"steps": 1500, "batch_size": 1024, "negatives": 512, "hidden_channels": 200, **checks}


@dataclass
class Cell:
    data: str
    model: str
    recipe: str
    settings: dict[str, Any]
    seed: int

    @property
    def key(self) -> str:
        changes = "".join(f" {key}={value}" for key, value in sorted(self.settings.items()))
        return f"{self.data} {self.model} {self.recipe}{changes} seed={self.seed}"


class Store:
    """The runs under a folder. With `quick`, each takes a few steps and none is recorded."""

    def __init__(self, folder: Path, quick: bool = False) -> None:
        self.root, self.quick = folder / ("quick" if quick else ""), quick

    def _settings(self, cell: Cell) -> dict[str, Any]:
        budget = reduced_budget(cell.data, cell.model) if cell.recipe == "quick" else {}
        return {**budget, **(_SMOKE if self.quick else {}), **cell.settings}

    def has_recipe(self, cell: Cell) -> bool:
        return cell.recipe != "best" or cell.data in best_known(cell.model)

    def folder(self, cell: Cell) -> Path:
        """Named by the whole recipe: equal cells share a run, and a changed one is redone."""
        recipe = choose_recipe(cell.model, graph_of(cell.data), cell.recipe, self._settings(cell))
        # A new setting, at its default, is no change.
        defaults = {key: setting.default for key, setting in recipe.settings().items()}
        chosen = sorted(recipe.flat().items() - defaults.items())
        digest = hashlib.sha256(json.dumps([chosen, cell.seed]).encode()).hexdigest()[:8]
        return self.root / f"{cell.data}-{cell.model}-{cell.recipe}-{digest}"

    def run(self, cell: Cell) -> kgc_pyg.Run:
        """Trains the cell, or what is missing of it."""
        options: dict[str, Any] = {"recipe": cell.recipe, "settings": self._settings(cell)}
        options |= {"out": self.folder(cell), "seed": cell.seed, "resume": True, "test": False}
        return kgc_pyg.train(graph_of(cell.data), cell.model, **options)

    def figures(self, cell: Cell, ties: str) -> dict[str, Any]:
        folder = self.folder(cell)
        kept = folder.with_name(f"{folder.name}-{ties}.json")
        if not kept.exists():
            result = self.run(cell).evaluate(ties=ties, by="category")
            figures = {key: result[key] for key in METRICS}
            for kind, group in result["by_category"].items():
                figures |= {f"{side} {kind}": group[side]["mrr"] for side in ("head", "tail")}
            record = read_record(folder)
            figures |= {key: record[key] for key in ("seconds", "steps", "hardware")}
            figures["valid_mrr"] = record["metrics"]["valid"]["mrr"]
            with replacing(kept) as partial:
                partial.write_text(json.dumps(figures))
        figures = json.loads(kept.read_text())
        if not self.quick:
            report("tables", {f"{cell.key} ties={ties}": figures}, show=False)
        return figures


def recorded(cell: Cell, ties: str) -> dict[str, Any] | None:
    return json.loads((RESULTS / "tables.json").read_text()).get(f"{cell.key} ties={ties}")
