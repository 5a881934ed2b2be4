"""What the paths from a query's anchor say about its candidates."""

import numpy as np

from kgc_pyg.compiled import compiled
from kgc_pyg.evidence.adjacency import Adjacency
from kgc_pyg.evidence.paths import Paths, walk
from kgc_pyg.evidence.rules import UNSEEN_CASES, PathRules, find

_LENGTHS = ("1", "2", "3", "4+")
PATH_FEATURES = (
    *("confidence 1", "confidence 2", "confidence 3", "confidence sum"),
    *("answered 1", "answered 2", "answered 3", "answered sum"),
    *("walk 1", "walk 2", "walk 3", "walk sum"),
    *(f"{kind} of length {n}" for kind in ("best", "paths", "walks") for n in _LENGTHS),
    *("rules", "bodies"),
)
_CONFIDENCE, _ANSWERED, _WALK, _BEST, _PATHS, _WALKS, _RULES, _BODIES = 0, 4, 8, 12, 16, 20, 24, 25
_COUNT = len(PATH_FEATURES)
NONE = -1  # pads a list of candidates


@compiled
def keep_best(row: np.ndarray, at: int, value: float) -> None:
    """Keeps the three largest values and the sum of all in `row[at:at + 4]`."""
    row[at + 2] = max(row[at + 2], min(row[at + 1], value))
    row[at + 1] = max(row[at + 1], min(row[at], value))
    row[at] = max(row[at], value)
    row[at + 3] += value


@compiled
def group_of(graph: Adjacency, entity: int, relation: int) -> int:
    """The group that answers a query, or -1."""
    return find(graph.relation, graph.first_group[entity], graph.first_group[entity + 1], relation)


@compiled
def _most_promising(
    reached: np.ndarray, promise: np.ndarray, best: np.ndarray, chosen: np.ndarray
) -> int:
    """Fills `chosen`, best first, and returns how many there are. A tie at the cut is left out."""
    count, cut = 0, 0.0
    for entity in reached:
        value = promise[entity]
        if value <= cut:
            continue
        if count == len(chosen):
            cut = min(value, best[count - 1])
            if value == cut:
                continue
            count -= 1
        place = count
        while place > 0 and best[place - 1] < value:
            best[place], chosen[place] = best[place - 1], chosen[place - 1]
            place -= 1
        best[place], chosen[place] = value, entity
        count += 1
    while count > 0 and best[count - 1] <= cut:
        count -= 1
    return count


@compiled
def path_features(
    graph: Adjacency,
    rules: PathRules,
    paths: Paths,
    anchors: np.ndarray,
    relations: np.ndarray,
    candidates: np.ndarray,
    start: int,
    stop: int,
) -> np.ndarray:
    """`[queries, candidates, PATH_FEATURES]`.

    The columns of `candidates` from `start` to below `stop` are filled here, with the new answers
    that the best rules reach. A candidate that is listed twice gets features in its first column.
    """
    num_nodes, width = len(graph.first_group), candidates.shape[1]
    out = np.zeros((len(anchors), width, _COUNT), np.float32)
    promise, reached = np.zeros(num_nodes, np.float32), np.empty(num_nodes, np.int64)
    column = np.zeros(num_nodes, np.int32)  # counted from 1
    visit, visits = np.zeros(num_nodes, np.int64), 0
    rule_of = np.empty(len(paths.body), np.int64)
    chance, hit = np.zeros(width, np.float32), np.empty(width, np.int64)
    best = np.empty(width, np.float32)
    bodies = 0
    for query in range(len(anchors)):
        anchor, relation, listed = anchors[query], relations[query], candidates[query]
        if query == 0 or anchor != anchors[query - 1]:
            bodies = walk(graph, anchor, rules.limits, paths)
        low, high = rules.first_rule[relation], rules.first_rule[relation + 1]
        for body in range(1, bodies):
            rule_of[body] = find(rules.body, low, high, paths.body[body])

        if start < stop:
            count = 0
            for body in range(1, bodies):
                rule = rule_of[body]
                if rule < 0:
                    continue
                sure = rules.support[rule] / (rules.answered_cases[rule] + UNSEEN_CASES)
                visits += 1
                for path in range(paths.first[body], paths.last[body]):
                    entity = paths.end[path]
                    if promise[entity] == 0:
                        reached[count] = entity
                        count += 1
                    promise[entity] += sure * sure * (visit[entity] != visits)
                    promise[entity] += 0.01 * rules.walk_confidence[rule] / paths.fan_out[path]
                    visit[entity] = visits
            for i in range(start):
                promise[listed[i]] = 0
            known = group_of(graph, anchor, relation)
            if known >= 0:
                for edge in range(graph.first_edge[known], graph.first_edge[known + 1]):
                    promise[graph.neighbor[edge]] = 0
            found = _most_promising(reached[:count], promise, best, listed[start:stop])
            for i in range(start + found, stop):
                listed[i] = NONE
            for i in range(count):
                promise[reached[i]] = 0

        for i in range(width - 1, -1, -1):
            column[listed[i]] = i + 1  # `NONE` lands on the spare last entry
        for body in range(1, bodies):
            hits, length = 0, min(paths.length[body], 4) - 1
            for path in range(paths.first[body], paths.last[body]):
                i = column[paths.end[path]] - 1
                if i >= 0:
                    if chance[i] == 0:
                        hit[hits] = i
                        hits += 1
                    chance[i] += 1 / paths.fan_out[path]
                    out[query, i, _PATHS + length] += 1
            rule = rule_of[body]
            for i in hit[:hits]:
                row = out[query, i]
                row[_WALKS + length] += chance[i]
                row[_BODIES] += 1
                if rule >= 0:
                    support = rules.support[rule]
                    answered = support / (rules.answered_cases[rule] + UNSEEN_CASES)
                    keep_best(row, _CONFIDENCE, support / (rules.cases[rule] + UNSEEN_CASES))
                    keep_best(row, _ANSWERED, answered)
                    keep_best(row, _WALK, np.float64(rules.walk_confidence[rule] * chance[i]))
                    row[_BEST + length] = max(row[_BEST + length], answered)
                    row[_RULES] += 1
                chance[i] = 0
        for i in range(width):
            column[listed[i]] = 0
    return out
