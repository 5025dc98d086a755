"""The stored summary of the last audit. Its scores are in the evidence records."""

import hashlib
from typing import NamedTuple

import orjson

from kgstore.evidence.serialization import to_json
from kgstore.resolution.names import Triple
from kgstore.storage.graph.base import Graph
from kgstore.storage.graph.sources import (
    STATES_AFTER_CHANGE,
    SourceKind,
    list_current_declarations,
    list_sources,
)
from kgstore.stored_keys import StoredKeys

_UNAUDITED_KINDS = (SourceKind.AUDIT, SourceKind.VERDICTS, SourceKind.REVIEW, SourceKind.RULE)
_DIGEST_LENGTH = 32


class LastAudit(NamedTuple):
    """The content of the audit source."""

    evidence_digest: str | None
    """The result of `compute_evidence_digest` at the audit; None if there has been no audit."""
    suspects: list[Triple]
    """The suspects that it reported, in order."""

    @classmethod
    def from_json(cls, text: str) -> LastAudit:
        audit = _LAST_AUDIT_KEYS.decode(orjson.loads(text))
        suspects = [(subject, relation, object_) for subject, relation, object_ in audit.suspects]
        return audit._replace(suspects=suspects)

    def to_json(self) -> str:
        return to_json(_LAST_AUDIT_KEYS.encode(self))


_LAST_AUDIT_KEYS = StoredKeys(LastAudit, "evidence", "suspects")


def read_last_audit(graph: Graph) -> LastAudit:
    """Return the summary of the last audit, or an empty one if there has been none."""
    declarations = list_current_declarations(graph, SourceKind.AUDIT)
    return LastAudit.from_json(declarations[0].content) if declarations else LastAudit(None, [])


def compute_evidence_digest(graph: Graph) -> str:
    """Hash the sources that an audit reads. If the digest changes, the last audit is stale."""
    sources = list_sources(graph, STATES_AFTER_CHANGE)
    digests = sorted(source.digest for source in sources if source.kind not in _UNAUDITED_KINDS)
    return hashlib.sha256("".join(digests).encode()).hexdigest()[:_DIGEST_LENGTH]
