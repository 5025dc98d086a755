"""Reading CSV, TSV and OpenKE files."""

import gzip

import pytest

from kgstore.errors import InputError
from tests.support.fact_files import read_evidence, write_graph
from tests.support.helpers import (
    write_file,
)

EXPECTED_WEIGHTS = {("Köln", "lies on", "Rhine, the"): 0.5, ("007", "is", "7"): 1.0}
DIALECT_FILES = {
    "plain.tsv": "Köln\tlies on\tRhine, the\t0.5\n007\tis\t7\t1\n",
    "plain.csv": 'Köln,lies on,"Rhine, the",0.5\n007,is,7,1',
    "windows.csv": '\ufeffKöln,lies on,"Rhine, the",0.5\r\n\r\n,,,\r\n007,is,7,1.0\r\n',
    "german.csv": "Köln;lies on;Rhine, the;0,5\n007;is;7;1\n",
    "piped.txt": "Köln | lies on | Rhine, the | 50%\n007 | is | 7 | 100 %\n",
    "tabs.csv": "Ko\u0308ln \tlies on\tRhine, the\t5e-1\t\n007\tis\t7\t1\t\n",
    "titled.csv": 'Facts\n\nWeight,TAIL,Head,Rel\n.5,"Rhine, the",Köln,lies on\n1,7,007,is\n',
    "quoted.tsv": '"Köln"\t"lies on"\t"Rhine, the"\t0.5\n"007"\t"is"\t"7"\t1\n',
    "joined.csv": "s;p;o;score\nKöln;lies on;Rhine, the;0.5\ns;p;o;score\n007;is;7;1\n",
    "packed.tsv.gz": gzip.compress("Köln\tlies on\tRhine, the\t0.5\n007\tis\t7\t1\n".encode()),
}
INVALID_FILES = {
    "short row": ("a\tr\tb\nc\td\n", "line 2", "found 2"),
    "long row": ("a\tr\tb\n\nc\td\te\t1\tf\n", "line 3", "found 5"),
    "high weight": ("a\tr\tb\t0.5\na\tr\tc\t1.7\n", "line 2", "'1.7'"),
    "nan weight": ("a\tr\tb\t0.5\na\tr\tc\tnan\n", "line 2", "'nan'"),
    "missing weight": ("a\tr\tb\t0.5\na\tr\tc\n", "line 2", "no confidence"),
    "empty name": ("a\tr\tb\n\tr\tc\n", "line 2", "subject is empty"),
    "long name": (f"a\tr\tb\na\tr\t{'é' * 2049}\n", "line 2", "4,098 bytes"),
    "latin-1": ("a\tr\tb\nKöln\tr\tb\n".encode("latin-1"), "line 2", "UTF-8"),
    "NUL byte": ("a\tr\tb\0\n", "line 1", "UTF-8"),
    "open quote": ('a,r,b\nc,"r,d\ne,r,f\n', "line 2", "quote"),
    "partial header": ("subject,object,how\na,b,r\n", "line 1", "header"),
    "ambiguous header": ("Ann,relation,Bob\na,r,b\n", "line 1", "header"),
    "unquoted comma": ("subject,relation,object\na,r,b,c\n", "line 2", "has 4"),
}


@pytest.mark.parametrize("name", DIALECT_FILES)
def test_read_input_infers_dialect(name):
    assert read_evidence(write_file(name, DIALECT_FILES[name])).weights == EXPECTED_WEIGHTS


@pytest.mark.parametrize("case", INVALID_FILES)
def test_read_input_locates_invalid_line(case):
    content, line, cause = INVALID_FILES[case]
    with pytest.raises(InputError, match=f"bad.txt, {line}: .*{cause}"):
        read_evidence(write_file("bad.txt", content))


def test_read_input_keeps_quotes_in_tsv():
    path = write_file("a.tsv", '"Weird Al" Yankovic\tsang\t"Heroes"\n')
    assert read_evidence(path).triples == {('"Weird Al" Yankovic', "sang", '"Heroes"')}


def test_read_input_unquotes_excel_unicode_text():
    text = 'head\trelation\ttail\r\nZoë\tin\t"Köln, DE"\r\nZoë\tsaid\t"""a""\nb"\r\n'
    path = write_file("a.txt", text.encode("utf-16"))
    assert read_evidence(path).triples == {("Zoë", "in", "Köln, DE"), ("Zoë", "said", '"a"\nb')}


def test_read_input_names_missing_file():
    with pytest.raises(InputError, match=r"cannot read nowhere\.tsv"):
        read_evidence("nowhere.tsv")


def test_read_input_names_truncated_gzip_file():
    path = write_file("truncated.tsv.gz", gzip.compress(b"a\tr\tb\n" * 1000)[:-12])
    with pytest.raises(InputError, match=r"cannot read truncated\.tsv\.gz"):
        read_evidence(path)


def test_write_rows_keeps_line_breaks_in_csv():
    weights = {("a\rb", "r", "c\r\nd"): 0.5}
    write_graph("out.csv", weights)
    assert read_evidence("out.csv").weights == weights


def test_read_input_finds_no_facts_in_empty_txt_file():
    assert read_evidence(write_file("empty.txt", "")).is_empty
