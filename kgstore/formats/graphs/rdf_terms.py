"""Conversion between RDF terms and names, in both directions.

An IRI is named by itself, a literal by its N-Triples form, and a blank node by its label within
its file. Any other name is written as an IRI under `urn:kgstore:`.
"""

import re
import secrets
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

import pyoxigraph as rdf

from kgstore.formats.file_evidence import get_blank_node_scope
from kgstore.formats.inputs import STANDARD_STREAM
from kgstore.resolution.names import clean_name

RDF_NAMESPACE = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
RDF_TYPE = f"{RDF_NAMESPACE}type"
RDF_REIFIES = f"{RDF_NAMESPACE}reifies"
RDFS_LABEL = "http://www.w3.org/2000/01/rdf-schema#label"
_KGSTORE_NAMESPACE = "urn:kgstore:"
_BLANK_NODE_NAME = re.compile(r"_:[0-9a-f]{12}[-_][^\x00-,/:-@[-^`{-\x7f]+(?<!\.)")
_RELATIVE_MARKER = "file://relative.kgstore.invalid"
"""Replaces `file://` in the base IRI, so that relative IRIs can be told from absolute ones."""


class TermNamer:
    """Converts the terms of one file to names."""

    def __init__(self, path: Path, is_generated_label: Callable[[str], bool]) -> None:
        self.default_base_iri = path.resolve().as_uri().replace("file://", _RELATIVE_MARKER, 1)
        self.path_dependent_names: set[str] = set()
        """The names of the blank nodes and relative IRIs converted so far."""
        self.datatypes: dict[str, str] = {}
        """The datatype IRI of each literal converted so far, by name."""
        self._is_generated_label = is_generated_label
        self._blank_node_scope = get_blank_node_scope(
            secrets.token_hex() if path == STANDARD_STREAM else str(path.resolve())
        )
        self._unlabelled_numbers: dict[str, int] = {}

    def convert_term(self, term: Any) -> str:
        """Return the name of an IRI, literal or blank node."""
        if isinstance(term, rdf.NamedNode):
            iri = term.value
            if iri.startswith(_KGSTORE_NAMESPACE):
                return clean_name(unquote(iri.removeprefix(_KGSTORE_NAMESPACE)))
            if not iri.startswith(_RELATIVE_MARKER):
                return sys.intern(iri)
            name = iri.replace(_RELATIVE_MARKER, "file://", 1)
        elif isinstance(term, rdf.Literal):
            name = str(term).replace(f"^^<{_RELATIVE_MARKER}", "^^<file://")
            datatype = term.datatype.value.replace(_RELATIVE_MARKER, "file://")
            self.datatypes[name] = sys.intern(datatype)
            return name
        elif self._is_generated_label(term.value):
            number = self._unlabelled_numbers.setdefault(term.value, len(self._unlabelled_numbers))
            name = f"_:{self._blank_node_scope}-{number}"
        else:
            name = f"_:{self._blank_node_scope}_{term.value}"
        self.path_dependent_names.add(name)
        return name


@lru_cache(maxsize=2**14)
def create_iri(name: str) -> rdf.NamedNode:
    """Return `name` as an IRI, percent-encoded under `urn:kgstore:` unless it is a valid one."""
    if not name.startswith(_KGSTORE_NAMESPACE):
        with suppress(ValueError):
            return rdf.NamedNode(name)
    return rdf.NamedNode(_KGSTORE_NAMESPACE + quote(name, safe=""))


def create_resource(name: str) -> Any:
    """Return the blank node or IRI for `name`."""
    if _BLANK_NODE_NAME.fullmatch(name):
        return rdf.BlankNode(name.removeprefix("_:"))
    return create_iri(name)


def create_literal(name: str, datatype: str | None = None) -> Any:
    """Parse a literal in N-Triples syntax, or give `datatype` to an unquoted value."""
    if datatype and not name.startswith('"'):
        return rdf.Literal(name, datatype=rdf.NamedNode(datatype))
    return next(rdf.parse(f"<a:> <a:> {name} .", rdf.RdfFormat.N_TRIPLES)).object


def create_triple(subject: str, relation: str, object_: str, datatype: str | None = None) -> Any:
    """Return a triple, whose object is a literal if it has a datatype or is named as one."""
    return rdf.Triple(
        create_resource(subject), create_iri(relation), _create_object(object_, datatype)
    )


def _create_object(name: str, datatype: str | None) -> Any:
    if datatype or name.startswith('"'):
        with suppress(SyntaxError):
            literal = create_literal(name, datatype)
            if datatype or str(literal) == name:
                return literal
    return create_resource(name)
