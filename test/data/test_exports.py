"""The layouts of real programs' exports, with made-up rows."""

import json

import pytest
from advice import assert_reads, assert_stops, named, outcomes

import kgc_pyg

PEOPLE = [f"{given} {family}" for given in ("Ann", "Bo", "Cy", "Di") for family in ("Roe", "Lee")]
RELATIONS = ("knows", "manages", "trusts")
EDGES = [(i % 8, i % 3, (i + 1 + i // 8) % 8) for i in range(24)]


def rows(template):
    """`h`, `r` and `t` are names, `H`, `R` and `T` their numbers, `i` counts, `flag` is t or f."""
    fields = (
        {"h": PEOPLE[h], "r": RELATIONS[r], "t": PEOPLE[t], "H": h, "R": r, "T": t, "i": i}
        for i, (h, r, t) in enumerate(EDGES, 1)
    )
    return "".join(template.format(**row, flag="tf"[row["i"] % 2]) + "\n" for row in fields)


def facts(template):
    return list(dict.fromkeys(tuple(line.split("|")) for line in rows(template).splitlines()))


WD = "http://www.wikidata.org/entity/"
NODES = "".join(f"{i},:Person,{name},,,\n" for i, name in enumerate(PEOPLE))
JSON_NODES = "".join(
    json.dumps({"type": "node", "id": str(i), "labels": ["Person"]}) + "\n" for i in range(8)
)

# The file's name, its text, the facts in it, and whether it reads with no option.
EXPORTS = {
    "neo4j-admin": (
        "r.csv",
        ":START_ID,:END_ID,:TYPE,weight:double\n" + rows("{H},{T},{r},1.5"),
        "{H}|{r}|{T}",
        True,
    ),
    "neo4j-admin with id spaces": (
        "r.csv",
        ":START_ID(Person),:END_ID(Movie),:TYPE\n" + rows("{H},{T},{r}"),
        "Person:{H}|{r}|Movie:{T}",
        True,
    ),
    "neo4j-admin with properties": (
        "r.csv",
        ":START_ID,helpfulness,score:double,time,:END_ID,:TYPE\n"
        + rows("u{H},2/{i},4.5,{i}000,m{T},{r}"),
        "u{H}|{r}|m{T}",
        True,
    ),
    "APOC's CSV of everything": (
        "all.csv",
        "_id,_labels,name,_start,_end,_type\n" + NODES + rows(",,,{H},{T},{r}"),
        "{H}|{r}|{T}",
        False,
    ),
    "APOC's JSON lines": (
        "all.json",
        JSON_NODES
        + rows(
            '{{"type":"relationship","id":"{i}","label":"{r}","start":{{"id":"{H}","labels":["Person"]}},"end":{{"id":"{T}","labels":["Person"]}}}}'
        ),
        "{H}|{r}|{T}",
        False,
    ),
    "cypher-shell": (
        "out.txt",
        "a.name, type(r), b.name\n" + rows('"{h}", "{r}", "{t}"'),
        "{h}|{r}|{t}",
        False,
    ),
    "Neptune": (
        "edges.csv",
        "~id,~from,~to,~label,since:Int\n" + rows("e{i},v{H},v{T},{r},2020"),
        "v{H}|{r}|v{T}",
        True,
    ),
    "Wikidata's query service": (
        "query.csv",
        "item,itemLabel,prop,value,valueLabel\n"
        + rows(f"{WD}Q{{H}},{{h}},P{{R}},{WD}Q{{T}},{{t}}"),
        f"{WD}Q{{H}}|P{{R}}|{WD}Q{{T}}",
        False,
    ),
    "Wikidata with one property": (
        "query.csv",
        "item,itemLabel,party,partyLabel,startDate\n"
        + rows("Q{H},{h},Q9{T},{t} Party,2001-01-0{R}"),
        "Q{H}|NAME|Q9{T}",
        False,
    ),
    "SPARQL's TSV": (
        "query.tsv",
        "?s\t?p\t?o\n" + rows("<x:{H}>\t<x:{r}>\t<x:{T}>"),
        "<x:{H}>|<x:{r}>|<x:{T}>",
        True,
    ),
    "KGTK": (
        "edges.tsv",
        "id\tnode1\tlabel\tnode2\tnode1;label\tlabel;label\tnode2;label\n"
        + rows("E{i}\tQ{H}\tP{R}\tQ{T}\t{h}\t{r}\t{t}"),
        "Q{H}|P{R}|Q{T}",
        True,
    ),
    "R's write.csv of an igraph": (
        "e.csv",
        '"","from","to","Year","PartyID"\n' + rows('"{i}",{H},{T},1439,"R{R}"'),
        "{H}|R{R}|{T}",
        False,
    ),
    "R's write.table with defaults": (
        "e.txt",
        '"V1" "V2" "V3"\n' + rows('"{i}" "{h}" "{r}" "{t}"'),
        "{h}|{r}|{t}",
        True,
    ),
    "R's write.csv2": (
        "e.csv",
        '"";"from";"to";"type";"weight"\n' + rows('"{i}";"{h}";"{t}";"{r}";0,{i}'),
        "{h}|{r}|{t}",
        True,
    ),
    "STRING": (
        "links.txt",
        "protein1 protein2 combined_score\n" + rows("9606.ENSP0{H} 9606.ENSP0{T} 4{i}"),
        "9606.ENSP0{H}|NAME|9606.ENSP0{T}",
        False,
    ),
    "PrimeKG's edges": (
        "edges.csv",
        "relation,display_relation,x_index,y_index\n" + rows("{r},ppi,{H},{T}"),
        "{H}|{r}|{T}",
        True,
    ),
    "SemMedDB": (
        "p.csv",
        "PREDICATION_ID,PMID,PREDICATE,SUBJECT_CUI,SUBJECT_NAME,SUBJECT_SEMTYPE,SUBJECT_NOVELTY,OBJECT_CUI,OBJECT_NAME,OBJECT_SEMTYPE,OBJECT_NOVELTY\n"
        + rows("{i},9{i},{r},C0{H},{h},humn,1,C0{T},{t},humn,1"),
        "C0{H}|{r}|C0{T}",
        True,
    ),
    "MAxO": (
        "maxo.tsv",
        "hpo_id\thpo_label\tpredicate_id\tmaxo_id\tmaxo_label\tcreator_id\n"
        + rows("HP:{H}\t{h}\t{r}\tMAXO:{T}\t{t}\tORCID:1"),
        "HP:{H}|{r}|MAXO:{T}",
        False,
    ),
    "HPO with negation": (
        "hpo.tab",
        "#diseaseID\tdiseaseName\tphenotypeId\tphenotypeName\tnegation\n"
        + rows("OMIM:{H}\t{h}\tHP:{T}\t{t}\t")
        + "OMIM:0\tAnn Roe\tHP:7\tDi Lee\tNOT\n",
        "OMIM:{H}|NAME|HP:{T}",
        False,
    ),
    "KGX with negated edges": (
        "edges.tsv",
        "id\tsubject\tpredicate\tobject\tnegated\n"
        + rows("u{i}\t{h}\t{r}\t{t}\tFalse")
        + "u0\tAnn Roe\tknows\tDi Lee\tTrue\n",
        "{h}|{r}|{t}",
        False,
    ),
    "Gephi's edge table": ("e.csv", "Source;Target\n" + rows("{h};{t}"), "{h}|NAME|{t}", False),
    "NetworkX with weights": (
        "e.csv",
        "source,target,weight\n" + rows("{h},{t},0.{i}"),
        "{h}|NAME|{t}",
        False,
    ),
    "an edge list with weights": ("e.edge", rows("n{H} n{T} 0.{i}"), "n{H}|NAME|n{T}", False),
    "an edge list that says directed": (
        "e.edge",
        "directed\n" + rows('"{h}" "{t}"'),
        "{h}|NAME|{t}",
        False,
    ),
    "records with from and to": (
        "g.jsonl",
        rows('{{"type":"relationship","from":"{h}","to":"{t}","rel":"{r}","note":"no. {i}"}}'),
        "{h}|{r}|{t}",
        True,
    ),
    "a Markdown table": (
        "t.txt",
        "| node1 | relation | node2 |\n| --- | --- | --- |\n" + rows("| {h} | {r} | {t} |"),
        "{h}|{r}|{t}",
        True,
    ),
    "CTD": (
        "ctd.csv",
        "# The Comparative Toxicogenomics Database\n"
        + "#   Cite it, and say so, please.\n#\n" * 13
        + "# Fields:\n# ChemicalName,ChemicalID,CasRN,"
        "DiseaseName,DiseaseID,DirectEvidence,InferenceScore\n#\n"
        + rows("{h},C0{H},,{t},MESH:D{T},{r},"),
        "C0{H}|{r}|MESH:D{T}",
        False,
    ),
    "SSSOM": (
        "m.sssom.tsv",
        "#curie_map:\n#  A: x:a\n"
        "subject_id\tsubject_label\tpredicate_id\tpredicate_modifier\t"
        "object_id\tobject_label\tconfidence\n"
        + rows("A:{H}\t{h}\t{r}\t\tB:{T}\t{t}\t0.9")
        + "A:0\tAnn Roe\tknows\tNot\tB:7\tDi Lee\t1\n",
        "A:{H}|{r}|B:{T}",
        False,
    ),
    "OmniPath": (
        "i.tsv",
        "source\ttarget\tsource_genesymbol\ttarget_genesymbol\tis_directed\tis_inhibition\n"
        + rows("P{H}\tP{T}\tG{H}\tG{T}\tTrue\tFalse"),
        "P{H}|NAME|P{T}",
        False,
    ),
    "SNOMED CT": (
        "sct2.txt",
        "id\teffectiveTime\tactive\tmoduleId\tsourceId\tdestinationId\trelationshipGroup\ttypeId\tcharacteristicTypeId\n"
        + rows("{i}1\t20220131\t1\t9000\t1234{H}\t1234{T}\t0\t11668{R}\t9001"),
        "1234{H}|11668{R}|1234{T}",
        False,
    ),
    "OMOP": (
        "c.csv",
        "concept_id_1,concept_id_2,relationship_id,valid_start_date,valid_end_date,invalid_reason\n"
        + rows("40{H},40{T},{r},19700101,20991231,"),
        "40{H}|{r}|40{T}",
        False,
    ),
    "ICIJ": (
        "r.csv",
        "node_id_start,node_id_end,rel_type,link,sourceID,start_date,end_date\n"
        + rows("10{H},10{T},{r},{r} of,Papers,,"),
        "10{H}|{r}|10{T}",
        False,
    ),
    "ICIJ, cut to three columns": (
        "r.csv",
        "node_id_start,node_id_end,rel_type\n" + rows("10{H},10{T},{r}"),
        "10{H}|{r}|10{T}",
        False,
    ),
    "ICIJ with a provenance": (
        "r.csv",
        "node_id_start,node_id_end,rel_type,sourceID\n" + rows("10{H},10{T},{r},Papers"),
        "10{H}|{r}|10{T}",
        False,
    ),
    "Cytoscape's SIF": ("n.sif", rows("n{H} {r} n{T}"), "n{H}|{r}|n{T}", True),
    "Gephi with no labels": (
        "e.csv",
        "Source,Target,Type,Id,Label,timeset,Weight\n" + rows("{H},{T},Undirected,{i},,,1.0"),
        "{H}|NAME|{T}",
        False,
    ),
    "Neptune with flags": (
        "e.csv",
        "~id,~from,~to,~label,since:Int,engaged:Bool\n"
        + rows("{i},10{H},10{T},{r},2012")
        + "0,100,101,knows,2015,false\n",
        "10{H}|{r}|10{T}",
        False,
    ),
    "Gaffer": (
        "e.csv",
        "_id,name:String,_labels,_start,_end,_type,weight:Float\nv1,marko,Person,,,,\n"
        + rows("e{i},,,v{H},v{T},{r},0.4"),
        "v{H}|{r}|v{T}",
        False,
    ),
    "AGE": (
        "e.csv",
        "id,start_id,end_id,label,dist,start_vertex_type,end_vertex_type\n"
        + rows("37{i},{H},{T},{r},809,airport,airport"),
        "{H}|{r}|{T}",
        True,
    ),
    "SPDX": (
        "r.jsonl",
        rows(
            '{{"type":"Relationship","spdxId":"rel-{i}","from":"{h}","relationshipType":"{r}","to":["{t}"]}}'
        ),
        "{h}|{r}|{t}",
        False,
    ),
    "Decagon": (
        "combo.csv",
        "# STITCH 1,STITCH 2,Polypharmacy Side Effect,Side Effect Name\n"
        + rows("CID00{H},CID00{T},C00{R},{r}"),
        "CID00{H}|C00{R}|CID00{T}",
        False,
    ),
    "STRING's actions": (
        "actions.txt",
        "item_id_a\titem_id_b\tmode\taction\tis_directional\ta_is_acting\tscore\n"
        + rows("P0{H}\tP0{T}\t{r}\t\t{flag}\t{flag}\t4{i}"),
        "P0{H}|{r}|P0{T}",
        False,
    ),
    "ConceptNet": (
        "assertions.csv",
        rows('/a/[/r/{r}/,/c/{H}/,/c/{T}/]\t/r/{r}\t/c/{H}\t/c/{T}\t{{"by": "a", "weight": 1}}'),
        "/c/{H}|/r/{r}|/c/{T}",
        False,
    ),
    "Pathway Commons": (
        "pc.txt",
        "PARTICIPANT_A\tINTERACTION_TYPE\tPARTICIPANT_B\tINTERACTION_DATA_SOURCE\n"
        + rows("G{H}\t{r}\tG{T}\tReactome"),
        "G{H}|{r}|G{T}",
        False,
    ),
    "Wikidata with labelled properties": (
        "query.csv",
        "item,itemLabel,prop,propLabel,value,valueLabel\n" + rows("Q{H},{h},P{R},{r},Q{T},{t}"),
        "Q{H}|P{R}|Q{T}",
        False,
    ),
    "NetworkX's keys as relations": (
        "e.csv",
        ",source,target,key,weight\n" + rows("{i},{h},{t},{r},1.0"),
        "{h}|{r}|{t}",
        False,
    ),
    "psql": (
        "out.txt",
        " subject | predicate | object \n---------+-----------+--------\n"
        + rows(" {h:7} | {r:9} | {t}")
        + "(24 rows)\n\n",
        "{h}|{r}|{t}",
        False,
    ),
    "ICEWS": ("train.txt", rows("{H}\t{R}\t{T}\t{i}00\t0"), "{H}|{R}|{T}", False),
    "a table from a chat": (
        "t.txt",
        "```csv\nhead,relation,tail\n" + rows("{h},{r},{t}") + "```\n",
        "{h}|{r}|{t}",
        True,
    ),
}


@pytest.mark.parametrize("program", EXPORTS)
def test_an_export_reads_right_or_stops_with_advice_that_works(tmp_path, program):
    name, text, template, reads = EXPORTS[program]
    (tmp_path / name).write_text(text)
    (assert_reads if reads else assert_stops)(tmp_path / name, facts(template))


LINKS = [{"relation": r, "source": h, "target": t} for h, r, t in facts("{h}|{r}|{t}")]
BINDINGS = [
    {name: {"type": "uri", "value": value} for name, value in zip("spo", fact)}
    for fact in facts("{h}|{r}|{t}")
]
# The file's name and text, the advice, and the name and text after following it.
TO_SAVE_AGAIN = {
    "NetworkX's node-link data": (
        ("g.json", json.dumps({"directed": True, "nodes": [], "links": LINKS})),
        "Save its edges as one",
        ("g.json", json.dumps(LINKS)),
    ),
    "SPARQL's JSON": (
        ("q.json", json.dumps({"head": {"vars": [*"spo"]}, "results": {"bindings": BINDINGS}})),
        "Save its edges as one",
        ("q.json", json.dumps(BINDINGS)),
    ),
    "NetworkX's edge list": (
        ("g.edgelist", rows("{h} {t} {{'relation': '{r}'}}")),
        "to_pandas_edgelist",
        ("g.csv", ",source,target,relation\n" + rows("{i},{h},{t},{r}")),
    ),
    "SIF with several tails to a line": (
        ("n.sif", "Ann Roe\tknows\tAnn Lee\n" + rows("{h}\t{r}\t{t}\tDi Lee")),
        "line 2 has more than three cells.*each tail a row of its own",
        ("n.sif", rows("{h}\t{r}\t{t}")),
    ),
}


@pytest.mark.parametrize("program", TO_SAVE_AGAIN)
def test_an_export_that_no_option_reads_says_how_to_save_it(tmp_path, program):
    (name, text), advice, (new_name, new_text) = TO_SAVE_AGAIN[program]
    (tmp_path / name).write_text(text)
    with pytest.raises(kgc_pyg.InputError, match=advice):
        kgc_pyg.read(tmp_path / name)
    (tmp_path / new_name).write_text(new_text)
    assert facts("{h}|{r}|{t}") in [named(graph) for _, graph in outcomes(tmp_path / new_name)]
