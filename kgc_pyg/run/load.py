"""`kgc_pyg.load`."""

import os
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch_geometric.nn import KGEModel

from kgc_pyg.data.graph import KnowledgeGraph
from kgc_pyg.errors import InputError
from kgc_pyg.nn import Ensemble
from kgc_pyg.run import folder
from kgc_pyg.run.run import Run
from kgc_pyg.training.models import CUSTOM, build_model
from kgc_pyg.training.parallel import choose_device


def _outline(record: dict[str, Any], weights: dict[str, Tensor], graph: KnowledgeGraph) -> KGEModel:
    if "members" not in record:
        sizes = graph.num_nodes, graph.num_relations
        return build_model(
            record["model"], *sizes, record["arguments"], record["reciprocal"], weights
        )
    members = [
        _outline(member, {k.removeprefix(f"members.{i}."): x for k, x in weights.items()}, graph)
        for i, member in enumerate(record["members"])
    ]
    return Ensemble(members, graph.num_relations)


def load(
    path: str | os.PathLike,
    *,
    model: KGEModel | None = None,
    device: str | torch.device | None = "cpu",
) -> Run:
    """Opens a run folder. It needs no data files, and runs no code from the folder.

    Args:
        path: The folder.
        model: For a run of your own class, an instance to load the weights into.
        device: Where the model goes. `None` means CUDA where there is one.
    """
    source, place = Path(path).expanduser(), choose_device(device)
    record, weights, graph = folder.read_run(source)
    with folder.reading(source):
        if model is not None:
            model.load_state_dict(weights)
        elif record["model"] == CUSTOM:
            raise InputError(
                f"{source} holds a {record['title']}, which is not one of this package's models. "
                "Open it in Python with kgc_pyg.load(path, model=an_instance)."
            )
        else:
            with torch.device("meta"):  # no time goes on first weights
                model = _outline(record, weights, graph)
            # Copied, so that the folder can be replaced or deleted while the model is in use.
            model.load_state_dict({k: x.clone() for k, x in weights.items()}, assign=True)
    return Run(model.to(place).eval(), graph, record)
