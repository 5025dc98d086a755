"""`audit`: each fact's plausibility, and the most probable errors."""

import logging
import math
from collections.abc import Callable, Iterator

import numpy as np

from kgstore.arrays import Floats, Ints
from kgstore.errors import InputError, NotEnoughDataError
from kgstore.evidence.source_evidence import SourceEvidence
from kgstore.evidence.source_records import AuditScores
from kgstore.learning.audit.plausibility import CONTEXT_FOLD, Auditor, AuditResult
from kgstore.learning.graph.snapshot import hash_entity_pairs, hash_triples
from kgstore.learning.ranking.budget import AuditBudget, plan_audit_budget
from kgstore.materialization.changes import acquire_write_lock, replace_sources
from kgstore.materialization.pending_sources import PendingSource
from kgstore.materialization.source_names import choose_singleton_name
from kgstore.parameters import format_parameter
from kgstore.readers.last_audit import LastAudit
from kgstore.records import Audited
from kgstore.resolution.names import Triple
from kgstore.scrubbing.remaining_facts import RemainingFacts
from kgstore.storage.graph.base import Graph
from kgstore.storage.graph.sources import SourceKind
from kgstore.validation import validate_top
from kgstore.workflows.believe.audit_graph import AuditedGraph
from kgstore.workflows.believe.audit_suspects import list_suspects, round_plausibility

logger = logging.getLogger(__name__)


def audit_facts(
    graph: Graph,
    *,
    top: int | None = 20,
    from_certain: bool = False,
    minutes: float | None = None,
    seed: int = 0,
    progress: Callable[[float], None] = lambda done: None,
) -> Audited:
    """Score the facts by cross-fitting, store the scores as a source, and list the suspects."""
    top = validate_top(top)
    if seed < 0:
        raise InputError(f"{format_parameter('seed')} must be >= 0, got {seed}")
    if minutes is not None and not 0 < minutes < math.inf:
        raise InputError(f"{format_parameter('minutes')} must be finite and > 0, got {minutes}")
    with graph.reading():
        facts, revision = AuditedGraph(graph), graph.read_state().revision
    weights = facts.weights * facts.is_certain if from_certain else facts.weights
    is_audited = ~facts.is_certain if from_certain else np.ones(len(weights), bool)
    if not (weights.any() and is_audited.any()):
        requirement = "both certain and uncertain facts" if from_certain else "facts"
        raise NotEnoughDataError(f"this audit needs {requirement}; import or sample facts first")

    training_count, entity_count = int((weights > 0).sum()), len(facts.vocabulary.entities)
    budget = plan_audit_budget(training_count, entity_count, minutes, by_pairs=not from_certain)
    folds = _assign_folds(facts, budget)
    logger.info("Auditing %d facts in %d folds", is_audited.sum(), budget.fold_count)
    scores = _score_facts(facts, budget, weights, folds, seed, progress)
    rows = np.flatnonzero(facts.is_asserted & is_audited)

    with acquire_write_lock(graph):
        if graph.read_state().revision != revision:
            probabilities = RemainingFacts(graph).get_probabilities(
                facts.vocabulary, facts.triples[rows]
            )
            rows = rows[~np.isnan(probabilities)]
            if not len(rows):
                raise NotEnoughDataError("all the audited facts were deleted during the audit")
        suspects = list_suspects(graph, facts, scores, folds, weights, rows, top)
        evidence = SourceEvidence()
        evidence.add_audit_scores(_iterate_stored_scores(facts, scores, rows))
        triples = [(suspect.subject, suspect.relation, suspect.object) for suspect in suspects]
        evidence.content = LastAudit(facts.evidence_digest, triples).to_json()
        name = choose_singleton_name(graph, SourceKind.AUDIT)
        _, result = replace_sources(graph, [PendingSource(SourceKind.AUDIT, None, evidence, name)])
    unscored_count = int(np.isnan(scores.signals[rows, 0]).sum())
    return Audited(len(rows), unscored_count, suspects, result.facts)


def _assign_folds(facts: AuditedGraph, budget: AuditBudget) -> Ints:
    """Return each fact's fold, with shape (facts,).

    Unless the split is by entity pair, the uncertain facts form one extra fold.
    """
    if budget.by_pairs:
        return (hash_entity_pairs(facts.vocabulary, facts.triples) * budget.fold_count).astype(int)
    folds = (hash_triples(facts.vocabulary, facts.triples) / budget.fold_fraction).astype(int)
    certain_folds = np.where(folds < budget.fold_count, folds, CONTEXT_FOLD)
    return np.where(facts.is_certain, certain_folds, budget.fold_count)


def _score_facts(
    facts: AuditedGraph,
    budget: AuditBudget,
    weights: Floats,
    folds: Ints,
    seed: int,
    progress: Callable[[float], None],
) -> AuditResult:
    """Run the auditor, with entity types as context triples of one extra relation."""
    entity_count, relation_count = len(facts.vocabulary.entities), len(facts.vocabulary.relations)
    type_triple_count = len(facts.type_triples)
    scores = Auditor(
        budget,
        np.concatenate([facts.triples, facts.type_triples]),
        np.append(weights, np.ones(type_triple_count, np.float32)),
        np.append(folds, np.full(type_triple_count, CONTEXT_FOLD)),
        entity_count + len(facts.types),
        relation_count + 1 if type_triple_count else relation_count,
        np.append(facts.literals, entity_count + np.arange(len(facts.types))),
        seed,
        progress,
    ).score_triples()
    # A fact and its inverse triple both take the scores of the canonical one.
    return scores._replace(
        plausibility=scores.plausibility[facts.canonical_rows],
        signals=scores.signals[facts.canonical_rows],
    )


def _iterate_stored_scores(
    facts: AuditedGraph, scores: AuditResult, rows: Ints
) -> Iterator[tuple[Triple, AuditScores]]:
    """Yield the rounded scores of `rows`, with signals only where a calibrator can use them."""
    keeps_signals = facts.is_calibratable[rows] & ~np.isnan(scores.signals[rows, 0])
    signal_rows = iter(scores.signals[rows[keeps_signals]].astype(float).round(2).tolist())
    for triple, plausibility, has_signals in zip(
        facts.vocabulary.decode_triples(facts.triples[rows]),
        scores.plausibility[rows].tolist(),
        keeps_signals,
        strict=True,
    ):
        signals = tuple(next(signal_rows)) if has_signals else ()
        yield triple, AuditScores(round_plausibility(plausibility), signals)
