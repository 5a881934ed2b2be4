import numpy as np
import pandas as pd
import pytest
import torch
from cases import VARIANTS, Lookup, graph_of, random_graph, random_model, variant_id

import kgc_pyg
from kgc_pyg import InputError, Run
from kgc_pyg.data.readers import read_named
from kgc_pyg.data.readers.attributes import read_features, read_labels
from kgc_pyg.datasets.demo import family_trees
from kgc_pyg.errors import nearest
from kgc_pyg.evaluation import sweep

GRAPH = random_graph()
KNOWN = set(map(tuple, GRAPH.rows("all").tolist()))


def untrained(variant):
    return Run(random_model(variant, GRAPH), GRAPH, {"title": "", "recipe": {"negatives": 8}})


def by_forward(model, h, r, t):
    """Every completion of a query, best first, with its score."""
    rows = [(e, r, t) if h is None else (h, r, e) for e in range(30)]
    rows = [(h, x, t) for x in range(4)] if r is None else rows
    head, rel, tail = torch.tensor(rows).T
    scores = (
        model(tail, rel + 4, head) if h is None and model.reciprocal else model(head, rel, tail)
    )
    return sorted(zip(scores.tolist(), rows), reverse=True)


def names(row):
    return tuple(None if i is None else f"{kind}{i}" for kind, i in zip("ere", row))


def rows_of(frame):
    return list(frame[["head", "relation", "tail"]].itertuples(index=False, name=None))


@pytest.mark.parametrize("variant", VARIANTS, ids=variant_id)
def test_answers_are_the_best_new_triples_by_forward(variant, monkeypatch):
    monkeypatch.setattr(sweep, "BLOCK_CANDIDATES", 8)
    run, (h, r, t) = untrained(variant), GRAPH.rows()[0].tolist()
    queries = [(h, r, None), (None, r, t), (h, None, t)]
    together = run.predict(queries=[names(query) for query in queries], k=5)
    for i, query in enumerate(queries):
        expected = [x for x in by_forward(run.model, *query) if x[1] not in KNOWN][:5]
        frame = run.predict(*names(query), k=5)
        assert list(frame.columns) == ["head", "relation", "tail", "score"]
        assert rows_of(frame) == [names(row) for _, row in expected]
        assert list(frame["score"]) == pytest.approx([score for score, _ in expected], abs=1e-3)
        assert rows_of(together[together["query"] == i]) == rows_of(frame)


@pytest.mark.parametrize(
    ("content", "query"),
    [
        ("e1,r2\n", ("e1", "r2", None)),
        ("Tail;Relation\ne1;r2\n", (None, "r2", "e1")),
        ("head\trelation\ttail\ne1\t\te2\n", ("e1", None, "e2")),
    ],
)
def test_a_file_of_queries_may_leave_a_column_out(tmp_path, content, query):
    run = untrained(VARIANTS[0])
    (tmp_path / "queries.csv").write_text(content)
    assert rows_of(run.predict(queries=tmp_path / "queries.csv")) == rows_of(run.predict(*query))


def test_restricting_the_candidates():
    run, (h, r, t) = untrained(VARIANTS[0]), GRAPH.rows()[0].tolist()
    ordered = [row for _, row in by_forward(run.model, h, r, None)]
    new, ask = [row for row in ordered if row not in KNOWN], names((h, r, None))
    assert rows_of(run.predict(*ask, k=999)) == list(map(names, new))
    assert rows_of(run.predict(*ask, k=999, include_known=True)) == list(map(names, ordered))

    chosen = {29, 17, 3, t}
    listed = run.predict(*ask, candidates=[f"e{i}" for i in chosen] * 2)
    assert rows_of(listed) == [names(row) for row in new if row[2] in chosen]
    assert run.predict(*ask, candidates=[]).empty
    tails = {row[2] for row in KNOWN if row[1] == r}
    seen = run.predict(*ask, k=999, seen_in_role=True)
    assert rows_of(seen) == [names(row) for row in new if row[2] in tails] and len(tails) < 30


def test_the_demos_best_new_facts_are_the_ones_left_out():
    facts = family_trees()
    missing = set(facts[20::25])
    graph = kgc_pyg.read([fact for fact in facts if fact not in missing])
    run = kgc_pyg.train(graph, settings={"steps": 200, "hidden_channels": 64}, progress=False)
    assert len(missing.intersection(rows_of(run.discover(k=20)))) >= 14


def test_a_new_files_triples_are_mapped_with_the_models_names(tmp_path):
    run, (h, r, t) = untrained(VARIANTS[0]), GRAPH.rows()[0].tolist()
    (tmp_path / "new.csv").write_text(f"tail,head,relation\ne3,e29,r1\ne{t},e{h},r{r}\ne3,e29,r1\n")
    frame = run.score(tmp_path / "new.csv")
    expected = run.model(*torch.tensor([[29, 1, 3], [h, r, t], [29, 1, 3]]).T)
    assert list(frame["score"]) == pytest.approx(expected.tolist(), abs=1e-4)
    assert list(frame["known"]) == [(29, 1, 3) in KNOWN, True, (29, 1, 3) in KNOWN]


def test_answers_follow_a_change_of_weights():
    run = untrained(VARIANTS[0])
    run.predict("e0", "r0")
    run.model.reset_parameters()
    best = by_forward(run.model, 0, 0, None)[0][0]
    assert run.predict("e0", "r0", include_known=True)["score"][0] == pytest.approx(best, abs=1e-4)


def test_mistakes_in_a_query_are_named(run):
    with pytest.raises(InputError, match="Nearest: 'Ada Berg'"):
        run.predict("ada burg", "parent of")
    with pytest.raises(InputError, match="row 2: Unknown relation 'parent'. Nearest: 'parent of'"):
        run.predict(queries=[("Ada Berg", "parent of", "?"), ("Ada Berg", "parent", "")])
    with pytest.raises(InputError, match="row 1: a query has exactly one"):
        run.predict(queries=[("Ada Berg", "parent of", "Dev Berg")])
    with pytest.raises(InputError, match="two of"):
        run.predict(relation="parent of")


def test_labels_show_beside_names_and_can_be_asked_by():
    graph = random_graph()
    graph.entity_labels = read_labels(
        {"e0": "Zero", "e1": "Twin", "e2": "Twin"}, graph.entity_names
    )
    run = Run(random_model(VARIANTS[0], graph), graph, {})
    frame = run.predict("Zero", "r0", candidates=["e1", "e5"], include_known=True, labels=True)
    assert set(frame["head"]) == {"e0"} and set(frame["head_label"]) == {"Zero"}
    assert dict(zip(frame["tail"], frame["tail_label"])) == {"e1": "Twin", "e5": "e5"}
    with pytest.raises(InputError, match="'e1', 'e2'"):
        run.predict("Twin", "r0")


@pytest.mark.parametrize("variant", VARIANTS, ids=variant_id)
def test_exported_vectors_give_predicts_top_k(variant, tmp_path):
    run, queries = untrained(variant), [("e4", "r1", None), (None, "r3", "e9")]
    if variant[0] == "transe" or "fast" in variant[1]:
        with pytest.raises(InputError, match="no inner product"):
            run.export(tmp_path, queries)
        assert [path.stem for path in run.export(tmp_path)] == ["entities", "relations"]
        return
    run.export(tmp_path, queries)
    files = {path.stem: pd.read_parquet(path) for path in tmp_path.iterdir()}
    index, asked = (np.stack(files[kind]["vector"]) for kind in ("candidates", "queries"))
    for query, vector, end in zip(queries, asked, ("tail", "head")):
        found = files["candidates"]["name"][np.argsort(-index @ vector)[:6]]
        assert list(found) == list(run.predict(*query, k=6, include_known=True)[end])
    row = files["entities"].set_index("name")["vector"]["e7"]
    assert row[:7].tolist() == run.model.node_emb.weight[7].tolist()
    with pytest.raises(InputError, match="--overwrite"):
        run.export(tmp_path)


@pytest.mark.parametrize("variant", VARIANTS, ids=variant_id)
def test_a_new_entity_changes_no_other_score(variant):
    run = untrained(variant)
    before = run.model(*GRAPH.triples("all"))
    larger = run.add_entities([("new", "r0", "e1"), ("e2", "r1", "new"), ("other", "r2", "new")])
    torch.testing.assert_close(larger.model(*GRAPH.triples("all")), before)
    assert larger.graph.entity_names[30:] == ["new", "other"]
    assert len(larger.predict("new", "r0", k=99)) == 31  # all but its known fact
    assert (run.graph.num_nodes, run.graph.num_edges, run.model.num_nodes) == (30, 180, 30)


def test_a_new_child_gets_the_rest_of_its_family(run, tmp_path):
    facts = [("Zed", "child of", "Ada Berg"), ("Zed", "sibling of", "Dev Berg")]
    run.add_entities(facts).save(tmp_path)
    larger = kgc_pyg.load(tmp_path)
    assert "Ben Berg" in list(larger.predict("Zed", "child of", k=2)["tail"])
    home = run.predict("Ada Berg", "lives in", k=1, include_known=True)["tail"][0]
    assert larger.predict("Zed", "lives in", k=1)["tail"][0] == home


def test_features_feed_reade_and_tell_it_about_new_entities(tmp_path):
    items, colours = [f"item {i}" for i in range(180)], ["red", "green", "blue"]
    frame = pd.DataFrame([*torch.eye(3).tolist() * 61, [1, 1, 1]])  # an item's features: its colour
    frame.insert(0, "name", [*items, *colours, "stock"])
    frame.to_csv(tmp_path / "x.csv", index=False)
    stocked = [(item, "in", "stock") for item in items]
    painted = [(item, "is", colours[i % 3]) for i, item in enumerate(items)]
    graph = kgc_pyg.read(stocked[:150] + painted[:150], holdout=0)
    graph.x = read_features(tmp_path / "x.csv", graph.entity_names)
    settings = {"steps": 300, "hidden_channels": 32}
    kgc_pyg.train(graph, "reade", settings=settings, out=tmp_path / "run", progress=False)

    run = kgc_pyg.load(tmp_path / "run")
    larger = run.add_entities(stocked[150:], features=frame)
    found = larger.predict(
        queries=[(item, "is", "") for item in items[150:]], k=1, seen_in_role=True
    )
    assert len(set(rows_of(found)) & set(painted)) >= 27  # a guess gets 10 of the 30

    with pytest.raises(InputError, match="takes 3 features"):
        run.add_entities(stocked[150:])
    with pytest.raises(InputError, match="0 rows for 'item 0'"):
        read_features(frame[1:], graph.entity_names)


@pytest.mark.parametrize("change", ["fused adam", "data"])
def test_answers_follow_a_change_that_leaves_no_trace(run, change):
    model, ask = run.model, {"head": "Ada Berg", "relation": "lives in", "include_known": True}
    before = run.predict(**ask)
    if change == "data":
        model.node_emb.weight.data[run.vocabulary.entities.id(before["tail"][0])] += 1
    else:
        optimizer = torch.optim.Adam(model.parameters(), lr=0.3, fused=True)
        model(*run.graph.triples()).sum().backward()
        optimizer.step()
    after = run.predict(**ask)
    expected = model(*run.vocabulary.triples(read_named(after)).T)
    assert list(after["score"]) == pytest.approx(expected.tolist(), abs=1e-3)
    assert not after.equals(before)


def test_nobody_answers_their_own_query_unless_the_relation_has_such_facts(run):
    people = sorted({head for head, relation, _ in family_trees() if relation == "married to"})
    queries = [(x, "married to", "?") for x in people] + [("?", "married to", x) for x in people]
    frame = run.predict(queries=queries, k=3)
    assert len(frame) == 3 * len(queries) and not (frame["head"] == frame["tail"]).any()

    graph = graph_of([[0, 0, 1], [2, 1, 2]])
    same = Run(Lookup(torch.eye(3)[:, None].repeat(1, 2, 1)), graph, {})
    assert list(same.predict("e0", "r0")["tail"]) == ["e2"]
    assert same.predict("e0", "r1")["tail"][0] == "e0"
    assert list(same.predict("e0", None, "e0")["relation"]) == ["r1"]


def test_all_unknown_names_are_listed_at_once_or_skipped():
    run = untrained(VARIANTS[0])
    queries = [("e1", "r0", "?")] * 10_000
    queries[7], queries[5000], queries[9999] = ("x", "r0", ""), ("e1", "y", ""), ("", "r0", "z")
    with pytest.raises(InputError, match="row 8: .*'x'.*'y', 'z'.*--skip-unknown"):
        run.predict(queries=queries)
    frame = run.predict(queries=queries, k=1, skip_unknown=True)
    assert set(range(10_000)) - set(frame["query"]) == {7, 5000, 9999}
    triples = [("x", "r0", "e1"), ("e1", "r0", "e2")]
    assert rows_of(run.score(triples, skip_unknown=True)) == triples[1:]


@pytest.mark.parametrize(
    ("asked", "meant"),
    [
        ("Chicago", "Chicago (city)"),
        ("paris", "http://example.org/places/Paris"),
        ("Chicago Bull", "Chicago Bulls"),
        ("Einstein", "Professor Albert Einstein of Princeton"),
    ],
)
def test_the_first_suggestion_is_the_name_that_was_meant(asked, meant):
    others = ["Chicano", "Chicago Sky", "Chicago Bears", "Chico", "Parish", "Bernstein", meant]
    assert nearest(asked, others)[0] == meant


def test_new_entities_features_are_read_in_the_given_encoding(tmp_path):
    graph = random_graph()
    graph.x = torch.randn(30, 2)
    run = Run(random_model(("reade", {}, False), graph), graph, {})
    (tmp_path / "facts.csv").write_text("Zoë,r0,e1\n", encoding="cp1252")
    (tmp_path / "x.csv").write_text("Zoë,1,2\n", encoding="cp1252")
    larger = run.add_entities(
        tmp_path / "facts.csv", features=tmp_path / "x.csv", encoding="cp1252"
    )
    assert larger.graph.entity_names[-1] == "Zoë" and larger.graph.x[-1].tolist() == [1, 2]


def test_an_export_replaces_all_of_an_earlier_one_and_nothing_else(tmp_path):
    untrained(VARIANTS[0]).export(tmp_path, [("e1", "r0", "?")])
    transe = untrained(("transe", {}, False))
    transe.export(tmp_path, overwrite=True)
    assert sorted(path.stem for path in tmp_path.iterdir()) == ["entities", "relations"]

    mine = pd.DataFrame({"head": ["e1"], "relation": ["r0"], "tail": ["?"]})
    mine.to_parquet(tmp_path / "queries.parquet")
    transe.export(tmp_path, overwrite=True)
    with pytest.raises(InputError, match="never replaced"):
        untrained(VARIANTS[0]).export(tmp_path, tmp_path / "queries.parquet", overwrite=True)
    assert pd.read_parquet(tmp_path / "queries.parquet").equals(mine)
