import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import ndtri

import epibridge
from epibridge_plugins import stochastic
from epibridge_plugins.stochastic.checks import CHECKS
from epibridge_plugins.stochastic.population import half_normal_sums

# About 0.4, 6, 16 and 120 changes in 200 steps.
PROCESS = stochastic.Process(np.array([0.0002, -0.003, 0.009, -0.1]), 9.25, 0.004)
START = np.repeat([[0.5], [0.9], [0.05], [0.6]], 20_000, axis=1)
STEPS = np.full(20_000, 200)


@pytest.fixture(scope="module")
def looped(step_loop):
    return step_loop(START, PROCESS.effects, PROCESS.gamma, PROCESS.sigma, 200, seed=1)


@pytest.mark.parametrize("exact", [True, False])
def test_end_states_agree_with_the_step_loop(looped, exact):
    ours = PROCESS.run(START, STEPS, 2, exact=exact)
    assert stats.ks_2samp(ours.round(12), looped.round(12), axis=1, method="asymp").pvalue.min() > 0.01
    for moment in (lambda x: x, lambda x: (x - looped.mean(axis=1, keepdims=True)) ** 2):
        assert stats.ttest_ind(moment(ours), moment(looped), axis=1).pvalue.min() > 0.01


def test_the_comparison_sees_a_sigma_two_per_cent_off(looped):
    wrong = stochastic.Process(PROCESS.effects, PROCESS.gamma, PROCESS.sigma * 1.02).run(START, STEPS, 2)
    assert stats.ks_2samp(wrong[3], looped[3], method="asymp").pvalue < 1e-10


@pytest.mark.parametrize("exact", [True, False])
def test_moments_follow_theory(exact):
    sums = np.abs(ndtri(PROCESS.run(START, STEPS, 3, exact=exact)) - ndtri(START)) / PROCESS.sigma
    p = 1 - np.exp(-9.25 * np.abs(PROCESS.effects))
    variance = 200 * p * (1 - 2 * p / np.pi)
    assert (np.abs(sums.mean(axis=1) - 200 * p * np.sqrt(2 / np.pi)) < 4 * np.sqrt(variance / 20_000)).all()
    np.testing.assert_allclose(sums.var(axis=1), variance, rtol=0.05)


def test_the_expected_beta_is_the_mean_of_the_loop(looped):
    assert (np.abs(PROCESS.mean(START[:, 0], 200) - looped.mean(axis=1)) < 4 * stats.sem(looped, axis=1)).all()


@pytest.mark.parametrize("terms", [16, 64])
def test_the_approximation_is_within_its_bound_of_the_convolution(terms):
    class Quantiles:
        def standard_gamma(self, shapes):
            return stats.gamma.ppf(levels, shapes)

    levels, width = np.linspace(0.001, 0.999, 999), 0.001
    grid = np.arange(2**17) * width
    one = np.diff(stats.halfnorm.cdf(np.r_[0, grid + width / 2]))
    true = np.fft.irfft(np.fft.rfft(one) ** terms).cumsum()
    quantiles = half_normal_sums(np.full(999, terms), Quantiles(), exact=False)
    assert np.abs(np.interp(quantiles, grid + width / 2, true) - levels).max() < 0.017 / terms


@given(st.integers(0, 999), st.floats(0.1, 100), st.floats(1e-5, 0.1), st.booleans())
def test_each_person_moves_one_way_and_stays_in_range(seed, gamma, sigma, exact):
    effects, start = np.array([0.1, -0.02, 0, 0.3, -0.3]), np.repeat([[0], [1], [0.4], [1.001], [0.5]], 3, axis=1)
    betas = stochastic.Process(effects, gamma, sigma).run(start, np.tile([0, 5, 5, 90], (3, 1)), seed, exact=exact)
    assert (np.diff(betas) * np.sign(effects)[:, None, None] >= 0).all()
    assert ((betas >= 0) & (betas <= 1)).all()
    np.testing.assert_allclose(betas[..., 0], start.clip(0, 1), atol=1.1e-6)
    np.testing.assert_allclose(betas[2], 0.4)


def test_a_seed_repeats_on_any_number_of_workers():
    runs = []
    for jobs, seed in ((1, 5), (3, 5), (3, 6)):
        with epibridge.Workers(jobs=jobs):
            runs.append(PROCESS.run(START, STEPS, seed))
    np.testing.assert_array_equal(runs[0], runs[1])
    assert (runs[0] != runs[2]).any()


@pytest.mark.parametrize("check", CHECKS, ids=lambda check: check.name)
def test_against_r(r_with, check):
    passed = {c.check: c.max_difference() <= c.tolerance for c in check.run(r_with(*check.packages), None)}
    assert set(passed.values()) == {True}, passed


@pytest.mark.parametrize(("gain", "loss"), [(0.02, 0.005), (0, 0), (1, 1), (0.9, 0.6)])
def test_single_cells_follow_the_transition_matrix(cli, gain, loss):
    options = ("--gain", gain, "--loss", loss, "--steps", 60, "--start", 0.1, "--cells", 1_000_000)
    table = cli("stochastic", "cell", *options).table
    step = np.array([[1 - gain, gain], [loss, 1 - loss]])
    np.testing.assert_allclose(table.expected, [([0.9, 0.1] @ np.linalg.matrix_power(step, t))[1] for t in range(61)])
    np.testing.assert_allclose(table.simulated, table.expected, atol=0.0025)


@pytest.mark.parametrize("gamma", [1, 9.25, 40])
def test_a_known_product_is_recovered_from_the_step_loop(step_loop, gamma):
    random = np.random.default_rng(4)
    probes, effects = [f"cg{number:08}" for number in range(150)], random.laplace(0, 0.02, 150)
    young = np.repeat(random.uniform(0.05, 0.95, (150, 1)), 11, axis=1)
    old = step_loop(young, effects, gamma, 0.0046 / gamma, 35 * 37, seed=5)
    ids = [f"s{number}" for number in range(22)]
    betas, sheet = pd.DataFrame(np.hstack([young, old]), probes, ids), {"sample": ids, "age": [45] * 11 + [82] * 11}
    for fixed in (None, gamma):
        fit = stochastic.fit(betas, sheet, young=45, old=82, effects={"probe": probes, "effect": effects}, gamma=fixed)
        assert fit.profile.gamma_sigma[0] == pytest.approx(0.0046, rel=0.05)
        assert (fit.profile.steps[0], fit.profile.chosen.sum()) == (1295, 1)
    assert fit.profile.gamma[0] == gamma


def test_fit_then_simulate_then_fit_again(cli, ageing, saved, tmp_path):
    effects, betas, sheet = (tmp_path / name for name in ("effects.csv", "simulated.csv", "simulated_sheet.csv"))
    groups = ("--young", 30, "--old", 80)
    profile = cli(
        "stochastic", "fit", *saved(*ageing()), "--like", "Hannum", *groups, "--effects-output", effects
    ).table
    assert profile.median_error[0] == profile.median_error.min()
    rates = ("--gamma", 5, "--sigma", 0.001, "--ages", "30,80", "--per-age", 20)
    cli("stochastic", "simulate", "--effects", effects, *rates, "-o", betas, "--samples-output", sheet)
    again = cli("stochastic", "fit", betas, "--samples", sheet, "--effects", effects, *groups).table
    assert again.gamma_sigma[0] == pytest.approx(0.005, rel=0.05)


def test_simulated_people_start_from_real_young_samples(ageing):
    betas, sheet = ageing()
    result = stochastic.simulate(betas, sheet, like="Hannum", young=30, old=80, longitudinal=True, per_age=4)
    assert list(result.samples.age) == list(range(25, 86)) * 4
    for sample in result.samples.query("age == 25")["sample"]:
        distances = betas.sub(result.betas.set_index("probe")[sample], axis=0).abs().max()
        assert distances.min() < 1e-12
        assert sheet.set_index("sample").age[distances.idxmin()] <= 30


def test_an_age_means_the_same_whichever_others_are_simulated(cli, ageing, saved):
    options = {"like": "Hannum", "young": 30, "old": 80, "per_age": 300}
    alone = stochastic.simulate(*ageing(), ages=[80], **options).betas.filter(like="age80")
    among = stochastic.simulate(*ageing(), ages=[25, 80], **options).betas.filter(like="age80")
    np.testing.assert_allclose(alone.mean(axis=1), among.mean(axis=1), atol=0.015)
    groups = (*saved(*ageing()), "--like", "Hannum", "--young", 30, "--old", 80)
    cli("stochastic", "simulate", *groups, "--ages", "10,80").refused("below 25")
    cli("stochastic", "build", *groups, "--name", "Twin", "-o", "twin.csv").refused(".yaml", status=2)


def test_a_cohort_of_thousands_is_written_whole(cli, tmp_path):
    effects = pd.DataFrame({"probe": [f"cg{n:08d}" for n in range(110)], "young": 0.4, "effect": 0.1})
    effects.to_csv(tmp_path / "effects.csv", index=False)
    options = ("--gamma", 5, "--sigma", 0.001, "--ages", "30-31", "--per-age", 1000)
    written = cli("stochastic", "simulate", "--effects", tmp_path / "effects.csv", *options).table
    expected = stochastic.simulate(effects=effects, gamma=5, sigma=0.001, ages=[30, 31], per_age=1000).betas
    assert written.shape == (110, 2001)
    np.testing.assert_allclose(written.iloc[:, 1:], expected.iloc[:, 1:])
