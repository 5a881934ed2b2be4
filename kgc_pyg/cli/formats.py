"""Writing answers in the format that was asked for, so that a name stays text in a spreadsheet."""

import io
import re
import sys
from pathlib import Path
from typing import Any

lazy import pandas as pd

from kgc_pyg.cli.output import table
from kgc_pyg.errors import InputError, check_choice
from kgc_pyg.text import printable
lazy from kgc_pyg.run.answering.reasoning import reason_text
lazy from kgc_pyg.run.folder.atomic import replacing

FORMATS = ("table", "csv", "tsv", "json", "jsonl", "parquet", "xlsx")
_BINARY = ("parquet", "xlsx")
_SUFFIXES = {"txt": "table", **{name: name for name in FORMATS[1:]}}
_SEPARATORS = {"csv": ",", "tsv": "\t"}
#: The columns that hold lists, and what starts their lines in a table.
_NESTED = {"reasons": " " * 4, "replacement": "    Likelier: ", "replacement_reasons": " " * 8}
_XLSX_ROWS, _XLSX_CHARACTERS = 1_048_575, 32_767
# Where a spreadsheet would see a formula: at the start of a cell, or after a character that it
# may take for the separator. There, a sign counts only if a call or a reference follows.
_FORMULA = re.compile(r"^(?=[=+\-@])|(?<=[;\t])(?==|[+\-@][^;\t]*[(|!])")


def choose_format(asked: str | None, out: Path | None) -> str:
    """The format that `--format` and the name of the file agree on."""
    suffix = "" if out is None else out.suffix[1:].lower()
    if asked is None and suffix and suffix not in _SUFFIXES:
        raise InputError(
            f"There is no .{suffix} format. End the name in .{', .'.join(_SUFFIXES)}, or choose "
            "with --format."
        )
    chosen = asked or _SUFFIXES.get(suffix, "table")
    check_choice("format", chosen, FORMATS)
    if suffix in FORMATS and suffix != chosen and (suffix in _BINARY or chosen in _BINARY):
        raise InputError(f"{out} would hold {chosen}. Rename it, or use --format {suffix}.")
    if out is None and chosen in _BINARY:
        raise InputError(f"The {chosen} format needs a file: add --out FILE.")
    return chosen


def _delimited(frame: pd.DataFrame, separator: str) -> str:
    texts = frame.select_dtypes(exclude=["number", "bool"])
    # The apostrophe marks what follows as text.
    safe = {key: {x: _FORMULA.sub("'", x) for x in texts[key].unique()} for key in texts}
    return frame.assign(**{key: texts[key].map(safe[key]) for key in texts}).to_csv(
        index=False, sep=separator, lineterminator="\n"
    )


def _lines(key: str, value: Any) -> list[str]:
    """A cell that holds reasons or a triple, as lines of text."""
    if not value:
        return []
    return [" → ".join(value)] if key == "replacement" else list(map(reason_text, value))


def _flat(frame: pd.DataFrame) -> pd.DataFrame:
    nested = (key for key in _NESTED if key in frame)
    return frame.assign(**{k: [" | ".join(_lines(k, x)) for x in frame[k]] for k in nested})


def _table(frame: pd.DataFrame) -> str:
    """Reasons go on lines of their own, under their answer."""
    nested = [key for key in _NESTED if key in frame]
    plain = frame.drop(columns=nested)
    header, *rows = table(list(plain.columns), plain.itertuples(index=False)).splitlines(True)
    for key in nested:
        for i, value in enumerate(frame[key]):
            rows[i] += "".join(f"{_NESTED[key]}{printable(x)}\n" for x in _lines(key, value))
    return header + "".join(rows)


def _text(frame: pd.DataFrame, form: str) -> str:
    if form in _SEPARATORS:
        return _delimited(_flat(frame), _SEPARATORS[form])
    if form == "table":
        return _table(frame)
    return frame.to_json(orient="records", lines=form == "jsonl") + "\n" * (form == "json")


def _workbook(frame: pd.DataFrame) -> bytes:
    try:
        import xlsxwriter
    except ImportError:
        raise InputError("Writing .xlsx needs XlsxWriter: pip install xlsxwriter") from None
    if len(frame) > _XLSX_ROWS:
        raise InputError(f"A sheet holds {_XLSX_ROWS:,} answers. Write .csv or .parquet.")
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"constant_memory": True, "nan_inf_to_errors": True}) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, list(frame.columns))
        for row, values in enumerate(frame.itertuples(index=False), 1):
            for column, value in enumerate(values):
                if not isinstance(value, str):
                    sheet.write(row, column, value)
                elif len(value) <= _XLSX_CHARACTERS:
                    sheet.write_string(row, column, value)
                else:
                    raise InputError("A name is too long for a cell. Write .csv or .parquet.")
    return buffer.getvalue()


def write_answers(frame: pd.DataFrame, form: str, out: Path | None) -> None:
    """To a file, which is replaced whole, or else to standard output."""
    if out is None:
        text = _text(frame, form)
        if form in _SEPARATORS and sys.stdout.isatty():
            text = re.sub(r"[^\t\n]+", lambda cell: printable(cell[0]), text)
        sys.stdout.write(text)
        return
    out.parent.mkdir(parents=True, exist_ok=True)
    with replacing(out) as partial:
        if form == "parquet":
            frame.to_parquet(partial, index=False)
        elif form == "xlsx":
            partial.write_bytes(_workbook(_flat(frame)))
        else:  # Excel needs the byte-order mark to see UTF-8
            encoding = "utf-8-sig" if form == "csv" else "utf-8"
            partial.write_text(_text(frame, form), encoding=encoding, newline="")
