"""Queries and lists of names, read with a graph's vocabulary."""

import pytest
from advice import offers

import kgc_pyg
from kgc_pyg import InputError
from kgc_pyg.data.readers import read_named
from kgc_pyg.data.readers.attributes import read_list
from kgc_pyg.data.vocabulary import Vocabulary

NAMES = Vocabulary(kgc_pyg.read([("Ann", "knows", "Bo"), ("Roe, Jo", "likes", "Ann")], holdout=0))
TAILS = [["Ann", "knows", ""], ["Bo", "likes", ""]]


def queries(path, **options):
    table = read_named(path, blanks=1, known=NAMES, **options)
    return table.words[table.codes].tolist()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Questions\nAnn,knows\nBo,likes\n", "line 1 may be a header or title"),
        ("Questions, 2026\nwho,what,whom\nAnn,knows,\nBo,likes,\n", "line 2 may be a header"),
        ("knows,Ann\nlikes,Bo\n", "another order"),
        ("Ann,,knows\nBo,,likes\n", "another order"),
    ],
)
def test_queries_under_a_title_or_in_another_order_stop_with_advice(tmp_path, text, cause):
    (tmp_path / "q.csv").write_text(text)
    with pytest.raises(InputError, match=cause) as refusal:
        queries(tmp_path / "q.csv")
    assert queries(tmp_path / "q.csv", **offers(refusal.value)[0]) == TAILS
    assert "# reads 'Ann', 'knows', ''" in str(refusal.value)


def test_a_column_of_notes_is_named_as_the_cause(tmp_path):
    (tmp_path / "q.csv").write_text("Ann,knows,checked\nBo,likes,\n")
    with pytest.raises(InputError, match="no tail, such as 'checked'.*notes"):
        queries(tmp_path / "q.csv")


def test_an_unknown_name_alone_is_left_to_the_caller(tmp_path):
    (tmp_path / "q.csv").write_text("Anne,knows,\nBo,likes,\n")
    assert queries(tmp_path / "q.csv") == [["Anne", "knows", ""], TAILS[1]]


@pytest.mark.parametrize(
    "text",
    [
        "Bo\nRoe, Jo\n",
        'Bo,,\n"Roe, Jo",,\n',
        "My list\nName\nBo\nRoe, Jo\n",
        ',entity,note\n0,Bo,new\n1,"Roe, Jo",\n',
        "first\tBo\nsecond\tRoe, Jo\n",
    ],
)
def test_a_list_is_found_under_a_header_and_beside_other_columns(tmp_path, text):
    (tmp_path / "list.csv").write_text(text)
    assert read_list(tmp_path / "list.csv", known=NAMES) == ["Bo", "Roe, Jo"]


def test_no_unknown_name_is_dropped_from_a_list(tmp_path):
    (tmp_path / "list.csv").write_text("Anne\nBo\n")
    with pytest.raises(InputError, match="line 1: Unknown entity 'Anne'.*title"):
        read_list(tmp_path / "list.csv", known=NAMES)
    (tmp_path / "list.csv").write_text("name\nAnne\nBo\nCy\n")
    assert read_list(tmp_path / "list.csv", known=NAMES) == ["Anne", "Bo", "Cy"]
