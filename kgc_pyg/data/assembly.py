"""From numbered triples to a `KnowledgeGraph`: each kept once, and split if they come unsplit."""

import logging
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from kgc_pyg.data.draws import stable_numbers
from kgc_pyg.data.graph import SPLITS, KnowledgeGraph
from kgc_pyg.data.keys import pack
from kgc_pyg.data.known import check_size
from kgc_pyg.data.mirrors import mirrored_relations
from kgc_pyg.data.split import hold_out
from kgc_pyg.errors import InputError

_LEFT_OUT = {
    "duplicates": "Repeated triples, counted once: %d.",
    "leaks": "Leaks (held-out triples that an earlier split has too), kept only there: %d.",
    "literals": "Statements whose object is a literal, left out: %d.",
    "incomplete": "Rows that lack a head, relation or tail, left out: %d.",
    "contradictions": "Triples marked both true and false, left out: %d.",
    "unknown_false": "False rows with a name that no fact has, left out: %d.",
}
logger = logging.getLogger("kgc_pyg")


@dataclass
class Parts:
    """What a reader found.

    Attributes:
        splits, false: `[n, 3]` ids of the facts and of the false triples, by split.
        attributes: Further attributes of the graph.
    """

    splits: dict[str, Tensor]
    entities: list[str]
    relations: list[str]
    attributes: dict[str, Any] = field(default_factory=dict)
    false: dict[str, Tensor] = field(default_factory=dict)
    left_out: Counter[str] = field(default_factory=Counter)
    reading: dict[str, Any] = field(default_factory=dict)

    def keys(self, rows: Tensor) -> pd.Index:
        return pd.Index(pack([*rows.numpy().T], (len(self.relations), len(self.entities))))


def assemble(parts: Parts, holdout: float, seed: int) -> KnowledgeGraph:
    entities, relations = parts.entities, parts.relations
    check_size(len(entities), len(relations))
    parts.left_out.update(duplicates=0, leaks=0, literals=0)
    splits, false = _distinct(parts, parts.splits), _distinct(parts, parts.false)
    if false:
        both = parts.keys(torch.cat([*false.values()]))
        both = both[both.isin(parts.keys(torch.cat([*splits.values()])))]
        parts.left_out["contradictions"] = len(both)
        splits, false = (
            {split: rows[~parts.keys(rows).isin(both)] for split, rows in group.items()}
            for group in (splits, false)
        )
    if not len(splits.get("train", ())):
        raise InputError("The graph has no training triples.")
    for kind, note in _LEFT_OUT.items():
        if parts.left_out[kind]:
            logger.warning(note, parts.left_out[kind])

    head, relation, tail = splits["train"][0].tolist()
    reading = {
        **parts.reading,
        "first_triple": [entities[head], relations[relation], entities[tail]],
        "split": {"kind": "given"},
    }
    if len(splits) == 1:
        splits, report = _split(splits["train"], parts, holdout, seed)
        reading |= report
    if false:
        reading["false_triples"] = sum(map(len, false.values()))
        parts.attributes |= _negatives(false, parts, seed)
    return KnowledgeGraph.from_triples(
        splits,
        entities,
        relations,
        left_out=dict(parts.left_out),
        reading=reading,
        **parts.attributes,
    )


def _distinct(parts: Parts, splits: dict[str, Tensor]) -> dict[str, Tensor]:
    """Keeps each triple's first occurrence, in the order train, valid, test."""
    seen = np.zeros(0, dtype=np.int64)
    kept = {}
    for split in (name for name in SPLITS if name in splits):
        keys = parts.keys(splits[split])
        ordered = np.sort(keys)  # quicker than hashing, so only the repeats are hashed
        repeated = keys.isin(ordered[1:][ordered[1:] == ordered[:-1]])
        repeated[repeated] = keys[repeated].duplicated()
        leaked = keys.isin(seen) & ~repeated
        parts.left_out.update(duplicates=int(repeated.sum()), leaks=int(leaked.sum()))
        kept[split] = splits[split][torch.from_numpy(~(repeated | leaked))]
        seen = np.concatenate([seen, keys])
    return kept


def _split(
    rows: Tensor, parts: Parts, holdout: float, seed: int
) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """The three splits, and what `graph.reading` says about them."""
    names = parts.relations
    mirrors = mirrored_relations(rows) if holdout else []
    splits = hold_out(rows, stable_numbers(rows, parts.entities, names, seed, mirrors), holdout)
    held = set(torch.cat([splits["valid"], splits["test"]])[:, 1].tolist())
    pairs = {(frozenset(mirror[:2]), mirror.reverse): mirror for mirror in reversed(mirrors)}
    return splits, {
        "split": {"kind": "made", "holdout": float(holdout), "seed": int(seed)},
        "mirrors": [
            {**mirror._asdict(), "relation": names[mirror.relation], "other": names[mirror.other]}
            for mirror in sorted(pairs.values())
        ],
        "not_held_out": [name for i, name in enumerate(names) if i not in held],
    }


def _negatives(false: dict[str, Tensor], parts: Parts, seed: int) -> dict[str, Tensor]:
    """False triples stay in their held-out split. Those of `train` go half to each."""
    rows = false.get("train", torch.zeros(0, 3, dtype=torch.long))
    low = stable_numbers(rows, parts.entities, parts.relations, seed) < 0.5
    halves = {"valid": rows[low], "test": rows[~low]}
    return {
        f"{split}_negatives": torch.cat([false.get(split, half[:0]), half])
        for split, half in halves.items()
    }
