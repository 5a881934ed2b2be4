"""Arguments that several commands share."""

import contextlib
import json
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from kgc_pyg.cli.formats import FORMATS
from kgc_pyg.errors import InputError

Data = Annotated[
    str,
    Argument(
        metavar="DATA",
        help="A file, a folder of train/valid/test files, or a data set: demo, fb15k-237, wn18rr, "
        "umls, wn18, fb15k, codex-m, ogbl-biokg, ogbl-wikikg2, fb237_v1, wn18rr_v1 and more.",
    ),
]
RunFolder = Annotated[Path, Argument(metavar="RUN", help="A folder that train --out wrote.")]
By = Annotated[str | None, Option(help="Add the metrics of each 'relation' or 'category'.")]
Candidates = Annotated[
    Path | None, Option(help="A file of the only names to consider, one a line.")
]
Seed = Annotated[
    int, Option(min=0, max=2**32 - 1, help="The seed of every random choice but the split.")
]
Device = Annotated[str | None, Option(help="cpu, cuda or cuda:N. Default: CUDA if there is one.")]
Features = Annotated[
    Path | None,
    Option(help="Entity features for reade, sacn, rgcn or compgcn: rows of a name and numbers."),
]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace what is already there.")]
Json = Annotated[bool, Option("--json", help="Print one JSON value and nothing else.")]
_MODELS = (
    "optice, poptice, aoptice, reade, sacn, rgcn, compgcn, transe, distmult, complex, rotate, "
    "conve, tucker"
)
Model = Annotated[str, Option(help=f"One of {_MODELS}.")]
ModelOrRules = Annotated[
    str | None,
    Option(help=f"{_MODELS}, or rules, which has no embeddings. Default: optice with evidence."),
]
On = Annotated[
    str | None, Option(metavar="DATA", help="Use another source's facts, matched by name.")
]
Labels = Annotated[bool, Option("--labels", help="Show the entities' display labels.")]
Format = Annotated[
    str | None, Option("--format", help=f"{', '.join(FORMATS)}. Default: by --out, or table.")
]
OutFile = Annotated[Path | None, Option(help="A file to write in place of printing.")]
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


def setting_text(value: Any) -> str:
    """A setting's value as `--set` takes it."""
    return value if isinstance(value, str) else json.dumps(value)


def parse_seeds(text: str | None) -> list[int] | None:
    if text is None:
        return None
    parts = [part.strip() for part in text.split(",")]
    if not all(part.isdecimal() and int(part) < 2**32 for part in parts):
        raise InputError(f"--seeds takes whole numbers with commas, as in 0,1,2, not {text!r}.")
    return [int(part) for part in parts]
