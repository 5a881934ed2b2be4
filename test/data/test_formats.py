"""Folders, formats other than delimited text, and the limits."""

import gzip
import json
import tracemalloc
import zipfile

import numpy as np
import pandas as pd
import pytest
import torch
from advice import assert_reads, assert_stops, named
from torch_geometric.data import Data, HeteroData
from torch_geometric.transforms import RandomLinkSplit, ToUndirected

import kgc_pyg
from kgc_pyg import InputError
from kgc_pyg.data.readers import limits

FACTS = [("ann", "knows", "bo b"), ("bo b", "knows", "7"), ("7", "likes", "ann")]
SPLITS = {"train": FACTS, "valid": [("ann", "likes", "7")], "test": [("7", "knows", "bo b")]}
FRAME = pd.DataFrame(FACTS, columns=["head", "relation", "tail"])
ENTITY, RELATION = {"7": 0, "ann": 1, "bo b": 2}, {"likes": 0, "knows": 1}


def text(facts, template="{h}\t{r}\t{t}"):
    fields = (
        {"h": h, "r": r, "t": t, "H": ENTITY[h], "R": RELATION[r], "T": ENTITY[t]}
        for h, r, t in facts
    )
    return "".join(template.format(**row) + "\n" for row in fields)


def read_folder(folder, files, **options):
    for name, content in files.items():
        (folder / name).write_text(content)
    graph = kgc_pyg.read(folder, **options)
    assert {split: named(graph, split) for split in SPLITS} == SPLITS
    return graph


def test_split_files_are_found_under_longer_names(tmp_path):
    names = "train.txt", "valid_triples.txt", "test_triples.txt"
    files = dict(zip(names, map(text, SPLITS.values())))
    graph = read_folder(tmp_path, {**files, "test_negatives.txt": "a\tb\tc", "train.py": ""})
    assert graph.reading["ignored_files"] == ["test_negatives.txt", "train.py"]
    (tmp_path / "test_hard.txt").write_text("")
    with pytest.raises(InputError, match="test_hard.txt and test_triples.txt. Name just one"):
        kgc_pyg.read(tmp_path)


def test_a_split_that_cannot_be_read_is_not_replaced_by_a_fresh_one(tmp_path):
    with pytest.raises(InputError, match="test.pkl: save it as"):
        read_folder(tmp_path, {"train.txt": text(FACTS), "test.pkl": ""})


@pytest.mark.parametrize(
    ("header", "options"),
    [
        ("tail,head,relation", {}),
        ("whom,who,what", {"columns": "who,what,whom"}),
        ("whom,who,what", {"columns": "2,3,1", "header": True}),
    ],
)
@pytest.mark.parametrize("with_header", [["train"], ["train", "test"]])
def test_the_train_files_order_holds_for_all(tmp_path, header, options, with_header):
    files = {
        f"{split}.csv": (header + "\n") * (split in with_header) + text(facts, "{t},{h},{r}")
        for split, facts in SPLITS.items()
    }
    read_folder(tmp_path, files, **options)


def test_false_rows_stay_in_their_given_split(tmp_path):
    files = {f"{split}.txt": text(facts, "{h}\t{r}\t{t}\t1") for split, facts in SPLITS.items()}
    files |= {"train.txt": text(FACTS), "test.txt": files["test.txt"] + "7\tlikes\t7\t-1\n"}
    with pytest.raises(InputError, match="--false-rows 4=-1"):
        read_folder(tmp_path, files)
    graph = read_folder(tmp_path, files, false_rows="4=-1")
    assert named(graph, graph.test_negatives) == [("7", "likes", "7")]


def test_openke(tmp_path):
    files = {f"{s}2id.txt": f"{len(f)}\n" + text(f, "{H} {T} {R}") for s, f in SPLITS.items()}
    for kind, ids in (("entity", ENTITY), ("relation", RELATION)):
        files[f"{kind}2id.txt"] = f"{len(ids)}\n" + "".join(f"{n}\t{i}\n" for n, i in ids.items())
    read_folder(tmp_path, files)
    assert_reads(tmp_path / "train2id.txt", FACTS)
    with pytest.raises(InputError, match="says that it has 2 triples, and has 1"):
        read_folder(tmp_path, {"test2id.txt": "2\n0 1 0\n"})
    with pytest.raises(InputError, match="id '5', which entity2id.txt lacks"):
        read_folder(tmp_path, {"test2id.txt": "1\n0 5 0\n"})


def test_libkge(tmp_path):
    files = {f"{split}.del": text(facts, "{H}\t{R}\t{T}") for split, facts in SPLITS.items()}
    for kind, ids in (("entity", ENTITY), ("relation", RELATION)):
        files[f"{kind}_ids.del"] = "".join(f"{i}\t{name}\n" for name, i in ids.items())
    read_folder(tmp_path, {**files, "train_sample.del": "", "valid_without_unseen.del": ""})


def test_workbooks(tmp_path):
    pytest.importorskip("openpyxl")
    path = tmp_path / "facts.xlsx"
    with pd.ExcelWriter(path, engine="openpyxl") as book:
        pd.DataFrame(["Read me"]).to_excel(book, sheet_name="Notes", index=False)
        FRAME.replace("7", 7.0).to_excel(book, sheet_name="Facts", startrow=3, startcol=2)
        book.sheets["Facts"]["A1"] = "Facts, by Ann"
    assert_reads(path, FACTS)
    with pd.ExcelWriter(path, engine="openpyxl", mode="a") as book:
        FRAME[:1].to_excel(book, sheet_name="Last year", index=False)
    assert_stops(path, FACTS)
    with pytest.raises(InputError, match="Unknown sheet 'Fact'.*'Facts'"):
        kgc_pyg.read(path, sheet="Fact")
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(InputError, match="Cannot read"):
        kgc_pyg.read(path)


def test_json(tmp_path):
    records = FRAME.replace("7", 7).to_dict("records")
    files = {
        "a.jsonl": "\n\n".join(map(json.dumps, records)),
        "lists.ndjson": "\n".join(map(json.dumps, FACTS)),
        "a.json": json.dumps(records, indent=1),
    }
    for name, content in files.items():
        (tmp_path / name).write_text(content)
        assert_reads(tmp_path / name, FACTS)
    for line, message in [
        ('{"head": "a", "relation": "r", "tail": ["b", "c"]}', "line 6 has no tail"),
        ('{"head": ', "line 6 is not JSON"),
        ("3", "line 6: the records"),
    ]:
        (tmp_path / "b.jsonl").write_text(files["a.jsonl"] + "\n" + line)
        with pytest.raises(InputError, match=message):
            kgc_pyg.read(tmp_path / "b.jsonl")


def test_arrays(tmp_path):
    numbers = np.array([[0, 1, 2], [2, 1, 5]])
    np.save(tmp_path / "a.npy", numbers)
    for source in (numbers, numbers.astype(float), torch.tensor(numbers), tmp_path / "a.npy"):
        assert_reads(source, [("0", "1", "2"), ("2", "1", "5")])
    assert_reads(np.array(FACTS), FACTS)
    assert_reads(np.array([FRAME.columns, *FACTS]), FACTS)
    with pytest.raises(InputError, match=r"shape \[3, 9\]"):
        kgc_pyg.read(np.zeros((3, 9), dtype=int))
    np.save(tmp_path / "pickle.npy", FRAME.to_numpy(dtype=object))
    with pytest.raises(InputError, match="Cannot read"):
        kgc_pyg.read(tmp_path / "pickle.npy")


def test_quads_relative_iris_and_malformed_literals(tmp_path):
    pytest.importorskip("pyoxigraph")
    (tmp_path / "a.nq").write_text('<x:a> <x:p> "say "hi"" <x:g> .\n<x:a> <x:p> <x:b> <x:g> .\n')
    assert assert_reads(tmp_path / "a.nq", [("x:a", "x:p", "x:b")]).left_out["literals"] == 1
    (tmp_path / "a.ttl").write_text(
        '# Ann\'s\n<#ann> <#name> "C:\\q", "A"@en_US, """a\n"b" #""" ; <#knows> <#bo> .\n'
    )
    assert assert_reads(tmp_path / "a.ttl", [("#ann", "#knows", "#bo")]).left_out["literals"] == 3


def triples(graph, split):
    return sorted(map(tuple, graph.rows(split).tolist()))


@pytest.mark.parametrize("negatives", [0.0, 1.0])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"split_labels": True},
        {"disjoint_train_ratio": 0.3},
        {"key": "edge_type"},
        {"num_val": 0},
    ],
)
def test_random_link_split_gives_its_three_splits(demo, options, negatives):
    data = Data(edge_index=demo.edge_index, edge_type=demo.edge_type, num_nodes=demo.num_nodes)
    if "key" not in options:
        data.edge_label = data.edge_type
    graph = kgc_pyg.read(RandomLinkSplit(neg_sampling_ratio=negatives, **options)(data))
    assert triples(graph, "all") == triples(demo, "train")
    assert len(graph.test_triples) == int(0.2 * demo.num_edges)
    assert len(graph.valid_triples) == int(options.get("num_val", 0.1) * demo.num_edges)


def test_random_link_split_without_relations_reads_and_with_lost_ones_stops(demo):
    edges = ToUndirected()(Data(edge_index=demo.edge_index, num_nodes=demo.num_nodes))
    for undirected in (False, True):
        graph = kgc_pyg.read(RandomLinkSplit(is_undirected=undirected)(edges))
        assert [[h, t] for h, _, t in triples(graph, "all")] == edges.edge_index.T.tolist()
        assert len(graph.test_triples) == pytest.approx(0.2 * edges.num_edges, abs=2)
    with pytest.raises(InputError, match="data.edge_label = data.edge_type"):
        kgc_pyg.read(RandomLinkSplit()(Data(edge_index=demo.edge_index, edge_type=demo.edge_type)))


def test_random_link_split_of_a_typed_graph():
    data = HeteroData()
    data["user"].num_nodes = data["film"].num_nodes = 20
    data["user", "likes", "film"].edge_index = torch.arange(50).repeat(2, 1) % torch.tensor(
        [[20], [7]]
    )
    data["user", "knows", "user"].edge_index = torch.tensor([[0], [1]])
    split = RandomLinkSplit(
        edge_types=("user", "likes", "film"), rev_edge_types=("film", "rev_likes", "user")
    )
    graph = kgc_pyg.read(split(ToUndirected()(data)))
    assert (graph.num_edges, len(graph.valid_triples), len(graph.test_triples)) == (72, 10, 20)
    assert graph.node_type_names == ["user", "film"]


def bomb(path, line):
    """8 GiB in a few MB: a gzip file may be many members, one after another."""
    path.write_bytes(gzip.compress(line * (2**23 // len(line))) * 1024)
    return path


@pytest.mark.parametrize(
    ("name", "line", "message"),
    [
        ("a.csv.gz", b"ann,knows,bo\n", "limit"),
        ("a.nt.gz", b"<x:a> <x:p> <x:b> .\n", "limit"),
        ("a.json.gz", b" ", "limit"),
        ("a.csv.gz", b"a", "line 1 is longer than the limit"),
    ],
)
def test_the_limits_hold_for_what_is_unpacked(tmp_path, monkeypatch, name, line, message):
    monkeypatch.setattr(limits, "_MAX_RATIO", 10)  # only to be quick
    path = bomb(tmp_path / name, line)
    tracemalloc.start()
    with pytest.raises(InputError, match=message):
        kgc_pyg.read(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**27


def test_a_workbook_is_measured_unpacked(tmp_path):
    pytest.importorskip("openpyxl")
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as book:
        book.writestr("xl/sharedStrings.xml", bytes(2**27 + 1))
    with pytest.raises(InputError, match="unpacks to more than"):
        kgc_pyg.read(tmp_path / "a.xlsx")


@pytest.mark.parametrize("quote", ["", '"'])
def test_a_name_past_the_limit_on_the_first_line(tmp_path, quote):
    (tmp_path / "a.csv").write_text(f"{quote}{'a' * 200_000}{quote},b,c\nd,e,f\n")
    with pytest.raises(InputError, match="line 1.*at most 131,072 characters"):
        kgc_pyg.read(tmp_path / "a.csv")


def test_one_far_cell_does_not_make_a_huge_table(tmp_path):
    (tmp_path / "a.csv").write_text("a,b,c" + "," * 100_000 + "d\n" + "a,b,c\n" * 100_000)
    with pytest.raises(InputError, match="column 100,003"):
        kgc_pyg.read(tmp_path / "a.csv")
