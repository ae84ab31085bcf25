import dataclasses

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import epibridge
from epibridge import Clock, InputError

PROBES = [f"cg{n:08}" for n in range(90_000_000, 90_000_010)]
WEIGHTS = np.array([3.0, -2, 5, -1, 4, 2, -6, 1, -3, 2])
MEANS = np.linspace(0.3, 0.7, 10)
TOY = Clock(
    name="Toy",
    unit="years",
    intercept=40,
    coefficients=dict(zip(PROBES, WEIGHTS, strict=True)),
    reference_means=dict(zip(PROBES, MEANS, strict=True)),
)


def frame(*samples):
    return pd.DataFrame(np.column_stack(samples), PROBES).rename(columns=str)


@given(st.floats(-0.25, 0.25), st.sets(st.sampled_from(PROBES), min_size=1, max_size=3))
def test_fill_is_exact_for_a_sample_that_moves_along_the_weights(shift, absent):
    betas = MEANS + shift * np.sign(WEIGHTS)
    row = epibridge.apply(frame(betas).drop(list(absent)), TOY).iloc[0]
    assert row["Toy"] == pytest.approx(40 + WEIGHTS @ betas, abs=1e-12)
    assert row["Toy_fill_se"] == pytest.approx(0, abs=1e-12)
    assert row["Toy_coverage"] == pytest.approx(1 - len(absent) / 10)


def test_each_rule():
    betas = frame(np.full(10, 0.5)).drop(PROBES[0])
    rest = 40 + 0.5 * WEIGHTS[1:].sum()
    assert epibridge.apply(betas, TOY, missing="drop")["Toy"][0] == pytest.approx(rest)
    assert epibridge.apply(betas, TOY, missing="mean")["Toy"][0] == pytest.approx(rest + 3 * 0.3)
    own = frame(np.full(10, 0.8), np.full(10, 1.0))
    assert epibridge.apply(betas, TOY, missing="mean", fill_from=own)["Toy"][0] == pytest.approx(rest + 3 * 0.9)
    with pytest.raises(InputError, match=PROBES[0]):
        epibridge.apply(betas, TOY, missing="error")


def test_under_mean_a_gap_takes_the_cohort_mean_and_an_empty_row_is_absent():
    betas = frame(np.full(10, 0.2), np.full(10, 0.6), np.full(10, 0.5))
    betas.iloc[2, 2] = np.nan
    table = epibridge.apply(betas, TOY, missing="mean")
    assert table["Toy"][2] == pytest.approx(40 + 0.5 * WEIGHTS.sum() + 5 * (0.4 - 0.5))
    assert "Toy_fill_se" not in table
    betas.iloc[4] = np.nan
    pd.testing.assert_frame_equal(epibridge.apply(betas, TOY), epibridge.apply(betas.drop(PROBES[4]), TOY))


@pytest.mark.parametrize("floor", [0, 0.7])
def test_a_sample_with_no_values_gets_no_score(betas, floor):
    betas["s03"] = np.nan
    table = epibridge.apply(betas, ["Horvath", "Zhang", "EpiTOC2"], min_coverage=floor, partial_array=True)
    for name in ("Horvath", "Zhang", "EpiTOC2"):
        assert table[name].isna().tolist() == [sample == "s03" for sample in betas]
    assert any("s03" in note for note in epibridge.run_record(table)["notes"])


def test_an_uncertain_score_is_withheld():
    heavy = dataclasses.replace(TOY, coefficients=dict(zip(PROBES, 30 * WEIGHTS, strict=True)))
    table = epibridge.apply(frame(MEANS, MEANS + 0.25).drop(PROBES[2]), heavy)
    assert table["Toy"].isna().tolist() == [False, True]
    assert table["Toy_fill_se"][1] > 10
    assert table["qc"].dropna().to_dict() == {1: "no Toy, as filling the missing values gives a fill_se above 10 years"}


@pytest.mark.parametrize("checks", [True, False])
@pytest.mark.parametrize("missing", ["fill", "mean"])
def test_the_table_says_why_each_score_is_missing(missing, checks):
    betas = frame(MEANS, MEANS, MEANS, MEANS)
    betas.iloc[1:, 3] = np.nan
    clocks, reading = [TOY, dataclasses.replace(TOY, name="Twin")], epibridge.ReadOptions(qc=checks)
    table = epibridge.apply([betas.iloc[:, :2], betas.iloc[:, 2:]], clocks, missing=missing, reading=reading)
    assert table["qc"].dropna().to_dict() == {3: "no Toy, Twin, as coverage is below 70%"}


def test_an_absent_probe_with_no_mean_names_the_ways_out():
    bare = Clock(name="Toy", unit="years", coefficients=TOY.coefficients)
    with pytest.raises(InputError, match=r"--fill-from.*--missing drop"):
        epibridge.apply(frame(MEANS).drop(PROBES[0]), bare)


def test_a_clock_without_means_takes_the_shipped_ones_and_says_so(betas):
    hannum = epibridge.load_clock("Hannum")
    bare = Clock(name="Hannum", unit="years", coefficients=hannum.coefficients)
    table = epibridge.apply(betas.drop(hannum.probes[:5]), bare)
    pd.testing.assert_frame_equal(table, epibridge.apply(betas.drop(hannum.probes[:5]), hannum))
    record = epibridge.run_record(table)
    assert "suit blood" in record["notes"][0]
    assert record["details"]["missing for Hannum"]["absent"] == hannum.probes[:5]


def test_zhang_standardises_each_sample_over_every_probe(betas):
    clock = epibridge.load_clock("Zhang")
    betas.iloc[::50, 1] = np.nan
    filled = betas.T.fillna(betas.mean(axis=1)).T
    z = ((filled - filled.mean()) / filled.std()).loc[clock.probes]
    table = epibridge.apply(betas, clock, partial_array=True, missing="mean")
    np.testing.assert_allclose(table["Zhang"], clock.intercept + clock.weights @ z, atol=1e-10)
    with pytest.raises(InputError, match="--partial-array"):
        epibridge.apply(betas, clock)


def test_order_of_rows_and_samples_changes_nothing_and_the_input_is_untouched(betas):
    betas.iloc[::9, 2] = betas.iloc[::31] = np.nan
    before = betas.copy()
    clocks = ["Horvath", "Zhang", "EpiTOC2"]
    table = epibridge.apply(betas, clocks, partial_array=True).set_index("sample")
    shuffled = betas.sample(frac=1, random_state=1).sample(frac=1, random_state=2, axis=1)
    again = epibridge.apply(shuffled, clocks, partial_array=True).set_index("sample")
    assert list(again.index) == list(shuffled.columns)
    pd.testing.assert_frame_equal(again.loc[table.index], table, rtol=1e-12)
    pd.testing.assert_frame_equal(betas, before)


def test_a_core_clocks_own_means_are_said_to_suit_blood(betas):
    table = epibridge.apply(betas.drop(epibridge.load_clock("Horvath").probes[:5]), "Horvath")
    assert "the clock's means, which suit blood" in epibridge.run_record(table)["notes"][0]


def test_fill_from_takes_features_that_are_not_probes():
    names = [f"protein{n}" for n in range(10)]
    clock = Clock(name="Toy", unit="score", coefficients=dict(zip(names, WEIGHTS, strict=True)))
    levels = frame(100 * MEANS).set_axis(names)
    table = epibridge.apply(levels[1:], clock, fill_from=levels)
    assert table["Toy"][0] == pytest.approx(100 * WEIGHTS @ MEANS)
