"""The checks that every read of a matrix makes."""

import numpy as np
import pandas as pd
import pytest

import epibridge
from epibridge import InputError, ReadOptions
from epibridge.cells import plan_cells
from epibridge.known_probes.blood import blood_means
from epibridge_plugins import cells, clocks, qc

CLOCKS, BAD = ["Horvath", "Hannum"], "simulated_004"
NOT_BETAS = {
    "detection p-values": lambda b, r: r.exponential(1e-3, b.shape) * (r.random(b.shape) < 0.2),
    "bead counts": lambda b, r: r.poisson(14, b.shape),
    "log2 intensities": lambda b, r: r.normal(12.5, 1.2, b.shape),
    "1 − beta": lambda b, r: 1 - b,
    "wrong probe ids": lambda b, r: r.permutation(b),
    "noise": lambda b, r: r.uniform(0.2, 0.8, b.shape),
}
REAL = "gse286313_epic gse286313_senescence gse40279_blood gse42861_blood gse55763_blood gse55763_pace horvath55_brain"
REAL = [f"betas/{name}.csv.gz" for name in [*REAL.split(), "knight_cord", "lunginv", "mean_profiles_450k"]]


@pytest.mark.parametrize("cause", NOT_BETAS)
@pytest.mark.parametrize("job", [lambda x: epibridge.apply(x, "Hannum"), cells.estimate, epibridge.open_matrix])
def test_a_matrix_of_something_else_is_refused_with_the_likely_cause(betas, cause, job):
    betas[:] = NOT_BETAS[cause](betas.to_numpy(), np.random.default_rng(0))
    with pytest.raises(InputError, match=f"does not hold methylation.*{cause}.*--no-qc"):
        job(betas).load()


@pytest.mark.parametrize("samples", [2, 4, 24])
@pytest.mark.parametrize("form", ["frame", "csv", "csv.gz", "rows.csv", "parquet", "files", "folder"])
def test_a_failed_sample_keeps_its_row_and_changes_no_other(betas, sheet, scramble, tmp_path, form, samples):
    betas = betas.iloc[:, 3 : 3 + samples].copy()
    betas.iloc[::17, -1] = np.nan
    given = scramble(betas, BAD)
    if form in ("files", "folder"):
        for name in given:
            given[[name]].to_csv(tmp_path / f"{name}.csv")
        given = tmp_path if form == "folder" else sorted(tmp_path.iterdir())
    elif form != "frame":
        path = tmp_path / f"betas.{form}"
        given.to_parquet(path) if form == "parquet" else (given.T if "rows" in form else given).to_csv(path)
        given = path
    table = epibridge.apply(given, CLOCKS, samples=sheet).set_index("sample")
    assert table["qc"].dropna().str.startswith("no methylation profile").to_dict() == {BAD: True}
    assert table.loc[BAD, CLOCKS].isna().all()
    without = epibridge.apply(betas.drop(columns=BAD), CLOCKS, samples=sheet).set_index("sample")
    pd.testing.assert_frame_equal(table.loc[without.index, without.columns], without, rtol=1e-10)


def test_the_flag_turns_the_checks_off_and_the_methods_say_what_they_did(betas, scramble, cli, tmp_path):
    scramble(betas, BAD).to_csv(path := tmp_path / "betas.csv")
    table = cli("apply", path, "--clock", "Hannum", "--no-qc").table
    assert "qc" not in table
    assert table["Hannum"].notna().all()
    assert "We excluded 1 sample" in clocks.methods_paragraph(epibridge.apply(path, "Hannum"))
    assert cli("cells", path).table.set_index("sample")["qc"].dropna().index.tolist() == [BAD]
    assert BAD in cli("convert", path, "-o", tmp_path / "out.csv").err
    assert pd.read_csv(tmp_path / "out.csv")[BAD].notna().all()


def test_half_of_a_whole_array_can_fail():
    block = epibridge.example().load()
    betas = pd.DataFrame(block.values[:, :8], block.probes)
    betas[[1, 3, 5, 7]] = 1 - betas[[1, 3, 5, 7]]
    assert epibridge.apply(betas, "Hannum")["qc"].str.startswith("inverted", na=False).tolist() == [False, True] * 4


@pytest.mark.parametrize("where", ["everywhere", "one sample", "the last rows", "the clock's rows"])
@pytest.mark.parametrize("scale", ["beta", "percent", "m"])
def test_zeros_for_missing_values_are_gaps(betas, where, scale):
    random, late = np.random.default_rng(1), np.arange(len(betas))[:, None] > 0.8 * len(betas)
    allowed = {
        "one sample": betas.columns == BAD,
        "the last rows": late,
        "the clock's rows": betas.index.isin(epibridge.load_clock("Hannum").probes)[:, None],
    }.get(where, True)
    gaps = (random.random(betas.shape) < 0.04) & allowed
    stored = {"beta": betas, "percent": 100 * betas, "m": np.log2(betas / (1 - betas))}[scale]
    given = stored.mask(gaps, 0)
    before = given.copy()
    pd.testing.assert_frame_equal(
        epibridge.apply(given, "Hannum"), epibridge.apply(stored.mask(gaps | (stored == 0)), "Hannum")
    )
    if where != "the clock's rows":
        assert np.isnan(epibridge.open_matrix(given).load().values[gaps]).all()
    pd.testing.assert_frame_equal(given, before)


def test_real_zeros_stay(betas):
    random = np.random.default_rng(2)
    sequenced = pd.DataFrame(random.binomial(13, betas) / 13, betas.index, betas.columns)
    for given in (sequenced, (betas**3).round(1), (betas**2).round(2), (betas - 0.03).clip(0)):
        assert (given == 0).any(axis=None)
        np.testing.assert_array_equal(epibridge.open_matrix(given).load().values, given)


def test_zeros_for_missing_values_are_gaps_with_two_decimals_too(betas):
    given = betas.round(2).mask(np.random.default_rng(2).random(betas.shape) < 0.03, 0)
    np.testing.assert_array_equal(np.isnan(epibridge.open_matrix(given).load().values), given == 0)


@pytest.mark.parametrize("clocks", ["Hannum", CLOCKS])
def test_a_lone_zero_is_a_gap_only_at_a_methylated_probe(betas, clocks):
    probes = epibridge.load_clock("Hannum").probes
    means = pd.Series(blood_means(probes), probes)
    betas = betas.loc[list(probes)] if clocks == "Hannum" else betas
    betas.loc[means[means.between(0.2, 0.4)].index[0], "simulated_001"] = 0
    gapped = betas.copy()
    betas.loc["cg16867657", BAD], gapped.loc["cg16867657", BAD] = 0, np.nan
    table = epibridge.apply(betas, clocks)
    pd.testing.assert_frame_equal(table, epibridge.apply(gapped, clocks, reading=ReadOptions(qc=False)))
    assert "1 exact zero at methylated" in str(epibridge.run_record(table)["notes"])


def test_rare_zeros_for_missing_values_are_all_gaps(betas):
    gaps = np.random.default_rng(0).random(betas.shape) < 0.0008
    np.testing.assert_array_equal(np.isnan(epibridge.open_matrix(betas.mask(gaps, 0)).load().values), gaps)


def test_columns_of_p_values_fail_however_many_they_are(betas, scramble):
    p_values = (betas * 0 + np.random.default_rng(0).exponential(1e-4, betas.shape)).add_suffix("_2")
    table = epibridge.apply(scramble(betas, BAD).join(p_values), "Hannum").set_index("sample")
    assert table["qc"].dropna().index.tolist() == [BAD, *p_values]


def of_clock(betas, clock):
    return betas.loc[list(epibridge.load_clock(clock).probes)]


def failures(betas):
    matrix = epibridge.open_matrix(betas)
    matrix.load()
    return [name for name, failed in zip(matrix.samples, matrix.verdicts.failed, strict=True) if failed]


@pytest.mark.parametrize("samples", [2, 3, 8])
@pytest.mark.parametrize("clock", CLOCKS)
@pytest.mark.parametrize("cause", ["detection p-values", "1 − beta", "wrong probe ids", "noise"])
def test_a_failed_sample_is_withheld_from_a_matrix_of_clock_probes(betas, cause, clock, samples):
    given = of_clock(betas, clock).iloc[:, 3 : 3 + samples].copy()
    given[BAD] = NOT_BETAS[cause](given[BAD].to_numpy(), np.random.default_rng(0)) + 1e-6
    table = epibridge.apply(given, clock).set_index("sample")
    assert table["qc"].dropna().index.tolist() == [BAD]
    without = epibridge.apply(given.drop(columns=BAD), clock).set_index("sample")
    pd.testing.assert_series_equal(table[clock].dropna(), without[clock])


def test_clock_probes_in_a_file_for_each_sample_are_judged_if_they_are_many(betas):
    given = of_clock(betas, "Horvath").iloc[:, :20]
    random = np.random.default_rng(0)
    files = [given[[name]].apply(random.permutation) if at else given[[name]] for at, name in enumerate(given)]
    table = epibridge.apply(files, "Horvath")
    assert table["Horvath"].notna().tolist() == [True] + [False] * 19
    assert "did not correlate" in clocks.methods_paragraph(table)


def test_a_scrambled_sample_fails_though_its_medians_differ_by_chance(betas):
    means, random = blood_means(list(betas.index)), np.random.default_rng(0)
    given = pd.concat([betas[means < 0.1][:120], betas[means > 0.8][:120]])
    # Just over half of the high probes get a high value.
    swapped = given[BAD].to_numpy().copy()
    swapped[:55], swapped[120:175] = given[BAD].iloc[120:175], random.permutation(given[BAD].iloc[:55])
    assert np.median(swapped[120:]) - np.median(swapped[:120]) > 0.25
    assert failures(given.assign(**{BAD: swapped})) == [BAD]


def test_an_inverted_matrix_of_few_probes_is_refused(betas):
    with pytest.raises(InputError, match=r"1 − beta.*--no-qc"):
        epibridge.apply(1 - of_clock(betas, "Hannum"), "Hannum")


@pytest.mark.parametrize("samples", [1, 2, 3, 8, 24])
def test_a_simulation_that_is_nothing_like_blood_is_scored_and_named(betas, samples):
    given = of_clock(betas, "Hannum").iloc[:, :samples] * 0
    for values in (0.5, np.random.default_rng(0).uniform(size=given.shape)):
        table = epibridge.apply(given + values, "Hannum")
        assert table["Hannum"].notna().all()
        assert "may have failed (simulated_001" in str(epibridge.run_record(table)["notes"])


def test_samples_unlike_blood_but_like_each_other_are_kept_and_named(betas, scramble):
    given = scramble(scramble(of_clock(betas, "Hannum"), BAD), "simulated_005")
    table = epibridge.apply(given, "Hannum")
    assert table["Hannum"].notna().all()
    assert f"may have failed ({BAD}, simulated_005)" in str(epibridge.run_record(table)["notes"])


def test_a_matrix_too_small_to_judge_says_so(betas, scramble):
    table = epibridge.apply(scramble(of_clock(betas, "Hannum")[:30], BAD), "Hannum", min_coverage=0, missing="mean")
    assert table["Hannum"].notna().all()
    assert "to tell whether a sample failed" in str(epibridge.run_record(table)["notes"])


@pytest.mark.parametrize("clock", CLOCKS)
def test_scrambled_real_blood_fails_at_clock_probes_and_no_other_age_does(clock_data, clock):
    blood = of_clock(pd.read_csv(clock_data / "betas/gse40279_blood.csv.gz", index_col=0), clock)
    scrambled = blood.iloc[:, :100].apply(np.random.default_rng(0).permutation).add_prefix("x")
    failed = failures(blood.join(scrambled))
    assert set(failed) <= set(scrambled)
    assert len(failed) >= 97


@pytest.mark.parametrize("file", ["horvath55_brain.csv.gz", "knight_cord.csv.gz", "lunginv.csv.gz", "plBetas.rda"])
def test_one_sample_of_another_tissue_passes_among_blood_at_clock_probes(clock_data, file):
    matrix = epibridge.open_matrix(next(clock_data.glob(f"*/{file}")))
    block, random = matrix.load(), np.random.default_rng(0)
    other = pd.DataFrame(block.values, block.probes, matrix.samples)
    for clock in epibridge.load_clocks(["Horvath", "Lin", "DamAge", "RepliTali", "epiTOC1", "CHIP_ASXL1"]):
        own = other.loc[other.index.intersection(clock.probes)]
        if len(own) > 1:
            means = blood_means(list(own.index))
            blood = pd.DataFrame(means[:, None] + random.normal(0, 0.02, (len(own), 7)), own.index).clip(0.001, 0.999)
            least_alike = own.corrwith(pd.Series(means, own.index)).idxmin()
            assert not failures(blood.add_prefix("blood").join(own[least_alike]))


@pytest.mark.parametrize("missing", ["fill", "mean", "error"])
def test_a_failed_sample_has_no_gaps_to_fill(betas, scramble, missing):
    table = epibridge.apply(scramble(betas, BAD), "Hannum", missing=missing).set_index("sample")
    without = epibridge.apply(betas.drop(columns=BAD), "Hannum").set_index("sample")
    pd.testing.assert_frame_equal(table.drop(index=BAD, columns="qc"), without)
    assert len(epibridge.run_record(epibridge.apply(scramble(betas, BAD), "Hannum", missing=missing))["notes"]) == 1


@pytest.mark.parametrize("share", [0.5, 1])
def test_a_poor_sample_in_a_file_of_its_own_fares_as_in_a_matrix(betas, share):
    betas[BAD] = betas[BAD].mask(np.random.default_rng(0).random(len(betas)) < share)
    betas = betas.iloc[:, :4]
    files = [betas[[name]] for name in betas]
    pd.testing.assert_frame_equal(epibridge.apply(files, CLOCKS).drop(columns="cohort"), epibridge.apply(betas, CLOCKS))
    columns = ["passed", "reason", "missing"]
    pd.testing.assert_frame_equal(qc.check(files)[columns], qc.check(betas)[columns])


def test_a_sample_of_zeros_has_no_values(betas):
    table = epibridge.apply(betas.assign(**{BAD: 0.0}), "Hannum").set_index("sample")
    assert table["qc"].dropna().to_dict() == {BAD: "no values"}
    assert table["Hannum"].isna().sum() == 1
    assert cells.estimate(betas.assign(**{BAD: 0.0}))["qc"].dropna().tolist() == ["no values"]


def test_a_reference_that_does_not_fit_gives_no_fractions(betas, sheet):
    markers = plan_cells("blood-450k-6").probes & set(betas.index)
    betas.loc[sorted(markers), BAD] = np.random.default_rng(0).uniform(0.05, 0.95, len(markers))
    table = epibridge.apply(betas, "Hannum", samples=sheet, cells="blood").set_index("sample")
    assert table["qc"].dropna().str.contains("cell reference").to_dict() == {BAD: True}
    assert table.loc[BAD].filter(regex="cells_|IAA").isna().all()
    assert table["Hannum_EAA"].notna().all()
    with pytest.raises(InputError, match="suits no sample"):
        cells.estimate(betas[[BAD]])
    assert cells.estimate(betas[[BAD]], reading=ReadOptions(qc=False)).notna().all(axis=None)


@pytest.mark.parametrize("file", [*REAL, "formats/plBetas.rda"])
def test_no_real_sample_fails(file, clock_data):
    matrix = epibridge.open_matrix(clock_data / file)
    matrix.load()
    assert not matrix.verdicts.failed.any()
    assert not matrix.verdicts.zeros_missing.any()


@pytest.mark.parametrize("probes", [100, 500, 1000, 2000])
def test_tumours_cut_to_their_most_variable_probes_pass(clock_data, probes):
    lung = pd.read_csv(clock_data / "betas/lunginv.csv.gz", index_col=0)
    matrix = epibridge.open_matrix(lung.loc[lung.var(axis=1).nlargest(probes).index])
    matrix.load()
    assert np.nanmin(matrix.verdicts.contrasts) < 0.25
    assert not matrix.verdicts.failed.any()


def test_impossible_scores_are_kept_and_marked(clock_data):
    table = epibridge.apply(clock_data / "betas/horvath55_brain.csv.gz", ["PhenoAge", "Horvath"])
    assert table["PhenoAge"].min() < -50
    assert table["qc"].str.startswith("impossible PhenoAge", na=False).tolist() == (table["PhenoAge"] < -1).tolist()


def test_cohorts_taken_apart_lose_only_their_own_fractions(betas, sheet, scramble):
    first, second = betas.iloc[:, 4:20], betas.iloc[:, 20:].drop(plan_cells("blood").probes, errors="ignore")
    options = {"samples": sheet, "cells": "blood", "by": "cohort"}
    table = epibridge.apply([scramble(betas, BAD)[[BAD]], first], "Hannum", **options)
    np.testing.assert_allclose(table["Hannum_IAA"][1:], epibridge.apply(first, "Hannum", **options)["Hannum_IAA"])
    table = epibridge.apply([first, second], "stochastic", **options)
    assert table["cells_Neu"].notna().tolist() == [True] * 16 + [False] * 4
    with pytest.raises(epibridge.UsageError, match="--pool"):
        epibridge.apply([first, second], "Hannum", pool=True, **options)


@pytest.mark.parametrize(("other", "by", "told"), [("brain", None, 1), ("brain", "tissue", 0), ("PBMC", None, 0)])
def test_one_line_over_several_tissues_is_told(betas, sheet, other, by, told):
    table = epibridge.apply(betas, "Hannum", samples=sheet.assign(tissue=["blood", other] * 12), by=by)
    assert str(epibridge.run_record(table)["notes"]).count("share one line") == told


def test_qc_does_not_pass_in_silence_what_it_cannot_check(betas):
    assert "was not checked" in str(epibridge.run_record(qc.check(betas.iloc[:5]))["notes"])
    with pytest.raises(InputError, match="no values"):
        qc.check(betas * np.nan)


@pytest.mark.parametrize("pool", [False, True])
def test_a_failed_file_does_not_stop_the_calibration_of_others(betas, scramble, pool):
    good = betas.iloc[:, :1]
    table = epibridge.apply([scramble(betas, BAD)[[BAD]], good], "Hannum", calibrate="blood", pool=pool)
    np.testing.assert_allclose(table["Hannum"], [np.nan, *epibridge.apply(good, "Hannum", calibrate="blood")["Hannum"]])


@pytest.mark.parametrize("probes", [60, 150])
@pytest.mark.parametrize("unusual", [1, 3])
def test_placentas_pass_among_blood_at_the_probes_that_differ_most(clock_data, probes, unusual):
    block = epibridge.open_matrix(clock_data / "formats/plBetas.rda").load()
    own = pd.DataFrame(block.values[:, :unusual], block.probes).add_prefix("placenta").dropna()
    means = pd.Series(blood_means(list(own.index)), own.index)
    means = means[(own.mean(axis=1) - means).abs().nlargest(probes).index]
    blood = pd.DataFrame(np.random.default_rng(0).normal(0, 0.02, (probes, 20)), means.index).add(means, axis=0)
    assert not failures(blood.clip(0.001, 0.999).add_prefix("blood").join(own))
