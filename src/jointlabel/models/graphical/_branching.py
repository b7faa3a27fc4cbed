"""The heaviest forest in a directed graph (Chu and Liu 1965; Edmonds 1967)."""

import numpy as np


def maximum_branching(gains: np.ndarray) -> np.ndarray:
    """Return each node's parent, or -1, in the forest with the largest total gain.

    ``gains[parent, child]`` is what an arc earns over having no parent. This is Tarjan's O(V²)
    form: follow best arcs backwards, and merge each cycle met on the way into one new group.
    """
    n_nodes = len(gains)
    # Node 0 is a virtual root that offers every other node a gain of zero, and wins ties.
    nodes = np.arange(n_nodes + 1)
    offers = {child + 1: np.append(0.0, gains[:, child]) for child in range(n_nodes)}
    receivers = {node: np.full(len(nodes), node, np.int32) for node in offers}
    group_of = nodes.copy()
    entry: dict[int, tuple[int, int]] = {}
    merged_into: dict[int, int] = {}
    settled = {0}
    n_groups = len(nodes)
    for start in nodes:
        group, path = int(group_of[start]), []
        while group not in settled:
            offers[group][group_of == group] = -np.inf
            source = int(offers[group].argmax())
            entry[group] = source, int(receivers[group][source])
            offers[group] -= offers[group][source]
            path.append(group)
            group = int(group_of[source])
            if group in path:
                path, cycle = path[: path.index(group)], path[path.index(group) :]
                group, n_groups = n_groups, n_groups + 1
                rivals = np.array([offers.pop(member) for member in cycle])
                best = rivals.argmax(axis=0), nodes
                offers[group] = rivals[best]
                receivers[group] = np.array([receivers.pop(member) for member in cycle])[best]
                group_of[np.isin(group_of, cycle)] = group
                merged_into |= dict.fromkeys(cycle, group)
        settled.update(path)

    # From the outside in, the arc that enters a group displaces those of the members it reaches.
    parents = np.full(n_nodes, -1)
    for group in range(n_groups - 1, 0, -1):
        if group in entry:
            source, member = entry[group]
            parents[member - 1] = source - 1
            while member != group:
                del entry[member]
                member = merged_into[member]
    return parents
