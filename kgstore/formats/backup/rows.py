"""The schemas of a backup's rows.

Rows are validated strictly, because every later write to the store must be able to read them.
"""

from typing import Annotated, Any, TypedDict

import msgspec

_MAX_INTEGER = 2**62

type _Count = Annotated[int, msgspec.Meta(ge=0, lt=_MAX_INTEGER)]
type _Name = Annotated[str, msgspec.Meta(min_length=1)]
type _Probability = Annotated[float, msgspec.Meta(ge=0, le=1)]
type _Text = str | None


class _NameEvidence(TypedDict, total=False):
    """The `names` field of an evidence record."""

    declared: dict[_Name, dict[str, list[str]]]
    titled: list[_Name]
    pinned: list[_Name]
    spellings: dict[_Name, _Count]
    typings: dict[_Name, _Count]


class _Manifest(msgspec.Struct):
    version: str
    graph_format: _Count
    revision: _Count
    calibrator: _Text


class _SourceRow(msgspec.Struct):
    id: _Name
    name: _Name
    kind: _Name
    digest: _Name
    origin: _Text
    records: _Count
    uncertain: bool
    content: _Text


class _EvidenceRow(msgspec.Struct):
    source: _Name
    key: Annotated[str, msgspec.Meta(pattern="^[a-z]+:")]
    names: _Text
    facts: _Text
    about: _Text
    mentions: _Text


class _SampleRow(msgspec.Struct):
    source: _Name
    id: _Name
    outcome: _Name
    triples: _Name
    prompt: _Name
    llm: _Text
    settings: _Text
    reply: _Text
    finish_reason: _Text
    entity_types: _Text
    text: _Text
    passage: _Text
    subject: _Text
    relation: _Text


class _VerdictRow(msgspec.Struct):
    source: _Name
    id: _Name
    subject: _Name
    relation: _Name
    object: _Text
    verdict: bool | None
    objects: _Text
    chance: float | None


class _PredictionRow(msgspec.Struct):
    subject: _Name
    relation: _Name
    object: _Name
    model: _Name
    probability: _Probability
    reason: str


class _SavedModelRow(msgspec.Struct):
    id: _Name
    name: _Name
    embedding: _Name
    version: _Count
    dim: _Count
    revision: Annotated[int, msgspec.Meta(gt=-_MAX_INTEGER, lt=_MAX_INTEGER)]
    active: bool
    details: dict[str, Any]
    entities: list[_Name]
    relations: list[_Name]


# The keys of both tables, and the field names above, are part of the backup format.
_ROW_TYPES: dict[str, type[msgspec.Struct]] = {
    "manifest": _Manifest,
    "sources": _SourceRow,
    "cards": _EvidenceRow,
    "samples": _SampleRow,
    "verdicts": _VerdictRow,
    "predicted": _PredictionRow,
    "models": _SavedModelRow,
}
_EMBEDDED_JSON_TYPES: dict[str, Any] = {
    "names": _NameEvidence,
    "facts": dict[_Name, dict[_Name, dict[_Name, _Probability | list[float | None] | None]]],
    "about": dict[str, list[str]],
    "mentions": dict[str, list[str]],
    "triples": list[tuple[_Name, _Name, _Name]],
    "entity_types": list[tuple[_Name, _Name]],
    "objects": list[list[str]],
    "content": dict[str, Any],
}
"""The type of the JSON inside each text field that holds JSON."""


def decode_row(member_name: str, line: bytes) -> dict[str, Any]:
    """Decode one row of the member `member_name`, or raise `ValueError` if it is invalid."""
    try:
        row = msgspec.structs.asdict(msgspec.json.decode(line, type=_ROW_TYPES[member_name]))
        for field in row.keys() & _EMBEDDED_JSON_TYPES.keys():
            if row[field] is not None:
                msgspec.json.decode(row[field], type=_EMBEDDED_JSON_TYPES[field])
    except msgspec.DecodeError as error:
        raise ValueError(f"in its {member_name}: {error}") from None
    return row
