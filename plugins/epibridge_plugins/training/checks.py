"""Comparisons with glmnet, sva, impute and R's own tests."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from epibridge import InputError
from epibridge.plugin import Block, Check, Comparison, Floats, Matrix, RSession
from epibridge.stats.elastic_net import assign_folds, cross_validate, elastic_net_path
from epibridge.stats.gaps import row_means
from epibridge_plugins.training.clocks.combat import combat
from epibridge_plugins.training.clocks.imputation import impute_knn
from epibridge_plugins.training.enrichment.gene_sets import wallenius_tails
from epibridge_plugins.training.enrichment.overlaps import overlap_test
from epibridge_plugins.training.screening.linear_tests import line_tests, site_sums, tissue_tests
from epibridge_plugins.training.screening.robust_tests import age_fits
from epibridge_plugins.training.screening.trajectories import Curves
from epibridge_r import script

_SITES, _SAMPLES, _FEWEST = 700, 60, 30


def _data(matrix: Matrix | None) -> tuple[Floats, Floats]:
    """Complete values, shape (sites, samples), from the head of the matrix or simulated, and made-up ages."""
    random = np.random.default_rng(0)
    if matrix is None:
        values = 0.5 + 0.03 * random.normal(size=(_SITES, 4)) @ random.normal(size=(4, _SAMPLES))
        values += random.normal(0, 0.04, values.shape)
    else:
        values = matrix.scan(_complete_rows, _first_rows).values
        if min(values.shape) < _FEWEST:
            raise InputError(f"it needs {_FEWEST} samples and {_FEWEST} sites without gaps.")
    signal = values[:20].sum(axis=0)
    return values, 50 + 12 * (signal - signal.mean()) / signal.std() + random.normal(0, 4, values.shape[1])


def _complete_rows(block: Block) -> Block:
    values = block.values[:, :_SAMPLES]
    rows = np.flatnonzero(np.ptp(values, axis=1) > 0)[:_SITES]
    return Block([block.probes[row] for row in rows], values[rows])


def _first_rows(blocks: Iterator[Block]) -> Block:
    kept: list[Block] = []
    for block in blocks:
        kept.append(block)
        if sum(len(part.probes) for part in kept) >= _SITES:
            break
    whole = Block.stack(kept)
    return Block(whole.probes[:_SITES], whole.values[:_SITES])


def _elastic_net(session: RSession, matrix: Matrix | None) -> Iterator[Comparison]:
    values, y = _data(matrix)
    x, random = values.T, np.random.default_rng(1)
    factors = np.r_[0, random.uniform(0.3, 3, len(values) - 1)]
    lower, upper = random.choice([-np.inf, 0], len(values)), random.choice([np.inf, 5], len(values))
    cases: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {
        "path": ({}, {}),
        "path with penalty factors and limits": (
            {"penalty_factors": factors, "lower": lower, "upper": upper},
            {"penalty.factor": factors, "lower.limits": lower, "upper.limits": upper},
        ),
    }
    for name, (ours, theirs) in cases.items():
        fitted = session.call(script("training"), "glmnet_path", x=x, y=y, alpha=0.5, threshold=1e-14, **theirs)
        weights = np.zeros((len(fitted["lambdas"]), len(values)))
        weights[:, fitted["used"].astype(int)] = fitted["weights"]
        path = elastic_net_path(x, y, threshold=1e-14, **ours)
        yield Comparison(f"training elastic net {name}", "glmnet", path.weights(), weights, 1e-4, relative=True)
    folds = assign_folds(len(y), 5)
    cv = cross_validate(x, y, folds, threshold=1e-14)
    r = session.call(script("training"), "glmnet_cv", x=x, y=y, folds=folds + 1, alpha=0.5, threshold=1e-14)
    errors, chosen = [cv.error, cv.error_se], cv.path.lambdas[[cv.index_min, cv.index_1se]]
    yield Comparison("training cross-validated error", "glmnet", errors, [r["error"], r["error_se"]], 1e-4, True)
    yield Comparison("training lambda.min and lambda.1se", "glmnet", chosen, r["chosen"], 1e-8, relative=True)


def _combat(session: RSession, matrix: Matrix | None) -> Iterator[Comparison]:
    values, ages = _data(matrix)
    batches = np.arange(len(ages)) % 3
    values = values + np.random.default_rng(2).normal(0.01, 0.02, (len(values), 3))[:, batches]
    expected = session.call(script("training"), "combat", values=values, batches=batches, protected=ages)
    combat(values, batches, ages[:, None])
    yield Comparison("training ComBat", "sva", values, expected, 1e-8)


def _knn(session: RSession, matrix: Matrix | None) -> Iterator[Comparison]:
    values = _data(matrix)[0]
    values = np.where(np.random.default_rng(3).random(values.shape) < 0.05, np.nan, values)
    expected = session.call(script("training"), "impute_knn", values=values)
    impute_knn(values, row_means(values))
    yield Comparison("training KNN imputation", "impute", values, expected, 1e-8)


def _site_tests(session: RSession, matrix: Matrix | None) -> Iterator[Comparison]:
    values, ages = _data(matrix)
    values, tissue = values[:_FEWEST], np.arange(len(ages)) % 3
    expected = session.call(script("training"), "linear_tests", values=values, age=ages, tissue=tissue.astype(str))
    sums = site_sums(values, ages)
    ours = line_tests(sums) | tissue_tests(values, ages, [np.flatnonzero(tissue == t) for t in range(3)], sums)
    ours["spline"] = Curves(np.arange(len(ages)), ages, 2 / 3)(Block([""] * len(values), values))[0]["f"]
    names = {"slope": ["b_age"], "F-regression": ["f"], "age × tissue": ["f_age", "f_tissue", "f_interaction"]}
    columns = iter(expected.T)
    for name, keys in (names | {"spline test": ["spline"]}).items():
        theirs = [next(columns) for _ in keys]
        yield Comparison(f"training {name}", "stats::lm", [ours[key] for key in keys], theirs, 1e-8, relative=True)


def _robust_errors(session: RSession, matrix: Matrix | None) -> Iterator[Comparison]:
    values, ages = _data(matrix)
    values = values[:_FEWEST]
    expected = session.call(script("training"), "robust_f", values=values, age=ages)
    ours = age_fits(values, ages, np.empty((0, len(ages))), np.arange(len(ages))).test()["f"]
    yield Comparison("training sandwich test of the slope", "sandwich", ours, expected, 1e-8, relative=True)


def _adjusted(session: RSession, matrix: Matrix | None) -> Iterator[Comparison]:
    values, ages = _data(matrix)
    random = np.random.default_rng(5)
    covariates = np.vstack([values[-2:], np.arange(len(ages)) % 4 == np.arange(1, 4)[:, None]])
    values = np.where(random.random((_FEWEST, len(ages))) < 0.03, np.nan, values[:_FEWEST])
    expected = session.call(script("training"), "adjusted_slopes", values=values, age=ages, covariates=covariates.T)
    fits = age_fits(values, ages, covariates, np.arange(len(ages)))
    ours = {
        "slope": (fits.slope, "stats::lm"),
        "standard error": (fits.slope_error(robust=False), "stats::lm"),
        "sandwich error": (fits.slope_error(), "sandwich"),
    }
    for (name, (found, reference)), theirs in zip(ours.items(), expected.T, strict=True):
        yield Comparison(f"training adjusted {name}", reference, found, theirs, 1e-8, relative=True)


def _fisher(session: RSession, matrix: Matrix | None) -> Iterator[Comparison]:
    tables = np.random.default_rng(4).integers(1, [15, 40, 200, 900], (12, 4))
    expected = session.call(script("training"), "fisher_tests", tables=tables)
    cells = np.array([[True, True, False, False], [True, False, True, False]])
    tests = [overlap_test(*cells.repeat(counts, axis=1)) for counts in tables]
    reference = "stats::fisher.test"
    yield Comparison(
        "training enrichment log p", reference, np.log([t["p"] for t in tests]), np.log(expected[:, 0]), 1e-8
    )
    # R finds the odds ratio only to about four digits.
    yield Comparison(
        "training enrichment odds ratio", reference, [t["odds_ratio"] for t in tests], expected[:, 1], 1e-3, True
    )


def _wallenius(session: RSession, matrix: Matrix | None) -> Iterator[Comparison]:
    random = np.random.default_rng(6)
    marked, drawn, odds = random.integers(5, 400, 20), random.integers(50, 4000, 20), np.exp(random.normal(0, 0.7, 20))
    found = random.binomial(marked, drawn / 15_000)
    urns = np.column_stack([found, np.full(20, 15_000), marked, drawn])
    expected = session.call(script("training"), "wallenius_tails", urns=urns, odds=odds)
    ours = [wallenius_tails(*urn, own) for urn, own in zip(urns, odds, strict=True)]  # type: ignore[call-arg]
    yield Comparison("training gene sets log p", "BiasedUrn", np.log(ours), np.log(expected), 1e-6)


CHECKS = [
    Check("training elastic net", ("glmnet",), _elastic_net),
    Check("training ComBat", ("sva",), _combat),
    Check("training KNN imputation", ("impute",), _knn),
    Check("training site tests", ("splines",), _site_tests),
    Check("training sandwich errors", ("sandwich",), _robust_errors),
    Check("training adjusted screen", ("sandwich",), _adjusted),
    Check("training enrichment", ("stats",), _fisher),
    Check("training gene sets", ("BiasedUrn",), _wallenius),
]
