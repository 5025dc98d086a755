"""`merge`: declare names to be aliases, or suggest likely duplicates."""

from collections.abc import Sequence

from kgstore.errors import InputError, UnknownNameError
from kgstore.evidence.source_evidence import SourceEvidence
from kgstore.materialization.changes import acquire_write_lock, replace_sources
from kgstore.materialization.pending_sources import PendingSource
from kgstore.materialization.source_names import choose_unused_name
from kgstore.parameters import format_parameter
from kgstore.readers.evidence_reader import EvidenceReader
from kgstore.readers.names import resolve_user_name
from kgstore.records import Duplicate, Merged
from kgstore.resolution.aliases import MERGE_KEYS, Aliases, Merge
from kgstore.resolution.names import NameKind, clean_name
from kgstore.storage.graph.base import Graph
from kgstore.storage.graph.entities import list_entities, list_literal_names, list_titles
from kgstore.storage.graph.sources import SourceKind
from kgstore.validation import validate_top


def merge_names(
    graph: Graph, keep: str, others: Sequence[str], *, relations: bool, source: str | None
) -> Merged:
    """Store a source that makes `others` aliases of `keep`. Repeating a merge changes nothing."""
    if not others:
        raise InputError(f"give at least one other name to merge into {keep!r}")
    with acquire_write_lock(graph):
        kind, (keep, *aliases) = _resolve_names(graph, [keep, *others], relations)
        view = EvidenceReader(graph).after
        if set(aliases) == {keep}:
            raise InputError(f"{others[0]!r} is only another spelling of {keep!r}")
        merge = Merge(kind, keep, sorted({*aliases} - {keep}))
        source_name = next((name for name, stored in view.merges.items() if stored == merge), None)
        if source_name is None:
            _require_no_aliases(merge, view.aliases)
            if source is None:
                source_name = choose_unused_name(graph, f"{', '.join(merge.others)} into {keep}")
            else:
                source_name = clean_name(source, "source's name")
            if source_name in view.merges:
                raise InputError(
                    f"{format_parameter('source', source)} holds another merge; choose another name"
                )
        evidence = SourceEvidence()
        evidence.set_declaration(
            MERGE_KEYS.encode(merge), ((kind, name) for name in (keep, *merge.others))
        )
        evidence.record_count = len(merge.others)
        pending_source = PendingSource(SourceKind.MERGE, None, evidence, source_name)
        sources, result = replace_sources(graph, [pending_source])
    canonical_name = view.aliases.get_canonical_name(kind, keep)
    return Merged(sources, result.facts, kind, canonical_name, merge.others)


def _require_no_aliases(merge: Merge, aliases: Aliases) -> None:
    """Raise `InputError` if `merge` would redefine an alias or create a cycle."""
    canonical_keep = aliases.get_canonical_name(merge.kind, merge.keep)
    for other in merge.others:
        alias = merge.keep if other == canonical_keep else other
        canonical_name = aliases.get_canonical_name(merge.kind, alias)
        if canonical_name != alias:
            raise InputError(
                f"{alias!r} already means {canonical_name!r}; use that name, or first forget the "
                "merge or schema that declares the alias"
            )


def _resolve_names(graph: Graph, names: list[str], relations: bool) -> tuple[NameKind, list[str]]:
    """Resolve `names` without aliases: as entities if they all are, and otherwise as relations."""
    errors = []
    kinds: list[NameKind] = ["relation"] if relations else ["entity", "relation"]
    for kind in kinds:
        try:
            return kind, [
                resolve_user_name(graph, kind, name, apply_aliases=False) for name in names
            ]
        except UnknownNameError as error:
            errors.append(error)
    raise errors[0]


def suggest_merges(graph: Graph, *, relations: bool, top: int | None) -> list[Duplicate]:
    """Return the `top` likely duplicates: of relations, and unless `relations`, of entities."""
    # These load NumPy and SciPy, which `merge_names` does not need.
    from kgstore.serving.snapshots import read_snapshot
    from kgstore.workflows.load.merge_candidates import find_merge_candidates

    with graph.reading():
        vocabulary, facts = read_snapshot(graph)
        entities = list_entities(graph)
        relation_titles = list_titles(graph, "relation")
        literals = set(list_literal_names(graph))
    types_by_entity = {name: set(types) for name, _, types in entities if types}

    def is_mergeable(pair: Duplicate) -> bool:
        if pair.keep in literals and pair.other in literals:
            return False
        if pair.keep in types_by_entity and pair.other in types_by_entity:
            return not types_by_entity[pair.keep].isdisjoint(types_by_entity[pair.other])
        return True

    duplicates = find_merge_candidates("relation", vocabulary, facts.triples, relation_titles)
    if not relations:
        titles = {name: title for name, title, _ in entities}
        candidates = find_merge_candidates("entity", vocabulary, facts.triples, titles)
        duplicates += filter(is_mergeable, candidates)
    return sorted(duplicates, key=lambda pair: -pair.score)[: validate_top(top)]
