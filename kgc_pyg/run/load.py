"""`kgc_pyg.load`."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path

import torch
from torch_geometric.nn import KGEModel

from kgc_pyg.run import folder
from kgc_pyg.run.record import unfinished
from kgc_pyg.run.run import Run
from kgc_pyg.run.stages import STAGES, Stored
from kgc_pyg.training.parallel import choose_device

logger = logging.getLogger("kgc_pyg")


def load(
    path: str | os.PathLike,
    *,
    model: KGEModel | Sequence[KGEModel] | None = None,
    device: str | torch.device | None = "cpu",
) -> Run:
    """Opens a run folder. It needs no data files, and runs no code from the folder.

    Args:
        path: The folder.
        model: For a run of your own class, an instance to load the weights into. For an ensemble,
            one for each member of your own classes, in order.
        device: Where the model goes. `None` means CUDA where there is one.
    """
    source, chosen = Path(path).expanduser(), choose_device(device)
    instances = [] if model is None else model if isinstance(model, Sequence) else [model]
    record, tensors, graph = folder.read_run(source)
    with folder.reading(source):
        classes = [STAGES[kind] for kind in record["stages"]]
        stages = [
            x.load(Stored(record, tensors[x.file], graph, chosen, instances)) for x in classes
        ]
        run = Run(stages, graph, record, shared=bool(instances))
        run._probabilities.restore(tensors)
    if note := unfinished(record):
        resumable = not record["finished"] and (source / folder.CHECKPOINT).exists()
        advice = " Its own train command goes on with --resume." if resumable else ""
        logger.warning("%s %s.%s", source, note, advice)
    return run
