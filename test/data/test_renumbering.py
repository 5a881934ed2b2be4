import pickle

import pytest
import torch
from torch_geometric.transforms import LargestConnectedComponents, RemoveIsolatedNodes

import kgc_pyg
from kgc_pyg.data.matching import renumbered
from kgc_pyg.data.types import has_type


@pytest.fixture
def graph():
    """As many relations, types and test triples as entities, so that lengths tell nothing."""
    train = ["xpy", "aqb", "brc", "csa", "atc", "bua"]
    test = ["apb", "zpa", "xqy", "cqb", "bqz", "yrx"]
    splits = {"train": train, "valid": ["cpa"], "test": test}
    graph = kgc_pyg.read({split: list(map(tuple, rows)) for split, rows in splits.items()})
    graph = renumbered(graph, list("zxaybc"), graph.relation_names)
    graph.entity_labels = [name.upper() for name in graph.entity_names]
    graph.x = torch.tensor([[float(ord(name))] for name in graph.entity_names])
    graph.node_type, graph.node_type_names = torch.arange(6), list("ZXAYBC")
    graph.more_types = torch.tensor([[0, 1], [4, 2]])
    graph.test_negatives = torch.tensor([[2, 0, 5], [0, 0, 2]])
    graph.valid_rivals = torch.tensor([[[4, 5]], [[2, 4]]], dtype=torch.int)
    return graph


def in_words(graph, only="zxaybc"):
    names, types = graph.entity_names, graph.node_type_names
    rows = {key: graph.rows(key) for key in ("train", "valid", "test")}
    found = {
        (key, names[h], graph.relation_names[r], names[t])
        for key, part in {**rows, "false": graph.test_negatives}.items()
        for h, r, t in part.tolist()
        if names[h] in only and names[t] in only
    }
    found |= {(names[i], types[t]) for i, t in graph.more_types.tolist() if names[i] in only}
    found.add(tuple(names[i] for i in graph.valid_rivals.flatten()))
    return found | {
        (name, graph.entity_labels[i], graph.x[i].item(), types[graph.node_type[i]])
        for i, name in enumerate(names)
        if name in only
    }


@pytest.mark.parametrize(
    ("change", "kept"),
    [
        (lambda graph: graph.subgraph(torch.tensor([5, 2, 4, 0])), "cabz"),
        (lambda graph: graph.subgraph(torch.arange(6) > 1), "aybc"),
        (LargestConnectedComponents(), "abc"),
        (RemoveIsolatedNodes(), "xaybc"),
        (lambda graph: RemoveIsolatedNodes()(pickle.loads(pickle.dumps(graph.clone()))), "xaybc"),
    ],
)
def test_everything_follows_the_entities_that_stay(graph, change, kept):
    before = in_words(graph)
    smaller = change(graph)
    assert smaller.entity_names == list(kept) and smaller.num_nodes == len(kept)
    assert in_words(smaller) == in_words(graph, kept)
    assert in_words(graph) == before


def test_fixed_candidates_go_when_one_of_them_does(graph, caplog):
    assert "valid_rivals" not in graph.subgraph(torch.tensor([2, 5]))
    assert "all entities" in caplog.text


def test_a_graph_in_a_larger_vocabulary_says_the_same(graph):
    other = renumbered(graph, list("cnbyaxz"), list("utsrqpo"))
    assert in_words(other) == in_words(graph)
    assert other.entity_labels[1] == "n" and other.x[1].item() == 0
    assert has_type(other, torch.arange(7) == 2).tolist() == [0, 1, 1, 0, 1, 0, 0]
    relations_only = renumbered(graph, None, list("utsrqpo"))
    assert in_words(relations_only) == in_words(graph)
    assert torch.equal(relations_only.edge_index, graph.edge_index)


def test_unknown_names_are_listed(graph):
    with pytest.raises(kgc_pyg.InputError, match=r"entity names \(2 of 6\): 'z', 'y'"):
        renumbered(graph, list("abcx"), graph.relation_names)
