"""The types of the records that a source stores.

Ids are hashes of the fields of `Prompt`, `Sample` and `Verdict` in order, so never reorder them.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

from kgstore.evidence.serialization import hash_texts, to_json
from kgstore.resolution.names import Triple, make_name_key

type Weight = float | None
"""The confidence that a source gives to a fact; None if it asserts the fact as certain."""
type EvidenceRow = dict[str, str | None]
"""A stored evidence record: a name `key`, and JSON text or None in each of `EVIDENCE_COLUMNS`."""

EVIDENCE_COLUMNS = ("names", "facts", "about", "mentions")
"""What one source stores under one name key.

- `names`: the declarations, titles and surface forms of the names that have the key.
- `facts`: the facts whose subject has the key, by subject, relation and object.
- `about`: the ids of the prompts and verdicts in which such a name is a subject.
- `mentions`: the ids of those in which it occurs at all, and the entities that have it as a type.
"""
USABLE_OUTCOMES = ("graph", "empty")
"""The outcomes of the replies that count as samples of a distribution."""
OUTCOMES = (*USABLE_OUTCOMES, "cut_off", "refused", "unreadable")


def count_outcomes(outcomes: Iterable[str]) -> dict[str, int]:
    """Return the count of each of `OUTCOMES`, including the zeros."""
    return dict.fromkeys(OUTCOMES, 0) | Counter(outcomes)


class Prompt(NamedTuple):
    """A prompt's text, a (subject, relation) question, or a question together with its text."""

    text: str | None
    passage: str | None
    subject: str | None
    relation: str | None

    @property
    def id(self) -> str:
        return hash_texts([to_json(self)])

    def get_labels(self) -> list[str]:
        """Return the texts by which a user can refer to the prompt."""
        question = None if self.subject is None else f"{self.subject} {self.relation}"
        return [label for label in (self.text, question) if label]


class Sample(NamedTuple):
    """One reply of an LLM to a prompt, with the triples that were parsed from it."""

    prompt: Prompt
    llm: str | None
    settings: str | None
    reply: str
    finish_reason: str | None
    outcome: str
    triples: list[Triple]
    entity_types: Sequence[tuple[str, str]] = ()
    id: str | None = None
    """Set once the sample is stored. Sources with the same passage share its samples."""


class Verdict(NamedTuple):
    """A label on one triple, or the complete answer to a (subject, relation) question."""

    subject: str
    relation: str
    object: str | None = None
    verdict: bool | None = None
    objects: list[list[str]] | None = None
    """The surface forms of each object of a complete answer; set only if `object` is None."""
    chance: float | None = None
    """The fact's sampling probability in a review, relative to the mean; 0 if a user chose it."""

    def get_name_keys(self) -> set[str]:
        """Return the keys of the relation and the entities that the verdict mentions."""
        entities = [self.subject]
        if self.object:
            entities.append(self.object)
        for surface_forms in self.objects or ():
            entities += surface_forms
        entity_keys = {make_name_key("entity", entity) for entity in entities}
        return entity_keys | {make_name_key("relation", self.relation)}


class AuditScores(NamedTuple):
    """The scores that the last audit gave to one fact."""

    plausibility: float
    signals: tuple[float, ...] = ()
    """In the order of `calibration.feature_keys.SIGNALS`; empty if no calibrator needs them."""

    @classmethod
    def from_stored(cls, numbers: Sequence[float]) -> Self:
        """Decode the list that `to_stored` returns."""
        return cls(numbers[0], tuple(numbers[1:]))

    def to_stored(self) -> list[float]:
        """Return the plausibility followed by the signals."""
        return [self.plausibility, *self.signals]
