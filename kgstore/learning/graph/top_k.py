"""Selecting the highest values of an array without allocating."""

import numpy as np

from kgstore.arrays import Floats, Ints
from kgstore.kernels import compile_kernel

_CHUNK_SIZE = 64  # Values compared in one vectorized pass; few chunks have any above the threshold.


@compile_kernel
def select_top_k(values: Floats, heap: Ints) -> None:
    """Fill `heap` with the indices of the `len(heap)` highest `values`, as a min-heap.

    Values of minus infinity are never selected, and unused slots are -1.
    """
    for slot in range(len(heap)):
        heap[slot] = -1
    threshold = np.float32(-np.inf)
    for start in range(0, len(values), _CHUNK_SIZE):
        chunk = values[start : start + _CHUNK_SIZE]
        has_higher_value = False
        for offset in range(len(chunk)):
            has_higher_value |= chunk[offset] > threshold
        if not has_higher_value:
            continue
        for offset in range(len(chunk)):
            if chunk[offset] > threshold:
                _replace_root(values, heap, start + offset)
                if heap[0] >= 0:
                    threshold = values[heap[0]]


@compile_kernel
def _replace_root(values: Floats, heap: Ints, index: int) -> None:
    """Replace the minimum of `heap` with `index`, and sift it down. A slot of -1 sorts first."""
    slot = 0
    while 2 * slot + 1 < len(heap):
        child = 2 * slot + 1
        if heap[child] >= 0 and child + 1 < len(heap):
            sibling = heap[child + 1]
            is_sibling_lower = sibling < 0 or values[sibling] < values[heap[child]]
            child += is_sibling_lower  # Branch-free, since the comparison is unpredictable.
        if heap[child] >= 0 and values[heap[child]] >= values[index]:
            break
        heap[slot] = heap[child]
        slot = child
    heap[slot] = index
