"""`Store.warm_up`, which moves the cost of the first prediction to start-up."""

from kgstore.serving.model_cache import ModelCache
from kgstore.workflows.predict.predict import predict_links


def warm_up_model(cache: ModelCache) -> None:
    """Load the active model, if there is one, and run one prediction to load its kernels."""
    with cache.graph.reading():
        model = cache.get_active_model() if cache.has_model() else None
    if model is not None:
        for subject, relation, _ in model.vocabulary.decode_triples(model.facts.triples[:1]):
            predict_links(cache, subject, relation, reverse=False, top=1, type_=None)
