"""`replay`: load recorded replies of language models."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from kgstore.evidence.source_evidence import SourceEvidence
from kgstore.evidence.source_records import USABLE_OUTCOMES, Sample, count_outcomes
from kgstore.formats.documents.replies import ReplyReader
from kgstore.formats.inputs import Input
from kgstore.llm.parsers.reply import parse_reply
from kgstore.materialization.changes import load_sources
from kgstore.materialization.pending_sources import read_pending_sources
from kgstore.readers.undeclared_relations import find_undeclared_relations
from kgstore.records import Replayed, UnusableReply
from kgstore.records.load.replies import DroppedItem
from kgstore.storage.graph.base import Graph
from kgstore.storage.graph.sources import SourceKind


def replay_replies(
    graph: Graph, replies: Iterable[Input], source: str | None, reader: ReplyReader
) -> Replayed:
    """Parse all replies, and then store them in place of those that their sources had."""
    samples: list[Sample] = []
    unusable = []
    dropped_items: list[DroppedItem] = []

    def read_input(kind: str, input_: Path | list[Any], evidence: SourceEvidence) -> None:
        for recorded in reader.read_replies(input_):
            sample, skipped_items = parse_reply(
                recorded.prompt,
                recorded.llm,
                recorded.settings,
                recorded.text,
                recorded.finish_reason,
            )
            samples.append(sample)
            evidence.add_sample(sample)
            if sample.outcome not in USABLE_OUTCOMES:
                unusable.append(UnusableReply(recorded.location, sample.outcome))
            dropped_items.extend(DroppedItem(recorded.location, *item) for item in skipped_items)

    pending_sources = read_pending_sources({SourceKind.REPLIES: replies}, source, read_input)
    if samples:
        reader.require_fields_seen()
    sources, result = load_sources(graph, pending_sources)
    with graph.reading():
        undeclared_relations = find_undeclared_relations(graph, samples)
    return Replayed(
        sources,
        result.facts,
        prompts=len({sample.prompt for sample in samples}),
        replies=len(samples),
        outcomes=count_outcomes(sample.outcome for sample in samples),
        unusable=unusable,
        dropped_items=dropped_items,
        undeclared_relations=undeclared_relations,
        uncovered=sorted(result.uncalibrated_sources),
    )
