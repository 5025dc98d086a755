"""Formats that are recognized only so that an error message can name them."""

import re
from pathlib import Path
from typing import NamedTuple

from kgstore.errors import InputError
from kgstore.parameters import format_parameter


class _KnownFormat(NamedTuple):
    """A format that a file may turn out to have, and what the user can do about it."""

    name: str
    suffixes: str
    """Separated by spaces."""
    signature: bytes | None
    """A pattern for the start of the content."""
    remedy: str = "convert it to CSV, GraphML or Turtle"
    """`{option}` is replaced by the `format` option with the value `format_name`."""
    format_name: str | None = None
    """The format of the registry that may read the file."""


_XML_PROLOG = rb"\s*(?:<\?.*?\?>\s*|<!--.*?-->\s*|<!DOCTYPE[^>\[]*(?:\[.*?\])?\s*>\s*)*+<"
_COMMENTS = rb"\s*(?:(?:#|//|%)[^\n]*\n\s*)*+"
_ARCHIVE_REMEDY = "extract the files in it first"
_DOCUMENT_REMEDY = "save its tables as CSV, or its text for `kgstore sample`"
_OTHER_XML = _KnownFormat("XML, but neither GraphML nor RDF/XML", "", rb"\s*<\?xml\s")
_KNOWN_FORMATS = (
    _KnownFormat("GEXF", "gexf", _XML_PROLOG + rb"gexf\b"),
    _KnownFormat("XGMML", "xgmml", None),
    _KnownFormat("GML", "gml", _COMMENTS + rb"(?:(?:Creator|Version) [^\n]*\n\s*)*graph\s*\["),
    _KnownFormat("GDF", "gdf", rb"nodedef>"),
    _KnownFormat("Graphviz DOT", "dot gv", _COMMENTS + rb"(?:strict )?(?:di)?graph\b[^\n,\t]*\s\{"),
    _KnownFormat("Pajek", "net paj pajek", _COMMENTS + rb"(?i:\*(?:vertices|network))\s"),
    _KnownFormat("Trivial Graph Format", "tgf", None),
    _KnownFormat("Matrix Market", "mtx", rb"%%MatrixMarket"),
    _KnownFormat("a Gephi project", "gephi", None, "export its edge table as CSV"),
    _KnownFormat("Cytoscape", "cys cx cx2 cyjs", None, "export it as SIF or GraphML"),
    _KnownFormat("OBO", "obo", rb"format-version: |\[Term\]", "convert it to RDF"),
    _KnownFormat("OWL/XML", "owx", _XML_PROLOG + rb"Ontology\b", "convert it to RDF/XML or Turtle"),
    _KnownFormat("OWL functional or Manchester syntax", "ofn omn", None, "convert it to Turtle"),
    _KnownFormat("TriX", "trix", _XML_PROLOG + rb"(?i:trix)\b", "convert it to TriG"),
    _KnownFormat("HDT", "hdt", rb"\$HDT", "convert it to N-Triples"),
    _KnownFormat("Arrow IPC (Feather)", "arrow feather ipc", rb"ARROW1\0", "convert it to Parquet"),
    _KnownFormat("Avro", "avro", rb"Obj\x01", "convert it to Parquet"),
    _KnownFormat("ORC", "orc", None, "convert it to Parquet"),
    _KnownFormat("HDF5", "h5 hdf5", rb"\x89HDF"),
    _KnownFormat("NumPy", "npy npz", rb"\x93NUMPY"),
    _KnownFormat("a Python pickle", "pkl pickle gpickle", rb"\x80[\x02-\x05]"),
    _KnownFormat("R data", "rds rdata", None),
    _KnownFormat("an SQLite database", "sqlite sqlite3", rb"SQLite format 3\0", "export it as CSV"),
    _KnownFormat("a DuckDB database", "duckdb", rb".{8}DUCK\x40", "export it as Parquet"),
    _KnownFormat("an SQL script", "sql", None, "export its tables as CSV"),
    _KnownFormat(
        "a Cypher script",
        "cypher cql cyp",
        _COMMENTS + rb"(?::begin\s|(?:CREATE|MERGE) ?\(\w*[: ]|CREATE (?:CONSTRAINT|INDEX) )",
        "run it on a Neo4j server, and use `kgstore attach`",
    ),
    _KnownFormat(
        "a database dump", "dump", rb"DZV1", "load it into Neo4j, and use `kgstore attach`"
    ),
    _KnownFormat("YAML", "yaml yml", None, "convert it to JSON"),
    _KnownFormat("PDF", "pdf", rb"%PDF-", _DOCUMENT_REMEDY),
    _KnownFormat("a Word document", "doc docx", None, _DOCUMENT_REMEDY),
    _KnownFormat("an OpenDocument text", "odt", None, _DOCUMENT_REMEDY),
    _KnownFormat("a PowerPoint presentation", "ppt pptx", None, _DOCUMENT_REMEDY),
    _KnownFormat("a Numbers spreadsheet", "numbers", None, "export it as Excel or CSV"),
    _KnownFormat("RTF", "rtf", rb"\{\\rtf", _DOCUMENT_REMEDY),
    _KnownFormat("HTML", "html htm", rb"(?i:\s*<(?:!doctype html|html)\b)", _DOCUMENT_REMEDY),
    _KnownFormat("an image", "png jpg jpeg gif svg", rb"\x89PNG|\xff\xd8\xff", "give a table"),
    _KnownFormat(
        "a zip archive", "zip", rb"PK\x03\x04", _ARCHIVE_REMEDY + ", or give {option}", "xlsx"
    ),
    _KnownFormat("a tar archive", "tar tgz", rb".{257}ustar[\0 ]", _ARCHIVE_REMEDY),
    _KnownFormat("a 7-Zip or RAR archive", "7z rar", rb"7z\xbc\xaf|Rar!\x1a", _ARCHIVE_REMEDY),
    _KnownFormat("compressed with bzip2", "bz2", rb"BZh\d1AY", "decompress it first"),
    _KnownFormat("compressed with xz", "xz", rb"\xfd7zXZ", "decompress it first"),
    _KnownFormat("compressed with Zstandard", "zst", rb"\x28\xb5\x2f\xfd", "decompress it first"),
    _KnownFormat("compressed with gzip", "", rb"\x1f\x8b", "decompress it, or add .gz to its name"),
    _KnownFormat("Parquet", "", rb"PAR1\x15", "give {option}", "parquet"),
    _KnownFormat("an Excel 97 or Word 97 file", "", rb"\xd0\xcf\x11\xe0", "give {option}", "xls"),
    _KnownFormat("GraphML", "", _XML_PROLOG + rb"graphml\b", "import it with {option}", "graphml"),
    _KnownFormat("RDF/XML", "", _XML_PROLOG + rb"(?:\w+:)?RDF\b", "import it with {option}", "rdf"),
    _OTHER_XML,
    _KnownFormat(
        "Turtle or N-Triples",
        "",
        _COMMENTS + rb"(?:(?:@prefix|PREFIX) +[\w-]*: *<|@base <|<[^>\s]+> +<[^>\s]+> +[<\"_])",
        "import it with {option}",
        "ttl",
    ),
    _KnownFormat(
        "JSON",
        "",
        rb'\s*(?:\[\s*)?(?:\{\s*"[^"\n]*"\s*:|(?<=[\[\s])\[\s*")',
        "give {option}",
        "json",
    ),
)
_XML_FORMATS = ("graphml", "rdf")


def _match_signature(prefix: bytes) -> _KnownFormat | None:
    for known_format in _KNOWN_FORMATS:
        if known_format.signature and re.match(known_format.signature, prefix, re.DOTALL):
            return known_format
    return None


def _create_error(file: Path | str, known_format: _KnownFormat) -> InputError:
    remedy = known_format.remedy.format(option=format_parameter("format", known_format.format_name))
    return InputError(f"cannot read {file}: it is {known_format.name}; {remedy}")


def reject_known_suffix(file: Path | str, format_name: str) -> None:
    """Raise an error that names the format, if `format_name` is known and has no reader."""
    for known_format in _KNOWN_FORMATS:
        if format_name in known_format.suffixes.split():
            raise _create_error(file, known_format)


def reject_known_content(path: Path, prefix: bytes) -> None:
    """Raise an error that names the format, if `prefix` is not the start of a text table."""
    if known_format := _match_signature(prefix):
        raise _create_error(path, known_format)


def detect_xml_format(path: Path, prefix: bytes) -> str:
    """Return `graphml` or `rdf` by the root element in `prefix`, and reject any other XML."""
    known_format = _match_signature(prefix) or _OTHER_XML
    if known_format.format_name is None or known_format.format_name not in _XML_FORMATS:
        raise _create_error(path, known_format)
    return known_format.format_name
