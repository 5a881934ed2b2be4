import pytest
import torch
from cases import random_graph, random_model

from kgc_pyg.evaluation import ranks


@pytest.mark.filterwarnings("ignore")
def test_ranks_equal_pykeens_for_the_same_weights(tmp_path, monkeypatch):
    monkeypatch.setenv("PYSTOW_HOME", str(tmp_path))
    pytest.importorskip("pykeen")
    from pykeen.evaluation import RankBasedEvaluator
    from pykeen.models import DistMult
    from pykeen.triples import CoreTriplesFactory

    graph = random_graph()
    ours = random_model(("distmult", {}, False), graph, size=4)
    theirs = DistMult(
        triples_factory=CoreTriplesFactory.create(graph.rows(), 30, 4),
        embedding_dim=4,
        entity_constrainer=None,
        random_seed=0,
    )
    tables = theirs.entity_representations[0], theirs.relation_representations[0]
    for mine, table in zip((ours.node_emb, ours.rel_emb), tables):
        mine.weight.data.round_()  # whole numbers give exact scores, and many ties
        next(table.parameters()).data.copy_(mine.weight)

    evaluator = RankBasedEvaluator(clear_on_finalize=False)
    known = [graph.rows("train"), graph.rows("valid")]
    evaluator.evaluate(
        theirs, graph.rows("test"), additional_filter_triples=known, batch_size=64, use_tqdm=False
    )
    rules = {"optimistic": "optimistic", "pessimistic": "pessimistic", "mean": "realistic"}
    for rule, their_rule in rules.items():
        for side, mine in zip(("tail", "head"), ranks(ours, graph, ties=rule)):
            expected = torch.cat([torch.tensor(x) for x in evaluator.ranks[side, their_rule]])
            assert mine.tolist() == expected.tolist()
    assert not torch.equal(ranks(ours, graph, ties="optimistic"), ranks(ours, graph))
