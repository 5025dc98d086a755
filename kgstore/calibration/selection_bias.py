"""Detects sources of verdicts that concentrate on an audit's suspects.

Such verdicts are not a random sample of the facts, so they must not train a calibrator.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from kgstore.evidence.schema import Schema
from kgstore.evidence.verdicts import SourceVerdict
from kgstore.resolution.names import Triple

_SUSPECT_FRACTION = 0.1
_MIN_ENRICHMENT_FACTOR = 3
_SIGNIFICANCE_LEVEL = 1e-4


def classify_suspects(
    plausibilities: Mapping[Triple, float], reported_suspects: Sequence[Triple], schema: Schema
) -> dict[Triple, bool]:
    """Return whether each audited fact is a suspect. `plausibilities` must not be empty.

    A suspect is in the least plausible tenth, or near the start of the audit's report.
    """
    suspect_count = int(_SUSPECT_FRACTION * len(plausibilities))
    threshold = sorted(plausibilities.values())[suspect_count]
    reported: set[Triple] = set()
    for triple in reported_suspects[: 2 * suspect_count]:
        reported.update(schema.get_equivalent_triples(triple))
    return {
        triple: plausibility < threshold or triple in reported
        for triple, plausibility in plausibilities.items()
    }


def find_biased_verdict_sources(
    verdicts_by_triple: Mapping[Triple, Sequence[SourceVerdict]], is_suspect: Mapping[Triple, bool]
) -> list[str]:
    """Return the sorted sources that label suspects far more often than random sampling would.

    Reviews, which record how each fact was selected, and complete answers are not tested.
    """
    from scipy.special import bdtrc

    flags_by_source = defaultdict(list)
    for triple in verdicts_by_triple.keys() & is_suspect.keys():
        sources = {
            verdict.source
            for verdict in verdicts_by_triple[triple]
            if verdict.sampling_probability is None and not verdict.is_from_complete_answer
        }
        for source in sources:
            flags_by_source[source].append(is_suspect[triple])

    base_rate = list(is_suspect.values()).count(True) / len(is_suspect)
    min_biased_rate = min(_MIN_ENRICHMENT_FACTOR * base_rate, (1 + base_rate) / 2)
    biased_sources = []
    for source, flags in flags_by_source.items():
        suspect_count = flags.count(True)
        p_value = bdtrc(suspect_count - 1, len(flags), base_rate)  # the binomial upper tail
        if suspect_count / len(flags) >= min_biased_rate and p_value < _SIGNIFICANCE_LEVEL:
            biased_sources.append(source)
    return sorted(biased_sources)
