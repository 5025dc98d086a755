"""Errors that name an unsupported format."""

import gzip
import sqlite3
import zipfile
from contextlib import closing

import networkx
import pandas
import pytest

from kgstore.errors import InputError
from tests.support.fact_files import read_evidence
from tests.support.helpers import (
    write_file,
)


def write_sqlite(graph, name):
    with closing(sqlite3.connect(name)) as connection:
        connection.execute("CREATE TABLE edges (source, target)")


def write_zip(graph, name):
    with zipfile.ZipFile(name, "w") as archive:
        archive.writestr("a.csv", "a,r,b")


@pytest.mark.parametrize(
    ("suffix", "write_example", "format_name"),
    [
        ("gexf", networkx.write_gexf, "GEXF"),
        ("gml", networkx.write_gml, "GML"),
        ("net", networkx.write_pajek, "Pajek"),
        ("dot", lambda _, name: write_file(name, "digraph G {\n  a -> b\n}"), "DOT"),
        ("obo", lambda _, name: write_file(name, "format-version: 1.2\n"), "OBO"),
        ("cypher", lambda _, name: write_file(name, "CREATE (a:Person), (b), (c);"), "Cypher"),
        ("pdf", lambda _, name: write_file(name, "%PDF-1.7\n"), "PDF"),
        ("feather", lambda _, name: pandas.DataFrame({"a": [1]}).to_feather(name), "Feather"),
        ("sqlite", write_sqlite, "SQLite"),
        ("zip", write_zip, "zip"),
        ("csv", lambda _, name: write_file(name, gzip.compress(b"a,r,b")), "gzip"),
    ],
)
def test_read_input_names_unsupported_format_by_suffix_or_content(
    suffix, write_example, format_name
):
    for name in (f"a.{suffix}", "a.txt"):
        write_example(networkx.DiGraph([("a", "b")]), name)
        with pytest.raises(InputError, match=f"it is [^;]*{format_name}"):
            read_evidence(name)
