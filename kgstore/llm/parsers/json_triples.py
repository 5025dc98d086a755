"""Triples written as JSON, alone, in a fence or amid prose."""

import json
import re
from collections.abc import Sequence
from typing import Any

from kgstore.llm.parsers.items import (
    MALFORMED,
    NEGATED,
    NO_VALUE,
    BrokenReplyError,
    Item,
    RawTriple,
    find_triple_fields,
    has_readable_item,
    normalize_field_name,
    skip_item,
)
from kgstore.llm.parsers.text_triples import parse_text_triples
from kgstore.resolution.literals import parse_number
from kgstore.resolution.names import make_name_key

type Question = tuple[str, str]

_CONTAINERS = (
    *("triples", "triplets", "facts", "relationships", "relations", "edges", "answers"),
    *("answer", "objects", "graph", "knowledgegraph", "result", "results", "output", "data"),
)
_NEGATING_VALUES = {
    **dict.fromkeys(("negated", "isnegated", "negation", "negative"), ("true", "yes")),
    **dict.fromkeys(("true", "istrue", "truth", "holds", "exists", "verdict"), ("false", "no")),
    "polarity": ("negative",),
}
_SCALAR = r"(?:-?\d++(?:\.\d++)?(?:[eE][-+]?\d++)?|true|false|null)"
# A list that starts with a scalar is JSON only at a line's start: elsewhere it is a citation.
_JSON_START = re.compile(
    rf"""\[\s*+["\[\]{{] | \{{\s*+" | [\[{{]\s*+\Z
       | (?<![^\n])\[\s*+(?:{_SCALAR}\s*+,\s*+)*+(?:{_SCALAR}\s*+\]\ *+(?![^\n`])|["\[{{])""",
    re.VERBOSE,
)
_PYTHON_START = re.compile(r"""[^"]*?(?=[\[{]\s*+')""")
_JSON_BY_PYTHON_CONSTANT = {"None": "null", "True": "true", "False": "false"}
_PYTHON_SCALAR = re.compile(
    r""""(?:[^"\\]++|\\.)*+"?|'((?:[^'\\\n]++|\\.)*+)'?|\b(?:None|True|False)(?=\s*+[,\]}])""",
    re.DOTALL,
)
_TRAILING_COMMA = re.compile(r'("(?:[^"\\]++|\\.)*+"?)|,(?=\s*+[\]}])', re.DOTALL)
_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\]++|\\.)*+"?|[\[\]{}]', re.DOTALL)
_MAX_DEPTH = 64
_MIN_SENTENCE_WORDS = 3
# Numbers stay as they were written: 1e3 is a name, not 1000.0.
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str, strict=False)


def split_json_values(text: str) -> tuple[list[Any], str]:
    """Return the JSON values and Python literals in the text, and the text around them."""
    text = text.strip()
    if python := _PYTHON_START.match(text):
        text = python[0] + _PYTHON_SCALAR.sub(_convert_to_json, text[python.end() :])
    start = _JSON_START.search(text)
    if start and re.search(r",\s*+[\]}]", text):
        text = text[: start.start()] + _TRAILING_COMMA.sub(r"\1", text[start.start() :])
    values, prose, end = [], [], 0
    while start:
        prose.append(text[end : start.start()])
        _check_depth(text, start.start())
        try:
            value, end = _DECODER.raw_decode(text, start.start())
        except json.JSONDecodeError as error:
            is_unfinished = "Unterminated" in error.msg or not error.doc[error.pos :].strip()
            raise BrokenReplyError(is_truncated=is_unfinished) from None
        values.append(value)
        start = _JSON_START.search(text, end)
    return values, "".join([*prose, text[end:]])


def parse_json_triples(values: Sequence[Any], question: Question | None) -> list[Item] | None:
    """Return the items in `values`, or None if no value has a known shape.

    If there is a `question`, a list of names gives its objects.
    """
    # Beside a list of triples, a flat list of three names is more likely one of entities.
    nested_values = [value for value in values if not _is_flat(value)]
    for candidates in (nested_values, values):
        graphs = [_parse_graph(value, question) for value in candidates]
        if any(has_readable_item(graph or ()) for graph in graphs):
            items: list[Item] = []
            for value, graph in zip(candidates, graphs, strict=True):
                items += [_skip_value(value)] if graph is None else graph
            return items
    # An empty list beside unreadable items does not say that there are no facts.
    is_empty = [] in graphs and not any(graphs)
    return [] if is_empty else None


def _check_depth(text: str, start: int) -> None:
    """Raise `BrokenReplyError` if the value at index `start` is nested over `_MAX_DEPTH`."""
    depth = 0
    for token in _STRING_OR_BRACKET.finditer(text, start):
        if token[0] in "[{":
            depth += 1
        elif token[0] in "]}":
            depth -= 1
        if depth > _MAX_DEPTH:
            raise BrokenReplyError(is_truncated=False)
        if depth == 0:
            return


def _is_flat(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(item, str) for item in value)


def _convert_to_json(scalar: re.Match[str]) -> str:
    """Convert a Python string or constant to its JSON form."""
    if scalar[1] is None:
        return _JSON_BY_PYTHON_CONSTANT.get(scalar[0], scalar[0])
    return json.dumps(scalar[1].replace("\\'", "'"))


def _normalize_keys(item: dict[str, Any]) -> dict[str, Any]:
    return {normalize_field_name(key): value for key, value in item.items()}


def _skip_value(value: Any, reason: str = MALFORMED) -> Item:
    return skip_item(json.dumps(value, ensure_ascii=False), reason)


def _parse_graph(value: Any, question: Question | None) -> list[Item] | None:
    """Return the items of one JSON value, or None if its shape is unknown."""
    if isinstance(value, dict):
        return _parse_object(value, question)
    if not isinstance(value, list):
        return None
    if question and not _is_question_restated(value, question):
        return _parse_answer_list(value, question)
    if _is_flat(value) and (question or _is_single_triple(value)):
        return _parse_item(value, {})
    return [item for element in value for item in _parse_item(element, {})]


def _parse_answer_list(elements: list[Any], question: Question) -> list[Item]:
    """Parse a list in which a name is an object of `question`, and other elements are triples."""
    items: list[Item] = []
    for element in elements:
        if _is_text(element):
            items.append(RawTriple(*question, element))
        elif element != "":
            items += _parse_item(element, {})
    return items


def _parse_object(value: dict[str, Any], question: Question | None) -> list[Item] | None:
    """Parse an object that contains a list of triples or edges, or is itself one triple."""
    fields = _normalize_keys(value)
    containers = [fields[key] for key in _CONTAINERS if key in fields]
    container = next(filter(None, containers), containers[0] if containers else None)
    nodes = fields.get("nodes") or fields.get("entities")
    if isinstance(nodes, list) and isinstance(container, list):
        nodes_by_id = _index_nodes(nodes)
        items: list[Item] | None = [
            item for edge in container for item in _parse_item(edge, nodes_by_id)
        ]
    else:
        items = _parse_graph([container] if isinstance(container, str) else container, question)
    if all(find_triple_fields(fields)) and not has_readable_item(items or ()):
        return _parse_item(value, {})
    return items


def _is_single_triple(names: list[str]) -> bool:
    """Distinguish one triple, with an optional confidence, from a list of names or statements."""
    if len(names) != 3 and not (len(names) == 4 and parse_number(names[3]) is not None):
        return False
    are_statements = all(
        len(name.split()) >= _MIN_SENTENCE_WORDS or parse_text_triples(name) for name in names
    )
    subject, relation = names[:2]
    is_lower_case_relation = relation[:1].islower() and not subject[:1].islower()
    return not relation.istitle() and (is_lower_case_relation or not are_statements)


def _index_nodes(nodes: list[Any]) -> dict[str, Any]:
    """Return the node objects by their id, or else by their name."""
    objects = [_normalize_keys(node) for node in nodes if isinstance(node, dict)]
    return {
        id_: node for node in objects if isinstance(id_ := node.get("id", node.get("name")), str)
    }


def _is_question_restated(names: list[Any], question: Question) -> bool:
    """Return whether `names` is a triple that starts with the question's subject and relation."""

    def get_keys(pair: Sequence[str]) -> tuple[str, str]:
        return make_name_key("entity", pair[0]), make_name_key("relation", pair[1])

    return len(names) == 3 and _is_flat(names) and get_keys(names) == get_keys(question)


def _parse_item(item: Any, nodes: dict[str, Any]) -> list[Item]:
    """Return the triples of one element of a list, or the element as skipped."""
    if isinstance(item, str):
        try:
            return parse_text_triples(item) or [_skip_value(item)]
        except BrokenReplyError:
            return [_skip_value(item)]
    values, types = item, [None, None]
    if isinstance(item, dict):
        fields = _normalize_keys(item)
        keys = find_triple_fields(fields)
        if not all(keys):
            return [_skip_value(item)]
        if _is_negated(fields):
            return [_skip_value(item, NEGATED)]
        values = [fields[key] for key in keys]
        subject_key, _, object_key = keys
        types = [fields.get(f"{key.removesuffix('id')}type") for key in (subject_key, object_key)]
    if not isinstance(values, list) or len(values) not in (3, 4):
        return [_skip_value(item)]
    if values[3:] == [False]:
        return [_skip_value(item, NEGATED)]
    if any(value in (None, "", []) for value in values[:3]):
        return [_skip_value(item, NO_VALUE)]
    subject_value, relation, object_value = values[:3]
    subject_type, object_type = types
    subject, subject_type = _parse_entity(subject_value, subject_type, nodes)
    object_values = object_value if isinstance(object_value, list) else [object_value]
    objects = [_parse_entity(value, object_type, nodes) for value in object_values]
    if not all(map(_is_text, (subject, relation, *(name for name, _ in objects)))):
        return [_skip_value(item)]
    if isinstance(item, list) and parse_number(relation) is not None:
        return [_skip_value(item)]
    return [RawTriple(subject, relation, name, subject_type, type_) for name, type_ in objects]


def _is_negated(fields: dict[str, Any]) -> bool:
    return any(
        str(fields[key]).lower() in _NEGATING_VALUES[key]
        for key in fields.keys() & _NEGATING_VALUES
    )


def _parse_entity(value: Any, type_: Any, nodes: dict[str, Any]) -> tuple[Any, str | None]:
    """Return the name and type of a name, of a node that has one, or of such a node's id."""
    value = nodes.get(value, value) if isinstance(value, str) else value
    if isinstance(value, dict):
        node = _normalize_keys(value)
        properties = node["properties"] if isinstance(node.get("properties"), dict) else {}
        value = node.get("name") or properties.get("name")
        type_ = node.get("type") or (value and node.get("label")) or type_
        is_named_by_label = "type" in node or str(node.get("id")).isdigit()
        value = value or (is_named_by_label and node.get("label")) or node.get("id")
    value = json.dumps(value) if isinstance(value, bool) else value
    return value, type_ if _is_text(type_) else None


def _is_text(value: Any) -> bool:
    return isinstance(value, str) and bool(value.strip())
