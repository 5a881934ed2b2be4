"""Filling in the page, so that a name stays text."""

import os
from importlib.resources import files
from pathlib import Path
from typing import Any

from kgc_pyg.errors import InputError, check_free
from kgc_pyg.run.folder.atomic import replacing
from kgc_pyg.run.report.contents import contents
from kgc_pyg.text import printable
lazy from kgc_pyg.run.run import Run


def _shown(value: Any) -> Any:
    if type(value) is not str:  # what a macro gives is markup, and has been through here
        return value
    return printable(value)


def _percent(share: float) -> str:
    """An estimate is never rounded to a certainty."""
    if 0 < share < 0.01:
        return "<1%"
    return ">99%" if 0.99 < share < 1 else f"{share:.0%}"


def render(values: dict[str, Any]) -> str:
    import jinja2

    environment = jinja2.Environment(
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_shown,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"percent": _percent, "number": "{:,}".format}
    template, style = (
        files(__package__).joinpath(name).read_text("utf-8") for name in ("page.html", "page.css")
    )
    environment.loader = jinja2.DictLoader({"page.html": template, "page.css": style})
    return environment.get_template("page.html").render(values)


def write_report(
    run: Run, out: str | os.PathLike, k: int = 25, audit: bool = True, overwrite: bool = False
) -> Path:
    """See `Run.report`."""
    path = Path(out).expanduser()
    if k < 1:
        raise InputError(f"k must be at least 1, not {k}.")
    if path.suffix.lower() not in (".html", ".htm") or path.is_dir():
        raise InputError(f"A report is a web page. Name a file that ends in .html, not {path}.")
    check_free(path, overwrite)
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as partial:
        partial.touch()  # a folder that cannot be written to is found before the work is done
        partial.write_text(render(contents(run, k, audit)), encoding="utf-8")
        check_free(path, overwrite)
    return path
