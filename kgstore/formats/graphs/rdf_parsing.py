"""Parse RDF files with pyoxigraph, after rejecting input that would crash it or be misread."""

import io
import json
import re
from collections.abc import Buffer, Iterator
from pathlib import Path
from typing import Any, NoReturn, TextIO, override
from xml.parsers import expat
from xml.sax.saxutils import escape, quoteattr

import orjson
import pyoxigraph as rdf

from kgstore.errors import InputError
from kgstore.formats.graphs.rdf_terms import RDF_NAMESPACE
from kgstore.formats.inputs import ReadOptions, open_bytes, open_text

SYNTAXES = {
    "nt": rdf.RdfFormat.N_TRIPLES,
    "ttl": rdf.RdfFormat.TURTLE,
    "nq": rdf.RdfFormat.N_QUADS,
    "trig": rdf.RdfFormat.TRIG,
    "n3": rdf.RdfFormat.N3,
    "jsonld": rdf.RdfFormat.JSON_LD,
    "rdf": rdf.RdfFormat.RDF_XML,
    "owl": rdf.RdfFormat.RDF_XML,
}
_MAX_DEPTH = 256
_CHUNK_SIZE = 2**20
_PREFIX_LENGTH = 2**16
_GENERATED_LABEL = re.compile("[0-9a-f]{24,32}")
_HEXADECIMAL_LABEL = re.compile(r"""(?:_:|nodeID=["'])([0-9a-f]{24,32})\b""")
_TRIPLE_TERM_BRACKET = re.compile(r"<<\(|\)>>")
_XML_START = re.compile(r"\s*(<[?!]|<[\w:.-]+\s|\Z)")
_OWL_SYNTAX_START = re.compile(r"(?:\s|#.*\n)*+(?:Prefix|Ontology)(\s*\(|:\s)")
_CONVERT_OWL = "save it as RDF/XML or Turtle, for example with Protégé or `robot convert`"


class RdfParser:
    """Parses one file. Nothing that the file refers to is opened or fetched."""

    def __init__(self, path: Path, options: ReadOptions) -> None:
        self._path, self._options = path, options
        self._written_labels: set[str] = set()

    def parse_quads(self, base_iri: str) -> Iterator[Any]:
        """Yield the quads, or raise `InputError` with the file's path and the cause."""
        syntax = self._detect_syntax()
        try:
            if syntax == rdf.RdfFormat.JSON_LD:
                yield from self._parse_json_ld(base_iri)
            elif syntax == rdf.RdfFormat.RDF_XML:
                yield from self._parse_chunks(self._normalize_xml(), syntax, base_iri)
            else:
                with open_text(self._path, self._options.encoding, newline="") as text:
                    quads = self._parse_chunks(self._read_chunks(text), syntax, base_iri)
                    yield from self._reject_formulas(quads) if syntax == rdf.RdfFormat.N3 else quads
        except InputError:
            raise
        except (SyntaxError, ValueError, LookupError, OSError, MemoryError, expat.error) as error:
            raise InputError(f"{self._path} is not {syntax.name}: {error}") from None

    def is_generated_label(self, label: str) -> bool:
        """Return whether the parser generated `label` for a blank node that has none."""
        return _GENERATED_LABEL.fullmatch(label) is not None and label not in self._written_labels

    def _reject_file(self, cause: str) -> NoReturn:
        raise InputError(f"{self._path}: {cause}")

    def _check_depth(self, depth: int) -> None:
        if depth > _MAX_DEPTH:
            self._reject_file(f"it is nested more than {_MAX_DEPTH} levels deep")

    def _detect_syntax(self) -> rdf.RdfFormat:
        """Return the format's syntax. The suffixes of RDF/XML are also used for other syntaxes."""
        syntax = SYNTAXES[self._options.resolve_format(self._path)]
        if syntax != rdf.RdfFormat.RDF_XML or not self._path.is_file():
            return syntax
        with open_text(self._path, self._options.encoding) as text:
            prefix = text.read(_PREFIX_LENGTH)
        if match := _OWL_SYNTAX_START.match(prefix):
            name = "functional" if "(" in match[1] else "Manchester"
            self._reject_file(f"OWL {name} syntax is not supported; {_CONVERT_OWL}")
        return syntax if _XML_START.match(prefix) else rdf.RdfFormat.TURTLE

    def _parse_chunks(
        self, chunks: Iterator[str], syntax: rdf.RdfFormat, base_iri: str
    ) -> Iterator[Any]:
        """Parse `chunks`, recording the blank node labels that look like generated ones."""

        def encode_chunk(chunk: str) -> bytes:
            self._written_labels.update(_HEXADECIMAL_LABEL.findall(chunk))
            return chunk.encode()

        stream: Any = _ChunkStream(map(encode_chunk, chunks))
        return rdf.parse(stream, syntax, base_iri=base_iri)

    def _read_chunks(self, text: TextIO) -> Iterator[str]:
        """Yield whole lines. Deeply nested triple terms would overflow the parser's stack."""
        depth = 0
        while chunk := text.read(_CHUNK_SIZE) + text.readline(_CHUNK_SIZE):
            if depth or "<<(" in chunk:
                for bracket in _TRIPLE_TERM_BRACKET.findall(chunk):
                    depth = depth + 1 if bracket == "<<(" else max(0, depth - 1)
                    self._check_depth(depth)
            yield chunk

    def _reject_formulas(self, quads: Iterator[Any]) -> Iterator[Any]:
        for quad in quads:
            if not isinstance(quad.graph_name, rdf.DefaultGraph):
                self._reject_file(f"N3 formulas are not supported, and one contains {quad.triple}")
            yield quad

    def _parse_json_ld(self, base_iri: str) -> Iterator[Any]:
        """Yield the quads, and reject a document whose properties would all be dropped."""
        with open_text(self._path, self._options.encoding) as file:
            text = file.read()
        has_properties = self._check_json_ld(orjson.loads(text), depth=1)
        for quad in self._parse_chunks(iter([text]), rdf.RdfFormat.JSON_LD, base_iri):
            has_properties = False
            yield quad
        if has_properties:
            self._reject_file('no key maps to an IRI; add a "@context", for example with "@vocab"')

    def _check_json_ld(self, value: Any, depth: int) -> bool:
        """Reject unsupported features, and return whether `value` has any key but keywords."""
        if not isinstance(value, dict | list):
            return False
        self._check_depth(depth)
        has_properties = False
        # An array's items are treated as the values of a keyword.
        children = value.items() if isinstance(value, dict) else (("@", item) for item in value)
        for key, child in children:
            if key == "@annotation":
                self._reject_file(
                    "@annotation is not supported; write the annotations in Turtle 1.2"
                )
            if key in ("@context", "@import"):
                for context in child if isinstance(child, list) else [child]:
                    if isinstance(context, str):
                        self._reject_file(
                            f"the remote @context {json.dumps(context[:200])} is never fetched; "
                            "replace its address with the context itself, or with an object "
                            'such as {"@vocab": "https://schema.org/"}'
                        )
            child_has_properties = self._check_json_ld(child, depth + 1)
            has_properties |= key != "@context" and (child_has_properties or key[:1] != "@")
        return has_properties

    def _normalize_xml(self) -> Iterator[str]:
        """Yield the document with its entities expanded and no DTD.

        pyoxigraph reads only UTF-8, accepts a truncated document, and expands entities with no
        limit. Expat does none of these.
        """
        parts: list[str] = []
        depth = 0

        def start_element(name: str, attributes: dict[str, str]) -> None:
            nonlocal depth
            if depth == 0:
                self._check_xml_root(name, attributes)
            depth += 1
            self._check_depth(depth)
            pairs = "".join(f" {key}={quoteattr(value)}" for key, value in attributes.items())
            parts.append(f"<{name}{pairs}>")

        def end_element(name: str) -> None:
            nonlocal depth
            depth -= 1
            parts.append(f"</{name}>")

        def reject_entity(*_: object) -> NoReturn:
            self._reject_file(
                f"line {parser.CurrentLineNumber}: external XML entities are never read"
            )

        parser = expat.ParserCreate(self._options.encoding)
        parser.buffer_text = True
        parser.StartElementHandler, parser.EndElementHandler = start_element, end_element
        parser.CharacterDataHandler = lambda text: parts.append(escape(text, {"\r": "&#13;"}))
        parser.ExternalEntityRefHandler = parser.SkippedEntityHandler = reject_entity
        # Without this, an entity of an external DTD would be dropped from an attribute silently.
        parser.NotStandaloneHandler = reject_entity
        with open_bytes(self._path) as file:
            while chunk := file.read(_CHUNK_SIZE):
                parser.Parse(chunk)
                yield "".join(parts)
                parts.clear()
        parser.Parse(b"", True)
        yield "".join(parts)

    def _check_xml_root(self, name: str, attributes: dict[str, str]) -> None:
        """Reject OWL/XML, and XML that does not declare the RDF namespace."""
        is_described = any(key.endswith(":about") for key in attributes)
        if name.rpartition(":")[2] == "Ontology" and not is_described:
            self._reject_file(f"OWL/XML is not supported; {_CONVERT_OWL}")
        if RDF_NAMESPACE not in attributes.values():
            self._reject_file(
                f"it is not RDF/XML: the root element <{name}> lacks the RDF namespace"
            )


class _ChunkStream(io.RawIOBase):
    """A binary stream over an iterator of chunks."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks, self._current = filter(None, chunks), io.BytesIO()

    @override
    def readinto(self, buffer: Buffer, /) -> int:
        if byte_count := self._current.readinto(buffer):
            return byte_count
        self._current = io.BytesIO(next(self._chunks, b""))
        return self._current.readinto(buffer)
