"""Walking the paths from one entity, within a budget of work."""

import math
from typing import NamedTuple

import numpy as np

from kgc_pyg.compiled import compiled
from kgc_pyg.evidence.adjacency import Adjacency

MAX_PATHS = 2**20  # from one entity. Past that, the longest are left out.
_MAX_STEPS = 6  # `walk` remembers this many entities
_FAN_OUTS = (math.inf, 30_000, 10_000, 3000, 1000, 400, 200, 100, 50, 25, 12, 6)
_TRIAL_ANCHORS = 128
_SMALL_GRAPH = 2000  # facts, up to which a length is walked whole or not at all
# The mean number of paths from an entity that may have two steps, and each greater length.
_TWO_STEP_PATHS = 80_000
_LONGER_PATHS = 4500
_DENSE = 700  # paths of up to two steps, past which longer ones add less and less


class Paths(NamedTuple):
    """Room for the paths from one entity, which `walk` fills.

    A *body* is a path's sequence of directed relations, held as the digits of one number: see
    `body_steps`. Paths with the same body lie side by side. Path 0 and body 0 have no step.

    Attributes:
        end, parent: `[paths]`, the last entity, and the path that is one step shorter.
        fan_out: `[paths]`, the product over the steps of the number of entities to choose from.
        body, length, first, last: `[bodies]`. Its paths are those from `first` to below `last`.
        step_path, step_group: Scratch space.
    """

    end: np.ndarray
    parent: np.ndarray
    fan_out: np.ndarray
    body: np.ndarray
    length: np.ndarray
    first: np.ndarray
    last: np.ndarray
    step_path: np.ndarray
    step_group: np.ndarray

    @classmethod
    def empty(cls, size: int = MAX_PATHS) -> Paths:
        kinds = np.int32, np.int32, np.float32, np.int64, *[np.int32] * 5
        return cls(*(np.empty(size, dtype=kind) for kind in kinds))

    def entities(self, path: int) -> list[int]:
        """The entities along a path, from its start."""
        return [*(self.entities(self.parent[path]) if path else []), int(self.end[path])]


def body_steps(body: int, num_directed: int) -> list[int]:
    """The directed relations of a body, in order."""
    steps = []
    while body:
        body, digit = divmod(int(body), num_directed + 1)
        steps.append(digit - 1)
    return steps[::-1]


@compiled
def walk(graph: Adjacency, start: int, limits: np.ndarray, paths: Paths) -> int:
    """Lists the paths that repeat no entity, shortest first, and returns the number of bodies.

    A path of n steps is left out if its fan-out passes `limits[n - 1]`.
    """
    end, parent, fan_out, body, length, first, last, step_path, step_group = paths
    relation_of = graph.relation
    first_group, first_edge, neighbor = graph.first_group, graph.first_edge, graph.neighbor
    num_directed = len(graph.first_of_relation) - 1
    end[0], parent[0], fan_out[0] = start, 0, 1
    body[0], length[0], first[0], last[0] = 0, 0, 0, 1
    room = np.zeros(num_directed, np.int64)
    child = np.empty(num_directed, np.int64)
    relations = np.empty(num_directed + 1, np.int64)
    num_paths, num_bodies, current = 1, 1, 0
    while current < num_bodies and length[current] < len(limits):
        limit = limits[length[current]]
        # First list the next steps and the room that each relation needs, and then take them.
        count, steps = 0, 0
        for path in range(first[current], last[current]):
            widest = limit / fan_out[path]
            low, high = first_group[end[path]], first_group[end[path] + 1]
            if widest < 1 or steps + high - low >= len(end):
                continue
            for group in range(low, high):
                size = first_edge[group + 1] - first_edge[group]
                # With no branch, which a processor would often guess wrongly.
                taken, relation = size <= widest, relation_of[group]
                step_path[steps], step_group[steps], relations[count] = path, group, relation
                steps += taken
                count += taken & (room[relation] == 0)
                room[relation] += size * taken
        for i in range(count):
            relation = relations[i]
            child[relation] = -1
            if num_paths + room[relation] <= len(end):
                child[relation] = num_bodies
                body[num_bodies] = body[current] * (num_directed + 1) + relation + 1
                length[num_bodies] = length[current] + 1
                first[num_bodies] = last[num_bodies] = num_paths
                num_bodies += 1
                num_paths += room[relation]
            room[relation] = 0
        for step in range(steps):
            path, group = step_path[step], step_group[step]
            longer = child[relation_of[group]]
            if longer < 0:
                continue
            # The entities so far. Path 0 is its own parent, so a short path repeats its start.
            p1 = parent[path]
            p2 = parent[p1]
            p3 = parent[p2]
            a, b, c, d, e = end[path], end[p1], end[p2], end[p3], end[parent[p3]]
            place, low, high = last[longer], first_edge[group], first_edge[group + 1]
            wider = fan_out[path] * (high - low)
            for edge in range(low, high):
                x = neighbor[edge]
                end[place], parent[place], fan_out[place] = x, path, wider
                place += (x != a) & (x != b) & (x != c) & (x != d) & (x != e) & (x != start)
            last[longer] = place
        current += 1
    return num_bodies


def choose_limits(graph: Adjacency, effort: float = 1.0) -> tuple[np.ndarray, float]:
    """The largest fan-out for each length that the budget allows, and the mean paths walked.

    A thin graph thus gets longer paths than a dense one, and crosses a hub only if that is cheap.
    """
    linked = np.flatnonzero(graph.degrees())
    random = np.random.default_rng(0)
    # Mining starts from every entity alike, and queries more often from those with many facts.
    anchors = np.concatenate(
        [random.choice(x, _TRIAL_ANCHORS // 2) for x in (linked, graph.neighbor)]
    )
    small = len(graph.neighbor) <= 2 * _SMALL_GRAPH
    # A body and a relation must fit in one 63-bit number.
    longest = min(int(62 / math.log2(graph.num_directed + 1)) - 1, _MAX_STEPS)
    paths, limits = Paths.empty(), [math.inf]
    total = len(graph.neighbor) / max(len(linked), 1)

    def cost(trial: list[float], budget: float) -> float:
        count = 0
        for anchor in anchors:
            bodies = walk(graph, anchor, np.array(trial), paths)
            sizes = paths.last[:bodies] - paths.first[:bodies]
            count += sizes[paths.length[:bodies] == len(trial)].sum()
            if count > budget * len(anchors):
                return math.inf
        return count / max(len(anchors), 1)

    budget = float(_TWO_STEP_PATHS)
    while len(limits) < longest:
        for limit in (x for x in _FAN_OUTS[: 1 if small else None] if x <= limits[-1]):
            if (added := cost([*limits, limit], budget)) <= budget:
                break
        if added > budget or (not added and len(limits) > 1):
            break
        limits.append(limit)
        total += added
        if len(limits) == 2:
            budget = effort * _LONGER_PATHS * min(_DENSE / total, 1)
    return np.array(limits), total
