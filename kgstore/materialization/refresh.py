"""Deriving entities and facts from the evidence. Nothing else writes `FACT`."""

import logging
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import batched
from typing import TYPE_CHECKING

from kgstore.evidence.derivation import FactGroup, FactProperties, derive_fact
from kgstore.evidence.exclusivity import normalize_exclusive_objects
from kgstore.evidence.fact_evidence import FactEvidence
from kgstore.materialization.fact_writer import DerivedBatch, write_differences
from kgstore.materialization.inverse_relations import InverseRelationDeriver
from kgstore.materialization.name_writer import NameWriter
from kgstore.readers.evidence_reader import EvidenceReader, EvidenceView, SubjectRelation
from kgstore.readers.fact_evidence import EvidenceBySubjectRelation, FactEvidenceReader
from kgstore.readers.type_check import TypeChecker
from kgstore.records import FactChanges
from kgstore.resolution.literals import is_within_tolerance
from kgstore.resolution.names import NameKind, Triple, get_key_kind, make_name_key
from kgstore.storage.graph.base import Graph
from kgstore.storage.graph.evidence import (
    read_record_owners,
    read_source_keys,
    read_source_prompt_ids,
    read_source_verdict_ids,
)
from kgstore.storage.graph.facts import (
    list_subject_relations,
    read_facts_by_triple,
    read_incoming_triples,
    read_subject_relations,
)
from kgstore.storage.graph.predictions import (
    delete_orphaned_predictions,
    delete_predictions,
    has_predictions,
    read_predicted_triples,
)
from kgstore.storage.graph.sources import STATES_AFTER_CHANGE, StoredSource, list_sources

if TYPE_CHECKING:
    from kgstore.calibration.calibrator import Calibrator

_KEYS_PER_BATCH = 50_000
_MAX_BATCH_COUNT = 6  # on the embedded engine, each one scans the tables

logger = logging.getLogger(__name__)


@dataclass
class RefreshResult:
    """What a refresh changed and observed, in the (subject, relation) groups that it visited."""

    change_counts: Counter[str] = field(default_factory=Counter)
    verdicts: dict[Triple, bool] = field(default_factory=dict)
    unmatched_verdicts: set[Triple] = field(default_factory=set)
    verdict_conflicts: set[Triple] = field(default_factory=set)
    """Facts on which verdicts disagree."""
    conflicting_facts: set[Triple] = field(default_factory=set)
    """Certain objects of a single-valued relation that conflict with another certain one."""
    uncalibrated_sources: set[str] = field(default_factory=set)
    """LLMs and sources whose evidence the calibrator does not read."""
    similar_names: list[list[str]] = field(default_factory=list)

    @property
    def facts(self) -> FactChanges:
        """The counts of added, updated and removed facts."""
        return FactChanges(**self.change_counts)


def load_calibrator(graph: Graph) -> Calibrator | None:
    """Return the store's calibrator, or None if it has none."""
    text = graph.read_state().calibrator
    if text is None:
        return None
    from kgstore.calibration.calibrator import Calibrator

    return Calibrator.from_json(text)


def refresh_facts(graph: Graph, pending: Sequence[StoredSource], *, repair: bool) -> RefreshResult:
    """Derive what the `pending` sources affect. With `repair`, derive everything again.

    Only differences from the stored graph are written, so it can be interrupted and run again.
    """
    logger.info("Deriving the facts of %d pending sources", len(pending))
    return _Refresher(graph, pending, repair).run_refresh()


class _Refresher:
    """The state of one refresh. A group is the set of facts with one subject and relation."""

    def __init__(self, graph: Graph, pending: Sequence[StoredSource], repair: bool) -> None:
        self.graph, self.source_ids, self.repair = graph, {source.id for source in pending}, repair
        self.evidence_reader = EvidenceReader(graph)
        self.fact_evidence_reader = FactEvidenceReader(self.evidence_reader)
        self.name_writer = NameWriter(self.evidence_reader, repair=self.repair)
        self.calibrator = load_calibrator(graph)
        self.result = RefreshResult(similar_names=self.name_writer.similar_names)
        self.inverse_groups: set[SubjectRelation] = set()
        self.realiased_keys: set[str] = set()
        """The name keys whose resolution a merge or a schema change may have changed."""
        self.predicted_triples: list[Triple] = []
        """The stored predictions in the visited groups."""

    def run_refresh(self) -> RefreshResult:
        """Write the names, then the facts, then delete obsolete predictions and names."""
        keys, subject_keys = self._read_name_keys(self.source_ids)
        pending_count = len(self.source_ids)
        if self._has_changed_declarations:
            self.realiased_keys = self.evidence_reader.find_referring_keys(keys)
            self.source_ids |= self._find_sources_of_changed_relations()
        if self._has_changed_schema_context(keys):
            self.source_ids |= {
                source.id
                for source in list_sources(self.graph, STATES_AFTER_CHANGE)
                if source.uncertain
            }
        if len(self.source_ids) > pending_count:
            keys, subject_keys = self._read_name_keys(self.source_ids)
        for key_batch in self._batch_keys(keys | self.realiased_keys):
            self.name_writer.write_names(key_batch)
        for key_batch in self._batch_keys(self.name_writer.read_affected_ids("entities", ["type"])):
            self.name_writer.write_names(key_batch)
        self.result.change_counts = write_differences(
            self.graph, self._derive_batches(subject_keys)
        )

        after = self.evidence_reader.after
        facts = read_facts_by_triple(self.graph, after.schema, self.predicted_triples)
        decided_triples = [
            triple
            for triple in self.predicted_triples
            if triple in facts or after.verdicts.get_verdict(*triple) is False
        ]
        delete_predictions(self.graph, decided_triples)
        if self.result.change_counts["removed"] and has_predictions(self.graph):
            delete_orphaned_predictions(self.graph)
        self.name_writer.delete_obsolete_names()
        return self.result

    def _batch_keys(self, keys: Iterable[str]) -> Iterator[list[str]]:
        """Yield each key once, in the same batch as its aliases."""
        ordered, seen_keys = sorted(keys), set[str]()
        size = max(_KEYS_PER_BATCH, math.ceil(len(ordered) / _MAX_BATCH_COUNT))
        for batch_keys in batched(ordered, size, strict=False):
            batch = self.evidence_reader.expand_alias_keys(batch_keys) - seen_keys
            seen_keys |= batch
            yield sorted(batch)

    def _derive_batches(self, subject_keys: set[str]) -> Iterator[DerivedBatch]:
        """Derive all affected groups. Those of relations with an inverse come last, together."""
        by_key = defaultdict(set)
        for group in (
            self._find_groups_affected_by_evidence() | self._find_groups_affected_by_names()
        ):
            by_key[make_name_key("entity", group[0])].add(group)
        for key_batch in self._batch_keys(subject_keys | self.realiased_keys | by_key.keys()):
            yield from self._derive_subjects(
                key_batch, {group for key in key_batch for group in by_key.get(key, ())}
            )
        if self.inverse_groups:
            derived = InverseRelationDeriver(
                self.fact_evidence_reader, self._derive_triple
            ).derive_groups(self.inverse_groups, self._load_entity_types)
            yield from self._yield_and_inspect_batch([group[:2] for group in derived], derived)

    @property
    def _has_changed_declarations(self) -> bool:
        before, after = self.evidence_reader.before, self.evidence_reader.after
        return (before.merges, before.stored_schema) != (after.merges, after.stored_schema)

    def _has_changed_schema_context(self, keys: set[str]) -> bool:
        """Return whether the schema or its types' resolution changes all facts' features."""
        before, after = self.evidence_reader.before, self.evidence_reader.after
        if not (self.calibrator and self.calibrator.uses_context):
            return False
        types = keys & {make_name_key("type", name) for name in after.schema.types}
        self.evidence_reader.load_names(types)
        return before.schema.relations != after.schema.relations or any(
            before.name_index[key].get_resolution_signature()
            != after.name_index[key].get_resolution_signature()
            for key in types
        )

    def _read_name_keys(self, sources: set[str]) -> tuple[set[str], set[str]]:
        """Return the name keys of the sources' records, and the keys of their facts' subjects."""
        keys, subject_keys = read_source_keys(self.graph, sources)
        return {key for key in keys if not key.startswith("prompt:")}, subject_keys

    def _find_sources_of_changed_relations(self) -> set[str]:
        """Return the sources that use a relation whose name or constraints changed."""

        def get_signature(view: EvidenceView, name: str) -> object:
            name, schema = view.aliases.get_canonical_name("relation", name), view.schema
            inverse = schema.inverses.get(name)
            return (
                name,
                schema.get_relation(name),
                inverse,
                inverse and schema.get_relation(inverse),
            )

        before, after = self.evidence_reader.before, self.evidence_reader.after
        inverse_keys = (
            make_name_key("relation", name)
            for view in (before, after)
            for name in view.schema.inverses
        )
        keys = self.evidence_reader.expand_alias_keys([*inverse_keys, *self.realiased_keys])
        self.evidence_reader.load_names(keys)
        changed = [
            key
            for key in keys
            if get_key_kind(key) == "relation"
            for entry in (before.name_index[key], after.name_index[key])
            for name in (*entry.declared, *entry.pinned, *entry.surface_form_counts)
            if get_signature(before, name) != get_signature(after, name)
        ]
        return {source_id for _, source_id in read_record_owners(self.graph, set(changed))}

    def _find_groups_affected_by_evidence(self) -> set[SubjectRelation]:
        """Load the affected samples and verdicts, and return the groups that they refer to."""
        kinds: list[NameKind] = ["entity", "relation"]
        prompts = read_source_prompt_ids(self.graph, self.source_ids)
        prompts |= self.name_writer.read_affected_ids("prompts", kinds)
        verdicts = read_source_verdict_ids(self.graph, self.source_ids)
        verdicts |= self.name_writer.read_affected_ids("verdicts", kinds)
        before, after = self.evidence_reader.before, self.evidence_reader.after
        self.fact_evidence_reader.load_sample_supports(prompts)
        self.evidence_reader.load_verdicts(verdicts)
        previously_sampled = {
            triple[:2]
            for samples in before.samples.values()
            for sample in samples
            for triple in sample.triples
        }
        return (
            previously_sampled
            | self.fact_evidence_reader.sample_supports.keys()
            | before.verdicts.subject_relations
            | after.verdicts.subject_relations
        )

    def _find_groups_affected_by_names(self) -> set[SubjectRelation]:
        """Return the stored groups that refer to a renamed or retyped entity.

        Evidence records are indexed by subject, so only the facts show which name an object.
        """
        if self.repair:
            return list_subject_relations(self.graph)
        before, after = self.evidence_reader.before, self.evidence_reader.after
        self.evidence_reader.load_names(self.realiased_keys)
        renamed = {
            stored_name
            for key in self.realiased_keys
            if get_key_kind(key) == "entity"
            for name in (*before.name_index[key].declared, *after.name_index[key].declared)
            if (stored_name := before.aliases.get_canonical_name("entity", name))
            != after.aliases.get_canonical_name("entity", name)
        }
        retyped = (
            self.name_writer.retyped_entities
            if self._type_checker and after.schema.types
            else set()
        )
        incoming = read_incoming_triples(self.graph, renamed | retyped)
        return {triple[:2] for triple in incoming} | read_subject_relations(self.graph, retyped)

    def _derive_subjects(
        self, keys: list[str], affected_groups: set[SubjectRelation]
    ) -> Iterator[DerivedBatch]:
        """Derive `affected_groups`, and the groups that changed sources assert under `keys`."""
        before, after = self.evidence_reader.before, self.evidence_reader.after
        records = list(self.evidence_reader.read_evidence_records(keys))
        groups = dict.fromkeys(sorted(affected_groups))
        for record in records:
            for subject, relations in record.facts.items():
                if (
                    record.source_id in self.source_ids
                    or make_name_key("entity", subject) in self.realiased_keys
                ):
                    for view in (before, after) if self.realiased_keys else (after,):
                        for relation in relations:
                            groups[view.resolve_subject_relation(subject, relation)] = None
        plain_groups = list(groups)
        if inverses := after.schema.inverses:
            self.inverse_groups.update(group for group in groups if group[1] in inverses)
            plain_groups = [group for group in groups if group[1] not in inverses]
        self.evidence_reader.evict_cached_names()
        fact_evidence = self.fact_evidence_reader.read_by_subject_relation(plain_groups, records)
        self._load_entity_types(fact_evidence)
        return self._yield_and_inspect_batch(
            plain_groups,
            (self._derive_group(group, fact_evidence.pop(group)) for group in plain_groups),
        )

    def _load_entity_types(self, fact_evidence: EvidenceBySubjectRelation) -> None:
        if self._type_checker:
            self._type_checker.load_entity_types(
                (*group, name) for group, by_object in fact_evidence.items() for name in by_object
            )

    @cached_property
    def _type_checker(self) -> TypeChecker | None:
        return (
            TypeChecker(self.evidence_reader)
            if self.calibrator and self.calibrator.uses_context
            else None
        )

    def _derive_group(
        self, group: SubjectRelation, fact_evidence: dict[str, FactEvidence]
    ) -> FactGroup:
        if self.calibrator or group in self.evidence_reader.after.verdicts.subject_relations:
            facts = {
                name: self._derive_triple((*group, name), evidence)
                for name, evidence in fact_evidence.items()
            }
        else:
            facts = {name: derive_fact(evidence) for name, evidence in fact_evidence.items()}
        if (constraints := self.evidence_reader.after.schema.get_relation(group[1])).single_valued:
            probabilities = normalize_exclusive_objects(facts, constraints.tolerance)
            facts = {
                name: fact._replace(probability=probabilities[name]) for name, fact in facts.items()
            }
        return FactGroup(*group, facts)

    def _derive_triple(self, triple: Triple, evidence: FactEvidence) -> FactProperties:
        """Derive one fact, recording its verdict and any uncalibrated source in the result."""
        verdicts = self.evidence_reader.after.verdicts
        verdict = verdicts.get_verdict(*triple) if verdicts.subject_relations else None
        if verdict is not None:
            self.result.verdicts[triple] = verdict
        elif verdicts.subject_relations and verdicts.get_source_verdicts(*triple):
            self.result.verdict_conflicts.add(triple)
        if self.calibrator:
            self.result.uncalibrated_sources |= self.calibrator.find_uncovered_origins(evidence)
        context = self._type_checker.get_schema_context(triple) if self._type_checker else None
        return derive_fact(evidence, verdict, self.calibrator, context)

    def _yield_and_inspect_batch(
        self, groups: list[SubjectRelation], derived: Iterable[FactGroup]
    ) -> Iterator[DerivedBatch]:
        """Yield one batch. Once it is consumed, record its unmatched verdicts and predictions."""
        after = self.evidence_reader.after
        if after.schema.relations:
            derived = map(self._record_conflicts, derived)
        yield DerivedBatch(groups, derived)
        visited = set(groups) if after.verdicts.by_triple else ()
        self.result.unmatched_verdicts |= {
            triple
            for triple in after.verdicts.by_triple
            if triple[:2] in visited
            and min(after.schema.get_equivalent_triples(triple)) not in self.result.verdicts
            and min(after.schema.get_equivalent_triples(triple))
            not in self.result.verdict_conflicts
        }
        if has_predictions(self.graph):
            self.predicted_triples += read_predicted_triples(self.graph, groups)

    def _record_conflicts(self, group: FactGroup) -> FactGroup:
        """Record the certain facts that violate a single-valued relation, and return `group`."""
        constraints = self.evidence_reader.after.schema.get_relation(group.relation)
        if constraints.single_valued:
            certain_objects = [name for name, fact in group.facts.items() if fact.probability == 1]
            if not all(
                is_within_tolerance(name, certain_objects[0], constraints.tolerance)
                for name in certain_objects
            ):
                self.result.conflicting_facts.update((*group[:2], name) for name in certain_objects)
        return group
