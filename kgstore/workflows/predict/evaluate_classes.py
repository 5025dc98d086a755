"""The `evaluate --classes` command."""

from typing import TYPE_CHECKING

import numpy as np

from kgstore.errors import InputError, NotEnoughDataError
from kgstore.formats.inputs import Input, ReadOptions, normalize_inputs
from kgstore.formats.readers import check_read_options, open_types
from kgstore.formats.tables.facts import read_pairs
from kgstore.formats.tables.layouts import TYPES
from kgstore.formats.tables.table import Table
from kgstore.learning.classification.classifier import TypeSettings
from kgstore.learning.classification.type_predictor import TypePredictor
from kgstore.learning.evaluation.metrics import rank_true_types, summarize_type_ranks
from kgstore.learning.graph.vocabulary import Vocabulary, drop_unknown_triples
from kgstore.parameters import format_parameter
from kgstore.readers.evidence_reader import EvidenceReader
from kgstore.readers.names import try_resolve_user_name
from kgstore.records import ClassEvaluation
from kgstore.serving.rule_overrides import read_rule_overrides
from kgstore.serving.typed_facts import TypedFacts
from kgstore.storage.graph.base import Graph
from kgstore.workflows.predict.classify import get_or_train_classifier

if TYPE_CHECKING:
    from kgstore.serving.model_cache import ModelCache


def evaluate_classes(
    cache: ModelCache, classes: Input, settings: TypeSettings, read_options: ReadOptions
) -> ClassEvaluation:
    """Rank the true types in `classes`, a table of entities' types or a file of scene graphs."""
    check_read_options(read_options, TYPES)
    contents = [open_types(source, read_options) for source in normalize_inputs([classes])]
    scenes = [scene for content in contents if not isinstance(content, Table) for scene in content]
    pairs = {pair for table in contents if isinstance(table, Table) for pair in read_pairs(table)}
    if scenes and pairs:
        raise InputError(f"{format_parameter('classes')} must hold scene graphs or types, not both")
    with cache.graph.reading():
        stored = TypedFacts.from_graph(cache.graph)
        classifier = get_or_train_classifier(cache, stored, settings)
        overrides = read_rule_overrides(cache.graph)
        pairs = _resolve_type_pairs(cache.graph, pairs)
    facts = TypedFacts(
        stored.vocabulary, stored.triples, [*stored.type_pairs, *pairs], stored.literals
    )
    if scenes:
        pairs = {pair for scene in scenes for pair in scene.types}
        triples = sorted({fact for scene in scenes for fact in scene.facts})
        vocabulary = Vocabulary(
            sorted({name for fact in triples for name in fact[::2]}),
            classifier.relations,
            stored.vocabulary.inverse_relations,
        )
        facts = TypedFacts(
            vocabulary,
            vocabulary.add_inverse_triples(
                drop_unknown_triples(vocabulary.encode_triples(triples))
            )[0],
            pairs,
            np.empty(0, int),
        )
    named_graph = facts.to_named_graph(classifier.relations, classifier.types)
    targets = sorted({name for name, _ in pairs} & facts.vocabulary.entity_index.keys())
    if not targets:
        raise NotEnoughDataError(
            "none of those entities is in a fact, so none can be classified; "
            f"check the names in {format_parameter('classes')}"
        )
    true_types = (
        TypedFacts(facts.vocabulary, facts.triples, pairs, facts.literals)
        .wrap_adjacency(named_graph.adjacency, types=classifier.types)
        .type_matrix
    )
    if not true_types.nnz:
        example = min(type_ for _, type_ in pairs)
        raise InputError(
            f"the classifier knows none of those types, such as {example!r} "
            f"in {format_parameter('classes')}"
        )
    target_indices = np.sort([facts.vocabulary.entity_index[name] for name in targets])
    predictor = TypePredictor(classifier, named_graph, target_indices, overrides)
    ranks = [
        rank_true_types(probabilities, true_types[block].toarray() > 0)
        for block, probabilities, *_ in predictor.predict_batches()
    ]
    return ClassEvaluation(
        entities=len(targets),
        **summarize_type_ranks(np.concatenate(ranks))._asdict(),
        without_facts=len({name for name, _ in pairs}) - len(targets),
        in_training=len({*classifier.examples} & {*targets}),
    )


def _resolve_type_pairs(graph: Graph, pairs: set[tuple[str, str]]) -> set[tuple[str, str]]:
    """Replace the names in (entity, type) pairs with their canonical names."""
    evidence_reader = EvidenceReader(graph)
    types = {
        name: try_resolve_user_name(graph, "type", name) or name
        for name in {type_ for _, type_ in pairs}
    }
    return {
        (evidence_reader.after.aliases.get_canonical_name("entity", name), types[type_])
        for name, type_ in pairs
    }
