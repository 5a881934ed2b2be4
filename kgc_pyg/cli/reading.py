"""The options of reading a file, defined once for every command that reads one."""

import functools
import inspect
import logging
from collections.abc import Callable
from typing import Annotated, Any

from typer import Option

import kgc_pyg
lazy from kgc_pyg.data import KnowledgeGraph

logger = logging.getLogger("kgc_pyg")
#: The options that the user gave, as keywords of `kgc_pyg.read`.
Given = dict[str, Any]


def _option(kind: type, *flags: str, **details: Any) -> Any:
    return Annotated[kind | None, Option(*flags, **details)]


_READING = {
    "columns": _option(
        str, metavar="H,R,T", help="The head, relation and tail columns, by name or number from 1."
    ),
    "header": _option(bool, help="Whether the first row names the columns. Default: by the rows."),
    "relation": _option(
        str, metavar="NAME", help="The relation of a file that has no such column."
    ),
    "false_rows": _option(
        str, metavar="COLUMN=VALUE", help="Take these rows as false triples. 'none': all are facts."
    ),
    "skip_incomplete": _option(bool, "--skip-incomplete", help="Leave out rows that lack a cell."),
    "whole_numbers": _option(bool, help="Whether 2.0 and 2 name one entity."),
    "encoding": _option(str, help="The encoding of text files. Default: utf-8."),
    "separator": _option(str, help="One character, 'tab' or 'space'. Default: detected."),
    "sheet": _option(str, metavar="NAME", help="The sheet of a workbook."),
}
_SPLITTING = {
    "holdout": _option(
        float, help="The share of an unsplit file that validation and test each get. Default: 0.05."
    ),
    "split_seed": _option(int, min=0, max=2**32 - 1, help="The seed of that split. Default: 0."),
}
_GROUPS = {"reading": _READING, "splitting": _SPLITTING}


def with_reading_options(command: Callable[..., None]) -> Callable[..., None]:
    """Replaces the parameters `reading` and `splitting` with their options, which it gathers.

    A command's own parameter takes the place of an option of the same name.
    """
    own = inspect.signature(command).parameters
    groups = {
        group: {name: x for name, x in options.items() if name not in own}
        for group, options in _GROUPS.items()
        if group in own
    }

    @functools.wraps(command)
    def call(**arguments: Any) -> None:
        for group, options in groups.items():
            values = {name: arguments.pop(name) for name in options}
            arguments[group] = {name: x for name, x in values.items() if x is not None}
        command(**arguments)

    added = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        for options in groups.values()
        for name, annotation in options.items()
    ]
    parameters = [*(x for name, x in own.items() if name not in groups), *added]
    call.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    call.__annotations__ = {x.name: x.annotation for x in parameters}
    return call


def read_graph(data: str, reading: Given, splitting: Given) -> KnowledgeGraph:
    keywords = {key.removeprefix("split_"): value for key, value in splitting.items()}
    return kgc_pyg.datasets.resolve(data, **reading, **keywords)


def tell(graph: KnowledgeGraph) -> KnowledgeGraph:
    """Says on standard error what was read."""
    for line in kgc_pyg.data.describe(graph):
        logger.info("%s", line)
    return graph


def other_facts(data: str | None, reading: Given) -> Any:
    """The graph of `--on` for answers, which use every fact, so nothing is held out."""
    return None if data is None else tell(read_graph(data, reading, {"holdout": 0}))
