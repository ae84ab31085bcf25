"""Values that other samples have, mixed arrays, filtered arrays and tissues, against a known truth."""

import dataclasses

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from threadpoolctl import threadpool_limits

import epibridge
from epibridge import Clock, Component, InputError, UsageError
from epibridge.clocks.engine.network import Layer
from epibridge.clocks.tissues import suits, tissue_groups
from epibridge.known_probes.blood import blood_means, blood_profile
from epibridge.report.page import report_sections
from epibridge_plugins.clocks import methods_paragraph

PROBES = [f"cg{n:08}" for n in range(90_000_000, 90_000_060)]
SPEEDS = np.random.default_rng(0).normal(0, 0.002, 60)
WEIGHTS = SPEEDS / (SPEEDS @ SPEEDS)
TERMS = {"intercept": 50 - 0.5 * WEIGHTS.sum(), "coefficients": dict(zip(PROBES, WEIGHTS, strict=True))}
TOY = Clock(name="Toy", unit="years", reference_means=dict.fromkeys(PROBES, 0.5), **TERMS)


def people(ages, noise=0.01, seed=0, prefix="s"):
    """Betas on which the toy clock reads each age, give or take the noise."""
    values = (
        0.5 + np.outer(SPEEDS, np.asarray(ages) - 50) + np.random.default_rng(seed).normal(0, noise, (60, len(ages)))
    )
    return pd.DataFrame(values, PROBES).add_prefix(prefix)


@pytest.fixture(scope="module")
def blood(clock_data):
    """Real blood, its ages, and the probes that EPICv2 lacks."""
    betas = pd.read_csv(clock_data / "betas/gse40279_blood.csv.gz", index_col=0)
    ages = pd.read_csv(clock_data / "pheno/gse40279_blood.csv", index_col=0, dtype={"sample": str})["age"]
    return betas, ages, pd.read_csv(clock_data / "absent_on_epicv2.csv.gz").iloc[:, 0]


@given(st.floats(0, 110), st.sets(st.integers(0, 59), min_size=1, max_size=12))
def test_without_noise_any_age_is_recovered_and_complete_samples_do_not_change(age, gaps):
    betas = people([age, *range(60, 90)], noise=0)
    whole = epibridge.apply(betas, TOY)
    betas.iloc[list(gaps), 0] = np.nan
    table = epibridge.apply(betas, TOY)
    assert table["Toy"][0] == pytest.approx(age, abs=1e-7)
    assert table["Toy"][1:].equals(whole["Toy"][1:])
    assert (table["Toy_fill_se"][1:] == 0).all()


@pytest.mark.parametrize("samples", [3, 10, 40, 400])
def test_twice_fill_se_covers_the_errors(samples):
    random, errors = np.random.default_rng(samples), []
    for seed in range(1 + 200 // samples):
        betas = people(random.uniform(20, 80, samples), seed=seed)
        table = epibridge.apply(betas.mask(random.random(betas.shape) < 0.1), TOY)
        errors += ((table["Toy"] - epibridge.apply(betas, TOY)["Toy"]) / table["Toy_fill_se"]).dropna().tolist()
    assert np.mean(np.abs(errors) <= 2) >= 0.9
    assert np.std(errors) > 0.4


MODELS = {
    "transformed": dataclasses.replace(
        TOY,
        transform="horvath",
        intercept=TOY.intercept / 21 - 1,
        coefficients={p: w / 21 for p, w in TOY.coefficients.items()},
    ),
    "composite": Clock(name="Toy", unit="years", components=(Component(name="part", weight=1, **TERMS),)),
    "squared": dataclasses.replace(TOY, squares=dict.fromkeys(PROBES[:5], 1.0)),
    "network": Clock(
        name="Toy",
        unit="years",
        coefficients=dict.fromkeys(PROBES, 1.0),
        layers=(Layer(activation="selu", weights=WEIGHTS, biases=np.array([TOY.intercept])),),
    ),
}


@pytest.mark.parametrize("model", MODELS)
def test_a_young_sample_with_gaps_stays_young_in_every_kind_of_model(model):
    betas, clock = people([25, *np.linspace(65, 90, 40)]), MODELS[model]
    truth = epibridge.apply(betas, clock)["Toy"][0]
    betas.iloc[::4, 0] = np.nan
    row = epibridge.apply(betas, clock).iloc[0]
    assert abs(row["Toy"] - truth) < 2 * row["Toy_fill_se"] < 5
    assert epibridge.apply(betas, clock, missing="mean")["Toy"][0] - truth > 5


def test_a_line_is_learnt_within_the_tissue():
    ages = np.tile(np.linspace(20, 80, 30), 2)
    betas = people(ages, noise=0)
    betas.iloc[:6, 30:] += 0.3 * np.sign(SPEEDS[:6, None])
    sheet = pd.DataFrame({"sample": betas.columns, "Tissue": ["Whole_Blood", "PBMC"] * 15 + ["frontal cortex"] * 30})
    truth = epibridge.apply(betas, TOY)["Toy"]
    betas.iloc[:6, [5, 35]] = np.nan
    np.testing.assert_allclose(epibridge.apply(betas, TOY, samples=sheet)["Toy"], truth, atol=1e-7)
    assert (epibridge.apply(betas, TOY)["Toy"] - truth).abs().max() > 1


@pytest.mark.parametrize("masked", ["old", "young"])
@pytest.mark.parametrize("clock", ["Hannum", "Horvath"])
def test_real_groups_on_two_arrays_differ_as_on_one(blood, masked, clock):
    betas, ages, dropped = blood
    groups = {"old": ages.index[ages > 70], "young": ages.index[ages < 50]}
    lacking = betas[groups.pop(masked)].drop(dropped, errors="ignore")
    files = [betas[groups.popitem()[1]], lacking]
    table = epibridge.apply(files, clock).set_index("sample").loc[lacking.columns]
    errors = table[clock] - epibridge.apply(betas, clock).set_index("sample")[clock][lacking.columns]
    assert abs(errors.mean()) < 0.3
    assert (errors.abs() <= 2 * table[f"{clock}_fill_se"]).mean() >= 0.9
    in_one = epibridge.apply(pd.concat(files, axis=1), clock).set_index("sample")
    np.testing.assert_allclose(in_one[clock][lacking.columns], table[clock], atol=1e-10)


def test_a_real_young_person_with_gaps_among_the_old(blood):
    betas, ages, _ = blood
    betas = betas[[ages.idxmin(), *ages.index[ages > 70]]].copy()
    truth = epibridge.apply(betas, "Hannum")["Hannum"][0]
    betas.loc[epibridge.load_clock("Hannum").probes[::4], ages.idxmin()] = np.nan
    row = epibridge.apply(betas, "Hannum").iloc[0]
    assert abs(row["Hannum"] - truth) < 2 * row["Hannum_fill_se"] < 8


def test_cases_and_controls_in_two_files_keep_their_difference():
    ages = np.linspace(30, 70, 20)
    files = [people(ages + 8, 0, prefix="control"), people(ages + 12, 0, prefix="case")]
    sheet = pd.DataFrame({"sample": [*files[0], *files[1]], "age": np.tile(ages, 2)})
    relative = dataclasses.replace(TOY, name="Relative", unit="score", normalize="cohort-z-score")
    table = epibridge.apply(files, [TOY, relative], samples=sheet)
    np.testing.assert_allclose(table["Toy_EAA"], [-2] * 20 + [2] * 20)
    assert table["Relative"][20:].mean() > table["Relative"][:20].mean() + 1
    [line] = epibridge.run_record(table)["details"]["line of Toy_EAA"]
    assert line["formula"] == "Toy = 10 + 1 * age"
    scores = report_sections(table)[0].parts[1].iloc[0]
    np.testing.assert_allclose(scores[["offset", "slope", "intercept"]].tolist(), [10, 1, 10])


def test_a_mean_over_some_probes_has_an_error_that_covers(betas):
    clock, random = epibridge.load_clock("EpiTOC2"), np.random.default_rng(0)
    copies = pd.concat([betas["s00"]] * 300, axis=1, ignore_index=True).loc[clock.probes]
    table = epibridge.apply(copies.mask(random.random(copies.shape) < 0.2), clock)
    errors = (table["EpiTOC2"] - epibridge.apply(betas, clock)["EpiTOC2"][0]) / table["EpiTOC2_fill_se"]
    assert 0.8 < errors.std() < 1.3


@pytest.fixture(scope="module")
def whole_arrays(clock_data):
    """Two mean profiles other than the shipped one."""
    return pd.read_csv(clock_data / "betas/mean_profiles_450k.csv.gz", index_col=0).iloc[:, 1:]


def test_zhang_is_corrected_for_a_filter_or_refuses_it(whole_arrays):
    truth, means = epibridge.apply(whole_arrays, "Zhang")["Zhang"], whole_arrays.mean(axis=1)
    own = whole_arrays.index.isin(epibridge.load_clock("Zhang").probes)
    filtered = whole_arrays[means.between(0.05, 0.95) | own]
    np.testing.assert_allclose(epibridge.apply(filtered, "Zhang")["Zhang"], truth, atol=0.3)
    assert (epibridge.apply(filtered, "Zhang", missing="mean")["Zhang"] < truth - 1.5).all()
    with pytest.raises(InputError, match="filtered so selectively"):
        epibridge.apply(whole_arrays[means.between(0.11, 0.92) | own], "Zhang")


@pytest.mark.parametrize("array", ["EPICv2", "MSA"])
def test_zhang_leaves_other_complete_arrays_as_they_are(whole_arrays, array, blood, reference):
    if array == "MSA":
        probes = pd.read_csv(reference / "idat/manifests/MSA.csv.gz")["probe"].str.partition("_")[0].unique()
    else:
        probes = [*whole_arrays.index.difference(blood[2]), *(f"cg9{n:07}" for n in range(500_000))]
    clock = epibridge.load_clock("Zhang")
    betas = whole_arrays.iloc[:, :1].reindex(pd.Index(probes).union(clock.probes)).fillna(0.71234)
    z = (betas - betas.mean()) / betas.std()
    np.testing.assert_allclose(
        epibridge.apply(betas, clock)["Zhang"], clock.intercept + clock.weights @ z.loc[clock.probes]
    )


def test_zhang_takes_each_of_two_arrays_in_one_matrix_by_itself(whole_arrays, blood):
    newer = [*whole_arrays.index.difference(blood[2]), *(f"cg9{n:07}" for n in range(500_000))]
    own = epibridge.load_clock("Zhang").probes
    arrays = [whole_arrays.iloc[:, :1], whole_arrays.iloc[:, 1:].reindex(pd.Index(newer).union(own)).fillna(0.71234)]
    apart = [epibridge.apply(array, "Zhang")["Zhang"][0] for array in arrays]
    np.testing.assert_allclose(epibridge.apply(pd.concat(arrays, axis=1), "Zhang")["Zhang"], apart, rtol=1e-10)


def test_pace_leaves_out_the_background_that_an_array_lacks(clock_data, blood, reference):
    betas = pd.read_csv(clock_data / "betas/gse55763_pace.csv.gz", index_col=0)
    truth = epibridge.apply(betas, "DunedinPACE")["DunedinPACE"]
    own = betas.index.isin(epibridge.load_clock("DunedinPACE").probes)
    on_msa = betas.index.isin(pd.read_csv(reference / "idat/manifests/MSA.csv.gz")["probe"].str.partition("_")[0])
    masks = [
        (~betas.index.isin(blood[2]), 0.005),
        (np.random.default_rng(0).random(len(betas)) > 0.29, 0.005),
        (on_msa, 0.02),
    ]
    for kept, tolerance in masks:
        table = epibridge.apply([betas, betas[kept | own].add_prefix("masked")], "DunedinPACE")
        errors = np.abs(table["DunedinPACE"][5:].to_numpy() - truth.to_numpy())
        assert (errors < np.minimum(tolerance, 2 * table["DunedinPACE_fill_se"][5:])).all()
        np.testing.assert_allclose(table["DunedinPACE"][:5], truth, atol=1e-12)


def test_a_group_keeps_to_the_clocks_of_each_tissue(betas, sheet):
    assert "Hannum" not in epibridge.apply(betas, "all", tissue="Brain")
    mixed = sheet.assign(tissue=["whole blood", "cerebellum"] * 6)
    table = epibridge.apply(betas, "all", samples=mixed, cells="blood")
    assert table["Hannum"].isna().tolist() == [False, True] * 6
    assert table["Horvath"].notna().all()
    assert any("No cell fractions" in note for note in epibridge.run_record(table)["notes"])
    assert epibridge.apply(betas, "chronological", samples=mixed, tissue="none")["Hannum"].notna().all()
    named = epibridge.apply(betas, "Hannum", tissue="brain")
    assert named["Hannum"].notna().all()
    assert "Hannum: it was made for blood, not for brain." in epibridge.run_record(named)["notes"]
    with pytest.raises(UsageError, match="Did you mean blood"):
        epibridge.apply(betas, "all", tissue="blod")


def test_tissues_by_their_usual_names():
    assert all(suits("blood", name) for name in ["PBMCs", "buffy coat", "CD4+ T cells", "dried blood spot", "T1", None])
    assert not any(suits("blood", name) for name in ["Cord_Blood", "blood plasma", "DLPFC", "placenta", "saliva"])
    assert not suits("cord blood, blood spots", "blood")
    assert not suits("brain cortex", "kidney cortex")
    assert suits("multi-tissue", "kidney")
    assert tissue_groups(["Lung", "lung tumour", "non-tumour lung", "lung carcinoma", None]).tolist() == [0, 1, 0, 1, 2]
    assert not any(suits("blood", name) for name in ["FrontalCortex", "temporal gyrus", "Blood (cord)", "CBMC", "LCL"])
    assert not tissue_groups(["PeripheralBlood", "BuffyCoat", "PBMCs", "unknown", None]).any()
    assert not tissue_groups(["lung", "lung stroma", "tumor-free lung", "lung adjacent to tumor"]).any()
    assert all(suits("skin, blood, cord blood", name) for name in ["blood", "cord blood"])


def test_scores_do_not_depend_on_the_threads_of_blas():
    clocks = ["GPAge30", "AltumAge", "CRPScore"]
    probes = sorted({*epibridge.clock_probes(clocks)["probe"], *blood_profile()[0][::40].astype(str)})
    values = np.nan_to_num(blood_means(probes), nan=0.5)[:, None] + np.random.default_rng(0).normal(
        0, 0.01, (len(probes), 70)
    )
    betas = pd.DataFrame(values.clip(0.001, 0.999), probes)
    tables = []
    for threads in (1, 2):
        with threadpool_limits(threads, "blas"):
            tables.append(epibridge.apply(betas, clocks, waive="all"))
    pd.testing.assert_frame_equal(*tables, check_exact=True)


def summary_clock(summary):
    """With betas that rise with a hidden age. The first 8 probes lie highest, so skipping them lowers the score."""
    random = np.random.default_rng(0)
    signs = np.where(np.arange(60) % 3 == 2, -1.0, 1) if summary == "contrast" else np.ones(60)
    levels = np.sort(random.uniform(0.05, 0.5, 60))[::-1]
    values = levels[:, None] + np.outer(signs, random.uniform(0, 0.04, 80)) + random.normal(0, 0.002, (60, 80))
    terms = {"coefficients": dict(zip(PROBES, signs, strict=True))}
    if summary == "decay":
        terms = {"coefficients": dict.fromkeys(PROBES, -0.9), "baselines": dict.fromkeys(PROBES, 0.9)}
        terms["rates"] = dict.fromkeys(PROBES, 0.999)
    return Clock(name="Toy", unit="score", summary=summary, **terms), pd.DataFrame(values, PROBES).add_prefix("s")


@pytest.mark.parametrize("summary", ["mean", "divisions", "contrast", "decay", "upper-quantile"])
def test_a_summary_is_not_shifted_by_probes_that_one_array_lacks(summary):
    clock, betas = summary_clock(summary)
    betas = betas[betas.iloc[0].sort_values().index]
    lacking = betas.iloc[:, 40:].drop([PROBES[0], *PROBES[7:14]])
    truth = epibridge.apply(betas, clock)["Toy"]
    filled, skipped = (epibridge.apply([betas.iloc[:, :40], lacking], clock, missing=rule) for rule in ("fill", "drop"))
    np.testing.assert_allclose(filled["Toy"][:40], truth[:40], rtol=1e-13)
    assert abs((filled["Toy"] - truth)[40:].mean()) < 0.05 * truth.std()
    assert abs((skipped["Toy"] - truth)[40:].mean()) > 0.2 * truth.std()
    # A probe that no sample has is left out, as the authors do.
    np.testing.assert_allclose(epibridge.apply(lacking, clock)["Toy"], skipped["Toy"][40:], rtol=1e-13)


@pytest.mark.parametrize("summary", ["mean", "upper-quantile"])
def test_a_summary_learns_only_from_its_own_tissue(summary):
    clock, blood = summary_clock(summary)
    blood.iloc[:8, :20] = np.nan
    brain = (1 - blood.dropna(axis=1)).add_prefix("brain")
    sheet = pd.DataFrame({"sample": [*blood, *brain], "tissue": ["blood"] * 80 + ["brain"] * 60})
    together = epibridge.apply([blood, brain], clock, samples=sheet)["Toy"][:80]
    np.testing.assert_allclose(together, epibridge.apply(blood, clock)["Toy"], rtol=1e-12)


@pytest.mark.parametrize("clock", ["epiTOC1", "EpiTOC2", "HypoClock"])
def test_mitotic_clocks_do_not_differ_between_arrays_in_real_blood(clock_data, blood, clock):
    betas = pd.read_csv(clock_data / "betas/gse55763_blood.csv.gz", index_col=0).dropna()
    truth = epibridge.apply(betas, clock)[clock]
    errors, covered = [], []
    for masked in (np.arange(72) % 2 == side for side in (0, 1)):
        table = epibridge.apply(betas.mask(np.outer(betas.index.isin(blood[2]), masked)), clock)
        errors.append((table[clock] - truth)[masked])
        covered.append(errors[-1].abs() <= 2 * table[f"{clock}_fill_se"][masked])
    assert abs(np.mean(errors)) < 0.01 * truth.std()
    assert np.mean(covered) >= 0.9


@pytest.mark.parametrize("summary", ["mean", "contrast"])
def test_a_summary_of_centred_probes_skips_gaps(summary):
    clock, betas = summary_clock(summary)
    clock = dataclasses.replace(clock, normalize="cohort-z-score")
    betas.iloc[:8, 20:] = np.nan
    scaled = betas.T.apply(lambda probe: (probe - probe.mean()) / probe.std()).T
    expected = scaled[clock.weights > 0].mean() - scaled[clock.weights < 0].mean().fillna(0)
    table = epibridge.apply(betas, clock)
    np.testing.assert_allclose(table["Toy"], expected, atol=1e-12)
    assert "used each sample's measured probes only" in methods_paragraph(table)


def test_the_gaps_of_a_contrast_follow_its_smaller_side():
    random = np.random.default_rng(0)
    few = np.arange(60) < 6
    # Each side moves by itself, so the larger says nothing of a gap in the smaller.
    values = 0.4 + random.normal(0, 0.03, (2, 80))[few.astype(int)] + random.normal(0, 0.001, (60, 80))
    values[~few] = 0.4 + (values[~few] - 0.4) / 5
    clock = Clock(name="Toy", unit="score", summary="contrast", coefficients=dict(zip(PROBES, few - 0.5, strict=True)))
    betas = pd.DataFrame(values, PROBES).add_prefix("s")
    truth = epibridge.apply(betas, clock)["Toy"]
    betas.iloc[:2, 40:] = np.nan
    assert (epibridge.apply(betas, clock)["Toy"] - truth)[40:].std() < 0.12 * truth.std()
