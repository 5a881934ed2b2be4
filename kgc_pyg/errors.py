"""The error for a mistake that the caller can mend."""

import difflib
import heapq
import re
from collections.abc import Collection
from pathlib import Path

_COMPARED_NAMES = 2000


class InputError(ValueError):
    """Bad input. The message names the cause, and the command line prints it with no traceback."""


def nearest(name: object, names: Collection[str]) -> list[str]:
    """Up to three of `names` that may have been meant, the likeliest first."""
    text = str(name).casefold()
    # difflib is slow, so a large vocabulary is first cut to the names that share most trigrams.
    grams = {text[i : i + 3] for i in range(min(max(len(text) - 2, 1), 24))}
    near = heapq.nlargest(
        _COMPARED_NAMES,
        names,
        key=lambda other: (sum(map(other.casefold().__contains__, grams)), -len(other)),
    )
    folded = {other.casefold(): other for other in near}
    literal = re.escape(text)
    qualified = re.compile(rf"(.*[/#:])?{literal}([ _]?\(.*\)|,.*)?")  # "Chicago (city)"
    whole_word = re.compile(rf"(?<![^\W_]){literal}(?![^\W_])")
    matches = [
        *filter(qualified.fullmatch, folded),
        *difflib.get_close_matches(text, folded, 3, 0.85),
        *filter(whole_word.search, folded),
        *difflib.get_close_matches(text, folded, 3, 0.5),
    ]
    return [folded[match] for match in dict.fromkeys(matches)][:3]


def unknown(kind: str, name: object, names: Collection[str]) -> InputError:
    """The error for a `name` that is not among `names`, with the nearest ones."""
    hint = ""
    if close := nearest(name, names):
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
