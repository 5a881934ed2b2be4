import tomllib
from importlib.resources import files
from types import SimpleNamespace

import pytest
from cases import random_graph

from kgc_pyg import InputError
from kgc_pyg.nn import OpticE, ReadE
from kgc_pyg.training import MODELS, Recipe, build_model, choose_recipe
from kgc_pyg.training.recipes import best_known
from kgc_pyg.training.recipes.rules import GraphSize, follow

GRAPH = random_graph()
FOLDER = files("kgc_pyg.training.recipes")


def sized(entities, triples, dataset=""):
    return SimpleNamespace(num_nodes=entities, num_edges=triples, dataset=dataset)


def test_reades_paper_recipe_has_the_papers_number_of_parameters():
    recipe = choose_recipe("reade", sized(14_541, 272_115, "fb15k-237"), "paper")
    model = build_model("reade", 14_541, 237, recipe.model, True, GRAPH.to_dict())
    assert round(sum(x.numel() for x in model.parameters()) / 1e6, 1) == 11.1


def test_a_recipe_says_which_of_four_layers_gave_each_value(tmp_path):
    path = tmp_path / "mine.toml"
    path.write_text("lr = 0.5\nsteps = 7\n")
    recipe = choose_recipe("optice", sized(135, 5216, "umls"), path, {"steps": 8})
    rows = {row["setting"]: (row["value"], row["origin"]) for row in recipe.explain()}
    assert rows["schedule"] == ("linear", "default")
    assert rows["batch_size"] == (512, "optice.toml [quick]")
    assert (rows["lr"], rows["steps"]) == ((0.5, str(path)), (8, "settings"))
    assert len({origin for _, origin in rows.values()}) == 4


@pytest.mark.parametrize("name", MODELS)
def test_each_model_has_a_file_whose_recipes_all_resolve_and_explain_themselves(name):
    tables = tomllib.loads(FOLDER.joinpath(f"{name}.toml").read_text("utf-8"))
    jobs = [(recipe, "") for recipe in ("auto", *tables) if recipe != "best"]
    for recipe, dataset in [*jobs, *(("best", x) for x in best_known(name))]:
        rows = choose_recipe(name, sized(20_000, 90_000, dataset), recipe).explain()
        assert [row["setting"] for row in rows if not row["meaning"]] == []
        assert [row["setting"] for row in rows if ":math:" in row["meaning"]] == []


def test_auto_ignores_what_is_known_of_a_benchmark():
    known, unknown = sized(14541, 272115, "fb15k-237"), sized(14541, 272115)
    assert choose_recipe("optice", known).steps == 5000
    assert choose_recipe("optice", known, "auto") == choose_recipe("optice", unknown)
    assert choose_recipe("optice", unknown).steps == 40 * 272115 // 2048


def test_a_value_follows_the_graph():
    table = {
        "batch_size": {"triples_divided_by": 100, "least": 256, "most": 2048},
        "steps": {"epochs": 3, "umls": 7},
        "lr": {"usual": 0.01, "small": 0.04},
        "hold": {"usual": 0.0, "small": 0.5},
        "fanout": {"usual": 0, "large": 4},
    }
    # 5,000 is the geometric mean of 2,500 and 10,000, between which a graph is partly small.
    expected = {"batch_size": 500, "steps": 300, "lr": 0.02, "hold": 0.25, "fanout": 0}
    assert follow(table, GraphSize(5000, 50_000)) == expected
    assert follow(table, GraphSize(5000, 50_000, "umls"))["steps"] == 7
    assert [follow(table, GraphSize(x, 10**7))["fanout"] for x in (99_999, 100_000)] == [0, 4]
    with pytest.raises(InputError, match="Nearest: 'small'"):
        follow({"lr": {"usual": 0.01, "smal": 0.04}}, GraphSize(5000, 50_000))


@pytest.mark.parametrize("name", ["optice", "reade", "complex", "conve", "transe"])
@pytest.mark.parametrize("grows", ["entities", "triples"])
def test_a_slightly_larger_graph_gets_a_slightly_different_recipe(name, grows):
    sizes = [round(1000 * 1.05**i) for i in range(125)]
    graphs = [sized(x, 10 * x) if grows == "entities" else sized(20_000, 10 * x) for x in sizes]
    recipes = [choose_recipe(name, graph).flat() for graph in graphs]
    for key in ("hidden_channels", "batch_size", "steps", "negatives"):
        values = [recipe[key] for recipe in recipes]
        assert all(0.8 < a / b < 1.25 for a, b in zip(values, values[1:])), key


@pytest.mark.parametrize("name", ["optice", "complex", "tucker"])
def test_one_more_entity_changes_only_settings_that_have_no_values_in_between(name):
    for entities in (2499, 4999, 5000, 9999, 99_999):
        a, b = (choose_recipe(name, sized(entities + i, 10**6)).flat() for i in (0, 1))
        near = {k: x if type(x) is str else pytest.approx(x, 0.02, 1e-3) for k, x in b.items()}
        changed = {key for key in a if a[key] != near[key]}
        switches = {"anchor_negative", "gradient_samples", "mask_known", "reciprocal", "sparse"}
        assert changed <= switches


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("reade", {"entity_dropout": 1.0}, "entity_dropout must be below 1"),
        ("reade", {"drop_ratio": 1.5}, "drop_ratio must be 1 or less"),
        ("reade", {"init": "produkt"}, "Nearest: 'product'"),
        ("tucker", {"relation_channels": 0}, "must be 1 or more"),
        ("transe", {"p_norm": 0}, "must be above 0"),
        ("poptice", {"modulation": 0.5}, "Unknown setting 'modulation'"),
        ("optice", {"lr": float("nan")}, "must be finite"),
        ("optice", {"momentum": -0.1}, "must be 0 or more"),
    ],
)
def test_a_value_outside_its_range_is_refused(name, settings, message):
    with pytest.raises(InputError, match=message):
        choose_recipe(name, GRAPH, settings=settings)


def test_a_constructor_keeps_to_the_same_ranges():
    with pytest.raises(ValueError, match="num_layers must be 1 or more"):
        ReadE(30, 4, 8, GRAPH.edge_index, GRAPH.edge_type, num_layers=0)
    with pytest.raises(ValueError, match="scale must be above 0"):
        OpticE(30, 4, 8, 6.0, 0)


def test_a_whole_recipe_is_taken_as_it_is():
    recipe = choose_recipe("reade", sized(10**6, 10**7), settings={"negatives": "all"})
    assert choose_recipe("reade", GRAPH, recipe) == recipe and recipe.negatives == 0
    assert Recipe().flat().items() <= choose_recipe("custom", GRAPH, Recipe()).flat().items()


def test_a_short_time_limit_narrows_the_model_unless_the_graph_is_small_or_a_width_is_given():
    def width(graph, *job):
        return choose_recipe("optice", graph, None, *job).model["hidden_channels"]

    usual, small = sized(20_000, 300_000), sized(500, 9000)
    # Half way between 2 and 10 on a log scale gives the geometric mean of 80 and 352.
    assert [width(usual, {}, x) for x in (0.1, 2, 20**0.5, 10, 600)] == [80, 80, 168, 352, 352]
    assert width(usual, {"hidden_channels": 300}, 1) == 300
    assert choose_recipe("optice", small, core_minutes=0.1) == choose_recipe("optice", small)


def test_evidence_halves_the_steps_only_on_a_dense_graph_of_usual_size():
    def steps(*size):
        return [choose_recipe("optice", sized(*size), evidence=x).steps for x in (False, True)]

    assert steps(20_000, 100 * 2048) == [4000, 2000]  # 40 and 20 epochs of 100 batches
    for size in ((2000, 200_000), (50_000, 150_000), (100_000, 1_000_000)):
        assert len(set(steps(*size))) == 1
