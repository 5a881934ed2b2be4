"""What ReadE's gates let through."""

from collections.abc import Sequence
from typing import Any

from kgc_pyg.errors import InputError
from kgc_pyg.evaluation import inference
from kgc_pyg.nn import ReadE
from kgc_pyg.plot.canvas import canvas, label
from kgc_pyg.run import Run

_SHOWN = 25


def gates(run: Run, relations: str | Sequence[str] = ()) -> Any:
    """The first layer's gate, for some relations or else for the most frequent ones."""
    if not isinstance(run.model, ReadE):
        raise InputError(f"This figure is of a ReadE model, not of {run.record['title']}.")
    index = run.vocabulary.relations.index([relations] if isinstance(relations, str) else relations)
    if not len(index):
        index = run.graph.edge_type.bincount().argsort(descending=True)[:_SHOWN]
    with inference(run.model):
        values = run.model.gates(run.model.relations())[:, 0].cpu()[index].numpy()
    figure, axes = canvas(size=(9, 1.4 + 0.2 * len(index)))
    image = axes.imshow(values[:, values.mean(axis=0).argsort()], aspect="auto", vmin=0, vmax=1)
    axes.set_yticks(range(len(index)), [label(run.graph.relation_names[r]) for r in index], size=8)
    axes.set(xlabel="dimension, sorted by mean gate")
    figure.colorbar(image, label="gate")
    return figure
