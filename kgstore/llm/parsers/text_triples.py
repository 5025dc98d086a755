"""Triples written as `relation(subject, object)`, as tuples, or between bars."""

import re
from collections.abc import Iterator, Sequence

from kgstore.llm.parsers.items import (
    NEGATED,
    BrokenReplyError,
    Item,
    RawTriple,
    find_triple_fields,
    has_readable_item,
    normalize_field_name,
    skip_item,
)
from kgstore.llm.parsers.punctuation import NAME_SUFFIX

_MAX_LINE_LENGTH = 100_000
_MAX_NESTING_DEPTH = 16
_MAX_CONTEXT_LENGTH = 200
_TRIPLE_CONSTRUCTORS = ("triple", "triplet", "fact", "relation", "predicate", "relationship")
_MARKDOWN_ESCAPE = re.compile(r"\\([_*\[\]()#`.!-])")
_BULLET = re.compile(r"\A\s*(?:(?:[-*•>]+|\d+[.)])\s+)*")
_BRACKET = re.compile(
    r"""[]()]|\[(?!\s*+[(\[])|(?<=[(\[,])\s*+(?:"[^"]*+"|'[^']*+')(?=\s*+[,)\]])"""
)
_CLOSERS = {"(": ")", "[": "]"}
_ARGUMENT = re.compile(
    rf"""\s*+(?:\w++\ ?[:=]\ ?)?(?:"[^"]*+"|'.{{0,400}}?'|“[^”]*+”)\s*+(?=,|$)
      | (?: \([^()]*+\) | (?<![\d.])\d{{1,3}}(?:,\d{{3}}){{1,13}}+(?!\d)
          | {NAME_SUFFIX} | [^,] )*+""",
    re.VERBOSE,
)
_KEYWORD_ARGUMENT = re.compile(r"""[\s*"']*+(\w[\w ]{0,30}?)["'*]*\ ?[:=]\**\s*(.*)""")
_QUOTED_KEYWORD_ARGUMENT = re.compile(r"""\s*+(?:\w++=["']|\{?\s*+["']\w++["']\s*+:)""")
_WRAPPED = re.compile(r"""(\*{1,3}|`|"|')(.+)\1|“(.+)”""")
_ANGLE_BRACKETED = re.compile(r"\A<(.+)>\Z")
_TAG = re.compile(r"</?[a-z][a-z _-]*>")
_RELATION = re.compile(r"(?:^|[:;.]\s|\s-\s)[\s,;*`]*(\w(?:[\w,/-]| (?!-))*)\Z|(\w[\w/-]*)\Z")
_CALL = re.compile(r"\s*+\w++\([^(),]*+,")
_PROSE = {"is", "are", "be", "the", "and", "triple", "triples", "output"}
_MAX_RELATION_WORDS = 6
_CONFIDENCE = re.compile(r"\s*(?:(?:confidence|score|p)\s*[:=]\s*[\d.%]+|0?\.\d+|1\.0+)\s*", re.I)
_TRUTH_FLAG = re.compile(r"\s*(?:true|false|negated)\s*", re.IGNORECASE)
_REMARK_START = re.compile(r"\s*(?:note:|e\.g\.|i\.e\.)", re.IGNORECASE)
_ENUMERATION_END = re.compile(r"\s*(?:(?:and|or) [a-z]|etc\b)")
_TABLE_RULE = re.compile(r"(?=.*\|)(?=.*-)[-\s|:+]++")
_RELATION_HEADING = re.compile("relation|predicate|verb|action|edge|link|property|attribute")


def parse_text_triples(text: str) -> list[Item] | None:
    """Return the items of the text, or None if none of them is a triple."""
    lines = [_MARKDOWN_ESCAPE.sub(r"\1", line) for line in text.strip().splitlines()]
    items: list[Item] = []
    header: list[str] | None = None
    for line_number, line in enumerate(lines, 1):
        if len(line) > _MAX_LINE_LENGTH:
            raise BrokenReplyError(is_truncated=False)
        if _TABLE_RULE.fullmatch(line):
            continue
        line = _BULLET.sub("", line).rstrip()
        cells = line.removeprefix("|").removesuffix("|").split("|")
        is_last = line_number == len(lines)
        if len(cells) == 1:
            header = None
        if header is not None:
            items.append(_parse_row(line, cells, header))
        elif len(cells) > 1 and not is_last and _TABLE_RULE.fullmatch(lines[line_number]):
            header = [normalize_field_name(_unwrap_name(cell)) for cell in cells]
        elif len(cells) == 3 and not line.startswith("(") and not _CALL.match(line):
            items.append(_build_tuple(line, cells))
        elif len(cells) > 1 and line.startswith("|"):
            items.append(skip_item(line))
        else:
            items += _parse_brackets(line, is_last=is_last)
    return items if has_readable_item(items) else None


def _parse_row(line: str, cells: Sequence[str], header: list[str]) -> Item:
    """Read a table's row by its header, so that a table of anything else gives no triples."""
    columns = find_triple_fields(header)
    if len(cells) == len(header):
        if all(columns):
            return _build_triple(line, [cells[header.index(column)] for column in columns])
        if len(header) == 3 and _RELATION_HEADING.search(header[1]):
            return _build_triple(line, cells)
    return skip_item(line)


def _parse_brackets(line: str, *, is_last: bool, depth: int = 0) -> Iterator[Item]:
    """Yield the calls and tuples in `line`. If `is_last`, an open bracket means truncation."""
    if depth > _MAX_NESTING_DEPTH:
        raise BrokenReplyError(is_truncated=False)
    gap_start = 0
    for start, end in _find_outer_brackets(line):
        before, inside = line[gap_start:start], line[start + 1 : end]
        context = before[-_MAX_CONTEXT_LENGTH:]
        relation = _find_relation(context) if line[start] == "(" else None
        is_standalone = not relation and not re.search(r"\w[^:]*\Z", context)
        if end is None:
            if is_last and (relation or (is_standalone and "," in inside)):
                raise BrokenReplyError(is_truncated=True)
            if start == 0 or _CALL.match(line):
                yield skip_item(line)
            return
        gap_start, arguments = end + 1, _split_arguments(inside)
        name_count = 2 if relation else 3
        if len(arguments) > name_count and _CONFIDENCE.fullmatch(arguments[-1]):
            arguments.pop()
        text = f"{relation or ''}{line[start:gap_start]}"
        is_negated = False
        if len(arguments) > name_count and _TRUTH_FLAG.fullmatch(arguments[-1]):
            is_negated = "true" not in arguments.pop().lower()
        if is_negated and (relation or is_standalone):
            yield skip_item(text, NEGATED)
        elif relation and len(arguments) >= 2:
            yield _build_call(text, relation, arguments)
        elif is_standalone and _CALL.match(inside):
            yield from _parse_brackets(inside, is_last=False, depth=depth + 1)
        elif is_standalone and len(arguments) >= 3:
            yield _build_tuple(text, arguments)
        elif text == line and (relation or len(arguments) == 2):
            yield skip_item(line)


def _find_outer_brackets(line: str) -> Iterator[tuple[int, int | None]]:
    """Yield the indices at which the outermost brackets open and close."""
    open_indices: list[int] = []
    for bracket in _BRACKET.finditer(line):
        if bracket[0] in _CLOSERS:
            open_indices.append(bracket.start())
        elif open_indices and bracket[0] == _CLOSERS[line[open_indices[-1]]]:
            start = open_indices.pop()
            if not open_indices:
                yield start, bracket.start()
    if open_indices:
        yield open_indices[0], None


def _find_relation(before: str) -> str | None:
    """Return the name just before a bracket: several words if nothing else precedes them."""
    match = _RELATION.search(before.rstrip("*`"))
    if match is None or before.endswith(" "):
        return None
    words = (match[1] or match[2]).split()
    is_phrase = len(words) <= _MAX_RELATION_WORDS and _PROSE.isdisjoint(map(str.lower, words[:-1]))
    return " ".join(words) if is_phrase and "_" not in words[-1] else words[-1]


def _split_arguments(inside: str) -> list[str]:
    """Split at the commas that are outside quotes, parentheses, numbers and name suffixes."""
    arguments, index = [], 0
    while index <= len(inside):
        arguments.append(_ARGUMENT.match(inside, index)[0])  # type: ignore[index]
        index += len(arguments[-1]) + 1
    return arguments


def _parse_keyword_arguments(arguments: Sequence[str]) -> dict[str, str]:
    matches = filter(None, map(_KEYWORD_ARGUMENT.fullmatch, arguments))
    return {normalize_field_name(match[1]): match[2] for match in matches}


def _build_tuple(text: str, arguments: Sequence[str]) -> Item:
    """Build a triple from positional or keyword `arguments`, or skip `text` if it is a remark."""
    fields = _parse_keyword_arguments(arguments)
    if all(keys := find_triple_fields(fields)):
        return _build_triple(text, [fields[key] for key in keys])
    if len(fields) == len(arguments) or any(map(_QUOTED_KEYWORD_ARGUMENT.match, arguments)):
        return skip_item(text)
    is_remark = _REMARK_START.match(arguments[0]) or _ENUMERATION_END.match(arguments[2])
    # GraphRAG separates fields with `<|>`, so its commas are those of a description.
    if is_remark or "<|>" in text:
        return skip_item(text)
    return _build_triple(text, [*arguments[:2], ",".join(arguments[2:])])


def _build_call(text: str, relation: str, arguments: Sequence[str]) -> Item:
    """Build a triple from the arguments of `relation(...)`.

    Of several commas, one with no space after it separates; the others are in a name.
    """
    fields = _parse_keyword_arguments(arguments)
    subject_key, relation_key, object_key = find_triple_fields(fields)
    if subject_key and object_key:
        relation = fields.get(relation_key, relation)
        return _build_triple(text, [fields[subject_key], relation, fields[object_key]])
    if any(map(_QUOTED_KEYWORD_ARGUMENT.match, arguments)):
        return skip_item(text)
    if len(arguments) == 3 and relation.lower() in _TRIPLE_CONSTRUCTORS:
        return _build_triple(text, arguments)
    split_index = next(
        (index for index, argument in enumerate(arguments) if index and argument[:1] != " "), 1
    )
    subject, object_ = ",".join(arguments[:split_index]), ",".join(arguments[split_index:])
    return _build_triple(text, [subject, relation, object_])


def _build_triple(text: str, cells: Sequence[str]) -> Item:
    """Build a triple from three cells, or skip `text` if one is blank.

    Angle brackets are notation, except around a lone tag or slot, such as `<date>`.
    """
    names = [_unwrap_name(cell) for cell in cells]
    are_bracketed = all(_ANGLE_BRACKETED.fullmatch(name) for name in names[::2])
    names = [
        _ANGLE_BRACKETED.sub(r"\1", name).strip()
        if are_bracketed or not _TAG.fullmatch(name)
        else name
        for name in names
    ]
    return RawTriple(*names) if all(name.strip(" ,") for name in names) else skip_item(text)


def _unwrap_name(name: str) -> str:
    """Remove the quotes, backticks or Markdown emphasis around a name."""
    wrapped = _WRAPPED.fullmatch(name.strip())
    return (wrapped[wrapped.lastindex or 0] if wrapped else name).strip()
