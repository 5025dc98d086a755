"""Benchmark jobs for PyKEEN and TorchKGE: torch_embeddings.py JOB DIRECTORY ARGUMENTS.

Each job prints one line of JSON.
"""

import gzip
import json
import logging
import sys
import time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

VECTOR_SIZE, BATCH_SIZE, NEGATIVE_COUNT = 256, 1024, 32
TRAINING_FACTS = 20 * BATCH_SIZE
PYKEEN_MODELS = {
    "transe": "TransE",
    "distmult": "DistMult",
    "complex": "ComplEx",
    "rotate": "RotatE",
}


class Dataset:
    def __init__(self, directory: str) -> None:
        splits = {}
        for split in ("train", "valid", "test"):
            with gzip.open(Path(directory) / f"{split}.tsv.gz", "rt", encoding="utf-8") as lines:
                splits[split] = [line.rstrip("\n").split("\t")[:3] for line in lines]
        self.entities = {
            n: i for i, n in enumerate(sorted({n for t in splits["train"] for n in t[::2]}))
        }
        self.relations = {n: i for i, n in enumerate(sorted({t[1] for t in splits["train"]}))}
        self.train, self.valid, self.test = map(self.encode_triples, splits.values())

    def encode_triples(self, rows: list[list[str]]) -> torch.Tensor:
        entities = self.entities
        known = [row for row in rows if row[0] in entities and row[2] in entities]
        return torch.tensor([(entities[s], self.relations[r], entities[o]) for s, r, o in known])

    def create_factory(self, triples: torch.Tensor, inverses: bool = False) -> Any:
        from pykeen.triples import TriplesFactory

        return TriplesFactory(
            triples, self.entities, self.relations, create_inverse_triples=inverses
        )

    def evaluate_pykeen(self, model: Any, triples: torch.Tensor, batch: int) -> dict[str, float]:
        from pykeen.evaluation import RankBasedEvaluator

        results = RankBasedEvaluator().evaluate(
            model,
            triples,
            additional_filter_triples=[self.train, self.valid, self.test],
            batch_size=batch,
            use_tqdm=False,
        )
        names = {"mean_rank": "arithmetic_mean_rank", "mrr": "inverse_harmonic_mean_rank"}
        names |= {f"hits@{k}": f"hits_at_{k}" for k in (1, 3, 10)}
        return {
            name: results.get_metric(f"both.realistic.{pykeen_name}")
            for name, pykeen_name in names.items()
        }


def measure_seconds(job: Any) -> float:
    start_time = time.perf_counter()
    job()
    return time.perf_counter() - start_time


def measure_pykeen_rates(data: Dataset, embedding: str, test_count: str) -> dict[str, float]:
    from pykeen import models
    from pykeen.training import SLCWATrainingLoop

    subset = data.create_factory(data.train[:TRAINING_FACTS])
    dim = VECTOR_SIZE // 2 if embedding in ("complex", "rotate") else VECTOR_SIZE
    model = getattr(models, PYKEEN_MODELS[embedding])(triples_factory=subset, embedding_dim=dim)
    loop = SLCWATrainingLoop(
        model=model,
        triples_factory=subset,
        negative_sampler_kwargs={"num_negs_per_pos": NEGATIVE_COUNT},
    )
    training = measure_seconds(
        lambda: loop.train(subset, num_epochs=1, batch_size=BATCH_SIZE, use_tqdm=False)
    )
    test = data.test[: int(test_count)]
    ranking = min(
        measure_seconds(lambda size=size: data.evaluate_pykeen(model, test, size))
        for size in ((4,) if embedding == "rotate" else (16, 64))
    )
    return {"facts": TRAINING_FACTS / training, "queries": 2 * len(test) / ranking}


def measure_torchkge_rates(data: Dataset, embedding: str, test_count: str) -> dict[str, float]:
    import torchkge
    from torchkge.sampling import UniformNegativeSampler

    sizes = len(data.entities), len(data.relations)
    model = {
        "transe": lambda: torchkge.TransEModel(VECTOR_SIZE, *sizes, dissimilarity_type="L2"),
        "distmult": lambda: torchkge.DistMultModel(VECTOR_SIZE, *sizes),
        "complex": lambda: torchkge.ComplExModel(VECTOR_SIZE // 2, *sizes),
    }[embedding]()
    heads, relations, tails = data.test[: int(test_count)].T
    test = torchkge.KnowledgeGraph(
        kg={"heads": heads, "tails": tails, "relations": relations},
        ent2ix=data.entities,
        rel2ix=data.relations,
    )
    sampler, loss = UniformNegativeSampler(test, n_neg=NEGATIVE_COUNT), torchkge.MarginLoss(1)
    optimizer = torch.optim.Adam(model.parameters())

    def train_epoch() -> None:
        for batch in data.train[:TRAINING_FACTS].split(BATCH_SIZE):
            h, r, t = batch.T
            optimizer.zero_grad()
            loss(*model(h, t, r, *sampler.corrupt_batch(h, t, r))).backward()
            optimizer.step()

    training = measure_seconds(train_epoch)
    with torch.no_grad():
        ranking = min(
            measure_seconds(
                lambda size=size: torchkge.LinkPredictionEvaluator(model, test).evaluate(
                    size, False
                )
            )
            for size in (1, 16)
        )
    return {"facts": TRAINING_FACTS / training, "queries": 2 * len(heads) / ranking}


def train_pykeen(data: Dataset, seconds: str, vectors: str, test_count: str) -> dict[str, Any]:
    """Train PyKEEN's best setting for `seconds`, save its vectors, and rank test facts."""
    from pykeen.models import ComplEx
    from pykeen.regularizers import PowerSumRegularizer
    from pykeen.training import LCWATrainingLoop

    factory = data.create_factory(data.train, inverses=True)
    initializer = partial(torch.nn.init.normal_, std=1e-3)
    model = ComplEx(
        triples_factory=factory,
        embedding_dim=64,
        loss="crossentropy",
        entity_initializer=initializer,
        relation_initializer=initializer,
        regularizer=PowerSumRegularizer,
        regularizer_kwargs={"p": 3, "weight": 0.1, "normalize": True},
        random_seed=0,
    )
    loop = LCWATrainingLoop(
        model=model, triples_factory=factory, optimizer="adagrad", optimizer_kwargs={"lr": 0.2}
    )
    epochs, elapsed = 0, 0.0
    while epochs == 0 or elapsed * (1 + 0.5 / epochs) < float(seconds):
        epochs += 1
        options = {"batch_size": 256, "use_tqdm": False, "continue_training": epochs > 1}
        elapsed += measure_seconds(
            lambda n=epochs, o=options: loop.train(factory, num_epochs=n, **o)
        )
    relations = model.relation_representations[0]().detach().numpy()
    np.savez(
        vectors,
        embedding="complex",
        entity_names=list(data.entities),
        relation_names=list(data.relations),
        entities=model.entity_representations[0]().detach().numpy(),
        relations=relations[0::2],
        reciprocals=relations[1::2],
    )
    return {"seconds": elapsed} | data.evaluate_pykeen(model, data.test[: int(test_count)], 64)


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    job = {
        function.__name__: function
        for function in (measure_pykeen_rates, measure_torchkge_rates, train_pykeen)
    }[sys.argv[1]]
    print(json.dumps(job(Dataset(sys.argv[2]), *sys.argv[3:])))
