"""What a column's cells look like."""

import re

import numpy as np

from kgc_pyg.data.readers.headers import plain
from kgc_pyg.data.readers.table import Table

WHOLE = r"[-+]?\d+"
FRACTION = r"[-+]?\d*[.,]\d+([eE][-+]?\d+)?"
NUMBER = rf"{WHOLE}|{FRACTION}"
DATE = r"(?:.*\W)?(1\d|20)\d\d(?:\W.*)?|\d\d?[./]\d\d?[./]\d\d"
_TRUE = {"1", "1.0", "+1", "true", "t", "yes", "y", "pos", "positive", "wahr", "vrai"}
_FALSE = {"0", "0.0", "-1", "-1.0", "false", "f", "no", "n", "neg", "negative", "falsch", "faux"}


def mostly(table: Table, column: int, pattern: str, share: float = 0.5) -> bool:
    """Whether more than `share` of a sample of the column's filled cells match."""
    texts = table.sample().texts(column)
    return sum(bool(re.fullmatch(pattern, text[:100])) for text in texts) > share * len(texts)


def mostly_filled(table: Table, column: int) -> bool:
    return 2 * int(np.count_nonzero(table.codes[:, column])) > len(table.codes)


def is_text(table: Table, column: int) -> bool:
    return mostly_filled(table, column) and not mostly(table, column, f"{NUMBER}|{DATE}")


def is_index(table: Table, column: int) -> bool:
    """Whether the column numbers the rows, as pandas and R do, under no name or an idle one."""
    header = table.header or []
    name = plain(header[column]) if column < len(header) else ""
    return (
        column == 0
        and bool(re.fullmatch(r"|unnamed\d+|index|row|no|nr", name))
        and mostly(table, column, WHOLE, 0.99)
        and len(table.distinct(column)) == len(table.codes)
    )


def false_values(table: Table, column: int) -> list[str] | None:
    """If the column says whether each row is true, the values that it has for false."""
    codes = table.distinct(column)
    # `known` is a column of this package's own answers, and says nothing about truth.
    if not 0 < len(codes) <= 8 or is_index(table, column) or table.name(column) == "known":
        return None
    counts = dict(zip(table.words[codes], np.bincount(table.codes[:, column])[codes]))
    if denied := [word for word in counts if word.casefold() == "not"]:
        return denied
    judged = sum(count for word, count in counts.items() if word.casefold() in _TRUE | _FALSE)
    others = [word for word in counts if word.casefold() not in _TRUE | _FALSE]
    if 2 * judged <= sum(counts.values()) or any(re.fullmatch(NUMBER, word) for word in others):
        return None
    negation = re.search("negat|false|^(is)?not$|wrong", plain(table.name(column)))
    return [word for word in counts if word.casefold() in (_TRUE if negation else _FALSE)]
