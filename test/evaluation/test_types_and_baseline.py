import math
from collections import Counter

import pytest
import torch
from cases import Lookup, graph_of, random_graph
from hypothesis import given
from hypothesis import strategies as st

import kgc_pyg
from kgc_pyg import InputError
from kgc_pyg.evaluation import sweep
from kgc_pyg.evaluation.evaluator import Evaluator
from kgc_pyg.nn import scorer


def plain_ranks(graph, score, candidates):
    """Entities of the relation's types first, and within those and the others, by score."""
    known, train = set(map(tuple, graph.rows("all").tolist())), graph.rows("train").tolist()
    kind = graph.node_type.tolist() if "node_type" in graph else [0] * graph.num_nodes
    for end in (2, 0):
        for triple in graph.test_triples.tolist():
            types = {kind[row[end]] for row in train if row[1] == triple[1]} or set(kind)
            rows = {e: (*triple[:end], e, *triple[end + 1 :]) for e in candidates}
            keys = {e: (kind[e] in types, score(row, end)) for e, row in rows.items()}
            if triple[end] not in keys:
                yield math.nan
                continue
            rivals, own = [keys[e] for e in rows if rows[e] not in known], keys[triple[end]]
            yield 1 + sum(x > own for x in rivals) + rivals.count(own) / 2


@given(st.integers(0, 999), st.sampled_from([0, 1, 3, 9]), st.booleans(), st.sampled_from([3, 99]))
def test_the_model_and_the_guess_rank_as_a_plain_sort(seed, types, chosen, block):
    torch.manual_seed(seed)
    graph = random_graph(num_nodes=14, num_relations=5, size=48, seed=seed)
    if types:
        graph.node_type = torch.randint(types, (14,))
    candidates = range(0, 14, 2) if chosen else range(14)
    scores = torch.randint(4, (14, 5, 14)).float()
    counts = Counter(
        (r, end, x) for h, r, t in graph.rows().tolist() for end, x in ((0, h), (2, t))
    )
    names = [f"e{i}" for i in candidates] if chosen else None
    evaluator = Evaluator(graph, torch.device("cpu"), candidates=names)
    with pytest.MonkeyPatch.context() as patch, torch.no_grad():
        patch.setattr(sweep, "BLOCK_CANDIDATES", block)
        for ours, plain in (
            (scorer(Lookup(scores)), lambda row, end: scores[row].item()),
            (evaluator.baseline, lambda row, end: counts[row[1], end, row[end]]),
        ):
            expected = list(plain_ranks(graph, plain, candidates))
            ranks = evaluator.ranks(ours, "test").flatten().tolist()
            assert ranks == pytest.approx(expected, nan_ok=True)


def test_a_held_out_answer_of_another_type_is_not_flattered():
    graph = graph_of([[0, 0, 1]], test=[[0, 0, 3]], num_nodes=6)
    graph.node_type = torch.tensor([0, 1, 1, 2, 2, 2])
    scores = torch.zeros(6, 1, 6)
    scores[0, 0, 3], scores[0, 0, 4] = 1, 2
    # Behind entity 2, which has the relation's type, and entity 4, which scores higher.
    assert kgc_pyg.evaluation.ranks(Lookup(scores), graph, ties="optimistic")[0].item() == 3


def test_an_entity_with_two_types_or_none_is_a_rival():
    graph = graph_of([[0, 0, 1]], test=[[0, 0, 2]], num_nodes=6)
    graph.node_type, graph.node_type_names = (
        torch.tensor([0, 1, 1, 0, 0, 2]),
        ["film", "person", ""],
    )
    graph.more_types = torch.tensor([[3, 1]])
    scores = torch.ones(6, 1, 6)
    scores[0, 0, 2] = 0
    assert kgc_pyg.evaluation.ranks(Lookup(scores), graph)[0].item() == 3  # behind 3 and 5


def test_the_guess_meets_the_listed_rivals_where_a_graph_has_them():
    graph = graph_of([[0, 0, 1], [2, 0, 1], [2, 0, 3]], test=[[4, 0, 3]])
    graph.test_rivals = torch.tensor([[[1, 0]], [[2, 1]]])
    result = kgc_pyg.evaluate(Lookup(torch.zeros(5, 1, 5)), graph, baseline=True)
    assert result["baseline"]["mr"] == (2 + 2.5) / 2


def test_the_guess_does_not_score_queries_times_entities():
    """100,000 queries of a million entities would be 10¹¹ scores."""
    rows = torch.stack(
        [torch.arange(10**5), torch.zeros(10**5).long(), torch.ones(10**5).long()], 1
    )
    graph = graph_of(rows[::2], test=rows[1::2], num_nodes=10**6)
    evaluator = Evaluator(graph, torch.device("cpu"))
    tails, heads = evaluator.ranks(evaluator.baseline, "test")
    assert tails.eq(1).all() and heads.eq(1 + (10**6 - 10**5) / 2).all()


def test_chosen_relations_give_their_rows_of_the_table():
    graph, model = random_graph(), Lookup(torch.randn(30, 4, 30))
    row = kgc_pyg.evaluate(model, graph, by="relation")["by_relation"]["r2"]
    chosen = kgc_pyg.evaluate(model, graph, relations=["r2"])
    assert (chosen["mrr"], chosen["triples"]) == (row["mrr"], row["triples"])
    with pytest.raises(InputError, match="'x'.*'y'"):
        kgc_pyg.evaluate(model, graph, candidates=["e1", "x", "y"])
    with pytest.raises(InputError, match="No candidate"):
        kgc_pyg.evaluate(model, graph, candidates=[])
