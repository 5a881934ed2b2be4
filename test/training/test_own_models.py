"""A model of any kind trains, is stored and comes back, and never meets the wrong graph."""

import copy
import json

import pytest
import torch
from cases import Lookup, plain_ranks, random_graph, random_model
from torch_geometric.nn import DistMult, KGEModel

import kgc_pyg
from kgc_pyg import InputError
from kgc_pyg.evaluation import ranks
from kgc_pyg.nn import Ensemble, Model, OpticE, ReadE, scorer
from kgc_pyg.nn.protocol import trained_on
from kgc_pyg.training import MODELS, Recipe, Trainer
from kgc_pyg.training.storage import Description, describe, restore_model, stored_tensors

GRAPH = random_graph()
QUIET = {"progress": False, "device": "cpu"}
SMALL = {"steps": 3, "hidden_channels": 8}


def scores(model, graph=GRAPH):
    return model(*graph.triples("all"))


@pytest.mark.parametrize("name", ["reade", "sacn"])
def test_a_model_that_is_trained_again_passes_messages_over_the_new_graph(name, tmp_path, caplog):
    model = kgc_pyg.train(GRAPH, name, settings=SMALL, **QUIET).model
    other = copy.copy(GRAPH)  # twenty of its training triples are now the test split
    other.edge_index, other.edge_type = GRAPH.edge_index[:, 20:], GRAPH.edge_type[20:]
    other.test_triples = GRAPH.rows()[:20]
    run = kgc_pyg.train(other, model, settings={"steps": 3}, out=tmp_path, **QUIET)
    assert "trained on 20 of this graph's 50 held-out triples" in caplog.text

    fresh = MODELS[name](
        30, 4, edge_index=other.edge_index, edge_type=other.edge_type, **describe(model).arguments
    )
    fresh.load_state_dict(model.state_dict())
    assert torch.equal(scores(run.model), scores(fresh.eval()))
    assert torch.equal(scores(kgc_pyg.load(tmp_path).model), scores(fresh))


def test_a_trainer_refuses_a_graph_whose_ids_mean_other_names():
    model = kgc_pyg.train(GRAPH, "optice", settings=SMALL, **QUIET).model
    assert trained_on(Ensemble([model], 4)).entity_names == GRAPH.entity_names
    other = copy.copy(GRAPH)
    other.entity_names = GRAPH.entity_names[::-1]
    with pytest.raises(InputError, match="in another order"):
        Trainer(model, other, Recipe())


def renaming(base):
    class Renaming(base):
        def __init__(self, num_nodes, num_relations, hidden_channels, power=1, dropout=0.0):
            super().__init__(num_nodes, num_relations, hidden_channels)
            self.exponent, self.dropout = power, torch.nn.Dropout(dropout)

        def forward(self, head, rel, tail):
            product = self.node_emb(head) * self.rel_emb(rel) * self.node_emb(tail)
            return self.dropout(product**self.exponent).sum(dim=-1)

    return Renaming


@pytest.mark.parametrize(("base", "built"), [(KGEModel, False), (Model, False), (Model, True)])
def test_a_registered_model_may_store_its_arguments_as_it_likes(base, built, monkeypatch, tmp_path):
    monkeypatch.setitem(MODELS, "mine", renaming(base))
    arguments = {"hidden_channels": 4, "power": 3, "dropout": 0.25}
    model = MODELS["mine"](30, 4, 4, 3, dropout=0.25) if built else "mine"
    settings = {"steps": 2} if built else {"steps": 2, **arguments}
    run = kgc_pyg.train(GRAPH, model, settings=settings, out=tmp_path, **QUIET)
    loaded = kgc_pyg.load(tmp_path)
    assert loaded.record["arguments"] == arguments
    assert (loaded.model.exponent, loaded.model.dropout.p) == (3, 0.25)
    assert torch.equal(scores(loaded.model), scores(run.model))


@pytest.mark.parametrize("reciprocal", [False, True])
def test_a_class_is_built_from_its_recipe_and_stored(reciprocal, tmp_path):
    cls, arguments = renaming(KGEModel), {"hidden_channels": 4, "power": 3, "dropout": 0.25}
    options = {"settings": {"steps": 2, "reciprocal": reciprocal, **arguments}, "out": tmp_path}
    run = kgc_pyg.train(GRAPH, cls, **options, **QUIET)
    assert (run.record["title"], run.record["arguments"]) == ("Renaming", arguments)
    assert (run.model.exponent, run.model.num_relations) == (3, 8 if reciprocal else 4)
    resumed = kgc_pyg.train(GRAPH, cls, resume=True, **options, **QUIET)
    assert torch.equal(scores(resumed.model), scores(run.model))
    assert kgc_pyg.train(GRAPH, DistMult, settings=SMALL, **QUIET).record["model"] == "distmult"


def test_a_plain_model_whose_arguments_are_unknown_is_never_built_with_others(
    monkeypatch, tmp_path
):
    monkeypatch.setitem(MODELS, "mine", cls := renaming(KGEModel))
    run = kgc_pyg.train(GRAPH, cls(30, 4, 4, power=3), settings={"steps": 2}, out=tmp_path, **QUIET)
    with pytest.raises(InputError, match="model=an_instance"):
        kgc_pyg.load(tmp_path)
    loaded = kgc_pyg.load(tmp_path, model=cls(30, 4, 4, power=3))
    assert torch.equal(scores(loaded.model), scores(run.model))


@pytest.mark.parametrize("where", ["settings", "recipe"])
@pytest.mark.parametrize("cls", [OpticE, DistMult])
def test_reciprocal_cannot_be_set_for_a_model_that_is_built_without_it(cls, where):
    with pytest.raises(InputError, match="built with reciprocal=False"):
        kgc_pyg.train(GRAPH, cls(30, 4, 4), **{where: {"reciprocal": True}}, **QUIET)
    run = kgc_pyg.train(GRAPH, cls(30, 4, 4), settings={"steps": 1}, **QUIET)
    assert run.record["recipe"]["reciprocal"] is False


def test_a_built_models_arguments_are_its_recipes():
    model = OpticE(30, 4, 4, margin=2.0)
    recipe = kgc_pyg.train(GRAPH, model, settings={"steps": 1}, **QUIET).record["recipe"]
    assert (recipe["margin"], recipe["hidden_channels"], recipe["scale"]) == (2.0, 4, 10.0)
    with pytest.raises(InputError, match="scale belongs to the model's constructor"):
        kgc_pyg.train(GRAPH, model, settings={"scale": 3.0}, **QUIET)


class Degrees(Model):
    """Has no entity table: an answer scores by its degree, times a weight for the relation."""

    def __init__(self, num_nodes, num_relations, edge_index, learns=True):
        super().__init__(num_nodes, num_relations, 1)
        del self.node_emb, self.rel_emb
        self.weight = torch.nn.Parameter(torch.ones(num_relations)) if learns else None
        self.register_buffer("edge_index", edge_index, persistent=False)
        self.register_buffer("offset", torch.ones(()), persistent=False)

    @classmethod
    def build(cls, num_nodes, num_relations, reciprocal, tensors, arguments):
        return cls(num_nodes, num_relations, tensors["edge_index"], **arguments)

    def graph_tensors(self):
        return {"edge_index": self.edge_index}

    def use_graph(self, tensors):
        self.edge_index = tensors.get("edge_index", self.edge_index)

    def forward(self, head, rel, tail):
        degree = self.edge_index.flatten().bincount(minlength=self.num_nodes) + self.offset
        return degree[head] * degree[tail] * (1 if self.weight is None else self.weight[rel])


@pytest.mark.parametrize("learns", [True, False], ids=["no entity table", "no parameters"])
def test_a_model_with_no_entity_table_does_all_that_a_run_does(learns, monkeypatch, tmp_path):
    monkeypatch.setitem(MODELS, "degrees", Degrees)
    settings = {"steps": 3, "learns": learns}
    made = kgc_pyg.train(GRAPH, "degrees", settings=settings, out=tmp_path / "run", **QUIET)
    run = kgc_pyg.load(tmp_path / "run")
    assert not learns or (run.model.weight != 1).all()
    assert torch.equal(ranks(run.model, GRAPH), plain_ranks(made.model, GRAPH))
    assert len(run.predict("e1", "r0")) == 10
    run.export(tmp_path / "vectors")
    larger = run.add_entities([("new", "r0", "e1"), ("new", "r1", "e2")])
    new, relation = torch.tensor([30]), torch.tensor([3])
    weight = run.model.weight[3].item() if learns else 1
    assert larger.model(new, relation, new).item() == pytest.approx(3 * 3 * weight)


class Nearby(KGEModel):
    """Has no tensor at all."""

    def __init__(self):
        super().__init__(30, 4, 1)
        del self.node_emb, self.rel_emb

    def forward(self, head, rel, tail):
        return -(head + rel - tail).abs().float()


def test_a_plain_model_with_no_tensor_is_trained_ranked_and_stored(tmp_path):
    trainer = Trainer(Nearby(), GRAPH, Recipe())
    trainer.fit()
    assert trainer.position.step == 1
    kgc_pyg.train(GRAPH, Nearby(), out=tmp_path, **QUIET)
    mrr = (1 / plain_ranks(Nearby(), GRAPH)).mean().item()
    assert kgc_pyg.load(tmp_path, model=Nearby()).evaluate()["mrr"] == pytest.approx(mrr)


@pytest.mark.parametrize(
    "own",
    [Lookup(torch.randn(30, 4, 30)), Nearby(), random_model(("reade", {"fast": False}, 1), GRAPH)],
    ids=["scored by forward", "no parameters", "no single product"],
)
def test_an_ensemble_takes_any_model(own):
    ours = random_model(("optice", {}, False), GRAPH)
    model = Ensemble([ours, own], 4, torch.tensor([0.3, 0.7]))
    torch.testing.assert_close(scores(model), 0.3 * scores(ours) + 0.7 * scores(own))
    assert torch.equal(ranks(model, GRAPH), plain_ranks(model, GRAPH))
    scoring, (head, rel, tail) = scorer(model), GRAPH.triples("all")
    listed = scoring.listed(scoring.queries(head, rel), tail[:, None])
    torch.testing.assert_close(listed[:, 0], scores(model))


@pytest.mark.parametrize("name", [*MODELS, "ensemble"])
def test_a_model_comes_back_from_its_description_its_weights_and_the_graph(name):
    graph = copy.copy(GRAPH)
    graph.x = torch.randn(30, 3)
    if name == "ensemble":  # whose second member leaves the graph's features unused
        members = [random_model(("sacn", {}, True), x) for x in (graph, GRAPH)]
        model = Ensemble(members, 4, torch.tensor([0.2, 0.8]))
    else:
        model = random_model((name, {}, True), graph)
    tensors = stored_tensors(model, graph)
    assert [key for key in tensors if key.rpartition(".")[2] in graph] == []
    description = Description.from_dict(json.loads(json.dumps(describe(model).to_dict())))
    assert description == describe(model) and description.name == name
    assert torch.equal(scores(restore_model(description, tensors, graph).eval()), scores(model))


def test_features_that_the_graph_lacks_are_stored_with_the_model(tmp_path):
    model = ReadE(30, 4, 8, GRAPH.edge_index, GRAPH.edge_type, x=torch.randn(30, 3))
    kgc_pyg.train(GRAPH, model, settings={"steps": 3}, out=tmp_path, **QUIET)
    assert torch.equal(scores(kgc_pyg.load(tmp_path).model), scores(model))


@pytest.mark.parametrize("name", ["reade", "sacn"])
def test_a_placed_entity_passes_no_messages_after_saving_and_loading_either(name, tmp_path):
    run = kgc_pyg.train(GRAPH, name, settings=SMALL, **QUIET)
    larger = run.add_entities([("new", "r0", "e1"), ("e2", "r1", "new")])
    larger.save(tmp_path)
    loaded = kgc_pyg.load(tmp_path)
    torch.testing.assert_close(scores(loaded.model), scores(run.model))
    assert torch.equal(scores(loaded.model, larger.graph), scores(larger.model, larger.graph))


def test_types_stay_when_entities_are_added(tmp_path):
    graph = kgc_pyg.read([(f"film {i}", "by", f"person {i % 3}") for i in range(9)], holdout=0)
    graph.node_type_names = ["film", "person"]
    graph.node_type = torch.tensor(
        [name.startswith("person") for name in graph.entity_names]
    ).long()
    run = kgc_pyg.train(graph, "optice", settings=SMALL, **QUIET)
    run.add_entities([("Heat", "by", "person 1"), ("film 2", "by", "Jo")]).save(tmp_path)
    larger = kgc_pyg.load(tmp_path)
    assert larger.graph.node_type.tolist() == [*graph.node_type.tolist(), 0, 1]
    assert larger.graph.node_type_names == ["film", "person"]
    assert set(larger.predict("Heat", "by")["tail"]) == {"person 0", "person 2", "Jo"}
