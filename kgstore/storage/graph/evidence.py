"""Reading evidence: evidence records, prompts, samples and verdicts.

An evidence record is a `KG_STATES` relationship. It holds, as JSON, what one source says about
the names that share one normalized key.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple, cast

import orjson

from kgstore.evidence.source_records import Prompt, Sample, Verdict
from kgstore.storage.graph.base import Graph

type CitedKind = Literal["prompts", "verdicts", "entities"]
"""What the `about` and `mentions` parts of an evidence record can cite."""
type NameRecordRow = tuple[str, str, str | None, str | None, bool]
"""A record's key, its source's state, its `names` and `about` JSON, and whether it has mentions."""
type FactRecordRow = tuple[str, str, str, str, str]
"""The id, state, name and kind of a record's source, and the record's `facts` JSON."""


class RecordContent(NamedTuple):
    """The JSON of the names and the facts in one evidence record."""

    source_id: str
    names_json: str | None
    facts_json: str | None


class SourceKeys(NamedTuple):
    """The keys of some sources' evidence records."""

    all_keys: set[str]
    subject_keys: set[str]
    """The keys of the records that assert facts."""


class SampleRow(NamedTuple):
    """A sample as one source holds it, without the reply's text."""

    prompt_id: str
    source_state: str
    source_name: str
    sample_id: str
    llm: str
    outcome: str
    triples_json: str


class SampleOwner(NamedTuple):
    """A link from a source to a sample."""

    prompt_id: str
    source_id: str
    sample_id: str


class VerdictRow(NamedTuple):
    """A verdict as one source holds it."""

    verdict_id: str
    source_id: str
    source_state: str
    source_name: str
    source_kind: str
    verdict: Verdict


def read_name_records(graph: Graph, keys: Iterable[str]) -> Sequence[NameRecordRow]:
    """Return what sources in any state say about the names under `keys`."""
    return cast(
        Sequence[NameRecordRow], graph.read_by_key("evidence/read_name_records", "key", keys)
    )


def read_fact_records(graph: Graph, keys: Iterable[str]) -> Sequence[FactRecordRow]:
    """Return what sources in any state assert about the subjects under `keys`."""
    return cast(
        Sequence[FactRecordRow], graph.read_by_key("evidence/read_fact_records", "key", keys)
    )


def read_record_contents(graph: Graph, keys: Iterable[str]) -> list[RecordContent]:
    """Return the names and facts of all evidence records under `keys`."""
    return list(
        map(RecordContent._make, graph.read_by_key("evidence/read_record_contents", "key", keys))
    )


def read_record_owners(graph: Graph, keys: Iterable[str]) -> Sequence[tuple[str, str]]:
    """Return a (key, source id) pair for each evidence record under `keys`."""
    return cast(
        Sequence[tuple[str, str]], graph.read_by_key("evidence/read_record_owners", "key", keys)
    )


def read_mentioning_ids(graph: Graph, keys: Iterable[str], cited_kind: CitedKind) -> set[str]:
    """Return the prompts, verdicts or entities that mention a name under `keys`."""
    rows = graph.read_by_key("evidence/read_record_mentions", "key", keys)
    return {id_ for _, mentions in rows for id_ in parse_cited_ids(mentions, cited_kind)}


def parse_cited_ids(record_part: str | None, cited_kind: str) -> list[str]:
    """Return the ids of a `CitedKind` in the `about` or `mentions` JSON of an evidence record."""
    return list(orjson.loads(record_part).get(cited_kind, ())) if record_part else []


def read_source_keys(graph: Graph, source_ids: Iterable[str]) -> SourceKeys:
    """Return the keys of the evidence records of `source_ids`."""
    source_keys = SourceKeys(set(), set())
    for has_facts, keys in graph.read_by_key("evidence/read_source_keys", "source", source_ids):
        source_keys.all_keys.update(keys)
        if has_facts:
            source_keys.subject_keys.update(keys)
    return source_keys


def read_source_facts_json(graph: Graph, source_id: str) -> dict[str, str]:
    """Map the key of each of a source's evidence records to its `facts` JSON, if it has any."""
    rows = graph.read_by_key("dumps/dump_records", "source", [source_id])
    return {key: facts for _, key, _, facts, *_ in rows if facts is not None}


def has_prompts(graph: Graph) -> bool:
    """Return whether any prompt is stored."""
    return bool(graph.read_rows("evidence/find_any_prompt"))


def list_prompts(graph: Graph) -> list[Prompt]:
    """List all stored prompts."""
    return [Prompt(*fields) for _, *fields in graph.read_rows("evidence/list_prompts")]


def read_prompts(graph: Graph, prompt_ids: Iterable[str]) -> dict[str, Prompt]:
    """Map each existing id in `prompt_ids` to its prompt."""
    rows = graph.read_by_key("evidence/read_prompts", "id", prompt_ids)
    return {prompt_id: Prompt(*fields) for prompt_id, *fields in rows}


def read_source_prompt_ids(graph: Graph, source_ids: Iterable[str]) -> set[str]:
    """Return the ids of the prompts that the samples of `source_ids` answer."""
    return {
        id_ for (id_,) in graph.read_by_key("evidence/read_source_prompt_ids", "source", source_ids)
    }


def read_prompt_samples(graph: Graph, prompt_ids: Iterable[str]) -> list[SampleRow]:
    """Return the samples of `prompt_ids`, once for each source that holds them."""
    return list(
        map(SampleRow._make, graph.read_by_key("evidence/read_prompt_samples", "id", prompt_ids))
    )


def read_sample_owners(graph: Graph, prompt_ids: Iterable[str]) -> list[SampleOwner]:
    """Return the links from sources to the samples of `prompt_ids`."""
    return list(
        map(SampleOwner._make, graph.read_by_key("evidence/read_sample_owners", "id", prompt_ids))
    )


def read_source_samples(graph: Graph, source_ids: Iterable[str]) -> dict[str, list[Sample]]:
    """Map each of `source_ids` to its samples, which lack the reply's text and finish reason."""
    samples_by_source = defaultdict(list)
    rows = graph.read_by_key("evidence/read_source_samples", "source", source_ids)
    for source_id, sample_id, *prompt, llm, settings, outcome, triples_json, types_json in rows:
        triples = list(map(tuple, orjson.loads(triples_json or "[]")))
        types = list(map(tuple, orjson.loads(types_json or "[]")))
        samples_by_source[source_id].append(
            Sample(Prompt(*prompt), llm, settings, "", None, outcome, triples, types, sample_id)
        )
    return samples_by_source


def read_reply_texts(graph: Graph, sample_ids: Iterable[str]) -> dict[str, str]:
    """Map each of `sample_ids` to the text of its reply."""
    return dict(
        cast(
            Sequence[tuple[str, str]],
            graph.read_by_key("evidence/read_reply_texts", "id", sample_ids),
        )
    )


def has_verdicts(graph: Graph) -> bool:
    """Return whether any verdict is stored."""
    return bool(graph.read_rows("evidence/find_any_verdict"))


def list_verdict_ids(graph: Graph) -> list[str]:
    """List the ids of all stored verdicts."""
    return [verdict_id for (verdict_id,) in graph.read_rows("evidence/list_verdict_ids")]


def read_source_verdict_ids(graph: Graph, source_ids: Iterable[str]) -> set[str]:
    """Return the ids of the verdicts that `source_ids` hold."""
    return {
        id_
        for (id_,) in graph.read_by_key("evidence/read_source_verdict_ids", "source", source_ids)
    }


def read_verdict_rows(graph: Graph, verdict_ids: Iterable[str]) -> list[VerdictRow]:
    """Return the verdicts with `verdict_ids`, once for each source that holds them."""
    rows = graph.read_by_key("evidence/read_verdicts", "id", verdict_ids)
    return [
        VerdictRow(
            verdict_id,
            source_id,
            state,
            name,
            kind,
            Verdict._make([*fields, objects_json and orjson.loads(objects_json), chance]),
        )
        for verdict_id, source_id, state, name, kind, *fields, objects_json, chance in rows
    ]
