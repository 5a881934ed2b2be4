"""`train`."""

import logging
from pathlib import Path
from typing import Annotated, Any

from typer import Option
lazy import torch.distributed as dist

import kgc_pyg
from kgc_pyg.cli import options
from kgc_pyg.cli.output import print_groups, print_json, table
from kgc_pyg.cli.reading import Given, read_graph, tell
from kgc_pyg.cli.reports import print_by, print_splits, with_yardsticks
from kgc_pyg.errors import InputError, check_choice
lazy from kgc_pyg.data.readers import attributes
lazy from kgc_pyg.run import Run
lazy from kgc_pyg.run.jobs.seeds import Repeats
lazy from kgc_pyg.run.jobs.train import RULES, with_defaults
lazy from kgc_pyg.run.jobs.warm_start import WarmStart
lazy from kgc_pyg.training.models import feature_models, takes_features
lazy from kgc_pyg.training.parallel import choose_device, core_minutes, world

logger = logging.getLogger("kgc_pyg")


def train(
    data: options.Data,
    model: options.ModelOrRules = None,
    evidence: Annotated[
        bool | None,
        Option(help="Re-rank by rules and counts. Default: only where no --model is named."),
    ] = None,
    start_from: Annotated[
        Path | None, Option(metavar="RUN", help="Train on briefly from a run on earlier facts.")
    ] = None,
    recipe: options.Recipe = "quick",
    settings: options.Settings = None,
    show_recipe: Annotated[
        bool, Option("--show-recipe", help="Print each setting and where it came from, and stop.")
    ] = False,
    out: Annotated[Path | None, Option(metavar="RUN", help="The folder to save in.")] = None,
    max_minutes: Annotated[float | None, Option(help="Fit the schedule into this time.")] = None,
    seed: options.Seed = 0,
    seeds: Annotated[
        str | None, Option(metavar="0,1,2", help="Train once for each seed, on one split.")
    ] = None,
    device: options.Device = None,
    resume: Annotated[bool, Option("--resume", help="Go on from the last checkpoint.")] = False,
    overwrite: options.Overwrite = False,
    test: options.Test = True,
    tensorboard: Annotated[
        Path | None,
        Option(metavar="FOLDER", help="Log the loss and validation metrics for TensorBoard."),
    ] = None,
    by: options.By = None,
    labels: Annotated[Path | None, Option(help="Rows of an entity's name and its label.")] = None,
    types: Annotated[Path | None, Option(help="Rows of an entity's name and its type.")] = None,
    features: options.Features = None,
    as_json: options.Json = False,
    *,
    reading: Given,
    splitting: Given,
) -> None:
    """Train a model and report its filtered test metrics."""
    changes, several = options.parse_settings(settings), options.parse_seeds(seeds)
    if several is not None and (seed or by):
        raise InputError("--seeds goes with neither --seed nor --by.")
    if by is not None:
        check_choice("grouping", by, ("relation", "category"))
    # This also refuses a misspelt name, before a long read.
    warm = None if start_from is None else WarmStart.of(start_from, model, recipe)
    name, reranked = with_defaults(model.lower() if model else None, evidence, warm)
    if name == RULES and show_recipe:
        raise InputError("--model rules has no recipe.")
    if (name == RULES or not takes_features(name)) and features is not None:
        raise InputError(f"--features needs --model {' or --model '.join(feature_models())}.")
    callbacks = [] if tensorboard is None else [kgc_pyg.training.TensorBoard(tensorboard)]
    graph = read_graph(data, reading, splitting)
    if labels is not None:
        graph.entity_labels = attributes.read_labels(labels, graph.entity_names, **reading)
    if types is not None:
        graph.update(attributes.read_types(types, graph.entity_names, **reading))
    if features is not None:
        graph.update(attributes.read_named_features(features, graph.entity_names, **reading))
    tell(graph)
    if show_recipe:
        if warm is None:
            limit = core_minutes(max_minutes, choose_device(device))
            chosen = kgc_pyg.training.choose_recipe(name, graph, recipe, changes, limit, reranked)
            rows = chosen.explain()
        else:
            rows = warm.recipe(warm.follow(graph), changes).explain()
        return print_json(rows) if as_json else _print_recipe(rows)

    job: dict[str, Any] = {"recipe": recipe, "settings": changes, "max_minutes": max_minutes}
    job |= {"out": out, "device": device, "resume": resume, "overwrite": overwrite, "test": test}
    job |= {"evidence": evidence, "start_from": None if warm is None else warm.run}
    job["callbacks"] = callbacks
    try:
        if several is None:
            run = kgc_pyg.train(graph, model, seed=seed, **job)
        else:
            repeats = kgc_pyg.train_seeds(graph, model, seeds=several, **job)
    except KeyboardInterrupt:
        logger.info("Stopped.%s", " Go on with the same command and --resume." * (out is not None))
        raise
    rank, processes = world()
    if processes > 1:
        dist.destroy_process_group()
    if rank > 0:
        return
    logger.info(f"Saved in {out}." if out else "Nothing was saved: --out RUN keeps the model.")
    if several is None:
        _report(run, by, as_json)
    else:
        _report_repeats(repeats, as_json)


def _print_recipe(rows: list[dict[str, Any]]) -> None:
    shown = (
        [x["setting"], options.setting_text(x["value"]), x["origin"], x["meaning"]] for x in rows
    )
    print(table(["setting", "value", "from", "meaning"], shown), end="")


def _summary(run: Run, results: dict[str, dict[str, Any]]) -> dict[str, Any]:
    keys = "steps", "start_step", "best_step", "seconds", "seed", "hardware"
    return {
        **results.get("test", dict.fromkeys([*kgc_pyg.evaluation.METRICS, "baseline"])),
        "model": run.record["title"],
        **{key: run.record.get(key) for key in keys},
        "valid": results.get("valid"),
        "recipe": run.record.get("recipe"),
        "warm_start": run.record.get("warm_start"),
    }


def _report(run: Run, by: str | None, as_json: bool) -> None:
    results = with_yardsticks(run.record)
    last = next(reversed(results), None)
    if by is not None and last is not None:
        results[last] = run.evaluate(last, by=by, baseline=True)
    if as_json:
        return print_json(_summary(run, results))
    print_splits(results)
    if by is not None and last is not None:
        print_by(by, results[last])


def _report_repeats(repeats: Repeats, as_json: bool) -> None:
    summaries = [_summary(run, with_yardsticks(run.record)) for run in repeats.runs]
    mean, std, metrics = repeats.mean, repeats.std, kgc_pyg.evaluation.METRICS
    if as_json:
        return print_json(
            {
                **mean.get("test", dict.fromkeys(metrics)),
                "std": std.get("test"),
                "baseline": summaries[0].get("baseline"),
                "model": summaries[0]["model"],
                "valid": {**mean["valid"], "std": std["valid"]} if "valid" in mean else None,
                "runs": summaries,
            }
        )
    for i, split in enumerate(mean):
        rows = {f"seed {run.record['seed']}": run.metrics[split] for run in repeats.runs}
        rows |= {"mean": mean[split], "standard deviation": std[split]}
        if "baseline" in repeats.runs[0].record:
            rows["guess by frequency"] = repeats.runs[0].record["baseline"][split]
        print(end="\n" * bool(i))
        print_groups(split, {name: {x: row[x] for x in metrics} for name, row in rows.items()})
