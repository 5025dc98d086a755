"""Running a function on the embedded engine in a child process, which can be killed or crash."""

import fcntl
import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Callable
from typing import cast

from kgstore.errors import QueryError


def call_in_subprocess[Result](function: Callable[[], Result], timeout: float) -> Result:
    """Return what a picklable `function` returns, or raise what it raises.

    Raises:
        TimeoutError: `timeout` seconds passed, or the child's own timer expired. It is dead.
        QueryError: The child crashed.
    """
    try:
        child = subprocess.run(
            [sys.executable, "-P", "-m", __name__],
            input=pickle.dumps(function),
            capture_output=True,
            timeout=min(timeout, 2**31 // 1000),  # the longest wait of poll(2)
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise TimeoutError from None
    if child.returncode == -signal.SIGALRM:
        raise TimeoutError
    if child.returncode < 0:
        raise QueryError(
            "the query is too large or too deeply nested for the embedded engine, which ended "
            f"with {signal.Signals(-child.returncode).name}; the store was not changed"
        )
    if child.returncode:
        cause = child.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise QueryError(f"the query's subprocess exited with status {child.returncode}: {cause}")
    result = pickle.loads(child.stdout)
    if isinstance(result, Exception):
        raise result
    return cast(Result, result)


def _serve_call() -> None:
    function = pickle.load(sys.stdin.buffer)
    # If the parent dies, its end of the pipe closes, and SIGIO ends this process.
    flags = fcntl.fcntl(sys.stdout, fcntl.F_GETFL)
    fcntl.fcntl(sys.stdout, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(sys.stdout, fcntl.F_SETFL, flags | os.O_ASYNC)
    try:
        result = function()
    except Exception as error:
        result = error
    fcntl.fcntl(sys.stdout, fcntl.F_SETFL, flags)
    pickle.dump(result, sys.stdout.buffer)


if __name__ == "__main__":
    _serve_call()
