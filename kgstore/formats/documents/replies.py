"""Recorded replies of language models, in JSON Lines or in memory."""

import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from kgstore.errors import InputError
from kgstore.evidence.source_records import Prompt
from kgstore.formats.cells import parse_name
from kgstore.formats.inputs import Input, InputData, format_location, locate_error, normalize_inputs
from kgstore.formats.tables.json_lines import read_objects
from kgstore.parameters import format_parameter
from kgstore.resolution.names import sanitize_text

type _Record = dict[str, Any]

MAX_TEXT_LENGTH = 4_000_000
_FIELD_NAMES = (
    *("prompt", "passage", "subject", "relation", "reply", "samples"),
    *("model", "settings", "finish_reason", "id"),
)


class RecordedReply(NamedTuple):
    """One reply, with its prompt."""

    location: str
    """The file, line and sample number, for reports."""
    prompt: Prompt
    llm: str | None
    settings: str | None
    text: str
    finish_reason: str | None


class ReplyReader:
    """Reads records of replies, after joining and renaming their fields.

    Args:
        fields: The records' key for each standard field name that they do not use.
        prompts: Inputs whose records add their fields to the reply record with the same `id`.
        llm: The model of records that name none.
    """

    def __init__(
        self,
        fields: Mapping[str, str] | None = None,
        prompts: Input | None = None,
        llm: str | None = None,
    ) -> None:
        fields = fields or {}
        if unknown_names := fields.keys() - {*_FIELD_NAMES}:
            raise InputError(
                f"{format_parameter('fields')}: there is no field {min(unknown_names)!r}; "
                f"choose from {', '.join(_FIELD_NAMES)}"
            )
        self._keys_by_field = {field: key.strip().lower() for field, key in fields.items()}
        self._remapped_keys = {*self._keys_by_field, *self._keys_by_field.values()}
        self._unseen_keys = set(self._keys_by_field.values())
        self._defaults = {} if llm is None else {"model": llm}
        self._prompt_indexes = [
            (source, self._index_records(source))
            for source in normalize_inputs([prompts])
            if source
        ]

    def read_replies(self, source: InputData) -> Iterator[RecordedReply]:
        """Yield each reply of each record in `source`."""
        for number, record in read_objects(source):
            try:
                joined_record = self._join_prompts(record)
                self._unseen_keys -= joined_record.keys()
                location = format_location(source, number)
                yield from _parse_replies(self._rename_fields(joined_record), location)
            except InputError as error:
                raise locate_error(source, number, error) from None

    def require_fields_seen(self) -> None:
        """Raise `InputError` if a key in `fields` occurred in none of the records read."""
        if self._unseen_keys:
            raise InputError(
                f"{format_parameter('fields')}: no record has the field {min(self._unseen_keys)!r}"
            )

    def _join_prompts(self, record: _Record) -> _Record:
        for source, records_by_id in self._prompt_indexes:
            record_id = self._parse_id(record)
            if record_id not in records_by_id:
                source_name = source if isinstance(source, Path) else "the prompts"
                raise InputError(f"no record of {source_name} has the id {record_id!r}")
            record = records_by_id[record_id] | record
        return record

    def _rename_fields(self, record: _Record) -> _Record:
        unchanged = {key: value for key, value in record.items() if key not in self._remapped_keys}
        renamed = {
            field: record[key] for field, key in self._keys_by_field.items() if key in record
        }
        return self._defaults | unchanged | renamed

    def _index_records(self, source: InputData) -> dict[str, _Record]:
        """Return the records of `source` by id. Only identical records may share an id."""
        records_by_id: dict[str, _Record] = {}
        for number, record in read_objects(source):
            try:
                record_id = self._parse_id(record)
                if records_by_id.setdefault(record_id, record) != record:
                    raise InputError(f"an earlier record has the id {record_id!r} too")
            except InputError as error:
                raise locate_error(source, number, error) from None
        return records_by_id

    def _parse_id(self, record: _Record) -> str:
        key = self._keys_by_field.get("id", "id")
        return parse_name(record.get(key), f"`{key}` on which files are joined")


def _parse_replies(record: _Record, location: str) -> Iterator[RecordedReply]:
    """Yield the replies of a record that has the standard field names."""
    prompt, texts = _parse_prompt(record), _get_reply_texts(record)
    finish_reasons = record.get("finish_reason")
    if not isinstance(finish_reasons, list | tuple):
        finish_reasons = [finish_reasons] * len(texts)
    if len(finish_reasons) != len(texts):
        raise InputError(f"there are {len(finish_reasons)} finish reasons for {len(texts)} samples")
    llm, settings = _parse_text(record.get("model"), "model"), record.get("settings")
    for number, (text, finish_reason) in enumerate(zip(texts, finish_reasons, strict=True), 1):
        yield RecordedReply(
            f"{location}, sample {number}" if len(texts) > 1 else location,
            prompt,
            llm,
            None if settings is None else json.dumps(settings, default=str),
            _parse_text(text, "reply") or "",
            _parse_text(finish_reason, "finish_reason"),
        )


def _parse_prompt(record: _Record) -> Prompt:
    subject = relation = None
    if record.get("subject") is not None or record.get("relation") is not None:
        subject = parse_name(record.get("subject"), "subject")
        relation = parse_name(record.get("relation"), "relation")
    text = (_parse_text(record.get("prompt"), "prompt") or "").strip() or None
    if text is None and subject is None:
        raise InputError(
            "a record needs a `prompt`, or a `subject` and a `relation`; name another field with "
            f"{format_parameter('fields', {'prompt': 'NAME'})}, or join them from a file with "
            f"{format_parameter('prompts')}"
        )
    return Prompt(text, _parse_text(record.get("passage"), "passage") or None, subject, relation)


def _get_reply_texts(record: _Record) -> Sequence[Any]:
    texts = record.get("samples")
    if texts is not None and record.get("reply") is not None:
        raise InputError("a record has a `reply` or a list of `samples`, not both")
    if texts is None and "reply" in record:
        return [record["reply"]]
    if not isinstance(texts, list | tuple):
        raise InputError(
            "a record needs a `reply`, or a list of `samples`; name another field with "
            f"{format_parameter('fields', {'reply': 'NAME'})}"
        )
    return texts


def _parse_text(value: Any, field: str) -> str | None:
    if value is None:
        return None
    if not isinstance(value, str):
        raise InputError(f"the {field} must be text, not {type(value).__name__}")
    if len(value) > MAX_TEXT_LENGTH:
        raise InputError(f"the {field} is over the limit of {MAX_TEXT_LENGTH:,} characters")
    return sanitize_text(value)
