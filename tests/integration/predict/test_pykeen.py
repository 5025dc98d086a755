"""Importing PyKEEN's vectors. Runs only if KGSTORE_TEST_PEERS names a Python that has PyKEEN."""

import gzip
import json
import os
import random
import subprocess

import pytest

from tests.support.helpers import ROOT, generate_families, write_file

PEER_PYTHON = os.environ.get("KGSTORE_TEST_PEERS")


@pytest.mark.skipif(not PEER_PYTHON, reason="PyKEEN is several gigabytes; see docs/benchmarks.md")
def test_train_with_pykeen_vectors_reproduces_pykeen_ranks(embedded_store):
    facts = random.Random(0).sample(generate_families(40), 700)
    splits = {"valid": facts[:50], "test": facts[50:100], "train": facts[100:]}
    for name, rows in splits.items():
        text = "".join("\t".join(row) + "\n" for row in rows)
        write_file(f"{name}.tsv.gz", gzip.compress(text.encode()))
    script = ROOT / "benchmarks" / "peers" / "torch_embeddings.py"
    command = [PEER_PYTHON, script, "train_pykeen", ".", "0", "vectors.npz", "50"]
    expected = json.loads(subprocess.check_output(command))

    embedded_store.add("train.tsv.gz")
    embedded_store.train("valid.tsv.gz", vectors="vectors.npz")
    actual = embedded_store.evaluate("test.tsv.gz", component="embeddings")

    assert actual.unknown == 0
    assert (actual.mean_rank, actual.mrr) == pytest.approx((expected["mean_rank"], expected["mrr"]))
    assert embedded_store.predict("mother1", "lives in", top=1)[0].probability > 0
