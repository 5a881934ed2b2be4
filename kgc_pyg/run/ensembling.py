"""`kgc_pyg.ensemble`."""

import os
from collections.abc import Sequence
from pathlib import Path

import torch

from kgc_pyg.data.graph import SPLITS, KnowledgeGraph
from kgc_pyg.errors import InputError
from kgc_pyg.evaluation.metrics import final_metrics
from kgc_pyg.evaluation.weighting import fit_weights
from kgc_pyg.nn import Ensemble
from kgc_pyg.run import folder
from kgc_pyg.run.load import load
from kgc_pyg.run.run import Run
from kgc_pyg.training.models import MODELS
from kgc_pyg.training.parallel import choose_device

_KEPT = ("model", "title", "arguments", "reciprocal", "recipe", "seed", "seconds", "metrics")


def _same(a: KnowledgeGraph, b: KnowledgeGraph) -> bool:
    names = a.entity_names == b.entity_names and a.relation_names == b.relation_names
    return names and all(torch.equal(a.rows(split), b.rows(split)) for split in SPLITS)


def ensemble(
    runs: Sequence[Run | str | os.PathLike],
    *,
    out: str | os.PathLike | None = None,
    device: str | torch.device | None = None,
    overwrite: bool = False,
    test: bool = True,
) -> Run:
    """One run whose score is a sum of several runs' scores, weighted on the validation split.

    Args:
        runs: Two or more runs or run folders, trained on the same splits of the same graph.
        out: The run folder, which holds every member and stands alone.

    The other arguments are those of `kgc_pyg.train`.
    """
    if isinstance(runs, (str, os.PathLike, Run)) or len(runs) < 2:
        raise InputError("An ensemble needs two or more runs.")
    if out is not None:
        advice = "Replace it with --overwrite, or name another --out."
        folder.check_target(Path(out).expanduser(), overwrite, advice)
    members = [run if isinstance(run, Run) else load(run) for run in runs]
    graph = members[0].graph
    for given, member in zip(runs, members):
        if member.record["model"] not in MODELS:
            raise InputError(f"{given} is no single model of this package, so it cannot join.")
        if not _same(member.graph, graph):
            raise InputError(
                f"{given} has other triples or splits than {runs[0]}, so one may have trained on "
                "what the other holds out. An unsplit file is split by --seed: use the same one."
            )
    if not len(graph.valid_triples):
        raise InputError("An ensemble is weighted on validation triples, and these runs have none.")

    place = choose_device(device)
    models = [member.model.to(place) for member in members]
    model = Ensemble(models, graph.num_relations, fit_weights(models, graph)).to(place).eval()
    record = {
        "model": "ensemble",
        "title": f"ensemble of {', '.join(member.record['title'] for member in members)}",
        "members": [{key: member.record[key] for key in _KEPT} for member in members],
        "finished": True,
        "metrics": final_metrics(model, graph, test),
        "history": [],
    }
    run = Run(model, graph, record)
    if out is not None:
        run.save(out, overwrite)
    return run
