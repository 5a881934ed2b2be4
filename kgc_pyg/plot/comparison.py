"""Figures 4 and 5 of the ReadE paper, which compare several runs."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from kgc_pyg.errors import InputError
from kgc_pyg.plot.canvas import canvas, label
from kgc_pyg.run import Run

_METRICS = {"mrr": "MRR", "hits@1": "Hits@1"}


def _results(runs: Sequence[Run], keys: list[Any]) -> tuple[str, pd.DataFrame]:
    """The test metrics, or those of validation if a run has no others."""
    for split in ("test", "valid"):
        if runs and all(split in run.metrics for run in runs):
            return split, pd.DataFrame([run.metrics[split] for run in runs], index=keys)
    raise InputError("This figure needs finished runs that have validation or test metrics.")


def ablations(runs: Sequence[Run]) -> Any:
    """Figure 4: a row for each model or ablation, with a dot for each of its runs."""
    split, results = _results(runs, [run.record["title"] for run in runs])
    row, names = results.index.factorize()
    figure, panels = canvas(2, size=(8, 1 + 0.35 * len(names)))
    for axes, (key, title) in zip(panels, _METRICS.items()):
        axes.scatter(results[key], row, alpha=0.7)
        axes.set(xlabel=f"{split} {title}", ylim=(len(names) - 0.5, -0.5))
        axes.set_yticks(range(len(names)), [label(x) if axes is panels[0] else "" for x in names])
        axes.locator_params(axis="x", nbins=5)
        axes.grid(alpha=0.3)
    return figure


def sensitivity(runs: Sequence[Run], setting: str = "contrastive_weight") -> Any:
    """Figure 5: the metrics against a setting, by default λ, with a line through their means."""
    values = [run.record.get("recipe", {}).get(setting) for run in runs]
    if not all(type(value) in (int, float) for value in values):
        raise InputError(f"Every run needs a number for the setting {setting}.")
    split, results = _results(runs, values)
    position, ticks = results.index.factorize(sort=True)
    figure, panels = canvas(2, size=(8, 3))
    for axes, (key, title) in zip(panels, _METRICS.items()):
        axes.plot(results[key].groupby(position).mean())
        axes.scatter(position, results[key], alpha=0.7)
        axes.set_xticks(range(len(ticks)), [f"{x:g}" for x in ticks])
        axes.set(xlabel=label(setting), ylabel=f"{split} {title}")
        axes.grid(alpha=0.3)
    return figure
