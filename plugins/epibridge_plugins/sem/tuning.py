"""Growing a forest whose settings are chosen by cross-validation over subjects."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from epibridge.arrays import Bools, Floats, Ints
from epibridge_plugins.sem.forest import Forest

_FEATURES_PER_SPLIT: tuple[str | float, ...] = ("sqrt", 0.5)
_ROWS_PER_TREE = (0.3, 1.0)
_SHARES_OF_TREES = (0.25, 0.5, 1.0)
_TUNING_ROWS = 4000
# Trees on more calls than this judge no better, and would make time and memory grow without bound.
_MOST_ROWS = 10_000


@dataclass(frozen=True)
class Examples:
    """Calls to learn from: a ``design`` over ``columns``, whether each is ``reliable``, and its subject's number."""

    columns: Sequence[str]
    design: NDArray[np.float32]
    reliable: Bools
    subjects: Ints

    def only(self, rows: Bools | Ints) -> Examples:
        """Some of the calls."""
        return Examples(self.columns, self.design[rows], self.reliable[rows], self.subjects[rows])


@dataclass(frozen=True)
class Settings:
    """What is tuned."""

    features_per_split: str | float
    rows_per_tree: float
    trees: int


Tuned: TypeAlias = tuple[Forest, Floats, Settings]


def subject_folds(subjects: Ints, folds: int, seed: int) -> Ints:
    """A random fold for each entry, the same for all entries of a subject."""
    distinct, position = np.unique(subjects, return_inverse=True)
    return (np.random.default_rng(seed).permutation(len(distinct)) % folds)[position]


def tuned_forest(examples: Examples, folds: int, trees: int, seed: int) -> Tuned:
    """A forest of at most ``trees`` trees, the Gini importance of its columns, and its settings.

    The shape of the trees is chosen with small forests, and then their number.
    """
    sample = examples.only(np.random.default_rng(seed).permutation(len(examples.subjects))[:_TUNING_ROWS])
    fold_of = subject_folds(sample.subjects, folds, seed)
    counts = sorted({max(1, round(share * trees)) for share in _SHARES_OF_TREES})

    def scores(settings: Settings, sizes: Sequence[int]) -> list[float]:
        votes = np.empty((len(sizes), len(fold_of)))
        for held_out in (fold_of == fold for fold in np.unique(fold_of)):
            forest, _ = _grow(sample.only(~held_out), settings, seed)
            # The first trees of a forest are the smaller forest of the same seed.
            votes[:, held_out] = [forest.votes(sample.design[held_out], size) for size in sizes]
        return [auc(sample.reliable, row) for row in votes]

    shares = _ROWS_PER_TREE if min(_ROWS_PER_TREE) * len(examples.subjects) < _MOST_ROWS else (1.0,)
    grid = [Settings(features, rows, counts[0]) for features, rows in product(_FEATURES_PER_SPLIT, shares)]
    best = max(grid, key=lambda settings: scores(settings, counts[:1]))
    best = replace(best, trees=counts[np.argmax(scores(replace(best, trees=trees), counts))])
    return *_grow(examples, best, seed), best


def auc(labels: Bools, scores: Floats) -> float:
    """The area under the ROC curve; NaN unless both labels occur."""
    from sklearn.metrics import roc_auc_score

    return float(roc_auc_score(labels, scores)) if labels.any() and not labels.all() else np.nan


def _grow(examples: Examples, settings: Settings, seed: int) -> tuple[Forest, Floats]:
    """Trees on bootstrap samples, as ``RandomForestClassifier`` grows them.

    That class resets the process's warning filters for each tree, which goes wrong when threads grow forests at once.
    On labels of 0 and 1 the squared error is half the Gini impurity, so a regression tree makes the same splits, and
    it skips checks of the labels that cost more than a small tree.
    """
    from sklearn import config_context
    from sklearn.tree import DecisionTreeRegressor

    random, labels = np.random.RandomState(np.random.PCG64(seed)), examples.reliable.astype(float)
    # scikit-learn finds missing values only while it checks its input, which is slow.
    gaps = bool(np.isnan(examples.design).any())
    trees, draws = [], max(1, min(round(settings.rows_per_tree * len(labels)), _MOST_ROWS))
    with config_context(skip_parameter_validation=True):
        for _ in range(settings.trees):
            rows, repeats = np.unique(random.randint(len(labels), size=draws), return_counts=True)
            tree = DecisionTreeRegressor(max_features=settings.features_per_split, random_state=random)
            trees.append(tree.fit(examples.design[rows], labels[rows], repeats.astype(float), check_input=gaps))
    importance = np.mean([tree.tree_.compute_feature_importances() for tree in trees], axis=0)
    return Forest.from_fitted(examples.columns, trees), importance
