"""The `score` command."""

from kgstore.formats.inputs import Input, ReadOptions
from kgstore.records import Scored
from kgstore.serving.model_cache import ModelCache
from kgstore.serving.triple_scores import score_triples


def score_input(cache: ModelCache, triples: Input, read_options: ReadOptions) -> list[Scored]:
    """Return the probability of each distinct triple in a file or in rows."""
    return score_triples(cache, triples, read_options)
