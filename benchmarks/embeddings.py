"""Training and ranking rates beside PyKEEN and TorchKGE, and ranks checked against PyKEEN's."""

import tempfile
from pathlib import Path

import numpy as np
from common import (
    TORCH_MALLOC,
    create_parser,
    format_numbers,
    get_split_paths,
    print_header,
    print_row,
    read_rows,
    run_kgstore,
    run_peer,
    time_call,
)

from kgstore import Store
from kgstore.arrays import build_queries
from kgstore.learning.embeddings.presets import get_embedding_model
from kgstore.learning.embeddings.trainer import Hyperparameters, train_embeddings
from kgstore.learning.graph.vocabulary import Vocabulary

EMBEDDINGS = ["complex", "distmult", "transe", "rotate"]
VECTOR_SIZE, BATCH_SIZE, NEGATIVE_COUNT = 256, 1024, 32
QUICK_MINUTES = 0.15


def measure_kgstore_rates(
    store: Store, dataset: Path, embedding: str, directory: Path
) -> tuple[float, float]:
    """Return facts a second through the trainer, and queries a second through `evaluate`."""
    train, valid, test = get_split_paths(dataset)
    rows = read_rows(train)
    entities = sorted({name for row in rows for name in row[::2]})
    relations = sorted({row[1] for row in rows})
    queries = build_queries(Vocabulary(entities, relations).encode_triples(rows), len(relations))
    model = get_embedding_model(embedding)
    dim = VECTOR_SIZE // model.entity_parts
    hyperparameters = Hyperparameters(
        model, dim, 1, negative_count=NEGATIVE_COUNT, batch_size=2 * BATCH_SIZE
    )
    arguments = hyperparameters, queries, np.ones(len(queries)), len(entities), len(relations)
    train_embeddings(*arguments)  # loads the compiled kernels
    table, training_seconds = time_call(train_embeddings, *arguments)

    vectors_path = directory / "kgstore.npz"
    arrays = {name: getattr(table, name) for name in ("entities", "relations", "reciprocals")}
    np.savez(vectors_path, entity_names=entities, relation_names=relations, **arrays)
    store.train(read_rows(valid)[:200], vectors=vectors_path, embedding=embedding)
    run = run_kgstore("--store", directory, "evaluate", test, "--component", "embeddings")
    return len(rows) / training_seconds, run.result["questions"] / run.seconds


def print_peer_rates(peer_python: str, dataset: Path, embedding: str) -> None:
    """TorchKGE has no RotatE, and PyKEEN's ranks too slowly for more than 100 test facts."""
    tools, test_count = (
        (["PyKEEN"], 100) if embedding == "rotate" else (["PyKEEN", "TorchKGE"], 500)
    )
    for tool in tools:
        arguments = f"measure_{tool.lower()}_rates", dataset, embedding, test_count
        rates = run_peer(peer_python, "torch_embeddings.py", *arguments, **TORCH_MALLOC)
        print_row(embedding, tool, *format_numbers([rates["facts"], rates["queries"]], ",.0f"))


def compare_ranks(
    store: Store, dataset: Path, directory: Path, peer_python: str, seconds: float, test_count: int
) -> None:
    vectors_path = directory / "pykeen.npz"
    arguments = "train_pykeen", dataset, seconds, vectors_path, test_count
    pykeen = run_peer(peer_python, "torch_embeddings.py", *arguments, **TORCH_MALLOC)
    train, valid, test = map(read_rows, get_split_paths(dataset))
    known_entities = {name for row in train for name in row[::2]}
    ranked = [row for row in test if {*row[::2]} <= known_entities][:test_count]
    store.train(valid[:200], vectors=vectors_path)
    served = store.evaluate(ranked, known=valid + test, component="embeddings")
    quick_model = store.train(valid, minutes=QUICK_MINUTES)
    quick = store.evaluate(ranked, known=test, component="fused")

    def print_metrics(name: str, training_seconds: float, *metrics: float) -> None:
        print_row(name, f"{training_seconds:.0f}", *format_numbers(metrics, ".5f"))

    print_header(f"On {len(ranked):,} test facts", "Training, s", "Mean rank", "MRR", "Hits@10")
    print_metrics(
        "PyKEEN", pykeen["seconds"], pykeen["mean_rank"], pykeen["mrr"], pykeen["hits@10"]
    )
    for name, training_seconds, metrics in (
        ("Its vectors in kgstore", pykeen["seconds"], served),
        (f"kgstore, `--minutes {QUICK_MINUTES}`", quick_model.seconds, quick),
    ):
        print_metrics(name, training_seconds, metrics.mean_rank, metrics.mrr, metrics.hits_at_10)


def main() -> None:
    parser = create_parser(__doc__, with_peers=True)
    parser.add_argument("--set", default="fb15k-237")
    parser.add_argument("--embeddings", nargs="*", default=EMBEDDINGS)
    parser.add_argument("--pykeen-seconds", type=float, default=240)
    parser.add_argument("--ranked-facts", type=int, default=5000)
    options = parser.parse_args()
    dataset = options.data / options.set
    with tempfile.TemporaryDirectory() as temporary_directory, Store(temporary_directory) as store:
        directory = Path(temporary_directory)
        store.add(dataset / "train.tsv.gz")
        print_header("Embedding", "Tool", "Training, facts a second", "Ranking, queries a second")
        for embedding in options.embeddings:
            if options.peers:
                print_peer_rates(options.peers, dataset, embedding)
            rates = measure_kgstore_rates(store, dataset, embedding, directory)
            print_row(embedding, "kgstore", *format_numbers(rates, ",.0f"))
        if options.peers and options.pykeen_seconds:
            limits = options.pykeen_seconds, options.ranked_facts
            compare_ranks(store, dataset, directory, options.peers, *limits)


if __name__ == "__main__":
    main()
