"""Infers a schema that describes an existing graph."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

from kgstore.records import RelationSchema
from kgstore.resolution.literals import parse_number
from kgstore.resolution.names import Triple, make_name_key, select_most_frequent

_MIN_FACT_COUNT = 5
_MIN_INVERSE_FRACTION = 0.7
_MIN_NUMERIC_FRACTION = 0.9
_MIN_SINGLE_VALUED_FRACTION = 0.95
_MIN_TYPE_COVERAGE = 0.9
_NEGLIGIBLE_UNCOVERED_FRACTION = 0.02
_MAX_TYPE_COUNT = 3

type _Pair = tuple[str, str]
"""A subject and an object."""


def draft_schema(
    triples: Iterable[Triple], types: Mapping[str, Sequence[str]], literals: set[str]
) -> dict[str, RelationSchema]:
    """Declare each relation, the most frequent first, with the constraints that its facts show.

    `types` lists the types of each entity, and `literals` the entities that are literals.
    """
    pairs_by_relation: defaultdict[str, list[_Pair]] = defaultdict(list)
    relations_by_pair: defaultdict[_Pair, list[str]] = defaultdict(list)
    relation_by_key: dict[str, str] = {}
    for subject, surface_form, object_ in triples:
        relation = relation_by_key.setdefault(make_name_key("relation", surface_form), surface_form)
        pairs_by_relation[relation].append((subject, object_))
        relations_by_pair[subject, object_].append(relation)

    inverses = _find_inverses(pairs_by_relation, relations_by_pair)
    # Digits in a file may be an id. They are a quantity only if they are the subject of no fact.
    identifiers = {subject for subject, _ in relations_by_pair} - literals
    relations = sorted(pairs_by_relation, key=lambda name: (-len(pairs_by_relation[name]), name))
    return {
        name: _draft_relation(name, pairs_by_relation[name], inverses.get(name), types, identifiers)
        for name in relations
    }


def _find_inverses(
    pairs_by_relation: Mapping[str, list[_Pair]], relations_by_pair: Mapping[_Pair, list[str]]
) -> dict[str, str]:
    """Pair up the relations that hold most often, and often enough, in each other's reverse."""
    candidates = {}
    for relation, pairs in pairs_by_relation.items():
        reverse_counts = Counter(
            reverse_relation
            for subject, object_ in pairs
            if subject != object_
            for reverse_relation in relations_by_pair.get((object_, subject), ())
        )
        if not reverse_counts:
            continue
        candidate = select_most_frequent(reverse_counts)
        fact_count = max(len(pairs), len(pairs_by_relation[candidate]))
        if reverse_counts[candidate] >= max(_MIN_FACT_COUNT, _MIN_INVERSE_FRACTION * fact_count):
            candidates[relation] = candidate
    return {
        relation: inverse
        for relation, inverse in candidates.items()
        if candidates.get(inverse) == relation
    }


def _draft_relation(
    relation: str,
    pairs: list[_Pair],
    inverse: str | None,
    types: Mapping[str, Sequence[str]],
    identifiers: set[str],
) -> RelationSchema:
    """Infer the constraints of one relation. `identifiers` are never counted as numbers."""
    if len(pairs) < _MIN_FACT_COUNT:
        return RelationSchema()
    subjects, objects = zip(*pairs, strict=True)
    number_count = sum(
        1 for name in objects if name not in identifiers and parse_number(name) is not None
    )
    is_numeric = number_count >= _MIN_NUMERIC_FRACTION * len(objects)
    object_counts = list(Counter(subjects).values())
    min_single_count = max(_MIN_FACT_COUNT, _MIN_SINGLE_VALUED_FRACTION * len(object_counts))
    return RelationSchema(
        subject=_find_covering_types(subjects, types),
        object=[] if is_numeric else _find_covering_types(objects, types),
        single_valued=object_counts.count(1) >= min_single_count,
        symmetric=inverse == relation,
        inverse=inverse if inverse != relation else None,
        tolerance=0.0 if is_numeric else None,
    )


def _find_covering_types(names: Iterable[str], types: Mapping[str, Sequence[str]]) -> list[str]:
    """Greedily select a few types that cover nearly all the typed `names`, or else none."""
    uncovered = [types[name] for name in names if types.get(name)]
    typed_count = len(uncovered)
    if typed_count < _MIN_FACT_COUNT:
        return []
    selected_types = []
    for _ in range(_MAX_TYPE_COUNT):
        counts = Counter(type_ for entity_types in uncovered for type_ in entity_types)
        best_type = select_most_frequent(counts)
        selected_types.append(best_type)
        uncovered = [entity_types for entity_types in uncovered if best_type not in entity_types]
        if len(uncovered) <= _NEGLIGIBLE_UNCOVERED_FRACTION * typed_count:
            break
    is_covered = len(uncovered) <= (1 - _MIN_TYPE_COVERAGE) * typed_count
    return sorted(selected_types) if is_covered else []
