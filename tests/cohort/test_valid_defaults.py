"""What `associate` does unasked, on studies with a known truth, and how each part is turned off."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from epibridge.record import run_record
from epibridge_plugins import cohort

FIGURES = ["n", "estimate", "se", "p"]
MODELS = [
    {"trait": "group"},
    {"trait": "group", "score_as_outcome": True},
    {"trait": "group", "model": "welch"},
    {"trait": "group", "model": "ranksum"},
    {"trait": "group", "pair": "match"},
    {"trait": "group", "pair": "match", "model": "signrank"},
    {"trait": "dose"},
    {"time": "time", "event": "ill"},
]
each_model = pytest.mark.parametrize("model", MODELS, ids=lambda model: "-".join(map(str, model.values())))


def residuals(table, by=None):
    parts = table.groupby(np.zeros(len(table)) if by is None else by)
    return pd.concat(part.C - np.polyval(np.polyfit(part.age, part.C, 1), part.age) for _, part in parts)


@pytest.fixture
def people():
    """Cases, who are 12 years older and look 3 years older still, and then controls."""
    random = np.random.default_rng(5)
    ill = 1 * (np.arange(200) < 100)
    age = random.normal(45 + 12 * ill, 8)
    table = pd.DataFrame({"sample": [f"s{at}" for at in range(200)], "ill": ill, "age": age, "dose": 5.0 * ill})
    table = table.assign(group=np.where(ill, "case", "control"), match=table.index % 100, time=random.random(200))
    table["C"] = 0.8 * age + 3 * ill + random.normal(0, 1, 200)
    return table.assign(C_EAA=residuals(table))


def row(table, sheet=None, score="C_EAA", **options):
    return cohort.associate(table, sheet, score=score, **options).iloc[0]


def same(one, other):
    assert list(one[FIGURES]) == pytest.approx(list(other[FIGURES]), nan_ok=True)


@pytest.mark.parametrize("model", ["linear", "welch", "ranksum"])
def test_acceleration_in_older_cases_has_its_true_size(people, model):
    options = {"trait": "group", "model": model, "score_as_outcome": True}
    found = row(people, **options)
    assert (found.estimate, found.adjusted_for) == (pytest.approx(3, abs=0.5), "age")
    shrunk = found.estimate * (1 - people.age.corr(people.ill) ** 2)
    assert row(people, adjust_age=False, **options).estimate == pytest.approx(shrunk, rel=0.05)
    same(
        row(people.rename(columns={"C_EAA": "mine"}).round(3), score="mine", **options), row(people.round(3), **options)
    )
    same(row(people.drop(columns="age"), **options), found)
    assert "no ages" in row(people.drop(columns=["age", "C"]), **options).note


def test_age_is_added_once_and_only_for_accelerations(people):
    table = cohort.associate(people, score=["C", "C_EAA"], trait="group")
    assert list(table.adjusted_for.fillna("")) == ["", "age"]
    assert "C age acceleration were adjusted for age" in cohort.methods_text(table)
    same(row(people.assign(months=12 * people.age), trait="group", adjust="months"), table.iloc[1])
    same(row(people, trait="group", adjust="age", adjust_age=False), table.iloc[1])
    same(row(people, time="age", event="ill"), row(people, time="age", event="ill", adjust_age=False))
    assert row(people, trait="age").p == pytest.approx(1)


@each_model
@pytest.mark.parametrize("left", ["all", "rounded", "no clock", "some samples", "unlabelled"])
def test_a_score_centred_in_the_traits_groups_has_a_reason(people, model, left):
    assert row(people, **model).p > 0
    table = people.assign(C_EAA=residuals(people, "group"))
    scores, sheet = table[["sample", "C", "C_EAA"]], table.drop(columns=["C", "C_EAA"])
    scores, sheet = {
        "all": (scores, sheet),
        "rounded": (scores[["sample", "C_EAA"]].round(3), sheet),
        "no clock": (scores[["sample", "C_EAA"]].sample(frac=1, random_state=0), sheet.drop(columns="age")),
        "some samples": (scores[scores.index % 10 > 0], sheet),
        "unlabelled": (scores[["sample", "C_EAA"]], sheet[sheet.index % 10 > 0]),
    }[left]
    found = row(scores, sheet, **model)
    assert found.reason.startswith("centred score")
    assert found[["estimate", "p"]].isna().all()


def test_centring_by_files_that_coincide_with_the_trait(people):
    people["cohort"] = people.index // 50
    people["C_EAA"] = residuals(people, "cohort")
    for table in (people.drop(columns=["cohort", "C"]), people[people.index % 7 > 0]):
        assert row(table, trait="group").reason.startswith("centred score")
    people["three"] = np.array(["a", "b", "control"])[np.where(people.ill, 0, 1 + people.index % 2)]
    reasons = cohort.associate(people, score="C_EAA", trait="three", score_as_outcome=True).reason
    assert list(reasons.notna()) == [True, False]


def test_scores_that_only_look_centred_keep_their_estimate(people):
    controls = people[people.ill == 0]
    people["C_EAA"] = people.C - np.polyval(np.polyfit(controls.age, controls.C, 1), people.age)
    people["change"] = np.tile([-1, 0, 0, 1], 50)
    noise = pd.DataFrame(stats.zscore(np.random.default_rng(0).normal(size=(200, 300)))).round(4).add_prefix("x")
    assert cohort.associate(people.join(noise), score=["C_EAA", "change", "x*"], trait="ill").reason.isna().all()


def test_stacked_runs_that_partly_follow_the_trait_are_pointed_out(people):
    people["C_EAA"] = residuals(people, people.index < 80)
    assert "one line" in str(run_record(cohort.associate(people, score="C_EAA", trait="group"))["notes"])


@pytest.mark.parametrize("model", MODELS[:4] + MODELS[5:], ids=str)
def test_a_shift_between_cohorts_changes_nothing(people, model):
    people["cohort"] = np.where(np.random.default_rng(1).random(200) < 0.2 + 0.5 * people.ill, "b", "a")
    shifted = people.assign(C=people.C + 30 * (people.cohort == "b"))
    found = row(shifted, score="C", **model)
    same(found, row(people, score="C", **model))
    assert found.adjusted_for == "cohort"
    same(row(shifted, score="C", adjust_cohort=False, **model), row(shifted.drop(columns="cohort"), score="C", **model))


@each_model
def test_a_trait_that_coincides_with_cohort_or_coverage_is_said_to(people, model):
    found = row(people.assign(cohort=people.group, C_coverage=1 - 0.04 * people.ill), **model)
    same(found, row(people, **model))
    assert "coincides with cohort" in found.note
    assert "difference in coverage" in found.note
    assert pd.isna(row(people.assign(C_coverage=1 - 0.04 * (people.index % 3 == 0)), **model).note)


@pytest.mark.parametrize("column", ["participant_id", "Person", "twin_pair"])
@pytest.mark.parametrize("model", [MODELS[at] for at in (0, 1, 2, 3, 6, 7)], ids=str)
def test_entering_everyone_three_times_adds_no_evidence(people, column, model):
    people = people[::5].assign(C=np.random.default_rng(2).normal(size=40))
    thrice = pd.concat([people] * 3).rename(columns={"sample": column}).reset_index(drop=True)
    z = [stats.norm.isf(row(table, score="C", **model).p / 2) for table in (people, thrice)]
    assert z[1] == pytest.approx(z[0], rel=0.15)
    assert stats.norm.isf(row(thrice, score="C", cluster="none", **model).p / 2) > 1.5 * z[0]


@pytest.mark.parametrize("nobody", [np.nan, 0, "none"])
def test_people_with_no_family_stay_in_as_their_own(people, nobody):
    people["subject"] = people.index // 2
    people["family"] = (1 + people.index // 4).astype(object).where(people.index < 80, nobody)
    assert list(row(people, trait="group")[["n", "groups"]]) == [200, 20 + 60]


def test_one_exposed_cluster_gives_no_estimate(people):
    people = people.assign(subject=people.index // 10, exposed=people.index < 10)
    assert row(people, score="C", trait="exposed", score_as_outcome=True).reason.startswith("too few clusters")


def test_cohorts_of_the_same_people_are_not_pooled(people):
    table = cohort.associate(people.assign(subject=people.match), score="C", trait="age", by="group")
    assert table.p[:2].notna().all()
    assert table.reason[2:].str.contains("not poolable: the cohorts share subjects").all()


def test_unequal_variances_get_welchs_error_and_equal_ones_keep_the_models(people):
    options = {"score": "x", "trait": "few", "score_as_outcome": True}
    people = people.assign(few=people.index < 20, x=np.random.default_rng(3).normal(size=200))
    wide = people.assign(x=people.x * (1 + 2 * people.few))
    welch = np.hypot(stats.sem(wide.x[wide.few]), stats.sem(wide.x[~wide.few]))
    assert (row(wide, **options).se, row(wide, **options).errors) == (pytest.approx(welch), "sandwich")
    student = stats.ttest_ind(wide.x[wide.few], wide.x[~wide.few]).pvalue
    assert row(wide, errors="classic", **options).p == pytest.approx(student)
    assert row(people, score="x", trait="ill", model="linear").p == pytest.approx(
        stats.pearsonr(people.x, people.ill)[1]
    )


def test_the_preset_makes_no_adjustment_and_options_beside_it_win(run, people):
    people = people.assign(cohort=people.index % 2, subject=people.index // 2)
    options = ("--trait", "ill", "--score-as-outcome")
    paper = run(people, *options, "--preset", "paper", scores=["C_EAA"]).table.iloc[0]
    plain = stats.linregress(people.ill, people.C_EAA)
    assert list(paper[FIGURES]) == pytest.approx([200, plain.slope, plain.stderr, plain.pvalue])
    off = ("--no-adjust-age", "--no-adjust-cohort", "--cluster", "none", "--errors", "classic")
    same(run(people, *options, *off, scores=["C_EAA"]).table.iloc[0], paper)
    result = cohort.associate(people, score="C_EAA", trait="ill", preset="paper", adjust_age=True)
    assert list(result.adjusted_for) == ["age"]
    assert run_record(result)["details"]["settled options"]["errors"] == "classic"
    assert "preset paper" in cohort.methods_text(result)


def test_a_column_that_the_model_names_is_not_also_a_cluster(people):
    people["subject"] = people.match
    for options in (
        {"pair": "subject"},
        {"random_intercept": "Subject", "errors": "classic", "score_as_outcome": True},
    ):
        result = cohort.associate(people, score="C", trait="group", **options)
        assert run_record(result)["details"]["settled options"]["cluster"] is None


def test_an_effect_within_a_few_plates_keeps_its_power(people):
    found = row(people.assign(plate=people.index % 4), trait="group", random_intercept="plate", score_as_outcome=True)
    assert found.df > 50


def test_with_few_events_a_cox_interval_reaches_the_limit_of_the_robust_score_test():
    random = np.random.default_rng(0)
    time = random.exponential(5, 200)
    scores = random.normal(size=(200, 200)) * (1 + (time < 1))[:, None]
    study = pd.DataFrame(scores).add_prefix("x").assign(time=time.clip(max=1), event=1 * (time < 1))
    found = cohort.associate(study, score="x*", time="time", event="event")
    raised = found[found["errors"] == "score test"]
    assert "Lin and Wei" in cohort.methods_text(found)
    # Widening moves the limit to where the robust score statistic, by its textbook formula, is near to 1.96.
    at_risk, event = time[:, None] >= time[time < 1], time < 1
    statistics = []
    for row in raised.itertuples():
        x = study[row.score].to_numpy()
        shares = at_risk * np.exp(x * (row.ci_low if row.estimate > 0 else row.ci_high))[:, None]
        shares /= shares.sum(axis=0)
        parts = -(shares * (x[:, None] - x @ shares)).sum(axis=1)
        parts[event] += x[event] - x @ shares
        statistics.append(abs(parts.sum()) / np.linalg.norm(parts))
    assert np.median(statistics) == pytest.approx(1.96, abs=0.08)
