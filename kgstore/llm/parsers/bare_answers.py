"""Replies that end in `ANSWER: a, b`."""

import re
from itertools import takewhile

from kgstore.llm.parsers.placeholders import is_no_value
from kgstore.llm.parsers.punctuation import NAME_SUFFIX, strip_full_stop

_MARKER = re.compile(r"(?:ANSWER|^[ \t*#]{0,8}(?i:(?:final )?answer))\*{0,2}:", re.MULTILINE)
_INVENTED_QUESTION = re.compile(r"^QUESTION:", re.MULTILINE)
_JSON_START = re.compile(r'```|\{(?!\w+\})|\[\s*["\[\]{]|\[$')
_BULLET = re.compile(r"(?:[-*•]|\d+[.)])\s+(.*)")
# A comma belongs to an answer inside quotes, brackets or a date, and between a number's thousands.
_ANSWER = re.compile(
    rf"""\s*+(?:"[^"]*+"|'[^']*+')\s*+(?=,|$)
      | \s*+[A-Z][a-z]{{2,8}}\.?\ \d\d?(?:st|nd|rd|th)?,\ \d{{4}}(?=[,.]|$)
      | (?: \([^()]*\) | (?<![\d.,])\d{{1,3}}(?:,\d{{3}}){{1,13}}(?!\d) | {NAME_SUFFIX}
          | [^,] )+""",
    re.VERBOSE,
)
_WRAPPED = re.compile(r"""(\*{1,3}|"|')([^*"]+)\1""")
_CONFIDENCE = re.compile(r" ?\((?:confidence|probability)[:= ]{1,3}[\d.%]+\)\Z", re.IGNORECASE)
_NEXT_SENTENCE = re.compile(
    r"(?<=\.) (?:It|Its|This|That|These|There|He|She|They|However|Note|I)[,:]? [a-z].*"
)
# At the end of a sentence, the stop after a single letter, as in `Vitamin C.`, is punctuation.
_STOP_AFTER_LETTER = re.compile(r"(?<=[A-Z])(?<!\.[A-Z])(?<!\. [A-Z])(?<!\w[A-Z])\.\Z")
_EXPLAINED_NO_VALUE = re.compile(
    r"([^,;:]{1,40}?)(?:[;:]| [-\u2013\u2014]"
    r"|,(?= (?:as|because|since|but|although|though|he|she|it|they|there|this|I) )) "
)


def parse_answers(text: str) -> list[str] | None:
    """Return the final answers, placeholders included, or None if there are none in this form."""
    after_marker = _get_text_after_last_marker(text)
    lines = [line.strip() for line in after_marker.strip().splitlines()]
    if not lines or _JSON_START.match(lines[0]):
        return None
    explained = _EXPLAINED_NO_VALUE.match(lines[0])
    first_answer = explained[1] if explained else lines[0]
    if is_no_value(first_answer):
        return [first_answer]
    answers = [bullet[1] for bullet in takewhile(bool, map(_BULLET.fullmatch, lines)) if bullet]
    if len(answers) == 1 and "\n" not in after_marker.partition(lines[0])[0]:
        answers = []  # not a list, but a name such as 1. FC Köln
    is_multiline = after_marker.lstrip(" ")[:1] == "\n"
    answer_lines = takewhile(bool, lines) if is_multiline else lines[:1]
    joined = _unwrap_list(",".join(map(_strip_sentence_end, answer_lines)))
    answers = [*map(_strip_sentence_end, answers)] or _ANSWER.findall(joined)
    answers = [_unwrap_answer(_CONFIDENCE.sub("", answer)) for answer in answers]
    if len(answers) > 1:
        answers[-1] = answers[-1].removeprefix("and ")
    return list(filter(None, answers)) or None


def _strip_sentence_end(line: str) -> str:
    """Remove the full stop after the answers, and any explanation that follows it."""
    return _STOP_AFTER_LETTER.sub("", strip_full_stop(_NEXT_SENTENCE.sub("", line)))


def _get_text_after_last_marker(text: str) -> str:
    """Return the text after the last `ANSWER:` to the original question, or "" if it has none."""
    first = _MARKER.search(text)
    if first is None:
        return ""
    # A model that runs on invents the next question, and answers that too.
    if invented := _INVENTED_QUESTION.search(text, first.end()):
        text = text[: invented.start()]
    *_, marker = _MARKER.finditer(text)
    before, after = text[: marker.end()], text[marker.end() :]
    is_in_bold = before.rpartition("\n")[2].count("**") % 2 == 1
    return after.replace("**", "", 1) if is_in_bold else after


def _unwrap_answer(text: str) -> str:
    """Remove the quotes or Markdown emphasis around one answer."""
    wrapped = _WRAPPED.fullmatch(text.strip())
    return (wrapped[2] if wrapped else text).strip()


def _unwrap_list(line: str) -> str:
    """Remove the square brackets or Markdown emphasis around a whole list."""
    if re.fullmatch(r"\[(?!(?i:(?:your )?answers?)\])[^][]*\]", line):
        return line[1:-1]
    return _unwrap_answer(line) if line.startswith("*") else line
