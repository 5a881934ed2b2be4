import random

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch_geometric.data import Data, HeteroData
from torch_geometric.transforms import ToUndirected

import kgc_pyg
from kgc_pyg.data import describe
from kgc_pyg.data.draws import stable_numbers
from kgc_pyg.data.mirrors import mirrored_relations
from kgc_pyg.data.split import MAX_HELD_OUT

SPLITS = ("train", "valid", "test")


def pairs(count, people=200, seed=0):
    rng = random.Random(seed)
    drawn = {tuple(sorted(rng.sample(range(people), 2))) for _ in range(2 * count)}
    return [(f"p{a}", f"p{b}") for a, b in rng.sample(sorted(drawn), count)]


def split_of(source, **options):
    graph = kgc_pyg.read(source, **options)
    entities, relations = graph.entity_names, graph.relation_names
    return {
        (entities[h], relations[r], entities[t]): split
        for split in SPLITS
        for h, r, t in graph.rows(split).tolist()
    }


FOLLOWS = [(a, "follows", b) for a, b in pairs(1000)]
EDGES = torch.tensor([[int(a[1:]), int(b[1:])] for a, _, b in FOLLOWS]).T


def hetero():
    data = HeteroData()
    data["user"].num_nodes = data["film"].num_nodes = 200
    data["user", "likes", "film"].edge_index = EDGES
    return ToUndirected()(data)


MIRRORED = {
    "inverse": FOLLOWS + [(b, "followed by", a) for a, _, b in FOLLOWS],
    "both ways": FOLLOWS + [(b, "follows", a) for a, _, b in FOLLOWS],
    "repeated": FOLLOWS + [(a, "tracks", b) for a, _, b in FOLLOWS],
    "nearly always": FOLLOWS + [(b, "followed by", a) for a, _, b in FOLLOWS[:900]],
    "within a wider one": FOLLOWS + [(b, "is idol of", a) for a, _, b in FOLLOWS[:300]],
    "undirected": ToUndirected()(Data(edge_index=EDGES, num_nodes=200)),
    "undirected with types": hetero(),
}


@pytest.mark.parametrize("kind", MIRRORED)
def test_no_held_out_fact_has_its_mirror_in_another_split(kind):
    splits = {}
    for (head, _, tail), split in split_of(MIRRORED[kind]).items():
        splits.setdefault(frozenset((head, tail)), set()).add(split)
    assert all(len(found) == 1 for found in splits.values())
    assert 25 < sum(found == {"test"} for found in splits.values()) < 80
    assert any("Held out together" in line for line in describe(kgc_pyg.read(MIRRORED[kind])))


def test_mirrored_noise_scores_near_chance():
    settings = {"steps": 150, "hidden_channels": 32, "batch_size": 512}
    run = kgc_pyg.train(MIRRORED["both ways"], "distmult", settings=settings, progress=False)
    assert run.metrics["test"]["mrr"] < 0.1  # chance is .03 among 200 entities


def test_relations_that_seldom_meet_are_split_apart():
    rows = FOLLOWS + [(a, "likes", b) for a, b in pairs(1000, seed=1)]
    rows += [(a, "likes", b) for a, _, b in FOLLOWS[:300]]
    splits = split_of(rows)
    assert kgc_pyg.read(rows).reading["mirrors"] == []
    assert any(splits[a, "likes", b] != splits[a, r, b] for a, r, b in FOLLOWS[:300])


def test_given_splits_stay_and_their_mirrored_facts_are_counted():
    back = MIRRORED["inverse"][1000:]
    source = {"train": FOLLOWS[10:] + back[50:], "valid": FOLLOWS[:10], "test": back[:50]}
    report = kgc_pyg.inspect(kgc_pyg.read(source))
    assert [report[key] for key in ("test", "mirrored_valid", "mirrored_test")] == [50, 0, 40]
    assert report["reading"]["split"] == {"kind": "given"}


@pytest.mark.parametrize("kind", ["inverse", "both ways"])
def test_the_other_facts_keep_their_split_when_rows_come_go_or_move(kind):
    rows = MIRRORED[kind] + [(a, "likes", b) for a, b in pairs(2000, seed=1)]
    before = split_of(rows)
    changed = random.Random(0).sample(rows, 3700) + [("new", "knows", f"p{i}") for i in range(4)]
    changed += [(a, "adores", b) for a, _, b in FOLLOWS[:8]]
    after = split_of(changed)
    assert all(after[fact] == before[fact] for fact in after.keys() & before.keys())


def test_the_split_has_a_seed_of_its_own():
    assert split_of(FOLLOWS, seed=1) == split_of(FOLLOWS, seed=1) != split_of(FOLLOWS)
    expected = {"kind": "made", "holdout": 0.1, "seed": 3}
    assert kgc_pyg.read(FOLLOWS, seed=3, holdout=0.1).reading["split"] == expected


def test_a_relation_with_no_held_out_fact_is_named():
    graph = kgc_pyg.read(FOLLOWS + [(f"p{i}", "has passport", f"no. {i}") for i in range(200)])
    assert graph.reading["not_held_out"] == ["has passport"]
    assert "no fact was held out: 'has passport'" in "\n".join(describe(graph))


TRIPLE = st.tuples(st.integers(0, 9), st.integers(0, 3), st.integers(0, 9))


@given(st.lists(TRIPLE, min_size=1, max_size=80, unique=True), st.integers(0, 9))
def test_a_split_loses_nothing_and_keeps_every_name_in_train(rows, seed):
    data = Data(edge_index=torch.tensor(rows).T[::2], edge_type=torch.tensor(rows)[:, 1])
    graph = kgc_pyg.read(data, holdout=0.3, seed=seed)
    assert sorted(map(tuple, graph.rows("all").tolist())) == sorted(rows)
    for columns in ([0, 2], [1]):
        everything = torch.tensor(rows)[:, columns].unique()
        assert torch.equal(graph.rows()[:, columns].unique(), everything)


@given(st.lists(st.tuples(*[st.integers(0, 3)] * 3), min_size=25, max_size=60, unique=True))
def test_mirrors_equal_a_plain_count_and_their_facts_share_a_number(rows):
    expected = {}
    for r in range(4):
        own = [(h, t) for h, relation, t in rows if relation == r and h != t]
        for other, reverse in ((o, flip) for o in range(4) for flip in (False, True)):
            twins = {(h, r, t): (t, other, h) if reverse else (h, other, t) for h, t in own}
            twins = {fact: twin for fact, twin in twins.items() if twin in rows and twin != fact}
            if len(twins) >= max(5, 0.8 * len(own)):
                expected[r, other, reverse] = twins
    assert {mirror[:3] for mirror in mirrored_relations(torch.tensor(rows))} == expected.keys()
    number = dict(zip(rows, stable_numbers(torch.tensor(rows), "abcd", "pqrs").tolist()))
    assert all(number[a] == number[b] for twins in expected.values() for a, b in twins.items())


def test_held_out_sets_get_their_share_up_to_a_cap():
    edges = torch.randint(3000, (2, 150_000))
    assert len(kgc_pyg.read(Data(edge_index=edges[:, :40_000])).test_triples) == pytest.approx(
        2000, abs=150
    )
    graph = kgc_pyg.read(Data(edge_index=edges))
    assert 0.75 * MAX_HELD_OUT < len(graph.valid_triples) <= MAX_HELD_OUT


@pytest.mark.parametrize("seed", range(8))
def test_a_small_graph_gets_both_held_out_splits(seed):
    rows = [(a, "knows", b) for a, b in pairs(20, people=8)]
    assert set(split_of(rows, seed=seed).values()) == set(SPLITS)


def test_runs_with_two_seeds_share_a_split_and_can_be_ensembled():
    options = {"settings": {"steps": 2, "hidden_channels": 8}, "progress": False}
    runs = [kgc_pyg.train(FOLLOWS, "distmult", seed=seed, **options) for seed in (1, 2)]
    assert torch.equal(runs[0].graph.test_triples, runs[1].graph.test_triples)
    assert torch.equal(kgc_pyg.ensemble(runs).graph.test_triples, runs[0].graph.test_triples)
