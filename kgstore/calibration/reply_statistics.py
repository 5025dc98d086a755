"""Statistics of the replies to one prompt, from which context features are computed."""

import math
import re
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import accumulate
from typing import NamedTuple

from kgstore.evidence.sample_sets import SampleSet
from kgstore.resolution.literals import parse_number
from kgstore.resolution.names import Triple, normalize_name

_DEFAULT_TOLERANCE = 0.05
_WORD = re.compile(r"\w+")


class AnswerCounts:
    """The number of replies that give each object, for one subject and relation."""

    def __init__(self, counts: Counter[str], reply_count: int, tolerance: float) -> None:
        self.counts = counts
        self.reply_count = reply_count
        self._tolerance = tolerance
        numbers = sorted(
            (value, count)
            for name, count in counts.items()
            if (value := parse_number(name)) is not None
        )
        self._sorted_values = [value for value, _ in numbers]
        self._cumulative_counts = [0, *accumulate(count for _, count in numbers)]

    def count_matches(self, name: str, tolerance_factor: float = 1) -> int:
        """Count the replies that give `name`, or a number within the scaled tolerance of it."""
        value = parse_number(name)
        if value is None:
            return self.counts[name]
        margin = tolerance_factor * self._tolerance * abs(value)
        count = self._count_at_most(value + margin) - self._count_below(value - margin)
        return min(self.reply_count, count)

    def compute_median_distance(self, name: str) -> float:
        """Return a number's rank distance from the median, from 0 to 1; 0 for other names."""
        value = parse_number(name)
        if value is None:
            return 0.0
        doubled_rank = self._count_below(value) + self._count_at_most(value)
        return abs(doubled_rank / self._cumulative_counts[-1] - 1)

    def _count_below(self, value: float) -> int:
        return self._cumulative_counts[bisect_left(self._sorted_values, value)]

    def _count_at_most(self, value: float) -> int:
        return self._cumulative_counts[bisect_right(self._sorted_values, value)]


class AnswerStatistics(NamedTuple):
    """The answers for one subject and relation, over all replies and by LLM."""

    pooled: AnswerCounts
    by_llm: dict[str | None, AnswerCounts]
    mode_count: int
    """The number of replies that match the most frequent answer."""
    answering_reply_count: int


class TripleOccurrence(NamedTuple):
    """Describes one reply that contains a triple."""

    log_position: float
    log_triple_count: float
    mean_marginal: float
    """Over all the triples of the reply."""


class ReplyStatistics:
    """The statistics that all the triples of one sample set share."""

    def __init__(self, sample_set: SampleSet) -> None:
        self._sample_set = sample_set
        self._reply_counts = Counter(sample.llm for sample in sample_set.samples)
        self._answering_reply_counts: Counter[tuple[str, str]] = Counter()
        self._object_counts: defaultdict[tuple[str, str], defaultdict[str | None, Counter[str]]]
        self._object_counts = defaultdict(lambda: defaultdict(Counter))
        self._answers: dict[tuple[str, str], AnswerStatistics] = {}
        for sample, graph in zip(sample_set.samples, sample_set.graphs, strict=True):
            self._answering_reply_counts.update({triple[:2] for triple in graph})
            for subject, relation, object_ in graph:
                self._object_counts[subject, relation][sample.llm][object_] += 1

        self.surface_triples = _select_surface_triples(sample_set)
        self.occurrences = _collect_occurrences(sample_set)
        triples = sample_set.triple_counts.keys()
        self.subject_fact_counts = Counter(subject for subject, _, _ in triples)
        self.object_fact_counts = Counter(object_ for _, _, object_ in triples)
        self.pair_fact_counts = Counter((subject, object_) for subject, _, object_ in triples)

        prompts = {sample.prompt for sample in sample_set.samples}
        passages = {prompt.passage for prompt in prompts if prompt.passage}
        texts = {prompt.text for prompt in prompts if prompt.text}
        self.passage_words = join_padded_words(sorted(passages))
        self.prompt_words = join_padded_words(sorted(texts))

    def get_answers(self, subject: str, relation: str) -> AnswerStatistics:
        """Return the statistics of a subject and relation that some reply answers."""
        if (subject, relation) not in self._answers:
            self._answers[subject, relation] = self._compute_answers(subject, relation)
        return self._answers[subject, relation]

    def _compute_answers(self, subject: str, relation: str) -> AnswerStatistics:
        tolerance = self._sample_set.schema.get_relation(relation).tolerance
        if tolerance is None:
            tolerance = _DEFAULT_TOLERANCE
        counts_by_llm = self._object_counts[subject, relation]
        pooled_counts = sum(counts_by_llm.values(), Counter[str]())
        pooled = AnswerCounts(pooled_counts, len(self._sample_set.samples), tolerance)
        return AnswerStatistics(
            pooled=pooled,
            by_llm={
                llm: AnswerCounts(counts_by_llm[llm], reply_count, tolerance)
                for llm, reply_count in self._reply_counts.items()
            },
            mode_count=max(map(pooled.count_matches, pooled_counts)),
            answering_reply_count=self._answering_reply_counts[subject, relation],
        )


def _select_surface_triples(sample_set: SampleSet) -> dict[Triple, tuple[str, ...]]:
    """Map each triple to the first, in sort order, of the ways in which replies write it."""
    selected: dict[Triple, tuple[str, ...]] = {}
    for sample in sample_set.samples:
        for triple, surface_forms in zip(sample.triples, sample.surface_triples, strict=True):
            surface_triple = tuple(surface_forms)
            selected[triple] = min(selected.get(triple, surface_triple), surface_triple)
    return selected


def _collect_occurrences(sample_set: SampleSet) -> dict[Triple, list[TripleOccurrence]]:
    occurrences = defaultdict(list)
    for sample in sample_set.samples:
        if not sample.triples:
            continue
        total_count = sum(sample_set.triple_counts[triple] for triple in sample.triples)
        mean_marginal = total_count / len(sample.triples) / len(sample_set.samples)
        log_triple_count = math.log(len(sample.triples))
        for position, triple in enumerate(sample.triples, 1):
            occurrence = TripleOccurrence(math.log(position), log_triple_count, mean_marginal)
            occurrences[triple].append(occurrence)
    return occurrences


def join_padded_words(texts: Iterable[str]) -> str:
    """Return the normalized words of `texts` between spaces, so that `in` matches whole words."""
    words = _WORD.findall(normalize_name(" ".join(texts)).replace("_", " "))
    return f" {' '.join(words)} "
