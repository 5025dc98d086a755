"""Ctrl-C while a command waits for the store's lock."""

import signal
import subprocess
import sys

import pytest

from tests.support.paused_writers import pause_replacement


@pytest.mark.parametrize("command", ["refresh", "sources"])
def test_sigint_ends_lock_wait_and_leaves_lock_usable(backend, command):
    arguments = [sys.executable, "-m", "kgstore", *backend.flags, command]
    with (
        pause_replacement(backend, 2, write_count=6),
        subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True) as process,
    ):
        assert process.stderr.readline().startswith("Waiting up to")
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.stderr.read()
        assert process.wait() != 0
    with backend.open(lock_timeout=30) as store:
        store.refresh()
        assert len(store.complete("hub")) == 4
