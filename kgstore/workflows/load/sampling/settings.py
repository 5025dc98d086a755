"""The numeric settings of `sample`, and their valid ranges."""

from dataclasses import dataclass

from kgstore.errors import InputError
from kgstore.llm.models import Decoding
from kgstore.parameters import format_parameter

_RANGES = {
    "n": (1, 10**6),
    "temperature": (0, 10),
    "max_tokens": (1, 10**7),
    "concurrency": (1, 1024),
    "budget": (1, 10**15),
    "until_agree": (2, 10**6),
    "passage_size": (50, 10**6),
}


@dataclass(frozen=True)
class SamplingSettings:
    """Validated settings, named like the parameters of `Store.sample`."""

    n: int
    temperature: float
    max_tokens: int
    structured: bool
    concurrency: int
    budget: int | None
    until_agree: int | None
    passage_size: int

    def __post_init__(self) -> None:
        for name, (minimum, maximum) in _RANGES.items():
            if (value := getattr(self, name)) is not None and not minimum <= value <= maximum:
                raise InputError(
                    f"{format_parameter(name)} must be from {minimum} to {maximum:,}, got {value}"
                )

    @property
    def decoding(self) -> Decoding:
        return Decoding(float(self.temperature), self.max_tokens, self.structured)
