"""The probabilities of triples, stored or not, for `score` and `explain`."""

from functools import partial

import numpy as np

from kgstore.formats.inputs import Input, ReadOptions
from kgstore.formats.readers import read_weights
from kgstore.learning.graph.vocabulary import UNKNOWN
from kgstore.records import Scored
from kgstore.resolution.names import Triple
from kgstore.serving.model_cache import ModelCache
from kgstore.storage.graph.facts import read_facts_by_triple


def score_triples(
    cache: ModelCache, triples_input: Input, read_options: ReadOptions | None = None
) -> list[Scored]:
    """Read and score triples. Without `read_options`, no row is a header."""
    triples = list(read_weights([triples_input], read_options or ReadOptions(header=False)))
    return cache.graph.retry_reads(partial(_score_parsed_triples, cache, triples))


def _score_parsed_triples(cache: ModelCache, triples: list[Triple]) -> list[Scored]:
    """Score each triple by its stored fact, else a verdict, else the schema, else the model."""
    with cache.graph.reading():
        model = cache.get_active_model()
        stored = read_facts_by_triple(cache.graph, model.schema, triples)
        encoded = model.encode_triples(triples)
    is_rankable = (encoded != UNKNOWN).all(axis=1)
    probabilities = np.full(len(triples), np.nan)
    schema_violations = np.zeros(len(triples), bool)
    probabilities[is_rankable] = model.predict_probabilities(encoded[is_rankable])
    schema_violations[is_rankable] = ~model.is_possible(encoded[is_rankable])
    scored = []
    for triple, probability, violates_schema in zip(
        triples, probabilities.tolist(), schema_violations, strict=True
    ):
        if triple in stored:
            scored.append(Scored(*triple, stored[triple].probability, stored[triple].basis))
        elif model.verdicts.get_verdict(*triple) is False:
            scored.append(Scored(*triple, 0.0, "verdict"))
        elif violates_schema:
            scored.append(Scored(*triple, 0.0, "schema"))
        elif np.isnan(probability):
            scored.append(Scored(*triple, None, "unknown"))
        else:
            scored.append(Scored(*triple, probability, "predicted"))
    return scored
