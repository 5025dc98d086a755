"""Connected components of a hypergraph."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Sequence


def find_connected_components(hyperedges: Sequence[Collection[Hashable]]) -> list[list[int]]:
    """Group the indices of the `hyperedges` that are connected through shared nodes.

    Components are ordered by their lowest index, and their members in breadth-first order.

    Example:
        >>> find_connected_components(["ab", "xy", "bc"])
        [[0, 2], [1]]
    """
    indices_by_node = defaultdict(list)
    for index, nodes in enumerate(hyperedges):
        for node in nodes:
            indices_by_node[node].append(index)

    components = []
    is_visited = [False] * len(hyperedges)
    for start in range(len(hyperedges)):
        if is_visited[start]:
            continue
        is_visited[start] = True
        component = [start]
        for index in component:  # the list is also the queue, and grows during the loop
            for node in hyperedges[index]:
                for neighbor in indices_by_node.pop(node, ()):
                    if not is_visited[neighbor]:
                        is_visited[neighbor] = True
                        component.append(neighbor)
        components.append(component)
    return components
