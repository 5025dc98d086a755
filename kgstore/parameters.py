"""How error messages refer to the parameters of `Store`'s methods.

Library code names a parameter through `format_parameter`. The command line installs a formatter
that shows it as the corresponding option.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

type ParameterFormatter = Callable[[str, object], str]


def format_keyword_argument(name: str, value: object) -> str:
    """Format a parameter as Python code: `name`, or `name=value` unless `value` is `...`."""
    return name if value is ... else f"{name}={value!r}"


# Process-wide rather than thread-local, since worker threads raise errors too.
_formatters: list[ParameterFormatter] = [format_keyword_argument]


def format_parameter(name: str, value: object = ...) -> str:
    """Format the keyword argument `name`, and `value` if given, as the caller would write them.

    Example:
        >>> format_parameter("header", False)  # the command line shows --no-header
        'header=False'
    """
    return _formatters[-1](name, value)


@contextmanager
def use_parameter_formatter(formatter: ParameterFormatter) -> Iterator[None]:
    """Make `format_parameter` call `formatter` until the block ends."""
    _formatters.append(formatter)
    try:
        yield
    finally:
        _formatters.remove(formatter)
