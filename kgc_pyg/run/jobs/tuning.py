"""`kgc_pyg.tune`."""

import json
import logging
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch_geometric.nn import KGEModel

from kgc_pyg.data.graph import KnowledgeGraph
from kgc_pyg.datasets import resolve
from kgc_pyg.errors import InputError, check_free
from kgc_pyg.run.folder.atomic import replacing
from kgc_pyg.run.jobs.fitting import fingerprint
from kgc_pyg.run.jobs.resuming import check_same, given_by_user
from kgc_pyg.run.jobs.train import train
from kgc_pyg.training.loop import Diverged, derived_seed
from kgc_pyg.training.models import CUSTOM, name_of
from kgc_pyg.training.parallel import choose_device, core_minutes
from kgc_pyg.training.recipes import RecipeSource, choose_recipe, stored_recipe
from kgc_pyg.training.search_space import search_space, suggest

logger = logging.getLogger("kgc_pyg")


def tune(
    graph: Any,
    model: str | type[KGEModel] = "optice",
    *,
    trials: int = 20,
    recipe: RecipeSource = None,
    settings: Mapping[str, Any] | None = None,
    out: str | os.PathLike | None = None,
    max_minutes: float | None = None,
    seed: int = 0,
    device: str | torch.device | None = None,
    resume: bool = False,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Searches around a recipe for the best validation MRR. It never ranks the test split.

    Args:
        model: A model's name, or a `KGEModel` class, which each trial builds anew.
        trials: How many recipes to train in all. The first is the one given.
        settings: Changes to the recipe, which the search leaves as they are.
        out: A `.toml` file for the best recipe so far. The trials go in a `.trials` file beside it.
        max_minutes: The time for each trial.
        resume: Whether to go on from those trials.

    The other arguments are those of `kgc_pyg.train`.

    Returns:
        The best `recipe`, its `valid_mrr`, and that of the first trial as `start_mrr`.
    """
    try:
        import optuna
    except ImportError:
        raise InputError("Tuning needs Optuna: pip install optuna") from None
    if trials < 1 or not isinstance(model, (str, type)):
        raise InputError("Tuning needs a model's name or class, and at least one trial.")
    model = model.lower() if isinstance(model, str) else model
    target = _target(out, resume, overwrite)
    graph = resolve(graph)
    if not len(graph.valid_triples):
        raise InputError("Tuning needs validation triples, and this graph has none.")
    limit = core_minutes(max_minutes, choose_device(device))
    chosen = choose_recipe(model, graph, recipe, settings, limit)
    name = (
        model.__name__ if isinstance(model, type) and name_of(model) == CUSTOM else name_of(model)
    )
    job: dict[str, Any] = {"model": name, "seed": seed, "max_minutes": max_minutes}
    job["data"], study = fingerprint(graph), _study(target, resume)
    if target is not None and (saved := study.user_attrs.get("job")):
        # The search goes on around its stored recipe, since the packaged one may have changed.
        check_same(target.with_suffix(".trials"), saved, job)
        given, chosen = given_by_user(chosen, recipe), stored_recipe(model, saved["recipe"])
        check_same(target.with_suffix(".trials"), chosen.flat(), given)
    start, space = chosen.flat(), search_space(chosen, settings or {})
    study.set_user_attr("job", {**job, "recipe": start})

    while (number := len(study.trials)) < trials:
        params = {key: start[key] for key in space}
        if number:
            params |= suggest(study, space, derived_seed(seed, number))
        values = {**start, **params}
        mrr, values["steps"] = _trial(graph, model, values, max_minutes, seed, device)
        finished: dict[str, Any] = {"params": params, "distributions": space, "user_attrs": values}
        study.add_trial(optuna.trial.create_trial(value=mrr, **finished))
        logger.info(f"Trial {number + 1} of {trials}: MRR {mrr:.4f}, best {study.best_value:.4f}")
        _write(target, study)
    _write(target, study)
    best = study.best_trial
    return {"valid_mrr": best.value, "start_mrr": study.trials[0].value, "recipe": best.user_attrs}


def _target(out: str | os.PathLike | None, resume: bool, overwrite: bool) -> Path | None:
    if resume and (out is None or overwrite):
        raise InputError("--resume needs --out, and does not go with --overwrite.")
    if out is None:
        return None
    target = Path(out).expanduser()
    if target.suffix != ".toml":
        raise InputError(f"The tuned recipe goes in a .toml file, not in {target}.")
    if not (resume and target.with_suffix(".trials").exists()):
        for path in (target, target.with_suffix(".trials")):
            check_free(path, overwrite)
    return target


def _study(target: Path | None, resume: bool) -> Any:
    import optuna
    from optuna.storages.journal import JournalFileBackend, JournalFileOpenLock, JournalStorage

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    storage = None
    if target is not None:
        target.parent.mkdir(parents=True, exist_ok=True)
        if not resume:
            target.with_suffix(".trials").unlink(missing_ok=True)
        # Optuna's default lock is a symbolic link, which Windows refuses to ordinary users.
        path = str(target.with_suffix(".trials"))
        storage = JournalStorage(JournalFileBackend(path, JournalFileOpenLock(path)))
    return optuna.create_study(
        storage=storage, study_name="kgc_pyg", direction="maximize", load_if_exists=True
    )


def _trial(
    graph: KnowledgeGraph,
    model: str | type[KGEModel],
    values: dict[str, Any],
    max_minutes: float | None,
    seed: int,
    device: str | torch.device | None,
) -> tuple[float, int]:
    """The validation MRR, and the number of steps that repeats the trial."""
    options: dict[str, Any] = {"max_minutes": max_minutes, "seed": seed, "device": device}
    try:
        run = train(graph, model, recipe=values, test=False, progress=False, **options)
    except Diverged:
        return 0.0, values["steps"]
    return run.metrics["valid"]["mrr"], run.record["steps"] if max_minutes else values["steps"]


def _write(target: Path | None, study: Any) -> None:
    if target is not None:
        lines = [f"{key} = {json.dumps(x)}\n" for key, x in study.best_trial.user_attrs.items()]
        with replacing(target) as partial:
            partial.write_text(f"# Validation MRR {study.best_value:.4f}\n" + "".join(lines))
