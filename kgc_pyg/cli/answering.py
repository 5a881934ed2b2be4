"""`predict`, `calibrate`, `add` and `export`."""

import logging
import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import kgc_pyg
from kgc_pyg.cli import options
from kgc_pyg.cli.output import print_groups, print_json, printable, render
from kgc_pyg.errors import InputError, check_choice, check_free

logger = logging.getLogger("kgc_pyg")
_FORMATS = ("table", "csv", "json")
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
    candidates: Annotated[
        Path | None, Option(help="A file of the only names to consider, one a line.")
    ] = None,
    seen_in_role: Annotated[
        bool, Option("--seen-in-role", help="Only entities known at that end of that relation.")
    ] = False,
    include_known: Annotated[
        bool, Option("--include-known", help="List the graph's own facts too.")
    ] = False,
    probability: Annotated[bool, Option("--probability", help="Add probabilities.")] = False,
    labels: Annotated[bool, Option("--labels", help="Add the entities' display labels.")] = False,
    form: Annotated[
        str | None, Option("--format", help="table, csv or json. Default: by --out, or table.")
    ] = None,
    out: Annotated[Path | None, Option(help="A file to write in place of printing.")] = None,
    overwrite: options.Overwrite = False,
    columns: options.Columns = None,
    encoding: options.Encoding = "utf-8",
    separator: options.Separator = None,
    device: options.Device = "cpu",
    as_json: options.Json = False,
) -> None:
    """Complete a triple, given two of --head, --relation and --tail, or score all three."""
    by_name = out.suffix[1:].lower() if out and out.suffix[1:].lower() in _FORMATS else "table"
    form = "json" if as_json else form or by_name
    check_choice("format", form, _FORMATS)
    given = [name for name in (head, relation, tail) if name is not None]
    modes = [len(given) > 1, queries is not None, triples is not None, discover]
    if sum(modes) != 1 or (len(given) == 1 and not (discover and relation)):
        raise InputError(
            "Give two of --head, --relation and --tail, or one of --queries, --triples and "
            "--discover."
        )
    scoring = triples is not None or len(given) == 3
    if (scoring or discover) and (candidates or seen_in_role or include_known):
        raise InputError("--candidates, --seen-in-role and --include-known are for queries.")
    if out is not None:
        check_free(out, overwrite)

    from kgc_pyg.data.readers.attributes import read_list
    from kgc_pyg.run.atomic import replacing

    loaded = kgc_pyg.load(run, device=device)
    shown: dict[str, Any] = {"probability": probability, "labels": labels}
    if queries or triples:
        shown |= {"columns": columns, "encoding": encoding, "separator": separator}
    if discover:
        frame = loaded.discover(relation, k, labels=labels)
    elif scoring:
        frame = loaded.score(triples or [given], **shown)
    else:
        frame = loaded.predict(
            head,
            relation,
            tail,
            k,
            queries=queries,
            candidates=None if candidates is None else read_list(candidates, encoding),
            seen_in_role=seen_in_role,
            include_known=include_known,
            **shown,
        )
    if "probability" in frame:
        logger.info("The probability is %s.", loaded.calibration.condition)

    text = render(frame, form)
    if out is not None:
        out.parent.mkdir(parents=True, exist_ok=True)
        with replacing(out) as partial:  # Excel needs the byte-order mark to see UTF-8
            partial.write_text(text, encoding="utf-8-sig" if form == "csv" else "utf-8", newline="")
    elif form == "csv" and sys.stdout.isatty():
        print("\n".join(map(printable, text.splitlines())))
    else:
        sys.stdout.write(text)


def calibrate(
    run: options.RunFolder,
    false: Annotated[Path | None, Option(help="False triples to fit on.")] = None,
    test_false: Annotated[
        Path | None, Option(help="Other false triples, to measure on with the test split.")
    ] = None,
    columns: options.Columns = None,
    encoding: options.Encoding = "utf-8",
    separator: options.Separator = None,
    as_json: options.Json = False,
) -> None:
    """Fit probabilities on the validation split, and keep them in the run."""
    from kgc_pyg.run import folder

    reading: dict[str, Any] = {"columns": columns, "encoding": encoding, "separator": separator}
    folder.read_record(run)
    with folder.locked(run):
        loaded = kgc_pyg.load(run)
        condition = loaded.calibrate(false, **reading).condition
        measurable = test_false is not None or "test_negatives" in loaded.graph
        metrics = loaded.classify(test_false, **reading) if measurable else {}
        folder.write_record(run, loaded.record)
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
    columns: options.Columns = None,
    encoding: options.Encoding = "utf-8",
    separator: options.Separator = None,
    as_json: options.Json = False,
) -> None:
    """Place unseen entities from a few facts, with no retraining."""
    before = kgc_pyg.load(run)
    after = before.add_entities(
        facts, features=features, seed=seed, columns=columns, encoding=encoding, separator=separator
    )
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
    columns: options.Columns = None,
    encoding: options.Encoding = "utf-8",
    separator: options.Separator = None,
    as_json: options.Json = False,
) -> None:
    """Write embeddings by name, and vectors for an inner-product index."""
    paths = kgc_pyg.load(run).export(
        out, queries, overwrite, columns=columns, encoding=encoding, separator=separator
    )
    if as_json:
        return print_json([str(path) for path in paths])
    print("\n".join(map(str, paths)))
