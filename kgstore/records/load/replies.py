"""Results of `replay` and `sample`."""

from dataclasses import field

from kgstore.records.base import record
from kgstore.records.common import Loaded


@record
class UnusableReply:
    """A reply that is stored, but excluded from the marginals."""

    place: str
    """The location of the reply or its prompt."""
    outcome: str
    """Why it is unusable."""


@record
class DroppedItem:
    """An item of a reply that gave no fact."""

    location: str
    item: str
    reason: str
    """`malformed`, `negated`, `no_value`, `template` or `example`."""


@record
class Replayed(Loaded):
    """The result of `replay`."""

    prompts: int
    replies: int
    outcomes: dict[str, int]
    """The number of replies with each outcome."""
    unusable: list[UnusableReply]
    dropped_items: list[DroppedItem]
    undeclared_relations: list[str]
    """Relations of stored facts that the schema, if there is one, does not declare."""


@record
class FailedPrompt:
    """A prompt whose request failed."""

    place: str
    """The location of the prompt."""
    llm: str
    error: str


@record
class Sampled(Loaded):
    """The result of `sample`. In a dry run, the requests and tokens are estimates."""

    documents: int
    prompts: int
    reused: int
    """The number of stored replies that were not requested again."""
    skipped: list[str]
    """Files that are neither text nor Markdown."""
    forgotten: list[str]
    """Documents that `sync` deleted, or would delete in a dry run."""
    vanished: list[str]
    """Stored documents that are no longer in the input directories and files."""
    renamed: list[str] = field(default_factory=list)
    """The old names of renamed documents, whose replies pass to their new sources."""
    dry_run: bool = False
    replies: int = 0
    """The number of new replies."""
    missing: int = 0
    """The number of replies that another run would request."""
    requests: int = 0
    prompt_tokens: int = 0
    reply_tokens: int = 0
    over_budget: bool = False
    """Whether `budget` stopped the run."""
    rejected_settings: list[str] = field(default_factory=list)
    """Optional settings that requests omitted, because a server does not accept them."""
    outcomes: dict[str, int] = field(default_factory=dict)
    unusable: list[UnusableReply] = field(default_factory=list)
    dropped_items: list[DroppedItem] = field(default_factory=list)
    undeclared_relations: list[str] = field(default_factory=list)
    """Relations of stored facts that the schema, if there is one, does not declare."""
    failures: list[FailedPrompt] = field(default_factory=list)
