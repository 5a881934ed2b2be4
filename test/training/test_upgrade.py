import json
from pathlib import Path

import pytest
import torch
from cases import random_graph, random_model
from safetensors.torch import load_file

import kgc_pyg
from kgc_pyg.nn import Ensemble
from kgc_pyg.training import choose_recipe
from kgc_pyg.training.recipes import stored_recipe
from kgc_pyg.training.storage import Description, describe, restore_model, stored_tensors
from kgc_pyg.training.upgrade import upgrade_tensors

GRAPH = random_graph()
STORED = Path(__file__).parents[1] / "fixtures/format-1-reade"
RECIPE = json.loads((STORED / "run.json").read_text())["recipe"]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ({}, {"init": "identity", "neighbor_weight": 1.0}),
        ({"product_init": True}, {"init": "product"}),
        ({"product_init": True, "identity_init": False}, {"init": "random"}),
        ({"message_passing": False}, {"neighbor_weight": 0.0}),
    ],
    ids=str,
)
def test_a_stored_recipe_means_what_it_meant(old, new):
    values = stored_recipe("reade", RECIPE | old).flat()
    kept = {key: RECIPE[key] for key in RECIPE.keys() - {"identity_init", "message_passing"}}
    assert (kept | new).items() <= values.items()
    assert values["relation_lr_factor"] == 1.0  # newer than that run


def test_a_retired_setting_changes_the_layers_below_it_and_names_its_successor(caplog):
    def init(recipe, **settings):
        return choose_recipe("reade", GRAPH, recipe, settings).model["init"]

    assert init(None, product_init=True) == "product"
    assert "product_init has been retired. Write init = 'product' instead." in caplog.text
    assert init({"init": "product"}, product_init=False) == "identity"
    assert init("paper", product_init=True) == "random"


def test_every_tensor_of_a_stored_checkpoint_finds_its_parameter():
    old = load_file(next(STORED.glob("weights-*")))
    model = kgc_pyg.load(STORED).model
    groups = "model.", "best.", "optimizer.mean.", "optimizer.square."
    new = upgrade_tensors(model, {group + key: x for group in groups for key, x in old.items()})
    assert {group + key for group in groups for key in model.state_dict()} <= new.keys()
    assert new["best.encoder.convs.0.gate.bias"] is old["convs.0.gate.bias"]
    assert new["optimizer.mean.decoder.norms.0.bias"] is old["decoder.norms.0.bias"]
    assert upgrade_tensors(model, new).keys() == new.keys()


def test_stored_edges_that_are_not_the_graphs_are_kept():
    """Format 1 has them among the weights, and they differ after `add_entities`."""
    other = random_graph(seed=1)
    model = Ensemble([random_model(("sacn", {}, True), other)], 4)
    old = {key.replace("encoder.", ""): x for key, x in model.state_dict().items()}
    old |= {f"members.0.{key}": other[key] for key in ("edge_index", "edge_type")}
    assert "members.0.norms.0.weight" in old
    loaded = restore_model(describe(model), old, GRAPH).eval()
    again = restore_model(describe(loaded), stored_tensors(loaded, GRAPH), GRAPH).eval()
    for restored in (loaded, again):
        assert torch.equal(restored(*GRAPH.triples()), model(*GRAPH.triples()))


def test_stored_features_that_are_the_graphs_survive_saving_again():
    graph = random_graph()
    graph.x = torch.randn(30, 2)
    model = random_model(("reade", {}, True), graph)
    old = {key.replace("encoder.", ""): x for key, x in model.state_dict().items()}
    old |= {key: graph[key] for key in ("edge_index", "edge_type", "x")}
    record = {"model": "reade", "title": "reade", "reciprocal": True}
    description = Description.from_dict({**record, "arguments": {"hidden_channels": 7}})
    tensors = stored_tensors(restore_model(description, old, graph), graph)
    again = restore_model(description, tensors, graph).eval()
    assert "x" not in tensors and torch.equal(again(*graph.triples()), model(*graph.triples()))
