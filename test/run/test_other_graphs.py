import pytest
import torch
from cases import Lookup, graph_of
from torch_geometric.data import HeteroData

import kgc_pyg
from kgc_pyg import InputError, Run
from kgc_pyg.evaluation import ranks


def named(run, split):
    return run.vocabulary.frame(run.graph.rows(split))


def read_again(run, **splits):
    """The run's own splits but for those given, with their rows and ids in another order."""
    frames = {split: named(run, split)[::-1] for split in ("train", "valid", "test")}
    return kgc_pyg.read(frames | splits)


def test_a_graph_in_another_order_is_matched_by_name(run):
    graph = read_again(run)
    assert graph.entity_names != run.graph.entity_names
    assert kgc_pyg.evaluate(run.model, graph) == pytest.approx(run.metrics["test"])
    assert run.evaluate(on=graph) == pytest.approx({**run.metrics["test"], "trained_on": 0})
    more = kgc_pyg.train(graph, run.model, settings={"steps": 1, "lr": 1e-6}, progress=False)
    assert more.metrics["test"]["mrr"] == pytest.approx(run.metrics["test"]["mrr"], abs=0.01)


def test_triples_that_the_run_trained_on_are_never_scored_as_held_out(run):
    train, test = named(run, "train"), named(run, "test")
    mixed = kgc_pyg.read(
        {"train": train[10:], "test": [*train[:10].values.tolist(), *test.values.tolist()]}
    )
    with pytest.raises(InputError, match=r"trained on 10 of .*run\.evaluate\(on=graph\)"):
        kgc_pyg.evaluate(run.model, mixed)
    result = run.evaluate(on=mixed)
    assert (result["trained_on"], result["mrr"]) == (10, pytest.approx(run.metrics["test"]["mrr"]))
    with pytest.raises(InputError, match="learnt from all"):
        run.evaluate(on={"train": train[10:], "test": train[:10]})


def test_a_users_own_triples_are_all_ranked(run):
    result = run.evaluate("all", on=named(run, "test"))
    assert result == pytest.approx({**run.metrics["test"], "trained_on": 0})


def test_unknown_names_and_a_run_in_place_of_a_model_are_refused(run):
    graph = kgc_pyg.read({"train": [("Zed", "lives in", "Oslo")], "test": named(run, "test")})
    for call in (lambda: kgc_pyg.evaluate(run.model, graph), lambda: run.evaluate(on=graph)):
        with pytest.raises(InputError, match="'Zed'"):
            call()
    with pytest.raises(InputError, match=r"run\.evaluate\(on=graph\)"):
        kgc_pyg.evaluate(run, run.graph)


@pytest.fixture(scope="module")
def films():
    data, generator = HeteroData(), torch.Generator().manual_seed(0)
    sizes = {"film": 40, "person": 30, "country": 5}
    for edge in (("film", "composer", "person"), ("person", "born in", "country")):
        ends = [torch.randint(sizes[kind], (200,), generator=generator) for kind in edge[::2]]
        data[edge].edge_index = torch.stack(ends)
    return kgc_pyg.train(
        data, "optice", settings={"steps": 2, "hidden_channels": 8}, progress=False
    )


def kinds(column):
    return {name.split(":")[0] for name in column}


def test_answers_and_ranks_of_a_hetero_data_keep_to_the_answers_type(films, tmp_path):
    films.save(tmp_path)
    run = kgc_pyg.load(tmp_path)
    assert kinds(run.predict("film:0", "composer", k=99)["tail"]) == {"person"}
    assert kinds(run.predict(None, "composer", "person:0", k=99)["head"]) == {"film"}
    assert set(run.predict("person:0", None, "country:0", include_known=True)["relation"]) == {
        "born in"
    }
    born = run.graph.test_triples[:, 1] == run.vocabulary.relations.id("born in")
    assert born.any() and ranks(run.model, run.graph)[0, born].max() <= 5


def test_new_entities_keep_a_graph_typed(films):
    larger = films.add_entities([("film:0", "composer", "person:new")])
    tails = larger.predict("film:1", "composer", k=99)["tail"]
    assert kinds(tails) == {"person"} and "person:new" in set(tails)
    assert "person:new" not in set(larger.predict("person:1", "born in", k=99)["tail"])


def test_a_type_narrows_the_answers():
    graph = graph_of([[0, 0, 1], [0, 0, 2]], num_nodes=6)
    run = Run(Lookup(torch.zeros(6, 1, 6)), graph, {})
    with pytest.raises(InputError, match="--types"):
        run.predict("e0", "r0", type="city")
    graph.node_type = torch.tensor([0, 1, 2, 1, 2, 0])
    graph.node_type_names = ["person", "city", "country"]
    run = Run(run.model, graph, {})
    assert set(run.predict("e0", "r0")["tail"]) == {"e3", "e4"}
    assert list(run.predict("e0", "r0", type="city")["tail"]) == ["e3"]
    with pytest.raises(InputError, match="No training fact has the type 'person'"):
        run.predict("e0", "r0", type="person")
    with pytest.raises(InputError, match="Nearest: 'city'"):
        run.predict("e0", "r0", type="City")
