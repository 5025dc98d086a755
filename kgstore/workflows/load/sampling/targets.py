"""The sources that a sampling request writes, replaces or leaves without a document."""

import hashlib
from collections.abc import Sequence

from kgstore.errors import InputError
from kgstore.evidence.source_records import USABLE_OUTCOMES, Prompt
from kgstore.formats.documents.text import Document
from kgstore.llm.passages import split_passages
from kgstore.llm.prompts import DEFAULT_INSTRUCTION
from kgstore.materialization.source_names import choose_name_from_path, format_origin, require_kind
from kgstore.resolution.names import clean_name
from kgstore.storage.graph.sources import (
    SourceKind,
    StoredSource,
)
from kgstore.workflows.load.sampling.cache import SampleCache, TargetSource
from kgstore.workflows.load.sampling.moved_inputs import (
    find_renamed_documents,
    has_existing_file,
)
from kgstore.workflows.load.sampling.request import SamplingRequest

_MAX_NAME_LENGTH = 60
_NAME_DIGEST_LENGTH = 8


def plan_targets(
    request: SamplingRequest, cache: SampleCache, passage_size: int
) -> list[TargetSource]:
    """Return the sources that will own the replies to `request`, with their prompts."""
    if request.documents:
        return _plan_document_targets(request, cache, passage_size)
    if request.question_tables:
        return _plan_question_targets(request, cache)
    prompts = [Prompt(request.prompt, None, None, None)]
    return [_create_samples_target(cache, request.source or _derive_name(prompts), None, prompts)]


def find_renamed_sources(cache: SampleCache, targets: Sequence[TargetSource]) -> list[StoredSource]:
    """Return the sources that a document with the same text replaces."""
    origins = {target.previous_origin for target in targets if target.previous_origin}
    return [source for source in cache.sampled_sources if source.origin in origins]


def find_vanished_sources(
    request: SamplingRequest, cache: SampleCache, targets: Sequence[TargetSource]
) -> list[StoredSource]:
    """Return the sources of documents that the request's directories and files no longer have."""
    prefixes = [
        collection.origin_prefix for collection in request.collections if collection.origin_prefix
    ]
    directory_prefixes = tuple(prefix for prefix in prefixes if not prefix.endswith("#"))
    file_prefixes = tuple(prefix for prefix in prefixes if prefix.endswith("#"))
    has_in_memory_input = len(prefixes) < len(request.collections)
    target_identities = {target.identity for target in targets}

    def has_vanished(origin: str | None) -> bool:
        if origin is None:
            return has_in_memory_input
        if origin.startswith(file_prefixes):
            return True
        return origin.startswith(directory_prefixes) and not has_existing_file(origin)

    return [
        source
        for source in cache.sampled_sources
        if source.kind == SourceKind.DOCUMENT
        and (source.name, source.kind, source.origin) not in target_identities
        and has_vanished(source.origin)
    ]


def _plan_document_targets(
    request: SamplingRequest, cache: SampleCache, passage_size: int
) -> list[TargetSource]:
    """Create a target for each document, keeping the passages that already have replies."""
    targets = _create_document_targets(request.documents, cache)
    cache.load_samples(source.id for target in targets for source in cache.get_sources(target))
    new_documents = [
        document
        for target, document in zip(targets, request.documents, strict=True)
        if document.origin and not cache.get_sources(target)
    ]
    missing_passages = cache.read_missing_passages() if new_documents else {}
    previous_origins = find_renamed_documents(new_documents, missing_passages)
    instruction = request.prompt or DEFAULT_INSTRUCTION
    for target, document in zip(targets, request.documents, strict=True):
        target.previous_origin = previous_origins.get(document)
        if target.previous_origin:
            previous_passages = missing_passages[target.previous_origin]
            max_length = max(map(len, previous_passages))
        else:
            max_length = passage_size
            # A passage with only unusable replies is split again if it is now too long.
            previous_passages = {
                str(sample.prompt.passage)
                for sample in cache.get_samples(cache.get_sources(target))
                if sample.outcome in USABLE_OUTCOMES
                or len(str(sample.prompt.passage)) <= max_length
            }
        passages = split_passages(document.text, max_length, previous_passages)
        target.prompts = [Prompt(instruction, passage, None, None) for passage in passages]
    return targets


def _create_document_targets(
    documents: Sequence[Document], cache: SampleCache
) -> list[TargetSource]:
    """Create targets with no prompts, each named like its existing source or else uniquely."""
    sources_by_name = {source.name: source for source in cache.sources}
    names_by_origin = {
        source.origin: source.name
        for source in cache.sampled_sources
        if source.kind == SourceKind.DOCUMENT
    }
    used_names = set(sources_by_name)

    def choose_name(document: Document) -> str:
        origin, name, _ = document
        if origin is None:
            existing = sources_by_name.get(str(name))
            require_kind(existing, SourceKind.DOCUMENT)
            if existing and existing.origin:
                raise InputError(f"the source {name!r} is another document, from {existing.origin}")
            return str(name)
        if origin in names_by_origin:
            return names_by_origin[origin]
        if not name or name in used_names:
            name = choose_name_from_path(origin, used_names)
        used_names.add(name)
        return name

    return [
        TargetSource(choose_name(document), SourceKind.DOCUMENT, document.origin)
        for document in documents
    ]


def _plan_question_targets(request: SamplingRequest, cache: SampleCache) -> list[TargetSource]:
    """Create a target for each table of questions, or one for all if the user named a source."""
    targets: dict[str, TargetSource] = {}
    for input_, questions in request.question_tables:
        prompts = [Prompt(request.prompt, None, *question) for question in questions]
        name = request.source
        origin = None if name else format_origin([input_])
        if origin:
            existing_names = (
                source.name
                for source in cache.sampled_sources
                if source.kind == SourceKind.SAMPLES and source.origin == origin
            )
            used_names = {*targets, *(source.name for source in cache.sources)}
            name = next(existing_names, None) or choose_name_from_path(origin, used_names)
        target = _create_samples_target(cache, name or _derive_name(prompts), origin, [])
        target = targets.setdefault(target.name, target)
        target.prompts = list(dict.fromkeys([*target.prompts, *prompts]))
    return list(targets.values())


def _create_samples_target(
    cache: SampleCache, name: str, origin: str | None, prompts: list[Prompt]
) -> TargetSource:
    """Create a target for questions or a prompt. An existing source keeps its origin."""
    existing = next((source for source in cache.sources if source.name == name), None)
    require_kind(existing, SourceKind.SAMPLES)
    return TargetSource(name, SourceKind.SAMPLES, existing.origin if existing else origin, prompts)


def _derive_name(prompts: Sequence[Prompt]) -> str:
    """Name a source after its first prompt, with a digest unless that name is complete."""
    label = " ".join(prompts[0].get_labels()[-1].split())
    if len(prompts) == 1 and len(label) <= _MAX_NAME_LENGTH:
        return clean_name(label)
    digest = hashlib.sha256("".join(sorted(prompt.id for prompt in prompts)).encode()).hexdigest()
    return clean_name(f"{label[:_MAX_NAME_LENGTH]}… {digest[:_NAME_DIGEST_LENGTH]}")
