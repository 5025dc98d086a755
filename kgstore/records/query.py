"""Results of the query commands."""

from kgstore.records.base import record
from kgstore.records.common import Statement, Titled
from kgstore.records.predict import Rule


@record
class Entity:
    """An entity that `find` matched."""

    name: str
    title: str | None
    types: list[str]


@record
class Completion(Statement):
    """A stored fact that completes a prefix."""

    probability: float
    share: float
    """Its probability as a fraction of the total over the prefix's facts."""
    basis: str
    """The origin of `probability`: `verdict`, `certain`, `calibrated` or `raw`."""
    marginal: float | None
    """The fraction of the sampled replies that assert it."""
    p_true: float | None
    """Its calibrated probability; None if no calibrator covers it."""
    sources: list[str]
    subject_title: str | None
    relation_title: str | None
    object_title: str | None


@record
class FiredRule(Rule):
    """A rule that concludes an explained triple."""

    facts: list[Titled]
    """The facts that satisfy its body."""


@record
class Assertion:
    """One source's assertion of a triple."""

    source: str
    confidence: float | None
    """None if the source gave it as certain."""


@record
class Reply:
    """The text of an LLM's reply."""

    source: str
    llm: str | None
    text: str


@record
class PromptEvidence:
    """The replies to one prompt that assert a triple."""

    prompt: str
    id: str
    passage: str | None
    samples: int
    """The number of usable replies to the prompt."""
    replies: list[Reply]
    """The replies that assert the triple."""


@record
class Explanation(Titled):
    """The evidence for a triple, stored or not."""

    probability: float | None
    basis: str
    """The origin of `probability`, as in `Scored`."""
    stored: bool
    """Whether the triple is a stored fact."""
    verdict: bool | None
    reason: str | None
    sources: list[str]
    assertions: list[Assertion]
    prompts: list[PromptEvidence]
    rules: list[FiredRule]
    plausibility: float | None
    """The last audit's score, from 0 to 1."""


@record
class DrawnEdge(Titled):
    """An edge of a drawing."""

    probability: float
    predicted: bool
    """Whether it is a prediction rather than a stored fact."""


@record
class Drawn:
    """The result of `draw`."""

    file: str
    edges: int
    left_out: int
    """The number of edges omitted because of `top`."""
