"""Computes the features from which a context model predicts whether a fact is true.

Stored calibrators depend on the definition and the scale of every feature.
"""

import math

from kgstore.calibration import feature_keys as keys
from kgstore.calibration.reply_statistics import ReplyStatistics, join_padded_words
from kgstore.evidence.fact_evidence import FactEvidence, SchemaContext
from kgstore.evidence.sample_sets import SampleSupport
from kgstore.evidence.source_records import AuditScores

type Features = dict[str, float]
"""Values by the keys in `feature_keys`."""

# All features have the same prior on their weights, so a larger scale regularizes a feature less.
_AUDIT_SCALE = 0.5
_FRACTION_SCALE = 2.0

_CONFIDENCE_SMOOTHING = 0.01
_PLAUSIBILITY_SMOOTHING = 1e-4
_MEAN_MARGINAL_SMOOTHING = 0.05
_WIDE_TOLERANCE_FACTOR = 4
_STEM_LENGTH = 4


def compute_features(score_kind: str, evidence: FactEvidence, context: SchemaContext) -> Features:
    """Return a fact's features. They ignore certain assertions, which can then serve as labels."""
    weighted_assertions = [
        (source, weight) for source, weight in evidence.assertions if weight is not None
    ]
    sources = {source for source, _ in weighted_assertions}
    sources.update(*(support.sources for support in evidence.sample_supports))
    features = {
        keys.AGREEING_SOURCE_COUNT: math.log(len(sources)),
        keys.VIOLATES_SCHEMA_TYPE: float(context.violates_type),
        keys.IS_UNDECLARED_RELATION: float(context.is_undeclared_relation),
        keys.ENTITY_IS_TYPE_NAME: float(context.has_type_as_entity),
    }
    if score_kind == keys.CONFIDENCE:
        confidence = max(weight for _, weight in weighted_assertions)
        features[keys.CONFIDENCE] = _compute_logit(confidence, _CONFIDENCE_SMOOTHING)
        features |= {f"{keys.SOURCE_PREFIX}{source}": 1.0 for source, _ in weighted_assertions}
    else:
        sample_sets = {support.sample_set for support in evidence.sample_supports}
        features[keys.AGREEING_PROMPT_COUNT] = math.log(len(sample_sets))
        strongest = max(
            evidence.sample_supports,
            key=lambda support: (support.smoothed_marginal, support.sample_set.min_prompt_id),
        )
        features |= _compute_reply_features(strongest)
        features |= _compute_text_features(strongest)
    if evidence.audit and evidence.audit.signals:
        features |= _compute_audit_features(evidence.audit)
    return features


def _compute_audit_features(scores: AuditScores) -> Features:
    logit = _compute_logit(scores.plausibility, _PLAUSIBILITY_SMOOTHING)
    features = {keys.PLAUSIBILITY: _AUDIT_SCALE * logit}
    for key, signal in zip(keys.SIGNALS, scores.signals, strict=True):
        features[key] = _AUDIT_SCALE * signal
    return features


def _compute_reply_features(support: SampleSupport) -> Features:
    """Describe how the replies to one prompt agree on the triple, and where they put it."""
    subject, relation, object_ = support.triple
    statistics = support.sample_set.get_statistics(ReplyStatistics)
    pooled, by_llm, mode_count, answering_count = statistics.get_answers(subject, relation)
    reply_count = pooled.reply_count
    match_count = pooled.count_matches(object_)
    wide_match_count = pooled.count_matches(object_, _WIDE_TOLERANCE_FACTOR)
    match_counts_by_llm = {llm: answers.count_matches(object_) for llm, answers in by_llm.items()}
    agreeing_llm_count = sum(1 for count in match_counts_by_llm.values() if count)
    log_position, log_triple_count, mean_marginal = (
        math.fsum(column) / len(column)
        for column in zip(*statistics.occurrences[support.triple], strict=True)
    )
    features = {
        keys.MARGINAL: _compute_count_logit(match_count, reply_count),
        keys.EXACT_VALUE_MARGINAL: _compute_count_logit(pooled.counts[object_], reply_count),
        keys.AGREEING_LLM_COUNT: agreeing_llm_count - 1.0,
        keys.EMPTY_REPLY_FRACTION: _FRACTION_SCALE * (1 - answering_count / reply_count),
        keys.DISTINCT_ANSWER_COUNT: math.log(len(pooled.counts)),
        keys.ANSWERS_PER_REPLY: math.log(pooled.counts.total() / answering_count),
        keys.MODE_MARGINAL: _compute_count_logit(mode_count, reply_count),
        keys.IS_MODE: float(match_count == mode_count),
        keys.MEAN_REPLY_FACT_COUNT: log_triple_count,
        keys.MEAN_REPLY_POSITION: log_position,
        keys.MEAN_REPLY_MARGINAL: _compute_logit(mean_marginal, _MEAN_MARGINAL_SMOOTHING),
        keys.WIDE_TOLERANCE_MARGINAL: _compute_count_logit(wide_match_count, reply_count),
        keys.MEDIAN_DISTANCE: _FRACTION_SCALE * pooled.compute_median_distance(object_),
        keys.OBJECT_FACT_COUNT: math.log(statistics.object_fact_counts[object_]),
        keys.SUBJECT_FACT_COUNT: math.log(statistics.subject_fact_counts[subject]),
        keys.ENTITY_PAIR_FACT_COUNT: math.log(statistics.pair_fact_counts[subject, object_]),
    }
    for llm, count in match_counts_by_llm.items():
        logit = _compute_count_logit(count, by_llm[llm].reply_count)
        features[f"{keys.LLM_MARGINAL_PREFIX}{llm}"] = logit
    return features


def _compute_text_features(support: SampleSupport) -> Features:
    """Describe the triple's surface forms, and their occurrence in the passage and the prompt."""
    statistics = support.sample_set.get_statistics(ReplyStatistics)
    subject_text, relation_text, object_text = statistics.surface_triples[support.triple]
    subject = join_padded_words([subject_text])
    relation = join_padded_words([relation_text])
    object_ = join_padded_words([object_text])
    features = {
        keys.OBJECT_WORD_COUNT: math.log(max(1, len(object_.split()))),
        keys.ENTITY_NAMES_OVERLAP: _encode_flag(subject in object_ or object_ in subject),
        keys.OBJECT_IS_LIST: _encode_flag(" and " in object_ or ", " in object_text),
        keys.SUBJECT_IS_LOWERCASE: _encode_flag(subject_text.islower()),
        keys.OBJECT_IS_LOWERCASE: _encode_flag(object_text.islower()),
    }
    if statistics.passage_words.strip():
        features |= _compute_passage_features(subject, relation, object_, statistics.passage_words)
    if statistics.prompt_words.strip():
        features[keys.RELATION_IN_PROMPT] = _encode_flag(relation in statistics.prompt_words)
    return features


def _compute_passage_features(subject: str, relation: str, object_: str, passage: str) -> Features:
    """Describe where a triple occurs in its passage. All are results of `join_padded_words`."""
    subject_matches = [f" {word} " in passage for word in subject.split()]
    object_matches = [f" {word} " in passage for word in object_.split()]
    stem_matches = [
        f" {word[:_STEM_LENGTH]}" in passage
        for word in relation.split()
        if len(word) >= _STEM_LENGTH
    ]
    subject_offset = max(0, passage.find(subject))
    return {
        keys.ENTITIES_IN_PASSAGE: _encode_flag(subject in passage and object_ in passage),
        keys.SUBJECT_IN_PASSAGE: _encode_flag(subject in passage),
        keys.SUBJECT_WORDS_IN_PASSAGE: _encode_true_fraction(subject_matches),
        keys.OBJECT_IN_PASSAGE: _encode_flag(object_ in passage),
        keys.OBJECT_WORDS_IN_PASSAGE: _encode_true_fraction(object_matches),
        keys.SUBJECT_PASSAGE_OFFSET: _FRACTION_SCALE * subject_offset / len(passage),
        keys.RELATION_WORDS_IN_PASSAGE: _encode_true_fraction(stem_matches),
        keys.PASSAGE_WORD_COUNT: math.log(passage.count(" ")),
    }


def _encode_flag(is_set: bool) -> float:
    return _FRACTION_SCALE if is_set else 0.0


def _encode_true_fraction(flags: list[bool]) -> float:
    return _FRACTION_SCALE * flags.count(True) / max(1, len(flags))


def _compute_logit(probability: float, smoothing: float) -> float:
    return math.log((probability + smoothing) / (1 - probability + smoothing))


def _compute_count_logit(count: int, total: int) -> float:
    """Return the log-odds of `count` in `total`, with the Jeffreys prior."""
    return math.log((count + 0.5) / (total - count + 0.5))
