"""The sampling state of one prompt and one model."""

from dataclasses import dataclass, field

from kgstore.evidence.source_records import USABLE_OUTCOMES, Prompt, Sample
from kgstore.llm.models import LanguageModel
from kgstore.llm.parsers.items import SkippedItem
from kgstore.llm.prompts import Request
from kgstore.resolution.names import make_name_key


@dataclass(eq=False)
class SamplingJob:
    """The replies that one prompt still needs from one model."""

    prompt: Prompt
    request: Request
    model: LanguageModel
    target_count: int
    """The number of replies to collect."""
    agreement_count: int | None
    """The number of usable replies that suffices if they all give the same graph."""
    received_count: int = 0
    usable_count: int = 0
    in_flight_count: int = 0
    """The number of replies that have been requested but not yet received."""
    distinct_graphs: set[frozenset[tuple[str, ...]]] = field(default_factory=set)
    error_message: str | None = None
    """Why a request failed. A job with an error makes no further requests."""
    skipped_items: list[SkippedItem] = field(default_factory=list)

    def record_sample(self, sample: Sample) -> None:
        """Count a new or reused reply toward this job."""
        self.received_count += 1
        if sample.outcome in USABLE_OUTCOMES:
            self.usable_count += 1
            graph = frozenset(
                (
                    make_name_key("entity", subject),
                    make_name_key("relation", relation),
                    make_name_key("entity", object_),
                )
                for subject, relation, object_ in sample.triples
            )
            self.distinct_graphs.add(graph)

    @property
    def missing_count(self) -> int:
        """The number of replies still needed, including those in flight."""
        if self._count_replies_until_agreement() == 0:
            return 0
        return max(0, self.target_count - self.received_count)

    @property
    def requestable_count(self) -> int:
        """The number of replies to request now, without exceeding what agreement would need."""
        if self.error_message:
            return 0
        count = self.missing_count
        if (count_until_agreement := self._count_replies_until_agreement()) is not None:
            count = min(count, count_until_agreement)
        return max(0, count - self.in_flight_count)

    def _count_replies_until_agreement(self) -> int | None:
        """Return None if early stopping is off, or if the replies already disagree."""
        if self.agreement_count is None or len(self.distinct_graphs) > 1:
            return None
        return max(0, self.agreement_count - self.usable_count)
