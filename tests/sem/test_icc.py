import numpy as np
import pandas as pd
import pytest

from epibridge.errors import InputError
from epibridge.stats.icc import icc


def test_matches_irr(reference):
    ratings = pd.read_csv(reference / "sem/icc_input.csv")
    expected = pd.read_csv(reference / "sem/icc_expected.csv", index_col="table")
    for name, row in expected.iterrows():
        ours = icc(ratings[ratings.table == name].pivot(index="subject", columns="rater", values="value"))
        found = [ours.estimate, ours.lower, ours.upper, ours.f, ours.df1, ours.df2, ours.p]
        np.testing.assert_allclose(found, row, rtol=1e-9)


def test_ignores_units_and_incomplete_subjects():
    rng = np.random.default_rng(0)
    ratings = rng.normal(size=(20, 1)) + rng.normal(size=(20, 3))
    changed = icc(np.vstack([5 * ratings + 100, [1, np.nan, 2]]))
    assert changed.n == 20
    assert changed.lower == pytest.approx(icc(ratings).lower)


def test_degenerate_tables():
    assert icc([[0.1, 0.1], [0.7, 0.7], [0.3, 0.3]]).lower == 1
    assert np.isnan(icc(np.full((5, 2), 0.1)).estimate)
    assert np.isnan(icc([[1, 2]]).estimate)
    with pytest.raises(InputError):
        icc([1, 2, 3])
