import bz2
import gzip
import lzma

import pandas as pd
import pytest
from advice import named
from hypothesis import given
from hypothesis import strategies as st

import kgc_pyg
from kgc_pyg import InputError
from kgc_pyg.data.names import canonical

FACTS = [("ann", "knows", "bob"), ("bob", "knows", "zoë"), ("zoë", "lives in", "São Paulo")]
CLEAN = "".join(",".join(row) + "\n" for row in FACTS)


@pytest.fixture
def read(tmp_path):
    def from_content(content, name="facts.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return named(kgc_pyg.read(tmp_path / name, holdout=0, **options))

    return from_content


def lines(template):
    return "".join(template.format(h=h, r=r, t=t) + "\n" for h, r, t in FACTS)


SAME = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no final newline": CLEAN.rstrip(),
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n,,\n  \n"),
    "spaces": lines(" {h} , {r}\u00a0,  {t} "),
    "semicolons": lines("{h};{r};{t}"),
    "tabs": lines("{h}\t{r}\t{t}"),
    "bars": lines("{h}|{r}|{t}"),
    "declared separator": "sep=;\n" + lines("{h};{r};{t}"),
    "all quoted": lines('"{h}","{r}","{t}"'),
    "all quoted with tabs": lines('"{h}"\t"{r}"\t"{t}"'),
    "final separator": lines("{h},{r},{t},"),
    "empty columns": lines(",{h},,{r},{t}"),
    "header": "Subject,Predicate,Object\n" + CLEAN,
    "header with a mark": "\ufeffHEAD,RELATION,TAIL\n" + CLEAN,
    "header in another order": "source,target,type\n" + lines("{h},{t},{r}"),
    "header with suffixes": "head_id,relation_type,tail_id\n" + CLEAN,
    "title": "My facts\n\nhead,relation,tail\n" + CLEAN,
    "padded title": "My facts, 2024;;\n;;\nTail;Head;Relation\n" + lines("{t};{h};{r}"),
    "repeated header": lines("head,relation,tail\n{h},{r},{t}"),
    "more columns": ",subject,source,predicate,object\n" + lines("1,{h},web,{r},{t}"),
    "repeats": CLEAN + CLEAN,
    "no-break space": CLEAN + "zoë,lives\u00a0in,São Paulo\n",
    "decomposed": CLEAN.replace("zoë,lives", "zoe\u0308,lives"),
}


@pytest.mark.parametrize("kind", SAME)
def test_a_file_as_people_save_it_gives_the_clean_graph(read, kind):
    assert read(SAME[kind]) == FACTS


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_compressed_files(read, suffix, module):
    packed = module.compress(CLEAN.encode())
    assert read(packed, f"facts.csv.{suffix}") == FACTS
    with pytest.raises(InputError, match="Cannot read"):
        read(packed[:-12], f"facts.csv.{suffix}")


def test_names_that_look_like_other_things_stay_as_typed(read, tmp_path):
    names = ["nan", "NULL", "NA", "None", "007", "7", "7.0", "1e3", "True", "語" * 5000]
    rows = [(name, "1", "x") for name in names]
    assert read("".join(",".join(row) + "\n" for row in rows)) == rows
    frame = pd.DataFrame(rows, columns=["head", "relation", "tail"])
    frame.to_parquet(tmp_path / "facts.parquet")
    for source in (frame, rows, tmp_path / "facts.parquet"):
        assert named(kgc_pyg.read(source, holdout=0)) == rows


def test_quotes(read):
    row = ("Smith, Jane", "works at", 'Acme "North"')
    assert read('"Smith, Jane",works at,"Acme ""North"""\n') == [row]
    assert read('"Smith, Jane"\tworks at\t"Acme ""North"""\n', "sheet.txt") == [row]
    rows = [('5" disk', "fits", "drive A"), ('"open', "fits", "B"), ('"Heroes"', "fits", '3" box')]
    assert read("".join("\t".join(row) + "\n" for row in rows), "facts.tsv") == rows


NAME = st.text(min_size=1, max_size=6).filter(
    lambda name: name == canonical(name) and not {"\0", "\ufeff"} & set(name)
)


@given(st.lists(st.tuples(NAME, NAME, NAME), min_size=1, max_size=8, unique=True))
def test_any_names_survive_a_csv_file(tmp_path_factory, rows):
    path = tmp_path_factory.mktemp("csv") / "facts.csv"
    frame = pd.DataFrame(rows, columns=["head", "relation", "tail"])
    frame.to_csv(path, index=False, lineterminator="\r\n")
    assert named(kgc_pyg.read(path, holdout=0)) == rows


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "\nann,knows\n", r"facts.csv, line 5 has no tail"),
        ("head,relation,tail\n" + CLEAN + "ann,,bob\n", "line 5 has no relation"),
        ('"two\nlines",a,b\nann,knows, \n', "line 3 has no tail"),
        ("ann\n" + CLEAN, "line 1 has no relation or tail"),
        (CLEAN + "Smith, Jane,knows,bob\n", "line 4 has more than three cells"),
        (CLEAN + '"open,knows,bob\n' + CLEAN, "line 4"),
        ("who,what,whom,when\n" + lines("{h},{r},{t},2020"), "1: 'who'.*4: 'when'.*--columns"),
        ("drug,effect,protein\n" + CLEAN * 2, "line 1 may be a header"),
        (CLEAN + "head,relation,tail\n" + CLEAN, "line 4 may be a header"),
        ("a,b;c;d,e\n", "--separator"),
        ("".join(f"e{i},e{i + 1},r{i % 2}\n" for i in range(30)), "second column seems"),
        ("a,b\nc,d\n", "three columns"),
        ("", "no triples"),
        ("head,relation,tail\n", "no triples"),
        (CLEAN.encode("cp1252"), "--encoding"),
        (CLEAN.encode("utf-16"), "--encoding"),
    ],
)
def test_a_bad_or_ambiguous_file_gets_a_message_with_the_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_the_options_that_the_messages_name_read_those_files(read):
    assert read(CLEAN.encode("cp1252"), encoding="cp1252") == FACTS
    assert read(CLEAN.encode("utf-16"), encoding="utf-16") == FACTS
    assert read("Whom,Who,What,When\n" + lines("{t},{h},{r},1"), columns="who,what,whom") == FACTS
    assert read(lines("{t},{h},{r},1"), columns=[2, 3, 1]) == FACTS
    assert read("a,b;c;d,e\n", separator=";") == [("a,b", "c", "d,e")]


def test_a_dataframe_with_a_missing_cell_names_the_row():
    frame = pd.DataFrame({"s": [1, 2], "p": ["r", "r"], "o": [2, None]})
    with pytest.raises(InputError, match=r"row 2 has no tail"):
        kgc_pyg.read(frame)
    assert named(kgc_pyg.read(frame[:1])) == [("1", "r", "2")]


def test_duplicates_and_leaks_are_counted_once_and_reported(tmp_path, caplog):
    (tmp_path / "train.tsv").write_text("a\tr\tb\nb\tr\tc\na\tr\tb\n")
    (tmp_path / "dev.csv").write_text("c,r,a\n")
    (tmp_path / "test.txt").write_text("b\tr\tc\nc\tr\tnew\n")
    graph = kgc_pyg.read(tmp_path)
    assert named(graph, "test") == [("c", "r", "new")]
    report = kgc_pyg.inspect(graph)
    expected = {"triples": 4, "duplicates": 1, "leaks": 1, "unseen_entities": 1, "unseen_test": 1}
    assert {key: report[key] for key in expected} == expected
    assert "Leaks" in caplog.text


def test_rdf_keeps_iris_whole_and_counts_literals(tmp_path):
    pytest.importorskip("pyoxigraph")
    (tmp_path / "a.nt").write_text(
        '<http://x.org/a#1> <http://x.org/p> _:b1 .\n_:b1 <http://x.org/name> "two words"@en .\n'
    )
    graph = kgc_pyg.read(tmp_path / "a.nt")
    assert named(graph) == [("http://x.org/a#1", "http://x.org/p", "_:b1")]
    assert graph.left_out["literals"] == 1

    turtle = "\ufeff@prefix : <http://x.org/> .\n:a :p [ :q :b ; :age 3 ] .\n"
    (tmp_path / "b.ttl.gz").write_bytes(gzip.compress(turtle.encode()))
    first, second = (named(kgc_pyg.read(tmp_path / "b.ttl.gz")) for _ in range(2))
    assert first == second and len(first) == 2
    (tmp_path / "c.ttl").write_text("<http://x.org/a> <http://x.org/p> .\n")
    with pytest.raises(InputError, match="line 1"):
        kgc_pyg.read(tmp_path / "c.ttl")
