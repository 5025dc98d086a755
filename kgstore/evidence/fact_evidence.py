"""The inputs from which one fact's properties are derived."""

from typing import NamedTuple

from kgstore.evidence.sample_sets import SampleSupport
from kgstore.evidence.source_records import AuditScores, Weight


class FactEvidence(NamedTuple):
    """All the evidence on one fact, apart from verdicts.

    To add a kind of evidence, add a field with an empty default and combine it in `merge_with`.
    """

    assertions: tuple[tuple[str, Weight], ...] = ()
    """The name of each source that asserts the fact, with the weight that it gives."""
    sample_supports: tuple[SampleSupport, ...] = ()
    """One for each prompt that has a reply with the fact."""
    audit: AuditScores | None = None

    def merge_with(self, other: FactEvidence) -> FactEvidence:
        """Return the union of the evidence, with the higher of the two audit scores."""
        audit = self.audit or other.audit
        if self.audit and other.audit:
            audit = max(self.audit, other.audit)
        return FactEvidence(
            self.assertions + other.assertions, self.sample_supports + other.sample_supports, audit
        )

    @property
    def sources(self) -> set[str]:
        """The names of the sources that assert the fact or have a reply with it."""
        sources = {source for source, _ in self.assertions}
        for support in self.sample_supports:
            sources |= support.sources
        return sources

    @property
    def is_certain(self) -> bool:
        """Whether some source asserts the fact without a weight."""
        return any(weight is None for _, weight in self.assertions)

    @property
    def has_audit_signals(self) -> bool:
        return self.audit is not None and bool(self.audit.signals)

    @property
    def confidence(self) -> float | None:
        """The highest weight of an assertion, where a certain one counts as 1."""
        weights = (1.0 if weight is None else weight for _, weight in self.assertions)
        return max(weights, default=None)

    @property
    def marginal(self) -> float | None:
        """The highest fraction of one prompt's replies that contain the fact."""
        return max((support.marginal for support in self.sample_supports), default=None)

    @property
    def raw_probability(self) -> float:
        """The uncalibrated probability: the highest weight or smoothed marginal."""
        marginals = (support.smoothed_marginal for support in self.sample_supports)
        return max([self.confidence or 0.0, *marginals])

    @property
    def passages(self) -> str | None:
        """The passages from which some reply extracted the fact, separated by blank lines."""
        passages = {
            sample.prompt.passage or ""
            for support in self.sample_supports
            for sample in support.sample_set.samples
            if support.triple in sample.triples
        }
        return "\n\n".join(sorted(passages)).strip() or None


class SchemaContext(NamedTuple):
    """A fact's relation and object, and how the fact conforms to the schema."""

    relation: str
    object: str
    violates_type: bool = False
    """The subject or the object has none of the types that the relation allows."""
    is_undeclared_relation: bool = False
    has_type_as_entity: bool = False
    """The subject or the object has the name of a type in the schema."""
