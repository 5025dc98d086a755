"""The state that the readers of all formats share during one command."""

from kgstore.evidence.source_evidence import SourceEvidence
from kgstore.evidence.source_records import Weight
from kgstore.formats.tables.facts import read_facts
from kgstore.formats.tables.table import Table


class FactCollector:
    """Adds tables to `SourceEvidence`, and collects what the command reports about its inputs."""

    def __init__(self, confidence: Weight, *, keep_false: bool = False) -> None:
        self.confidence = confidence
        """The weight of facts that have none. With None, they are certain."""
        self._keep_false = keep_false
        self.tables: list[Table] = []
        self.oversized_term_errors: dict[str, str] = {}
        """By relation: the error message about an RDF term that is too long to store."""
        self.ignored_annotations: set[str] = set()
        """Properties of RDF annotations that are neither a confidence nor a negation."""
        self.allowed_empty: list[SourceEvidence] = []
        """Evidence that is valid without facts: from RDF, or from rows that are all false."""

    def read_table(self, table: Table, evidence: SourceEvidence) -> None:
        """Add the facts of `table` to `evidence`. With `keep_false`, a false row has weight 0."""
        evidence.add_facts(read_facts(table, self.confidence, keep_false=self._keep_false))
        self.tables.append(table)
        if table.false_row_count:
            self.allowed_empty.append(evidence)
