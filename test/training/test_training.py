import copy
from functools import partial

import pytest
import torch
import torch.nn.functional as F
from cases import VARIANTS, Lookup, forward_scores, graph_of, random_graph, random_model, variant_id

import kgc_pyg
from kgc_pyg import InputError
from kgc_pyg.nn import OpticE
from kgc_pyg.training import MODELS, Diverged, Objective, Recipe, Trainer, choose_recipe
from kgc_pyg.training.optimizer import RowAdam

GRAPH = random_graph()
QUIET = {"progress": False, "device": "cpu"}


def plain_loss(model, graph, batch, recipe):
    known = set(map(tuple, graph.rows("train").tolist()))
    size, total = graph.num_relations, 0
    for group in range(len(batch.anchor)):
        drawn = (
            range(graph.num_nodes) if batch.negatives is None else batch.negatives[group].tolist()
        )
        parts = batch.anchor, batch.relation, batch.answer, batch.weight
        for a, r, answer, weight in zip(*(x[group].tolist() for x in parts)):
            f = forward_scores(model, graph, a, r % size, r >= size)
            pool = [*drawn, *[a] * recipe.anchor_negative]
            rivals = f[
                [e for e in pool if ((e, r - size, a) if r >= size else (a, r, e)) not in known]
            ]
            p = (recipe.temperature * rivals.detach()).softmax(0)
            loss = -F.logsigmoid(recipe.margin + f[answer])
            total = total + weight * (loss - (p * F.logsigmoid(-rivals - recipe.margin)).sum())
    return total


@pytest.mark.parametrize("name", ["optice", "rotate", "transe", "own"])
@pytest.mark.parametrize(
    "settings",
    [
        {"group_size": 1},
        {"group_size": 50},
        {"group_size": 0},
        {"group_size": 0, "anchor_negative": True},
        {"group_size": 1, "anchor_negative": True},
        {"negatives": 0},
    ],
    ids=str,
)
def test_the_loss_equals_the_papers_for_any_sharing_of_negatives(name, settings):
    own = Lookup(torch.randn(30, 4, 30))
    model = (own if name == "own" else random_model((name, {}, False), GRAPH)).double()
    recipe = Recipe(**{"negatives": 6, "precision": "float32", "temperature": 0.7, **settings})
    objective = Objective(model, GRAPH, recipe)
    batch = objective.sample(torch.arange(150))
    assert len(batch.anchor) == 150 // (recipe.group_size or 150)
    torch.testing.assert_close(objective(batch), plain_loss(model, GRAPH, batch, recipe))


@pytest.mark.parametrize(("sampling", "share"), [("bernoulli", 0.8), ("adversarial", 0.5)])
def test_bernoulli_sampling_corrupts_the_tail_with_probability_hpt_over_hpt_plus_tph(
    sampling, share
):
    graph = graph_of([[head, 0, 9] for head in range(4)])  # hpt = 4 and tph = 1
    objective = Objective(OpticE(10, 1, 2), graph, Recipe(sampling=sampling))
    batch = objective.sample(torch.arange(4).repeat(2000))
    assert (batch.answer == 9).float().mean().item() == pytest.approx(share, abs=0.02)


def test_frequent_triples_weigh_less():
    graph = graph_of([[0, 0, 1], [0, 0, 2], [3, 0, 4]])
    objective = Objective(OpticE(5, 1, 2), graph, Recipe(frequency_weights=True))
    expected = torch.tensor([5.0 + 4, 5 + 4, 4 + 4]).rsqrt()
    torch.testing.assert_close(
        objective.sample(torch.arange(3)).weight[0], expected / expected.sum()
    )


def test_where_entities_have_several_types_a_negative_has_any_that_can_answer():
    graph = graph_of([[0, 0, 3]], num_nodes=7)
    graph.node_type_names = ["person", "place", "country", ""]
    graph.node_type = torch.tensor([0, 0, 0, 1, 2, 2, 3])
    graph.more_types = torch.tensor([[4, 1]])  # one of the countries is known to be a place
    model = Lookup(torch.zeros(7, 1, 7))
    objective = Objective(model, graph, Recipe(negatives=0))
    for _ in range(20):
        objective(objective.sample(torch.tensor([0]))).backward()
    assert model.scores.grad[0, 0].nonzero().flatten().tolist() == [3, 4, 6]


def test_an_entity_of_another_type_is_no_negative():
    graph = graph_of([[0, 0, 3]], num_nodes=6)
    graph.node_type = torch.tensor([0, 0, 0, 1, 1, 1])
    model = Lookup(torch.zeros(6, 1, 6))
    objective = Objective(model, graph, Recipe(negatives=5))
    for _ in range(20):
        objective(objective.sample(torch.tensor([0]))).backward()
    assert model.scores.grad[:, 0].nonzero().tolist() == [[0, 3], [0, 4], [0, 5], [1, 3], [2, 3]]


@pytest.mark.parametrize("name", MODELS)
def test_every_model_learns_the_demo_with_its_default_recipe(name, demo):
    settings = {"steps": 150, "hidden_channels": 33, "batch_size": 256}
    run = kgc_pyg.train(demo, name, settings=settings, **QUIET)
    assert run.metrics["test"]["mrr"] > 0.3  # a guess gives 0.03


@pytest.mark.parametrize("variant", VARIANTS, ids=variant_id)
@pytest.mark.parametrize("loss", ["negative-sampling", "softmax", "binary"])
@pytest.mark.parametrize(
    "rows", [[[0, 0, 0]], [[h, 0, t] for h in (0, 1) for t in (0, 1)]], ids=len
)
def test_one_triple_or_no_possible_negative_trains_with_a_finite_loss(variant, loss, rows):
    graph = graph_of(rows)
    trainer = Trainer(random_model(variant, graph, 3), graph, Recipe(steps=2, loss=loss))
    trainer.fit()
    assert trainer.position.step == 2
    assert all(0 <= check["loss"] < 1e3 for check in trainer.position.history)


@pytest.mark.parametrize("name", ["optice", "reade", "sacn"])
def test_held_out_triples_change_no_weight(name):
    other = copy.copy(GRAPH)
    other.valid_triples, other.test_triples = GRAPH.test_triples[:9], GRAPH.valid_triples[:5]
    settings = {"steps": 4, "hidden_channels": 8, "negatives": 9}
    last = []
    for graph in (GRAPH, other):
        torch.manual_seed(0)
        model = random_model((name, {}, False), graph)
        trainer = Trainer(model, graph, choose_recipe(name, GRAPH, settings=settings))
        trainer.validate = dict  # or the choice of the best weights would differ
        trainer.fit()
        last.append(model(*GRAPH.triples("test")))
    assert torch.equal(*last)


@pytest.mark.parametrize("name", ["optice", "reade"])
def test_a_seed_repeats_and_leaves_the_callers_random_state(name):
    state = torch.get_rng_state()
    settings = {"steps": 6, "hidden_channels": 8}
    runs = [kgc_pyg.train(GRAPH, name, settings=settings, seed=s, **QUIET) for s in (1, 1, 2)]
    weights = [run.model.node_emb.weight for run in runs]
    assert torch.equal(weights[0], weights[1]) and not torch.equal(weights[0], weights[2])
    assert torch.equal(state, torch.get_rng_state())


def test_a_compiled_step_gives_the_same_weights(monkeypatch):
    monkeypatch.setattr(
        torch, "compile", partial(torch.compile, backend="aot_eager", fullgraph=True)
    )
    settings = {"steps": 3, "hidden_channels": 8, "negatives": 9, "precision": "float32"}
    runs = [
        kgc_pyg.train(GRAPH, "optice", settings={**settings, "compile": x}, **QUIET)
        for x in (False, True)
    ]
    torch.testing.assert_close(*(run.model(*GRAPH.triples()) for run in runs), atol=1e-3, rtol=0)


def test_a_score_factor_gives_the_loss_of_a_model_whose_scores_are_that_much_larger():
    scores, settings = torch.randn(30, 4, 30), {"anchor_negative": True, "precision": "float32"}
    scaled = Objective(Lookup(scores), GRAPH, Recipe(negatives=6, score_factor=3.0, **settings))
    larger = Objective(Lookup(3 * scores), GRAPH, Recipe(negatives=6, **settings))
    batch = scaled.sample(torch.arange(20))
    torch.testing.assert_close(scaled(batch), larger(batch))


def test_the_l2_penalty_is_on_the_query_and_the_answer():
    model = random_model(("distmult", {}, False), GRAPH)
    plain, penalised = (
        Objective(model, GRAPH, Recipe(l2_weight=x, precision="float32")) for x in (0, 0.5)
    )
    batch = plain.sample(torch.arange(20))
    anchor, relation, answer = batch.queries()
    query = model.node_emb(anchor) * model.rel_emb(relation % 4)
    expected = 0.5 * (query.square().sum() + model.node_emb(answer).square().sum()) / 20
    torch.testing.assert_close(penalised(batch) - plain(batch), expected)


def test_the_best_weights_are_kept_and_patience_stops_the_run():
    model = OpticE(30, 4, 5)
    trainer = Trainer(model, GRAPH, Recipe(steps=12, patience=3))
    figures, seen = iter([0.1, 0.5, 0.4, 0.3, 0.2, 0.9]), []
    trainer.validate = lambda: {"mrr": next(figures)}
    trainer.fit(on_check=lambda _: seen.append(model.node_emb.weight.clone()))
    assert len(seen) == 5
    assert torch.equal(model.node_emb.weight, seen[1]) and not torch.equal(seen[1], seen[4])


@pytest.mark.parametrize(("sample", "kept"), [(0, 1), (10, 3)], ids=["whole split", "a sample"])
def test_a_samples_noise_does_not_bring_back_earlier_weights(sample, kept):
    trainer = Trainer(OpticE(30, 4, 5), GRAPH, Recipe(steps=5, validation_triples=sample))
    figures = iter([0.1, 0.5, 0.49, 0.48, 0.3])
    trainer.validate = lambda: {"mrr": next(figures)}
    trainer.fit()
    assert trainer.position.best == kept


def test_a_nan_loss_stops_training_and_the_last_good_model_stays(tmp_path):
    class Fragile(Lookup):
        calls = 0

        def forward(self, *triples):
            self.calls += self.training
            return super().forward(*triples) * (torch.nan if self.calls > 5 else 1)

    model = Fragile(torch.zeros(30, 4, 30))
    with pytest.raises(Diverged, match="NaN"):
        kgc_pyg.train(GRAPH, model, settings={"steps": 24}, out=tmp_path, **QUIET)
    saved = kgc_pyg.load(tmp_path, model=Lookup(torch.zeros(30, 4, 30))).model
    assert saved.scores.isfinite().all() and saved.scores.any()
    assert torch.equal(saved.scores, model.scores)


def test_max_minutes_fits_the_whole_schedule_into_the_time(monkeypatch):
    trainer = Trainer(OpticE(30, 4, 5), GRAPH, Recipe(steps=3, patience=0), max_minutes=1)
    rates, started = [], trainer._started
    monkeypatch.setattr("time.perf_counter", lambda: started + len(rates) + 1)  # a second a step
    trainer.optimizer.step = lambda step, rate: rates.append(rate)
    trainer.fit()
    assert len(rates) == 60
    assert rates[0] == 1 and rates[33] == pytest.approx(0.5) and rates[-1] < 0.02


def test_slow_validation_leaves_most_of_a_time_limit_to_training(monkeypatch):
    trainer = Trainer(OpticE(30, 4, 5), GRAPH, Recipe(patience=0), max_minutes=2)
    spent, started, saves = [], trainer._started, []
    monkeypatch.setattr("time.perf_counter", lambda: started + sum(spent))
    trainer.optimizer.step = lambda *_: spent.append(1)
    trainer.validate = lambda: spent.append(9) or {"mrr": 0.5}  # twelve would take 108 seconds
    trainer.fit(on_check=lambda at: saves.append(at.step))
    assert spent.count(1) >= 90 and sum(spent) <= 121 and len(saves) >= 10


def test_the_papers_schedule_drops_tenfold_at_half_time():
    recipe = choose_recipe("optice", GRAPH, "paper")
    assert [recipe.rate(x) for x in (0, 0.49, 0.5, 0.99)] == [1, 1, 0.1, 0.1]
    assert recipe.group_size == 1


@pytest.mark.parametrize("sparse", [False, True])
def test_the_optimizer_is_adamw_and_sparse_steps_touch_used_rows_alone(sparse):
    ours = OpticE(6, 1, 3, sparse=True)
    theirs, start = copy.deepcopy(ours), ours.node_emb.weight.clone()
    theirs.node_emb.sparse = False
    optimizer = RowAdam(ours, Recipe(lr=0.1, weight_decay=0.5, sparse=sparse))
    reference = torch.optim.AdamW(theirs.node_emb.parameters(), 0.1, eps=1e-12, weight_decay=0.5)
    for step in range(3):
        reference.zero_grad()
        for model in (ours, theirs):
            model.node_emb(torch.tensor([1, 4, 1])).sin().sum().backward()
        optimizer.step(step, 1.0)
        reference.step()
    expected = theirs.node_emb.weight.detach()
    if sparse:
        expected[[0, 2, 3, 5]] = start[[0, 2, 3, 5]].detach()
    torch.testing.assert_close(ours.node_emb.weight, expected)


def test_adams_first_step_is_each_parameters_own_rate():
    model = random_model(("reade", {}, False), GRAPH)
    start = copy.deepcopy(model.state_dict())
    sum(parameter.sum() for parameter in model.parameters()).backward()
    RowAdam(model, Recipe(lr=0.1, shared_lr_factor=0.2, relation_lr_factor=3.0)).step(0, 0.5)
    for name, rate in (("node_emb", 0.05), ("decoder.lin", 0.01), ("rel_emb", 0.03)):
        weight = model.get_parameter(f"{name}.weight")
        torch.testing.assert_close(weight, start[f"{name}.weight"] - rate)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "optic"}, "Nearest: 'optice'"),
        ({"recipe": "papers"}, "Nearest: 'paper'"),
        ({"recipe": "missing.toml"}, "Cannot read the recipe"),
        ({"settings": {"batchsize": 3}}, "Nearest: 'batch_size'"),
        ({"settings": {"steps": 0}}, "above 0"),
        ({"settings": {"lr": "fast"}}, "is a number"),
        ({"settings": {"loss": "hinge"}}, "softmax"),
        ({"max_minutes": 0}, "above 0"),
        ({"resume": True}, "needs --out"),
        ({"device": "cuda:99"}, "no CUDA device"),
        ({"settings": {"hidden_channels": 10**10}}, r"needs about .* GiB.* Lower "),
    ],
)
def test_a_mistake_is_named(options, message):
    with pytest.raises(InputError, match=message):
        kgc_pyg.train(GRAPH, **{"model": "optice", **options})


def test_settings_override_a_recipe_file_which_overrides_the_quick_recipe(tmp_path):
    (tmp_path / "mine.toml").write_text("lr = 0.5\nsteps = 7\nmodulation = 0.9\n")
    recipe = choose_recipe("optice", GRAPH, tmp_path / "mine.toml", {"steps": 8})
    assert (recipe.lr, recipe.steps, recipe.model["modulation"]) == (0.5, 8, 0.9)
    assert recipe.batch_size == choose_recipe("optice", GRAPH).batch_size


@pytest.mark.parametrize("name", ["optice", "aoptice", "poptice", "reade", "sacn"])
def test_the_paper_recipes_run(name):
    settings = {"steps": 2, "hidden_channels": 8}
    run = kgc_pyg.train(GRAPH, name, recipe="paper", settings=settings, **QUIET)
    assert (run.record["steps"], run.record["title"]) == (2, name)


def test_no_packaged_reade_recipe_is_an_ablation():
    for dataset in ("", "fb15k-237", "wn18rr", "umls"):
        graph = copy.copy(GRAPH)
        graph.dataset = dataset
        for recipe in ("quick", "auto", "paper"):
            settings = choose_recipe("reade", graph, recipe).model
            assert random_model(("reade", settings, False), graph).left_out() == ""
