"""What the methods of a `Store` return. `--json` prints the same fields."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, TypeVar, dataclass_transform

from kgstore.records.rendering import as_html as as_html
from kgstore.records.rendering import as_plain as as_plain

Record = TypeVar("Record")
_ROWS_IN_A_NOTEBOOK = 200


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def record(cls: type[Record]) -> type[Record]:
    cls._repr_html_ = lambda self: as_html([self])  # type: ignore[attr-defined]
    return dataclass(frozen=True)(cls)


class Rows(list[Record]):
    """A list that a notebook shows as a table."""

    def _repr_html_(self) -> str:
        more = len(self) - _ROWS_IN_A_NOTEBOOK
        table = as_html(self[:_ROWS_IN_A_NOTEBOOK])
        return f"{table}<p>and {more:,} more</p>" if more > 0 else table


@record
class Source:
    name: str
    kind: str
    records: int
    origin: str | None


@record
class FactChanges:
    added: int = 0
    updated: int = 0
    removed: int = 0


@record
class LoadedSource(Source):
    change: str
    """`added`, `replaced` or `unchanged`."""


@record
class Loaded:
    sources: list[LoadedSource]
    facts: FactChanges
    uncovered: list[str] = field(default_factory=list, kw_only=True)
    """LLMs and sources that the calibrator does not cover, so that their evidence stays raw."""


@record
class Imported(Loaded):
    similar_names: list[list[str]]
    """Names kept apart although they differ only by case or spacing."""
    ignored_columns: list[str]
    rivals: list[Statement]
    """Certain facts that give a single-valued relation several objects."""
    dropped: dict[str, int]
    """Relations that were left out, each with its count of facts."""


@record
class UnusableReply:
    place: str
    outcome: str


@record
class Replayed(Loaded):
    prompts: int
    replies: int
    outcomes: dict[str, int]
    unusable: list[UnusableReply]


@record
class FailedPrompt:
    place: str
    llm: str
    error: str


@record
class Sampled(Loaded):
    """`sources` are those that changed. In a dry run the requests and tokens are estimates."""

    documents: int
    prompts: int
    reused: int
    """Stored replies that were not asked for again."""
    skipped: list[str]
    """Files that are neither text nor Markdown."""
    forgotten: list[str]
    vanished: list[str]
    """Documents that have gone from the given folders and files, and are still stored."""
    dry_run: bool = False
    replies: int = 0
    missing: int = 0
    """Replies that another run would ask for."""
    requests: int = 0
    prompt_tokens: int = 0
    reply_tokens: int = 0
    over_budget: bool = False
    outcomes: dict[str, int] = field(default_factory=dict)
    unusable: list[UnusableReply] = field(default_factory=list)
    failures: list[FailedPrompt] = field(default_factory=list)


@record
class Merged(Loaded):
    kind: str
    keep: str
    others: list[str]


@record
class Duplicate:
    kind: str
    keep: str
    """The one with more facts."""
    other: str
    score: float
    """For ordering; it is no probability."""
    spelling: float
    shared_facts: int
    keep_title: str | None
    other_title: str | None


@record
class RelationSchema:
    description: str | None = None
    aliases: list[str] = field(default_factory=list)
    subject: list[str] = field(default_factory=list)
    """The types that a subject may have; so too `object`."""
    object: list[str] = field(default_factory=list)
    single_valued: bool = False
    symmetric: bool = False
    inverse: str | None = None
    tolerance: float | None = None
    """Set if it is numeric: the share of the true value by which a number may be off."""


@record
class Statement:
    subject: str
    relation: str
    object: str


@record
class Declared:
    relations: dict[str, RelationSchema]
    toml: str
    facts: FactChanges
    unused: list[str]
    """Relations that no file or reply has."""
    rivals: list[Statement]
    """Certain facts that give a single-valued relation several objects."""


@record
class Labelled(Loaded):
    """The counts cover the subjects and relations that the change touched."""

    true: int
    false: int
    waiting: int
    """Verdicts on triples that no source asserts yet."""
    conflicts: list[Statement]


@record
class Forgotten:
    source: Source
    facts: FactChanges


@record
class Entity:
    name: str
    title: str | None
    types: list[str]


@record
class Completion(Statement):
    probability: float
    share: float
    basis: str
    marginal: float | None
    p_true: float | None
    sources: list[str]
    subject_title: str | None
    relation_title: str | None
    object_title: str | None


@record
class Marginal(Statement):
    probability: float


@record
class SampledGraph:
    triples: list[tuple[str, str, str]]
    probability: float


@record
class EntropySplit:
    """In nats, with each LLM weighing the same: `total` is `within` them and `between` them."""

    total: float
    within: float
    between: float


@record
class LlmEntropy:
    llm: str | None
    samples: int
    entropy: float


@record
class Distribution:
    prompt: str
    samples: int
    """Usable replies."""
    outcomes: dict[str, int]
    entropy: float
    graphs: list[SampledGraph]
    """The most likely first."""
    marginals: list[Marginal]
    most_likely: SampledGraph
    passage: str | None
    uncertainty: EntropySplit
    llms: list[LlmEntropy]


@record
class Quality:
    brier: float
    calibration_error: float
    auc: float


@record
class ReliabilityBin:
    lower: float
    upper: float
    count: int
    predicted: float
    observed: float


@record
class Yield:
    cut_off: float
    share: float
    """Of the facts, those at or above the cut-off."""
    precision: float


@record
class Influence:
    feature: str
    effect: float
    """How far it usually moves the log-odds; below 0 if more of it makes a fact less likely."""


@record
class CurveReport:
    evidence: str
    """The score that was calibrated: `marginal` or `confidence`."""
    method: str
    verdicts: int
    true: int
    before: Quality
    after: Quality
    """Cross-validated by subject, as are `methods` and `reliability`."""
    methods: dict[str, Quality]
    reliability: list[ReliabilityBin]
    yields: list[Yield]
    yields_before: list[Yield]
    influences: list[Influence]
    """Of the context model, if it was chosen."""


@record
class Calibrated:
    curves: list[CurveReport]
    skipped: list[str]
    """Why a kind of evidence that has verdicts got no curve."""
    facts: FactChanges
    hand_picked: list[str] = field(default_factory=list)
    """Sources whose verdicts were not learned from."""
    uncovered: list[str] = field(default_factory=list)
    """LLMs and sources with too few verdicts, whose evidence gives no `p_true`."""


@record
class Titled(Statement):
    subject_title: str | None
    relation_title: str | None
    object_title: str | None


@record
class Suspect(Titled):
    plausibility: float
    probability: float
    kind: str
    """`contradiction`, `wrong type`, `rules` or `unsupported`."""
    reason: str


@record
class Audited:
    audited: int
    unplaced: int
    """Facts with a name that the rest of the graph lacks. Only a rival can move them off 0.5."""
    suspects: list[Suspect]
    facts: FactChanges


@record
class UnderReview(Titled):
    passage: str | None
    reason: str | None
    """Of a prediction."""
    chance: float


@record
class Reviewed:
    drawn: list[UnderReview]
    true: int
    false: int
    source: str | None
    """Where the verdicts are stored."""
    output: str | None


@record
class Exported:
    file: str
    facts: int
    left_out: int
    threshold: float | None
    precision: float | None = None
    """What is promised, with 95% confidence, of the uncertain facts above the cut-off."""
    observed: float | None = None
    verdicts: int | None = None
    """How many verdicts that rests on."""


@record
class Model:
    name: str
    version: int
    active: bool
    stale: bool
    embedding: str
    dim: int
    created: str
    entities: int
    relations: int
    facts: int
    """How many its vectors and rules were learned from."""
    valid_facts: int
    test_facts: int
    rules: int
    missing_rate: float
    """The facts that its probabilities take to be missing, as a share of `facts`."""
    valid_mrr: float | None
    warm: bool
    """Whether it went on from the vectors of the model before."""
    seconds: float
    types: int = 0
    """How many it can classify entities into."""
    skipped: bool = False
    """Whether `train` left it as it was, since it is not stale."""


@record
class Prediction(Titled):
    probability: float
    share: float


@record
class Inferred(Titled):
    probability: float
    reason: str
    model: str


@record
class Scored(Statement):
    probability: float | None
    basis: str
    """A stored fact's own; `verdict`; `schema`; `predicted`; or `unknown`, if a name is."""


@record
class Rule:
    relation: str | None
    type: str | None
    """A rule concludes a relation or a type."""
    rule: str
    words: str
    cypher: str
    """It gives a row for each try, in which `known` is true for the support."""
    confidence: float
    support: int
    tries: int
    exact: bool
    """False if its paths were too many to follow them all."""
    trusted: bool
    source: str | None
    """Of a rule that a user added or banned."""


@record
class Classified:
    entity: str
    type: str
    probability: float
    reason: str
    entity_title: str | None
    type_title: str | None


@record
class ClassEvaluation:
    entities: int
    r_at_1: float
    r_at_5: float
    mrr: float
    without_facts: int
    """Entities that were left out, since no fact has them."""
    in_training: int


@record
class FiredRule(Rule):
    facts: list[Titled]


@record
class Assertion:
    source: str
    confidence: float | None
    """None if the source gave it as certain."""


@record
class Reply:
    source: str
    llm: str | None
    text: str


@record
class PromptEvidence:
    prompt: str
    id: str
    passage: str | None
    samples: int
    replies: list[Reply]
    """Those of the samples that assert the triple."""


@record
class Explanation(Titled):
    probability: float | None
    basis: str
    stored: bool
    verdict: bool | None
    reason: str | None
    sources: list[str]
    assertions: list[Assertion]
    prompts: list[PromptEvidence]
    rules: list[FiredRule]
    plausibility: float | None


@record
class Metrics:
    questions: int
    mean_rank: float
    mrr: float
    hits_at_1: float
    hits_at_3: float
    hits_at_10: float


@record
class RelationMetrics(Metrics):
    relation: str


@record
class Evaluation(Metrics):
    model: str
    facts: int
    unknown: int
    """Facts with a name that the model cannot place; they rank at chance."""
    in_training: int
    in_validation: int
    mirrored: int
    """Facts outside training whose reverse, under the same relation, is inside."""
    chance_mrr: float
    components: dict[str, Metrics]
    relations: list[RelationMetrics]
    untested_relations: list[str]
    reliability: list[ReliabilityBin]
    """Of the predictions above 0.1, as is `calibration_error`."""
    calibration_error: float | None


@record
class CalibratorStatus:
    methods: dict[str, str]
    stale: bool


@record
class Status:
    graph: str
    sql: str
    format: int
    """0 if the store has not been made yet."""
    revision: int = 0
    entities: int = 0
    facts: int = 0
    sources: int = 0
    pending: bool = False
    """A change is under way or was interrupted. The next command that writes finishes it."""
    calibrator: CalibratorStatus | None = None
    model: Model | None = None
    audit_stale: bool | None = None
    """None if there has been no audit."""


@record
class Migrated:
    graph_before: int
    graph: int
    sql_before: int
    sql: int


@record
class Demo:
    imported: Imported
    replayed: Replayed
    audited: Audited
    calibrated: Calibrated
    completion: list[Completion]
    query: str
    answers: list[dict[str, Any]]
    model: Model
    predictions: list[Prediction]


@record
class Attached(Loaded):
    preset: str
    entities: int
    read: int
    """Distinct facts."""
    relations: dict[str, int]
    skipped_nodes: dict[str, int]
    skipped_relationships: dict[str, int]
    joined_nodes: int
    """Nodes that became one entity with another, since they have its key and labels."""
    unusable_weights: int
    written_back: int
    """Relationships whose annotations changed."""


@record
class Detached:
    sources: list[str]
    facts: FactChanges
    cleaned: int
    """Relationships whose annotations were removed."""


@record
class BackedUp:
    file: str
    sources: int
    models: int


@record
class DrawnEdge(Titled):
    probability: float
    predicted: bool


@record
class Drawn:
    file: str
    edges: int
    left_out: int
