"""The text that `calibrate` shows for each feature. It is not stored, so it can be reworded."""

from kgstore.calibration import feature_keys

_LABELS = {
    feature_keys.INTERCEPT: "relation",
    feature_keys.OBJECT_INTERCEPT: "object",
    feature_keys.MARGINAL: "marginal",
    feature_keys.CONFIDENCE: "confidence",
    feature_keys.PLAUSIBILITY: "plausibility",
    feature_keys.AGREEING_SOURCE_COUNT: "number of agreeing sources",
    feature_keys.VIOLATES_SCHEMA_TYPE: "violates a type in the schema",
    feature_keys.IS_UNDECLARED_RELATION: "relation is not in the schema",
    feature_keys.ENTITY_IS_TYPE_NAME: "subject or object is a type name",
    feature_keys.AGREEING_PROMPT_COUNT: "number of agreeing prompts",
    feature_keys.EXACT_VALUE_MARGINAL: "marginal of the exact value",
    feature_keys.AGREEING_LLM_COUNT: "number of agreeing LLMs",
    feature_keys.EMPTY_REPLY_FRACTION: "fraction of replies with no answer",
    feature_keys.DISTINCT_ANSWER_COUNT: "number of distinct answers",
    feature_keys.ANSWERS_PER_REPLY: "answers per reply",
    feature_keys.MODE_MARGINAL: "marginal of the most frequent answer",
    feature_keys.IS_MODE: "is the most frequent answer",
    feature_keys.MEAN_REPLY_FACT_COUNT: "mean fact count of its replies",
    feature_keys.MEAN_REPLY_POSITION: "mean position in its replies",
    feature_keys.MEAN_REPLY_MARGINAL: "mean marginal in its replies",
    feature_keys.WIDE_TOLERANCE_MARGINAL: "marginal with a wider numeric tolerance",
    feature_keys.MEDIAN_DISTANCE: "distance from the median number",
    feature_keys.OBJECT_FACT_COUNT: "sampled facts with its object",
    feature_keys.SUBJECT_FACT_COUNT: "sampled facts with its subject",
    feature_keys.ENTITY_PAIR_FACT_COUNT: "sampled facts with its subject and object",
    feature_keys.OBJECT_WORD_COUNT: "object word count",
    feature_keys.ENTITY_NAMES_OVERLAP: "subject and object names overlap",
    feature_keys.OBJECT_IS_LIST: "object is a list",
    feature_keys.SUBJECT_IS_LOWERCASE: "subject is lowercase",
    feature_keys.OBJECT_IS_LOWERCASE: "object is lowercase",
    feature_keys.ENTITIES_IN_PASSAGE: "subject and object are in the passage",
    feature_keys.SUBJECT_IN_PASSAGE: "subject is in the passage",
    feature_keys.SUBJECT_WORDS_IN_PASSAGE: "fraction of subject words in the passage",
    feature_keys.OBJECT_IN_PASSAGE: "object is in the passage",
    feature_keys.OBJECT_WORDS_IN_PASSAGE: "fraction of object words in the passage",
    feature_keys.SUBJECT_PASSAGE_OFFSET: "subject offset in the passage",
    feature_keys.RELATION_WORDS_IN_PASSAGE: "fraction of relation words in the passage",
    feature_keys.PASSAGE_WORD_COUNT: "passage word count",
    feature_keys.RELATION_IN_PROMPT: "relation is in the prompt",
    feature_keys.GRAPH_SUPPORT: "graph: support",
    feature_keys.GRAPH_OBJECT_MARGIN: "graph: margin over other objects",
    feature_keys.GRAPH_SUBJECT_MARGIN: "graph: margin over other subjects",
    feature_keys.GRAPH_NEGATIVE_MARGIN: "graph: margin over negative samples",
    feature_keys.GRAPH_SUBJECT_EMBEDDING_SCORE: "graph: embedding score from the subject",
    feature_keys.GRAPH_SUBJECT_CONSTANT_RULE: "graph: best rule with the subject as a constant",
    feature_keys.GRAPH_SUBJECT_RELATION_DEGREE: "graph: subject degree in the relation",
    feature_keys.GRAPH_SUBJECT_DEGREE: "graph: subject degree",
    feature_keys.GRAPH_OBJECT_EMBEDDING_SCORE: "graph: embedding score from the object",
    feature_keys.GRAPH_OBJECT_CONSTANT_RULE: "graph: best rule with the object as a constant",
    feature_keys.GRAPH_OBJECT_RELATION_DEGREE: "graph: object degree in the relation",
    feature_keys.GRAPH_OBJECT_DEGREE: "graph: object degree",
    feature_keys.GRAPH_PATH_RULE: "graph: best path rule",
}
_PREFIX_LABELS = {
    feature_keys.SOURCE_PREFIX: "asserted by ",
    feature_keys.LLM_MARGINAL_PREFIX: "marginal by ",
}


def get_feature_label(key: str) -> str:
    """Return the display text of the feature with the stored `key`."""
    for prefix, label in _PREFIX_LABELS.items():
        if key.startswith(prefix):
            return label + key.removeprefix(prefix)
    return _LABELS[key]
