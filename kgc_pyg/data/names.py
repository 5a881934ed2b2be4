"""From names to ids."""

import unicodedata
from collections.abc import Iterable, Sequence
from functools import cached_property

import torch
from torch import Tensor

from kgc_pyg.errors import InputError, unknown


def canonical(name: object) -> str:
    """What makes two names the same: how they look, less the spaces round them."""
    return unicodedata.normalize("NFC", str(name).strip()).replace("\N{NO-BREAK SPACE}", " ")


def also_unknown(names: Sequence[object]) -> str:
    return f" Also unknown ({len(names):,}): {', '.join(map(repr, names))}." if names else ""


class Names:
    """Looks ids up by name or, failing that, by display label."""

    def __init__(self, kind: str, names: Sequence[str], labels: Sequence[str] | None = None):
        self.kind, self.names, self.labels = kind, names, labels or ()
        self.ids = {canonical(name): i for i, name in enumerate(names)}

    @cached_property
    def _labelled(self) -> dict[str, list[int]]:
        ids: dict[str, list[int]] = {}
        for i, label in enumerate(self.labels):
            ids.setdefault(canonical(label), []).append(i)
        return ids

    def __contains__(self, name: object) -> bool:
        return canonical(name) in self.ids

    def knows(self, name: object) -> bool:
        """Whether this is a name or a label."""
        return name in self or canonical(name) in self._labelled

    def unknown(self, name: object) -> InputError:
        return unknown(self.kind, name, [*self.names, *self._labelled])

    def id(self, name: object) -> int:
        key = canonical(name)
        if key in self.ids:
            return self.ids[key]
        matches = self._labelled.get(key, [])
        if not matches:
            raise self.unknown(name)
        if len(matches) > 1:
            owners = ", ".join(repr(self.names[i]) for i in matches)
            raise InputError(f"The label {name!r} belongs to {owners}. Use one of those names.")
        return matches[0]

    def index(self, names: Iterable[object]) -> Tensor:
        """The ids of some names. The error for unknown ones lists them all."""
        names = list(names)
        if missing := list(dict.fromkeys(name for name in names if not self.knows(name))):
            raise InputError(f"{self.unknown(missing[0])}{also_unknown(missing[1:])}")
        return torch.tensor([self.id(name) for name in names], dtype=torch.long)

    def distinct(self, names: str | Iterable[object]) -> Tensor:
        """The sorted ids of one name or of several."""
        return self.index([names] if isinstance(names, str) else names).unique()
