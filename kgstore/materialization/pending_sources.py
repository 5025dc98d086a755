"""Evidence that is to become a source: which inputs it covers, and its identity."""

import secrets
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from kgstore.errors import InputError
from kgstore.evidence.source_evidence import SourceEvidence
from kgstore.formats.file_evidence import FileEvidence
from kgstore.formats.inputs import Input, normalize_inputs
from kgstore.materialization.source_names import format_origin
from kgstore.resolution.names import clean_name
from kgstore.storage.graph.sources import SourceState, StoredSource


class PendingSource(NamedTuple):
    """Evidence that has been read and checked, and is to become one source."""

    kind: str
    origin: str | None
    evidence: SourceEvidence
    name: str | None


def read_pending_sources(
    inputs: Mapping[str, Iterable[Input | None]],
    source: str | None,
    read: Callable[[str, Path | list[Any], SourceEvidence], None],
    *,
    sheet: str | None = None,
) -> list[PendingSource]:
    """Read each input as one source, or all inputs as the single source named `source`.

    Args:
        sheet: The user's `sheet` argument, or None. It applies to the
            workbooks of the first kind in `inputs`, and is ignored for other files.
    """
    parts = [
        (kind, input_)
        for kind, inputs_of_kind in inputs.items()
        for input_ in normalize_inputs(inputs_of_kind)
    ]
    if not parts:
        raise InputError("there is nothing to load; pass at least one file")
    name = None if source is None else clean_name(source, "source's name")
    pending_sources = []
    for group in [[part] for part in parts] if source is None else [parts]:
        evidence = FileEvidence()
        for kind, input_ in group:
            read(kind, input_, evidence)
            if isinstance(input_, Path):
                evidence.record_workbook(input_, sheet if kind == next(iter(inputs)) else None)
        pending_sources.append(
            PendingSource(
                group[0][0], format_origin([input_ for _, input_ in group]), evidence, name
            )
        )
    return pending_sources


def describe_source(pending_source: PendingSource, digest: str) -> StoredSource:
    """Return a staged source for `pending_source`, named after its content if it has no name."""
    kind, origin, evidence, name = pending_source
    return StoredSource(
        id=secrets.token_hex(8),
        name=name or f"{kind}-{digest[:12]}",
        kind=str(kind),
        origin=origin,
        records=evidence.record_count,
        digest=digest,
        uncertain=evidence.is_uncertain,
        state=SourceState.STAGED,
    )
