"""`report`."""

import logging
from pathlib import Path
from typing import Annotated

from typer import Option

import kgc_pyg
from kgc_pyg.cli import options

logger = logging.getLogger("kgc_pyg")


def report(
    run: options.RunFolder,
    out: Annotated[Path, Option(help="The page to write.")] = Path("report.html"),
    k: Annotated[int, Option("-k", min=1, help="The most entries in each list.")] = 25,
    audit: Annotated[bool, Option(help="List doubtful facts, which takes longest.")] = True,
    overwrite: options.Overwrite = False,
) -> None:
    """One web page to pass on: accuracy, likely missing facts, doubtful facts and rules."""
    path = kgc_pyg.load(run).report(out, k, audit=audit, overwrite=overwrite)
    logger.info("Wrote %s.", path)
