"""OpenKE's and LibKGE's files, whose triples are numbers that other files give the names of."""

import re
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from kgc_pyg.data.readers.delimited import read_delimited
from kgc_pyg.data.readers.table import EMPTY, ROLES, Table, merge_words
from kgc_pyg.errors import InputError

Opener = Callable[[Path], AbstractContextManager[IO[str]]]


class Convention(NamedTuple):
    triples: str  # a pattern for the names of the files of triples
    entities: str
    relations: str
    entry: str  # a pattern for a line of those two files
    order: list[int]  # the columns of head, relation and tail
    counted: bool  # whether each file starts with its number of rows


_OPENKE = Convention(
    r"(train|valid|test|triple)2id\.txt",
    "entity2id.txt",
    "relation2id.txt",
    r"(?P<name>.*\S)\s+(?P<id>\d+)",
    [0, 2, 1],
    True,
)
_LIBKGE = Convention(
    r"(train|valid|test)\w*\.del",
    "entity_ids.del",
    "relation_ids.del",
    r"(?P<id>\d+)\t(?P<name>.+)",
    [0, 1, 2],
    False,
)
NAME_FILES = {name for c in (_OPENKE, _LIBKGE) for name in (c.entities, c.relations)}


def convention_of(path: Path) -> Convention | None:
    return next((c for c in (_OPENKE, _LIBKGE) if re.fullmatch(c.triples, path.name)), None)


def read_numbered(path: Path, convention: Convention, opened: Opener) -> Table:
    """The triples by name, or by number where the files of names are missing."""
    with opened(path) as text:
        table = read_delimited(text, str(path), "space", 3)
    table = table.take((table.codes != EMPTY).any(axis=1))
    if not len(table.codes):
        return table
    if convention.counted:
        count, *rest = table.row(0)
        if any(rest):  # not OpenKE's layout, so nothing is known about the columns
            return table
        table = table.take(slice(1, None))
        if count != str(len(table.codes)):
            raise InputError(
                f"{path} says that it has {count} triples, and has {len(table.codes)}."
            )
    if table.width != 3:
        return table

    codes, texts = table.codes[:, convention.order], [""]
    for columns, file in (([0, 2], convention.entities), ([1], convention.relations)):
        used = np.setdiff1d(codes[:, columns], [EMPTY])
        found = list(table.words[used])
        if (path.parent / file).exists():
            names = _names(path.parent / file, convention, opened)
            if missing := [number for number in found if number not in names]:
                raise InputError(f"{path} has the id {missing[0]!r}, which {file} lacks.")
            found = [names[number] for number in found]
        position = np.zeros(len(table.words), dtype=np.int32)
        position[used] = len(texts) + np.arange(len(used))
        codes[:, columns] = position[codes[:, columns]]
        texts += found
    merged, words = merge_words(texts)
    return Table(merged[codes], words, table.lines, table.source, list(ROLES), fixed=True)


def _names(path: Path, convention: Convention, opened: Opener) -> dict[str, str]:
    names: dict[str, str] = {}
    with opened(path) as text:
        for number, line in enumerate(map(str.strip, text), 1):
            if entry := re.fullmatch(convention.entry, line):
                names[entry["id"]] = entry["name"]
            elif line and not (number == 1 and line.isdecimal()):
                raise InputError(f"{path}, line {number} is not a name and its id.")
    if len(set(names.values())) < len(names):
        raise InputError(f"{path} gives two ids one name. Move it away to read the ids as names.")
    return names
