"""`KgSource` nodes, and the states through which a source is added and deleted.

Evidence is written while its source is `STAGED`, which nothing reads. One small transaction then
makes the source `PENDING_ADD`, and the one that it replaces `PENDING_DELETE`: that is the commit
point, and it marks the pending work. Once the facts have been derived, another transaction makes
them `LIVE` and `STAGED`, and the staged one is deleted.
"""

from collections.abc import Iterable, Mapping
from enum import StrEnum
from operator import attrgetter
from typing import NamedTuple

from kgstore.storage.graph.base import Graph, WriteOperation


class SourceKind(StrEnum):
    """What a source contains. The values are stored, and shown to users."""

    FACTS = "facts"
    TITLES = "titles"
    RELATION_TITLES = "relation titles"
    TYPE_TITLES = "type titles"
    TYPES = "types"
    VERDICTS = "verdicts"
    REVIEW = "review"
    REPLIES = "replies"
    DOCUMENT = "document"
    SAMPLES = "samples"
    ATTACHED = "attached"
    SCHEMA = "schema"
    MERGE = "merge"
    RULE = "rule"
    AUDIT = "audit"
    MARKER = "marker"


class SourceState(StrEnum):
    """A source's position in its life cycle. The values are stored."""

    STAGED = "staged"
    """Invisible to readers: being written, or waiting to be deleted."""
    PENDING_ADD = "arriving"
    """Committed, but its facts have not all been derived."""
    LIVE = "live"
    PENDING_REFRESH = "revisit"
    """Its facts must be derived again."""
    PENDING_REPAIR = "repair"
    """Like `PENDING_REFRESH`, but nothing that was derived from it can be trusted."""
    PENDING_DELETE = "leaving"
    """Removed, but facts that were derived from it may remain."""
    BUFFERED = "gathering"
    """It holds paid replies, which the next writer merges into the live source of its name."""
    SCRUBBING = "scrubbing"
    """It has no evidence, and marks a `forget` that has not finished scrubbing derived data."""


_RETAINED = frozenset({SourceState.LIVE, SourceState.PENDING_REFRESH, SourceState.PENDING_REPAIR})
STATES_BEFORE_CHANGE = _RETAINED | {SourceState.PENDING_DELETE}
"""The states of the sources that existed before the pending change."""
STATES_AFTER_CHANGE = _RETAINED | {SourceState.PENDING_ADD}
"""The states of the sources that exist after the pending change."""
PENDING_STATES = (STATES_BEFORE_CHANGE | STATES_AFTER_CHANGE) - {SourceState.LIVE}
"""The states of the sources whose facts are not yet up to date."""


class StoredSource(NamedTuple):
    """A source without its evidence. The field names are statement parameters and backup keys."""

    id: str
    name: str
    kind: str
    """The value of a `SourceKind`."""
    origin: str | None
    records: int
    digest: str
    uncertain: bool
    """Whether a calibrator can change its facts."""
    state: str
    """The value of a `SourceState`."""


class StoredDeclaration(NamedTuple):
    """A source whose evidence is one JSON document, such as a schema, a merge or an audit."""

    state: str
    kind: str
    content: str
    name: str


def list_sources(graph: Graph, states: Iterable[SourceState]) -> list[StoredSource]:
    """List the sources that are in one of `states`, ordered by name."""
    rows = graph.read_rows("sources/list_sources", states=sorted(map(str, states)))
    return sorted(map(StoredSource._make, rows), key=attrgetter("name"))


def list_declarations(graph: Graph) -> list[StoredDeclaration]:
    """List the sources that have JSON content, in any state and in no particular order."""
    return list(map(StoredDeclaration._make, graph.read_rows("sources/list_declarations")))


def list_current_declarations(graph: Graph, kind: SourceKind) -> list[StoredDeclaration]:
    """List the declarations of `kind` that exist after the pending change."""
    return [
        declaration
        for declaration in list_declarations(graph)
        if declaration.kind == kind and declaration.state in STATES_AFTER_CHANGE
    ]


def plan_source_merge(sources: Iterable[tuple[StoredSource, str | None]]) -> WriteOperation:
    """Plan to create or overwrite source nodes, given as (source, JSON content) pairs."""
    rows = [
        source._asdict()
        | {"kind": str(source.kind), "state": str(source.state), "content": content}
        for source, content in sources
    ]
    return WriteOperation("sources/merge_sources", {"rows": rows})


def plan_state_change(sources: Iterable[StoredSource], state: SourceState) -> WriteOperation:
    """Plan to set the state of `sources`."""
    rows = [{"id": source.id, "state": state.value} for source in sources]
    return WriteOperation("sources/set_source_state", {"rows": rows})


def plan_source_deletion(source_ids: Iterable[str]) -> WriteOperation:
    """Plan to delete source nodes, but not the nodes that they link to."""
    return WriteOperation("sources/delete_sources", {"rows": [{"id": id_} for id_ in source_ids]})


def update_source_origins(graph: Graph, origins_by_id: Mapping[str, str | None]) -> None:
    """Set the origins of sources whose files have moved, in one transaction."""
    graph.commit_writes(
        WriteOperation("sources/set_source_origin", {"id": source_id, "origin": origin})
        for source_id, origin in origins_by_id.items()
    )
