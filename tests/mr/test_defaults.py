"""What the valid defaults leave empty, and how presets and options combine. Error rates are in benchmarks/."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize, minimize_scalar
from scipy.stats import norm

from epibridge import run_record
from epibridge.errors import UsageError
from epibridge_plugins import mr


def settings(table):
    return run_record(table)["details"]["settings"]


def notes(table):
    return " ".join(run_record(table)["notes"])


@pytest.mark.parametrize(
    ("preset", "given", "expected"),
    [
        ("default", {}, [5e-8, None, 0.1, 0]),
        ("default", {"tests": 10**6, "intercept_p": 0.01}, [None, 0.05, 0.1, 0.01]),
        ("paper", {}, [None, 0.05, 0.3, 0.05]),
        ("paper", {"instrument_p": 1e-5, "clump_r2": 0.2, "intercept_p": 0}, [1e-5, None, 0.2, 0]),
    ],
)
def test_options_win_over_the_preset_and_the_record_holds_what_was_used(world, preset, given, expected):
    used = settings(world.run(preset=preset, options=mr.RunOptions(**given)).results)
    assert [used[name] for name in ("instrument_p", "instrument_fdr", "clump_r2", "intercept_p")] == expected


def test_a_true_effect_has_the_correct_direction_and_no_reverse_effect(world, baseline):
    causal = baseline.results[world.truth["true_effect"] != 0]
    assert causal["correct_direction"].all() and causal["reverse_p"].isna().all()
    assert not world.run(preset="paper").results["correct_direction"][causal.index].all()


def disease(world, prevalence, cases, controls):
    """A case-control study of a liability that every meQTL changes 1.5 times as much as methylation."""
    slope = norm.pdf(norm.isf(prevalence)) / (prevalence * (1 - prevalence))
    rows = world.meqtl.drop(columns="cpg")
    se = 1 / np.sqrt(2 * rows["eaf"] * (1 - rows["eaf"]) * cases * controls / (cases + controls))
    return rows.assign(beta=1.5 * slope * rows["beta"], se=se, n=cases + controls)


@pytest.mark.parametrize("kind", ["counts", "log odds", "log odds without n", "linear model"])
def test_reverse_causation_by_a_rare_disease_is_seen_on_the_liability_scale(world, kind):
    rows = disease(world, 0.01, 4000, 396_000)
    rows = {
        "counts": rows.assign(ncase=4000, ncontrol=396_000),
        "log odds": rows,
        "log odds without n": rows.drop(columns="n"),
        "linear model": rows.assign(beta=rows["beta"] * 0.0099, se=rows["se"] * 0.0099),
    }[kind]
    assert set(world.run(outcomes=rows, prevalence=0.01).results["status"]) == {"reversed"}
    assert set(world.run(outcomes=rows, preset="paper").results["status"]) == {"ok"}


def test_without_a_prevalence_the_direction_is_empty_and_the_rest_is_given(world, baseline):
    results = world.run(outcomes=mr.Study(world.lifespan, type="binary")).results
    assert results[["r2_outcome", "steiger_p", "correct_direction", "reverse_k", "reverse_p"]].isna().all(axis=None)
    assert set(results["direction_status"]) == {"no_prevalence"} and "--prevalence" in notes(results)
    assert_allclose(results["p"], baseline.results["p"])


def test_prevalences_go_to_the_binary_outcomes(world, cli):
    outcome = world.folder / "lifespan.tsv"
    flags = [*world.flags, "--outcome", f"{outcome},{outcome}", "--outcome-name", "a,b,c"]
    flags += ["--outcome-type", "binary,quant,binary", "--prevalence", 0.5, "--prevalence", 0.01]
    r2 = cli("mr", "run", *flags).table.groupby("outcome")["r2_outcome"].median()
    per_case = [(k * (1 - k) / norm.pdf(norm.isf(k))) ** 2 for k in (0.5, 0.01)]
    assert_allclose(r2[["a", "c"]] / r2["b"], 4 * np.array(per_case), rtol=0.01)
    cli("mr", "run", *flags, "--prevalence", 0.2).refused("--prevalence", status=2)
    with pytest.raises(UsageError, match="--prevalence"):
        world.run(outcomes=mr.Study(outcome, type="quant"), prevalence=0.1)


def test_a_transcript_without_eqtls_of_its_own_gets_no_split(world):
    random = np.random.default_rng(0)
    eqtl = world.meqtl.rename(columns={"cpg": "gene"}).assign(gene_chr=world.meqtl["chr"])
    eqtl = eqtl.assign(beta=eqtl["beta"] / 2 + eqtl["se"] * random.normal(0, 0.5, len(eqtl)))
    eqtl["gene_pos"] = eqtl.groupby("gene")["pos"].transform("first")
    found = mr.mediate(world.meqtl, world.cpgs[:20], eqtl, world.lifespan, world.folder / "panel").results
    assert set(found["status"]) == {"weak_instruments"}
    assert found["mediated"].isna().all() and found["b_total"].notna().all()


SITES = pd.DataFrame(
    {
        "cpg": list("abcde"),
        "chr": [1, 1, 1, 2, 2],
        "pos": [100, 1100, 2101, 100, 5000],
        "b": [1.0, 2, 3, 4, 5],
        "p_fdr": [0.01, 0.01, 0.01, 0.5, 0.01],
        "PP.H4": [0.71, 0.7, 0.1, np.nan, np.nan],
        "b_age": [1.0, -5, 3, 2, 0.5],
        "sd": 1.0,
    }
)


def classify(table, **options):
    return mr.classify(table, SITES, higher_is="healthier", permutations=20, **options)


def test_a_causal_site_must_colocalise():
    assert classify(SITES).sites["causal"].tolist() == [True, False, False, False, pd.NA]
    assert classify(SITES, min_h4=0.5).sites["causal"].tolist() == [True, True, False, False, pd.NA]
    assert classify(SITES, preset="paper").sites["causal"].tolist() == [True, True, True, False, True]
    sites = classify(SITES.drop(columns="PP.H4")).sites
    assert sites[["causal", "causality_score"]].isna().all(axis=None) and sites["class"].notna().all()
    assert "--coloc" in notes(sites)


def test_the_cumulative_effect_takes_one_site_of_each_cluster():
    assert classify(SITES).cumulative["cpg"].tolist() == list("bcde")
    assert classify(SITES, preset="paper").cumulative["cpg"].tolist() == list("bcdae")
    unplaced = classify(SITES.drop(columns="pos")).cumulative
    assert unplaced["cumulative"].iloc[-1] == 10.5 and unplaced[["p", "p_damage"]].isna().all(axis=None)
    assert "not tested" in notes(unplaced)


def test_the_report_of_untested_results(cli, tmp_path):
    SITES.drop(columns=["pos", "PP.H4"]).to_csv(path := tmp_path / "sites.csv", index=False)
    flags = ["--age-effects", path, "--higher-is", "worse", "--report", tmp_path / "r.html"]
    assert cli("mr", "classify", path, *flags).table["causal"].isna().all()
    page = (tmp_path / "r.html").read_text()
    assert "without colocalisation" in page and "The sum is not tested" in page


@pytest.mark.parametrize("scale", [1, 0.0099], ids=["log odds", "linear model"])
def test_a_disease_of_unstated_type_gets_no_verdict_on_direction(world, scale):
    rows = disease(world, 0.01, 4000, 396_000)
    results = world.run(outcomes=rows.assign(beta=rows["beta"] * scale, se=rows["se"] * scale)).results
    assert set(results["direction_status"]) == {"no_outcome_type"} and results["correct_direction"].isna().all()
    assert "--outcome-type" in notes(results) and results["b"].notna().all()


def test_only_ses_can_show_that_an_outcome_is_quantitative(world):
    assert set(world.run().results["direction_status"]) == {"ok"}
    z_only = world.lifespan.assign(z=world.lifespan["beta"] / world.lifespan["se"]).drop(columns=["beta", "se"])
    assert set(world.run(outcomes=z_only).results["direction_status"]) == {"no_outcome_type"}


def test_the_winners_curse_widens_only_a_marginal_instrument():
    z = np.array([[6.0], [-6.0], [20.0]])
    se = mr.estimate(z, z * 0 + 1, z, z * 0 + 1e-6, least_z=5.45)["se"]
    true = minimize_scalar(lambda mean: np.log(norm.sf(5.45 - mean)) - norm.logpdf(6 - mean), bounds=(2, 6)).x
    assert_allclose(se, [np.hypot(1, 6 - true) / 6] * 2 + [1 / 20], rtol=1e-3)


def test_cochrans_q_holds_for_instruments_that_only_just_passed():
    random, least = np.random.default_rng(3), 5.45
    true = random.uniform(2, 7, 100_000)
    seen = true + random.standard_normal(len(true))
    x, true = (values[seen > least][:24_000].reshape(-1, 4) for values in (seen, true))
    ones = np.ones(x.shape)
    # One strong SNP settles the effect.
    true[:, 0], x[:, 0] = 40, random.normal(40, 1, len(x))
    y = 5 * true + random.standard_normal(x.shape)
    chosen, blind = (mr.estimate(x, ones, y, ones, least_z=z) for z in (least, 0))
    assert 0.035 < np.mean(chosen["ivw_q_p"] < 0.05) < 0.06 and np.mean(chosen["egger_int_p"] < 0.05) < 0.06
    assert chosen["ivw_q"].mean() == pytest.approx(3, abs=0.2) and np.mean(blind["ivw_q_p"] < 0.05) > 0.065


def test_cochrans_q_does_not_depend_on_the_order_or_the_alleles_of_the_snps():
    x, y = np.array([5.45, -9, 6, 7]), np.array([8.0, -20, 9, 15])
    ld, ones = 0.8 * np.eye(4) + 0.2, np.ones(4)
    order, signs = [2, 0, 3, 1], np.array([1, -1, -1, 1])
    first = mr.estimate(x, ones, y, ones, ld, least_z=5.45)
    turned = (ld * np.outer(signs, signs))[np.ix_(order, order)]
    second = mr.estimate((x * signs)[order], ones, (y * signs)[order], ones, turned, least_z=5.45)
    for name in ("ivw_q", "egger_int_se"):
        assert first[name] == pytest.approx(second[name])


def test_noisy_exposures_do_not_dilute_their_direct_effects():
    random = np.random.default_rng(4)
    true, sx = random.normal(0, 1, (400, 2)), np.tile([0.4, 0.01], (400, 1))
    x, sy = true + sx * random.standard_normal(true.shape), np.full(400, 0.05)
    y = true @ [1, 0.5] + sy * random.standard_normal(400)
    least = minimize(lambda b: np.sum((y - x @ b) ** 2 / (sy**2 + sx**2 @ b**2)), [1, 0.5])
    fit = mr.multivariable_ivw(x, y, sy, sx=sx)
    assert_allclose([*fit["b"], fit["q"]], [*least.x, least.fun], rtol=1e-3)
    assert abs(fit["b"][0] - 1) < 2 * fit["se"][0] < 1 - mr.multivariable_ivw(x, y, sy)["b"][0]
