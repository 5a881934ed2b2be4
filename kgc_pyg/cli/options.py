"""Arguments that several commands share."""

import contextlib
import json
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from kgc_pyg.errors import InputError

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
Model = Annotated[
    str, Option(help="optice, poptice, aoptice, reade, sacn, transe, distmult, complex or rotate.")
]
Recipe = Annotated[str, Option(help="quick, auto, best, paper or a TOML file.")]
Settings = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change one setting.")
]
Test = Annotated[bool, Option(help="Rank the test split. Turn it off while tuning.")]


def parse_settings(pairs: list[str] | None) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    for pair in pairs or []:
        key, equals, text = (part.strip() for part in pair.partition("="))
        if not equals:
            raise InputError(f"--set takes KEY=VALUE, not {pair!r}.")
        settings[key] = text
        for parse in (int, float, lambda x: json.loads(x.lower())):
            with contextlib.suppress(ValueError):
                settings[key] = parse(text)
                break
    return settings
