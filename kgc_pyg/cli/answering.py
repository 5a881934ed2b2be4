"""`predict`, `calibrate`, `add` and `export`."""

import contextlib
import logging
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import kgc_pyg
from kgc_pyg.cli import options
from kgc_pyg.cli.formats import FORMATS, choose_format, write_answers
from kgc_pyg.cli.output import print_groups, print_json, printable
from kgc_pyg.cli.reading import Given, read_graph, tell
from kgc_pyg.errors import InputError, check_free

logger = logging.getLogger("kgc_pyg")
Queries = Annotated[
    Path | None, Option(help="A file of queries: triples with one cell empty or '?'.")
]


def predict(
    run: options.RunFolder,
    head: Annotated[str | None, Option(metavar="NAME")] = None,
    relation: Annotated[str | None, Option(metavar="NAME")] = None,
    tail: Annotated[str | None, Option(metavar="NAME")] = None,
    k: Annotated[int, Option("-k", min=1, help="The most answers for each query.")] = 10,
    queries: Queries = None,
    triples: Annotated[Path | None, Option(help="A file of triples to score.")] = None,
    discover: Annotated[
        bool, Option("--discover", help="The best new facts of --relation, or of the whole graph.")
    ] = False,
    on: Annotated[
        str | None, Option(metavar="DATA", help="Use another source's facts, matched by name.")
    ] = None,
    candidates: options.Candidates = None,
    type_name: Annotated[
        str | None, Option("--type", metavar="NAME", help="Only entities of this type.")
    ] = None,
    seen_in_role: Annotated[
        bool, Option("--seen-in-role", help="Only entities known at that end of that relation.")
    ] = False,
    include_known: Annotated[
        bool, Option("--include-known", help="List the graph's own facts too.")
    ] = False,
    skip_unknown: Annotated[
        bool, Option("--skip-unknown", help="Leave out a file's rows that have an unknown name.")
    ] = False,
    probability: Annotated[bool, Option("--probability", help="Add probabilities.")] = False,
    labels: Annotated[bool, Option("--labels", help="Add the entities' display labels.")] = False,
    form: Annotated[
        str | None, Option("--format", help=f"{', '.join(FORMATS)}. Default: by --out, or table.")
    ] = None,
    out: Annotated[Path | None, Option(help="A file to write in place of printing.")] = None,
    overwrite: options.Overwrite = False,
    device: options.Device = "cpu",
    as_json: options.Json = False,
    *,
    reading: Given,
) -> None:
    """Complete a triple, given two of --head, --relation and --tail, or score all three."""
    form = choose_format("json" if as_json else form, out)
    if relation is not None and (queries or triples):  # the file has no column of relations
        reading, relation = {**reading, "relation": relation}, None
    given = [name for name in (head, relation, tail) if name is not None]
    modes = [len(given) > 1, queries is not None, triples is not None, discover]
    if sum(modes) != 1 or (len(given) == 1 and not (discover and relation)):
        raise InputError(
            "Give two of --head, --relation and --tail, or one of --queries, --triples and "
            "--discover."
        )
    scoring = triples is not None or len(given) == 3
    if (scoring or discover) and (candidates or type_name or seen_in_role or include_known):
        raise InputError(
            "--candidates, --type, --seen-in-role and --include-known are for queries."
        )
    if out is not None:
        check_free(out, overwrite)

    from kgc_pyg.data.readers.attributes import read_list

    loaded = kgc_pyg.load(run, device=device)
    # Answers use every fact, so nothing is held out.
    graph = None if on is None else tell(read_graph(on, reading, {"holdout": 0}))
    shared: dict[str, Any] = {"probability": probability, "labels": labels, "on": graph}
    if queries or triples:
        shared |= {"skip_unknown": skip_unknown, **reading}
    if discover:
        frame = loaded.discover(relation, k, labels=labels, on=graph)
    elif scoring:
        frame = loaded.score(triples or [given], **shared)
    else:
        frame = loaded.predict(
            head,
            relation,
            tail,
            k,
            queries=queries,
            candidates=None if candidates is None else read_list(candidates, **reading),
            type=type_name,
            seen_in_role=seen_in_role,
            include_known=include_known,
            **shared,
        )
    if "probability" in frame:
        logger.info("The probability is %s.", loaded.calibration.condition)
    write_answers(frame, form, out)


def calibrate(
    run: options.RunFolder,
    false: Annotated[Path | None, Option(help="False triples to fit on.")] = None,
    test_false: Annotated[
        Path | None, Option(help="Other false triples, to measure on with the test split.")
    ] = None,
    as_json: options.Json = False,
    *,
    reading: Given,
) -> None:
    """Fit probabilities on the validation split, and keep them in the run.

    With --test-false alone, it measures the run's probabilities, and changes nothing.
    """
    from kgc_pyg.run import folder

    fitting = false is not None or test_false is None
    folder.read_record(run)  # so that a wrong name makes no folder
    with folder.locked(run) if fitting else contextlib.nullcontext():
        loaded = kgc_pyg.load(run)
        calibration = loaded.calibrate(false, **reading) if fitting else loaded.calibration
        measurable = test_false is not None or len(getattr(loaded.graph, "test_negatives", ()))
        metrics = loaded.classify(test_false, **reading) if measurable else {}
        if fitting:
            folder.update_record(run, {"calibration": loaded.record["calibration"]})
    condition = calibration.condition
    if as_json:
        return print_json({"condition": condition, **metrics})
    print(f"The probability is {condition}.")
    if metrics:
        print_groups("split", {"test": metrics})


def add(
    run: options.RunFolder,
    facts: Annotated[Path, Argument(metavar="FACTS", help="Triples about unseen entities.")],
    out: Annotated[Path, Option(metavar="RUN", help="The folder for the larger run.")],
    features: options.Features = None,
    overwrite: options.Overwrite = False,
    seed: options.Seed = 0,
    as_json: options.Json = False,
    *,
    reading: Given,
) -> None:
    """Place unseen entities from a few facts, with no retraining."""
    before = kgc_pyg.load(run)
    after = before.add_entities(facts, features=features, seed=seed, **reading)
    after.save(out, overwrite)
    names = after.graph.entity_names[before.graph.num_nodes :]
    if as_json:
        return print_json({"added": names})
    print(printable(f"Added {len(names):,}: {', '.join(names[:20])}{', …' * (len(names) > 20)}"))


def export(
    run: options.RunFolder,
    out: Annotated[Path, Option(help="The folder for the Parquet files.")],
    queries: Queries = None,
    overwrite: options.Overwrite = False,
    as_json: options.Json = False,
    *,
    reading: Given,
) -> None:
    """Write embeddings by name, and vectors for an inner-product index."""
    paths = kgc_pyg.load(run).export(out, queries, overwrite, **reading)
    if as_json:
        return print_json([str(path) for path in paths])
    print("\n".join(map(str, paths)))
