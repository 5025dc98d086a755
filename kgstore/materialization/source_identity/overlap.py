"""How much of a file's content a stored source already has."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import orjson

from kgstore.evidence.serialization import to_json
from kgstore.evidence.source_records import Sample, Verdict
from kgstore.formats.file_evidence import FileEvidence, StatementFields
from kgstore.formats.tables.workbooks import Workbook
from kgstore.materialization.source_identity.files import SourceFile
from kgstore.resolution.names import NameKind, make_name_key
from kgstore.storage.graph.base import Graph
from kgstore.storage.graph.evidence import (
    read_record_contents,
    read_source_keys,
    read_source_samples,
    read_source_verdict_ids,
    read_verdict_rows,
)
from kgstore.storage.graph.sources import StoredSource

_SAMPLED_SUBJECT_COUNT = 300
_MIN_SHEET_COVERAGE, _MIN_SHEET_MARGIN = 0.5, 0.2
_NAME_KINDS: dict[str, NameKind] = {"relation titles": "relation", "type titles": "type"}


class Overlap(NamedTuple):
    """Fractions from 0 to 1. For a large table or graph they are estimated from a sample."""

    of_file: float
    """The fraction of the file's statements that the source has."""
    of_source: float
    of_groups: float
    """The fraction of the file's (subject, relation) or (prompt, model) pairs in the source."""

    @property
    def similarity(self) -> float:
        return min(self.of_file, self.of_source)


def measure_overlaps(
    graph: Graph, kind: str, path: str, evidence: FileEvidence, files: Sequence[SourceFile]
) -> Iterator[Overlap]:
    """Yield the overlap of the `evidence` from `path` with the source of each of `files`."""
    source_ids = {file.source.id for file in files}
    if kind == "replies":
        statements = _convert_samples(evidence.samples)
        samples = read_source_samples(graph, source_ids)
        for file in files:
            yield _compare_statements(statements, _convert_samples(samples[file.source.id]))
    elif kind == "verdicts":
        statements = set(map(_convert_verdict, evidence.verdicts.values()))
        verdict_ids = read_source_verdict_ids(graph, source_ids)
        stored: defaultdict[str, set[StatementFields]] = defaultdict(set)
        for row in read_verdict_rows(graph, verdict_ids):
            stored[row.source_id].add(_convert_verdict(row.verdict))
        yield from (_compare_statements(statements, stored[file.source.id]) for file in files)
    else:
        yield from _measure_sampled_overlaps(graph, kind, path, evidence, files)


def infer_sheet(graph: Graph, source: StoredSource, workbook: Workbook) -> str | None:
    """Return the one sheet that has most of a source's names, or None if there is no such one."""
    keys = read_source_keys(graph, [source.id]).all_keys
    kinds: tuple[NameKind, ...] = ("entity", "relation", "type")
    coverages = [(0.0, "")]
    for name in workbook.sheet_names:
        sheet_keys = {
            make_name_key(kind, text) for text in workbook.read_cell_texts(name) for kind in kinds
        }
        coverages.append((len(keys & sheet_keys) / max(1, len(keys)), name))
    (second_coverage, _), (coverage, name) = sorted(coverages)[-2:]
    is_clear = coverage >= max(_MIN_SHEET_COVERAGE, second_coverage + _MIN_SHEET_MARGIN)
    return name if is_clear else None


def _measure_sampled_overlaps(
    graph: Graph, kind: str, path: str, evidence: FileEvidence, files: Sequence[SourceFile]
) -> Iterator[Overlap]:
    sample = evidence.sample_statements(_SAMPLED_SUBJECT_COUNT)

    def rebase_sample(file: SourceFile) -> set[StatementFields]:
        base_paths = {path: file.base_path or file.path}
        return {
            tuple(
                evidence.rebase_name(field, base_paths) if isinstance(field, str) else field
                for field in fields
            )
            for fields in sample
        }

    samples = [rebase_sample(file) if evidence.path_dependent_names else sample for file in files]
    subjects = {str(statement[0]) for statement in set().union(*samples)}
    keys = {make_name_key(_NAME_KINDS.get(kind, "entity"), subject) for subject in subjects}
    stored = _read_record_statements(graph, keys, {file.source.id for file in files})
    statement_count = evidence.count_statements() if stored else 0
    for file, statements in zip(files, samples, strict=True):
        overlap = _compare_statements(statements, stored[file.source.id])
        shared_count = overlap.of_file * statement_count
        yield overlap._replace(of_source=min(1, shared_count / max(1, file.source.records)))


def _read_record_statements(
    graph: Graph, keys: Iterable[str], source_ids: set[str]
) -> defaultdict[str, set[StatementFields]]:
    """Return the facts, titles and types that each source has under `keys`."""
    statements: defaultdict[str, set[StatementFields]] = defaultdict(set)
    for source_id, names, facts in read_record_contents(graph, keys):
        if source_id in source_ids:
            statements[source_id].update(
                (subject, relation, *fact)
                for subject, by_relation in orjson.loads(facts or "{}").items()
                for relation, weights in by_relation.items()
                for fact in weights.items()
            )
            statements[source_id].update(
                (name, detail, value)
                for name, details in orjson.loads(names or "{}").get("declared", {}).items()
                for detail, values in details.items()
                for value in values
            )
    return statements


def _convert_verdict(verdict: Verdict) -> StatementFields:
    objects_json = None if verdict.objects is None else to_json(verdict.objects)
    return verdict.subject, verdict.relation, verdict.object, verdict.verdict, objects_json


def _convert_samples(samples: Iterable[Sample]) -> set[StatementFields]:
    return {(sample.prompt, sample.llm, frozenset(sample.triples)) for sample in samples}


def _compare_statements(statements: set[StatementFields], stored: set[StatementFields]) -> Overlap:
    if not (statements and stored):
        return Overlap(0, 0, 0)
    shared_count = len(statements & stored)
    groups = {statement[:2] for statement in statements}
    shared_groups = groups.intersection(statement[:2] for statement in stored)
    return Overlap(
        shared_count / len(statements), shared_count / len(stored), len(shared_groups) / len(groups)
    )
