"""A trained random forest as plain arrays, which vote without scikit-learn."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from epibridge.arrays import Floats
from epibridge_plugins.sem.archive import require

_LEAF = -1
_NODE_TYPES = {"column": np.int32, "threshold": np.float64, "left": np.int32, "right": np.int32, "gaps_left": np.bool_}


@dataclass(frozen=True)
class Forest:
    """Trees over the features ``columns``, their nodes numbered through and starting at ``roots``.

    A node sends a call ``left`` if its value in ``column`` is at most ``threshold``, or is missing and
    ``gaps_left``. A leaf has column -1, and its vote (1 to keep the call) as its threshold.
    """

    columns: Sequence[str]
    roots: NDArray[np.int32]
    nodes: Mapping[str, NDArray[Any]]

    @classmethod
    def from_fitted(cls, columns: Sequence[str], fitted: Sequence[Any]) -> Forest:
        """A forest of scikit-learn's regression trees, each fitted to labels of 0 and 1."""
        trees = [estimator.tree_ for estimator in fitted]
        roots = np.cumsum([0, *(tree.node_count for tree in trees[:-1])], dtype=np.int32)
        parts = []
        for root, tree in zip(roots, trees, strict=True):
            leaf, vote = tree.children_left < 0, tree.value[:, 0, 0] > 0.5
            split = np.where(leaf, _LEAF, tree.feature), np.where(leaf, vote, tree.threshold)
            children = (np.where(leaf, _LEAF, side + root) for side in (tree.children_left, tree.children_right))
            parts.append((*split, *children, tree.missing_go_to_left & ~leaf))
        joined = zip(_NODE_TYPES.items(), zip(*parts, strict=True), strict=True)
        return cls(columns, roots, {name: np.concatenate(arrays).astype(kind) for (name, kind), arrays in joined})

    @classmethod
    def from_arrays(cls, columns: Sequence[str], arrays: Mapping[str, NDArray[Any]]) -> Forest:
        """A forest from a file. The compiled walk trusts its numbers, so all are checked here."""
        roots, nodes = arrays["roots"], {name: arrays[name] for name in _NODE_TYPES}
        size = len(nodes["column"])
        require(all(nodes[name].shape == (size,) and nodes[name].dtype == _NODE_TYPES[name] for name in nodes), "nodes")
        require(roots.dtype == np.int32 and roots.ndim == 1 and roots.min() >= 0 and roots.max() < size, "roots")
        require(columns and all(isinstance(name, str) for name in columns), "features")
        require(nodes["column"].min() >= _LEAF and nodes["column"].max() < len(columns), "features")
        inner = nodes["column"] != _LEAF
        require(np.isin(nodes["threshold"][~inner], (0, 1)).all(), "votes")
        for side in ("left", "right"):
            require(((nodes[side] > np.arange(size)) & (nodes[side] < size))[inner].all(), "branches")
        return cls(columns, roots, nodes)

    def votes(self, design: NDArray[np.float32], trees: int | None = None) -> Floats:
        """The share of the (first ``trees``) trees that keep each row of ``design``, shape (calls, columns)."""
        return _votes(np.ascontiguousarray(design), self.roots[:trees], *(self.nodes[name] for name in _NODE_TYPES))


@njit(cache=True, nogil=True)
def _votes(design: Any, roots: Any, column: Any, threshold: Any, left: Any, right: Any, gaps_left: Any) -> Floats:
    total = np.zeros(len(design))
    for root in roots:
        for row in range(len(design)):
            node = root
            while column[node] != _LEAF:
                value = design[row, column[node]]
                goes_left = gaps_left[node] if np.isnan(value) else value <= threshold[node]
                node = left[node] if goes_left else right[node]
            total[row] += threshold[node]
    return total / len(roots)
