"""How training went."""

from typing import Any

from kgc_pyg.errors import InputError
from kgc_pyg.plot.canvas import canvas
from kgc_pyg.run import Run


def learning_curve(run: Run) -> Any:
    """The loss and the validation MRR at each check, against time."""
    history = run.history
    if history.empty:
        raise InputError("An ensemble has no history. Draw those of its members' runs.")
    shown = {
        k: x for k, x in (("loss", "training loss"), ("mrr", "validation MRR")) if k in history
    }
    figure, _ = canvas(len(shown), size=(4 * len(shown), 3.2))
    for axes, (key, title) in zip(figure.axes, shown.items()):
        axes.plot(history["seconds"], history[key], marker="o", markersize=4)
        axes.set(xlabel="seconds", ylabel=title, xlim=(0, None))
        axes.grid(alpha=0.3)
    return figure
