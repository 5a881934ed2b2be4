"""The `kgc-pyg` command. Commands import torch when they run, so that `--help` is quick."""

import atexit
import functools
import gc
import logging
import os
import sys
import warnings
from collections.abc import Callable
from typing import Annotated, Any

import typer

import kgc_pyg
from kgc_pyg.cli import answering, explaining, improving, measuring, plotting, reporting, training
from kgc_pyg.cli.reading import with_reading_options
from kgc_pyg.errors import InputError
from kgc_pyg.text import printable


def _with_libraries(command: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(command)
    def call(**arguments: Any) -> None:
        kgc_pyg.run  # noqa: B018
        gc.freeze()  # or searching the libraries for garbage takes a second, mostly at the exit
        if "triton" in sys.modules:  # it prints a list of whatever the exit leaves uncollected
            atexit.register(gc.unfreeze)
        command(**arguments)

    return call


app = typer.Typer(
    help="Knowledge graph completion: train on triples, and rank the missing entity.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for _command in (
    training.train,
    measuring.evaluate,
    answering.predict,
    explaining.explain,
    explaining.rules,
    explaining.audit,
    reporting.report,
    measuring.inspect,
    improving.tune,
    improving.ensemble,
    answering.calibrate,
    answering.add,
    answering.export,
    plotting.plot,
):
    app.command()(_with_libraries(with_reading_options(_command)))


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"kgc-pyg {version('kgc_pyg')}")
        raise typer.Exit


@app.callback()
def _top(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None: ...


def main() -> None:
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")  # huge pages for torch's large tensors
    # PyG calls it on import, and nobody who runs a command can change that.
    warnings.filterwarnings("ignore", r".*torch\.jit\.script")
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    logger = logging.getLogger("kgc_pyg")
    logger.addHandler(logging.StreamHandler())
    logger.propagate = False
    logger.setLevel(logging.INFO if os.environ.get("RANK", "0") == "0" else logging.ERROR)
    try:
        app(prog_name="kgc-pyg")
    except (InputError, OSError) as error:
        sys.exit("\n".join(map(printable, f"Error: {error}".split("\n"))))
