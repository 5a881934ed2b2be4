"""The rules behind an answer, the facts that they stand on, and what speaks against it."""

import heapq
import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from kgc_pyg.compiled import compiled
from kgc_pyg.evidence.adjacency import Adjacency
from kgc_pyg.evidence.constant_features import sampled_edges
from kgc_pyg.evidence.path_features import group_of
from kgc_pyg.evidence.paths import Paths, body_steps, walk
from kgc_pyg.evidence.patterns import Patterns
from kgc_pyg.evidence.roles import SELDOM_TWO
from kgc_pyg.evidence.rules import MIN_SUPPORT, confidence
from kgc_pyg.evidence.wording import Wording

MIN_CONFIDENCE = 0.01
_MOST_FACTS = 5
_FURTHER_STEP = 0.6


@dataclass
class Reason:
    """Attributes:
    rule: As text.
    support, cases: The rule holds in `support` of its `cases`.
    facts: The `[head, relation, tail]` facts that it stands on here.
    """

    rule: str
    support: int = 0
    cases: int = 0
    confidence: float = 0.0
    facts: list[list[str]] = field(default_factory=list)
    kind: Literal["path", "constant", "against", "none"] = "none"


def _reason(kind: str, rule: str, support: int, cases: int, facts: list[list[str]]) -> Reason:
    counts = int(support), int(cases), float(confidence(support, cases))
    return Reason(rule, *counts, facts, kind)  # type: ignore[arg-type]


@compiled
def _constant_counts(graph: Adjacency, entity: int, relation: int, answer: int) -> np.ndarray:
    """For each fact that the features look at: its group of peers, and how many have `answer`."""
    half = (len(graph.first_of_relation) - 1) // 2
    holders = group_of(graph, answer, (relation + half) % (2 * half))
    holds = np.zeros(len(graph.first_group), np.bool_)
    if holders >= 0:
        for edge in range(graph.first_edge[holders], graph.first_edge[holders + 1]):
            holds[graph.neighbor[edge]] = True
    low, high, step = sampled_edges(graph, entity)
    counts = np.zeros((2, (high - low + step - 1) // step), np.int64)
    for i in range(counts.shape[1]):
        group = counts[0, i] = graph.opposite[low + i * step]
        if group != holders:
            for edge in range(graph.first_edge[group], graph.first_edge[group + 1]):
                counts[1, i] += holds[graph.neighbor[edge]]
    return counts


class Explainer:
    """Finds the reasons that `Examiner` turns into features, from the same facts and rules.

    Args:
        unsupported: What to say of an answer that no rule supports.
    """

    def __init__(
        self, graph: Adjacency, patterns: Patterns, wording: Wording, unsupported: str
    ) -> None:
        self.graph, self.patterns, self.wording = graph, patterns, wording
        self.unsupported = unsupported
        self._paths, self._walked = Paths.empty(), (-1, 0)
        sizes = np.diff(graph.first_edge)
        self._several = np.bincount(graph.relation[sizes > 1], minlength=graph.num_directed)

    def __call__(self, query: Sequence[int], k: int, both_sides: bool = False) -> list[Reason]:
        """The `k` strongest rules for an answer to a query, and then what speaks against it.

        Args:
            query: The anchor, the directed relation and the answer.
            both_sides: Whether to add the paths that are walked when the anchor is asked for.
        """
        anchor, relation, answer = query
        ends = (anchor, relation, answer), (answer, self.graph.inverse(relation), anchor)
        found = [self._by_paths(a, r, b, 8 * k) for a, r, b in (ends if both_sides else ends[:1])]
        found += [self._by_constants(a, r, b, self._usual_share(r, b)) for a, r, b in ends]
        strongest = _best_of(found, k) or _best_of([self._by_constants(*end) for end in ends], k)
        against = [reason for end in ends for reason in self._against(*end)]
        return [*(strongest or [Reason(self.unsupported)]), *against]

    def _by_paths(self, anchor: int, relation: int, answer: int, most: int) -> Iterator[Reason]:
        rules, paths = self.patterns.rules, self._paths
        low, high = rules.first_rule[relation : relation + 2]
        if low == high:
            return
        if self._walked[0] != anchor:
            self._walked = anchor, walk(self.graph, anchor, rules.limits, paths)
        bodies = self._walked[1]
        path = np.flatnonzero(paths.end[: paths.last[bodies - 1]] == answer)
        body = np.searchsorted(paths.first[:bodies], path, side="right") - 1
        rule = low + np.searchsorted(rules.body[low : high - 1], paths.body[body])
        real = (path < paths.last[body]) & (rules.body[rule] == paths.body[body])
        rule, first = np.unique(rule[real], return_index=True)
        lengths = paths.length[body[real][first]]
        order = _strongest(rules.support[rule], rules.cases[rule], lengths)[:most]
        # Read at once, since the next walk overwrites them.
        routes = [paths.entities(x) for x in path[real][first[order]]]
        for i, entities in zip(rule[order], routes):
            steps = body_steps(rules.body[i], self.graph.num_directed)
            facts = list(map(self.wording.fact, entities, steps, entities[1:], strict=False))
            facts = facts if relation < len(self.wording.relations) else facts[::-1]
            text = self.wording.path_rule(relation, steps)
            yield _reason("path", text, rules.support[i], rules.cases[i], facts)

    def _holders(self, relation: int) -> int:
        """How many entities have a directed relation."""
        return int(np.diff(self.graph.first_of_relation[relation : relation + 2])[0])

    def _usual_share(self, relation: int, answer: int) -> float:
        """Of the entities that have a relation, the share that has this answer."""
        having = self.graph.answers(answer, self.graph.inverse(relation))
        return len(having) / max(self._holders(relation), 1)

    def _by_constants(
        self, entity: int, relation: int, answer: int, above: float = 0.0
    ) -> Iterator[Reason]:
        """The rules with a constant that hold in more than the share `above` of their cases."""
        graph = self.graph
        group, support = _constant_counts(graph, entity, relation, answer)
        cases = graph.first_edge[group + 1] - graph.first_edge[group]
        for i in _strongest(support * (support > above * cases), cases):
            other, constant = graph.inverse(graph.relation[group[i]]), graph.entity[group[i]]
            text = self.wording.constant_rule(relation, answer, other, constant)
            facts = [self.wording.fact(entity, other, constant)]
            yield _reason("constant", text, support[i], cases[i], facts)

    def _against(self, entity: int, relation: int, answer: int) -> Iterator[Reason]:
        if self.patterns.roles.several[relation] >= SELDOM_TWO:
            return
        others = [x for x in self.graph.answers(entity, relation)[:_MOST_FACTS] if x != answer]
        if others:
            facts = [self.wording.fact(entity, relation, other) for other in others]
            text = self.wording.already_has(entity, relation)
            yield _reason("against", text, self._several[relation], self._holders(relation), facts)


def _best_of(sources: Iterable[Iterator[Reason]], k: int) -> list[Reason]:
    """The `k` reasons most worth telling, from sources that each give their best first."""
    merged = heapq.merge(*sources, key=lambda x: -_worth(x.confidence, len(x.facts)))
    return sorted(itertools.islice(_distinct(merged), k), key=lambda x: -x.confidence)


def _distinct(reasons: Iterable[Reason]) -> Iterator[Reason]:
    """Leaves out a path over the same entities as an earlier one, as mirrored relations give."""
    seen: set[object] = set()
    for reason in reasons:
        entities = frozenset(name for fact in reason.facts for name in fact[::2])
        keys = {reason.rule, entities} if reason.kind == "path" else {reason.rule}
        if seen.isdisjoint(keys):
            yield reason
        seen |= keys


def _worth(strength: Any, steps: Any) -> Any:
    """Of telling a rule. A long path is hard to follow, and often restates what is usual."""
    return strength * _FURTHER_STEP ** np.maximum(steps - 2, 0)


def _strongest(support: np.ndarray, cases: np.ndarray, steps: np.ndarray | int = 1) -> np.ndarray:
    """The positions of the rules that are worth telling, best first."""
    strength = confidence(support, cases)
    order = np.argsort(-_worth(strength, steps), kind="stable")
    return order[(strength[order] >= MIN_CONFIDENCE) & (support[order] >= MIN_SUPPORT)]
