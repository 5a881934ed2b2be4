import pytest
import torch
from cases import Lookup, plain_ranks, random_graph
from torch_geometric.nn import KGEModel

import kgc_pyg
from kgc_pyg import InputError
from kgc_pyg.nn import Scorer
from kgc_pyg.run.jobs import train as training
from kgc_pyg.run.stages import STAGES, Stage

GRAPH = random_graph()
QUICK = {"settings": {"steps": 3}, "progress": False, "device": "cpu"}


class NoParameters(KGEModel):
    def __init__(self):
        super().__init__(30, 4, 1)
        del self.node_emb, self.rel_emb

    def forward(self, head_index, rel_type, tail_index):
        return ((head_index + rel_type - tail_index) % 7).float()


class NoEntityTable(KGEModel):
    def __init__(self):
        super().__init__(30, 4, 2)
        del self.node_emb

    def forward(self, head_index, rel_type, tail_index):
        ends = torch.stack([head_index, tail_index], dim=-1).float().sin()
        return (self.rel_emb(rel_type) * ends).sum(dim=-1)


def assert_whole(run, folder, instances, exported):
    """It ranks as its `forward` does, and is saved, loaded, asked and exported."""
    assert run.metrics["test"]["mr"] == pytest.approx(plain_ranks(run.model, GRAPH).mean().item())
    run.save(folder / "run")
    loaded = kgc_pyg.load(folder / "run", model=instances)
    assert loaded.evaluate() == run.metrics["test"]
    answers = loaded.predict("e1", "r2", k=3, probability=True)
    assert len(answers) == 3 and answers.equals(run.predict("e1", "r2", k=3, probability=True))
    assert [path.stem for path in loaded.export(folder / "vectors")] == exported


@pytest.mark.parametrize(("cls", "exported"), [(NoParameters, []), (NoEntityTable, ["relations"])])
def test_a_model_that_lacks_the_usual_parts_makes_a_whole_run(cls, exported, tmp_path):
    run = kgc_pyg.train(GRAPH, cls(), out=tmp_path / "trained", **QUICK)
    assert_whole(run, tmp_path, cls(), exported)
    with pytest.raises(InputError, match="no table"):
        run.embeddings()


def test_an_ensemble_takes_a_users_own_models(tmp_path):
    models = Lookup(torch.randn(30, 4, 30)), "complex", NoParameters()
    run = kgc_pyg.ensemble([kgc_pyg.train(GRAPH, model, **QUICK) for model in models])
    instances = [Lookup(torch.zeros(30, 4, 30)), NoParameters()]
    assert_whole(run, tmp_path, instances, ["entities", "relations"])
    with pytest.raises(InputError, match=r"\(Lookup, NoParameters\).*model=\[an_instance"):
        kgc_pyg.load(tmp_path / "run")


class DegreeScorer(Scorer):
    def __init__(self, graph, facts, weight):
        self.num_nodes, self.device = graph.num_nodes, torch.device("cpu")
        self.score = weight * facts[2].bincount(minlength=graph.num_nodes)

    def queries(self, anchor, relation):
        return (anchor,)

    def scores(self, queries, candidates):
        return self.score[candidates.mT] + 0 * queries[0][..., None]


class Degrees(Stage):
    """Scores an entity by how many of the given facts end in it."""

    kind, file, title, needs_entities = "degrees", "evidence", "degrees", False

    def __init__(self, weight=None):
        self.weight, self.minutes = weight, None

    def reserved_minutes(self, job):
        return 0.99 * job.max_minutes

    def fit(self, job, below, minutes):
        self.weight, self.minutes = torch.tensor([2.0]), minutes
        return 0.0

    def scorer(self, graph, facts, below):
        return DegreeScorer(graph, facts, self.weight)

    def describe(self):
        return {}

    def tensors(self, graph):
        return {"weight": self.weight}

    @classmethod
    def load(cls, stored):
        return cls(stored.tensors["weight"])

    def grown(self, graph, facts, seed):
        return self


@pytest.fixture
def plan(monkeypatch):
    monkeypatch.setitem(STAGES, "degrees", Degrees)
    embedding = training._plan

    def use(stages):
        monkeypatch.setattr(training, "_plan", lambda *args: stages(embedding(*args)))

    return use


def test_a_later_stage_shares_the_time_and_is_measured_beside_the_first(plan, tmp_path):
    plan(lambda first: [*first, Degrees()])
    made = kgc_pyg.train(GRAPH, out=tmp_path, max_minutes=0.1, **QUICK)
    assert made.stages[1].minutes == pytest.approx(0.1 - made.record["seconds"] / 60)
    run = kgc_pyg.load(tmp_path)
    assert run.record["title"] == "optice + degrees"
    alone = kgc_pyg.evaluate(run.model, GRAPH)["mrr"]
    assert run.record["without_evidence"]["test"]["mrr"] == alone != run.metrics["test"]["mrr"]


def test_metrics_use_the_training_facts_and_answers_use_all(plan, tmp_path):
    plan(lambda first: [Degrees()])
    kgc_pyg.train(GRAPH, out=tmp_path, **QUICK)
    run = kgc_pyg.load(tmp_path)
    assert run.model is None
    degree = GRAPH.triples("train")[2].bincount(minlength=30).float()
    tails = plain_ranks(Lookup(degree.expand(30, 4, 30).clone()), GRAPH)[0]
    groups = run.evaluate(by="relation")["by_relation"].values()
    assert sum(x["tail"]["mr"] * x["triples"] for x in groups) == pytest.approx(tails.sum().item())
    score = run.score([("e0", "r0", "e5")])["score"][0]
    assert score == 2 * (GRAPH.triples("all")[2] == 5).sum().item()


def test_a_run_with_no_model_needs_only_the_relations_to_match(plan):
    plan(lambda first: [Degrees()])
    run = kgc_pyg.train(GRAPH, **QUICK)
    other = {
        "train": [("a", "r3", "b"), ("c", "r3", "b"), ("a", "r1", "d")],
        "test": [("d", "r3", "b")],
    }
    assert run.evaluate(on=other, by="relation")["by_relation"]["r3"]["tail"]["mrr"] == 1
    assert list(run.predict("c", "r1", k=2, on=other)["tail"]) == ["b", "d"]
    with pytest.raises(InputError, match="'likes'"):
        run.predict("a", "r1", on=[("a", "likes", "b")])
