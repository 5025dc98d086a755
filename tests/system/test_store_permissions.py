"""An embedded store that belongs to another account, or is in a read-only directory."""

import os
import subprocess
import sys

import pytest

from tests.support.released_stores import unpack_fixture

NOBODY = 65534
IS_ROOT = os.geteuid() == 0


def run_on_read_only_store(directory, *arguments):
    for path in directory.iterdir():
        path.chmod(0o444)
    directory.chmod(0o555)
    # Root ignores file modes unless it drops this capability.
    prefix = ["setpriv", "--bounding-set=-dac_override"] if IS_ROOT else []
    command = [*prefix, sys.executable, "-m", "kgstore", "--store", directory, *arguments]
    try:
        return subprocess.run(command, capture_output=True, text=True, check=False)
    finally:
        directory.chmod(0o755)


def test_models_reads_store_in_read_only_directory(embedded):
    unpack_fixture("release-0.3.0", embedded.path)
    expected = embedded.run("models").stdout
    result = run_on_read_only_store(embedded.path, "models")
    assert (result.returncode, result.stdout) == (0, expected), result.stderr
    assert "first" in expected


def test_upgrade_in_read_only_directory_gives_remedy(embedded):
    unpack_fixture("release-0.3.0", embedded.path)
    result = run_on_read_only_store(embedded.path, "sources")
    assert result.returncode == 1
    assert "on a writable copy" in result.stderr


@pytest.mark.skipif(not IS_ROOT, reason="only root can change a file's owner")
def test_upgrade_by_root_keeps_owner(embedded):
    unpack_fixture("release-0.3.0", embedded.path)
    graph_file = embedded.path / "graph.lbug"
    os.chown(graph_file, NOBODY, NOBODY)
    assert embedded.run_json("sources")
    assert (graph_file.stat().st_uid, graph_file.stat().st_gid) == (NOBODY, NOBODY)
