"""`.json` files, streamed by top-level item, and classified by their first item."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from itertools import chain
from pathlib import Path
from typing import Any, TextIO

from kgstore.errors import InputError
from kgstore.formats.inputs import open_text
from kgstore.formats.json_depth import DepthChecker

_LOOKAHEAD_CHARACTERS = 1_000_000
_CONSECUTIVE_VALUES = re.compile(r"[}\]][ \t\r]*\n\s*[{\[]")
_JSON_LD_KEYS = frozenset(("@context", "@graph", "@id"))


class _CheckedStream:
    """Gives the parser UTF-8 chunks whose nesting depth has been checked."""

    def __init__(self, text: TextIO) -> None:
        self._text, self._checker = text, DepthChecker()
        self.lookahead = text.read(_LOOKAHEAD_CHARACTERS)
        self._offset = 0

    def read(self, size: int) -> bytes:
        """Return the next `size` characters, encoded."""
        characters = self.lookahead[self._offset : self._offset + size] or self._text.read(size)
        self._offset += size
        chunk = characters.encode(errors="surrogateescape")
        self._checker.check_chunk(chunk)
        return chunk


def _iterate_items(path: Path, encoding: str | None) -> Iterator[tuple[int | str, Any]]:
    """Yield an array's items or JSON Lines' values by number, or an object's members by key."""
    import ijson

    key: int | str | None = None
    with open_text(path, encoding) as text:
        stream = _CheckedStream(text)
        items: Iterator[tuple[int | str, Any]]
        if _CONSECUTIVE_VALUES.search(stream.lookahead):
            items = enumerate(ijson.items(stream, "", multiple_values=True), 1)
        elif stream.lookahead.lstrip().startswith("["):
            items = enumerate(ijson.items(stream, "item"), 1)
        else:
            items = ijson.kvitems(stream, "")
        try:
            for key, value in items:
                yield key, value
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        except (ijson.JSONError, ValueError, ArithmeticError) as error:
            raise JsonSyntaxError(path, key, str(error).partition("\n")[0]) from None


class JsonSyntaxError(InputError):
    """Invalid JSON. `cause` is the message without the location."""

    def __init__(self, path: Path, last_key: int | str | None, cause: str) -> None:
        self.cause = f"this is not JSON in UTF-8 ({cause})"
        location = "the start" if last_key is None else f"item {last_key}"
        super().__init__(f"{path}, after {location}: {self.cause}")


class JsonKind(Enum):
    """What a `.json` file holds."""

    SCENES = auto()
    JSON_LD = auto()
    ARRAY = auto()
    OBJECT = auto()


_NON_TABLE_KINDS = {JsonKind.SCENES: "a file of scene graphs", JsonKind.JSON_LD: "JSON-LD"}


@dataclass(frozen=True)
class JsonDocument:
    """An open `.json` file."""

    path: Path
    kind: JsonKind
    items: Iterator[tuple[int | str, Any]]
    """The top-level items, by number or by key. They can be consumed once."""
    members: Mapping[str, Any]
    """The members of an `OBJECT`, by lowercase key."""

    def iterate_rows(self, list_keys: Sequence[str]) -> Iterator[tuple[int, Any]]:
        """Yield an array's items, those of the first member in `list_keys`, or else the object."""
        if description := _NON_TABLE_KINDS.get(self.kind):
            raise InputError(f"cannot read {self.path} as a table: it is {description}")
        if self.kind is JsonKind.ARRAY:
            return enumerate((value for _, value in self.items), 1)
        lists = (self.members[key] for key in list_keys if isinstance(self.members.get(key), list))
        return enumerate(next(lists, [self.members]), 1)


def open_json(path: Path, encoding: str | None) -> JsonDocument:
    """Open and classify a file. Only an object that may be a table is read into memory whole."""
    remaining_items = _iterate_items(path, encoding)
    first_item = next(remaining_items, None)
    if first_item is None:
        return JsonDocument(path, JsonKind.ARRAY, iter(()), {})
    items = chain([first_item], remaining_items)
    key, value = first_item
    fields = value if isinstance(value, Mapping) else {}
    if isinstance(key, int):
        return JsonDocument(path, _classify_array(fields), items, {})
    if "objects" in fields or key.isdecimal():
        return JsonDocument(path, JsonKind.SCENES, items, {})
    if key in _JSON_LD_KEYS:
        return JsonDocument(path, JsonKind.JSON_LD, items, {})
    members = {str(name).lower(): member for name, member in items}
    kind = JsonKind.JSON_LD if _JSON_LD_KEYS & members.keys() else JsonKind.OBJECT
    return JsonDocument(path, kind, items, members)


def _classify_array(first_fields: Mapping[str, Any]) -> JsonKind:
    """Classify an array by its first item."""
    # A row with an `image_id` would have at least three more fields, for its triple.
    if "relationships" in first_fields or ("image_id" in first_fields and len(first_fields) < 4):
        return JsonKind.SCENES
    return JsonKind.JSON_LD if _JSON_LD_KEYS & first_fields.keys() else JsonKind.ARRAY
