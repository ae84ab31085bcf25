import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from epibridge import InputError, Workers
from epibridge.stats.elastic_net import assign_folds, cross_validate, elastic_net_path, solver
from epibridge_r import script


@pytest.fixture(params=["gram", "working set"])
def either_solver(request, monkeypatch):
    if request.param == "working set":
        monkeypatch.setattr(solver, "_GRAM_ALWAYS", 0)
        monkeypatch.setattr(solver, "_GRAM_IF_TALL", 0)


def correlated(samples, features, seed):
    random = np.random.default_rng(seed)
    x = random.normal(size=(samples, 3)) @ random.normal(size=(3, features)) + random.normal(size=(samples, features))
    y = x[:, :5].sum(axis=1) + random.normal(size=samples)
    return x * random.uniform(0.01, 2, features) + random.normal(size=features), 50 + 7 * y


@pytest.mark.parametrize("case", ["plain", "penalty", "limits", "penalty_limits", "unstandardized", "lasso"])
def test_paths_match_glmnet(from_r, either_solver, case):
    features, expected = from_r("features"), from_r(f"path_{case}")
    settings = {"alpha": 1 if case == "lasso" else 0.5, "standardize": case != "unstandardized"}
    if "penalty" in case:
        settings["penalty_factors"] = features["penalty_factor"]
    if "limits" in case:
        settings |= {"lower": features["lower"], "upper": features["upper"]}
    path = elastic_net_path(from_r("x", index_col=0), from_r("y")["y"], threshold=1e-14, **settings)
    weights = expected[features["feature"]].to_numpy()
    np.testing.assert_allclose(path.lambdas, expected["lambda"], rtol=1e-6)
    np.testing.assert_allclose(path.weights(), weights, atol=1e-4 * np.abs(weights).max(), rtol=0)
    np.testing.assert_allclose(path.intercepts, expected["intercept"], atol=1e-4 * np.abs(weights).max(), rtol=0)
    np.testing.assert_allclose(path.r2, expected["dev_ratio"], atol=1e-6)
    assert path.nonzero.tolist() == expected["df"].tolist()


@pytest.mark.parametrize("case", ["auto", "fixed"])
def test_cross_validation_matches_glmnet(from_r, either_solver, case):
    expected, summary, y = from_r(f"cv_{case}"), from_r("cv_summary", index_col=0).loc[case], from_r("y")
    grid = expected["lambda"] if case == "fixed" else None
    cv = cross_validate(from_r("x", index_col=0), y["y"], y["foldid"], lambdas=grid, threshold=1e-14)
    np.testing.assert_allclose(cv.error, expected["cvm"], rtol=1e-5)
    np.testing.assert_allclose(cv.error_se, expected["cvsd"], rtol=1e-5)
    assert (cv.index_min + 1, cv.index_1se + 1) == (summary["index_min"], summary["index_1se"])


@given(
    seed=st.integers(0, 10**6),
    features=st.sampled_from([6, 50, 700]),
    alpha=st.sampled_from([0, 0.2, 0.5, 1]),
    kind=st.sampled_from([np.float32, np.float64]),
    standardize=st.booleans(),
    limited=st.booleans(),
)
def test_optimality_conditions(seed, features, alpha, kind, standardize, limited):
    x, y = correlated(30, features, seed)
    x, random = x.astype(kind), np.random.default_rng(seed)
    factors = np.r_[0, random.uniform(0.2, 3, features - 1)]
    lower, upper = (sign * random.choice([0, 1, np.inf] if limited else [np.inf], features) for sign in (-1, 1))
    path = elastic_net_path(
        x, y, alpha=alpha, penalty_factors=factors, lower=lower, upper=upper, standardize=standardize,
        threshold=1e-20, lambda_count=12, lambda_ratio=0.05,
    )  # fmt: skip
    x, factors = x.astype(float), factors / factors.mean()
    scale = x.std(axis=0) if standardize else 1
    for penalty, weights, fitted in list(zip(path.lambdas, path.weights(), path.predict(x).T, strict=True))[1:]:
        assert abs((y - fitted).mean()) < 1e-8
        assert (weights >= lower - 1e-12).all() and (weights <= upper + 1e-12).all()
        pull = x.T @ (y - fitted) / len(y) / scale - penalty * factors * (1 - alpha) * weights * scale / y.std()
        bound = penalty * factors * alpha
        gain_upward = pull - np.where(weights < 0, -bound, bound)
        gain_downward = -pull - np.where(weights > 0, -bound, bound)
        assert gain_upward[weights < upper - 1e-12].max(initial=0) < 1e-6 * y.std()
        assert gain_downward[weights > lower + 1e-12].max(initial=0) < 1e-6 * y.std()


@pytest.mark.parametrize("settings", [{}, {"lower": 0}, {"standardize": False}, {"lambdas": [9, 3, 3, 1, 0.2]}])
def test_the_check_finds_every_feature_that_was_not_expected_to_enter(monkeypatch, settings):
    x, y = correlated(40, 400, 6)
    every_feature = elastic_net_path(x, y, threshold=1e-22, **settings)
    for name, value in ("_GRAM_ALWAYS", 0), ("_GRAM_IF_TALL", 0), ("_LIKELY", 1e9), ("_LONGEST_BATCH", 40):
        monkeypatch.setattr(solver, name, value)
    path = elastic_net_path(x, y, threshold=1e-22, **settings)
    np.testing.assert_allclose(path.weights(), every_feature.weights(), atol=1e-5)


def test_early_stopping_down_to_lambda_zero_takes_the_steps_of_glmnet(r_with):
    x, y = correlated(50, 90, 4)
    grid = np.linspace(1, 0, 1001)
    fit = r_with("glmnet").call(
        script("training"), "glmnet_path", x=x, y=y, alpha=0.5, threshold=1e-7, **{"lambda": grid}
    )
    np.testing.assert_allclose(
        elastic_net_path(x, y, lambdas=grid, threshold=1e-7).weights(), fit["weights"], atol=1e-7
    )


@pytest.mark.parametrize("grid", [[0.3], np.geomspace(20, 0.3, 30)], ids=["one lambda", "path"])
def test_the_default_ends_nearer_to_the_optimum_than_glmnets(r_with, grid):
    x, y = correlated(80, 1500, 6)
    ours = elastic_net_path(x, y, lambdas=grid).weights(-1)
    theirs, optimum = np.zeros((2, x.shape[1]))
    for weights, threshold in (theirs, 1e-7), (optimum, 1e-16):
        settings = {"alpha": 0.5, "threshold": threshold, "lambda": np.array(grid)}
        fit = r_with("glmnet").call(script("training"), "glmnet_path", x=x, y=y, **settings)
        weights[fit["used"].astype(int)] = np.atleast_2d(fit["weights"])[-1]
    assert np.linalg.norm(ours - optimum) < 0.7 * np.linalg.norm(theirs - optimum)


def test_small_folds_match_glmnet(r_with):
    (x, y), folds = correlated(22, 12, 5), assign_folds(22)
    fit = r_with("glmnet").call(script("training"), "glmnet_cv", x=x, y=y, folds=folds + 1, alpha=0.5, threshold=1e-14)
    np.testing.assert_allclose(cross_validate(x, y, folds, threshold=1e-14).error_se, fit["error_se"], rtol=1e-5)


def test_lambda_zero_is_least_squares():
    x, y = correlated(60, 8, 1)
    path = elastic_net_path(x, y, lambdas=[0, 1], threshold=1e-24)
    expected = np.linalg.lstsq(np.c_[np.ones(60), x], y)[0]
    np.testing.assert_allclose(np.r_[path.intercepts[-1], path.weights(-1)], expected, rtol=1e-7)


def test_sample_weights_repeat_samples_and_infinite_penalties_exclude(either_solver):
    x, y = correlated(40, 60, 2)
    counts = np.random.default_rng(0).integers(0, 3, 40)
    settings = {"lambdas": [4, 1], "threshold": 1e-22}
    weighted = elastic_net_path(x, y, sample_weights=counts, penalty_factors=np.r_[np.inf, np.ones(59)], **settings)
    repeated = elastic_net_path(x.repeat(counts, axis=0)[:, 1:], y.repeat(counts), **settings)
    np.testing.assert_allclose(weighted.weights(), np.c_[[0, 0], repeated.weights()], atol=1e-6)


def test_threads_and_layout_change_nothing_and_inputs_are_untouched():
    x, y = correlated(45, 800, 3)
    columns, folds = np.asfortranarray(x), assign_folds(45, 5)
    with Workers(jobs=1):
        serial = cross_validate(x, y, folds)
    with Workers(jobs=3):
        threaded = cross_validate(columns, y, folds)
    np.testing.assert_array_equal(serial.predicted, threaded.predicted)
    np.testing.assert_array_equal(columns, x)
    assert columns.flags.writeable


def test_folds_keep_groups_together():
    groups = np.repeat(list("abcdefghijkl"), 3)
    folds = assign_folds(36, 4, groups=groups, seed=5)
    assert np.bincount(folds).tolist() == [9] * 4
    assert (folds.reshape(12, 3) == folds[::3, None]).all()
    assert (folds != assign_folds(36, 4, groups=groups, seed=6)).any()
    with pytest.raises(InputError, match="more folds"):
        assign_folds(36, 13, groups=groups)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"y": np.full(20, 0.1)}, "constant"),
        ({"y": np.arange(19)}, "each of the 20"),
        ({"x": np.full((20, 6), np.nan)}, "missing"),
        ({"x": np.full((20, 6), 0.3)}, "Every feature is constant"),
        ({"alpha": 2}, "alpha"),
        ({"lambdas": [-1]}, "lambda"),
        ({"lower": 1}, "lower limit"),
        ({"penalty_factors": 0}, "Penalty factors"),
        ({"penalty_factors": [1, 2]}, "6 numbers"),
        ({"threshold": 0}, "threshold"),
    ],
)
def test_bad_input(change, words):
    with pytest.raises(InputError, match=words):
        elastic_net_path(**dict(zip("xy", correlated(20, 6, 0), strict=True)) | change)


def test_the_path_does_not_import_scikit_learn():
    code = "import sys, epibridge.stats.elastic_net; sys.exit('sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("penalty", ["min", 0.01])
def test_estimator_checks(penalty):
    from sklearn.utils.estimator_checks import check_estimator

    from epibridge.stats.elastic_net.estimator import GlmnetRegressor

    check_estimator(GlmnetRegressor(penalty=penalty, folds=3))
