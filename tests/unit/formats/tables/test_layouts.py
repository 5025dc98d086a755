"""Column selection, header detection, false rows and count weights."""

import csv
import io
import json

import networkx
import pandas
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from kgstore.errors import InputError
from tests.support.fact_files import read_evidence, write_lines
from tests.support.helpers import (
    write_file,
)

FACT = ("Ann", "knows", "Bob")
TABLES_WITH_HEADER = [
    "h,r,t / Ann,knows,Bob",
    "h,t,r / Ann,Bob,knows",
    "entity,attribute,value / Ann,knows,Bob",
    "source,entity1,relation,entity2 / wiki,Ann,knows,Bob",
    "source,s,p,o / wiki,Ann,knows,Bob",
    "source,from,rel,to / wiki,Ann,knows,Bob",
    "subject,relation,target,source / Ann,knows,Bob,wiki",
    "source,subject_name,relation,object_name / wiki,Ann,knows,Bob",
    "source,source_type,target,target_type,type / Ann,Person,Bob,Person,knows",
    "head,label,tail,type / Ann,knows,Bob,Person",
    "source,target,type,predicate / Ann,Bob,social,knows",
    "subject,predicate,object,relation / Ann,knows,Bob,",
    "Source,Target,Type,Id,Label,Weight / Ann,Bob,Directed,0,knows,1",
    ":START_ID,relation,:END_ID,:TYPE / Ann,friend,Bob,knows",
    ":START_ID(Person),:END_ID(Person),:TYPE,since:int / Ann,Bob,knows,2020",
    ",subject,relation,object / 0,Ann,knows,Bob",
    "Person,Link,Author / Ann,knows,Bob",
    "source,target,label / Ann,Bob,knows",
    "source,target,label,weight / Ann,Bob,knows,1",
    "head,label,tail / Ann,knows,Bob",
    "label,from,to / knows,Ann,Bob",
]
TABLES_WITHOUT_HEADER = [
    "drug,treats,disease / virus,causes,disease",
    "person,type,class / city,type,class",
    "Ann,type,Person / Bob,knows,Cy",
    "e1,r1,e2 / e2,r2,e3",
    "0,1,2 / 1,1,3",
    "Alice,Knows,Bob / Bob,likes,Carol",
    "Paris,capital of,France / Q1,P2,Q3",
]
TABLES_WITH_FALSE_ROW = [
    f"head,relation,tail,{header} / Ann,knows,Bob,{true_cell} / Ann,knows,Cy,{false_cell}"
    for header, true_cell, false_cell in [
        ("label", "1", "0"),
        ("label", "1", "-1"),
        ("Label", "1.0", "0.0"),
        ("label", "SUPPORTS", "REFUTES"),
        ("verdict", "", "no"),
        ("is_true", "TRUE", "FALSE"),
        ("is_correct_triple", "y", "n"),
        ("human_label", "correct", "incorrect"),
        ("negated", "", "True"),
        ("result", "true", "false"),
        ("Correct?", "✓", "✗"),
        ("label", "+", "-"),
        ("negated:boolean", "false", "true"),
        ("qualifier", "enables", "NOT|enables"),
    ]
]
TABLES_WITH_FALSE_ROW += [
    "Ann,knows,Bob,1 / Ann,knows,Cy,-1",
    "Ann,knows,Bob,true / Ann,knows,Cy,false",
]
TABLES_WITH_FALSE_ROW += ["h,r,t,label / Ann,knows,Bob,T / Ann,knows,Bob,U / Ann,knows,Cy,F"]
TABLES_WITH_FALSE_ROW += ["source,target,type,label / Ann,Bob,knows,1 / Ann,Cy,knows,0"]
TABLES_WITH_FALSE_ROW += [
    "subject,relation,object,status / Ann,knows,Bob,ok / Ann,knows,Cy,rejected",
    "subject,relation,object,value / Ann,knows,Bob,ok / Ann,knows,Cy,false",
]
TABLES_WITHOUT_VERDICTS = [
    f"head,relation,tail,{header} / Ann,knows,Bob,{first} / Ann,knows,Cy,{second}"
    for header, first, second in [
        ("polarity", "+", "-"),
        ("sentiment_label", "positive", "negative"),
        ("label", "M", "F"),
        ("label", "-", "-"),
        ("x,y", "1,1", "0,0"),
    ]
]


@pytest.mark.parametrize("lines", TABLES_WITH_HEADER)
def test_read_input_selects_columns_from_whole_header(lines):
    evidence = read_evidence(write_lines(lines))
    assert evidence.triples == {FACT}
    assert evidence.reports[0].header


@pytest.mark.parametrize("lines", TABLES_WITHOUT_HEADER)
def test_read_input_keeps_first_data_row(lines):
    evidence = read_evidence(write_lines(lines))
    assert evidence.triples == {tuple(line.split(",")) for line in lines.split(" / ")}
    assert not evidence.reports[0].header


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("source,target,type,label / Ann,Bob,Person,knows", "columns={'relation': "),
        ("head,how,tail,type / Ann,knows,Bob,Person", "columns={'relation': "),
        ("Source,Target,Type / Ann,Bob,Directed", "columns={'relation': "),
        ("source,Who,relation,target / wiki,Ann,knows,Bob", "columns="),
        ("Who,relation,object,source / Ann,knows,Bob,wiki", "columns="),
        ("Drug,Disease,Effect / zorvan,cough,treats", "header=False"),
        ("col1,col2,col3 / Ann,knows,Bob", "header=False"),
        ("0,1,2 / Ann,knows,Bob", "header=False"),
        ("Pupil,Enrolment,Lecture / Ann,takes,Maths", "header=False"),
        ("foo,bar,baz,sure / ann,knows,bob,0.9", "header=False"),
        ("node1,link,node2 / node2,link,node3", "header=False"),
        ("podmiot,relacja,obiekt / Ann,knows,Bob", "header=False"),
        ("주어,관계,목적어 / Ann,knows,Bob", "header=False"),
        ("विषय,संबंध,वस्तु / Ann,knows,Bob", "header=False"),
        ("Compound (name),Effect [type],Disease (name) / Ann,knows,Bob", "header=False"),
        ("?person,?prop,?place / Ann,knows,Bob", "header=False"),
        ("n.name,type(r),m.name / Ann,knows,Bob", "header=False"),
        ("ent_a,how,ent_b / ann,knows,bob", "header=False"),
        ("kto,co,komu / Ann,knows,Bob / Bob,likes,Cy / Cy,pays,Ann", "header=False"),
        ("city,type,place / paris,in,france", "header=False"),
        ("Drug,Effect,Disease,pvalue / zorvan,treats,cough,0.01", "columns="),
        ("source,target,label / Ann,Bob,1 / Ann,Cy,0", "columns={'relation': "),
        ("subject,relation,object,weight / a,r,b,72 kg", "columns={'confidence': "),
        ("subject,relation,object / a,r,b / a,r,c\0", "contains U.0000, which cannot be stored$"),
        ("id,category,name / X:1,Drug,zorvan", "table of nodes"),
        ("personId:ID,name,:LABEL / 1,Ann,Person", "table of nodes"),
        ("Id,Label / 1,Ann", "table of nodes"),
        ("subject,relation,object,verdict / Ann,knows,Bob,maybe", "columns={'verdict': "),
        ("subject,relation,object,weight / a,r,b,0.3 / a,r,c,12", "columns={'confidence': "),
    ],
)
def test_read_input_rejects_ambiguous_table(lines, message):
    with pytest.raises(InputError, match=message):
        read_evidence(write_lines(lines))


@pytest.mark.parametrize("name", ["table.csv", "table"])
def test_read_input_rejects_row_above_header(name):
    path = write_lines("Drugs, by Ann, May 2024 / head,predicate,target / a,r,b", name)
    with pytest.raises(InputError, match="above the header on line 2"):
        read_evidence(path)


def test_read_input_detects_header_among_tuples():
    assert read_evidence(csv.reader(["tail,head,relation", "Bob,Ann,knows"])).triples == {FACT}


@pytest.mark.parametrize(
    "rows", [[("s", "p", "o")], [("city", "type", "place"), ("paris", "in", "france")]]
)
def test_read_input_keeps_first_tuple_that_resembles_header(rows):
    assert read_evidence(rows).triples == set(rows)


@pytest.mark.parametrize("lines", TABLES_WITH_FALSE_ROW)
def test_read_input_skips_false_row(lines):
    evidence = read_evidence(write_lines(lines))
    assert evidence.triples == {FACT}
    assert evidence.reports[0].false_rows == 1


@pytest.mark.parametrize("lines", TABLES_WITHOUT_VERDICTS)
def test_read_input_ignores_columns_that_resemble_verdicts(lines):
    assert read_evidence(write_lines(lines)).triples == {FACT, ("Ann", "knows", "Cy")}


def test_read_input_skips_negated_record_in_every_format():
    records = [
        {"source": "Ann", "target": "Bob", "relation": "knows", "negated": False},
        {"source": "Ann", "target": "Cy", "relation": "knows", "negated": True},
    ]
    frame = pandas.DataFrame(records)
    graph = networkx.from_pandas_edgelist(frame, edge_attr=True, create_using=networkx.DiGraph)
    frame.to_parquet("a.parquet")
    frame.to_excel("a.xlsx", index=False)
    frame.to_json("a.json", orient="records", indent=1)
    frame.to_json("a.jsonl", orient="records", lines=True)
    networkx.write_graphml(graph, "a.graphml")
    write_file("links.json", json.dumps(networkx.node_link_data(graph)))
    files = ["a.parquet", "a.xlsx", "a.json", "a.jsonl", "a.graphml", "links.json"]
    for source in (records, frame, graph, *files):
        evidence = read_evidence(source)
        assert (evidence.triples, evidence.reports[0].false_rows) == ({FACT}, 1)


def test_read_input_uses_verdict_like_label_as_only_relation():
    graph = networkx.DiGraph([("a", "b", {"label": "supports"}), ("c", "b", {"label": "refutes"})])
    assert read_evidence(graph).triples == {("a", "supports", "b"), ("c", "refutes", "b")}


def test_read_input_detects_count_weights_after_sample():
    lines = " / ".join(f"a,r,e{index},{1 + index // 199}" for index in range(200))
    evidence = read_evidence(write_lines(f"head,relation,tail,weight / {lines}"), confidence=0.5)
    assert list(evidence.weights.values()) == [0.5] * 200
    assert evidence.reports[0].count_column == "weight"


def test_read_input_detects_counts_with_thousands_separators():
    path = write_lines("head;relation;tail;weight / a;r;b;1\xa0200 / a;r;c;1,200,000")
    assert read_evidence(path).weights == {("a", "r", "b"): None, ("a", "r", "c"): None}


def test_read_input_duplicates_undirected_gephi_edge():
    path = write_lines("Source,Target,Type,Weight,Label / Ann,Bob,Undirected,2.5,knows")
    assert read_evidence(path).weights == {FACT: None, FACT[::-1]: None}


def test_read_input_reports_ignored_record_key():
    evidence = read_evidence([{"s": "a", "p": "r", "o": "b", "sure": 0.1}])
    assert evidence.ignored_columns == ["sure"]


def test_read_input_rejects_nan_weight():
    with pytest.raises(InputError, match="from 0 to 1"):
        read_evidence([{"s": "a", "p": "r", "o": "b", "weight": float("nan")}])


@pytest.mark.parametrize(
    "row", [("a", "r", float("nan")), ("a", None, "b"), ("a", "r", "\ud800"), 7]
)
def test_read_input_locates_invalid_row_in_memory(row):
    with pytest.raises(InputError, match="row 2"):
        read_evidence([("a", "r", "b"), row])


@settings(
    max_examples=15,
    derandomize=True,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(
    endpoints=st.sampled_from([("subject", "object"), ("Head", "Tail"), ("entity_1", "entity_2")]),
    relation=st.sampled_from(["relation", "Predicate", ":TYPE"]),
    extras=st.sets(st.sampled_from(["source", "target", "type", "label", "from", "id", "p"])),
    random=st.randoms(use_true_random=False),
)
def test_read_input_ignores_other_columns_and_their_order(endpoints, relation, extras, random):
    cells = [*zip((endpoints[0], relation, endpoints[1]), FACT, strict=True)]
    cells += [(name, "other") for name in sorted(extras)]
    random.shuffle(cells)
    text = io.StringIO()
    csv.writer(text).writerows(zip(*cells, strict=True))
    assert read_evidence(write_file("table.csv", text.getvalue())).triples == {FACT}
