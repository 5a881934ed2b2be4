"""Going on with a stopped job, on the split and the recipe that it started with."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch

from kgc_pyg.data.graph import SPLITS, KnowledgeGraph
from kgc_pyg.data.matching import renumbered
from kgc_pyg.errors import InputError
from kgc_pyg.run import folder
from kgc_pyg.run.folder.checkpoint import Checkpoint, read_checkpoint
from kgc_pyg.run.jobs.fitting import fingerprint
from kgc_pyg.run.record import Record
from kgc_pyg.run.stages import EvidenceStage
from kgc_pyg.training.parallel import core_minutes
from kgc_pyg.training.recipe import Recipe
from kgc_pyg.training.recipes import RecipeSource, choose_recipe, stored_recipe

logger = logging.getLogger("kgc_pyg")


class AnotherJob(InputError):
    """What is stored is not what was asked for."""


@dataclass
class Earlier:
    """A folder's job. With no `checkpoint`, it has finished."""

    job: Record
    graph: KnowledgeGraph
    recipe: Recipe | None
    checkpoint: Checkpoint | None


def check_same(path: Path, saved: Mapping[str, Any], asked: Mapping[str, Any]) -> None:
    if changes := [
        f"{k} was {saved.get(k)}, is {x}" for k, x in asked.items() if saved.get(k) != x
    ]:
        raise AnotherJob(
            f"{path} holds another job ({'; '.join(changes[:5])}). Resume with the command that "
            "started it, or start afresh with --overwrite in place of --resume."
        )


def find_earlier(
    target: Path,
    asked: Record,
    graph: KnowledgeGraph,
    recipe: RecipeSource,
    settings: Mapping[str, Any],
    overwrite: bool,
    device: torch.device,
) -> Earlier | None:
    """The job in a folder, if there is one. It must agree with all that the user has said.

    With `overwrite` it must agree with the default settings too, or it is the one to replace.
    """
    checkpoint = None
    if (target / folder.CHECKPOINT).exists():
        checkpoint = read_checkpoint(target / folder.CHECKPOINT)
        job = checkpoint.job
    elif (target / folder.RECORD).exists():
        job = folder.read_record(target)
        if "seed" not in job or "added_entities" in job:
            raise AnotherJob(
                f"{target} holds a run ({job['title']}) that train did not write, so there is "
                "nothing to resume. Name another --out, or replace it with --overwrite."
            )
        if not job["finished"]:
            return None
    else:
        return None
    check_same(target, job, asked)
    graph = _own_graph(target, job, graph)
    own = None
    if "recipe" in job:
        limit = core_minutes(asked["max_minutes"], device)
        evidence = EvidenceStage.kind in job["stages"]
        chosen = choose_recipe(job["model"], graph, recipe, settings, limit, evidence)
        own = _own_recipe(target, job, chosen, recipe, overwrite)
    return Earlier(job, graph, own, checkpoint)


def _own_graph(target: Path, job: Record, graph: KnowledgeGraph) -> KnowledgeGraph:
    if fingerprint(graph) == job["data"]:
        return graph
    split_anew = "started_in_format" in job  # that release split a file by another rule
    if (target / folder.RECORD).exists():
        stored = folder.read_graph(target, folder.read_record(target))
        splits = ["all"] if split_anew else list(SPLITS)
        if fingerprint(stored) == job["data"] and _same_facts(stored, graph, splits):
            logger.warning("Going on with the split that is stored in %s.", target)
            return stored
    cause = "on a split that it did not store, or on other triples" if split_anew else None
    raise AnotherJob(
        f"{target} holds a job {cause or 'on other triples, splits or features'}. Resume with "
        "the data that started it, or start afresh with --overwrite in place of --resume."
    )


def _same_facts(stored: KnowledgeGraph, graph: KnowledgeGraph, splits: list[str]) -> bool:
    try:
        graph = renumbered(graph, stored.entity_names, stored.relation_names)
    except InputError:
        return False
    if (graph.x is None) != (stored.x is None):
        return False
    pairs = [(graph.rows(x).unique(dim=0), stored.rows(x).unique(dim=0)) for x in splits]
    return all(torch.equal(*pair) for pair in pairs) and (
        graph.x is None or torch.equal(graph.x, stored.x)
    )


def _own_recipe(
    target: Path, job: Record, asked: Recipe, source: RecipeSource, overwrite: bool
) -> Recipe:
    """The stored recipe. Only what the user gave must agree with it, since defaults may change."""
    own = stored_recipe(job["model"], job["recipe"])
    named = _is_packaged(source) and source != "quick"
    # An earlier release had other packaged recipes.
    strict = (overwrite or named) and "started_in_format" not in job
    check_same(target, own.flat(), asked.flat() if strict else given_by_user(asked, source))
    return replace(own, origins=job.get("recipe_origins", own.origins))


def _is_packaged(source: RecipeSource) -> bool:
    return isinstance(source, str) and not Path(source).is_file()


def given_by_user(recipe: Recipe, source: RecipeSource) -> dict[str, Any]:
    """The values that are from settings or the user's own recipe, and not from a packaged one."""
    layers = {"settings"} if _is_packaged(source) else {"settings", "recipe", str(source)}
    return {key: x for key, x in recipe.flat().items() if recipe.origins[key] in layers}
