"""The W3C's RDF tests, the time and memory of exports, and the read rate of `attach`."""

import json
import random
import tarfile
import tempfile
from pathlib import Path

import pyoxigraph as rdf
from common import create_parser, print_header, print_row, run_kgstore, time_call

from kgstore import Store


def read_canonical_quads(path: Path) -> set[rdf.Quad]:
    dataset = rdf.Dataset(rdf.parse(path=path))
    dataset.canonicalize(rdf.CanonicalizationAlgorithm.UNSTABLE)
    return set(dataset)


def check_rdf_conformance(archive_path: Path, directory: Path) -> None:
    with tarfile.open(archive_path) as archive:
        archive.extractall(directory)
    index_path = next(directory.rglob("index.json"))
    tests, failed_names = json.loads(index_path.read_text()), []
    with Store(directory / "store") as store:
        for test in tests:
            store.add(index_path.parent / test["action"], base=test["base"], source="test")
            if test["result"]:
                store.export(directory / "out.nt")
                expected = read_canonical_quads(index_path.parent / test["result"])
                if read_canonical_quads(directory / "out.nt") != expected:
                    failed_names.append(test["name"])
    export_count = sum(1 for test in tests if test["result"])
    print(f"\nW3C: {len(tests)} loaded; of {export_count} exports, not isomorphic: {failed_names}")


def measure_exports(directory: Path, fact_count: int) -> None:
    generator, facts_path = random.Random(0), directory / "facts.tsv"
    with facts_path.open("w") as file:
        for index in range(fact_count):
            file.write(f"e{index // 10}\tr{index % 7}\te{generator.randrange(fact_count // 10)}\n")
    store_option = ["--store", directory / str(fact_count)]
    runs = [run_kgstore(*store_option, "import", facts_path)]
    for suffix in ("csv", "parquet", "nt"):
        runs.append(run_kgstore(*store_option, "export", directory / f"out.{suffix}"))
    print_row(f"{fact_count:,}", *(f"{run.seconds:.0f} s, {run.gigabytes:.2f} GB" for run in runs))


def measure_attach(url: str, facts_path: Path, directory: Path) -> None:
    """Attach kgstore's own export under another label. That graph stays on the server."""
    with Store(directory / "origin") as store, Store(graph=url) as server_store:
        store.add(facts_path)
        store.export(url)
        server_store.migrate()
        server_store.cypher("MATCH (n:KgExported) SET n:Thing REMOVE n:KgExported", write=True)
    variants = {
        "`--dry-run`, which only reads": {"dry_run": True},
        "Into an embedded store": {},
        "Again, with `--write-back`": {"write_back": True},
    }
    with Store(directory / "attached") as store:
        print_header("`attach`", "Seconds", "Relationships a second")
        store.attach(url, dry_run=True)  # warms the server up
        for label, options in variants.items():
            attached, seconds = time_call(store.attach, url, **options)
            print_row(label, f"{seconds:.1f}", f"{attached.read / seconds:,.0f}")


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("--tasks", nargs="*", default=["rdf", "export"])
    parser.add_argument("--facts", nargs="+", type=int, default=[200_000, 2_000_000])
    parser.add_argument("--graph", help="a scratch Neo4j with an empty store, for `attach`")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = Path(temporary_directory)
        if "export" in options.tasks:
            print_header("Facts", "`import`", "`export` to CSV", "Parquet", "N-Triples")
            for fact_count in options.facts:
                measure_exports(directory, fact_count)
        if "rdf" in options.tasks:
            check_rdf_conformance(options.data / "w3c-rdf-tests/rdf11-positive.tar.gz", directory)
        if options.graph:
            measure_attach(options.graph, options.data / "fb15k-237/train.tsv.gz", directory)


if __name__ == "__main__":
    main()
