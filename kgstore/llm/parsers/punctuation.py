"""Which full stops and commas belong to a name."""

import re

_LEGAL_SUFFIXES = "Inc|Ltd|Corp|Jr|Sr|Esq"
NAME_SUFFIX = rf",\ ?(?:(?:{_LEGAL_SUFFIXES}|LLC|L\.L\.C|D\.\ ?C|Ph\.D)\b\.?)(?=[\s*]*+(?:[,.(]|$))"
"""A pattern for a comma that continues a name, as in `Washington, D.C.` and `Apple, Inc.`"""
_ABBREVIATIONS = (
    f"{_LEGAL_SUFFIXES}|Co|Cos|Cie|Bros|Pty|Pvt|Bhd|Mfg|Intl|Assn|Assoc|Dept|Univ|Inst|Govt|Natl"
    "|St|Ste|Mt|Ft|Ave|Blvd|Rd|Hwy|Dr|Mr|Mrs|Ms|Prof|Rev|Fr|Jnr|Snr|Gen|Col|Lt|Sgt|Capt|Rep|Is"
    "|Calif|Fla|Vol|Soc|Sci|Phys|Chem|Biol|Lett|Acad|Proc|etc|et al|sp|spp|ssp|var|vs"
)
_ABBREVIATED_END = re.compile(
    rf"(?:\b(?:{_ABBREVIATIONS})|\b(?i:inc|ltd|corp|co|bros|jr|sr)"
    r"|(?<![\w.])(?:[^\W\d]{1,2}\.)+[^\W\d]{1,2}|\.[^\W\d]|(?<![\w'])[A-Z]|\.\.)\.\Z"
)
_MAX_ABBREVIATION_LENGTH = 24


def strip_full_stop(name: str) -> str:
    """Remove a final full stop, unless it ends an abbreviation, an initial or an ellipsis.

    >>> [strip_full_stop(name) for name in ("Rome.", "St. Louis.", "Apple Inc.", "D.C..")]
    ['Rome', 'St. Louis', 'Apple Inc.', 'D.C.']
    """
    if not name.endswith((".", "。")) or _ABBREVIATED_END.search(name[-_MAX_ABBREVIATION_LENGTH:]):
        return name
    return name[:-1].rstrip() or name
