import json
from typing import Annotated

import pytest
from torch_geometric.nn import KGEModel

import kgc_pyg
from kgc_pyg import InputError
from kgc_pyg.evaluation.evaluator import Evaluator
from kgc_pyg.nn import Setting
from kgc_pyg.training import choose_recipe
from kgc_pyg.training.search_space import search_space

pytest.importorskip("optuna")
SMALL = {"settings": {"steps": 12, "hidden_channels": 8}, "device": "cpu"}


def test_the_written_recipe_repeats_the_best_trial(demo, tmp_path):
    result = kgc_pyg.tune(demo, trials=3, out=tmp_path / "mine.toml", **SMALL)
    assert result["start_mrr"] == kgc_pyg.train(demo, "optice", **SMALL).metrics["valid"]["mrr"]
    again = kgc_pyg.train(demo, "optice", recipe=tmp_path / "mine.toml", device="cpu")
    assert again.metrics["valid"]["mrr"] == result["valid_mrr"] >= result["start_mrr"]


def test_a_resumed_search_ends_as_an_unbroken_one_does(demo, tmp_path):
    out = tmp_path / "mine.toml"
    kgc_pyg.tune(demo, trials=2, out=out, **SMALL)
    with pytest.raises(InputError, match="--overwrite"):
        kgc_pyg.tune(demo, trials=6, out=out, **SMALL)
    with pytest.raises(InputError, match="model was optice, is complex"):
        kgc_pyg.tune(demo, "complex", trials=6, out=out, resume=True, **SMALL)
    with pytest.raises(InputError, match="steps was 12, is 13"):
        kgc_pyg.tune(demo, trials=6, out=out, resume=True, settings={"steps": 13})
    resumed = kgc_pyg.tune(demo, trials=6, out=out, resume=True, **SMALL)
    assert resumed == kgc_pyg.tune(demo, trials=6, **SMALL)


def test_the_test_split_is_never_ranked(demo, monkeypatch):
    splits, ranks = [], Evaluator.ranks

    def spy(self, scorer, split, subset=None):
        splits.append(split)
        return ranks(self, scorer, split, subset)

    monkeypatch.setattr(Evaluator, "ranks", spy)
    kgc_pyg.tune(demo, "complex", trials=2, **SMALL)
    assert set(splits) == {"valid"}


def test_the_search_keeps_given_settings_and_every_part_of_reade(demo):
    space = search_space(choose_recipe("reade", demo), {"lr"})
    assert "lr" not in space and "n3_weight" not in space
    assert space["contrastive_weight"].low > 0 and space["neighbor_weight"].low > 0


def test_a_graph_with_no_best_recipe_is_sent_to_tune(demo):
    with pytest.raises(InputError, match="kgc-pyg tune"):
        choose_recipe("optice", demo, "best")


def test_trials_from_before_a_setting_existed_resume(demo, tmp_path):
    out, options = tmp_path / "mine.toml", {**SMALL, "model": "reade"}
    first = kgc_pyg.tune(demo, trials=1, out=out, **options)
    journal = out.with_suffix(".trials")
    newer = ("relation_lr_factor", "product_init")

    def older(pairs):
        return {key: value for key, value in pairs if key not in newer}

    rows = [json.loads(line, object_pairs_hook=older) for line in journal.read_text().splitlines()]
    journal.write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    resumed = kgc_pyg.tune(demo, trials=3, out=out, resume=True, **options)
    assert resumed["valid_mrr"] >= resumed["start_mrr"] == first["start_mrr"]


def test_tuning_needs_no_symbolic_link_which_windows_refuses(demo, tmp_path, monkeypatch):
    def refuse(*_):
        raise PermissionError("A required privilege is not held by the client")

    monkeypatch.setattr("os.symlink", refuse)
    kgc_pyg.tune(demo, trials=1, out=tmp_path / "mine.toml", **SMALL)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["mine.toml", "mine.trials"]


def test_a_users_class_is_built_anew_for_each_trial_with_its_own_settings(demo, tmp_path):
    scales = []

    class Scaled(KGEModel):
        def __init__(
            self,
            num_nodes,
            num_relations,
            hidden_channels,
            scale: Annotated[float, Setting(above=0, search_factor=4)] = 2.0,
        ):
            super().__init__(num_nodes, num_relations, hidden_channels)
            self.scale = scale
            scales.append(scale)

        def forward(self, head, rel, tail):
            product = self.node_emb(head) * self.rel_emb(rel) * self.node_emb(tail)
            return self.scale * product.sum(dim=-1)

    others = search_space(choose_recipe(Scaled, demo), ()).keys() - {"scale"}
    values = choose_recipe(Scaled, demo).flat()
    options = {"settings": {**{key: values[key] for key in others}, **SMALL["settings"]}}
    options |= {"out": tmp_path / "mine.toml", "device": "cpu"}
    kgc_pyg.tune(demo, Scaled, trials=2, **options)
    result = kgc_pyg.tune(demo, Scaled, trials=3, resume=True, **options)
    assert len(set(scales)) == 3 and all(0.5 <= x <= 8 for x in scales)
    again = kgc_pyg.train(demo, Scaled, recipe=tmp_path / "mine.toml", device="cpu")
    assert again.metrics["valid"]["mrr"] == result["valid_mrr"]
    with pytest.raises(InputError, match="dict is no KGEModel"):
        kgc_pyg.tune(demo, dict)
