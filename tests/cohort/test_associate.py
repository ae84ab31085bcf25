import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from epibridge.stats.multiple_testing import fdr
from epibridge_plugins import cohort
from epibridge_plugins.cohort.checks import generated_study

SURVIVAL = ("--time", "time", "--event", "event")
OUTCOMES = [{"trait": "bmi"}, {"trait": "disease"}, {"time": "time", "event": "event"}]


@settings(max_examples=15)
@given(st.sampled_from(OUTCOMES), st.integers(-9, 9), st.integers(0, 99))
def test_the_estimate_is_per_unit_and_nothing_depends_on_order_or_origin(outcome, power, seed):
    study = generated_study(seed, 40)
    before = study.copy()
    plain = cohort.associate(study, score="score", adjust="site", **outcome).iloc[0]
    moved = study.assign(score=(study.score + 1000) * 10.0**power).sample(frac=1, random_state=seed)
    scaled = cohort.associate(moved[["sample", "score"]], study, score="score", adjust="site", **outcome).iloc[0]
    assert scaled.estimate * 10.0**power == pytest.approx(plain.estimate)
    assert [scaled.p, scaled.estimate_per_sd] == pytest.approx([plain.p, plain.estimate * study.score.std()])
    pd.testing.assert_frame_equal(study, before)


def test_correlation_and_standardised_effect(study):
    row = cohort.associate(study, score="score", trait="bmi").iloc[0]
    assert [row.r, row.estimate_standardised] == pytest.approx([study.score.corr(study.bmi)] * 2)


@pytest.mark.parametrize(
    ("change", "options", "reason"),
    [
        (lambda s: {"bmi": 3}, ("--trait", "bmi"), "constant trait"),
        (lambda s: {"smoking": "never"}, ("--trait", "smoking", "--model", "welch"), "constant trait"),
        (lambda s: {"score": 0.1}, ("--trait", "bmi"), "constant score"),
        (lambda s: {"score": np.nan}, ("--trait", "bmi"), "no samples"),
        (lambda s: {"score": np.log(s.index % 9)}, ("--trait", "bmi"), "infinite score"),
        (lambda s: {"months": 12 * s.age}, ("--trait", "bmi", "--adjust", "age,months"), "collinear covariates"),
        (lambda s: {"score": s.age / 3}, (*SURVIVAL, "--adjust", "age"), "collinear covariates"),
        (lambda s: {}, (*SURVIVAL, "--adjust", "age", "--strata", "family"), "collinear covariates"),
        (lambda s: {"disease": s.score > 0}, ("--trait", "disease"), "complete separation"),
        (lambda s: {"disease": s.bmi > 25}, ("--trait", "disease", "--adjust", "bmi"), "complete separation"),
        (lambda s: {"score": s.disease * (s.index % 3)}, ("--trait", "disease"), "quasi-complete separation"),
        (lambda s: {"event": 0}, SURVIVAL, "no events"),
        (lambda s: {"time": s.score.rank()}, SURVIVAL, "complete separation"),
        (lambda s: {"score": s.event}, SURVIVAL, "complete separation"),
        (lambda s: {"bmi": 2 * s.score}, ("--trait", "bmi"), "perfect fit"),
        (lambda s: {}, ("--trait", "bmi", "--adjust", "sample"), "too few samples"),
        (lambda s: {}, ("--trait", "bmi", "--cluster", "sex"), "too few clusters"),
        (lambda s: {}, ("--trait", "age", "--random-intercept", "family"), "no variation within groups"),
        (lambda s: {"ill": s.age > 55}, ("--trait", "ill", "--random-intercept", "family"), "no variation within"),
        (lambda s: {}, ("--trait", "bmi", "--random-intercept", "sample"), "too few groups"),
        (lambda s: {}, ("--trait", "twin", "--pair", "site"), "ambiguous pairs"),
    ],
)
@pytest.mark.filterwarnings("ignore:divide by zero encountered in log", "error:::epibridge")
def test_a_row_with_no_answer_names_its_reason(run, study, change, options, reason):
    outcome = run(study.assign(**change(study)), *options)
    row = outcome.table.iloc[0]
    assert row.reason.startswith(reason)
    assert row[["estimate", "se", "p", "p_fdr"]].isna().all()
    assert reason in outcome.err


def test_other_rows_are_still_computed_and_failures_are_not_counted_as_tests(run, study):
    study = study.assign(perfect=study.disease + study.index / 1000, flat=1)
    table = run(study, "--trait", "disease,flat,age", scores=("score", "perfect")).table
    assert list(table.reason.isna()) == [True, False, False, False, True, True]
    np.testing.assert_allclose(table.p_fdr.dropna(), fdr(table.p.dropna()))
    assert table.estimate[0] == pytest.approx(run(study, "--trait", "disease").table.estimate[0])


def test_cohorts_are_fitted_apart_and_a_failed_one_is_not_pooled(run, study):
    study.loc[study.site == "east", "event"] = 0
    study.loc[study.site == "west", "sex"] = "F"
    table = run(study, *SURVIVAL, "--adjust", "sex", "--by", "site").table.set_index("cohort")
    assert table.reason["east"].startswith("no events")
    alone = run(study[study.site == "west"], *SURVIVAL).table.iloc[0]
    assert table.estimate["west"] == pytest.approx(alone.estimate)
    usable, pooled = table.loc[["north", "west"]], table.loc["pooled (fixed)"]
    assert pooled.estimate == pytest.approx(np.average(usable.estimate, weights=usable.se**-2))
    assert (pooled.n, pooled.cohorts, pooled.note) == (usable.n.sum(), 2, "pools 2 of 3 cohorts")


def test_rank_tests_are_not_pooled(run, study):
    table = run(study, "--trait", "disease", "--model", "ranksum", "--by", "site").table
    assert table.p[:3].notna().all()
    assert table.reason[3:].str.startswith("not poolable").all()


@pytest.mark.parametrize(
    "labels",
    [("control", "case"), ("No", "Yes"), (False, True), (1, 2), ("Healthy", "AD"), ("Never smoker", "Current smoker")],
)
def test_the_reference_is_the_unaffected_group(run, study, labels):
    expected = run(study, "--trait", "disease").table.estimate[0]
    study["disease"] = study.disease.map(dict(enumerate(labels)))
    assert run(study, "--trait", "disease").table.estimate[0] == pytest.approx(expected)
    assert run(study, "--trait", "disease", "--reference", labels[1]).table.estimate[0] == pytest.approx(-expected)


def test_each_category_is_compared_with_the_reference(run, study):
    study.loc[:20, "smoking"] = study.smoking.str.upper()
    table = run(study, "--trait", "smoking", "--model", "welch").table
    means = study.score.groupby(study.smoking.str.lower()).mean()
    assert list(table.contrast) == ["current vs never", "former vs never"]
    np.testing.assert_allclose(table.estimate, means[["current", "former"]] - means["never"])


def test_a_number_with_two_values_keeps_its_unit_in_a_linear_model(run, study):
    study["dose"] = 10 * study.disease
    row = run(study, "--trait", "dose", "--score-as-outcome").table.iloc[0]
    assert row.estimate == pytest.approx(np.polyfit(study.dose, study.score, 1)[0])


def test_numeric_labels_and_ages_with_units(run, study):
    expected = run(study, "--trait", "bmi", "--adjust", "site,age").table.estimate[0]
    study = study.assign(site=study.site.map({"east": 7, "north": 1, "west": 2}), age=study.age.astype(str) + " years")
    outcome = run(study, "--trait", "bmi", "--adjust", "site,age", "--categorical", "site")
    assert outcome.table.estimate[0] == pytest.approx(expected)


def test_plate_numbers_are_labels_and_a_sex_has_several_spellings(run, study):
    expected = run(study, "--trait", "bmi", "--adjust", "site,sex").table.estimate[0]
    study["Sample_Plate"] = study.site.map({"east": 7, "north": 1, "west": 2})
    study.loc[:50, "sex"] = study.sex.map({"F": "female", "M": "Male"})
    assert run(study, "--trait", "bmi", "--adjust", "Sample_Plate,sex").table.estimate[0] == pytest.approx(expected)
    assert list(run(study, "--trait", "sex", "--reference", "male").table.contrast) == ["F vs M"]


def test_numbers_as_categories_are_in_numerical_order(run, study):
    study["dose"] = study.site.map({"east": 5, "north": 10, "west": 20})
    assert list(run(study, "--trait", "dose", "--categorical", "dose").table.contrast) == ["10 vs 5", "20 vs 5"]


def test_ages_are_in_years_unless_taken_as_they_stand(run, study):
    expected = run(study, "--trait", "age").table.estimate[0]
    for ages, options in ((study.age * 12, ("--age-unit", "months")), (study.age - 55, ("--age-column", "none"))):
        assert run(study.assign(age=ages), "--trait", "age", *options).table.estimate[0] == pytest.approx(expected)


@pytest.mark.parametrize("value", [99, -9])
def test_a_real_value_that_looks_like_a_code(run, study, value):
    study["packs"] = (study.age % 20).mask(study.index == 0, value)
    run(study, "--trait", "packs").refused("give --numeric packs")
    row = run(study, "--trait", "packs", "--numeric", "Packs").table.iloc[0]
    assert [row.n, row.estimate] == pytest.approx([len(study), np.polyfit(study.score, study.packs, 1)[0]])


def test_a_real_time_that_looks_like_a_code(run, study):
    expected = run(study.assign(time=study.time.mask(study.index == 0, 98)), *SURVIVAL).table
    study.loc[0, "time"] = 99
    run(study, *SURVIVAL).refused("give --numeric time")
    pd.testing.assert_frame_equal(run(study, *SURVIVAL, "--numeric", "time").table, expected)


@pytest.mark.parametrize("outcome", OUTCOMES)
def test_scores_with_different_gaps_do_not_affect_each_other(study, outcome):
    study = study.assign(early=study.score.mask(study.index < 30), late=study.score.mask(study.index >= 210))
    names, options = ["score", "early", "late"], {"adjust": ["age", "site"], "cluster": "family", **outcome}
    alone = [cohort.associate(study.dropna(subset=name), score=name, **options).se[0] for name in names]
    assert list(cohort.associate(study, score=names, **options).se) == pytest.approx(alone)


def test_an_unknown_status_is_not_censoring(run, study):
    coded = study.assign(event=study.event.map({0: "Alive", 1: "Dead"}).mask(study.index < 20, "Not Reported"))
    pd.testing.assert_frame_equal(
        run(coded, *SURVIVAL, "--event-value", "Dead").table, run(study[20:], *SURVIVAL).table
    )


def test_incomplete_samples_and_pairs_are_left_out(run, study):
    gapped = study.assign(score=study.score.mask(study.index == 0), site=study.site.mask(study.index == 1))
    for options in (("--trait", "bmi", "--adjust", "site"), ("--trait", "twin", "--pair", "family")):
        pd.testing.assert_frame_equal(run(gapped, *options).table, run(study[2:], *options).table)


def test_event_codes(run, study):
    expected = run(study, *SURVIVAL).table
    for codes, options in ((("Alive", "Dead"), ()), ((0.0, 1.0), ()), ((1, 2), ("--event-value", "2"))):
        coded = study.assign(event=study.event.map(dict(enumerate(codes))))
        pd.testing.assert_frame_equal(run(coded, *SURVIVAL, *options).table, expected)


def test_patterns_choose_scores_and_covariates_may_be_among_the_scores(study):
    scores = study[["sample", "age"]].assign(A_EAA=study.score, B_EAA=-study.score, B=1.0)
    table = cohort.associate(scores, study[["sample", "bmi"]], score="*_eaa", trait="bmi", adjust="age")
    assert list(table.score) == ["A_EAA", "B_EAA"]
    assert table.estimate[0] == pytest.approx(-table.estimate[1])


@pytest.mark.parametrize(
    ("change", "options", "status", "words"),
    [
        (lambda s: {}, (), 2, "--trait"),
        (lambda s: {}, ("--time", "time"), 2, "--event"),
        (lambda s: {}, ("--trait", "bmi", *SURVIVAL), 2, "either"),
        (lambda s: {}, ("--trait", "bmii"), 1, "Did you mean bmi"),
        (lambda s: {}, ("--trait", "bmi", "--adjust", "BMI"), 2, "both the trait and a covariate"),
        (lambda s: {}, ("--trait", "bmi", "--model", "logistic"), 2, "needs groups"),
        (lambda s: {}, ("--trait", "sex", "--model", "welch", "--adjust", "age"), 2, "--score-as-outcome"),
        (lambda s: {}, ("--trait", "sex", "--model", "sign"), 2, "--pair"),
        (lambda s: {}, ("--trait", "sex", "--strata", "site"), 2, "--strata"),
        (lambda s: {}, ("--trait", "sex", "--reference", "X"), 1, "F, M"),
        (lambda s: {}, ("--trait", "sex", "--numeric", "sex"), 1, "must hold numbers"),
        (lambda s: {}, ("--trait", "age", "--numeric", "age", "--categorical", "age"), 2, "both"),
        (lambda s: {}, ("--trait", "sample"), 1, "categories"),
        (lambda s: {}, (*SURVIVAL, "--random-intercept", "family"), 2, "--cluster"),
        (lambda s: {}, (*SURVIVAL, "--entry", "age"), 1, "one scale"),
        (lambda s: {"event": s.event + 1}, SURVIVAL, 1, "--event-value"),
        (lambda s: {"censored": s.event}, ("--time", "time", "--event", "censored"), 1, "--event-value"),
        (lambda s: {"time": s.time - 2}, SURVIVAL, 1, "negative"),
        (lambda s: {"bmi": s.bmi.astype(object).mask(s.index == 3, "refused")}, ("--trait", "bmi"), 1, "refused"),
        (lambda s: {"kg": s.age.astype(str) + " kg"}, ("--trait", "bmi", "--adjust", "kg"), 1, "units"),
        (lambda s: {"disease": s.disease.mask(s.index < 3, -9)}, ("--trait", "disease"), 1, "missing value"),
        (lambda s: {"bmi": s.bmi.mask(s.index < 3, 999)}, ("--trait", "bmi"), 1, "missing value"),
        (lambda s: {"age": s.age.mask(s.index < 3, 200)}, ("--trait", "bmi", "--adjust", "age"), 1, "cannot be right"),
        (lambda s: {"sample": s.family}, ("--trait", "bmi"), 1, "repeated"),
    ],
)
def test_refusals(run, study, change, options, status, words):
    run(study.assign(**change(study)), *options).refused(words, status=status)
