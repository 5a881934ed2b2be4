"""`evaluate` and `inspect`."""

from typing import Annotated

from typer import Option

import kgc_pyg
from kgc_pyg.cli import options
from kgc_pyg.cli.output import print_json, table
from kgc_pyg.cli.reading import Given, read_graph, tell
from kgc_pyg.cli.reports import print_by, print_splits
from kgc_pyg.errors import InputError
lazy from kgc_pyg.data.readers.attributes import read_list
lazy from kgc_pyg.data.vocabulary import Vocabulary
lazy from kgc_pyg.run.record import unfinished


def evaluate(
    run: options.RunFolder,
    split: Annotated[
        str, Option(help="train, valid or test. With --on: valid, test or all.")
    ] = "test",
    on: Annotated[
        str | None,
        Option(metavar="DATA", help="Rank another source's held-out triples, matched by name."),
    ] = None,
    by: options.By = None,
    ties: Annotated[str, Option(help="mean, random, optimistic or pessimistic.")] = "mean",
    candidates: options.Candidates = None,
    only_relation: Annotated[
        list[str] | None, Option(metavar="NAME", help="Rank its triples alone. Repeat for more.")
    ] = None,
    seed: options.Seed = 0,
    device: options.Device = None,
    as_json: options.Json = False,
    *,
    reading: Given,
    splitting: Given,
) -> None:
    """Rank a split's heads and tails with a saved model."""
    if on is None and "relation" in reading:
        raise InputError("--relation is for reading --on DATA. Did you mean --only-relation?")
    if on is None and splitting:
        raise InputError("--holdout and --split-seed need --on DATA: a run keeps its own split.")
    loaded = kgc_pyg.load(run, device=device)
    graph = None if on is None else tell(read_graph(on, reading, splitting))
    names = loaded.vocabulary if graph is None else Vocabulary(graph)
    result = loaded.evaluate(
        split,
        on=graph,
        by=by,
        ties=ties,
        seed=seed,
        candidates=None if candidates is None else read_list(candidates, known=names, **reading),
        relations=only_relation or None,
        baseline=True,
    )
    if as_json:
        return print_json({**result, "finished": False} if unfinished(loaded.record) else result)
    print_splits({split: result})
    if by is not None:
        print_by(by, result)


def inspect(
    data: options.Data,
    seed: Annotated[int | None, Option(hidden=True, min=0)] = None,
    as_json: options.Json = False,
    *,
    reading: Given,
    splitting: Given,
) -> None:
    """Say what is read, and count triples, relation categories, leaks and unseen entities."""
    # The split is the only random choice here, so --seed is its seed.
    graph = read_graph(data, reading, {"split_seed": seed or 0, **splitting})
    report = kgc_pyg.inspect(graph)
    if as_json:
        return print_json(report)
    if lines := kgc_pyg.data.describe(graph):
        print(*lines, sep="\n", end="\n\n")
    del report["reading"]
    report |= {f"{name} relations": count for name, count in report.pop("categories").items()}
    print(table(["", "count"], report.items()))
    entities, relations = graph.entity_names, graph.relation_names
    sample = [(entities[h], relations[r], entities[t]) for h, r, t in graph.rows()[:3].tolist()]
    print(table(["head", "relation", "tail"], sample), end="")
