"""``sem train-filter``: growing and tuning forests on replicates, and testing them on unseen subjects."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Any, Literal, TypeAlias, Unpack

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from epibridge import InputError, ReadOptions
from epibridge.plugin import (
    Bools,
    CellsLike,
    Floats,
    Ints,
    MatrixLike,
    TableLike,
    check_choice,
    check_range,
    count,
    keep,
    parallel_map,
    progress,
    recorded,
)
from epibridge_plugins.sem.calling import DIRECTIONS
from epibridge_plugins.sem.features import (
    cell_features,
    design,
    feature_columns,
    feature_of,
    informative_columns,
    model_columns,
)
from epibridge_plugins.sem.filters.applying import MAJORITY, Filter, Forest, check_unadjusted
from epibridge_plugins.sem.planning import CallOptions, open_inputs, plan_calls
from epibridge_plugins.sem.references.members import fingerprints
from epibridge_plugins.sem.replicates.agreement import (
    ALMOST_SHARED,
    GAIN,
    auc,
    check_cutoff,
    load_agreement,
    load_tables,
    pair_counts,
)
from epibridge_plugins.sem.replicates.pairs import (
    PairedCalls,
    concordance,
    find_pairs,
    is_reliable,
    paired_calls,
    refuse_replicates_in_reference,
)

FeatureChoice = Literal["paper", "data"]

_FEWEST_OF_EACH_LABEL = 10
_FEATURES_PER_SPLIT: tuple[str | float, ...] = ("sqrt", 0.5)
_ROWS_PER_TREE = (0.3, 1.0)
_SHARES_OF_TREES = (0.25, 0.5, 1.0)
_TUNING_ROWS = 4000
# Trees on more calls than this judge no better, and would make time and memory grow without bound.
_MOST_ROWS = 10_000


@dataclass(frozen=True)
class Training:
    """The ``filter`` grown on all pairs, a ``summary`` of held-out results, and each feature's ``importance``.

    ``loads`` and ``pairs`` are the summary and the pairs of `reliability` with a filter, from the held-out votes.
    """

    filter: Filter
    summary: pd.DataFrame
    importance: pd.DataFrame
    loads: pd.DataFrame
    pairs: pd.DataFrame


@recorded("sem train-filter")
def train_filter(
    betas: MatrixLike,
    samples: TableLike | None = None,
    *,
    subject: str | None = None,
    replicate: str | None = None,
    cutoff: float = ALMOST_SHARED,
    cells: CellsLike | None = None,
    select: FeatureChoice = "paper",
    folds: int = 5,
    trees: int = 200,
    seed: int = 0,
    reading: ReadOptions | None = None,
    **options: Unpack[CallOptions],
) -> Training:
    """Train two random forests to tell shared and almost shared calls from unshared ones.

    Subjects are split into ``folds``. Each fold is judged by forests that were tuned and grown on the others, and
    every figure of the summary comes from those votes. A forest has at most ``trees`` trees. Its features are
    the paper's, or with ``select="data"`` those that go with reliability in the subjects that it is grown on. The other
    arguments are those of `reliability`. Markov, Levine and Higgins-Chen 2024 (doi:10.1007/s11357-024-01191-3).
    """
    check_cutoff(cutoff)
    check_choice("select", select, FeatureChoice)
    check_unadjusted(options)
    check_range("folds", folds, 2)
    check_range("trees", trees, 1)
    matrix, source = open_inputs(betas, options, reading)
    pairs = find_pairs(matrix, samples, subject, replicate)
    fractions, cell_reference = cell_features(matrix, cells)
    plan = plan_calls(matrix, source, options, seed, classes=True, moments=True)
    refuse_replicates_in_reference(plan, pairs)
    found = paired_calls(plan, pairs, cutoff)
    columns = pairs.columns.ravel()[found.table["place"]]
    found.features.update({name: values[columns] for name, values in fractions.items()})
    directions = {name: _Direction.of(name, found, select, folds, seed) for name in DIRECTIONS}
    found.features.clear()

    # Fold -1 holds nothing out, and gives the forest to keep.
    tasks = [(name, fold) for name in DIRECTIONS for fold in range(-1, folds)]
    grow = partial(_grow_and_judge, select, folds=folds, trees=trees, seed=seed)
    votes, grown = {name: np.empty(len(direction.calls)) for name, direction in directions.items()}, {}
    with progress("Growing forests", len(tasks)) as show:
        results = parallel_map(grow, (directions[name].split(fold) for name, fold in tasks))
        for done, ((name, fold), (fitted, held_out)) in enumerate(zip(tasks, results, strict=True), start=1):
            votes[name][directions[name].calls["fold"] == fold] = held_out
            if fold < 0:
                grown[name] = fitted
            show(done)

    rows, importances, curves = [], [], {}
    for name, direction in directions.items():
        forest, importance, settings = grown[name]
        rows.append(
            {"load": f"{name}SEM"}
            | _held_out(direction, votes[name], found.shares[f"{name}SEM"], cutoff)
            | vars(settings)
        )
        importances.append(_importance(name, forest.columns, importance))
        curves[f"{name}SEM"] = direction.examples.reliable[direction.labelled], votes[name][direction.labelled]
    assert plan.caller.reference is not None
    trained_on = fingerprints(matrix, plan.caller.reference.telling_probes(), pairs.columns.ravel())
    forests = {name: grown[name][0] for name in DIRECTIONS}
    every_vote = np.empty(len(found.table))
    for name, direction in directions.items():
        every_vote[direction.calls.index] = votes[name]
    loads, by_pair = load_tables(found.voted(every_vote), pairs, plan, None, cutoff)
    training = Training(
        Filter("the filter", forests, plan.reference_samples, cell_reference, trained_on),
        pd.DataFrame(rows).astype({"features_per_split": str}),
        pd.concat(importances, ignore_index=True),
        # Each fold's forests learn from the other folds' subjects, so a test across subjects would not hold.
        loads.drop(columns=GAIN),
        by_pair,
    )
    keep("sem training", (training, curves))
    return training


@dataclass(frozen=True)
class _Direction:
    """The calls of one direction with their ``fold``, and the same rows as examples."""

    calls: pd.DataFrame
    examples: Examples

    @classmethod
    def of(cls, name: str, found: PairedCalls, select: FeatureChoice, folds: int, seed: int) -> _Direction:
        own = np.asarray(found.table["hyper"] == DIRECTIONS.index(name))
        calls, features = found.table[own], {feature: values[own] for feature, values in found.features.items()}
        subjects, reliable = calls["place"].to_numpy() // 2, is_reliable(calls["concordance"])
        unshared = int((calls["concordance"] == "unshared").sum())
        people = len(np.unique(subjects[calls["concordance"] != "unknown"]))
        if min(reliable.sum(), unshared) < _FEWEST_OF_EACH_LABEL or people < 2 * folds:
            raise InputError(
                f"Too few {name}SEMs to train on: {reliable.sum():,} reliable and {unshared:,} unshared in "
                f"{count(people, 'subject')}. At least {_FEWEST_OF_EACH_LABEL} of each are needed, "
                f"in {2 * folds} subjects (twice --folds)."
            )
        columns = model_columns(name, features) if select == "paper" else feature_columns(features, features)
        examples = Examples(columns, design(columns, features), reliable, subjects)
        return cls(calls.assign(fold=subject_folds(subjects, folds, seed)), examples)

    @property
    def labelled(self) -> Bools:
        return np.asarray(self.calls["concordance"] != "unknown")

    def split(self, fold: int) -> tuple[Examples, Examples]:
        """The labelled calls outside ``fold``, and all those in it."""
        inside = np.asarray(self.calls["fold"] == fold)
        return self.examples.only(self.labelled & ~inside), self.examples.only(inside)


def _grow_and_judge(select: FeatureChoice, split: tuple[Examples, Examples], **settings: int) -> tuple[Tuned, Floats]:
    training, held_out = split
    if select == "data":
        chosen = informative_columns(training.columns, training.design, training.reliable)
        training, held_out = training.with_columns(chosen), held_out.with_columns(chosen)
    fitted = tuned_forest(training, **settings)
    return fitted, fitted[0].votes(held_out.design)


def _held_out(direction: _Direction, votes: Floats, shares: Floats, cutoff: float) -> dict[str, Any]:
    calls, reliable, labelled = direction.calls, direction.examples.reliable, direction.labelled
    by_fold = pd.Series(
        auc(reliable[rows], votes[rows])
        for rows in (labelled & np.asarray(calls["fold"] == fold) for fold in calls["fold"].unique())
    )
    kept = calls[votes > MAJORITY]
    row = {
        "subjects": len(np.unique(direction.examples.subjects)),
        "calls": len(calls),
        "kept": len(kept),
        "auc": auc(reliable[labelled], votes[labelled]),
        "auc_lowest_fold": by_fold.min(),
        "auc_highest_fold": by_fold.max(),
        "auc_deltaIQR_alone": auc(reliable[labelled], calls["deltaIQR"].to_numpy()[labelled]),
    }
    stages = {"before": calls, "after": kept.assign(concordance=concordance(kept, cutoff))}
    figures = {stage: load_agreement(pair_counts(rows, len(shares)), shares) for stage, rows in stages.items()}
    return row | {f"{name}_{stage}": figures[stage][name] for name in figures["before"] for stage in stages}


def _importance(direction: str, columns: Sequence[str], by_column: Floats) -> pd.DataFrame:
    """The levels of a category are added up."""
    totals = pd.Series(by_column).groupby(np.array([feature_of(column) for column in columns])).sum()
    ranked = (totals / totals.sum()).sort_values(ascending=False, kind="stable")
    return pd.DataFrame({"load": f"{direction}SEM", "feature": ranked.index, "importance": ranked.to_numpy()})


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

    def with_columns(self, chosen: list[int]) -> Examples:
        """Some of the columns."""
        return replace(self, columns=[self.columns[at] for at in chosen], design=self.design.take(chosen, axis=1))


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
