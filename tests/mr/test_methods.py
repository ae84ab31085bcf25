"""Properties of the methods on arrays, from theory."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.stats import binom, norm

from epibridge.errors import InputError
from epibridge_plugins import mr
from epibridge_plugins.mr.checks import simulated_instruments, simulated_region
from epibridge_plugins.mr.methods.colocalisation import JointModel

seeds = st.integers(0, 2**32 - 1)


def figures(*arrays):
    found = mr.estimate(*arrays)
    found.pop("method")
    return list((found | {"median": mr.weighted_median(*arrays, draws=0)["median_b"]}).values())


@given(seeds, st.integers(1, 9))
def test_alleles_and_order_of_instruments_do_not_matter(seed, k):
    x, sx, y, sy, ld = (values[0] for values in simulated_instruments(1, k, seed).values())
    random = np.random.default_rng(seed)
    signs, order = random.choice([-1, 1], k), random.permutation(k)
    turned = (
        (x * signs)[order],
        sx[order],
        (y * signs)[order],
        sy[order],
        (ld * np.outer(signs, signs))[order][:, order],
    )
    assert_allclose(figures(*turned), figures(x, sx, y, sy, ld), rtol=1e-7)


def test_egger_turns_the_ld_with_the_effects():
    x, sx, y, sy, ld = (values[0] for values in simulated_instruments(1, 8).values())
    signs = np.sign(x)
    design, covariance = np.column_stack([np.ones(8), np.abs(x)]), ld * np.outer(signs * sy, signs * sy)
    weighted = np.linalg.solve(covariance, design)
    found = mr.estimate(x, sx, y, sy, ld, preset="paper")
    assert_allclose(
        [found["egger_int"], found["egger_b"]], np.linalg.solve(weighted.T @ design, weighted.T @ (signs * y))
    )


def test_egger_leaves_out_a_snp_without_effect():
    x, sx, y, sy, ld = (values[0] for values in simulated_instruments(1, 6).values())
    x[0] = 0
    whole, rest = mr.estimate(x, sx, y, sy, ld), mr.estimate(x[1:], sx[1:], y[1:], sy[1:], ld[1:, 1:])
    assert_allclose([whole["egger_b"], whole["egger_se"]], [rest["egger_b"], rest["egger_se"]])


def test_equal_effects_leave_egger_undefined_and_report_ivw():
    found = mr.estimate([0.2, 0.2, -0.2], [0.01] * 3, [0.1, 0.3, -0.2], [0.1] * 3)
    assert np.isnan(found["egger_b"]) and found["method"] == "ivw" and found["b"] == pytest.approx(1)


@pytest.mark.parametrize("z", [9, 30, 200])
def test_small_p_values_keep_their_digits(z):
    x = np.array([1.0, 2, 3])
    found = mr.estimate(x, x / 100, 10 + x * z / np.sqrt(2), np.ones(3), preset="paper")
    assert found["method"] == "egger"
    assert_allclose([found["egger_p"], found["log10_p"]], [2 * norm.sf(z), (norm.logsf(z) + np.log(2)) / np.log(10)])


@pytest.mark.parametrize(("k", "widened"), [(2, False), (3, False), (4, True)])
def test_heterogeneity_widens_the_se_only_from_four_instruments(k, widened):
    x, y = np.ones(k), np.arange(k) * 10.0
    assert mr.estimate(x, x, y, x, preset="paper")["ivw_se"] == pytest.approx(
        (y.std(ddof=1) if widened else 1) / np.sqrt(k)
    )


@pytest.mark.parametrize("k", [1, 2, 3, 10])
def test_false_positives_on_nulls(k):
    tests = 20_000
    x, sx, _, sy, ld = simulated_instruments(tests, k, seed=k).values()
    y = sy * np.einsum("nij,nj->ni", np.linalg.cholesky(ld), np.random.default_rng(9).standard_normal(x.shape))
    false = np.sum(mr.estimate(x, sx, y, sy, ld, preset="paper", intercept_p=0)["p"] < 0.05)
    # From four instruments the SE is never narrowed, so the rate is P(|z| > 1.96 max(1, σ)).
    sigma = np.sqrt(np.random.default_rng(0).chisquare(k - 1, 200_000) / (k - 1)) if k > 3 else 1
    low, high = binom.interval(0.999, tests, np.mean(2 * norm.sf(1.959964 * np.maximum(sigma, 1))))
    assert low <= false <= high
    # The paper's choice of gEgger by its intercept is a little liberal, and the default is not.
    assert np.sum(mr.estimate(x, sx, y, sy, ld)["p"] < 0.05) <= high
    reported = np.mean(mr.estimate(x, sx, y, sy, ld, preset="paper")["p"] < 0.05)
    assert reported == pytest.approx({1: 0.05, 2: 0.05, 3: 0.07, 10: 0.06}[k], abs=0.01)


def test_a_singular_matrix_fails_only_its_own_exposure():
    data = simulated_instruments(3, 4)
    sound = mr.estimate(**data)["b"]
    data["ld"][1] = 1
    found = mr.estimate(**data)
    assert_allclose(found["b"], [sound[0], np.nan, sound[2]])
    assert found["method"][1] == ""


def test_weighted_median_se_is_the_sd_over_redraws():
    x, sx, y, sy, _ = (values[0] for values in simulated_instruments(1, 7).values())
    random, weights, medians = np.random.default_rng(5), (x / sy) ** 2 / np.sum((x / sy) ** 2), []
    for ratios in random.normal(y, sy, (5000, 7)) / random.normal(x, sx, (5000, 7)):
        order = np.argsort(ratios)
        medians.append(np.interp(0.5, np.cumsum(weights[order]) - weights[order] / 2, ratios[order]))
    assert mr.weighted_median(x, sx, y, sy, draws=20_000)["median_se"] == pytest.approx(np.std(medians), rel=0.05)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"sy": [1, 0]}, "positive"),
        ({"y": [1, np.nan]}, "missing"),
        ({"x": [1, 2, 3]}, "one shape"),
        ({"ld": np.eye(3)}, "2 × 2"),
        ({"ld": [[1, 0], [0.4, 1]]}, "symmetric"),
        ({"ld": [[1, np.nan], [np.nan, 1]]}, "symmetric"),
    ],
)
def test_bad_arrays_are_refused(change, words):
    with pytest.raises(InputError, match=words):
        mr.estimate(**{"x": [1, 2], "sx": [1, 1], "y": [1, 2], "sy": [1, 1]} | change)


def test_bayes_factors_do_not_overflow():
    b1, se1, b2, se2, _ = simulated_region(100).values()
    b1[5], b2[7] = 500 * se1[5], 500 * se2[7]
    assert mr.coloc_abf(b1, se1, b1, se1, prior_sd=(0.15, 0.15))["PP.H4"] == pytest.approx(1)
    distinct = mr.coloc_abf(b1, se1, b2, se2, prior_sd=(0.15, 0.15))
    assert (distinct["PP.H3"], distinct["conditional_H4"]) == pytest.approx((1, 0))


def test_cumulative_effect_against_every_permutation():
    b_age, sd, b_mr = np.array([0.1, -0.5, 0.3, 0.2, -0.05]), np.array([1, 2, 1, 0.5, 1]), np.array([1, 2, -3, 0.5, 4])
    found = mr.cumulative_effect(b_age, sd, b_mr, top=3, permutations=4000, preset="paper")
    assert_allclose(found["cumulative"], [-0.5, -1.4, -1.2])
    null = np.cumsum(np.array(list(itertools.permutations(b_mr, 3))) * [-0.25, 0.3, 0.4], axis=1)
    assert_allclose(found["p_damage"], (null <= found["cumulative"] + 1e-9).mean(axis=0), atol=0.03)
    assert_allclose([found["null_mean"], found["null_sd"]], [null.mean(axis=0), null.std(axis=0)])
    assert_allclose(found["p"][1:], 2 * found["p_damage"][1:])


def test_the_default_wald_se_is_the_delta_methods():
    assert mr.estimate([0.2], [0.03], [0.1], [0.01])["se"] == pytest.approx(
        np.sqrt(0.01**2 / 0.2**2 + 0.1**2 * 0.03**2 / 0.2**4)
    )


def test_ld_from_a_small_panel_keeps_the_error_rates():
    random, tests, k, people = np.random.default_rng(1), 4000, 20, 80
    panel = random.standard_normal((tests, k, people))
    ld = np.stack([np.corrcoef(sample) for sample in panel])
    x, y, ones = random.normal(0, 1, (tests, k)), random.standard_normal((tests, k)), np.ones((tests, k))
    naive, corrected = (mr.estimate(x, ones / 1000, y, ones, ld, panel_size=size) for size in (None, people))
    assert np.mean(naive["p"] < 0.05) > 0.07 and np.mean(naive["ivw_q_p"] < 0.05) > 0.2
    assert 0.03 < np.mean(corrected["p"] < 0.05) < 0.06
    assert corrected["ivw_q"].mean() == pytest.approx(k - 1, rel=0.03)


def test_the_median_of_snps_in_perfect_ld_is_no_surer_than_one_snp():
    x, ld = np.array([1.0, -1, 1, 1, -1]), np.full((5, 5), 0.9999) + 0.0001 * np.eye(5)
    found = mr.weighted_median(x, np.full(5, 1e-6), 0 * x, np.ones(5), ld * np.outer(x, x), draws=5000)
    assert found["median_se"] == pytest.approx(1, rel=0.05)


def test_steiger_counts_a_signal_once_however_many_snps_tag_it():
    ld, n = np.array([[1, 0.3], [0.3, 1]]), 1000
    r = 0.2 * ld[0]
    z = r * np.sqrt((n - 2) / (1 - r**2))
    assert mr.steiger(z, n, z / 2, n, ld)["r2_exposure"] == pytest.approx(0.04)


def test_the_liability_sample_size_against_a_threshold_model():
    random, people, prevalence = np.random.default_rng(0), 2_000_000, 0.05
    snp = random.standard_normal(people)
    ill = 0.1 * snp + np.sqrt(0.99) * random.standard_normal(people) > norm.isf(prevalence)
    cases, controls = snp[ill], snp[~ill][:200_000]
    information = len(cases) * len(controls) / (len(cases) + len(controls))
    z = (cases.mean() - controls.mean()) * np.sqrt(information)
    assert mr.steiger(1, 100, z, mr.liability_sample_size(information, prevalence))["r2_outcome"] == pytest.approx(
        0.01, rel=0.08
    )


def test_noise_in_a_panels_ld_is_no_further_signal():
    snps, people, n = 2000, 500, 30_000
    random = np.random.default_rng(0)
    ld = np.corrcoef(random.standard_normal((snps, people)))
    b = np.append(0.6, random.standard_normal(snps - 1) / np.sqrt(n)) / np.sqrt(0.5)
    se = np.sqrt((1 - 0.5 * b**2) / (0.5 * n))
    exact, aware = (JointModel(b, se, np.full(snps, 0.5), 1, lambda snp: ld[snp], size) for size in (None, people))
    assert np.nanstd(np.divide(*exact.conditioned([0]))) > 4
    assert np.nanstd(np.divide(*aware.conditioned([0]))) == pytest.approx(1, abs=0.05)
    assert aware.signals(5e-8) == [0]


def test_rg_is_undefined_without_heritability():
    random = np.random.default_rng(0)
    scores, n = random.uniform(1, 100, 2000), np.full(2000, 1e4)
    z1, z2 = random.standard_normal((2, 2000)) * np.sqrt([1 + scores / 50, 3 - scores / 50])
    found = mr.ld_score_regression(z1, n, z2, n, scores, scores, 1e6)
    assert found["h2_2"] < 0 < found["h2_1"] and np.isnan(found["rg"])
