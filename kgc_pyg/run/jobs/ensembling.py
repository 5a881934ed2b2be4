"""`kgc_pyg.ensemble`."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import cast

import torch

from kgc_pyg.data.graph import SPLITS, KnowledgeGraph
from kgc_pyg.errors import InputError
from kgc_pyg.nn import Ensemble
from kgc_pyg.run import folder
from kgc_pyg.run.jobs import fitting
from kgc_pyg.run.load import load
from kgc_pyg.run.record import Record, unfinished
from kgc_pyg.run.run import Run
from kgc_pyg.run.stages import EnsembleStage, EvidenceStage, Job, Stage
from kgc_pyg.training.parallel import choose_device

logger = logging.getLogger("kgc_pyg")
# What an ensemble keeps of each member's record.
_KEPT = ("recipe", "seed", "max_minutes", "finished", "steps", "seconds", "metrics", "members")


def _same(a: KnowledgeGraph, b: KnowledgeGraph) -> bool:
    names = a.entity_names == b.entity_names and a.relation_names == b.relation_names
    return names and all(torch.equal(a.rows(split), b.rows(split)) for split in SPLITS)


def ensemble(
    runs: Sequence[Run | str | os.PathLike],
    *,
    evidence: bool | None = None,
    out: str | os.PathLike | None = None,
    device: str | torch.device | None = None,
    overwrite: bool = False,
    test: bool = True,
) -> Run:
    """One run whose score is a sum of several runs' scores, weighted on the validation split.

    Args:
        runs: Two or more runs or run folders, trained on the same splits of the same graph.
        evidence: Whether to fit evidence over the ensemble. By default, if a member has it.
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
    models, records = [], []
    for given, member in zip(runs, members):
        if member.model is None:
            raise InputError(f"{given} has no embedding model, so it cannot join.")
        if not _same(member.graph, graph):
            raise InputError(
                f"{given} has other triples or splits than {runs[0]}, so one may have trained on "
                "what the other holds out. Train both on the same file, with the same --split-seed."
            )
        models.append(member.model)
        records.append(cast(Record, {k: x for k, x in member.record.items() if k in _KEPT}))
    if not len(graph.valid_triples):
        raise InputError("An ensemble is weighted on validation triples, and these runs have none.")

    device = choose_device(device)
    stages: list[Stage] = [
        EnsembleStage(Ensemble(models, graph.num_relations).to(device).eval(), records)
    ]
    if any(x.stages[-1].evidence for x in members) if evidence is None else evidence:
        stages.append(EvidenceStage())
    job = Job(graph, device, {"hardware": fitting.hardware(device)})
    run = Run(stages, graph, fitting.fit(stages, job, test))
    if note := unfinished(run.record):
        logger.warning("The ensemble %s.", note)
    if out is not None:
        run.save(out, overwrite)
    return run
