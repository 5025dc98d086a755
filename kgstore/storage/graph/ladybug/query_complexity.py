"""Which queries Ladybug is sure to parse and plan quickly.

Its own timeout covers only execution. Before that, its time is polynomial in a query's length and
depth, and exponential in its joins and in the expressions that it copies. It also evaluates
constant expressions while it binds them.
"""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import accumulate

_MAX_TOKENS = 400
_MAX_DEPTH = 8
_MAX_PATTERN_JOINS = 5
_MAX_ALIAS_EXPANSION = 500
_MAX_WORD_COUNTS = {
    # These copy an operand, or can make a value much larger than their arguments.
    "CASE": 3,
    "NULLIF": 2,
    **dict.fromkeys(["REPLACE", "REGEXP_REPLACE", "RANGE"], 1),
    **dict.fromkeys(["LEVENSHTEIN", "LIST_REDUCE", "LPAD", "REPEAT", "RPAD"], 0),
}
_DEPTH_CHANGES = dict.fromkeys("([{", 1) | dict.fromkeys(")]}", -1)
_UNBOUNDED_RANGE = re.compile(r"\bRANGE \( (?!(?:(?:- )?\d{1,5} (?:, )?)+\))")
_PATTERN_JOIN = re.compile(r"\) (?:[<\u27e8\u3008\ufe64\uff1c] )?(?:- [-\[]|[^\0-\x7f]|, \()")


def is_quick_to_plan(words: Sequence[str]) -> bool:
    """Tell from a query's upper-case tokens whether it is within every bound."""
    if len(words) > _MAX_TOKENS:
        return False
    words = ["''" if word[0] in "'\"" else word.strip("`") for word in words]
    word_counts, text = Counter(words), " ".join(words)
    return (
        all(word_counts[word] <= limit for word, limit in _MAX_WORD_COUNTS.items())
        and max(accumulate(_DEPTH_CHANGES.get(word, 0) for word in words)) <= _MAX_DEPTH
        and len(_PATTERN_JOIN.findall(text)) <= _MAX_PATTERN_JOINS
        and not _UNBOUNDED_RANGE.search(text)
        and _estimate_alias_expansion(words) <= _MAX_ALIAS_EXPANSION
    )


def _estimate_alias_expansion(words: Sequence[str]) -> int:
    """Bound the copies made of an expression when each alias is replaced with its definition."""
    expansions: dict[str, int] = {}
    expansion = max_expansion = 0
    for previous_word, word in zip(["", *words], words, strict=False):
        if previous_word == "AS":
            expansions[word], expansion = max(1, expansion, expansions.get(word, 0)), 0
        else:
            expansion += expansions.get(word, 0)
            max_expansion = max(max_expansion, expansion)
    return max_expansion
