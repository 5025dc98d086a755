"""The stored replies that `sample` can reuse, and the sources that own them."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from kgstore.evidence.source_records import Prompt, Sample
from kgstore.storage.graph.base import Graph
from kgstore.storage.graph.evidence import read_sample_owners, read_source_samples
from kgstore.storage.graph.sources import (
    STATES_AFTER_CHANGE,
    SourceKind,
    SourceState,
    StoredSource,
    list_sources,
    update_source_origins,
)
from kgstore.workflows.load.sampling.moved_inputs import (
    find_moved_documents,
    find_moved_question_file,
    has_existing_file,
)
from kgstore.workflows.load.sampling.request import SamplingRequest

_SOURCE_ID_LENGTH = 24


@dataclass
class TargetSource:
    """A source that `sample` writes, and the prompts whose replies it will own."""

    name: str
    kind: SourceKind
    origin: str | None
    prompts: list[Prompt] = field(default_factory=list)
    previous_origin: str | None = None
    """The origin of a document with the same text whose file no longer exists."""

    @property
    def identity(self) -> tuple[str, str, str | None]:
        # Its `repr` is hashed into a stored id, so the kind must be a plain string.
        return self.name, self.kind.value, self.origin

    @property
    def buffer_source(self) -> StoredSource:
        """The source that owns new replies until the run ends."""
        id_ = hashlib.sha256(repr(self.identity).encode()).hexdigest()[:_SOURCE_ID_LENGTH]
        return StoredSource(id_, *self.identity, 0, "", True, SourceState.BUFFERED)

    def describe_prompt(self, index: int) -> str:
        """Return the location of `prompts[index]`, for a report."""
        if len(self.prompts) == 1:
            return self.name
        if self.kind == SourceKind.DOCUMENT:
            return f"{self.name}, passage {index + 1}"
        return f"{self.name}, {self.prompts[index].get_labels()[-1]}"


class SampleCache:
    """The store's sources, with the samples of those that `sample` wrote, loaded on demand."""

    def __init__(self, graph: Graph | None) -> None:
        self._graph = graph
        self._samples: dict[str, list[Sample]] = {}
        self._index_sources(
            list_sources(graph, STATES_AFTER_CHANGE | {SourceState.BUFFERED}) if graph else []
        )

    def update_moved_origins(self, request: SamplingRequest, *, write: bool) -> None:
        """Update the origins of sources whose files have moved; with `write`, in the store too."""
        known_origins = {source.origin for source in self.sampled_sources}
        moves = {}
        if any(document.origin not in known_origins for document in request.documents):
            passages = self.read_missing_passages()
            moves = find_moved_documents(request.collections, passages, known_origins)
        for origin, questions in request.list_question_files():
            if origin not in known_origins:
                missing_questions = {
                    old_origin: {
                        (sample.prompt.subject, sample.prompt.relation) for sample in samples
                    }
                    for old_origin, samples in self._read_missing_samples(
                        SourceKind.SAMPLES
                    ).items()
                    if old_origin not in moves
                }
                if old_origin := find_moved_question_file(origin, questions, missing_questions):
                    moves[old_origin] = origin
        new_origins = {
            source.id: moves[source.origin]
            for source in self.sampled_sources
            if source.origin in moves
        }
        if new_origins and write and self._graph:
            update_source_origins(self._graph, new_origins)
        self._index_sources(
            [
                source._replace(origin=new_origins.get(source.id, source.origin))
                for source in self.sources
            ]
        )

    def read_missing_passages(self) -> dict[str, set[str]]:
        """Return, by origin, the passages of the documents whose files no longer exist."""
        return {
            origin: {str(sample.prompt.passage) for sample in samples}
            for origin, samples in self._read_missing_samples(SourceKind.DOCUMENT).items()
        }

    def _read_missing_samples(self, kind: str) -> dict[str, list[Sample]]:
        """Return, by origin, the samples of the sources of `kind` whose files no longer exist."""
        missing_sources = [
            source
            for source in self.sampled_sources
            if source.kind == kind and source.origin and not has_existing_file(source.origin)
        ]
        self.load_samples(source.id for source in missing_sources)
        samples_by_origin: defaultdict[str, list[Sample]] = defaultdict(list)
        for source in missing_sources:
            samples_by_origin[str(source.origin)] += self._samples[source.id]
        return samples_by_origin

    def _index_sources(self, sources: list[StoredSource]) -> None:
        self.sources = sources
        sampled_kinds = (SourceKind.DOCUMENT, SourceKind.SAMPLES)
        self.sampled_sources = [source for source in sources if source.kind in sampled_kinds]
        self._sources_by_identity = defaultdict(list)
        for source in self.sampled_sources:
            self._sources_by_identity[source.name, source.kind, source.origin].append(source)

    def get_sources(self, target: TargetSource) -> list[StoredSource]:
        """Return the live and buffered sources that have the identity of `target`."""
        return self._sources_by_identity[target.identity]

    def load_samples(self, source_ids: Iterable[str]) -> None:
        """Read the samples of the sources that are not cached yet."""
        if self._graph and (missing_ids := set(source_ids) - self._samples.keys()):
            samples_by_source = read_source_samples(self._graph, missing_ids)
            self._samples |= {id_: [] for id_ in missing_ids} | samples_by_source

    def get_samples(self, sources: Iterable[StoredSource]) -> list[Sample]:
        """Return the samples of `sources`, which must have been loaded."""
        return [sample for source in sources for sample in self._samples[source.id]]

    def read_replies(self, targets: Sequence[TargetSource]) -> defaultdict[Prompt, list[Sample]]:
        """Return the stored replies by prompt, including those that other sources paid for."""
        self.load_samples(source.id for target in targets for source in self.get_sources(target))
        sampled_ids = {source.id for source in self.sampled_sources}
        if self._graph and sampled_ids - self._samples.keys():
            prompt_ids = {prompt.id for target in targets for prompt in target.prompts}
            owner_ids = {link.source_id for link in read_sample_owners(self._graph, prompt_ids)}
            self.load_samples(owner_ids & sampled_ids)
        samples_by_id = {
            sample.id: sample for samples in self._samples.values() for sample in samples
        }
        samples_by_prompt = defaultdict(list)
        for sample in samples_by_id.values():
            samples_by_prompt[sample.prompt].append(sample)
        return samples_by_prompt
