"""Labels, features and types."""

import pandas as pd
import pytest
import torch

import kgc_pyg
from kgc_pyg import InputError
from kgc_pyg.data.readers.attributes import (
    read_features,
    read_labels,
    read_named_features,
    read_types,
)
from kgc_pyg.data.types import answer_groups

NAMES = ["0", "1", "2", "3"]
FRAME = pd.DataFrame({"name": [2, 0, 3, 1], "age": [20, 0, 30, 10], "size": [0.2, 0.0, 0.3, 0.1]})
X = torch.tensor([[0, 0], [10, 0.1], [20, 0.2], [30, 0.3]])


@pytest.mark.parametrize(
    "text",
    [
        FRAME.to_csv(),
        FRAME.sort_values("age").to_csv(),
        FRAME.to_csv(index=False),
        FRAME.to_csv(index=False, header=False),
        FRAME.set_index("name").rename_axis(None).to_csv(),
        FRAME.set_axis(range(3), axis=1).to_csv(index=False),
        FRAME.rename_axis("Unnamed: 0").to_csv(sep="\t"),
    ],
)
def test_each_entity_with_a_number_for_a_name_gets_its_own_features(tmp_path, text):
    (tmp_path / "x.csv").write_text(text)
    assert torch.equal(read_features(tmp_path / "x.csv", NAMES), X)


def test_features_from_frames_and_parquet(tmp_path):
    FRAME.set_index("name").to_parquet(tmp_path / "x.parquet")
    for source in (FRAME, FRAME.reset_index(), tmp_path / "x.parquet"):
        assert torch.equal(read_features(source, NAMES), X)


def test_labels_under_an_index_column(tmp_path):
    frame = FRAME[["name"]].assign(label=["two", "zero", "three", "one"])
    frame.to_csv(tmp_path / "labels.csv")
    assert read_labels(tmp_path / "labels.csv", NAMES) == ["zero", "one", "two", "three"]
    frame.to_csv(tmp_path / "labels.csv", header=False)
    with pytest.raises(InputError, match="without an index column"):
        read_labels(tmp_path / "labels.csv", NAMES)


def test_a_label_with_an_unquoted_separator_is_not_cut_short(tmp_path):
    (tmp_path / "labels.csv").write_text("0,Ann\n1,Roe, Jo\n2,Bo\n")
    with pytest.raises(InputError, match="line 2 has more cells"):
        read_labels(tmp_path / "labels.csv", NAMES)


def test_options_for_the_file_of_triples_do_not_get_in_the_way(tmp_path):
    (tmp_path / "labels.tsv").write_text("0\tAnn; Roe\n")
    assert read_labels(tmp_path / "labels.tsv", NAMES, separator=";", sheet="a")[0] == "Ann; Roe"
    (tmp_path / "labels.csv").write_text("0;Roe, Jo\n")
    assert read_labels(tmp_path / "labels.csv", NAMES, separator=";")[0] == "Roe, Jo"


def test_no_answer_is_excluded_for_having_several_types_or_none(tmp_path):
    facts = [("Heat", "music by", "Bo"), ("Up", "music by", "Ray"), ("Bo", "born in", "Peru")]
    graph = kgc_pyg.read([*facts, ("Bo", "born in", "Lima"), ("Di", "lives in", "Mu")], holdout=0)
    (tmp_path / "types.csv").write_text(
        "name,type\nHeat,Film\nUp,Film\nRay,Film\nRay,Person\nBo,Person\nDi,Person\n"
        "Lima,Place\nPeru,Place|Country\nStranger,Alien\n"
    )
    graph.update(read_types(tmp_path / "types.csv", graph.entity_names))
    assert graph.node_type_names == ["Country", "Film", "Person", "Place", ""]
    assert graph.node_type[graph.entity_names.index("Peru")] == 0
    group, allowed = answer_groups(graph, graph.triples())
    answers = [{n for n, ok in zip(graph.entity_names, row[group]) if ok} for row in allowed]
    assert answers[0] == {"Bo", "Ray", "Di", "Mu"}  # Ray is a film too, and no other film is here
    assert answers[1] == {"Lima", "Peru", "Mu"}
    assert answers[2] == set(graph.entity_names)
    assert answers[3] == {"Heat", "Up", "Ray", "Mu"}


def test_numbers_as_spreadsheets_write_them(tmp_path, caplog):
    path = tmp_path / "x.csv"
    path.write_text("name;size;note\n0;1,5;a\n1;\N{MINUS SIGN}2,25;b\n2;3;c\n3;1,234;d\n", "utf-8")
    assert read_features(path, NAMES)[:, 0].tolist() == pytest.approx([1.5, -2.25, 3, 1.234])
    assert "as text: ['note']" in caplog.text
    path.write_text("name;size\n0;1\n1;2\n2;3\n3;1,234\n")
    with pytest.raises(InputError, match="line 5: the feature '1,234'"):
        read_features(path, NAMES)


def test_a_spreadsheets_tab_or_line_break_inside_a_cell(tmp_path):
    (tmp_path / "labels.txt").write_text('0\t"two\nlines"\n1\t"a\tb"\n2\tc\n')
    assert read_labels(tmp_path / "labels.txt", NAMES) == ["two\nlines", "a\tb", "c", "3"]


def test_a_type_in_another_letter_case_is_the_same_type():
    assert read_types({"0": "Film", "1": "film"}, NAMES[:2])["node_type_names"] == ["Film"]


def test_feature_columns_are_matched_by_name(tmp_path):
    path, wanted = tmp_path / "x.csv", read_named_features(FRAME, NAMES)["feature_names"]
    assert wanted == ["age", "size"]
    swapped = FRAME[["name", "size", "age"]].assign(more=1)
    swapped.to_csv(path, index=False)
    for source in (path, swapped):  # the first row is about an entity that is not asked for
        assert torch.equal(read_features(source, NAMES[:2], feature_names=wanted), X[:2])
    with pytest.raises(InputError, match=r"\['years', 'size'\], and the graph's are \['age'"):
        read_features(FRAME.rename(columns={"age": "years"}), NAMES, feature_names=wanted)

    FRAME.to_csv(path, index=False, header=False)
    assert "feature_names" not in read_named_features(path, NAMES[:2])
    for source in (path, FRAME.set_axis(range(3), axis=1)):
        assert torch.equal(read_features(source, NAMES[:2], feature_names=wanted), X[:2])


def test_feature_names_are_no_attribute_of_entities():
    graph = kgc_pyg.read([("0", "knows", "1")], holdout=0)
    graph.update(read_named_features(FRAME, graph.entity_names))
    assert graph.subgraph(torch.tensor([1])).feature_names == ["age", "size"]


@pytest.mark.parametrize(("text", "line"), [("ANN,A\nBo,B\n", 1), ("Bo,B\nann,A\n", 2)])
def test_a_label_is_not_lost_to_a_name_in_another_letter_case(tmp_path, text, line):
    (tmp_path / "labels.csv").write_text(text)
    with pytest.raises(InputError, match=f"line {line}: .* and 'Ann' has no label"):
        read_labels(tmp_path / "labels.csv", ["Ann", "Bo"])
    (tmp_path / "labels.csv").write_text(text + "Ann,C\n")
    assert read_labels(tmp_path / "labels.csv", ["Ann", "Bo"]) == ["C", "B"]


def test_unlabelled_entities_beside_rows_of_no_entity_are_counted(tmp_path, caplog):
    (tmp_path / "labels.csv").write_text("name,label\nBo,B\nAnne,A\n")
    assert read_labels(tmp_path / "labels.csv", ["Ann", "Bo", "Name"]) == ["Ann", "B", "Name"]
    assert "entities with no label: 2. Rows that name no entity: 1." in caplog.text
