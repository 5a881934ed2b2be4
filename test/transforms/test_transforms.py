import pytest
import torch
from cases import graph_of, random_graph
from hypothesis import given
from hypothesis import strategies as st

from kgc_pyg.transforms import (
    DropEntities,
    DropRelations,
    RelationGraph,
    drop_probabilities,
    relation_graph,
    sample_kept,
)

TRIPLE = st.tuples(st.integers(0, 9), st.integers(0, 5), st.integers(0, 9))


@given(st.lists(TRIPLE, min_size=1, max_size=12))
def test_relations_are_joined_where_they_share_an_entity(rows):
    expected = {(r, s) for a, r, b in rows for c, s, d in rows if r != s and {a, b} & {c, d}}
    pairs = RelationGraph()(graph_of(rows)).relation_edge_index.T.tolist()
    assert sorted(map(tuple, pairs)) == sorted(expected)


def test_a_hub_costs_nothing_quadratic():
    leaves = torch.arange(1, 300_001)  # 9e10 pairs of edges
    assert relation_graph(torch.stack([leaves * 0, leaves]), leaves % 3).size(1) == 6


def test_equation_16_is_taken_over_entities_with_an_edge():
    expected = [0, 8 / 9, 1 / 9]
    assert drop_probabilities(torch.tensor([0, 1, 16])).tolist() == pytest.approx(expected)
    draws = torch.stack([~sample_kept(torch.tensor([0, 1, 16]), 0.5) for _ in range(2000)])
    assert draws.sum(dim=1).eq(1).all()
    assert draws.float().mean(dim=0).tolist() == pytest.approx(expected, abs=0.025)


def test_dropping_removes_the_edges_of_its_share_and_leaves_the_original():
    graph = random_graph(num_nodes=20, num_relations=10, size=1600)
    before = set(map(tuple, graph.rows().tolist()))
    for transform, columns, left in (
        (DropEntities(0.2), (0, 2), 16),
        (DropRelations(0.2), (1,), 8),
    ):
        rows = transform(graph).rows()
        kept = set(rows[:, columns].flatten().tolist())
        assert len(kept) == left
        expected = {row for row in before if all(row[i] in kept for i in columns)}
        assert set(map(tuple, rows.tolist())) == expected
    assert graph.num_edges == len(before)
