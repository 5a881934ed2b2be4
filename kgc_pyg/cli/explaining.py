"""`explain`, `rules` and `audit`."""

from typing import Annotated

from typer import Option

import kgc_pyg
from kgc_pyg.cli import options
from kgc_pyg.cli.formats import choose_format, write_answers
from kgc_pyg.cli.output import print_json
from kgc_pyg.cli.reading import Given, other_facts
from kgc_pyg.errors import check_free
from kgc_pyg.text import printable
lazy from kgc_pyg.run.answering.reasoning import reason_text

Name = Annotated[str, Option(metavar="NAME")]


def explain(
    run: options.RunFolder,
    head: Name,
    relation: Name,
    tail: Name,
    k: Annotated[int, Option("-k", min=1, help="The most rules.")] = 10,
    on: options.On = None,
    labels: options.Labels = False,
    as_json: options.Json = False,
    *,
    reading: Given,
) -> None:
    """The rules behind a triple, the facts that they stand on, and what speaks against it."""
    frame = kgc_pyg.load(run).explain(
        head, relation, tail, k, labels=labels, on=other_facts(on, reading)
    )
    reasons = frame.to_dict("records")
    if as_json:
        return print_json(reasons)
    for reason in reasons:
        shown = "" if reason["kind"] in ("none", "against") else f"{reason['confidence']:.2f}  "
        print(printable(shown + reason_text(reason)))


def rules(
    run: options.RunFolder,
    relation: Annotated[str | None, Option(metavar="NAME", help="Its rules alone.")] = None,
    k: Annotated[int, Option("-k", min=1, help="The most rules.")] = 50,
    max_steps: Annotated[int, Option(min=1, help="The longest paths to list.")] = 2,
    labels: options.Labels = False,
    form: options.Format = None,
    out: options.OutFile = None,
    overwrite: options.Overwrite = False,
    as_json: options.Json = False,
) -> None:
    """The strongest rules in the run's training facts."""
    form = choose_format("json" if as_json else form, out)
    if out is not None:
        check_free(out, overwrite)
    frame = kgc_pyg.load(run).rules(relation, k, max_steps=max_steps, labels=labels)
    shown = frame[["confidence", "support", "cases", "rule"]] if form == "table" else frame
    write_answers(shown, form, out)


def audit(
    run: options.RunFolder,
    k: Annotated[int, Option("-k", min=1, help="The most facts.")] = 100,
    labels: options.Labels = False,
    form: options.Format = None,
    out: options.OutFile = None,
    overwrite: options.Overwrite = False,
    as_json: options.Json = False,
) -> None:
    """The graph's own facts, most doubtful first, with the reason and a likelier replacement."""
    form = choose_format("json" if as_json else form, out)
    if out is not None:
        check_free(out, overwrite)
    write_answers(kgc_pyg.load(run).audit(k, labels=labels), form, out)
