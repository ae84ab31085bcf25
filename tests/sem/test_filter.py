from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.ensemble import RandomForestRegressor
from sklearn.tree import DecisionTreeRegressor

from epibridge import InputError, UsageError, Workers
from epibridge.cells import plan_cells
from epibridge.known_probes.blood import blood_means
from epibridge.stats.icc import icc
from epibridge_plugins import sem
from epibridge_plugins.sem.features import informative_columns
from epibridge_plugins.sem.filters import training
from epibridge_plugins.sem.filters.applying import Forest
from epibridge_plugins.sem.replicates import agreement

QUICK = {"subject": "person", "folds": 2, "trees": 12}


@pytest.fixture(scope="module")
def trained(replicates):
    betas, sheet = replicates()
    return sem.train_filter(betas, samples=sheet, **QUICK)


@pytest.mark.parametrize("trees", [15, 16])
def test_votes_equal_scikit_learn(trees):
    random = np.random.default_rng(0)
    design = random.normal(size=(600, 4)).astype(np.float32)
    labels = design[:, 0] + random.normal(size=600) > 0
    design[random.random(design.shape) < 0.1] = np.nan
    fitted = RandomForestRegressor(trees, min_samples_leaf=2, random_state=0).fit(design[:300], labels[:300])
    expected = np.mean([tree.predict(design) > 0.5 for tree in fitted.estimators_], axis=0)
    forest = Forest.from_fitted(list("abcd"), fitted.estimators_)
    assert (forest.votes(design) == expected).all()
    assert (forest.keeps(design) == (expected > 0.5)).all()


def test_learns_which_calls_recur(trained):
    summary = trained.summary
    assert (summary["auc"] > 0.95).all()
    assert (summary["shared_fraction_before"] < 0.75).all() and (summary["shared_fraction_after"] > 0.95).all()
    assert trained.importance.groupby("load")["importance"].sum().tolist() == pytest.approx([1, 1])


def test_carries_over_to_a_cohort_without_replicates(replicates):
    betas, sheet = replicates()
    others = replicates(subjects=60, seed=1)[0].iloc[:, :60]
    # These probes have no natural classes, and clustering would name them differently in each cohort.
    classes = pd.DataFrame({"probe": betas.index, "class": np.arange(len(betas)) % 3 + 1})
    model = sem.train_filter(betas, samples=sheet, classes=classes, **QUICK).filter
    calls, kept = (
        sem.list_calls(others, classes=classes, filter=given)["probe"].str[2:].astype(int) % 2
        for given in (None, model)
    )
    assert (kept == 0).sum() > 0.95 * (calls == 0).sum() and (kept == 1).sum() < 0.05 * (calls == 1).sum()


def test_a_replicate_in_the_reference_does_not_give_the_label_away(replicates):
    """Only the partner's value tells these calls apart, so an honest AUC is near a half."""
    betas, sheet = replicates(informative=False)
    assert (sem.train_filter(betas, samples=sheet, **QUICK).summary["auc"] < 0.62).all()


def test_each_subject_is_held_out_once(replicates, monkeypatch):
    betas, sheet = replicates()
    seen, grow = [], training.tuned_forest

    def watched(examples, **settings):
        seen.append(set(examples.subjects))
        return grow(examples, **settings)

    monkeypatch.setattr(training, "tuned_forest", watched)
    with Workers(jobs=1):
        sem.train_filter(betas, samples=sheet, **QUICK | {"trees": 1})
    everybody, first, second = seen[:3]
    assert first | second == everybody and not first & second


def test_command_repeats_the_function_on_any_workers(cli, trained, replicates, tmp_path):
    betas, sheet = replicates()
    betas[::-1].to_csv(tmp_path / "betas.csv")
    sheet.to_csv(tmp_path / "sheet.csv", index=False)
    options = ["--samples", tmp_path / "sheet.csv", "--subject", "person", "--folds", 2, "--trees", 12, "--jobs", 3]
    files = ["-o", tmp_path / "filter.npz", "--report", tmp_path / "report.html"]
    table = cli("sem", "train-filter", tmp_path / "betas.csv", *options, *files).table
    assert list(table["auc"]) == list(trained.summary["auc"])
    sem.write_filter(trained.filter, tmp_path / "same.npz")
    assert (tmp_path / "same.npz").read_bytes() == (tmp_path / "filter.npz").read_bytes()
    filtered = cli("sem", "detect", tmp_path / "betas.csv", "--filter", tmp_path / "filter.npz").table
    assert list(filtered["hypoSEM"]) == list(sem.detect(betas, filter=trained.filter)["hypoSEM"])
    assert "Reliability filter" in (tmp_path / "report.html").read_text()


def test_annotation_and_cell_fractions(replicates):
    betas, sheet = replicates(informative=False, probes=1200)
    blood = sorted(plan_cells("blood-450k-6").probes)
    betas.index = [*blood, *betas.index[len(blood) :]]
    betas = betas[~betas.index.duplicated()]
    # Real probes must be high and low where blood is, or the matrix fails the quality checks.
    levels = np.nan_to_num(blood_means(list(betas.index)), nan=0.5).clip(0.1, 0.9)
    betas = betas.add(levels - betas.median(axis=1), axis=0)
    real = np.arange(len(betas)) % 2 == 0
    manifest = pd.DataFrame(
        {"Color": np.where(real, "Grn", ""), "DHS": np.where(real, "TRUE", ""), "SourceSeq": "ACGCG"}, betas.index
    )[:-10]
    result = sem.train_filter(betas, samples=sheet, manifest=manifest, **QUICK)
    used = {load: list(rows["feature"]) for load, rows in result.importance.groupby("load")}
    assert used["hypoSEM"][0] == "colour" and used["hyperSEM"][0] == "dnase"
    assert "cells:CD8T" in used["hypoSEM"] and "cells:NK" in set(used["hyperSEM"]) - set(used["hypoSEM"])
    assert result.filter.cells == "blood-450k-6"
    kept = sem.list_calls(betas, filter=result.filter, manifest=manifest)
    assert kept["probe"].isin(betas.index[real]).mean() > 0.95
    with pytest.raises(InputError, match="--manifest"):
        sem.detect(betas, filter=result.filter)
    with pytest.raises(InputError, match="Too few"):
        sem.detect(betas[len(blood) :], filter=result.filter, manifest=manifest)


@pytest.mark.parametrize("name", ["hypo_left", "hyper_column", "hypo_roots"])
def test_a_damaged_filter_is_refused(name, trained, tmp_path):
    path = tmp_path / "filter.npz"
    sem.write_filter(trained.filter, path)
    with np.load(path) as saved:
        arrays = dict(saved)
    arrays[name][0] = 0 if name == "hypo_left" else 10**8
    np.savez(path, **arrays)
    with pytest.raises(InputError, match="damaged"):
        sem.read_filter(path)


def test_refusals(trained, replicates, tmp_path):
    betas, sheet = replicates()
    sem.write_reference(plain := sem.build_reference(betas), tmp_path / "reference.npz")
    with pytest.raises(InputError, match="not a SEM filter"):
        sem.detect(betas, filter=tmp_path / "reference.npz")
    with pytest.raises(InputError, match="--for-filter"):
        sem.detect(betas, filter=trained.filter, reference=plain)
    with pytest.raises(UsageError, match="--skew-adjusted"):
        sem.detect(betas, filter=trained.filter, skew_adjusted=True)
    with pytest.raises(InputError, match="holds 50 replicate samples"):
        sem.train_filter(betas, samples=sheet, reference=betas.iloc[:, 10:], **QUICK)
    with pytest.raises(InputError, match="Too few hypoSEMs"):
        sem.train_filter(betas[:12], samples=sheet, **QUICK)


def test_a_saved_filter_is_tested_on_other_pairs(cli, trained, replicates, tmp_path):
    betas, sheet = replicates(seed=1)
    reference = sem.build_reference(replicates(subjects=60, seed=1)[0].iloc[:, :60], for_filter=True)
    options = {"reference": reference, "filter": trained.filter}
    result = sem.reliability(betas, sheet, features=False, **options)
    # With an outside reference, the calls that are kept are those that detect keeps.
    kept = sem.list_calls(betas, **options)
    assert {*zip(kept["sample"], kept["probe"], strict=True)} == {
        (call.sample, call.probe) for call in result.calls.itertuples() if call.kept
    }
    kept = kept[kept["direction"] == "hyper"].assign(person=kept["sample"].str[1:].astype(int) % 30)
    fractions = kept.duplicated(["probe", "person"], keep=False).groupby(kept["sample"]).mean()
    row = result.summary.set_index("load").loc["hyperSEM"]
    assert row["shared_fraction_filtered"] == pytest.approx(fractions.mean())
    logs = sem.detect(betas, **options)["hyperSEM_log10p1"].to_numpy()
    assert row["icc_filtered"] == pytest.approx(icc(logs.reshape(2, -1).T).estimate)
    pairs = result.pairs.query("load == 'hyperSEM'")
    gains = pd.concat([pairs[f"shared_fraction_{n}_filtered"] - pairs[f"shared_fraction_{n}"] for n in (1, 2)], axis=1)
    test = stats.ttest_1samp(gains.mean(axis=1), 0, nan_policy="omit")
    assert row["gain"] == pytest.approx(np.mean(test.confidence_interval())) and row["p_gain"] >= test.pvalue

    betas.to_csv(tmp_path / "betas.csv")
    sheet.to_csv(tmp_path / "sheet.csv", index=False)
    classes = pd.DataFrame({"probe": betas.index, "class": np.arange(len(betas)) % 3 + 1})
    classes.to_csv(tmp_path / "classes.csv", index=False)
    sem.write_filter(sem.train_filter(*replicates(), classes=classes, **QUICK).filter, tmp_path / "filter.npz")
    files = "--samples", tmp_path / "sheet.csv", "--filter", tmp_path / "filter.npz", "--report", tmp_path / "r.html"
    table = cli("sem", "reliability", tmp_path / "betas.csv", *files, "--classes", tmp_path / "classes.csv").table
    assert (table["auc"][:2] > 0.95).all() and (table["gain_low"][:2] > 0.1).all()
    assert "Before and after the filter" in (tmp_path / "r.html").read_text()


def test_the_gain_has_a_plain_t_test_unless_subjects_share_probes():
    random, places = np.random.default_rng(0), np.repeat(np.arange(20), 30)
    states = random.choice(["shared", "unshared"], 600)
    calls = pd.DataFrame({"place": places, "probe": range(600), "concordance": states})
    kept = random.random(600) < np.where(states == "shared", 0.8, 0.6)
    shared = calls["concordance"] == "shared"
    gains = shared[kept].groupby(places[kept]).mean() - shared.groupby(places).mean()
    test = stats.ttest_1samp(gains.groupby(gains.index // 2).mean(), 0)
    found = agreement._gain(calls, calls[kept])
    assert list(found.values())[1:] == pytest.approx([*test.confidence_interval(), test.pvalue])
    calls["probe"] = calls["probe"].where(kept | shared, -1)
    assert agreement._gain(calls, calls[kept])["gain_low"] < 0 < found["gain_low"]


def test_a_filter_is_not_tested_on_the_pairs_that_trained_it(trained, replicates, tmp_path):
    (betas, sheet), others = replicates(), replicates()[0] + np.random.default_rng(0).normal(0, 0.002, (600, 60))
    sem.write_filter(trained.filter, tmp_path / "filter.npz")
    options = {"filter": tmp_path / "filter.npz", "features": False, "draws": 0}
    with pytest.raises(InputError, match="trained on 30 of these 30 pairs"):
        sem.reliability(betas, sheet, **options)
    assert sem.reliability(betas, sheet, preset="paper", **options).summary["pairs"][0] == 30
    mixed = betas.mask(np.tile(sheet["person"] >= 10, (600, 1)), others)
    assert set(sem.reliability(mixed, sheet, **options).pairs["subject"].astype(int)) == set(range(10, 30))
    with pytest.raises(InputError, match="holds 60 replicate samples"):
        sem.reliability(others, sheet, reference=sem.build_reference(others, for_filter=True), **options)


def test_testing_a_filter_does_not_show_it_the_replicate(replicates):
    """The forests learn kurtosis from a reference that holds both replicates, which a real cohort would not."""
    betas, sheet = replicates(informative=False)
    kurtosis = stats.kurtosis(betas, axis=1, fisher=False)[:, None]
    tree = DecisionTreeRegressor(max_depth=1).fit(kurtosis, np.arange(len(betas)) % 2 == 0)
    assert tree.score(kurtosis, np.arange(len(betas)) % 2 == 0) > 0.5
    model = sem.Filter("leaky", dict.fromkeys(["hypo", "hyper"], Forest.from_fitted(["kurtosis"], [tree])), 60, None)
    assert (sem.reliability(betas, sheet, filter=model, features=False, draws=0).summary["auc"][:2] < 0.6).all()


def test_features_are_chosen_by_association_and_not_twice():
    random = np.random.default_rng(0)
    strong, weak, noise, other = random.normal(size=(4, 4000))
    level = random.integers(3, size=4000)
    labels = strong + 0.5 * weak + (level == 1) + other > 0
    values = np.column_stack([strong + 0.3 * noise, strong, weak, noise, level[:, None] == range(3), 0 * noise])
    values[::7, 2] = np.nan
    columns = ["copy", "strong", "weak", "noise", "kind=a", "kind=b", "kind=c", "constant"]
    assert informative_columns(columns, values, labels) == [1, 2, 4, 5, 6]


def test_features_from_the_data_find_what_the_paper_did_not_use(replicates):
    betas, sheet = replicates(informative=False)
    manifest = pd.DataFrame({"DHS": np.arange(len(betas)) % 2 == 0}, betas.index)
    paper, chosen = (
        sem.train_filter(betas, sheet, manifest=manifest, select=way, **QUICK) for way in ("paper", "data")
    )
    assert paper.summary["auc"][0] < 0.62 and chosen.summary["auc"][0] > 0.95
    assert chosen.importance["feature"][0] == "dnase"
    assert chosen.loads["icc_filtered"][:2].tolist() == chosen.summary["icc_after"].tolist()
    kept = sem.list_calls(betas, filter=chosen.filter, manifest=manifest)
    assert kept["probe"].isin(betas.index[::2]).mean() > 0.95


def test_files_of_format_1_give_the_counts_that_they_gave_when_saved():
    folder = Path(__file__).with_name("format_1")
    expected = pd.read_csv(folder / "loads.csv")
    files = {name: folder / f"{name}.npz" for name in ("reference", "filter")}
    found = sem.detect(folder / "betas.csv.gz", subtypes=True, preset="paper", **files)
    pd.testing.assert_frame_equal(found, expected, check_dtype=False)
