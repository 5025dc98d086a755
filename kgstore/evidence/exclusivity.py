"""Mutual exclusion among the objects of a single-valued relation.

Each function takes the facts of one subject and relation, by object.
"""

import math
from collections.abc import Mapping

from kgstore.evidence.basis import DECIDED_BASES
from kgstore.evidence.derivation import FactProperties
from kgstore.resolution.literals import is_within_tolerance


def normalize_exclusive_objects(
    facts: Mapping[str, FactProperties], tolerance: float | None
) -> dict[str, float]:
    """Return each object's probability, scaled so that the estimated ones sum to at most 1.

    A certain fact or one with a verdict keeps its probability; if it is true, the conflicting
    objects get 0. Numbers within the relative `tolerance` count as one answer.
    """
    decided = _find_decided_objects(facts)
    representative_by_object = find_representatives(facts, tolerance)
    representatives = set(representative_by_object.values())
    if any(facts[name].probability for name in representatives & decided):
        scale = 0.0
    else:
        estimated_mass = math.fsum(facts[name].probability for name in representatives - decided)
        scale = 1 / max(1.0, estimated_mass)

    probabilities = {}
    for name, fact in facts.items():
        is_decided = name in decided or representative_by_object[name] in decided
        probabilities[name] = fact.probability if is_decided else fact.probability * scale
    return probabilities


def find_representatives(
    facts: Mapping[str, FactProperties], tolerance: float | None
) -> dict[str, str]:
    """Map each object to a more probable number within `tolerance` of it, or else to itself."""
    decided = _find_decided_objects(facts)
    names = sorted(facts, key=lambda name: (-facts[name].probability, name not in decided, name))
    if tolerance is None:
        return {name: name for name in names}

    representatives: list[str] = []
    representative_by_object = {}
    for name in names:
        for representative in representatives:
            if is_within_tolerance(name, representative, tolerance):
                representative_by_object[name] = representative
                break
        else:
            representative_by_object[name] = name
            representatives.append(name)
    return representative_by_object


def _find_decided_objects(facts: Mapping[str, FactProperties]) -> set[str]:
    return {name for name, fact in facts.items() if fact.basis in DECIDED_BASES}
