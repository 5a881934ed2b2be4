"""`train`, `evaluate` and `inspect`."""

import logging
from pathlib import Path
from typing import Annotated

from typer import Option

import kgc_pyg
from kgc_pyg.cli import options
from kgc_pyg.cli.output import print_groups, print_json, table
from kgc_pyg.errors import InputError

logger = logging.getLogger("kgc_pyg")


def train(
    data: options.Data,
    model: options.Model = "optice",
    recipe: options.Recipe = "quick",
    settings: options.Settings = None,
    out: Annotated[Path | None, Option(metavar="RUN", help="The folder to save in.")] = None,
    max_minutes: Annotated[float | None, Option(help="Fit the schedule into this time.")] = None,
    seed: options.Seed = 0,
    device: options.Device = None,
    resume: Annotated[bool, Option("--resume", help="Go on from the last checkpoint.")] = False,
    overwrite: options.Overwrite = False,
    test: options.Test = True,
    labels: Annotated[Path | None, Option(help="Rows of an entity's name and its label.")] = None,
    features: options.Features = None,
    columns: options.Columns = None,
    encoding: options.Encoding = "utf-8",
    separator: options.Separator = None,
    holdout: options.Holdout = 0.05,
    as_json: options.Json = False,
) -> None:
    """Train a model and report its filtered test metrics."""
    changes = options.parse_settings(settings)
    import torch.distributed as dist

    from kgc_pyg.data.readers.attributes import read_features, read_labels
    from kgc_pyg.evaluation import METRICS
    from kgc_pyg.training.models import model_defaults, passes_messages
    from kgc_pyg.training.parallel import world

    model_defaults(model.lower())  # a misspelt name fails before a long read
    if features is not None and not passes_messages(model.lower()):
        raise InputError("--features needs --model reade or --model sacn.")
    graph = kgc_pyg.datasets.resolve(
        data, columns=columns, encoding=encoding, separator=separator, holdout=holdout, seed=seed
    )
    if labels is not None:
        graph.entity_labels = read_labels(labels, graph.entity_names, encoding)
    if features is not None:
        graph.x = read_features(features, graph.entity_names, encoding)
    try:
        run = kgc_pyg.train(
            graph,
            model,
            recipe=recipe,
            settings=changes,
            out=out,
            max_minutes=max_minutes,
            seed=seed,
            device=device,
            resume=resume,
            overwrite=overwrite,
            test=test,
        )
    except KeyboardInterrupt:
        logger.info("Stopped.%s", " Go on with the same command and --resume." * (out is not None))
        raise
    rank, processes = world()
    if processes > 1:
        dist.destroy_process_group()
    if rank > 0:
        return

    logger.info(f"Saved in {out}." if out else "Nothing was saved: --out RUN keeps the model.")
    if as_json:
        keys = "steps", "start_step", "best_step", "seconds", "seed", "hardware"
        print_json(
            {
                **run.metrics.get("test", dict.fromkeys(METRICS)),
                "model": run.record["title"],
                **{key: run.record[key] for key in keys},
                "valid": run.metrics.get("valid"),
                "recipe": run.record["recipe"],
            }
        )
    elif run.metrics:
        print_groups("split", run.metrics)


def evaluate(
    run: options.RunFolder,
    split: Annotated[str, Option(help="train, valid or test.")] = "test",
    by: Annotated[str | None, Option(help="relation or category.")] = None,
    ties: Annotated[str, Option(help="mean, random, optimistic or pessimistic.")] = "mean",
    seed: options.Seed = 0,
    device: options.Device = None,
    as_json: options.Json = False,
) -> None:
    """Rank a split's heads and tails with a saved model."""
    result = kgc_pyg.load(run, device=device).evaluate(split, by=by, ties=ties, seed=seed)
    if as_json:
        return print_json(result)
    groups = result.pop(f"by_{by}", {})
    print_groups("split", {split: result})
    for row in groups.values():
        row.update({f"{side} mrr": row.pop(side)["mrr"] for side in ("head", "tail")})
    if by is not None:
        print()
        print_groups(by, groups)


def inspect(
    data: options.Data,
    columns: options.Columns = None,
    encoding: options.Encoding = "utf-8",
    separator: options.Separator = None,
    holdout: options.Holdout = 0.05,
    seed: options.Seed = 0,
    as_json: options.Json = False,
) -> None:
    """Count a graph's triples, relation categories, duplicates, leaks and unseen entities."""
    graph = kgc_pyg.datasets.resolve(
        data, columns=columns, encoding=encoding, separator=separator, holdout=holdout, seed=seed
    )
    report = kgc_pyg.inspect(graph)
    if as_json:
        return print_json(report)
    report |= {f"{name} relations": count for name, count in report.pop("categories").items()}
    print(table(["", "count"], report.items()))
    entities, relations = graph.entity_names, graph.relation_names
    sample = [(entities[h], relations[r], entities[t]) for h, r, t in graph.rows()[:3].tolist()]
    print(table(["head", "relation", "tail"], sample), end="")
