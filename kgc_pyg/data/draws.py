"""A random number for each fact, which follows from its names and not from its place in a file."""

import itertools
from collections.abc import Sequence

import numpy as np
import pandas as pd
import torch
import xxhash
from torch import Tensor

from kgc_pyg.data.mirrors import Mirror, counterparts, mirrored_relations
from kgc_pyg.data.names import canonical


def stable_numbers(
    triples: Tensor,
    entity_names: Sequence[str],
    relation_names: Sequence[str],
    seed: int = 0,
    mirrors: list[Mirror] | None = None,
) -> Tensor:
    """A number in [0, 1) for each of distinct `[n, 3]` triples, equal for facts that go together.

    Args:
        seed: Different seeds give independent numbers.
        mirrors: The relations whose facts go together. By default, those of these triples.
    """
    rows = triples.cpu().numpy()
    mirrors = mirrored_relations(triples) if mirrors is None else mirrors
    entities, relations = _hashes(entity_names, seed), _hashes(relation_names, seed)
    head, tail = entities[rows[:, 0]], entities[rows[:, 2]]

    # Relations that imply each other are hashed as one. So a fact's number does not depend on
    # whether its own counterpart is there. A fact is read from its end with the lower hash.
    shared = _shared_hashes(relations, mirrors)
    forward, backward = shared[rows[:, 1]], shared[rows[:, 1] + len(relations)]
    loop = np.minimum(forward, backward)
    relation = np.where(head == tail, loop, np.where(head < tail, forward, backward))
    bits = _mix(_mix(np.minimum(head, tail) ^ relation) + np.maximum(head, tail))

    # A relation that lies within a wider one takes that one's numbers, and leaves them as they are.
    narrow, wide = counterparts(rows, _one_way(mirrors))
    if len(narrow):
        group, drawn = pd.factorize(bits)
        is_narrow, name = np.zeros(len(drawn), dtype=bool), np.zeros_like(drawn)
        is_narrow[group[narrow]], name[group] = True, relation
        linked, links = np.unique(group[np.stack([narrow, wide])], return_inverse=True)
        order = np.lexsort((name[linked], is_narrow[linked]))
        drawn[linked] = drawn[linked[_leaders(order, *links.reshape(2, -1))]]
        bits = drawn[group]
    return torch.from_numpy((bits >> np.uint64(11)) / 2.0**53)


def _hashes(names: Sequence[str], seed: int) -> np.ndarray:
    seed = int(seed) % 2**64
    texts = (canonical(name).encode("utf-8", "surrogatepass") for name in names)
    return np.fromiter(map(xxhash.xxh64_intdigest, texts, itertools.repeat(seed)), np.uint64)


def _mix(bits: np.ndarray) -> np.ndarray:
    """SplitMix64's finaliser: each bit of the result depends on every bit given."""
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return bits ^ bits >> np.uint64(31)


def _one_way(mirrors: list[Mirror]) -> list[Mirror]:
    found = {mirror[:3] for mirror in mirrors}
    return [m for m in mirrors if (m.other, m.relation, m.reverse) not in found]


def _shared_hashes(relations: np.ndarray, mirrors: list[Mirror]) -> np.ndarray:
    """A hash for each relation and then each inverse, equal for those that imply each other."""
    size = len(relations)
    hashes = np.concatenate([relations, _mix(relations)])
    mutual = set(mirrors) - set(_one_way(mirrors))
    links = [
        (m.relation + size * inverse, m.other + size * (inverse ^ m.reverse))
        for m in mutual
        for inverse in (False, True)
    ]
    first, second = np.array(links, dtype=np.int64).reshape(-1, 2).T
    return hashes[_leaders(hashes.argsort(), first, second)]


def _leaders(order: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """For each item, the earliest in `order` of those that the links connect it to."""
    rank = order.argsort()
    while (rank[first] != rank[second]).any():
        np.minimum.at(rank, first, rank[second])
        np.minimum.at(rank, second, rank[first])
    return order[rank]
