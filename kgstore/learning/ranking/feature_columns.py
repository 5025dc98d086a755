"""The layout of a candidate triple's feature vector. Stored rankers depend on it.

The vector has three sections: the pair features, the side features of the tail query, and the
side features of the head query. It is the same whichever of the two queries proposed the triple.

A name that ends in `_TOP` is the first of `TOP_COUNT` columns, in descending order of value.
"""

TOP_COUNT = 3
LENGTH_COUNT = 4  # the last column by path length also covers longer paths

# Pair features.
PATH_CONFIDENCE_TOP = 0
BUCKET_CONFIDENCE_TOP = 3  # a rule's confidence among pairs with a similar number of paths
CONFIDENCE_BY_LENGTH = 6  # the maximum, in `LENGTH_COUNT` columns
PATH_COUNT_BY_LENGTH = 10  # `LENGTH_COUNT` columns
PATH_CONFIDENCE_SUM = 14
PATH_RULE_COUNT = 15
DIRECT_EDGE_COUNT = 16
COMMON_NEIGHBOR_COUNT = 17
RESOURCE_ALLOCATION = 18  # the sum of 1 / degree over the common neighbors
COSINE_SIMILARITY = 19
IS_SELF_LOOP = 20
PAIR_FEATURE_COUNT = 21

# Side features, of one query and its candidate answer. Indices are relative to the section.
CONSTANT_CONFIDENCE_TOP = 0
ANSWER_SIMILARITY_TOP = 3  # cosine similarity to the query's known answers
CONSTANT_PCA_CONFIDENCE_MAX = 6
CONSTANT_CONFIDENCE_SUM = 7
CONSTANT_RULE_COUNT = 8
ANSWER_SIMILARITY_MEAN = 9
PATH_PCA_CONFIDENCE_MAX = 10
PATH_PCA_CONFIDENCE_SUM = 11
ANSWER_COUNT = 12
INVERSE_ANSWER_COUNT = 13
ANCHOR_DEGREE = 14
COOCCURRENCE_MAX = 15  # of the relation, with the anchor's other relations
COOCCURRENCE_MIN = 16
EMBEDDING_SCORE = 17
MARGIN_OVER_KNOWN_ANSWERS = 18
MARGIN_OVER_MEAN_ANSWER = 19
HAS_KNOWN_ANSWERS = 20
RELATION_FAN_OUT = 21
RELATION_QUERY_COUNT = 22
WALK_HITS_TOP = 23  # the random-walk probability of a rule's paths, times its hits per walk
WALK_HITS_SUM = 26
WALK_CONFIDENCE_SUM = 27
SIDE_FEATURE_COUNT = 28

FEATURE_COUNT = PAIR_FEATURE_COUNT + 2 * SIDE_FEATURE_COUNT
SIDE_OFFSETS = (PAIR_FEATURE_COUNT, PAIR_FEATURE_COUNT + SIDE_FEATURE_COUNT)

WALK_COLUMNS = range(WALK_HITS_TOP, WALK_CONFIDENCE_SUM + 1)
CONSTANT_CONFIDENCE_COLUMNS = (
    *range(CONSTANT_CONFIDENCE_TOP, CONSTANT_CONFIDENCE_TOP + TOP_COUNT),
    CONSTANT_PCA_CONFIDENCE_MAX,
    CONSTANT_CONFIDENCE_SUM,
)
PATH_PCA_COLUMNS = (PATH_PCA_CONFIDENCE_MAX, PATH_PCA_CONFIDENCE_SUM)


def locate_side_columns(*side_columns: int) -> list[int]:
    """Return the absolute indices of side features: the tail query's, then the head query's."""
    return [offset + column for offset in SIDE_OFFSETS for column in side_columns]
