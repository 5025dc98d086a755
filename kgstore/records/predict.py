"""Results of the commands that train, use and evaluate a model."""

from kgstore.records.base import record
from kgstore.records.common import ReliabilityBin, Statement, Titled


@record
class Model:
    """A trained model."""

    name: str
    version: int
    active: bool
    stale: bool
    """Whether the evidence has changed since it was trained."""
    embedding: str
    dim: int
    created: str
    """The time of training, in ISO 8601 format."""
    entities: int
    relations: int
    facts: int
    """The number of training facts."""
    valid_facts: int
    test_facts: int
    rules: int
    missing_rate: float
    """The number of true facts that it assumes to be missing, per training fact."""
    valid_mrr: float | None
    """The mean reciprocal rank of the validation facts."""
    warm: bool
    """Whether training started from the previous model's vectors."""
    seconds: float
    """The duration of training."""
    types: int = 0
    """The number of types that it can assign."""
    skipped: bool = False
    """Whether `train` did nothing, because the model is up to date."""


@record
class Prediction(Titled):
    """A missing fact that answers one query."""

    probability: float
    """The probability that it is true."""
    share: float
    """The probability that it is the answer, given that one answer is missing."""


@record
class Inferred(Titled):
    """A missing fact that `infer` found."""

    probability: float
    reason: str
    model: str
    """The name of the model that predicted it."""


@record
class Scored(Statement):
    """A triple with its probability."""

    probability: float | None
    """None if a name is unknown."""
    basis: str
    """A stored fact's basis; else `verdict`, `schema`, `predicted` or `unknown`."""


@record
class Rule:
    """A rule, with its counts in the current graph."""

    relation: str | None
    """The relation that it concludes; None if it concludes a type."""
    type: str | None
    """The type that it concludes; None if it concludes a relation."""
    rule: str
    """The rule in the syntax of `rules --add`."""
    words: str
    """The rule in English."""
    cypher: str
    """A query with a row for each of `tries`, where `known` is true for the support."""
    confidence: float
    support: int
    """The number of its conclusions that are stored."""
    tries: int
    """The number of its conclusions."""
    exact: bool
    """False if it has too many paths to count exactly."""
    trusted: bool
    source: str | None
    """The source that adds or bans it; None for a learned rule."""


@record
class Classified:
    """A probable type of an entity."""

    entity: str
    type: str
    probability: float
    reason: str
    entity_title: str | None
    type_title: str | None


@record
class ClassEvaluation:
    """The result of `evaluate` on entity types."""

    entities: int
    r_at_1: float
    """The fraction of entities whose first predicted type is true."""
    r_at_5: float
    """The fraction of entities with a true type among the first five."""
    mrr: float
    without_facts: int
    """The number of entities skipped, because they are in no fact."""
    in_training: int
    """The number of entities that the classifier was trained on."""


@record
class Metrics:
    """Ranking metrics."""

    questions: int
    """The number of ranking queries."""
    mean_rank: float
    mrr: float
    """The mean reciprocal rank."""
    hits_at_1: float
    """The fraction of answers ranked first; likewise for the first 3 and 10."""
    hits_at_3: float
    hits_at_10: float


@record
class RelationMetrics(Metrics):
    """The ranking metrics of one relation."""

    relation: str


@record
class Evaluation(Metrics):
    """The result of `evaluate` on facts."""

    model: str
    facts: int
    unknown: int
    """The number of facts with a name unknown to the model; they rank at chance."""
    in_training: int
    """The number of facts that the model was trained on."""
    in_validation: int
    """The number of facts that the model was validated on."""
    mirrored: int
    """The number of other facts whose reverse, with the same relation, it was trained on."""
    chance_mrr: float
    """The expected MRR of a random ranking."""
    components: dict[str, Metrics]
    """The metrics of `fused`, `embeddings` and `rules`."""
    relations: list[RelationMetrics]
    untested_relations: list[str]
    reliability: list[ReliabilityBin]
    """The bins of the predictions above 0.1, which `calibration_error` summarizes."""
    calibration_error: float | None
