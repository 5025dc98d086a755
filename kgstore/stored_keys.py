"""Serialization keys that are independent of the Python names of a record's fields."""

from collections.abc import Mapping
from typing import Any


class StoredKeys[Record]:
    """Maps the fields of a NamedTuple or dataclass, by position, to literal keys.

    Existing stores contain the keys, so they never change; the fields can be renamed.
    """

    def __init__(self, record_type: type[Record], *keys: str) -> None:
        self._record_type = record_type
        field_names: tuple[str, ...] = vars(record_type)["__match_args__"]
        self._field_by_key = dict(zip(keys, field_names, strict=True))

    def encode(self, record: Record, prefix: str = "") -> dict[str, Any]:
        """Return the field values of `record` by `prefix` and key, in field order."""
        return {prefix + key: getattr(record, field) for key, field in self._field_by_key.items()}

    def decode(self, stored: Mapping[str, Any], prefix: str = "") -> Record:
        """Build a record from the entries of `stored` whose keys start with `prefix`.

        A field whose key is absent has its default. An unknown key raises `KeyError`.
        """
        arguments = {
            self._field_by_key[key.removeprefix(prefix)]: value
            for key, value in stored.items()
            if key.startswith(prefix)
        }
        return self._record_type(**arguments)
