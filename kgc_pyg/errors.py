"""The error for a mistake that the caller can mend."""

import difflib
import heapq
from collections.abc import Collection
from pathlib import Path

_COMPARED_NAMES = 2000


class InputError(ValueError):
    """Bad input. The message names the cause, and the command line prints it with no traceback."""


def unknown(kind: str, name: object, names: Collection[str]) -> InputError:
    """The error for a `name` that is not among `names`, with the nearest ones."""
    text = str(name).casefold()
    # difflib is slow, so a large vocabulary is first cut to the names that share most trigrams.
    grams = {text[i : i + 3] for i in range(min(max(len(text) - 2, 1), 24))}
    near = heapq.nlargest(
        _COMPARED_NAMES, names, key=lambda other: sum(map(other.casefold().__contains__, grams))
    )
    folded = {other.casefold(): other for other in near}
    close = [folded[match] for match in difflib.get_close_matches(text, folded, 3, 0.5)]
    hint = ""
    if close:
        hint = f" Nearest: {', '.join(map(repr, close))}."
    elif 0 < len(names) <= 40:
        hint = f" Choose from: {', '.join(map(repr, names))}."
    return InputError(f"Unknown {kind} {name!r}.{hint}")


def check_choice(kind: str, name: object, names: Collection[str]) -> None:
    if name not in names:
        raise unknown(kind, name, names)


def check_free(path: Path, overwrite: bool) -> None:
    if path.exists() and not overwrite:
        raise InputError(f"{path} exists. Replace it with --overwrite.")
