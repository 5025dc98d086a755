"""Filtered test metrics through the command line. Options after `--` go to `kgstore train`."""

import sys
import tempfile
from pathlib import Path

from common import (
    create_parser,
    format_numbers,
    get_split_paths,
    print_header,
    print_row,
    run_kgstore,
)

DATASETS = ["fb15k-237", "wn18rr", "wn18", "codex-s", "codex-m", "umls", "kinship"]


def measure_dataset(dataset: Path, store: Path, train_options: list[str], use_valid: bool) -> None:
    train, valid, test = get_split_paths(dataset)
    valid_option = ["--valid", valid] if use_valid else []
    run_kgstore("--store", store, "import", train)
    training = run_kgstore("--store", store, "train", *valid_option, *train_options)
    evaluation = run_kgstore("--store", store, "evaluate", test, "--known", valid).result
    metrics = [evaluation["mrr"], evaluation["hits@1"], evaluation["hits@10"]]
    metrics += [evaluation["components"][name]["mrr"] for name in ("embeddings", "rules")]
    metrics.append(evaluation["calibration_error"] or 0)
    cost = [f"{training.seconds:.0f}", f"{training.gigabytes:.1f}"]
    print_row(f"`{dataset.name}`", *format_numbers(metrics), *cost)


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("--sets", nargs="+", default=DATASETS)
    parser.add_argument("--no-valid", action="store_true", help="let `train` hold facts out")
    parser.add_argument("--keep", type=Path, help="a directory in which to leave the stores")
    separator_index = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    options = parser.parse_args(sys.argv[1:separator_index])
    train_options = sys.argv[separator_index + 1 :]

    print_header(
        *("Dataset", "MRR", "Hits@1", "Hits@10", "Embeddings only", "Rules only"),
        *("Calibration error", "Training, s", "GB"),
    )
    for name in options.sets:
        with tempfile.TemporaryDirectory() as temporary_directory:
            store = (options.keep or Path(temporary_directory)) / name
            measure_dataset(options.data / name, store, train_options, not options.no_valid)


if __name__ == "__main__":
    main()
