"""Rules with a constant, `r(x, c) ← r'(x, d)`, counted at query time from both ends.

From the anchor's end: those who share a fact with the anchor, its *peers*, have this candidate as
their answer. From the candidate's end: those who share a fact with the candidate are answers
already.
"""

import numpy as np

from kgc_pyg.compiled import compiled
from kgc_pyg.evidence.adjacency import Adjacency
from kgc_pyg.evidence.path_features import group_of, keep_best

CONSTANT_FEATURES = (
    *("peers 1", "peers 2", "peers 3", "peers sum", "peers rare", "peers against"),
    *("nearest peers", "nearest peer"),
    *("answers 1", "answers 2", "answers 3", "answers sum", "answers rare", "answers against"),
    "answers shared",
)
_PEERS, _NEAREST, _ANSWERS, _SHARED = 0, 6, 8, 14
_RARE, _AGAINST = 4, 5  # from `_PEERS` or `_ANSWERS`
SAMPLE = 200  # the most facts of one entity, and peers for one fact, that are looked at
_ANSWER_SAMPLE = 2000  # the most answers to one query that are
_UNSEEN = 3


@compiled
def sampled_edges(graph: Adjacency, entity: int) -> tuple[int, int, int]:
    """An entity's edges as the arguments of `range`, spaced evenly where it is a hub."""
    low = graph.first_edge[graph.first_group[entity]]
    high = graph.first_edge[graph.first_group[entity + 1]]
    return low, high, 1 + (high - low) // SAMPLE


@compiled
def _from_peers(
    graph: Adjacency,
    anchors: np.ndarray,
    relations: np.ndarray,
    listed: np.ndarray,
    out: np.ndarray,
) -> None:
    first_group, first_edge, neighbor = graph.first_group, graph.first_edge, graph.neighbor
    num_nodes, width = len(first_group), listed.shape[1]
    column = np.zeros(num_nodes, np.int32)  # counted from 1
    answers_of = np.zeros(num_nodes, np.int32)  # the group for the current relation, from 1
    likeness, peers = np.zeros(num_nodes, np.float32), np.empty(num_nodes, np.int64)
    support = np.zeros(width + 1, np.float32)
    first, last = 0, 0
    for query in range(len(anchors)):
        anchor, relation = anchors[query], relations[query]
        if query == 0 or relation != relations[query - 1]:
            for i in range(first, last):
                answers_of[graph.entity[graph.by_relation[i]]] = 0
            first, last = graph.first_of_relation[relation], graph.first_of_relation[relation + 1]
            for i in range(first, last):
                answers_of[graph.entity[graph.by_relation[i]]] = graph.by_relation[i] + 1
        for i in range(width - 1, -1, -1):
            column[listed[query, i]] = i + 1

        num_peers = 0
        low, high, step = sampled_edges(graph, anchor)
        for edge in range(low, high, step):
            group = graph.opposite[edge]
            size, cases = first_edge[group + 1] - first_edge[group], 0
            rarity = 1 / np.log(1.0 + size)
            for other in range(first_edge[group], first_edge[group + 1], 1 + size // SAMPLE):
                peer = neighbor[other]
                if answers_of[peer] == 0 or peer == anchor:
                    continue
                cases += 1
                if likeness[peer] == 0:
                    peers[num_peers] = peer
                    num_peers += 1
                likeness[peer] += rarity
                start, stop = first_edge[answers_of[peer] - 1], first_edge[answers_of[peer]]
                for answer in range(start, stop, 1 + (stop - start) // _ANSWER_SAMPLE):
                    support[column[neighbor[answer]]] += 1
            for i in range(width if cases else 0):
                if support[i + 1]:
                    confidence = support[i + 1] / (cases + _UNSEEN)
                    keep_best(out[query, i], _PEERS, confidence)
                    out[query, i, _PEERS + _RARE] += confidence * rarity * rarity
                    support[i + 1] = 0
                else:
                    out[query, i, _PEERS + _AGAINST] = max(out[query, i, _PEERS + _AGAINST], cases)

        # The peers vote, each by how much it has in common with the anchor.
        total = 1e-9
        for peer in peers[:num_peers]:
            degree = first_edge[first_group[peer + 1]] - first_edge[first_group[peer]]
            near = likeness[peer] ** 2 / (degree + 5)
            likeness[peer] = 0
            total += near * near
            start, stop = first_edge[answers_of[peer] - 1], first_edge[answers_of[peer]]
            for answer in range(start, stop, 1 + (stop - start) // _ANSWER_SAMPLE):
                i = column[neighbor[answer]] - 1
                if i >= 0:
                    out[query, i, _NEAREST] += near * near
                    nearest = max(out[query, i, _NEAREST + 1], near / (high - low + 5))
                    out[query, i, _NEAREST + 1] = nearest
        for i in range(width):
            out[query, i, _NEAREST] /= total
            column[listed[query, i]] = 0


@compiled
def _from_answers(
    graph: Adjacency,
    anchors: np.ndarray,
    relations: np.ndarray,
    listed: np.ndarray,
    out: np.ndarray,
) -> None:
    first_edge, opposite = graph.first_edge, graph.opposite
    support = np.zeros(len(graph.relation), np.float32)  # how many known answers each group has
    for query in range(len(anchors)):
        known = group_of(graph, anchors[query], relations[query])
        if known < 0:
            continue
        first, last = first_edge[known], first_edge[known + 1]
        stride = 1 + (last - first) // _ANSWER_SAMPLE
        for answer in range(first, last, stride):
            low, high, step = sampled_edges(graph, graph.neighbor[answer])
            for edge in range(low, high, step):
                support[opposite[edge]] += stride
        for i in range(listed.shape[1]):
            if listed[query, i] < 0:
                continue
            row = out[query, i]
            low, high, step = sampled_edges(graph, listed[query, i])
            for edge in range(low, high, step):
                group = opposite[edge]
                size = first_edge[group + 1] - first_edge[group]
                if support[group]:
                    keep_best(row, _ANSWERS, support[group] / (size + _UNSEEN))
                    row[_ANSWERS + _RARE] += support[group] / (last - first + 1) / np.log(1 + size)
                    row[_SHARED] += 1
                else:
                    row[_ANSWERS + _AGAINST] = max(row[_ANSWERS + _AGAINST], size)
        for answer in range(first, last, stride):
            low, high, step = sampled_edges(graph, graph.neighbor[answer])
            for edge in range(low, high, step):
                support[opposite[edge]] = 0


def constant_features(
    graph: Adjacency, anchors: np.ndarray, relations: np.ndarray, candidates: np.ndarray
) -> np.ndarray:
    """`[queries, candidates, CONSTANT_FEATURES]`. It is quickest with equal relations together."""
    out = np.zeros((*candidates.shape, len(CONSTANT_FEATURES)), np.float32)
    _from_peers(graph, anchors, relations, candidates, out)
    _from_answers(graph, anchors, relations, candidates, out)
    return out
