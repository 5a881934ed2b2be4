"""Which columns and rows of a table are its triples."""

import random

import pandas as pd
import pytest
from advice import assert_reads, assert_stops, named, offers

import kgc_pyg
from kgc_pyg import InputError
from kgc_pyg.data import describe
from kgc_pyg.data.readers import read_named

FACTS = [(f"p{i % 9}", ("knows", "likes")[i % 2], f"p{(i + 1 + i // 9) % 9}") for i in range(24)]
FACTS.append(("p0", "envies", "p5"))
DRUGS = [(f"drug {i % 11}", ("treats", "causes")[i % 2], f"illness {i % 7}") for i in range(30)]


def rows(template, facts=FACTS):
    return "".join(
        template.format(h=h, r=r, t=t, i=i) + "\n" for i, (h, r, t) in enumerate(facts, 1)
    )


CLEAN = rows("{h},{r},{t}")


@pytest.fixture
def file(tmp_path):
    def write(text, name="facts.csv"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return write


READS = {
    "provenance called source": "node1\trelation\tnode2\tsource\n" + rows("{h}\t{r}\t{t}\tCN"),
    "an empty relation column": "subject,predicate,object,relation\n" + rows("{h},{r},{t},"),
    "a relation code": "subject,predicate,object,relation\n" + rows("{h},{r},{t},RO:{i}"),
    "Gephi": "Source,Target,Type,Id,Label\n" + rows("{h},{t},Directed,{i},{r}"),
    "dates beside the ends": "source,target,type,start,end\n" + rows("{h},{t},{r},1990,2001"),
    "row names from R": "head\trelation\ttail\n" + rows("{i}\t{h}\t{r}\t{t}"),
    "an index from pandas": ",0,1,2\n" + rows("{i},{h},{r},{t}"),
    "Hetionet": "source\tmetaedge\ttarget\n" + rows("{h}\t{r}\t{t}"),
    "words of two families": "head,relation,object\n" + CLEAN,
    "a space after quotes": rows('"{h}","{r}","{t}" '),
    "a space after spaces": rows("{h} {r} {t} "),
    "a title with commas": "Facts, by Ann, 2026\nhead,relation,tail\n" + CLEAN,
    "comments": "# Made today, by Ann, at home\n#\n" * 15 + CLEAN,
    "a header in a comment": "# Facts\n# head,relation,tail\n" + CLEAN,
    "empty header cells": "head,relation,tail" + "," * 16_000 + "\n" + CLEAN,
    "weights of 1": rows("{h},{r},{t},1"),
}
STOPS = {
    "start and end": "person,relation,organisation,start,end\n" + rows("{h},{r},{t},1990,2001"),
    "from and to": "from,to,who,relation,whom\n" + rows("May 1990,2001,{h},{r},{t}"),
    "a drug's target": "drug,relation,target,source\n" + rows("{h},{r},{t},DrugBank"),
    "a type and a label": "source,target,type,label\n" + rows("{h},{t},kind {i},{r}"),
    "German": "Subjekt\tPrädikat\tObjekt\n" + rows("{h}\t{r}\t{t}"),
    "numbered": "0,1,2\n" + CLEAN,
    "Cypher": "a.name,type(r),b.name\n" + CLEAN,
    "unknown under a title": "My facts\nwho,what,whom\n" + CLEAN,
    "unknown in another order": "who,whom,what\n" + rows("{h},{t},{r}"),
    "a name that is an entity too": "p1,Relation,p3\n" + CLEAN,
    "the relation last": rows("{h},{t},{r}"),
    "the relation first": rows("{r},{h},{t}"),
    "a footer": CLEAN + "(25 rows)\n",
    "dates": rows("{h},{r},{t},2020-01-{i}"),
}


@pytest.mark.parametrize("kind", READS)
def test_a_table_with_one_reading_needs_no_option(file, kind):
    assert_reads(file(READS[kind]), FACTS)


@pytest.mark.parametrize("kind", STOPS)
def test_a_table_with_several_readings_stops_and_offers_the_right_one(file, kind):
    assert_stops(file(STOPS[kind]), FACTS)


def test_what_was_read_is_said(file):
    graph = kgc_pyg.read(file("Facts\n" + READS["provenance called source"]), holdout=0)
    assert describe(graph) == [
        "Read 'facts.csv': head = 'node1', relation = 'relation', tail = 'node2'. "
        "Ignored: 'source'. Title lines skipped: 1.",
        "First triple: 'p0', 'knows', 'p1'.",
    ]
    assert kgc_pyg.inspect(graph)["reading"]["first_triple"] == list(FACTS[0])
    assert "\x1b" not in "".join(describe(kgc_pyg.read(file("s,p,o,\x1b[2J\n\x1b[2J,b,c,d\n"))))


def test_columns_by_number_never_make_the_header_a_triple(file):
    assert named(kgc_pyg.read(file(READS["Hetionet"]), columns="1,2,3", holdout=0)) == FACTS
    with pytest.raises(InputError, match="line 1 may be a header") as refusal:
        kgc_pyg.read(file(STOPS["German"]), columns="1,2,3")
    assert offers(refusal.value) == [{"header": True}, {"header": False}]


@pytest.mark.parametrize("more", [[], [("y", "type", "thing")]])
def test_a_first_triple_that_looks_like_a_header_is_never_dropped_in_silence(file, more):
    facts = [("x", "type", "object"), *FACTS, *more]
    assert_stops(file(rows("{h} {r} {t}", facts)), facts)


def test_triples_with_names_from_headers_are_triples(file):
    facts = [("x", "knows", "y"), *FACTS[:5], ("source", "likes", "target"), ("#tag", "likes", "b")]
    assert_reads(file(rows("{h},{r},{t}", facts)), facts)
    assert_reads(file(rows("{h},{r},{t}", facts[::-1])), facts[::-1])


def test_the_relation_last_stops_though_heads_and_tails_never_meet(file):
    assert_stops(file(rows("{h}\t{t}\t{r}", DRUGS)), DRUGS)
    assert_reads(file(rows("{h}\t{r}\t{t}", DRUGS)), DRUGS)


def test_two_columns_are_one_relation(file):
    expected = [(h, "treats", t) for h, _, t in DRUGS]
    for top in ("", "target,source\n"):
        path = file(top + rows("{t},{h}" if top else "{h},{t}", DRUGS))
        assert named(kgc_pyg.read(path, relation="treats", holdout=0)) == expected
        with pytest.raises(InputError, match="--relation NAME"):
            kgc_pyg.read(path)


@pytest.mark.parametrize("note", ["", ","])
def test_an_unquoted_separator_under_a_header_stops_with_its_line(file, note):
    text = f"head,relation,tail{note and ',note'}\n" + rows("{h},{r},{t}" + note)
    with pytest.raises(InputError, match="line 27 has more cells than the header.*quotes"):
        kgc_pyg.read(file(f"{text}Roe, Jo,knows,Ann{note}\n"))
    quoted = file(f'{text}"Roe, Jo",knows,Ann{note}\n')
    assert_reads(quoted, [*FACTS, ("Roe, Jo", "knows", "Ann")])


PRIMEKG = (
    "relation,display_relation,x_index,x_id,x_type,x_name,x_source,"
    "y_index,y_id,y_type,y_name,y_source\n"
    "shows,ppi,0,7,disease,gout,MONDO,1,7,phenotype,gout,HPO\n"
    "treats,ppi,2,DB1,drug,colchicine,DrugBank,0,7,disease,gout,MONDO\n"
)


def test_ids_identify_and_names_are_labels(file):
    graph = assert_reads(file(PRIMEKG), [("0", "shows", "1"), ("2", "treats", "0")])
    assert graph.entity_labels == ["gout", "gout", "colchicine"]
    assert [graph.node_type_names[i] for i in graph.node_type] == ["disease", "phenotype", "drug"]
    text = "head_id,head_name,relation,tail_id,tail_name\nQ1,Paris,named for,Q2,Paris\n"
    assert assert_reads(file(text), [("Q1", "named for", "Q2")]).entity_labels == ["Paris"] * 2


def test_ids_that_each_type_counts_from_one_are_not_merged(file):
    text = "head_id,head_type,relation,tail_id,tail_type\n1,user,likes,1,film\n2,user,likes,1,film"
    graph = assert_stops(file(text), [("user:1", "likes", "film:1"), ("user:2", "likes", "film:1")])
    assert graph.node_type_names == ["film", "user"]
    text = "head_id,head_name,relation,tail_id,tail_name\n1,Ann,likes,1,Heat\n"
    assert_stops(file(text), [("Ann", "likes", "Heat")])


FALSE = [(f"p{i}", "envies", f"p{j}") for i in range(1, 9) for j in range(4)]


@pytest.mark.parametrize("header", ["", "head,relation,tail,label\n"])
@pytest.mark.parametrize(("yes", "no"), [("1", "0"), ("1", "-1"), ("true", "FALSE")])
def test_false_rows_never_become_facts(file, header, yes, no):
    path = file(header + rows("{h},{r},{t}," + yes) + rows("{h},{r},{t}," + no, FALSE))
    graph = assert_stops(path, FACTS)
    halves = named(graph, graph.valid_negatives), named(graph, graph.test_negatives)
    assert sorted(halves[0] + halves[1]) == FALSE and all(halves)
    with pytest.raises(InputError, match="--false-rows"):
        kgc_pyg.read(path, columns="1,2,3")
    with pytest.raises(InputError, match="--false-rows"):
        kgc_pyg.read(path, false_rows="4=misspelt")
    table = read_named(path, false_rows=f"4={no}")
    assert (len(table.codes), len(table.false.codes)) == (len(FACTS), len(FALSE))


def test_false_rows_keep_their_split_and_doubtful_ones_are_counted(file):
    def read(false):
        path = file(rows("{h},{r},{t},1") + rows("{h},{r},{t},0", false))
        return kgc_pyg.read(path, false_rows="4=0", holdout=0)

    first, second = read(FALSE), read([FACTS[0], ("p0", "knows", "stranger"), *FALSE[::-1]])
    assert set(named(first, first.test_negatives)) == set(named(second, second.test_negatives))
    assert named(second) == FACTS[1:]
    assert (second.left_out["contradictions"], second.left_out["unknown_false"]) == (1, 1)


def test_whole_numbers_with_decimals_are_the_same_entities_or_it_stops(file, tmp_path):
    frame = pd.DataFrame({"head": [1, 2, 3], "relation": "r", "tail": [2.0, 3.0, 1.0]})
    facts = [("1", "r", "2"), ("2", "r", "3"), ("3", "r", "1")]
    frame.to_parquet(tmp_path / "a.parquet")
    for source in (frame, tmp_path / "a.parquet", [(1, "r", 2.0), (2.0, "r", 3), (3, "r", 1)]):
        assert assert_reads(source, facts).num_nodes == 3
    assert assert_stops(file(frame.to_csv(index=False)), facts).num_nodes == 3


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Ann Roe,knows\n", ["Ann Roe", "knows", ""]),
        ("Ann,knows,\n", ["Ann", "knows", ""]),
        (",knows,Bo\n", ["", "knows", "Bo"]),
        ("Ann knows ?\n", ["Ann", "knows", "?"]),
        ("head,relation,tail\nAnn,,Bo\n", ["Ann", "", "Bo"]),
        ("head,relation,tail\nAnn,knows,\n", ["Ann", "knows", ""]),
        ("Questions\ntail,relation\nBo,knows\n", ["", "knows", "Bo"]),
        ("head,tail\nAnn,Bo\n", ["Ann", "", "Bo"]),
    ],
)
def test_a_query_may_leave_one_cell_or_column_out(file, text, expected):
    table = read_named(file(text), blanks=1)
    assert table.words[table.codes].tolist() == [expected]


@pytest.mark.parametrize("name", ["Q{}", "/m/0a{}x", "http://x.org/n{}a", "{}"])
def test_ids_that_occur_once_are_no_header(file, name):
    facts = [
        (name.format(i + 10), f"r{i % 29}x" * (i > 0) or "rare", name.format(i + 90))
        for i in range(40)
    ]
    assert_reads(file(rows("{h},{r},{t}", facts)), facts)
    assert_stops(file("V1,V2,V3\n" + rows("{h},{r},{t}", facts)), facts)


def sparse_facts(seed, count):
    """Facts in which most entities, and some relations, occur once."""
    draw = random.Random(seed)

    def name(choices):
        return "".join(random.Random(draw.randrange(choices)).choices("abcdefgh", k=7))

    return [(name(500).title(), f"{name(40)} of", name(500).title()) for _ in range(count)]


@pytest.mark.parametrize("count", [3, 10, 30, 100])
def test_a_first_triple_of_new_names_is_read_where_other_rows_have_them_too(file, count):
    for seed in range(10):
        facts = sparse_facts(seed, count)
        assert_reads(file(rows("{h},{r},{t}", facts)), facts)


@pytest.mark.parametrize(
    "header", ["Subjekt,Prädikat,Objekt", "0,1,2", "a.name,type(r),b.name", "who,what,whom"]
)
def test_a_header_is_no_triple_among_names_that_occur_once(file, header):
    facts = sparse_facts(0, 20)
    assert_stops(file(header + "\n" + rows("{h},{r},{t}", facts)), facts)


def test_nothing_is_said_about_columns_where_there_is_no_choice(file):
    assert describe(kgc_pyg.read(FACTS, holdout=0)) == ["First triple: 'p0', 'knows', 'p1'."]
    numbered = kgc_pyg.read(file("1\n0 1 2\n", "train2id.txt"), holdout=0)
    assert describe(numbered) == ["First triple: '0', '2', '1'."]


@pytest.mark.parametrize("header", ["source,type,value", "from,link,label"])
def test_two_usual_words_make_a_header_likely_in_the_shortest_file(file, header):
    facts = [("ann", "knows", "bo"), ("cy", "likes", "di")]
    assert_stops(file(header + "\n" + rows("{h},{r},{t}", facts)), facts)


def test_a_first_triple_with_a_relation_that_others_have_is_not_dropped(file):
    facts = [("source", "type", "target"), ("a", "type", "b")]
    assert_stops(file(rows("{h},{r},{t}", facts)), facts)


def test_a_rare_first_relation_among_ids_is_no_header(file):
    facts = [("Q10", "rare", "Q11"), *((f"Q{i % 50}0", "P1", f"Q{i}1") for i in range(2, 99))]
    assert_reads(file(rows("{h},{r},{t}", facts)), facts)
