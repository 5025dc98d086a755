"""The `evaluate` command, on facts. `evaluate_classes` measures types."""

import os
from collections.abc import Iterable

import numpy as np

from kgstore.arrays import Ints, build_queries
from kgstore.calibration.metrics import compute_calibration_error
from kgstore.errors import InputError, NotEnoughDataError
from kgstore.formats.inputs import Input, ReadOptions
from kgstore.formats.readers import read_true_triples
from kgstore.learning.evaluation.metrics import (
    append_chance_ranks,
    compute_chance_mrr,
    summarize_ranks,
    summarize_ranks_by_relation,
)
from kgstore.learning.evaluation.ranks import (
    Scorer,
    get_tie_weight,
    rank_answers,
)
from kgstore.learning.graph.known_answers import KnownAnswers
from kgstore.learning.graph.snapshot import FactArrays
from kgstore.learning.graph.vocabulary import UNKNOWN, Vocabulary, drop_unknown_triples
from kgstore.learning.ranking.predictor import LinkPredictor
from kgstore.learning.ranking.reliability import measure_reliability
from kgstore.learning.ranking.rules_only import RulesOnlyPredictor
from kgstore.parameters import format_parameter
from kgstore.records import Evaluation
from kgstore.serving.active_model import ActiveModel
from kgstore.serving.model_cache import ModelCache
from kgstore.serving.model_details import ModelDetails

COMPONENTS = ("fused", "embeddings", "rules")


def evaluate_model(
    cache: ModelCache,
    test: Input | None,
    known: Iterable[Input],
    *,
    raw: bool,
    side: str,
    ties: str,
    component: str | None,
    read_options: ReadOptions,
) -> Evaluation:
    """Rank the facts of `test`, or the held-out ones, with those facts hidden from the model.

    A fact with a name that the model does not know ranks at chance.
    """
    get_tie_weight(ties)  # Validates `ties`.
    if component not in (None, *COMPONENTS):
        raise InputError(
            f"{format_parameter('component')} must be one of {', '.join(COMPONENTS)}, "
            f"got {component!r}"
        )
    test_input, known_input = (
        read_true_triples([test], read_options),
        read_true_triples(known, read_options),
    )
    if test is not None and not test_input:
        name = test if isinstance(test, str | os.PathLike) else "the rows of `test`"
        raise InputError(f"there are no facts in {name}")
    active_model = cache.read_active_model()
    vocabulary, split = active_model.vocabulary, active_model.model.split
    if not active_model.has_facts.any():
        raise NotEnoughDataError("the store has no facts left, so there is nothing to rank among")
    triples = (
        active_model.encode_triples(test_input)
        if test is not None
        else _get_held_out_triples(active_model)
    )
    if not len(triples):
        raise NotEnoughDataError(
            "there are no facts to evaluate on: the graph is too small to hold any out, or "
            f"training had {format_parameter('valid')}; give a file of them"
        )
    rankable, known_triples = (
        drop_unknown_triples(triples),
        drop_unknown_triples(active_model.encode_triples(known_input)),
    )
    test_triples, known_triples = (
        vocabulary.add_inverse_triples(rankable)[0],
        vocabulary.add_inverse_triples(known_triples)[0],
    )
    true_triples = np.concatenate(
        [active_model.facts.triples, active_model.external_triples, test_triples, known_triples]
    )
    answers = KnownAnswers(true_triples[:0] if raw else true_triples, len(vocabulary.relations))
    queries = build_queries(rankable, len(vocabulary.relations), side)

    predictor, scorers = _build_scorers(active_model, test_triples, known_triples, component)
    candidate_count, side_count = int(active_model.has_facts.sum()), 2 if side == "both" else 1
    unranked_relations = np.tile(triples[(triples == UNKNOWN).any(axis=1), 1], side_count)
    excluded = None if active_model.has_facts.all() else ~active_model.has_facts
    ranks = {
        name: append_chance_ranks(
            rank_answers(
                scorers[name], queries, len(active_model.has_facts), answers, excluded
            ).resolve_ties(ties),
            len(unranked_relations),
            candidate_count,
        )
        for name in ([component] if component else COMPONENTS)
    }
    main_ranks = ranks[component or "fused"]
    relations = np.append(queries[:, 1] % len(vocabulary.relations), unranked_relations)
    training_vocabulary = Vocabulary(
        vocabulary.entities, vocabulary.relations, active_model.model.vocabulary.inverse_relations
    )
    test_facts = FactArrays.from_triples(training_vocabulary, rankable, np.ones(len(rankable)))
    is_in_training = vocabulary.contains_triples(
        test_facts.triples[test_facts.match_hashes(active_model.model.learned_hashes)], rankable
    )
    bins = []
    if predictor is not None and "fused" in ranks:
        # A small test set is a sample of all the facts that the model assumes to be missing.
        missing_rate = ModelDetails.from_row(active_model.model.row).summary["missing_rate"]
        missing_count = missing_rate * len(split.training.triples)
        bins = measure_reliability(
            predictor,
            test_triples,
            max(1, missing_count / (len(test_triples) + len(triples) - len(rankable))),
        )
    return Evaluation(
        **vars(summarize_ranks(main_ranks)),
        model=active_model.model.row.name,
        facts=len(triples),
        unknown=len(triples) - len(rankable),
        in_training=int(is_in_training.sum()),
        in_validation=int(vocabulary.contains_triples(split.validation.triples, rankable).sum()),
        mirrored=int(
            (
                ~is_in_training
                & vocabulary.contains_triples(split.training.triples, rankable[:, ::-1])
            ).sum()
        ),
        chance_mrr=compute_chance_mrr(candidate_count),
        components={
            name: summarize_ranks(component_ranks) for name, component_ranks in ranks.items()
        },
        relations=summarize_ranks_by_relation(main_ranks, relations, vocabulary.relations),
        untested_relations=[
            name for index, name in enumerate(vocabulary.relations) if index not in relations
        ],
        reliability=bins,
        calibration_error=compute_calibration_error(bins) if bins else None,
    )


def _get_held_out_triples(active_model: ActiveModel) -> Ints:
    """Return the model's test triples that are still stored, with shape (n, 3)."""
    test = active_model.model.split.test.triples
    kept: Ints = test[active_model.vocabulary.contains_triples(active_model.facts.triples, test)]
    return kept


def _build_scorers(
    active_model: ActiveModel, test_triples: Ints, known_triples: Ints, component: str | None
) -> tuple[LinkPredictor | None, dict[str, Scorer]]:
    """Build the scorers that `component` needs, on the graph without the test triples.

    Both arrays have shape (n, 3). The predictor is None if only the embeddings are measured.
    """

    def drop_test_triples(triples: Ints) -> Ints:
        remaining: Ints = triples[~active_model.vocabulary.contains_triples(test_triples, triples)]
        return remaining

    is_test = active_model.vocabulary.contains_triples(test_triples, active_model.facts.triples)
    visible_facts = active_model.facts.select_rows(~is_test)
    if component == "embeddings":
        table = active_model.embed_unseen_entities(visible_facts).base.table
        return None, {"embeddings": table.score_all}
    external_triples = drop_test_triples(
        np.concatenate([active_model.external_triples, known_triples])
    )
    predictor = active_model.build_predictor(visible_facts, external_triples)
    scorers: dict[str, Scorer] = {
        "fused": predictor.score_all,
        "embeddings": predictor.table.score_all,
    }
    if component != "fused":
        split = active_model.model.split
        training_predictor = active_model.build_predictor(split.training, test_triples[:0])
        ranker = RulesOnlyPredictor(training_predictor).fit_ranker(
            drop_test_triples(split.validation.triples)
        )
        scorers["rules"] = RulesOnlyPredictor(predictor, ranker).score_all
    return predictor, scorers
