import pytest
import torch
from cases import graph_of
from hypothesis import given
from hypothesis import strategies as st
from torch_geometric.data import Data, HeteroData

import kgc_pyg
from kgc_pyg import InputError
from kgc_pyg.data import KnownTriples, relation_categories

TRIPLE = st.tuples(st.integers(0, 9), st.integers(0, 3), st.integers(0, 9))


def test_a_star_trains_on_everything_and_says_so(caplog):
    graph = kgc_pyg.read([("hub", "has", f"leaf {i}") for i in range(40)])
    run = kgc_pyg.train(graph, settings={"steps": 2}, progress=False)
    assert graph.num_edges == 40 and run.metrics == {}
    assert "Nothing could be held out" in caplog.text


@given(st.lists(TRIPLE, min_size=1, max_size=40, unique=True))
def test_known_triples_answer_as_a_set_does(rows):
    known = KnownTriples(torch.tensor(rows).T, 10, 4)
    expected = torch.zeros(10, 8, 10, dtype=torch.bool)
    for h, r, t in rows:
        expected[h, r, t] = expected[t, r + 4, h] = True
    anchor, relation = torch.cartesian_prod(torch.arange(10), torch.arange(8)).repeat(2, 1).T
    expected = expected[anchor, relation]
    assert torch.equal(known.count(anchor, relation), expected.sum(dim=1))
    some = torch.tensor([1, 4, 5, 8])
    assert torch.equal(
        torch.stack(known.among(anchor, relation, some), 1), expected[:, some].nonzero()
    )
    drawn = torch.tensor([9, 0, 3, 3]).repeat(128)
    for size in (5, 160):  # searching for each pair, and listing the queries' answers
        mask = known.mask(anchor[None, :size], relation[None, :size], drawn[None])
        assert torch.equal(mask[0], expected[:size, drawn])


def test_the_mask_of_shared_negatives_at_a_hub():
    """Entity 0 leads to the even entities, and entity 1 to 65,539, which shares a slot with 3."""
    tail = torch.cat([torch.arange(0, 70_000, 2), torch.tensor([65_539])])
    known = KnownTriples(((tail % 2), torch.zeros_like(tail), tail), 70_000, 1)
    anchor, drawn = torch.arange(256) % 2, torch.tensor([69_999, 65_539, *range(300)])
    mask = known.mask(anchor[None], 0 * anchor[None], drawn[None])[0]
    assert torch.equal(mask, torch.where(anchor[:, None] == 0, drawn % 2 == 0, drawn == 65_539))


def test_relation_categories():
    rows = [[0, 0, 1], [0, 1, 1], [0, 1, 2], [1, 2, 0], [2, 2, 0]]
    rows += [[h, 3, t] for h in (0, 1) for t in (2, 3)]
    assert relation_categories(graph_of(rows)) == ["1-to-1", "1-to-M", "M-to-1", "M-to-M"]


def test_equal_numbers_of_two_types_are_two_entities():
    data = HeteroData()
    data["gene"].num_nodes, data["disease"].num_nodes = 6, 7
    data["gene", "causes", "disease"].edge_index = torch.tensor([[5], [5]])
    graph = kgc_pyg.read(data)
    assert graph.num_nodes == 13
    assert [graph.entity_names[i] for i in graph.edge_index[:, 0]] == ["gene:5", "disease:5"]


def test_masked_edges_stay_out_of_edge_index():
    which = torch.tensor([0, 0, 1, 2])
    data = Data(
        edge_index=torch.tensor([[0, 1, 2, 3], [1, 2, 3, 0]]), edge_type=which * 0, num_nodes=6
    )
    data.train_mask, data.val_mask, data.test_mask = (which == i for i in range(3))
    graph = kgc_pyg.read(data)
    assert graph.edge_index.tolist() == [[0, 1], [1, 2]] and graph.num_nodes == 6
    assert graph.rows("test").tolist() == [[3, 0, 0]]


def test_a_graph_past_the_key_limit_is_refused():
    with pytest.raises(InputError, match="past the limit"):
        KnownTriples(torch.zeros(3, 1, dtype=torch.long), 10**8, 10**3)
