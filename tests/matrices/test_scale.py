import numpy as np
import pandas as pd
import pytest

from epibridge import open_matrix


def logit(betas):
    return np.log2(betas / (1 - betas))


def frame(betas, values):
    return pd.DataFrame(values, betas.probes, betas.samples)


def test_m_values_with_infinities(clean, save):
    values = logit(clean.values)
    values[0, :3], clean.values[0, :3] = [np.inf, -np.inf, 2], [1, 0, 0.8]
    text = clean.with_values(values).text().replace("inf", "Inf")
    assert "M-values" in clean.check(save(text), tolerance=1e-15)


def test_adjusted_betas_are_left_alone(clean):
    clean.values[::5] -= 0.1
    clean.values[1::5] += 0.12
    assert clean.values.min() < 0 and clean.values.max() > 1
    assert clean.check(frame(clean, clean.values)) == ""


def test_a_sorted_file_is_judged_from_all_its_parts(simulate, save):
    betas = simulate(12_000, 6)
    betas.values = np.sort(betas.values, axis=0)
    betas.check(save(betas.with_values(logit(betas.values)).text()), tolerance=1e-15)


@pytest.mark.parametrize("start", [np.asarray, logit])
@pytest.mark.parametrize(
    "change",
    [
        lambda x: x - x.mean(axis=1, keepdims=True),
        lambda x: (x - x.mean(axis=1, keepdims=True)) / x.std(axis=1, keepdims=True),
        lambda x: ((x - x.mean(axis=1, keepdims=True)) / x.std(axis=1, keepdims=True))[:, :4],
        lambda x: ((x - x.mean(axis=1, keepdims=True)) / x.std(axis=1, keepdims=True))[:, :1],
        lambda x: x - np.median(x, axis=1, keepdims=True),
        lambda x: (x - x.mean(axis=0)) / x.std(axis=0),
    ],
)
def test_centred_and_standardised_values_are_refused(simulate, refusal, start, change):
    betas = simulate(200, 12)
    assert "z-scores" in refusal(pd.DataFrame(change(start(betas.values)), betas.probes)).lower()


@pytest.mark.parametrize(
    ("most", "other"),
    [(np.asarray, logit), (logit, np.asarray), (lambda b: 100 * b, np.asarray), (logit, lambda b: 100 * b)],
)
def test_samples_on_different_scales_are_refused(simulate, refusal, most, other):
    betas = simulate(40, 30)
    values = most(betas.values.copy())
    values[:, 7] = other(betas.values[:, 7])
    message = refusal(frame(betas, values))
    assert "differ in scale" in message and "S8" in message


@pytest.mark.parametrize(
    ("scale", "values", "betas"), [("percent", [2.0, 4.0], [0.02, 0.04]), ("m", [2.0, 4.0], [0.8, 16 / 17])]
)
def test_the_option_settles_an_unclear_scale(refusal, scale, values, betas, simulate):
    two = simulate(2, 1).with_values(np.array([betas]).T)
    stored = frame(two, values)
    assert "--scale" in refusal(stored)
    two.check(stored, tolerance=1e-15, scale=scale)


@pytest.mark.parametrize(("store", "code"), [(np.asarray, -9), (np.asarray, 57), (np.asarray, np.inf), (logit, -999)])
def test_a_stray_value_is_named(clean, refusal, store, code):
    values = store(clean.values)
    values[5, 2] = code
    assert f"{clean.probes[5]} is {code:g} in sample S3" in refusal(frame(clean, values))


def test_intensities_are_refused(clean, refusal):
    assert "signals" in refusal(frame(clean, clean.values * 20_000))


def test_rs_missing_value_is_an_ordinary_gap(clean):
    clean.values.view(np.uint64)[2, 1] = 0x7FF00000000007A2
    with np.errstate(all="raise"):
        values = open_matrix(frame(clean, clean.values)).load().values
        assert np.isnan(values * 2).sum() == 1
