"""The kernels that compute the graph features of candidate triples; see `feature_columns`."""

import numpy as np

from kgstore.arrays import Bools, Floats, Ints
from kgstore.kernels import compile_kernel, to_int64
from kgstore.learning.graph.adjacency import get_edge_range, is_hub
from kgstore.learning.graph.walk import enumerate_paths, merge_parallel_paths
from kgstore.learning.ranking import feature_columns as columns
from kgstore.learning.ranking.base_model import GraphStatistics
from kgstore.learning.ranking.feature_index import FeatureIndex, FeatureScratch
from kgstore.learning.rules.paths import PathIndex, get_multiplicity_bucket, select_rules
from kgstore.learning.rules.syntax import SMOOTHING_TRIES

_MAX_COMPARED_ANSWERS = 96


@compile_kernel
def fill_graph_features(
    index: FeatureIndex,
    anchors: Ints,
    relations: Ints,
    candidates: Ints,
    scratch: FeatureScratch,
    features: Floats,
) -> None:
    """Fill `features`, zeros of shape (queries, candidates, features), except for padding.

    `candidates` has shape (queries, candidates). Each row is distinct entities, or -1 for padding.
    """
    graph, path_index, paths = index.graph, index.path_index, scratch.paths
    node_states, node_rules = scratch.node_states, scratch.node_rules
    is_candidate, entity_slots = scratch.is_marked, scratch.entity_slots
    edge_counts, cooccurrences = scratch.anchor_edge_counts, scratch.cooccurrences
    anchor_queries, candidate_queries = scratch.answered_queries[0], scratch.answered_queries[1]
    relation_count = graph.directed_count // 2
    for row in range(len(anchors)):
        anchor, relation, query_features = to_int64(anchors[row]), relations[row], features[row]
        side = relation // relation_count
        inverse = (relation + relation_count) % graph.directed_count
        query_offset = columns.PAIR_FEATURE_COUNT + side * columns.SIDE_FEATURE_COUNT
        inverse_offset = columns.PAIR_FEATURE_COUNT + (1 - side) * columns.SIDE_FEATURE_COUNT
        if row == 0 or relation != relations[row - 1]:
            select_rules(path_index, relation, node_states, node_rules)
            _load_cooccurrences(index.statistics, relation, cooccurrences[0])
            _load_cooccurrences(index.statistics, inverse, cooccurrences[1])

        _toggle_answered_queries(index, anchor, anchor_queries)
        edge_start, edge_stop = get_edge_range(graph, anchor)
        for edge in range(edge_start, edge_stop):
            edge_counts[graph.target[edge]] += 1
        for slot in range(candidates.shape[1]):
            candidate = to_int64(candidates[row, slot])
            if candidate < 0:
                continue
            is_candidate[candidate], entity_slots[candidate] = True, slot
            query_side = query_features[slot][query_offset:]
            inverse_side = query_features[slot][inverse_offset:]
            _toggle_answered_queries(index, candidate, candidate_queries)
            _fill_side_features(
                index, anchor, relation, candidate, candidate_queries, cooccurrences[0], query_side
            )
            _fill_side_features(
                index, candidate, inverse, anchor, anchor_queries, cooccurrences[1], inverse_side
            )
            _toggle_answered_queries(index, candidate, candidate_queries)
            _fill_pair_features(index, anchor, candidate, edge_counts, query_features[slot])
        for edge in range(edge_start, edge_stop):
            edge_counts[graph.target[edge]] = 0
        _toggle_answered_queries(index, anchor, anchor_queries)

        path_count = enumerate_paths(
            graph, path_index.trie, node_states, to_int64(0), anchor, is_candidate, paths
        )
        merge_parallel_paths(paths, path_count, is_candidate)
        for path in range(1, path_count):
            rule = node_rules[paths.body[path]]
            if paths.multiplicity[path] and rule >= 0:
                length_index = min(paths.length[path], columns.LENGTH_COUNT) - 1
                output = query_features[entity_slots[paths.end[path]]]
                _add_path_features(path_index, rule, length_index, paths.multiplicity[path], output)
                _add_walk_features(path_index, rule, side, paths.probabilities[path], output)
        for candidate in candidates[row]:
            is_candidate[candidate] = False


@compile_kernel
def _toggle_answered_queries(index: FeatureIndex, entity: int, is_answered: Bools) -> None:
    """Set, or clear, the training queries that `entity` answers. Skip a hub, as mining did."""
    if is_hub(index.graph, entity):
        return
    edge_start, edge_stop = get_edge_range(index.graph, entity)
    reverse_query, training_query = index.graph.reverse_query, index.training_query
    for edge in range(edge_start, edge_stop):
        is_answered[training_query[reverse_query[edge]]] ^= True


@compile_kernel
def _load_cooccurrences(statistics: GraphStatistics, relation: int, output: Floats) -> None:
    """Expand the row of `relation` in the sparse co-occurrence matrix."""
    for other_relation in range(len(output)):
        output[other_relation] = 0
    offsets = statistics.cooccurrence_offsets
    for entry in range(offsets[relation], offsets[relation + 1]):
        other_relation = statistics.cooccurring_relations[entry]
        output[other_relation] = statistics.cooccurrence_probabilities[entry]


@compile_kernel
def _insert_top_value(top_values: Floats, value: float) -> None:
    """Insert `value` among the first three elements, which are in descending order."""
    if value > top_values[2]:
        top_values[2] = min(value, top_values[1])
        top_values[1] = max(top_values[1], min(value, top_values[0]))
        top_values[0] = max(value, top_values[0])


@compile_kernel
def _compute_cosine(unit_vectors: Floats, left: int, right: int) -> float:
    total = np.float32(0)
    for k in range(unit_vectors.shape[1]):
        total += unit_vectors[left, k] * unit_vectors[right, k]
    return np.float64(total)


@compile_kernel
def _fill_side_features(
    index: FeatureIndex,
    anchor: int,
    relation: int,
    candidate: int,
    answered_queries: Bools,
    cooccurrences: Floats,
    output: Floats,
) -> None:
    """Describe `candidate`, which answers `answered_queries`, as an answer to one query."""
    graph, rules = index.graph, index.constant_rules
    inverse = (relation + graph.directed_count // 2) % graph.directed_count
    query, max_cooccurrence, min_cooccurrence = -1, 0.0, 1.0
    for anchor_query in range(graph.query_offsets[anchor], graph.query_offsets[anchor + 1]):
        other_relation = graph.relation[anchor_query]
        if other_relation == relation:
            query = anchor_query
            continue
        max_cooccurrence = max(max_cooccurrence, cooccurrences[other_relation])
        min_cooccurrence = min(min_cooccurrence, cooccurrences[other_relation])
        if other_relation == inverse:
            output[columns.INVERSE_ANSWER_COUNT] = (
                graph.edge_offsets[anchor_query + 1] - graph.edge_offsets[anchor_query]
            )
    edge_start, edge_stop = get_edge_range(graph, anchor)
    output[columns.ANCHOR_DEGREE] = edge_stop - edge_start
    output[columns.COOCCURRENCE_MAX] = max_cooccurrence
    output[columns.COOCCURRENCE_MIN] = min(min_cooccurrence, max_cooccurrence)
    if query < 0:
        return

    first_answer = graph.edge_offsets[query]
    answer_count = graph.edge_offsets[query + 1] - first_answer
    output[columns.ANSWER_COUNT] = answer_count
    sample_size = min(answer_count, _MAX_COMPARED_ANSWERS)
    for sample in range(sample_size):
        answer = to_int64(graph.target[first_answer + sample * answer_count // sample_size])
        similarity = _compute_cosine(index.unit_vectors, candidate, answer)
        _insert_top_value(output[columns.ANSWER_SIMILARITY_TOP :], similarity)
        output[columns.ANSWER_SIMILARITY_MEAN] += similarity / sample_size

    head = index.training_query[query]
    if head < 0:
        return
    output[columns.HAS_KNOWN_ANSWERS] = 1
    # The featurizer adds the candidate's embedding score.
    output[columns.MARGIN_OVER_KNOWN_ANSWERS] = -index.statistics.known_answer_scores[head]
    bodies = rules.body
    for rule in range(rules.rule_offsets[head], rules.rule_offsets[head + 1]):
        if answered_queries[bodies[rule]]:
            confidence = rules.hits[rule] / (rules.query_size[bodies[rule]] + SMOOTHING_TRIES)
            _insert_top_value(output[columns.CONSTANT_CONFIDENCE_TOP :], confidence)
            pca_confidence = rules.hits[rule] / (rules.pca_tries[rule] + SMOOTHING_TRIES)
            output[columns.CONSTANT_PCA_CONFIDENCE_MAX] = max(
                output[columns.CONSTANT_PCA_CONFIDENCE_MAX], pca_confidence
            )
            output[columns.CONSTANT_CONFIDENCE_SUM] += confidence
            output[columns.CONSTANT_RULE_COUNT] += 1


@compile_kernel
def _fill_pair_features(
    index: FeatureIndex, anchor: int, candidate: int, edge_counts: Ints, output: Floats
) -> None:
    """Describe the pair's neighborhood. `edge_counts` has the anchor's edges to each entity."""
    graph = index.graph
    output[columns.DIRECT_EDGE_COUNT] = edge_counts[candidate]
    output[columns.IS_SELF_LOOP] = anchor == candidate
    output[columns.COSINE_SIMILARITY] = _compute_cosine(index.unit_vectors, anchor, candidate)
    if is_hub(graph, anchor) or is_hub(graph, candidate):
        return
    edge_start, edge_stop = get_edge_range(graph, candidate)
    resource_allocation = 0.0
    for neighbor in graph.target[edge_start:edge_stop]:
        if edge_counts[neighbor] and graph.is_traversable[neighbor]:
            neighbor_start, neighbor_stop = get_edge_range(graph, to_int64(neighbor))
            output[columns.COMMON_NEIGHBOR_COUNT] += edge_counts[neighbor]
            resource_allocation += edge_counts[neighbor] / (neighbor_stop - neighbor_start)
    output[columns.RESOURCE_ALLOCATION] = resource_allocation


@compile_kernel
def _add_path_features(
    index: PathIndex, rule: int, length_index: int, multiplicity: int, output: Floats
) -> None:
    """Add the confidences of a rule whose body joins the pair by `multiplicity` paths."""
    confidence = np.float64(index.confidence[rule])
    _insert_top_value(output[columns.PATH_CONFIDENCE_TOP :], confidence)
    bucket_confidence = index.bucket_confidence[rule, get_multiplicity_bucket(multiplicity)]
    _insert_top_value(output[columns.BUCKET_CONFIDENCE_TOP :], np.float64(bucket_confidence))
    length_column = columns.CONFIDENCE_BY_LENGTH + length_index
    output[length_column] = max(output[length_column], confidence)
    output[columns.PATH_COUNT_BY_LENGTH + length_index] += multiplicity
    output[columns.PATH_CONFIDENCE_SUM] += confidence
    output[columns.PATH_RULE_COUNT] += 1
    for side in range(2):
        offset = columns.PAIR_FEATURE_COUNT + side * columns.SIDE_FEATURE_COUNT
        pca_confidence = index.pca_confidence[rule, side]
        max_column = offset + columns.PATH_PCA_CONFIDENCE_MAX
        output[max_column] = max(output[max_column], pca_confidence)
        output[offset + columns.PATH_PCA_CONFIDENCE_SUM] += pca_confidence


@compile_kernel
def _add_walk_features(
    index: PathIndex, rule: int, query_side: int, probabilities: Floats, output: Floats
) -> None:
    """Add a rule's random-walk `probabilities`: from the anchor, and from the candidate."""
    for side in range(2):
        side_output = output[columns.PAIR_FEATURE_COUNT + side * columns.SIDE_FEATURE_COUNT :]
        probability = probabilities[side ^ query_side]
        _insert_top_value(
            side_output[columns.WALK_HITS_TOP :], probability * index.hits_per_walk[rule, side]
        )
        side_output[columns.WALK_HITS_SUM] += probability * index.hits_per_walk[rule, side]
        side_output[columns.WALK_CONFIDENCE_SUM] += probability * index.confidence[rule]
