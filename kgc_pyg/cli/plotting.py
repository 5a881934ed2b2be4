"""`plot`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import kgc_pyg
from kgc_pyg.cli import options
from kgc_pyg.errors import InputError, check_choice, check_free
lazy from kgc_pyg.run.folder.atomic import replacing

_FIGURES = ("learning-curve", "orbits", "amplitudes", "phases", "gates", "ablations", "sensitivity")


def plot(
    run: options.RunFolder,
    figure: Annotated[str, Argument(metavar="FIGURE", help=f"{', '.join(_FIGURES)}.")],
    out: Annotated[Path, Option(help="A .png, .svg or .pdf file.")],
    relation: Annotated[list[str] | None, Option(metavar="NAME", help="Repeat to compare.")] = None,
    entity: Annotated[str | None, Option(metavar="NAME", help="For orbits.")] = None,
    side: Annotated[str, Option(help="head or tail, for orbits and amplitudes.")] = "head",
    beside: Annotated[
        list[Path] | None,
        Option(metavar="RUN", help="Another run, for ablations and sensitivity. Repeat for more."),
    ] = None,
    setting: Annotated[str, Option(help="For sensitivity.")] = "contrastive_weight",
    overwrite: options.Overwrite = False,
) -> None:
    """Draw a figure of a saved run."""
    check_choice("figure", figure, _FIGURES)
    check_choice("file type", out.suffix.lower(), (".png", ".svg", ".pdf"))
    check_free(out, overwrite)
    if figure == "orbits" and entity is None:
        raise InputError("orbits needs --entity.")
    compares = figure in ("ablations", "sensitivity")
    if compares != bool(beside):
        raise InputError("ablations and sensitivity need --beside, and no other figure takes it.")
    relations, runs = relation or [], [kgc_pyg.load(x) for x in (run, *(beside or []))]
    arguments = {
        "learning-curve": (),
        "ablations": (),
        "sensitivity": (setting,),
        "orbits": (entity, relations, side),
        "amplitudes": (relations, side),
    }.get(figure, (relations,))
    draw = getattr(kgc_pyg.plot, figure.replace("-", "_"))
    picture = draw(runs if compares else runs[0], *arguments)
    out.parent.mkdir(parents=True, exist_ok=True)
    with replacing(out) as partial:
        picture.savefig(partial, format=out.suffix[1:].lower())
