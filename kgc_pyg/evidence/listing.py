"""A graph's strongest rules."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import scipy.sparse

from kgc_pyg.evidence.adjacency import Adjacency
from kgc_pyg.evidence.paths import body_steps
from kgc_pyg.evidence.rules import MIN_SUPPORT, PathRules, confidence
from kgc_pyg.evidence.wording import Wording

_CONSTANTS = 3000  # the most widely shared facts, among which rules with a constant are listed
_Row = tuple[str, str, int, int, str]


def strongest_rules(
    graph: Adjacency,
    rules: PathRules,
    wording: Wording,
    relation: int | None,
    k: int | None,
    max_steps: int = 2,
) -> pd.DataFrame:
    """Rows of `relation`, `rule`, `support`, `cases`, `confidence` and `kind`, strongest first."""
    short = rules.body < min((graph.num_directed + 1) ** min(max_steps, 64), 2**63 - 1)
    rows = [
        *_path_rules(rules._replace(support=rules.support * short), wording, relation, k),
        *_constant_rules(graph, wording, relation, k),
    ]
    frame = pd.DataFrame(rows, columns=["relation", "rule", "support", "cases", "kind"])
    frame.insert(4, "confidence", confidence(frame["support"], frame["cases"]).astype(float))
    frame = frame.sort_values("confidence", ascending=False, kind="stable")
    return frame.drop_duplicates("rule").iloc[:k].reset_index(drop=True)


def _best(
    head: np.ndarray, support: np.ndarray, cases: np.ndarray, relation: int | None, k: int | None
) -> np.ndarray:
    wanted = np.flatnonzero((support >= MIN_SUPPORT) & (relation is None or head == relation))
    return wanted[np.argsort(-confidence(support[wanted], cases[wanted]), kind="stable")[:k]]


def _path_rules(
    rules: PathRules, wording: Wording, relation: int | None, k: int | None
) -> Iterator[_Row]:
    size = len(wording.relations)
    head = np.arange(2 * size).repeat(np.diff(rules.first_rule))
    # Most are there twice, once from each end.
    for i in _best(head % size, rules.support, rules.cases, relation, k and 2 * k).tolist():
        text = wording.path_rule(head[i], body_steps(rules.body[i], 2 * size))
        yield wording.relations[head[i] % size], text, rules.support[i], rules.cases[i], "path"


def _constant_rules(
    graph: Adjacency, wording: Wording, relation: int | None, k: int | None
) -> Iterator[_Row]:
    size, cases = len(wording.relations), np.diff(graph.first_edge)
    entries = np.ones(len(graph.neighbor), np.int32), graph.neighbor, graph.first_edge
    members = scipy.sparse.csr_array(entries, shape=(len(cases), graph.num_nodes))
    role = graph.inverse(graph.relation)
    by_size = np.argsort(-cases, kind="stable")
    bodies = by_size[:_CONSTANTS]
    heads = bodies if relation is None else by_size[role[by_size] % size == relation][:_CONSTANTS]
    shared = (members[heads] @ members[bodies].T).tocoo()
    head, body = heads[shared.row], bodies[shared.col]
    support = shared.data * (head != body)
    for i in _best(role[head] % size, support, cases[body], relation, k):
        conclusion, condition = ((role[x[i]], graph.entity[x[i]]) for x in (head, body))
        text = wording.constant_rule(*conclusion, *condition)
        yield wording.relations[conclusion[0] % size], text, support[i], cases[body[i]], "constant"
