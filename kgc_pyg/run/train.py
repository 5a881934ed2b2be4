"""`kgc_pyg.train`."""

import logging
import math
import os
import platform
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist
from torch_geometric.nn import KGEModel

from kgc_pyg.data.graph import KnowledgeGraph
from kgc_pyg.datasets import resolve
from kgc_pyg.errors import InputError
from kgc_pyg.evaluation.metrics import final_metrics
from kgc_pyg.run import checkpoint, folder
from kgc_pyg.run.load import load
from kgc_pyg.run.progress import progress_bar
from kgc_pyg.run.recorder import Recorder, holds_finished_run
from kgc_pyg.run.run import Run
from kgc_pyg.training.loop import Trainer, seeded
from kgc_pyg.training.memory import check_memory
from kgc_pyg.training.models import build_model, describe, model_defaults, title
from kgc_pyg.training.parallel import choose_device, join
from kgc_pyg.training.recipe import Recipe
from kgc_pyg.training.recipes import RecipeSource, choose_recipe

logger = logging.getLogger("kgc_pyg")


def train(
    graph: Any,
    model: str | KGEModel = "optice",
    *,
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
) -> Run:
    """Trains a model, keeps the weights that validated best, and ranks the test split.

    Args:
        graph: A `KnowledgeGraph`, a data set's name, or anything that `kgc_pyg.read` takes.
        model: A model's name, or any `KGEModel`, which is then trained in place.
        recipe: `quick` (the default), `auto`, `best`, `paper`, a TOML file or a dictionary.
        settings: Changes to the recipe, such as `{"lr": 0.01}`.
        out: The run folder. With none, nothing is written.
        max_minutes: Fits the learning-rate schedule into this time, in place of `steps`.
        seed: The seed of the first weights, the sampling, and the split of an unsplit file.
        device: By default, CUDA where there is one.
        resume: Whether to go on from the checkpoint in `out`, if it has one.
        overwrite: Whether to replace a run in `out`. It stays until the new one has finished.
        test: Whether to rank the test split. Turn it off while tuning.
        progress: Whether to show progress on standard error.
    """
    if max_minutes is not None and not 0 < max_minutes < math.inf:
        raise InputError(f"--max-minutes must be above 0, not {max_minutes}.")
    checkpoint.check_resume(out, resume, overwrite)
    place = choose_device(device)
    rank, processes = join(place)
    target = None if out is None else Path(out).expanduser()
    with ExitStack() as stack:
        if target is not None and rank == 0:
            advice = "Go on with --resume, replace it with --overwrite, or name another --out."
            folder.check_target(target, resume or overwrite, advice)
        graph = resolve(graph, seed=seed)
        model, chosen = _prepare(graph, model, recipe, settings or {}, seed, place)
        job = {
            "model": describe(model)[0],
            "title": title(model),
            "recipe": chosen.flat(),
            "seed": seed,
            "max_minutes": max_minutes,
            "data": checkpoint.fingerprint(graph),
            "hardware": _hardware(place, processes),
        }
        if not len(graph.valid_triples) and rank == 0:
            logger.warning(
                "Nothing could be held out for validation, so training uses all %s training "
                "triples and keeps its last weights.",
                f"{graph.num_edges:,}",
            )
        if target is not None and rank == 0:
            stack.enter_context(folder.locked(target))
            folder.check_target(target, resume or overwrite, advice)  # again, under the lock

        trainer = Trainer(model, graph, chosen, seed, max_minutes)
        if target is not None and resume:
            if (target / folder.CHECKPOINT).exists():
                checkpoint.restore(target / folder.CHECKPOINT, trainer, job)
            elif holds_finished_run(target):
                checkpoint.check_same_job(target, folder.read_record(target), job)
                run = load(target, model=model, device=place)
                run.record["start_step"] = run.record["steps"]
                return run
        job["start_step"] = trainer.position.step
        recorder = Recorder(target if rank == 0 else None, job)
        with progress_bar(title(model), progress and rank == 0) as show:
            trainer.fit(show, partial(recorder.check, trainer))
        position = trainer.position
        del trainer  # the moments are twice the size of the model

        metrics = final_metrics(model, graph, test, distributed=processes > 1)
        run = Run(model, graph, recorder.record(model, position, metrics))
        recorder.finish(run)
        if processes > 1:
            dist.barrier()
        return run


def _prepare(
    graph: KnowledgeGraph,
    model: str | KGEModel,
    source: RecipeSource,
    settings: Mapping[str, Any],
    seed: int,
    device: torch.device,
) -> tuple[KGEModel, Recipe]:
    copies = int(os.environ.get("LOCAL_WORLD_SIZE", 1)) if device.type == "cpu" else 1
    if isinstance(model, KGEModel):
        name, own = describe(model)
        for key in model_defaults(name).keys() & settings.keys() - {"margin"}:
            raise InputError(f"{key} belongs to the model's constructor, and the model is built.")
        margin = {"margin": own["margin"]} if "margin" in model_defaults(name) else {}
        recipe = choose_recipe(name, graph, source, {**margin, **settings})
        built = {key: own[key] for key in recipe.model}
        recipe = replace(recipe, model=built, reciprocal=getattr(model, "reciprocal", False))
        check_memory(model, graph, recipe, device, copies)
        model.to(device)
        if dist.is_initialized():  # each process may have drawn its own first weights
            for tensor in model.state_dict().values():
                dist.broadcast(tensor, 0)
        return model, recipe
    if not isinstance(model, str):
        raise InputError(f"model is a name or a KGEModel, not a {type(model).__name__}.")

    name = model.lower()
    recipe = choose_recipe(name, graph, source, settings)
    arguments = graph.num_nodes, graph.num_relations, recipe.model, recipe.reciprocal
    with torch.device("meta"):
        outline = build_model(name, *arguments, graph.to_dict())
    check_memory(outline, graph, recipe, device, copies)
    with seeded(device, seed):
        return build_model(name, *arguments, graph.to_dict()).to(device), recipe


def _hardware(device: torch.device, processes: int) -> str:
    if device.type == "cuda":
        return f"{processes} × {torch.cuda.get_device_name(device)}"
    name = torch.cpu.get_capabilities().get("cpu_name") or platform.machine()
    return f"{name}, {processes * torch.get_num_threads()} thread(s)"
