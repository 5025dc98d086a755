"""Removing the last audit's scores of facts that are no longer stored."""

from collections.abc import Sequence

import numpy as np
import orjson

from kgstore.evidence.source_evidence import SourceEvidence
from kgstore.evidence.source_records import AuditScores
from kgstore.learning.graph.vocabulary import Vocabulary
from kgstore.materialization.changes import replace_sources
from kgstore.materialization.pending_sources import PendingSource
from kgstore.readers.last_audit import read_last_audit
from kgstore.resolution.names import Triple
from kgstore.scrubbing.remaining_facts import RemainingFacts
from kgstore.storage.graph.base import Graph
from kgstore.storage.graph.evidence import read_source_facts_json
from kgstore.storage.graph.sources import SourceKind, SourceState, list_sources
from kgstore.storage.graph.staging import rewrite_evidence_records

_MAX_RECORDS_EDITED_IN_PLACE = 1000  # Ladybug scans a source's edges for each one that it deletes


def scrub_audit(graph: Graph) -> None:
    """Rewrite the audit source without deleted facts, or drop it if none remains."""
    [source] = [
        source
        for source in list_sources(graph, [SourceState.LIVE])
        if source.kind == SourceKind.AUDIT
    ]
    old_records = read_source_facts_json(graph, source.id)
    scores_by_triple = {
        (subject, relation, object_): scores
        for text in old_records.values()
        for subject, by_relation in orjson.loads(text).items()
        for relation, by_object in by_relation.items()
        for object_, scores in by_object.items()
    }
    deleted = _find_deleted_facts(graph, list(scores_by_triple))
    if not deleted:
        return
    if len(deleted) == len(scores_by_triple):
        replace_sources(graph, [], [source])
        return

    evidence, last_audit = SourceEvidence(), read_last_audit(graph)
    evidence.add_audit_scores(
        (triple, AuditScores.from_stored(scores))
        for triple, scores in scores_by_triple.items()
        if triple not in deleted
    )
    suspects = [triple for triple in last_audit.suspects if triple not in deleted]
    evidence.content = last_audit._replace(suspects=suspects).to_json()
    if len({subject for subject, _, _ in deleted}) > _MAX_RECORDS_EDITED_IN_PLACE:
        replace_sources(graph, [PendingSource(SourceKind.AUDIT, None, evidence, source.name)])
        return

    # No stored fact's plausibility changes, so the facts need not be derived again.
    records = evidence.take_evidence_rows()
    new_records = {record["key"]: record for record in records}
    changed_keys = [
        key for key, text in old_records.items() if new_records.get(key, {}).get("facts") != text
    ]
    rewritten = [new_records[key] for key in changed_keys if key in new_records]
    source = source._replace(records=evidence.record_count, digest=evidence.compute_digest(records))
    rewrite_evidence_records(graph, source, evidence.content, changed_keys, rewritten)


def _find_deleted_facts(graph: Graph, triples: Sequence[Triple]) -> set[Triple]:
    vocabulary = Vocabulary(
        list({name for triple in triples for name in triple[::2]}),
        list({triple[1] for triple in triples}),
    )
    probabilities = RemainingFacts(graph).get_probabilities(
        vocabulary, vocabulary.encode_triples(triples)
    )
    return {triples[index] for index in np.flatnonzero(np.isnan(probabilities)).tolist()}
