"""Records that several command groups return."""

from dataclasses import field

from kgstore.records.base import record


@record
class Source:
    """A named unit of evidence, which can be replaced or forgotten as a whole."""

    name: str
    kind: str
    """What it holds, such as `facts`, `replies` or `verdicts`."""
    records: int
    """The number of its facts, replies, verdicts or other items."""
    origin: str | None
    """The file or address that it was read from."""


@record
class FactChanges:
    """The numbers of facts that a command added, updated and removed."""

    added: int = 0
    updated: int = 0
    removed: int = 0


@record
class LoadedSource(Source):
    """A source that a command loaded."""

    change: str
    """`added`, `replaced` or `unchanged`."""


@record
class Loaded:
    """The result of a command that loads sources."""

    sources: list[LoadedSource]
    facts: FactChanges
    uncovered: list[str] = field(default_factory=list, kw_only=True)
    """LLMs and sources that the calibrator does not cover, so that their evidence stays raw."""


@record
class Statement:
    """A triple of names."""

    subject: str
    relation: str
    object: str


@record
class Titled(Statement):
    """A triple with the readable titles of its names, where they have any."""

    subject_title: str | None
    relation_title: str | None
    object_title: str | None


@record
class ReliabilityBin:
    """One bin of a reliability diagram, for probabilities from `lower` to `upper`."""

    lower: float
    upper: float
    count: int
    predicted: float
    """The mean probability in the bin."""
    observed: float
    """The fraction of the bin that is true."""
