"""The keys of the calibration features in a stored calibrator.

Never change a value: a feature whose key is not in the calibrator is skipped, which silently
changes `p_true`. The text that users see is in `feature_labels`.
"""

INTERCEPT = "level"
OBJECT_INTERCEPT = "object"
SOURCE_PREFIX = "the source "
LLM_MARGINAL_PREFIX = "marginal by "

MARGINAL = "marginal"
CONFIDENCE = "confidence"
PLAUSIBILITY = "plausibility"
AGREEING_SOURCE_COUNT = "sources that agree"
VIOLATES_SCHEMA_TYPE = "a type that the schema does not allow"
IS_UNDECLARED_RELATION = "a relation that the schema lacks"
ENTITY_IS_TYPE_NAME = "an end is the name of a type"
AGREEING_PROMPT_COUNT = "prompts that agree"
EXACT_VALUE_MARGINAL = "marginal of the exact value"
AGREEING_LLM_COUNT = "LLMs that agree"
EMPTY_REPLY_FRACTION = "replies with no answer"
DISTINCT_ANSWER_COUNT = "distinct answers"
ANSWERS_PER_REPLY = "answers in a reply"
MODE_MARGINAL = "marginal of the commonest answer"
IS_MODE = "it is the commonest answer"
MEAN_REPLY_FACT_COUNT = "facts in the replies that have it"
MEAN_REPLY_POSITION = "it comes late in its replies"
MEAN_REPLY_MARGINAL = "marginals in the replies that have it"
WIDE_TOLERANCE_MARGINAL = "marginal of roughly equal numbers"
MEDIAN_DISTANCE = "a number far from the median"
OBJECT_FACT_COUNT = "other facts with its object"
SUBJECT_FACT_COUNT = "other facts with its subject"
ENTITY_PAIR_FACT_COUNT = "other facts between its ends"
OBJECT_WORD_COUNT = "words in the object"
ENTITY_NAMES_OVERLAP = "one end contains the other"
OBJECT_IS_LIST = "the object is a list"
SUBJECT_IS_LOWERCASE = "the subject is in lower case"
OBJECT_IS_LOWERCASE = "the object is in lower case"
ENTITIES_IN_PASSAGE = "both ends are in the passage"
SUBJECT_IN_PASSAGE = "the subject is in the passage"
SUBJECT_WORDS_IN_PASSAGE = "words of the subject in the passage"
OBJECT_IN_PASSAGE = "the object is in the passage"
OBJECT_WORDS_IN_PASSAGE = "words of the object in the passage"
SUBJECT_PASSAGE_OFFSET = "the subject comes late in the passage"
RELATION_WORDS_IN_PASSAGE = "words of the relation in the passage"
PASSAGE_WORD_COUNT = "words in the passage"
RELATION_IN_PROMPT = "the relation is in the prompt"

GRAPH_SUPPORT = "graph: support"
GRAPH_OBJECT_MARGIN = "graph: support against other objects"
GRAPH_SUBJECT_MARGIN = "graph: support against other subjects"
GRAPH_NEGATIVE_MARGIN = "graph: support against forgeries"
GRAPH_SUBJECT_EMBEDDING_SCORE = "graph: vectors, from the subject"
GRAPH_SUBJECT_CONSTANT_RULE = "graph: best rule that names the subject"
GRAPH_SUBJECT_RELATION_DEGREE = "graph: facts of the subject with the relation"
GRAPH_SUBJECT_DEGREE = "graph: facts of the subject"
GRAPH_OBJECT_EMBEDDING_SCORE = "graph: vectors, from the object"
GRAPH_OBJECT_CONSTANT_RULE = "graph: best rule that names the object"
GRAPH_OBJECT_RELATION_DEGREE = "graph: facts of the object with the relation"
GRAPH_OBJECT_DEGREE = "graph: facts of the object"
GRAPH_PATH_RULE = "graph: best path rule"
SIGNALS = (
    GRAPH_SUPPORT,
    GRAPH_OBJECT_MARGIN,
    GRAPH_SUBJECT_MARGIN,
    GRAPH_NEGATIVE_MARGIN,
    GRAPH_SUBJECT_EMBEDDING_SCORE,
    GRAPH_SUBJECT_CONSTANT_RULE,
    GRAPH_SUBJECT_RELATION_DEGREE,
    GRAPH_SUBJECT_DEGREE,
    GRAPH_OBJECT_EMBEDDING_SCORE,
    GRAPH_OBJECT_CONSTANT_RULE,
    GRAPH_OBJECT_RELATION_DEGREE,
    GRAPH_OBJECT_DEGREE,
    GRAPH_PATH_RULE,
)
"""The scores that an audit stores for an uncertain fact after its plausibility, in stored order."""
