"""Path rules, `r(x, y) ← r₁(x, z), r₂(z, y), …`, and counting how often each holds."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from kgc_pyg.compiled import compiled, in_threads
from kgc_pyg.data.keys import unpack
from kgc_pyg.evidence.adjacency import Adjacency
from kgc_pyg.evidence.paths import Paths, choose_limits, walk
from kgc_pyg.evidence.team import in_processes

MIN_SUPPORT = 2
#: Added to a rule's cases, so that two out of two count for less than ninety out of a hundred.
UNSEEN_CASES = 5
MAX_RULES = 2_000_000
_MINED_PATHS = 6 * 10**8
_ANCHORS_AT_ONCE = 512


class PathRules(NamedTuple):
    """Rules sorted by the directed relation that they conclude, and then by body.

    Attributes:
        limits: The fan-outs within which paths are walked. See `walk`.
        first_rule: `[directed relations + 1]`, where each relation's rules start.
        body: See `Paths`.
        cases: The distinct pairs of entities that the body links.
        support: The cases for which the conclusion is a fact.
        answered_cases: The cases whose first entity has the relation at all.
        walk_confidence: The chance that a random walk along the body ends at an answer, from an
            entity that has the relation.
        anchor_share: `[1]`, the share of the entities that the counts start from.
    """

    limits: np.ndarray
    first_rule: np.ndarray
    body: np.ndarray
    cases: np.ndarray
    support: np.ndarray
    answered_cases: np.ndarray
    walk_confidence: np.ndarray
    anchor_share: np.ndarray


def confidence(support: Any, cases: Any) -> Any:
    return support / (cases + UNSEEN_CASES)


@compiled
def find(ordered: np.ndarray, low: int, high: int, value: int) -> int:
    """The position of `value` in `ordered[low:high]`, or -1."""
    size = high - low
    while size > 1:
        half = size // 2
        low += half * (ordered[low + half] <= value)
        size -= half
    return low if size == 1 and ordered[low] == value else -1


@compiled
def _supported(
    graph: Adjacency, anchors: np.ndarray, limits: np.ndarray, paths: Paths
) -> tuple[np.ndarray, np.ndarray]:
    """The rule that each fact of the anchors supports, for each body that links its two ends.

    Returns the rules as keys of body and relation, and the chance of that walk for each.
    """
    num_directed = len(graph.first_of_relation) - 1
    linked = np.zeros(len(graph.first_group), np.bool_)
    chance = np.zeros(len(graph.first_group), np.float32)
    keys, chances, count = np.empty(1024, np.int64), np.empty(1024, np.float32), 0
    # For each neighbour, a chain of the anchor's edges to it.
    latest = np.zeros(len(graph.first_group), np.int64)
    for anchor in anchors:
        groups = graph.first_group[anchor], graph.first_group[anchor + 1]
        low, high = graph.first_edge[groups[0]], graph.first_edge[groups[1]]
        earlier, relation = np.empty(high - low, np.int64), np.empty(high - low, np.int64)
        for group in range(groups[0], groups[1]):
            for edge in range(graph.first_edge[group], graph.first_edge[group + 1]):
                other = graph.neighbor[edge]
                earlier[edge - low] = latest[other] if linked[other] else -1
                relation[edge - low] = graph.relation[group]
                latest[other], linked[other] = edge - low, True
        for body in range(1, walk(graph, anchor, limits, paths)):
            hits = 0
            for path in range(paths.first[body], paths.last[body]):
                if linked[paths.end[path]]:
                    chance[paths.end[path]] += 1 / paths.fan_out[path]
                    hits += 1
            if hits == 0:
                continue
            if count + high - low > len(keys):
                keys = np.concatenate((keys, np.empty(count + high - low, np.int64)))
                chances = np.concatenate((chances, np.empty(count + high - low, np.float32)))
            for path in range(paths.first[body], paths.last[body]):
                other = paths.end[path]
                if linked[other] and chance[other] > 0:
                    edge = latest[other]
                    while edge >= 0:
                        if paths.body[body] != relation[edge] + 1:  # no fact supports itself
                            keys[count] = paths.body[body] * num_directed + relation[edge]
                            chances[count] = chance[other]
                            count += 1
                        edge = earlier[edge]
                    chance[other] = 0
        for edge in range(low, high):
            linked[graph.neighbor[edge]] = False
    return keys[:count], chances[:count]


@compiled
def _count_cases(
    graph: Adjacency,
    anchors: np.ndarray,
    limits: np.ndarray,
    paths: Paths,
    bodies: np.ndarray,
    first_rule: np.ndarray,
    head: np.ndarray,
) -> np.ndarray:
    """`[3, rules]`: cases, answered cases, and the anchors of those. Rules are sorted by body."""
    counts = np.zeros((3, len(head)), np.int64)
    has = np.zeros(len(graph.first_of_relation), np.int64)
    visit, visits = np.zeros(len(graph.first_group), np.int64), 0
    for anchor in anchors:
        for group in range(graph.first_group[anchor], graph.first_group[anchor + 1]):
            has[graph.relation[group]] = 1
        for body in range(1, walk(graph, anchor, limits, paths)):
            if paths.first[body] == paths.last[body]:
                continue
            place = find(bodies, np.int64(0), len(bodies), paths.body[body])
            if place < 0:
                continue
            ends = 0
            visits += 1
            for path in range(paths.first[body], paths.last[body]):
                ends += visit[paths.end[path]] != visits
                visit[paths.end[path]] = visits
            for rule in range(first_rule[place], first_rule[place + 1]):
                counts[0, rule] += ends
                counts[1, rule] += ends * has[head[rule]]
                counts[2, rule] += has[head[rule]]
        for group in range(graph.first_group[anchor], graph.first_group[anchor + 1]):
            has[graph.relation[group]] = 0
    return counts


def _totals(keys: np.ndarray, *values: np.ndarray) -> tuple[np.ndarray, ...]:
    """The distinct keys, sorted, and the sum of each array of values for each."""
    place, distinct = pd.factorize(keys)
    order = distinct.argsort()
    return distinct[order], *(np.bincount(place, x, len(order))[order] for x in values)


def _support(graph: Adjacency, anchors: np.ndarray, limits: np.ndarray) -> tuple[np.ndarray, ...]:
    def count(part: slice) -> tuple[np.ndarray, ...]:
        keys, chances = _supported(graph, anchors[part], limits, Paths.empty())
        return _totals(keys, np.ones(len(keys)), chances)

    return tuple(map(np.concatenate, zip(*in_threads(count, len(anchors), _ANCHORS_AT_ONCE))))


def _cases(graph: Adjacency, anchors: np.ndarray, rules: tuple[np.ndarray, ...]) -> np.ndarray:
    def count(part: slice) -> np.ndarray:
        return _count_cases(graph, anchors[part], rules[0], Paths.empty(), *rules[1:])

    return np.sum(in_threads(count, len(anchors), max(len(anchors) // 8, _ANCHORS_AT_ONCE)), axis=0)


def mine(graph: Adjacency, effort: float = 1.0, limits: np.ndarray | None = None) -> PathRules:
    """Counts every rule with enough support. On a large graph, a sample of entities stands for all.

    Args:
        effort: Scales the budget of work.
        limits: The largest fan-out for each length. By default they follow from the budget.
    """
    anchors, share = np.flatnonzero(graph.degrees()), 1.0
    if limits is None:
        limits, mean_paths = choose_limits(graph, effort)
        share = min(effort * _MINED_PATHS / max(mean_paths * len(anchors), 1), 1.0)
        anchors = np.random.default_rng(0).permutation(anchors)[: round(share * len(anchors))]

    parts = in_processes(partial(_support, limits=limits), graph, anchors)
    keys, support, chances = _totals(*map(np.concatenate, zip(*parts)))
    least = np.sort(support)[-MAX_RULES] + 1 if len(keys) > MAX_RULES else 0
    keys, support, chances = (
        x[support >= max(least, MIN_SUPPORT)] for x in (keys, support, chances)
    )
    body, head = unpack(keys, [graph.num_directed])
    bodies, first_rule = np.unique(body, return_index=True)
    first_rule = np.append(first_rule, len(body))
    cases = partial(_cases, rules=(limits, bodies, first_rule, head))
    counts = np.sum(in_processes(cases, graph, anchors), axis=0)
    order = head.argsort(kind="stable")
    return PathRules(
        limits=limits,
        first_rule=np.searchsorted(head[order], np.arange(graph.num_directed + 1)),
        body=body[order],
        cases=counts[0, order],
        support=support[order].astype(np.int64),
        answered_cases=counts[1, order],
        walk_confidence=(chances / (counts[2] + UNSEEN_CASES))[order].astype(np.float32),
        anchor_share=np.array([share]),
    )
