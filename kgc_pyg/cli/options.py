"""Arguments that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Data = Annotated[
    str,
    Argument(
        metavar="DATA",
        help="A file, a folder of train/valid/test files, or a data set: demo, fb15k-237, wn18rr, "
        "umls, wn18, fb15k, codex-m, ogbl-biokg, ogbl-wikikg2.",
    ),
]
RunFolder = Annotated[Path, Argument(metavar="RUN", help="A folder that train --out wrote.")]
Columns = Annotated[
    str | None,
    Option(metavar="H,R,T", help="The head, relation and tail columns, by name or number from 1."),
]
Encoding = Annotated[str, Option(help="The encoding of text files.")]
Separator = Annotated[str | None, Option(help="One character, or 'tab'. Default: detected.")]
Holdout = Annotated[
    float, Option(help="The share of an unsplit file that validation and test each get.")
]
Seed = Annotated[int, Option(min=0, max=2**32 - 1, help="The seed of every random choice.")]
Device = Annotated[str | None, Option(help="cpu, cuda or cuda:N. Default: CUDA if there is one.")]
Features = Annotated[
    Path | None, Option(help="Entity features for reade or sacn: rows of a name and its numbers.")
]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace what is already there.")]
Json = Annotated[bool, Option("--json", help="Print one JSON value and nothing else.")]
