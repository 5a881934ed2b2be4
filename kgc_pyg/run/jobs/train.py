"""`kgc_pyg.train`."""

import logging
import math
import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist
from torch_geometric.nn import KGEModel

from kgc_pyg.datasets import resolve
from kgc_pyg.errors import InputError
from kgc_pyg.evaluation.matching import check_fit, in_ids_of
from kgc_pyg.run import folder
from kgc_pyg.run.folder.recorder import Recorder
from kgc_pyg.run.jobs import fitting
from kgc_pyg.run.jobs.resuming import AnotherJob, find_earlier
from kgc_pyg.run.jobs.warm_start import WarmStart
from kgc_pyg.run.load import load
from kgc_pyg.run.record import Record
from kgc_pyg.run.run import Run
from kgc_pyg.run.stages import EmbeddingStage, EvidenceStage, Job, RulesStage, Stage
from kgc_pyg.training.callbacks import Callback, checked
from kgc_pyg.training.parallel import choose_device, join
from kgc_pyg.training.prepare import instantiate, prepare
from kgc_pyg.training.recipe import Recipe
from kgc_pyg.training.recipes import RecipeSource
from kgc_pyg.training.storage import describe

DEFAULT_MODEL, RULES = "optice", "rules"
TAKEN = "Go on with --resume, replace it with --overwrite, or name another --out."
logger = logging.getLogger("kgc_pyg")


def with_defaults[Model](
    model: Model | None, evidence: bool | None, warm: WarmStart | None
) -> tuple[Model | str, bool]:
    """The model to train, and whether evidence follows it."""
    if model is not None:
        return model, bool(evidence)
    name, follows = (DEFAULT_MODEL, True) if warm is None else (warm.name, warm.has_evidence)
    return name, follows if evidence is None else evidence


def train(
    graph: Any,
    model: str | KGEModel | type[KGEModel] | None = None,
    *,
    evidence: bool | None = None,
    start_from: Run | str | os.PathLike | None = None,
    recipe: RecipeSource = None,
    settings: Mapping[str, Any] | None = None,
    out: str | os.PathLike | None = None,
    max_minutes: float | None = None,
    seed: int = 0,
    device: str | torch.device | None = None,
    resume: bool = False,
    overwrite: bool = False,
    test: bool = True,
    progress: bool = True,
    callbacks: Sequence[Callback] = (),
) -> Run:
    """Trains a model, keeps the weights that validated best, and ranks the test split.

    Args:
        graph: A `KnowledgeGraph`, a data set's name, or anything that `kgc_pyg.read` takes.
        model: A model's name, a `KGEModel` class, whose arguments a recipe may then set, or any
            `KGEModel`, which is then trained in place. `rules` is evidence with no embeddings. By
            default, OpticE with evidence.
        evidence: Whether to re-rank the model's answers by rules and counts from the graph. By
            default, only where no model is named.
        start_from: An earlier run or its folder, to train on from briefly. It is matched by name,
            and nothing that it learnt from is tested on. By default, its model and stages go on.
        recipe: `quick` (the default), `auto`, `best`, `paper`, a TOML file or a dictionary.
        settings: Changes to the recipe, such as `{"lr": 0.01}`.
        out: The run folder. With none, nothing is written.
        max_minutes: Fits the learning-rate schedule into this time, in place of `steps`. A
            short limit on a CPU also narrows the default OpticE and ComplEx.
        seed: The seed of the first weights and of the sampling. It does not change the split.
        device: By default, CUDA where there is one.
        resume: Whether to go on from the checkpoint in `out`, if it has one, on the split
            and the recipe that it started with.
        overwrite: Whether to replace a run in `out`. It stays until the new one has finished.
        test: Whether to rank the test split. Turn it off while tuning.
        progress: Whether to show progress on standard error.
        callbacks: Each `kgc_pyg.training.Callback` is told of the embeddings' steps and checks, on
            the first process.
    """
    if max_minutes is not None and not 0 < max_minutes < math.inf:
        raise InputError(f"--max-minutes must be above 0, not {max_minutes}.")
    if resume and out is None:
        raise InputError("--resume needs --out.")
    warm = None if start_from is None else WarmStart.of(start_from, model, recipe)
    model, wants_evidence = with_defaults(model, evidence, warm)
    device, settings, callbacks = choose_device(device), settings or {}, checked(callbacks)
    if isinstance(model, type):
        graph = resolve(graph)
        model, recipe, settings = instantiate(graph, model, recipe, settings, seed, device)
    if not isinstance(model, (str, KGEModel)):
        raise InputError(f"model is a name or a KGEModel, not a {type(model).__name__}.")
    rank, processes = join(device)
    target = None if out is None else Path(out).expanduser()
    if target is not None and rank == 0:
        folder.check_target(target, resume or overwrite, TAKEN)

    graph, instance = resolve(graph), None if isinstance(model, str) else model
    if instance is not None:
        graph = in_ids_of(instance, graph)
        check_fit(instance, graph)
    name = model.lower() if isinstance(model, str) else describe(model).name
    record: Record = {"model": name, "seed": seed, "max_minutes": max_minutes}
    if name == RULES and (evidence is False or settings or recipe not in (None, "quick", "auto")):
        raise InputError("--model rules takes no --recipe, --set or --no-evidence.")
    if evidence is not None and name != RULES:
        record["stages"] = [EmbeddingStage.kind, *([EvidenceStage.kind] if evidence else [])]
    record["start_from"], checkpoint = None, None
    if warm is not None:
        graph = warm.follow(graph, tell=rank == 0)
        record["start_from"] = fitting.fingerprint(warm.run.graph)
        if name != RULES:
            recipe, settings = warm.recipe(graph, settings), {}
    if target is not None and resume:
        try:
            earlier = find_earlier(target, record, graph, recipe, settings, overwrite, device)
        except AnotherJob:
            if not overwrite:
                raise
            earlier = None
        if earlier is not None and earlier.checkpoint is None:
            run = load(target, model=instance, device=device)
            run.record["start_step"] = run.record.get("steps", 0)
            return run
        if earlier is not None:
            record, graph, checkpoint = earlier.job, earlier.graph, earlier.checkpoint
            recipe, settings = earlier.recipe, {}
            wants_evidence = EvidenceStage.kind in record["stages"]

    start = None if warm is None else warm.evidence_start(graph)
    stages: list[Stage] = [RulesStage(start=start)]
    if name != RULES:
        built, chosen = prepare(
            graph, model, recipe, settings, seed, device, max_minutes, wants_evidence
        )
        if isinstance(recipe, Recipe) and not settings:  # it knows its own layers
            chosen = replace(chosen, origins=chosen.origins | recipe.origins)
        first = EmbeddingStage(built, chosen)
        first.callbacks = callbacks
        if warm is not None:
            first.initialise = warm.initialiser(first, graph, seed)
        stages = [first, EvidenceStage(start=start)] if wants_evidence else [first]
    if warm is not None:
        record["warm_start"] = warm.describe()
    record = record | fitting.describe(stages)
    record |= {"data": fitting.fingerprint(graph), "hardware": fitting.hardware(device, processes)}
    record["trained_facts"] = graph.num_edges
    job = Job(graph, device, record, seed, max_minutes, progress and rank == 0, None, checkpoint)
    if not len(graph.valid_triples) and rank == 0 and name != RULES:
        logger.warning(
            "Nothing could be held out for validation, so training uses all %s training "
            "triples and keeps its last weights.",
            f"{graph.num_edges:,}",
        )
    with ExitStack() as stack:
        if target is not None and rank == 0:
            stack.enter_context(folder.locked(target))
            folder.check_target(target, resume or overwrite, TAKEN)  # again, under the lock
            job.recorder = Recorder(target, graph, resumed=checkpoint is not None)
        record = fitting.fit(stages, job, test, distributed=processes > 1)
        if job.recorder is not None:
            record = job.recorder.finish(record, {x.file: x.tensors(graph) for x in stages})
        if processes > 1:
            dist.barrier()
    return Run(stages, graph, record, shared=instance is not None)
