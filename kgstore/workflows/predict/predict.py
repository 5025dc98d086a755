"""The `predict` command."""

import numpy as np

from kgstore.arrays import softmax
from kgstore.learning.ranking.features import RULE_CANDIDATE_COUNT
from kgstore.records import Prediction
from kgstore.serving.model_cache import ModelCache
from kgstore.validation import validate_top


def predict_links(
    cache: ModelCache, entity: str, relation: str, *, reverse: bool, top: int, type_: str | None
) -> list[Prediction]:
    """Rank the missing objects of `entity` and `relation` or, with `reverse`, the subjects."""
    with cache.graph.reading():
        model = cache.get_active_model()
        anchor = model.resolve_index("entity", entity)
        relation_index = model.resolve_index("relation", relation)
        directed_relation = (
            relation_index + len(model.vocabulary.relations) if reverse else relation_index
        )
        allowed = model.constraints.get_allowed_answers(anchor, directed_relation)
        if type_ is not None:
            type_mask = model.build_type_mask(type_)
            allowed = type_mask if allowed is None else type_mask & allowed
        [candidates], [log_odds] = model.predictor.score_candidates(
            np.array([anchor]),
            np.array([directed_relation]),
            min_candidates=2 * validate_top(top),
            allowed=allowed,
        )
        triples = np.column_stack(np.broadcast_arrays(anchor, relation_index, candidates))
        triples = triples[:, ::-1] if reverse else triples
        is_valid = candidates >= 0
        is_valid[is_valid] = model.is_possible(triples[is_valid])
        if not is_valid.any():
            return []
        curve = model.model.trained.curve
        # Unless every entity is a candidate, part of the probability mass is outside the set.
        is_exhaustive = (candidates >= 0).sum() < len(candidates) - RULE_CANDIDATE_COUNT
        mass_fractions = softmax(log_odds[is_valid].astype(float)) * (
            1 if is_exhaustive else curve.coverage
        )
        top_indices = np.argsort(-mass_fractions, kind="stable")[:top]
        probabilities = model.predict_probabilities(triples[is_valid][top_indices])
        rows = zip(
            model.titles.add_titles(
                model.vocabulary.decode_triples(triples[is_valid][top_indices])
            ),
            probabilities,
            mass_fractions[top_indices],
            strict=True,
        )
        predictions = [
            Prediction(**vars(triple), probability=float(probability), share=float(mass_fraction))
            for triple, probability, mass_fraction in rows
        ]
    return sorted(predictions, key=lambda prediction: -prediction.probability)
