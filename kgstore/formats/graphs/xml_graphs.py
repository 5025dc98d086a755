"""`.xml` files, which are read as GraphML or RDF/XML according to their root element."""

from dataclasses import replace
from pathlib import Path

from kgstore.errors import InputError
from kgstore.evidence.source_evidence import SourceEvidence
from kgstore.formats.fact_collector import FactCollector
from kgstore.formats.inputs import STANDARD_STREAM, ReadOptions, open_text
from kgstore.formats.known_formats import detect_xml_format
from kgstore.formats.registry import get_readable_formats
from kgstore.parameters import format_parameter

_MAX_PROLOG_LENGTH = 65_536


def read_facts(
    path: Path, options: ReadOptions, evidence: SourceEvidence, collector: FactCollector
) -> None:
    """Detect the format, and reopen `path` with that format's reader."""
    if path == STANDARD_STREAM:
        raise InputError(
            f"for XML on standard input, give {format_parameter('format', 'graphml')} "
            f"or {format_parameter('format', 'rdf')}"
        )
    with open_text(path, options.encoding) as text:
        prefix = text.read(_MAX_PROLOG_LENGTH).encode(errors="surrogateescape")
    format_name = detect_xml_format(path, prefix)
    module = get_readable_formats()[format_name].load_module()
    module.read_facts(path, replace(options, format=format_name), evidence, collector)
