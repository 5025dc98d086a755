"""`review`: a person's verdicts on randomly sampled facts, or on predictions."""

import itertools
import os
from collections.abc import Callable, Iterator

import numpy as np

from kgstore.calibration.review_sampling import ReviewSampler
from kgstore.errors import InputError, NotEnoughDataError
from kgstore.evidence.source_evidence import SourceEvidence
from kgstore.evidence.source_records import Verdict
from kgstore.formats.outputs import check_table_path, write_table
from kgstore.materialization.changes import acquire_write_lock, replace_sources
from kgstore.materialization.pending_sources import PendingSource
from kgstore.parameters import format_parameter
from kgstore.readers.calibration_examples import CalibrationExampleReader
from kgstore.records import Reviewed, UnderReview
from kgstore.resolution.names import Triple
from kgstore.serving.titles import TitleCache
from kgstore.storage.graph.base import Graph
from kgstore.storage.graph.predictions import list_top_predictions
from kgstore.storage.graph.sources import SourceKind, SourceState, list_sources
from kgstore.validation import validate_top

type VerdictCallback = Callable[[UnderReview], bool | str | None]
"""Returns True, False, None to skip, "undo" or "quit"."""

_MAX_CANDIDATES = 20_000
_BATCH_SIZE = 25
_COLUMNS = (
    *("subject", "relation", "object", "verdict", "passage", "reason"),
    *("subject_title", "relation_title", "object_title", "chance"),
)


class _FactQueue:
    """Samples uncertain facts with no verdict, adapting each batch to the earlier verdicts."""

    def __init__(self, graph: Graph, seed: int | None) -> None:
        reader, rng = CalibrationExampleReader(graph), np.random.default_rng(seed)
        labeled_triples = set(reader.labeled_triples)
        examples = reader.read_examples(
            [
                *reader.labeled_triples,
                *reader.sample_unlabeled_triples(_MAX_CANDIDATES, int(rng.integers(2**32))),
            ]
        )
        self._examples = [
            example
            for example in examples
            if example.weight
            or not (example.triple in labeled_triples or example.evidence.is_certain)
        ]
        self._rows = {example.triple: row for row, example in enumerate(self._examples)}
        self._titled = TitleCache(graph).add_titles(list(self._rows))
        self._sampler = ReviewSampler(self._examples, rng)

    def draw_batch(self, count: int) -> list[UnderReview]:
        rows, sampling_probabilities = self._sampler.sample_examples(count)
        return [
            UnderReview(
                **vars(self._titled[row]),
                passage=self._examples[row].evidence.passages,
                reason=None,
                chance=chance,
            )
            for row, chance in zip(rows.tolist(), sampling_probabilities.tolist(), strict=True)
        ]

    def record_verdict(self, fact: UnderReview, verdict: bool | None) -> None:
        self._sampler.record_verdict(self._rows[_get_triple(fact)], verdict, fact.chance)


class _PredictionQueue:
    """Lists predictions by probability. Since that is not random, their verdicts do not train."""

    def __init__(self, graph: Graph, count: int) -> None:
        rows = list_top_predictions(graph, count)
        titled = TitleCache(graph).add_titles([row.triple for row in rows])
        self._remaining = [
            UnderReview(**vars(triple), passage=None, reason=row.reason, chance=0)
            for triple, row in zip(titled, rows, strict=True)
        ]

    def draw_batch(self, count: int) -> list[UnderReview]:
        drawn, self._remaining = self._remaining[:count], self._remaining[count:]
        return drawn

    def record_verdict(self, fact: UnderReview, verdict: bool | None) -> None:
        pass


def review_facts(
    graph: Graph,
    judge: VerdictCallback | None,
    *,
    count: int,
    predictions: bool,
    output: str | os.PathLike[str] | None,
    seed: int | None,
) -> Reviewed:
    """Draw `count` facts or predictions, and pass them to `judge` or write them to `output`."""
    count = validate_top(count)
    if seed is not None and seed < 0:
        raise InputError(f"{format_parameter('seed')} must be >= 0, got {seed}")
    if output is not None:
        check_table_path(output)
        if os.path.lexists(output):
            raise InputError(
                f"{format_parameter('output', os.fspath(output))} exists and may contain verdicts; "
                "choose another file"
            )
    with graph.reading():
        queue = _PredictionQueue(graph, count) if predictions else _FactQueue(graph, seed)
    drawn = queue.draw_batch(count if judge is None else min(count, _BATCH_SIZE))
    if not drawn:
        raise NotEnoughDataError(
            "there are no predictions to review; run `kgstore infer` first"
            if predictions
            else "there are no uncertain facts without a verdict"
        )
    if judge is not None:
        return _ReviewSession(
            graph, queue, drawn, accept_true_triples=predictions
        ).collect_verdicts(judge, count)
    if output is not None:
        write_table(
            output, _COLUMNS, ([vars(fact).get(name) for name in _COLUMNS] for fact in drawn)
        )
    return Reviewed(drawn, 0, 0, None, None if output is None else str(output))


class _ReviewSession:
    """Stores each verdict before the next fact is shown, in one source for the session."""

    def __init__(
        self,
        graph: Graph,
        queue: _FactQueue | _PredictionQueue,
        drawn: list[UnderReview],
        *,
        accept_true_triples: bool,
    ) -> None:
        self._graph, self._queue, self._drawn, self._accept_true_triples = (
            graph,
            queue,
            drawn,
            accept_true_triples,
        )
        self._answers: list[bool | None] = []
        self._source: str | None = None

    def collect_verdicts(self, judge: VerdictCallback, count: int) -> Reviewed:
        """Call `judge` until it has answered `count` facts or quits, or no facts remain."""
        for fact in self._iterate_pending_facts(count):
            answer = judge(fact)
            if answer == "quit":
                break
            if answer not in (True, False, None, "undo"):
                raise InputError(
                    f"{format_parameter('judge')} must return True, False, None, 'undo' or "
                    f"'quit', got {answer!r}"
                )
            if answer == "undo":
                undone_verdict = self._answers.pop() if self._answers else None
                self._queue.record_verdict(self._drawn[len(self._answers)], None)
                has_changed = undone_verdict is not None
            else:
                verdict = None if answer is None else bool(answer)
                self._answers.append(verdict)
                self._queue.record_verdict(fact, verdict)
                has_changed = verdict is not None
            if has_changed:
                self._store_verdicts()
        counts = self._answers.count(True), self._answers.count(False)
        return Reviewed(self._drawn[: len(self._answers)], *counts, self._source, None)

    def _iterate_pending_facts(self, count: int) -> Iterator[UnderReview]:
        """Yield the first unanswered fact, which moves back after an undo."""
        while len(self._answers) < count:
            if len(self._answers) == len(self._drawn):
                self._drawn += self._queue.draw_batch(min(_BATCH_SIZE, count - len(self._drawn)))
            if len(self._answers) == len(self._drawn):
                return
            yield self._drawn[len(self._answers)]

    def _store_verdicts(self) -> None:
        """Replace the session's source, or delete it if no verdict remains."""
        answered = [
            (fact, value)
            for fact, value in zip(self._drawn, self._answers, strict=False)
            if value is not None
        ]
        evidence = SourceEvidence()
        evidence.add_verdicts(
            (Verdict(*_get_triple(fact), value, chance=fact.chance) for fact, value in answered),
            assert_true_triples=self._accept_true_triples,
        )
        with acquire_write_lock(self._graph):
            live_sources = {
                source.name: source for source in list_sources(self._graph, [SourceState.LIVE])
            }
            names = (f"review {number}" for number in itertools.count(1))
            name = self._source or next(name for name in names if name not in live_sources)
            if answered:
                replace_sources(
                    self._graph, [PendingSource(SourceKind.REVIEW, None, evidence, name)]
                )
            elif name in live_sources:
                replace_sources(self._graph, [], [live_sources[name]])
        self._source = name if answered else None


def _get_triple(fact: UnderReview) -> Triple:
    return fact.subject, fact.relation, fact.object
