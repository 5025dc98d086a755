"""Values that stand for no entity or relation: missing values and unfilled template slots."""

import re

from kgstore.evidence.source_records import Prompt
from kgstore.llm.parsers.items import (
    FIELD_NAMES,
    MALFORMED,
    NO_VALUE,
    TEMPLATE,
    RawTriple,
    normalize_field_name,
)

_PARTICIPLES = (
    "specified|mentioned|available|applicable|given|stated|provided|found|known|listed|identified"
    "|determined|defined|named|present|recorded|disclosed"
)
_NO_RELATION = (
    r"(?:(?:(?:there (?:is|are)|has|have) )?no|do(?:es)? not have (?:a|any)) ?"
    r"(?:(?:known|direct|clear|explicit|such|apparent|specific|obvious|stated) )?"
    rf"(?:relation(?:ship)?|connection|link)s?(?: (?:exists?|{_PARTICIPLES}))?"
    r"(?: (?:with|to|between(?: them)?))?"
    r"|(?:(?:is|are) )?(?:not ?(?:directly )?|un)related(?: to)?"
    r"|(?:(?:is|are) )?not (?:directly )?(?:connected|linked|associated)(?: (?:to|with))?"
)
_FIELD_NOUNS = "date|year|location|place|person|author|entity|value|name|relation|relationship"
_INPUT_NOUN = (
    r"(?:the\ |this\ )?(?:given\ |provided\ )?(?:text|passage|sentence|context|document|source)"
)
_NO_VALUE = re.compile(
    rf"""(?:none|null|nil|\#?n/a|n\.a|unknown|unspecified|undefined|unnamed|unclear|undetermined|tbd
          | not\ (?:explicitly\ |directly\ )?(?:{_PARTICIPLES})
          | none\ of\ (?:the\ above|them|these)|no\ one
          | no\ (?:information|info|data|value|answer|object|subject|entity|entities|facts|triples)
          | (?:insufficient|not\ enough)\ (?:information|data)
          | (?:cannot|can't|could\ not)\ be\ determined|unable\ to\ determine
          | i\ (?:do\ not|don['\u2019]t)\ know|(?:i\ am\ |i['\u2019]m\ )?not\ sure
          | (?:unknown|unspecified)\ (?:{_FIELD_NOUNS})
          | (?:{_FIELD_NOUNS}|information|data)\ (?:unknown|unavailable|not\ (?:{_PARTICIPLES}))
          | no\ (?:{_FIELD_NOUNS})\ (?:{_PARTICIPLES})
          | not\ in\ {_INPUT_NOUN} | to\ be\ (?:determined|confirmed|announced)
          | {_NO_RELATION.replace(" ", r"\ ")})
        (?:\ (?:{_PARTICIPLES}))?
        (?:\ (?:in|from)\ {_INPUT_NOUN})?
        (?:\ [-\u2013\u2014]\ not?\ .*)?
        (?:\ ?\((?!(?:\d{{4}}\ )?(?:band|film|album|song|novel|book|magazine)\)).*)?""",
    re.VERBOSE,
)
_NO_VALUE_SYMBOLS = re.compile(r"""[-\s?_*,./"'()\[\]{}<>\u2013\u2014]*|NaN""")
# Case-sensitive, so that a title such as `I Don't Know Why` is a name.
_NON_ANSWER = re.compile(
    r"""I\ (?:do\ not|don['\u2019]t|can\ ?not|can['\u2019]t|could\ not|couldn['\u2019]t
              |am\ unable\ to)
        \ (?:have|find|answer|know|provide|determine)\b.*
      | There\ (?:is|are|was|were)\ no\ [a-z].*""",
    re.VERBOSE,
)
_DENIAL = re.compile(r"[Nn]o (?:known |[a-z]+ )?([a-z]{4,})\.?")
_WRAPPER_CHARACTERS = " .*\"'`<>[]"
_ROLES = "subject|object|relation|relationship|predicate|entity|answer"
_SLOT = re.compile(
    rf"""\.{{3}} | … | etc\.? | YYYY(?:-MM(?:-DD)?)?
       | (?i:(?:{_ROLES})[ _]?(?:\d|name)|entity[ _][a-c])
       | <(?i:(?:your\ |insert\ )?(?:{_ROLES}|name|value|string)[\w ]{{0,20}})>
       | \[(?i:(?:insert|your|{_ROLES}|name|date|year)\b[\w ]{{0,30}})\]
       | <(?!(?:think|thinking|thought|reasoning)>)[a-z][a-z _-]{{3,40}}>
       | \[[a-z_ ]{{3,30}}\] | \{{\{{?\ ?[a-z_]{{3,30}}\ ?\}}?\}} | \?[a-z_]+""",
    re.VERBOSE,
)
_HEADINGS = [{*names, "string", "entity"} for names in FIELD_NAMES]
_OBJECT_HEADING_BY_SUBJECT_HEADING = {
    "subject": "object",
    "head": "tail",
    "source": "target",
    "entity": "entity",
    "string": "string",
}
_SENTENCE_BOUNDARY = re.compile(r"(?<=[.!?])\s+|\n")
_KEYWORDS = {"null", "nil", "undefined", "subject", "object"}


def is_no_value(text: str) -> bool:
    """Return whether the text says that there is no value, as `N/A` and `no relationship` do."""
    words = " ".join(text.lower().replace("_", " ").split()).strip(_WRAPPER_CHARACTERS)
    if words.startswith("(") and words.endswith(")"):
        words = words[1:-1]
    return _NO_VALUE.fullmatch(words) is not None


def find_placeholder(triple: RawTriple, prompt: Prompt) -> str | None:
    """Return the reason why the triple is not a fact, or None if it is one."""
    subject, relation, object_ = (name.strip() for name in triple.names)
    if _is_relation_denied(object_, relation) and not _is_name_in_input(object_, subject, prompt):
        return NO_VALUE
    if prompt.subject == triple.subject and prompt.relation == triple.relation:
        return _classify_entity(object_, subject, "object", prompt)
    if _is_header(triple, prompt):
        return TEMPLATE
    if _SLOT.fullmatch(relation) or (subject, relation, object_) == ("X", "Y", "Z"):
        return TEMPLATE
    if is_no_value(relation.replace("-", " ")) or relation in ("NA", "?", "-", "_"):
        return NO_VALUE
    return _classify_entity(object_, subject, "object", prompt) or _classify_entity(
        subject, object_, "subject", prompt
    )


def _is_relation_denied(object_: str, relation: str) -> bool:
    """Return whether `object_` negates a noun of `relation`, like `No spouse` for `hasSpouse`."""
    denial = _DENIAL.fullmatch(object_)
    return denial is not None and denial[1].removesuffix("s") in relation.lower()


def _is_header(triple: RawTriple, prompt: Prompt) -> bool:
    """Return whether the names are field names, unlike `(String, subclass of, Object)`."""
    subject, relation, object_ = names = [normalize_field_name(name) for name in triple.names]
    is_heading = [name in headings for name, headings in zip(names, _HEADINGS, strict=True)]
    is_subject_heading = is_heading[0]
    if all(is_heading) or (is_subject_heading and relation in ("relation", "predicate")):
        return True
    is_pair = is_subject_heading and any(
        subject_heading in subject and subject.replace(subject_heading, object_heading) == object_
        for subject_heading, object_heading in _OBJECT_HEADING_BY_SUBJECT_HEADING.items()
    )
    passage = (prompt.passage or "").lower()
    return is_pair and not (subject in passage and object_ in passage)


def _classify_entity(name: str, other_name: str, role: str, prompt: Prompt) -> str | None:
    """Return the reason why `name` is not an entity, or None if it is one."""
    if not name:
        return MALFORMED
    if name == role or _SLOT.fullmatch(name):
        reason = TEMPLATE
    elif _NO_VALUE_SYMBOLS.fullmatch(name) or _NON_ANSWER.fullmatch(name) or is_no_value(name):
        reason = NO_VALUE
    else:
        return None
    return None if _is_name_in_input(name, other_name, prompt) else reason


def _is_name_in_input(name: str, other_name: str, prompt: Prompt) -> bool:
    """Return whether the input uses the word as a name, as in `the band None`.

    An instruction such as `write None if absent` does not count, so outside a passage the word
    must share a sentence with the triple's other entity. The value of a field or a cell, as in
    `Author: Unknown`, does not count either.
    """
    if name == prompt.subject:
        return True
    if prompt.passage is not None:
        text = prompt.passage
    elif prompt.subject is None and name in (prompt.text or ""):
        sentences = _SENTENCE_BOUNDARY.split(prompt.text or "")
        text = "\n".join(sentence for sentence in sentences if other_name in sentence)
    else:
        return False
    if name not in text:
        return False
    if name.startswith(("<", "[", "{")):
        return True
    pattern = rf"""["“'`]{re.escape(name)}[.,]?["”'`]"""
    is_word = name.replace(" ", "").isalpha()
    if is_word and (name[0].isupper() or name in _KEYWORDS):
        pattern += rf"|(?<![\w:|=\t])(?<![:|=] ){re.escape(name)}\b(?! of\b)"
    return re.search(pattern, text) is not None
