"""The Python API reference, rendered from the signatures and docstrings of the public names."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import griffe

import kgstore
from kgstore import records
from scripts.manual.examples import ROOT
from scripts.manual.markdown import GENERATED_NOTICE, join_blocks, render_code, render_table

INTRODUCTION = """Import these names from `kgstore`, and the records from `kgstore.records`. \
[Python](python.md) is the guide. In the examples of `Store`'s methods, `store` holds the demo."""
MAX_SIGNATURE_WIDTH = 100


def render_api_reference() -> str:
    package = griffe.load("kgstore", search_paths=[ROOT], docstring_parser="google")

    def get_definition(value: Any) -> Any:
        return package[f"{value.__module__.removeprefix('kgstore.')}.{value.__name__}"]

    exported = [getattr(kgstore, name) for name in kgstore.__all__]
    errors = [value for value in exported if value.__module__ == "kgstore.errors"]
    standalone = [value for value in exported if value not in (kgstore.Store, *errors)]
    record_classes = filter(dataclasses.is_dataclass, map(vars(records).get, records.__all__))

    blocks = ["# Python API reference", GENERATED_NOTICE, INTRODUCTION]
    blocks += _render_definition(get_definition(kgstore.Store), "Store", level=2)
    blocks.append("## Classes and functions that need no store")
    for value in standalone:
        blocks += _render_definition(get_definition(value), value.__name__, level=3)
    blocks += [
        "## Errors",
        render_table(["Error", "Bases", "Meaning"], map(_describe_error, errors)),
    ]
    blocks.append("## Records")
    for value in record_classes:
        blocks += _render_record(get_definition(value))
    return join_blocks(blocks)


def _render_definition(definition: Any, title: str, level: int) -> Iterator[str]:
    """Yield the blocks of a function, or of a class and its documented public methods."""
    yield f"{'#' * level} {title}"
    yield render_code(_format_signature(definition), "text")
    for section in definition.docstring.parsed:
        yield _render_section(section)
    if definition.is_class:
        for name, method in definition.functions.items():
            if method.docstring and not name.startswith("_"):
                yield from _render_definition(method, f"{title}.{name}", level + 1)


def _format_signature(definition: Any) -> str:
    parts = []
    for parameter in definition.parameters:
        if parameter.kind is griffe.ParameterKind.keyword_only and not any(
            part.startswith("*") for part in parts
        ):
            parts.append("*")
        if parameter.kind is griffe.ParameterKind.var_positional:
            parts.append(f"*{parameter.name}")
        elif parameter.kind is griffe.ParameterKind.var_keyword:
            parts.append(f"**{parameter.name}")
        elif parameter.name not in ("self", "cls"):
            default = "" if parameter.default is None else f"={parameter.default}"
            parts.append(parameter.name + default)
    returns = f" -> {definition.returns}" if definition.is_function else ""
    one_line = f"{definition.name}({', '.join(parts)}){returns}"
    if len(one_line) <= MAX_SIGNATURE_WIDTH:
        return one_line
    return f"{definition.name}(\n{''.join(f'    {part},\n' for part in parts)}){returns}"


def _render_section(section: Any) -> str:
    match section.kind.value:
        case "text":
            return str(section.value)
        case "parameters" | "attributes":
            heading = "Parameter" if section.kind.value == "parameters" else "Attribute"
            rows = [(f"`{item.name}`", item.description) for item in section.value]
            return render_table([heading, "Meaning"], rows)
        case "returns":
            return "**Returns:** " + " ".join(item.description for item in section.value)
        case "raises":
            causes = (f"`{item.annotation}`: {item.description}" for item in section.value)
            return "**Raises:** " + " ".join(causes)
        case "admonition":
            return render_code(section.value.description, "pycon")
        case "examples":
            return render_code("\n".join(text for _, text in section.value), "pycon")
    raise ValueError(f"unsupported docstring section {section.kind.value!r}")


def _describe_error(error: type[Exception]) -> tuple[str, str, str]:
    bases = ", ".join(f"`{base.__name__}`" for base in error.__bases__)
    return f"`{error.__name__}`", bases, error.__doc__ or ""


def _render_record(definition: Any) -> Iterator[str]:
    yield f"### {definition.name}"
    yield from map(_render_section, definition.docstring.parsed)
    for base in definition.bases:
        yield f"It also has the fields of [`{base}`](#{str(base).lower()})."
    rows = [
        (f"`{name}`", f"`{field.annotation}`", field.docstring.value if field.docstring else "")
        for name, field in definition.attributes.items()
    ]
    yield render_table(["Field", "Type", "Meaning"], rows)
