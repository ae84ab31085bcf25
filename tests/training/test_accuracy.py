import numpy as np
import pytest
from scipy import stats

from epibridge.stats.accuracy import accuracy, correlation


def test_figures_leave_out_samples_that_lack_either_value():
    figures = accuracy(np.array([2, 2, 7, np.nan, 9]), np.array([1, 4, 3, 5, np.nan]))
    assert figures == pytest.approx({"n": 3, "r": 1 / 28**0.5, "median_error": 2, "rmse": 7**0.5, "bias": 1})
    nothing = accuracy(np.array([np.nan]), np.array([1.0]))
    assert nothing.pop("n") == 0
    assert np.isnan(list(nothing.values())).all()


def test_correlation_is_pearsons_by_row_and_missing_for_a_constant_or_two_pairs():
    random = np.random.default_rng(0)
    x, y = 1e6 + random.normal(size=(4, 30)), random.normal(size=30)
    np.testing.assert_allclose(correlation(x, y), [stats.pearsonr(row, y)[0] for row in x])
    assert np.isnan(correlation(np.full(30, 0.1), y))
    for pairs in 0, 2:
        np.testing.assert_array_equal(correlation(x[:, :pairs], y[:pairs]), np.full(4, np.nan), strict=True)
