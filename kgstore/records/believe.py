"""Results of the believe commands."""

from dataclasses import field

from kgstore.records.base import record
from kgstore.records.common import FactChanges, Loaded, ReliabilityBin, Statement, Titled
from kgstore.records.load.sources import TableReport


@record
class Quality:
    """How well probabilities match the verdicts."""

    brier: float
    """The mean squared error."""
    calibration_error: float
    """The expected calibration error."""
    auc: float
    """The area under the ROC curve."""


@record
class Yield:
    """The fraction and precision of the facts that a probability threshold keeps."""

    cut_off: float
    share: float
    """The fraction of the facts that are at or above `cut_off`."""
    precision: float


@record
class Influence:
    """The effect of one feature of the context model."""

    feature: str
    effect: float
    """Its typical change to the log-odds; negative if it makes a fact less probable."""


@record
class CurveReport:
    """The calibration of one kind of score."""

    evidence: str
    """The score that was calibrated: `marginal` or `confidence`."""
    method: str
    verdicts: int
    """The number of verdicts that it was fitted on."""
    true: int
    """The number of those that are true."""
    before: Quality
    """The quality of the uncalibrated score."""
    after: Quality
    """Cross-validated by subject, as are `methods` and `reliability`."""
    methods: dict[str, Quality]
    """The quality of each method that was tried."""
    reliability: list[ReliabilityBin]
    yields: list[Yield]
    """The yield at each threshold; `yields_before` is that of the uncalibrated score."""
    yields_before: list[Yield]
    influences: list[Influence]
    """The features of the context model, if it was chosen."""


@record
class Calibrated:
    """The result of `calibrate`."""

    curves: list[CurveReport]
    skipped: list[str]
    """Why a kind of evidence that has verdicts got no curve."""
    facts: FactChanges
    hand_picked: list[str] = field(default_factory=list)
    """Sources whose verdicts were excluded as a biased sample."""
    uncovered: list[str] = field(default_factory=list)
    """LLMs and sources with too few verdicts, whose evidence gives no `p_true`."""


@record
class Suspect(Titled):
    """A fact that the audit finds likely to be an error."""

    plausibility: float
    """How well the rest of the graph supports it, from 0 to 1."""
    probability: float
    kind: str
    """`contradiction`, `wrong type`, `rules` or `unsupported`."""
    reason: str


@record
class Audited:
    """The result of `audit`."""

    audited: int
    """The number of facts that were checked."""
    unplaced: int
    """Facts with a name that the rest of the graph lacks; 0.5 unless they have a conflict."""
    suspects: list[Suspect]
    facts: FactChanges


@record
class UnderReview(Titled):
    """A fact or prediction that `review` has sampled."""

    passage: str | None
    """A passage that it was extracted from."""
    reason: str | None
    """Why it was predicted; None for a stored fact."""
    chance: float
    """The probability with which it was sampled."""


@record
class Reviewed:
    """The result of `review`."""

    drawn: list[UnderReview]
    """The facts that were sampled."""
    true: int
    """The number of true verdicts; `false` counts the others."""
    false: int
    source: str | None
    """Where the verdicts are stored."""
    output: str | None
    """The file that was written to be filled in."""


@record
class Labelled(Loaded):
    """The result of `label`. Counts cover the subjects and relations that it changed."""

    true: int
    """The number of facts with a true verdict; `false` counts those with a false one."""
    false: int
    waiting: int
    """The number of verdicts with no matching fact."""
    conflicts: list[Statement]
    """Facts left without a verdict, because their verdicts disagree."""
    tables: list[TableReport] = field(default_factory=list, kw_only=True)


@record
class Marginal(Statement):
    """A triple with the fraction of a prompt's samples that assert it."""

    probability: float


@record
class SampledGraph:
    """A distinct set of triples, with the fraction of the samples that equal it."""

    triples: list[tuple[str, str, str]]
    probability: float


@record
class EntropySplit:
    """Entropy in nats, with LLMs weighted equally: `within` them plus `between` them."""

    total: float
    within: float
    between: float


@record
class LlmEntropy:
    """The entropy, in nats, of one LLM's samples for a prompt."""

    llm: str | None
    samples: int
    entropy: float


@record
class Distribution:
    """The distribution of the graphs sampled for one prompt."""

    prompt: str
    samples: int
    """The number of usable replies."""
    outcomes: dict[str, int]
    """The number of replies with each outcome."""
    entropy: float
    """The entropy of the graphs, in nats."""
    graphs: list[SampledGraph]
    """The most likely first."""
    marginals: list[Marginal]
    most_likely: SampledGraph
    passage: str | None
    uncertainty: EntropySplit
    llms: list[LlmEntropy]
