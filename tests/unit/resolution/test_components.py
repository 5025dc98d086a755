"""Connected components, compared with NetworkX."""

import networkx as nx
from hypothesis import given, settings
from hypothesis import strategies as st

from kgstore.resolution.components import find_connected_components


@settings(derandomize=True, max_examples=50, deadline=None, database=None)
@given(st.lists(st.lists(st.integers(0, 15), max_size=3), min_size=1, max_size=12))
def test_find_connected_components_matches_networkx(hyperedges):
    graph = nx.empty_graph(len(hyperedges))
    graph.add_edges_from(
        (left, right)
        for left in graph
        for right in range(left)
        if set(hyperedges[left]) & set(hyperedges[right])
    )
    expected = sorted(map(sorted, nx.connected_components(graph)))
    assert list(map(sorted, find_connected_components(hyperedges))) == expected
