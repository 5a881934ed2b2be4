"""Relations that mirror or repeat one another, so that one fact gives another away."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from kgc_pyg.data.keys import pack, unpack

MIN_SHARE = 0.8
MIN_FACTS = 5
# Comparing the facts of two entities is quadratic, so pairs with more than this are passed over.
_MAX_FACTS_OF_A_PAIR = 64


class Mirror(NamedTuple):
    """`share` of the facts `(a, relation, b)` come with `(a, other, b)`, or with `(b, other, a)`
    if `reverse` is set. A symmetric relation is its own `other`."""

    relation: int
    other: int
    reverse: bool
    share: float


class _Neighbours(NamedTuple):
    """Facts between the same two entities: every ordered pair of them, by row."""

    first: np.ndarray
    second: np.ndarray
    kind: np.ndarray  # the two relations, and whether they point opposite ways, as one key
    compared: np.ndarray  # how many facts of each relation took part


def _neighbours(rows: np.ndarray, num_relations: int) -> _Neighbours:
    head, relation, tail = rows.T
    pair = pack((np.minimum(head, tail), np.maximum(head, tail)), (int(rows.max(initial=0)) + 1,))
    group = pd.factorize(pair)[0]
    size = np.bincount(group)[group]
    compared = (head != tail) & (size <= _MAX_FACTS_OF_A_PAIR)
    order = np.flatnonzero(compared & (size > 1))
    order = order[np.argsort(group[order], kind="stable")]
    ordered = np.append(group[order], -1)
    ones, others = [order[:0]], [order[:0]]
    start, step = np.arange(len(order)), 1
    while len(start := start[ordered[start] == ordered[start + step]]):
        ones.append(order[start])
        others.append(order[start + step])
        step += 1
    first, second = np.concatenate(ones + others), np.concatenate(others + ones)
    columns = relation[first], relation[second], head[first] != head[second]
    counts = np.bincount(relation[compared], minlength=num_relations)
    return _Neighbours(first, second, pack(columns, (num_relations, 2)), counts)


def mirrored_relations(triples: Tensor) -> list[Mirror]:
    """The relations of distinct `[n, 3]` triples that nearly always mirror or repeat another."""
    rows = triples.cpu().numpy()
    size = int(rows[:, 1].max(initial=0)) + 1
    found = _neighbours(rows, size)
    kinds, counts = np.unique(found.kind, return_counts=True)
    relation, other, reverse = unpack(kinds, (size, 2))
    share = counts / found.compared[relation]
    keep = (share >= MIN_SHARE) & (counts >= MIN_FACTS)
    columns = relation[keep], other[keep], reverse[keep] == 1, share[keep]
    return [Mirror(*values) for values in zip(*(column.tolist() for column in columns))]


def counterparts(rows: np.ndarray, mirrors: list[Mirror]) -> tuple[np.ndarray, np.ndarray]:
    """The rows of each fact of a mirror's `relation`, and of its counterpart in `other`."""
    relation, other, reverse = np.array([m[:3] for m in mirrors], dtype=np.int64).reshape(-1, 3).T
    involved = np.flatnonzero(np.isin(rows[:, 1], np.union1d(relation, other)))
    size = int(max(relation.max(initial=0), other.max(initial=0))) + 1
    found = _neighbours(rows[involved], size)
    linked = np.isin(found.kind, pack((relation, other, reverse), (size, 2)))
    return involved[found.first[linked]], involved[found.second[linked]]


def with_counterpart(asked: Tensor, facts: Tensor, mirrors: list[Mirror]) -> Tensor:
    """Which of the `asked` triples have a mirror or a repeat among `facts`."""
    first, second = counterparts(torch.cat([asked, facts]).cpu().numpy(), mirrors)
    low, high = np.minimum(first, second), np.maximum(first, second)
    return torch.from_numpy(np.isin(np.arange(len(asked)), low[high >= len(asked)]))
