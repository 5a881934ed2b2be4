"""What ReadE's gates let through."""

from collections.abc import Sequence
from typing import Any

from kgc_pyg.plot.canvas import canvas, label
from kgc_pyg.plot.values import model_values
from kgc_pyg.run import Run

_SHOWN = 25


def gates(run: Run, relations: str | Sequence[str] = ()) -> Any:
    """The first layer's gate, for some relations or else for the most frequent ones."""
    first_layer = model_values(run, "gates", "a ReadE model")()[:, 0]
    index = run.vocabulary.relations.index([relations] if isinstance(relations, str) else relations)
    if not len(index):
        index = run.graph.edge_type.bincount().argsort(descending=True)[:_SHOWN]
    values = first_layer[index.cpu()].numpy()
    figure, axes = canvas(size=(9, 1.4 + 0.2 * len(index)))
    image = axes.imshow(values[:, values.mean(axis=0).argsort()], aspect="auto", vmin=0, vmax=1)
    axes.set_yticks(range(len(index)), [label(run.graph.relation_names[r]) for r in index], size=8)
    axes.set(xlabel="dimension, sorted by mean gate")
    figure.colorbar(image, label="gate")
    return figure
