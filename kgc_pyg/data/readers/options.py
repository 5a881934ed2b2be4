"""The options of reading, and the error that offers them."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from kgc_pyg.errors import InputError


@dataclass(frozen=True)
class Reading:
    """How to read a table. Each field is a keyword of `read`, and an option of the commands.

    Attributes:
        columns: The head, relation and tail columns, by name or by number from 1. With
            `relation`, the head and tail alone. `a+b` joins two columns into one name.
        header: Whether the columns have a row of names. By default the rows decide.
        relation: The relation of every row, for a table that has no column of relations.
        false_rows: `COLUMN=VALUE` takes the rows with that value as false triples, and `none`
            says that every row is a fact.
        skip_incomplete: Leave out, and count, rows that lack a head, relation or tail.
        whole_numbers: Whether `2.0` and `2` name one entity.
        encoding: The encoding of a text file.
        separator: The separator of a text file: one character, `tab` or `space`.
        sheet: The sheet of a workbook.
    """

    columns: str | Sequence[str | int] | None = None
    header: bool | None = None
    relation: str | None = None
    false_rows: str | None = None
    skip_incomplete: bool = False
    whole_numbers: bool | None = None
    encoding: str = "utf-8"
    separator: str | None = None
    sheet: str | None = None


Options = Mapping[str, str | bool]


def refusal(problem: str, *offers: tuple[Options, str]) -> InputError:
    """An error that lists, one to a line, options that go on and what each would do."""
    if not offers:
        return InputError(problem)
    lines = [f"  {_flags(options)}   # {effect}" for options, effect in offers]
    keywords = ", ".join(f"{key}={value!r}" for key, value in offers[0][0].items())
    choose = "Add one of these" if len(offers) > 1 else "To go on, add"
    return InputError("\n".join([f"{problem} {choose}:", *lines, f"In Python, write {keywords}."]))


def _flags(options: Options) -> str:
    words = []
    for key, value in options.items():
        name = key.replace("_", "-")
        if isinstance(value, bool):
            words.append(f"--{name}" if value else f"--no-{name}")
        else:
            words += [f"--{name}", value]
    return shlex.join(words)
