"""Numba compilation, and the thread pool that runs the compiled kernels."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, cast

import numpy as np

CORE_COUNT = (
    len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
)

to_int64 = cast(Callable[[Any], int], np.int64)
"""Casts an integer inside a kernel, so that the callee is compiled for one signature only."""


def compile_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile `function` on first use, cache it on disk, and run it without the GIL.

    A kernel must not allocate. That lets it omit reference counting, which triples both the
    compilation time and the cost of calls between kernels.

    Numba invalidates the cache only when the kernel's own file changes. After editing a kernel or
    a constant that another file uses, delete the `*.nbi` files.
    """
    from numba import njit

    decorator = njit(
        cache=True,
        nogil=True,
        error_model="numpy",
        fastmath={"reassoc", "contract", "nsz"},
        no_cfunc_wrapper=True,
        _nrt=False,
    )
    return cast(Function, decorator(function))


@contextmanager
def open_thread_pool() -> Iterator[ThreadPoolExecutor]:
    """Yield a pool with one thread per core. BLAS gets one thread, since its idle ones spin."""
    from threadpoolctl import threadpool_limits

    pool = ThreadPoolExecutor(CORE_COUNT)
    try:
        with threadpool_limits(1, user_api="blas"):
            yield pool
    finally:
        pool.shutdown(cancel_futures=True)
