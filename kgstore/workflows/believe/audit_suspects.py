"""Support for `audit`: the most probable errors, each with a reason."""

import numpy as np

from kgstore.arrays import Bools, Floats, Ints
from kgstore.learning.audit.plausibility import AuditResult
from kgstore.learning.audit.suspects import (
    CardinalityStatistics,
    TypeStatistics,
    find_leading_rows,
    find_schema_violations,
    order_suspects,
)
from kgstore.records import Suspect
from kgstore.resolution.literals import is_within_tolerance
from kgstore.serving.titles import FactFormatter
from kgstore.storage.graph.base import Graph
from kgstore.storage.graph.facts import read_facts_by_triple
from kgstore.workflows.believe.audit_graph import AuditedGraph

_MIN_RULE_CONFIDENCE = 0.1
_SUBJECT_COLUMN, _OBJECT_COLUMN = 0, 2


def round_plausibility(plausibility: float) -> float:
    """Round to the five significant digits that are stored and shown."""
    return float(f"{plausibility:.5g}")


def list_suspects(
    graph: Graph,
    facts: AuditedGraph,
    scores: AuditResult,
    folds: Ints,
    weights: Floats,
    rows: Ints,
    top: int,
) -> list[Suspect]:
    """Return the first `top` suspects among the `rows` that have no verdict.

    `folds` and `weights` are those that the audit trained with, of shape (facts,).
    """
    formatter = FactFormatter(graph, facts.vocabulary, facts.types)
    explainer = _SuspectExplainer(facts, scores, folds, weights, formatter)
    rows = order_suspects(
        rows[~facts.has_verdict[rows]],
        facts.canonical_rows,
        facts.weights,
        explainer.find_violations(),
        scores.plausibility,
    )[:top]
    triples = facts.vocabulary.decode_triples(facts.triples[rows])
    stored_facts = read_facts_by_triple(graph, facts.schema, triples)
    suspects = []
    for row, triple, titled in zip(
        rows.tolist(), triples, formatter.add_titles(triples), strict=True
    ):
        if triple in stored_facts:
            kind, reason = explainer.explain_fact(row)
            suspects.append(
                Suspect(
                    **vars(titled),
                    plausibility=round_plausibility(scores.plausibility[row]),
                    probability=stored_facts[triple].probability,
                    kind=kind,
                    reason=reason,
                )
            )
    return suspects


class _SuspectExplainer:
    """Describes why the fact in a row of an `AuditedGraph` may be an error."""

    def __init__(
        self,
        facts: AuditedGraph,
        scores: AuditResult,
        folds: Ints,
        weights: Floats,
        formatter: FactFormatter,
    ) -> None:
        self._facts, self._scores, self._folds, self._formatter = facts, scores, folds, formatter
        relation_count = len(facts.vocabulary.relations)
        self._leading_rows = find_leading_rows(
            facts.triples, relation_count, facts.weights, scores.plausibility
        )
        self._cardinalities = CardinalityStatistics(facts.triples, relation_count, weights)
        self._type_statistics = TypeStatistics(facts.triples, facts.type_triples)

    def find_violations(self) -> Bools:
        """Return whether each fact violates the schema, with shape (facts,)."""
        facts = self._facts
        return find_schema_violations(
            facts.triples,
            facts.canonical_rows,
            self._leading_rows,
            facts.constraints,
            self._has_leading_object,
        )

    def explain_fact(self, row: int) -> tuple[str, str]:
        """Return the kind of the suspected error, and its reason."""
        canonical_rows = self._facts.canonical_rows
        equivalent_rows: list[int] = np.flatnonzero(canonical_rows == canonical_rows[row]).tolist()
        for kind, describe_error in (
            ("wrong type", self._describe_wrong_type),
            ("contradiction", self._describe_contradiction),
        ):
            for equivalent_row in equivalent_rows:
                if reason := describe_error(equivalent_row):
                    return kind, reason
        subject, relation, _ = self._facts.triples[row].tolist()
        preferred_object = int(self._scores.preferred_objects[row])
        if 0 <= preferred_object < len(self._facts.vocabulary.entities):
            rule_book = self._scores.fold_models[self._folds[row]].featurizer.rule_book
            name = self._formatter.format_entity(preferred_object)
            for grounding in rule_book.find_groundings(subject, relation, preferred_object, 1):
                if grounding.clause.confidence >= _MIN_RULE_CONFIDENCE:
                    premises = self._formatter.format_grounding(grounding)
                    return "rules", f"A rule predicts {name}: {premises}"
            return "unsupported", f"The rest of the graph predicts {name} instead."
        if np.isnan(self._scores.signals[row, 0]):
            return "unsupported", "The rest of the graph lacks its relation or one of its entities."
        return "unsupported", "The rest of the graph gives it little support."

    def _has_leading_object(self, row: int) -> bool:
        """Return whether the object is within its relation's tolerance of the leading object."""
        triples = self._facts.triples[[row, self._leading_rows[row]]]
        (_, relation, object_), (_, _, leading_object) = self._facts.vocabulary.decode_triples(
            triples
        )
        tolerance = self._facts.schema.get_relation(relation).tolerance
        return is_within_tolerance(object_, leading_object, tolerance)

    def _describe_contradiction(self, row: int) -> str | None:
        """Describe a conflicting object of a declared or observed single-valued relation."""
        if self._has_leading_object(row):
            return None
        subject, relation, object_ = self._facts.triples[self._leading_rows[row]].tolist()
        conflict = f"It conflicts with {self._formatter.format_fact((subject, relation, object_))}"
        if self._facts.constraints.single_valued[relation]:
            return f"{conflict}, and the schema allows only one."
        if self._cardinalities.is_mostly_single_valued(relation):
            single_count = self._cardinalities.single_object_counts[relation]
            subject_count = self._cardinalities.subject_counts[relation]
            return f"{conflict}, and {single_count:,} of {subject_count:,} subjects have only one."
        return None

    def _describe_wrong_type(self, row: int) -> str | None:
        """Describe an entity whose types violate the schema, or are rare in its role."""
        subject, relation, object_ = self._facts.triples[row].tolist()
        relations = self._facts.vocabulary.relations
        domain, range_ = self._facts.schema.get_domain_and_range(relations[relation])
        inverse_relation = relation + len(relations)  # its answers are the subjects
        for role, entity, column, directed_relation, declared_types in (
            ("subject", subject, _SUBJECT_COLUMN, inverse_relation, domain),
            ("object", object_, _OBJECT_COLUMN, relation, range_),
        ):
            if not (types := self._type_statistics.get_types(entity)):
                continue
            name, *type_names = map(self._formatter.format_entity, [entity, *types])
            description = f"{name} is of type {', '.join(type_names)}"
            type_mask = self._facts.constraints.type_masks.get(directed_relation)
            if type_mask is not None and not type_mask[entity]:
                return f"{description}, but the schema requires {' or '.join(declared_types)}."
            if outlier := self._type_statistics.find_outlier(entity, relation, column):
                return (
                    f"{description}, as the {role} is in only {outlier.same_type_count:,} "
                    f"of {outlier.typed_count:,} other such facts."
                )
        return None
