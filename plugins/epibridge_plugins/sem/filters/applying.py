"""Reliability filters: two forests, kept as plain arrays, that vote on whether a call would recur in a replicate."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from epibridge import InputError, UsageError
from epibridge.plugin import Bools, CellsLike, Floats, Ints, kernel, note, registry, some
from epibridge_plugins.sem.archive import read_archive, require, write_archive
from epibridge_plugins.sem.calling import DIRECTIONS, Calls
from epibridge_plugins.sem.features import CELL_PREFIX, Features, call_features, cell_features, design, feature_of
from epibridge_plugins.sem.manifests import Annotation
from epibridge_plugins.sem.planning import CallOptions, CallPlan
from epibridge_plugins.sem.references.members import Fingerprints, stored_fingerprints
from epibridge_plugins.sem.references.statistics import MOMENTS, Statistics

MAJORITY = 0.5
_LEAF = -1
_NODE_TYPES = {"column": np.int32, "threshold": np.float64, "left": np.int32, "right": np.int32, "gaps_left": np.bool_}
_ALWAYS_KNOWN = {"deltaIQR", "class", "q1", "q3", "iqr", "range", *MOMENTS}
_SIMILAR_SIZE = 2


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
        roots = self.roots[:trees]
        return self._count(design, roots, np.inf) / len(roots)

    def keeps(self, design: NDArray[np.float32]) -> Bools:
        """Whether `votes` is above `MAJORITY`, which is often settled long before the last tree."""
        half = MAJORITY * len(self.roots)
        return self._count(design, self.roots, half) > half

    def _count(self, design: NDArray[np.float32], roots: NDArray[np.int32], enough: float) -> Floats:
        return _count_votes(np.ascontiguousarray(design), roots, enough, *(self.nodes[name] for name in _NODE_TYPES))


@kernel()
def _count_votes(
    design: Any, roots: Any, enough: float, column: Any, threshold: Any, left: Any, right: Any, gaps_left: Any
) -> Floats:
    """Each row's votes to keep it, until either side has more than ``enough``.

    All rows go down a tree a level at a time, with arithmetic for branches, which the processor could not predict.
    """
    total = np.zeros(len(design))
    for voted, root in enumerate(roots):
        rows = np.flatnonzero(np.maximum(total, voted - total) <= enough).astype(np.uint32)
        nodes, walking = np.full(len(rows), root, np.uint32), len(rows)
        while walking:
            arrived, walking = walking, 0
            for at in range(arrived):
                row, node = rows[at], nodes[at]
                is_leaf, value = column[node] == _LEAF, design[row, np.uint32(max(column[node], 0))]
                total[row] += is_leaf & (threshold[node] == 1)
                goes_left = (value <= threshold[node]) | (np.isnan(value) & gaps_left[node])
                rows[walking], nodes[walking] = row, right[node] + goes_left * (left[node] - right[node])
                walking += not is_leaf
    return total


@dataclass(frozen=True, repr=False)
class Filter:
    """A forest per direction, the size of the reference it was trained with, and the name of its cell reference.

    ``fingerprints`` recognise the replicates that it was trained on.
    """

    name: str
    forests: Mapping[str, Forest]
    reference_samples: int
    cells: str | None
    fingerprints: Fingerprints | None = None

    def __repr__(self) -> str:
        return f"<SEM filter trained with a reference of {self.reference_samples:,} samples>"

    def screen(self, plan: CallPlan, cells: CellsLike | None) -> Screen:
        """This filter with all that it needs for the samples of ``plan``, or `InputError`."""
        needed = {feature_of(column) for forest in self.forests.values() for column in forest.columns}
        cell_types = {name for name in needed if name.startswith(CELL_PREFIX)}
        manifest = plan.caller.manifest
        if lacking := sorted(needed - cell_types - _ALWAYS_KNOWN - set(manifest.features if manifest else ())):
            raise InputError(f"{self.name} uses probe annotation ({some(lacking, 8)}). Give it with --manifest.")
        fractions: Statistics = {}
        if cell_types:
            if cells is None and self.cells not in [known.name for known in registry().items("cell_references")]:
                raise InputError(f"{self.name} was trained with the user's own cell fractions. Give --cells.")
            try:
                fractions = cell_features(plan.matrix, self.cells if cells is None else cells)[0]
            except InputError as error:
                remedy = "Give them as a table with --cells, or train a filter with --cells none."
                raise InputError(f"{self.name} uses cell fractions. {error} {remedy}") from None
            if lacking := sorted(name.removeprefix(CELL_PREFIX) for name in cell_types - fractions.keys()):
                raise InputError(f"{self.name} uses the fractions of {some(lacking)}, which --cells does not give.")
        if not 1 / _SIMILAR_SIZE <= plan.reference_samples / self.reference_samples <= _SIMILAR_SIZE:
            note(
                f"{self.name} was trained with a reference of {self.reference_samples:,} samples and this one has "
                f"{plan.reference_samples:,}. A probe's range and kurtosis depend on that, so it may judge worse."
            )
        return Screen(self.forests, fractions, manifest)


@dataclass(frozen=True)
class Screen:
    """A filter at work on one cohort."""

    forests: Mapping[str, Forest]
    fractions: Statistics
    manifest: Annotation | None

    def keeps(self, calls: Calls, probes: Sequence[str], statistics: Statistics) -> Bools:
        """Which of a block's calls most trees keep. ``probes`` has an entry per call, ``statistics`` per row."""
        by_call = {name: column[calls.row] for name, column in statistics.items()}
        features = call_features(calls, probes, by_call, self.manifest)
        return self._judged(Forest.keeps, features, calls.hyper, calls.sample).astype(bool)

    def votes(self, features: Features, hyper: Bools, sample: Ints) -> Floats:
        """The share of the trees that keep each call, from its `call_features`, its direction and its sample."""
        return self._judged(Forest.votes, features, hyper, sample)

    def _judged(
        self, judge: Callable[[Forest, Any], NDArray[Any]], features: Features, hyper: Bools, sample: Ints
    ) -> Floats:
        features = features | {name: column[sample] for name, column in self.fractions.items()}
        found = np.zeros(len(sample))
        for number, direction in enumerate(DIRECTIONS):
            forest, own = self.forests[direction], hyper == number
            found[own] = judge(forest, design(forest.columns, {name: column[own] for name, column in features.items()}))
        return found


def load_filter(source: Filter | str | os.PathLike[str], options: CallOptions) -> Filter:
    """The filter, or the one in that file, if it suits these ``options``."""
    check_unadjusted(options)
    return source if isinstance(source, Filter) else read_filter(source)


def check_unadjusted(options: CallOptions) -> None:
    """Refuse fences that filters are not made for."""
    if options.get("skew_adjusted"):
        raise UsageError("A filter judges calls at the plain fences, so it cannot be used with --skew-adjusted.")


def write_filter(model: Filter, path: str | os.PathLike[str]) -> None:
    """Save ``model`` as plain arrays. The file holds no sample ids and no file names."""
    columns = {direction: list(forest.columns) for direction, forest in model.forests.items()}
    arrays = {
        f"{direction}_{name}": array
        for direction, forest in model.forests.items()
        for name, array in {"roots": forest.roots, **forest.nodes}.items()
    }
    header = {"columns": columns, "reference_samples": model.reference_samples, "cells": model.cells}
    write_archive(path, "filter", header | {"fingerprints": model.fingerprints}, arrays)


def read_filter(path: str | os.PathLike[str]) -> Filter:
    """Open a filter that `write_filter` saved. Nothing in the file is run."""
    with read_archive(path, "filter") as (header, arrays):
        forests = {
            direction: Forest.from_arrays(
                header["columns"][direction], {name.removeprefix(f"{direction}_"): arrays[name] for name in arrays}
            )
            for direction in DIRECTIONS
        }
        size = max(1, int(header["reference_samples"]))
        return Filter(Path(path).name, forests, size, header["cells"], stored_fingerprints(header))
