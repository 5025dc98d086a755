"""Reading, validating and writing a relation schema in TOML."""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from kgstore.errors import InputError
from kgstore.formats.cells import parse_weight
from kgstore.formats.inputs import open_text, require_utf8
from kgstore.records import RelationSchema
from kgstore.resolution.names import clean_name, make_name_key

MAX_SCHEMA_LENGTH = 10_000_000
_SETTING_NAMES = (*vars(RelationSchema()), "numeric")
_SETTING_ALIASES = {
    "alias": "aliases",
    "domain": "subject",
    "subject_type": "subject",
    "subject_types": "subject",
    "range": "object",
    "object_type": "object",
    "object_types": "object",
    "single": "single_valued",
    "functional": "single_valued",
    "inverse_of": "inverse",
}


def read_schema(source: Path | Mapping[str, Any]) -> dict[str, RelationSchema]:
    """Return the schema of each relation, including those that are only named as an inverse."""
    try:
        document = _normalize_keys(_read_toml(source) if isinstance(source, Path) else source)
        tables = document.pop("relations", None)
        if document or not isinstance(tables, Mapping) or not tables:
            unexpected_key = f", not {next(iter(document))!r}" if document else ""
            raise InputError(
                f"expected a table for each relation, such as [relations.borders]{unexpected_key}"
            )
        return _resolve_inverses([_parse_relation(name, table) for name, table in tables.items()])
    except InputError as error:
        location = source if isinstance(source, Path) else "the schema"
        raise InputError(f"{location}: {error}") from None


def format_schema_toml(relations: Mapping[str, RelationSchema]) -> str:
    """Return TOML that `read_schema` reads back as `relations`."""
    import tomli_w

    tables = {name: _create_toml_table(schema) for name, schema in relations.items()}
    return tomli_w.dumps({"relations": tables})


def _create_toml_table(schema: RelationSchema) -> dict[str, Any]:
    table = {name: value for name, value in vars(schema).items() if value}
    if schema.tolerance is not None:
        table["numeric"] = True
    return table


def _read_toml(path: Path) -> dict[str, Any]:
    with open_text(path) as file:
        text = file.read(MAX_SCHEMA_LENGTH + 1)
    require_utf8(text)
    if len(text) > MAX_SCHEMA_LENGTH:
        raise InputError(f"it is over the limit of {MAX_SCHEMA_LENGTH:,} characters")
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"this is not TOML: {error}") from None


def _normalize_keys(table: Mapping[str, Any]) -> dict[str, Any]:
    """Convert the keys to snake case, and resolve aliases."""
    lowercase = {re.sub("[ -]", "_", str(key).lower()): value for key, value in table.items()}
    return {_SETTING_ALIASES.get(key, key): value for key, value in lowercase.items()}


def _parse_relation(name: str, table: Any) -> tuple[str, RelationSchema]:
    """Return a relation's normalized name, and its schema from a table of settings."""
    try:
        if not isinstance(table, Mapping | RelationSchema):
            raise InputError(f"expected a table of settings, got {table!r:.100}")
        settings = _normalize_keys(table if isinstance(table, Mapping) else vars(table))
        if unknown_names := settings.keys() - {*_SETTING_NAMES}:
            raise InputError(
                f"there is no setting {min(unknown_names)!r}; use {', '.join(_SETTING_NAMES)}"
            )
        is_numeric = _parse_flag(settings, "numeric")
        tolerance = settings.get("tolerance")
        if tolerance is not None:
            if is_numeric is False:
                raise InputError(
                    "only a numeric relation has a tolerance, "
                    f"got `tolerance` = {tolerance!r} with `numeric` = false"
                )
            is_numeric = True
        return clean_name(name, "relation"), RelationSchema(
            description=_parse_text(settings, "description", "text"),
            aliases=_parse_names(settings, "aliases"),
            subject=_parse_names(settings, "subject"),
            object=_parse_names(settings, "object"),
            single_valued=bool(_parse_flag(settings, "single_valued")),
            symmetric=bool(_parse_flag(settings, "symmetric")),
            inverse=_parse_text(settings, "inverse", "a relation's name"),
            tolerance=parse_weight(tolerance or 0, "tolerance") if is_numeric else None,
        )
    except InputError as error:
        raise InputError(f"relation {name!r}: {error}") from None


def _parse_flag(settings: Mapping[str, Any], key: str) -> bool | None:
    value = settings.get(key)
    if value is None or isinstance(value, bool):
        return value
    raise InputError(f"`{key}` must be true or false, not {value!r}")


def _parse_text(settings: Mapping[str, Any], key: str, expected: str) -> str | None:
    value = settings.get(key)
    if value is None:
        return None
    if not isinstance(value, str):
        raise InputError(f"`{key}` must be {expected}, not {value!r}")
    return clean_name(value, key)


def _parse_names(settings: Mapping[str, Any], key: str) -> list[str]:
    value = settings.get(key, [])
    names = value if isinstance(value, list | tuple) else [value]
    if not all(isinstance(name, str) for name in names):
        raise InputError(f"`{key}` must be a name or a list of names, not {names!r}")
    return sorted({clean_name(name, key) for name in names})


def _index_surface_forms(declarations: list[tuple[str, RelationSchema]]) -> dict[str, str]:
    """Return the relation for the key of each name and alias, which must be unambiguous."""
    relations_by_key: dict[str, str] = {}
    for name, schema in declarations:
        for surface_form in (name, *schema.aliases):
            owner = relations_by_key.setdefault(make_name_key("relation", surface_form), name)
            if owner != name:
                raise InputError(f"{surface_form!r} would mean both {owner!r} and {name!r}")
    return relations_by_key


def _resolve_inverses(declarations: list[tuple[str, RelationSchema]]) -> dict[str, RelationSchema]:
    """Replace each `inverse` by its canonical name, and reject a relation with two inverses."""
    relations_by_key = _index_surface_forms(declarations)
    relations = dict(declarations)
    inverses: dict[str, str] = {}

    def record_inverse(first: str, second: str) -> None:
        for relation, inverse in ((first, second), (second, first)):
            previous = inverses.setdefault(relation, inverse)
            if previous != inverse:
                raise InputError(
                    f"{relation!r} would be the inverse of both {previous!r} and {inverse!r}"
                )

    for name, schema in declarations:
        if schema.symmetric:
            record_inverse(name, name)
        if schema.inverse is not None:
            key = make_name_key("relation", schema.inverse)
            inverse = relations_by_key.setdefault(key, schema.inverse)
            record_inverse(name, inverse)
            relations.setdefault(inverse, RelationSchema())
            relations[name] = replace(schema, inverse=inverse)
    return relations
