import itertools
import re
from collections import defaultdict

import numpy as np
import pytest
import torch
from cases import graph_of, random_graph
from hypothesis import given
from hypothesis import strategies as st

from kgc_pyg.evidence import rules as mining
from kgc_pyg.evidence.examiner import Examiner, Facts, Size
from kgc_pyg.evidence.explanations import Explainer
from kgc_pyg.evidence.features import FEATURES
from kgc_pyg.evidence.listing import strongest_rules
from kgc_pyg.evidence.paths import Paths, body_steps, choose_limits, walk
from kgc_pyg.evidence.patterns import Patterns
from kgc_pyg.evidence.roles import Roles
from kgc_pyg.evidence.rules import mine
from kgc_pyg.evidence.wording import Wording

N, R = 7, 2
NAMES = Wording([f"e{i}" for i in range(N)], [f"r{i}" for i in range(R)])
entities = st.integers(0, N - 1)
graphs = st.sets(st.tuples(entities, st.integers(0, R - 1), entities), min_size=4, max_size=24)


def facts_of(triples, num_nodes=N, num_relations=R):
    return Facts(tuple(torch.tensor(sorted(triples)).T), num_nodes, num_relations)


def patterns_of(graph, limits):
    return Patterns(mine(graph, limits=np.array(limits, dtype=float)), Roles.of(graph))


def edges_of(triples):
    return {*triples, *((t, r + R, h) for h, r, t in triples)}


def plain_paths(triples, limits):
    """Each path that repeats no entity and keeps within the fan-outs: entities, steps, fan-out."""
    edges, found = edges_of(triples), []
    level = [((x,), (), 1) for x in range(N)]
    for limit in limits:
        level = [
            ((*path, y), (*steps, r), fan * sum(edge[:2] == (x, r) for edge in edges))
            for path, steps, fan in level
            for x, r, y in edges
            if x == path[-1] and y not in path
        ]
        level = [path for path in level if path[2] <= limit]
        found += level
    return found


@given(graphs, st.sampled_from([[np.inf] * 3, [np.inf, 6, 4, 2], [np.inf, 4, 2, 2, 2, 2]]))
def test_support_and_cases_equal_a_brute_force_count(triples, limits):
    edges, pairs = edges_of(triples), defaultdict(set)
    for path, steps, _ in plain_paths(triples, limits):
        pairs[steps].add((path[0], path[-1]))
    has, expected = {edge[:2] for edge in edges}, {}
    for steps, linked in pairs.items():
        for r in range(2 * R):
            support = sum((x, r, y) in edges for x, y in linked)
            if support >= 2 and steps != (r,):
                expected[r, steps] = support, len(linked), sum((x, r) in has for x, _ in linked)

    rules = patterns_of(facts_of(triples).graph, limits).rules
    heads = np.arange(2 * R).repeat(np.diff(rules.first_rule))
    counts = zip(rules.support, rules.cases, rules.answered_cases)
    found = {(r, tuple(body_steps(b, 2 * R))): x for r, b, x in zip(heads, rules.body, counts)}
    assert found == expected


def count_from_text(rule, triples):
    """The support and cases of a rule as it is printed, by trying every assignment."""
    head, *body = [(a, int(r), b) for r, a, b in re.findall(r"r(\d)\((\w+), (\w+)\)", rule)]
    variables = sorted({x for a, _, b in body for x in (a, b) if x.isupper()})
    cases = set()
    for values in itertools.permutations(range(N), len(variables)):
        value = {**{f"e{i}": i for i in range(N)}, **dict(zip(variables, values))}
        if all((value[a], r, value[b]) in triples for a, r, b in body):
            cases.add((value[head[0]], head[1], value[head[2]]))
    return len(cases & triples), len(cases)


@given(graphs, entities, st.integers(0, 2 * R - 1), entities)
def test_an_explanation_has_true_counts_and_cites_only_facts(triples, anchor, relation, answer):
    graph = facts_of(triples).graph
    explain = Explainer(graph, patterns_of(graph, [np.inf] * 3), NAMES, "none")
    reasons = explain((anchor, relation, answer), 8, both_sides=True)
    named = [[f"e{h}", f"r{r}", f"e{t}"] for h, r, t in triples]
    assert all(fact in named for reason in reasons for fact in reason.facts)
    rules = [x for x in reasons if x.kind in ("path", "constant")]
    assert [x.confidence for x in rules] == sorted((x.confidence for x in rules), reverse=True)
    for reason in rules:
        assert (reason.support, reason.cases) == count_from_text(reason.rule, triples)
        assert reason.confidence == reason.support / (reason.cases + 5)
        cited = {name for fact in reason.facts for name in fact}
        assert reason.kind == "constant" or {f"e{anchor}", f"e{answer}"} <= cited


def test_a_rule_that_restates_what_is_usual_is_told_only_if_there_is_no_other():
    def told(triples):
        graph = facts_of(triples).graph
        explain = Explainer(graph, patterns_of(graph, [np.inf]), NAMES, "none")
        return [reason.rule for reason in explain((4, 0, 5), 8)]

    # Half of those with r0 have e5, but only two of the five with (r1, e6).
    usual = {(0, 0, 5), (1, 0, 5), (2, 0, 3), (3, 0, 2), *((x, 1, 6) for x in range(5))}
    assert told(usual) == ["r0(X, e5) ← r1(X, e6)"]
    assert told(usual | {(0, 1, 3), (1, 1, 3), (4, 1, 3)}) == ["r0(X, e5) ← r1(X, e3)"]


@given(graphs)
def test_listed_rules_have_true_counts(triples):
    graph = facts_of(triples).graph
    frame = strongest_rules(graph, patterns_of(graph, [np.inf] * 2).rules, NAMES, 1, 12)
    assert frame["rule"].is_unique and frame["confidence"].is_monotonic_decreasing
    for row in frame.itertuples():
        assert row.rule.startswith("r1(")
        assert (row.support, row.cases) == count_from_text(row.rule, triples)


@given(graphs, entities, st.integers(0, 2 * R - 1))
def test_features_equal_plain_counts(triples, anchor, relation):
    facts, edges = facts_of(triples), edges_of(triples)
    examiner = Examiner(facts, patterns_of(facts.graph, [np.inf] * 3), None)
    everyone = torch.arange(N)
    query = torch.full((N,), anchor), torch.full((N,), relation), everyone
    features = examiner.features(query, Size(2, 2)).float()
    paths = [x for x in plain_paths(triples, [np.inf] * 3) if x[0][0] == anchor]

    def peer_confidences(candidate):
        for _, r, d in (edge for edge in edges if edge[0] == anchor):
            peers = {x for x, s, y in edges if (s, y) == (r, d) and x != anchor}
            peers = {x for x in peers if any(edge[:2] == (x, relation) for edge in edges)}
            yield sum((x, relation, candidate) in edges for x in peers) / (len(peers) + 3)

    for candidate, row in enumerate(features):
        fans = [fan for path, steps, fan in paths if path[-1] == candidate and len(steps) == 2]
        expected = {
            "paths of length 2": len(fans) + 1,
            "walks of length 2": sum(1 / fan for fan in fans) + 1e-5,
            "candidate degree": sum(edge[0] == candidate for edge in edges) + 1,
            "anchor has": sum(edge[:2] == (anchor, relation) for edge in edges) + 1,
            "peers 1": max(peer_confidences(candidate), default=0) + 1e-3,
        }
        found = {name: row[FEATURES.index(name)].exp().item() for name in expected}
        assert found == pytest.approx(expected, rel=0.01)


def test_a_thin_graph_gets_longer_paths_than_a_dense_one():
    chain = facts_of([(i, i % 2, i + 1) for i in range(3000)], 3001).graph
    dense = Facts(random_graph(200, 2, 16_000).triples("all"), 200, 2).graph
    assert list(choose_limits(chain)[0]) == [np.inf] * 6
    assert len(choose_limits(dense)[0]) == 2


def test_a_hub_is_not_crossed_where_that_would_pass_the_budget():
    size = 300_000
    graph = graph_of([(i, 0, 0) for i in range(1, size)] + [(i, 1, i + 1) for i in range(1, 900)])
    adjacency = Facts(graph.triples(), size, 2).graph
    limits, mean_paths = choose_limits(adjacency)
    assert limits[1] < size and mean_paths < 1000


def test_a_walk_that_runs_out_of_room_keeps_its_short_paths():
    graph, paths = facts_of([(0, 0, i) for i in range(1, 7)]).graph, Paths.empty(6)
    bodies = walk(graph, 1, np.array([np.inf] * 2), paths)
    assert bodies == 2 and paths.entities(paths.first[1]) == [1, 0]


def test_on_a_large_graph_a_sample_of_entities_gives_the_confidence(monkeypatch):
    monkeypatch.setattr(mining, "_MINED_PATHS", 3000)
    links = [(2 * i, 0, 2 * i + 1) for i in range(4000)]
    rules = mine(facts_of(links + [(h, 1, t) for h, _, t in links[::4]], 8000).graph)
    rule = rules.first_rule[1]
    assert rules.cases[rule] < 2000 and body_steps(rules.body[rule], 4) == [0]
    assert rules.support[rule] / rules.cases[rule] == pytest.approx(0.25, abs=0.04)
