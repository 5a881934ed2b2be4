"""One training run of a table: trained once, kept, and recorded in `results/tables.json`."""

import hashlib
import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from harness import RESULTS, report
from papers import BUDGETS

import kgc_pyg
from kgc_pyg.datasets import resolve
from kgc_pyg.evaluation import METRICS
from kgc_pyg.run.folder import read_record
from kgc_pyg.run.folder.atomic import replacing
from kgc_pyg.training import Recipe, choose_recipe
from kgc_pyg.training.recipes import best_known

_SMOKE = {"steps": 20, "hidden_channels": 16, "batch_size": 256, "negatives": 64}
graph_of = cache(resolve)


@dataclass
class Cell:
    """`recipe` is a packaged one, or one of `BUDGETS`."""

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

    def __init__(self, folder: Path, quick: bool = False, progress: bool = True) -> None:
        self.root, self.quick, self.progress = folder / ("quick" if quick else ""), quick, progress

    def recipe(self, cell: Cell) -> Recipe:
        name, budget = cell.recipe, {}
        if name in BUDGETS:
            name, budget = "quick", BUDGETS[name][cell.data]
        settings = {**budget, **cell.settings, **(_SMOKE if self.quick else {})}
        return choose_recipe(cell.model, graph_of(cell.data), name, settings)

    def has_recipe(self, cell: Cell) -> bool:
        return cell.recipe != "best" or cell.data in best_known(cell.model)

    def folder(self, cell: Cell) -> Path:
        """Named by the whole recipe: equal cells share a run, and a changed one is redone."""
        recipe = self.recipe(cell)
        # A new setting, at its default, is no change.
        defaults = {key: setting.default for key, setting in recipe.settings().items()}
        chosen = sorted(recipe.flat().items() - defaults.items())
        digest = hashlib.sha256(json.dumps([chosen, cell.seed]).encode()).hexdigest()[:8]
        return self.root / f"{cell.data}-{cell.model}-{cell.recipe}-{digest}"

    def run(self, cell: Cell) -> kgc_pyg.Run:
        """Trains the cell, or what is missing of it."""
        options: dict[str, Any] = {"recipe": self.recipe(cell), "progress": self.progress}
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
            figures |= {"valid_mrr": record["metrics"]["valid"]["mrr"], "run": folder.name}
            with replacing(kept) as partial:
                partial.write_text(json.dumps(figures))
        figures = json.loads(kept.read_text())
        if not self.quick:
            report("tables", {f"{cell.key} ties={ties}": figures}, show=False)
        return figures


def recorded(cell: Cell, ties: str) -> dict[str, Any] | None:
    return json.loads((RESULTS / "tables.json").read_text()).get(f"{cell.key} ties={ties}")
