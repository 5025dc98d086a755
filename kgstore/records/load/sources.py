"""Results of `import`, `merge`, `schema`, `attach` and `detach`."""

from dataclasses import field

from kgstore.records.base import record
from kgstore.records.common import FactChanges, Loaded, Statement


@record
class TableReport:
    """How one table's header and columns were interpreted."""

    file: str | None
    """None for rows in memory."""
    header: bool
    """Whether `first_row` was read as a header, rather than as data."""
    line: int
    """The line number of `first_row`."""
    first_row: list[str]
    """Empty for records and graph edges, whose keys serve as the header."""
    columns: dict[str, str]
    """The header of the column that was read for each role."""
    false_rows: int
    """The number of rows that were skipped because they are marked false or negated."""
    count_column: str | None
    """A weight column that was not read as confidences, because it holds counts."""


@record
class Imported(Loaded):
    """The result of `add`."""

    similar_names: list[list[str]]
    """Groups of distinct names that differ only by case or spacing."""
    ignored_columns: list[str]
    rivals: list[Statement]
    """Certain facts that give a single-valued relation several objects."""
    dropped: dict[str, int]
    """The number of facts of each relation that was skipped."""
    tables: list[TableReport] = field(default_factory=list, kw_only=True)


@record
class Merged(Loaded):
    """The result of `merge`."""

    kind: str
    """`entity` or `relation`."""
    keep: str
    others: list[str]
    """The names that became aliases of `keep`."""


@record
class Duplicate:
    """Two names that probably denote the same entity or relation."""

    kind: str
    """`entity` or `relation`."""
    keep: str
    """The name with more facts."""
    other: str
    score: float
    """A score for ordering the pairs; not a probability."""
    spelling: float
    """The string similarity of the names, from 0 to 1."""
    shared_facts: int
    """The number of facts that the two have in common."""
    keep_title: str | None
    other_title: str | None


@record
class RelationSchema:
    """What the schema declares about one relation."""

    description: str | None = None
    aliases: list[str] = field(default_factory=list)
    """Other names of the relation."""
    subject: list[str] = field(default_factory=list)
    """The types that a subject may have."""
    object: list[str] = field(default_factory=list)
    """The types that an object may have."""
    single_valued: bool = False
    """Whether a subject has at most one object."""
    symmetric: bool = False
    inverse: str | None = None
    """The relation that holds with the subject and object swapped."""
    tolerance: float | None = None
    """For a numeric relation, the relative error within which a number is correct."""


@record
class Declared:
    """The result of `schema`."""

    relations: dict[str, RelationSchema]
    toml: str
    """The schema as the text of a TOML file."""
    facts: FactChanges
    unused: list[str]
    """Relations that no file or reply has."""
    rivals: list[Statement]
    """Certain facts that give a single-valued relation several objects."""


@record
class Attached(Loaded):
    """The result of `attach`."""

    preset: str
    entities: int
    read: int
    """The number of distinct facts that were read."""
    relations: dict[str, int]
    """The number of facts of each relation."""
    skipped_nodes: dict[str, int]
    skipped_relationships: dict[str, int]
    joined_nodes: int
    """The number of nodes merged with another of the same key and labels."""
    unusable_weights: int
    """The number of confidences that were ignored, as not from 0 to 1."""
    written_back: int
    """Relationships whose annotations changed."""


@record
class Detached:
    """The result of `detach`."""

    sources: list[str]
    facts: FactChanges
    cleaned: int
    """Relationships whose annotations were removed."""
