"""The value types of written columns, for the formats that declare them."""

from types import NoneType, UnionType
from typing import Any, get_args, get_origin, get_type_hints

from kgstore.evidence.derivation import FactProperties


def _get_value_type(annotation: Any) -> type:
    """Return `float` for `float | None`, `tuple` for `tuple[str, ...]`, and so on."""
    if isinstance(annotation, UnionType):
        (annotation,) = (member for member in get_args(annotation) if member is not NoneType)
    value_type: type = get_origin(annotation) or annotation
    return value_type


_COLUMN_TYPES = {
    **{name: _get_value_type(hint) for name, hint in get_type_hints(FactProperties).items()},
    # The columns of `review`, in which the user enters the verdict as text.
    "chance": float,
    "verdict": str,
}


def get_column_type(name: str) -> type:
    """Return `str`, `float`, `int`, `bool`, or `tuple` for a sequence of strings."""
    return _COLUMN_TYPES.get(name, str)
