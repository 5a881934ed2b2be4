"""`tune` and `ensemble`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import kgc_pyg
from kgc_pyg.cli import options
from kgc_pyg.cli.output import print_json, table
from kgc_pyg.cli.reading import Given, read_graph, tell
from kgc_pyg.cli.reports import print_splits, with_yardsticks


def tune(
    data: options.Data,
    out: Annotated[Path, Option(metavar="FILE", help="The .toml file for the best recipe.")],
    model: options.Model = "optice",
    trials: Annotated[int, Option(help="How many recipes to train in all.")] = 20,
    recipe: options.Recipe = "quick",
    settings: options.Settings = None,
    max_minutes: Annotated[float | None, Option(help="The time for each trial.")] = None,
    seed: options.Seed = 0,
    device: options.Device = None,
    resume: Annotated[bool, Option("--resume", help="Go on from the finished trials.")] = False,
    overwrite: options.Overwrite = False,
    as_json: options.Json = False,
    *,
    reading: Given,
    splitting: Given,
) -> None:
    """Search for a better recipe on the validation split."""
    changes = options.parse_settings(settings)
    graph = tell(read_graph(data, reading, splitting))
    result = kgc_pyg.tune(
        graph,
        model,
        trials=trials,
        recipe=recipe,
        settings=changes,
        out=out,
        max_minutes=max_minutes,
        seed=seed,
        device=device,
        resume=resume,
        overwrite=overwrite,
    )
    if as_json:
        return print_json(result)
    rows = [(recipe, result["start_mrr"]), (str(out), result["valid_mrr"])]
    print(table(["recipe", "validation mrr"], rows), end="")


def ensemble(
    runs: Annotated[list[Path], Argument(metavar="RUN...", help="Runs of the same graph.")],
    out: Annotated[Path, Option(metavar="RUN", help="The folder to save in.")],
    evidence: Annotated[
        bool | None, Option(help="Re-rank by rules and counts. Default: if a member does.")
    ] = None,
    device: options.Device = None,
    overwrite: options.Overwrite = False,
    test: options.Test = True,
    as_json: options.Json = False,
) -> None:
    """Join several runs into one, weighted on the validation split."""
    run = kgc_pyg.ensemble(
        runs, evidence=evidence, out=out, device=device, overwrite=overwrite, test=test
    )
    weights = run.model.weights.tolist()
    results = with_yardsticks(run.record)
    if as_json:
        shown = {"model": run.record["title"], "weights": weights, "valid": results["valid"]}
        return print_json({**results.get("test", {}), **shown})
    scores = (member["metrics"].get("valid", {}).get("mrr") for member in run.record["members"])
    print(table(["run", "weight", "validation mrr"], zip(map(str, runs), weights, scores)))
    print_splits(results)
