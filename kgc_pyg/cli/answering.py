"""`predict`, `calibrate`, `add` and `export`."""

import contextlib
import logging
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import kgc_pyg
from kgc_pyg.cli import options
from kgc_pyg.cli.formats import choose_format, write_answers
from kgc_pyg.cli.output import print_groups, print_json
from kgc_pyg.cli.reading import Given, other_facts
from kgc_pyg.errors import InputError, check_free
from kgc_pyg.text import printable
lazy from kgc_pyg.data.readers.attributes import read_list
lazy from kgc_pyg.data.vocabulary import Vocabulary
lazy from kgc_pyg.run import folder
lazy from kgc_pyg.run.answering.calibration import MISSING_FACT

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
    on: options.On = None,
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
    explain: Annotated[bool, Option("--explain", help="Add each answer's reasons.")] = False,
    labels: options.Labels = False,
    form: options.Format = None,
    out: options.OutFile = None,
    overwrite: options.Overwrite = False,
    device: Annotated[str, Option(help="cpu, cuda or cuda:N.")] = "cpu",
    as_json: options.Json = False,
    *,
    reading: Given,
) -> None:
    """Complete a triple, given two of --head, --relation and --tail, or score all three.

    --head or --tail alone gives the likeliest missing facts about that entity.
    """
    form = choose_format("json" if as_json else form, out)
    if relation is not None and (queries or triples):  # the file has no column of relations
        reading, relation = {**reading, "relation": relation}, None
    given = [name for name in (head, relation, tail) if name is not None]
    about = len(given) == 1 and relation is None
    modes = [len(given) > 1 or about, queries is not None, triples is not None, discover]
    if sum(modes) != 1 or (len(given) == 1 and not (about or discover)):
        raise InputError(
            "Give two of --head, --relation and --tail, or one of --head, --tail, --queries, "
            "--triples and --discover."
        )
    scoring = triples is not None or len(given) == 3
    if (scoring or discover) and (candidates or type_name or seen_in_role or include_known):
        raise InputError(
            "--candidates, --type, --seen-in-role and --include-known are for queries."
        )
    if out is not None:
        check_free(out, overwrite)

    loaded = kgc_pyg.load(run, device=device)
    graph = other_facts(on, reading)
    names = loaded.vocabulary if graph is None else Vocabulary(graph)
    shared: dict[str, Any] = {"probability": probability, "labels": labels, "on": graph}
    shared["explain"] = explain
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
            candidates=None
            if candidates is None
            else read_list(candidates, known=names, **reading),
            type=type_name,
            seen_in_role=seen_in_role,
            include_known=include_known,
            **shared,
        )
    if "probability" in frame:
        meaning = MISSING_FACT if discover or about else loaded.calibration.condition
        logger.info("The probability is %s.", meaning)
        if form != "table" or out is not None:
            frame["probability_means"] = f"The probability {meaning}."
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
    fitting = false is not None or test_false is None
    folder.read_record(run)  # so that a wrong name makes no folder
    with folder.locked(run) if fitting else contextlib.nullcontext():
        loaded = kgc_pyg.load(run)
        calibration = loaded.calibrate(false, **reading) if fitting else loaded.calibration
        measurable = test_false is not None or len(getattr(loaded.graph, "test_negatives", ()))
        metrics = loaded.classify(test_false, **reading) if measurable else {}
        if fitting:
            loaded._write(run)
    condition = calibration.condition
    if as_json:
        return print_json({"condition": condition, **metrics})
    print(f"The probability is {condition}.")
    if metrics:
        print_groups("split", {"test": metrics})


def add(
    run: options.RunFolder,
    facts: Annotated[Path, Argument(metavar="FACTS", help="New facts, of known relations.")],
    out: Annotated[Path, Option(metavar="RUN", help="The folder for the larger run.")],
    features: options.Features = None,
    overwrite: options.Overwrite = False,
    seed: options.Seed = 0,
    as_json: options.Json = False,
    *,
    reading: Given,
) -> None:
    """Add facts, and place the unseen entities among them, with no retraining."""
    before = kgc_pyg.load(run)
    after = before.add_entities(facts, features=features, seed=seed, **reading)
    after.save(out, overwrite)
    names = after.graph.entity_names[before.graph.num_nodes :]
    count = after.graph.num_edges - before.graph.num_edges
    if as_json:
        return print_json({"added": names, "facts": count})
    print(f"New facts: {count:,}")
    if names:
        listed = ", ".join([*names[:20], "…"] if len(names) > 20 else names)
        print(printable(f"New entities, {len(names):,}: {listed}"))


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
