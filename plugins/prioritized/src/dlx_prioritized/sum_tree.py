"""A sum tree: logarithmic-time updates and sampling in proportion to the leaf values."""

import numba
import numpy as np

import dlx


class SumTree:
    """An array-backed binary tree: node 1 is the root, and node n has children 2n and 2n + 1."""

    def __init__(self, size: int) -> None:
        self._nodes = np.zeros(2 << (size - 1).bit_length())
        self.leaves = self._nodes[len(self._nodes) // 2 :][:size]

    @property
    def total(self) -> float:
        return float(self._nodes[1])

    def set_values(self, indices: dlx.Ints, values: dlx.Floats) -> None:
        """Set leaf values and update their ancestors.

        Args:
            indices: [N] leaf indices. For a repeated index, the last value applies.
            values: [N] non-negative values.
        """
        self.leaves[indices] = values
        _update_ancestors(self._nodes, indices)

    def find_indices(self, prefix_sums: dlx.Floats) -> dlx.Ints:
        """Return the [N] indices of the first leaves whose cumulative sums exceed `prefix_sums`.

        Args:
            prefix_sums: [N] values from 0 to `total`.
        """
        return _find_leaves(self._nodes, prefix_sums)


@dlx.cached(numba.njit)
def _update_ancestors(nodes: dlx.Floats, indices: dlx.Ints) -> None:
    for index in indices:
        node = (len(nodes) // 2 + index) // 2
        while node:
            # Summing the children, not adding a delta, prevents accumulation of rounding errors.
            nodes[node] = nodes[2 * node] + nodes[2 * node + 1]
            node //= 2


@dlx.cached(numba.njit)
def _find_leaves(nodes: dlx.Floats, prefix_sums: dlx.Floats) -> dlx.Ints:
    first_leaf = len(nodes) // 2
    leaf_indices = np.empty(len(prefix_sums), dtype=np.int64)
    for index, prefix_sum in enumerate(prefix_sums):
        node, remainder = 1, prefix_sum
        while node < first_leaf:
            node *= 2
            # Rounding can make a prefix sum exceed the total. Never select a leaf of value 0.
            if remainder >= nodes[node] and nodes[node + 1] > 0:
                remainder -= nodes[node]
                node += 1
        leaf_indices[index] = node - first_leaf
    return leaf_indices
