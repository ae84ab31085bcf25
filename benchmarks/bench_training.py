"""The elastic net beside glmnet, mutual information beside scikit-learn, the streamed screen beside polars, and
the other commands at size.

glmnet is timed inside R, on data that it already holds, at its default threshold. ``defaults`` has ours at its own,
and requires it to be as near to the optimum. Elsewhere ours has glmnet's, and must agree with it.
``accuracy`` needs EPIBRIDGE_REFERENCE_DATA.
"""

import os
import sys
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd

import harness
import inputs
from epibridge import RError, Workers, convert, read_clock
from epibridge.rbridge.session import RSessions
from epibridge.stats.elastic_net import assign_folds, cross_validate, elastic_net_path
from epibridge.stats.elastic_net.path import GLMNET_THRESHOLD
from epibridge_plugins import training
from epibridge_plugins.training.screening.information import mutual_information
from epibridge_r import script
from harness import EPIBRIDGE, Cost, row

SMALL, LARGE, WHOLE_ARRAY, MANY_SAMPLES = (1000, 20_000), (2000, 100_000), (100, 485_000), (10_000, 20_000)


def cohort(samples, sites):
    """Float32 betas, samples × sites, with eight shared factors; a tenth of the sites drift with age."""
    random = np.random.default_rng(0)
    ages = random.uniform(20, 90, samples)
    factors = np.c_[(ages - 55) / 20, random.normal(size=(samples, 8))].astype(np.float32)
    loadings = random.normal(0, 0.3, (sites, 9)).astype(np.float32)
    loadings[:, 0] *= random.random(sites) < 0.1
    betas = random.standard_normal((sites, samples), dtype=np.float32)
    betas += loadings @ factors.T
    betas *= 0.03
    betas += random.uniform(0.2, 0.8, (sites, 1)).astype(np.float32)
    return betas.T, ages + random.normal(0, 3, samples)


@contextmanager
def glmnet():
    """A function that calls training.R, or None where glmnet is not installed."""
    try:
        sessions = RSessions()
        session = sessions.having("glmnet")
    except RError as error:
        print(f"Skipped: {error}")
        yield None
        return
    with sessions:
        yield partial(session.call, script("training"), alpha=0.5, threshold=GLMNET_THRESHOLD)


def timed(function, repeats):
    """The cost of a call, and its result."""
    results = []
    return harness.call(lambda: results.append(function()), repeats), results[0]


def compare_paths(samples, sites, repeats, with_factors):
    x, y = cohort(samples, sites)
    elastic_net_path(x[:20], y[:20])
    factors = np.random.default_rng(1).uniform(0.3, 2, sites)
    cases = [(", penalty factors", factors) if given else ("", np.ones(sites)) for given in with_factors]
    with glmnet() as r:
        for label, penalties in cases if r else []:
            fits = [r("glmnet_path", x=x, y=y, **{"penalty.factor": penalties}) for _ in range(repeats)]
            peer, expected = Cost(min(fit["seconds"][0] for fit in fits)), fits[0]["weights"]
            for values in x, x.astype(float):
                ours, path = timed(
                    partial(elastic_net_path, values, y, penalty_factors=penalties, threshold=GLMNET_THRESHOLD), repeats
                )
                weights = path.weights()[:, fits[0]["used"].astype(int)]
                np.testing.assert_allclose(weights, expected, atol=1e-4 * np.abs(expected).max())
                row(f"elastic net path, {samples:,} × {sites:,}, {values.dtype}{label}", ours, "glmnet", peer, "2×")


def compare_defaults(samples=800, sites=30_000):
    """Each side at its default threshold, with its furthest distance from the converged weights at any lambda."""
    x, y = cohort(samples, sites)
    x = x.astype(float)
    converged = elastic_net_path(x, y, threshold=1e-14)
    lone = converged.lambdas[[85]]
    cases = [
        ("path", {}, {}, converged.weights()),
        ("one lambda", {"lambdas": lone}, {"lambda": lone}, converged.weights()[[85]]),
    ]
    with glmnet() as r:
        for label, ours, theirs, optimum in cases if r else []:
            cost, path = timed(partial(elastic_net_path, x, y, **ours), 3)
            fit, weights = r("glmnet_path", x=x, y=y, **theirs), np.zeros_like(optimum)
            weights[:, fit["used"].astype(int)] = fit["weights"]
            used = optimum.any(axis=1)
            own, peer = (
                (np.linalg.norm((found - optimum)[used], axis=1) / np.linalg.norm(optimum[used], axis=1)).max()
                for found in (path.weights(), weights)
            )
            assert own <= peer
            job = f"elastic net, {label}, {samples:,} × {sites:,}, {own:.1%} from converged"
            row(job, cost, f"glmnet, {peer:.1%} from converged", Cost(fit["seconds"][0]), "2×" * (label == "path"))


def compare_cross_validation(samples, sites, jobs):
    x, y = cohort(samples, sites)
    elastic_net_path(x[:20], y[:20])
    folds = assign_folds(samples)
    with glmnet() as r:
        expected = r and r("glmnet_cv", x=x, y=y, folds=folds + 1)
    for threads in jobs if r else []:
        with Workers(jobs=threads):
            ours, result = timed(partial(cross_validate, x, y, folds, threshold=GLMNET_THRESHOLD), 1)
        np.testing.assert_allclose(result.error, expected["error"], rtol=1e-3)
        job = f"10-fold cross-validation, {samples:,} × {sites:,}{', one thread' if threads else ''}"
        row(job, ours, "cv.glmnet", Cost(expected["seconds"][0]), "2×")


def ageing_files(samples, sites):
    """A CSV of `cohort` with 0.2% missing, and a sheet with ages, two tissues and plates of up to 96."""
    names = pd.Index([f"S{n}" for n in range(samples)], name="sample")
    made = cache(partial(cohort, samples, sites))

    def write_betas(path):
        values = made()[0].T.astype(float)
        values.clip(0, 1, out=values).round(4, out=values)
        values.flat[np.random.default_rng(1).integers(values.size, size=values.size // 500)] = np.nan
        convert(pd.DataFrame(values, [f"cg{n:08d}" for n in range(sites)], names, copy=False), path)
        Path(f"{path}.json").unlink()

    def write_sheet(path):
        numbers = np.arange(samples)
        columns = {"age": made()[1], "tissue": numbers % 2, "plate": numbers // min(96, samples // 4)}
        pd.DataFrame(columns, names).to_csv(path)

    betas = harness.generated(f"ageing-{sites}x{samples}.csv", write_betas)
    return betas, harness.generated(f"ageing-{sites}x{samples}-sheet.csv", write_sheet)


def commands(samples, sites, *lines):
    """Each of ``lines`` as a whole process, on a cohort that ages. Every clock must predict age."""
    betas, sheet = ageing_files(samples, sites)
    causal = {"cpg": [f"cg{n:08d}" for n in range(0, 10_000, 10)], "b_age": np.nan, "b_mr": 0.1, "p_fdr": 0.01}
    table = pd.DataFrame(causal).assign(causality_score=np.random.default_rng(2).random(1000))
    output = harness.DATA / "training.csv"
    clock = output.with_suffix(".yaml")
    for line in lines:
        words = line.split()
        is_clock = words[1] in ("fit", "causal") and words[0] == "train"
        words += ["--name", "Bench", "-o", clock] if is_clock else ["-o", output]
        words += ["--sites", harness.generated("causal-sites.csv", table.to_csv)] * (words[1] == "causal")
        ours = harness.process(*EPIBRIDGE, *words, betas, "--samples", sheet, repeats=1)
        if is_clock:
            assert read_clock(clock).provenance["accuracy"]["cross-validation"]["r"] > 0.9
        elif words[1] in ("knockout", "transfer"):
            assert pd.read_csv(output)["r"].min() > 0.8
        target = f"{8 * samples * sites / 2**20 + 500:.0f} MB" if line == "train fit" else ""
        target = "500 MB" if words[1] in ("screen", "trajectories") else target
        row(f"`{line}`, {samples:,} samples × {sites:,}", ours, "", None, target)


def information():
    from sklearn.feature_selection import mutual_info_regression

    for samples in 100, 500, 2000:
        x, y = cohort(samples, 500_000 // samples)
        # Without ties, the two estimators' different jitters change nothing.
        x = x + np.random.default_rng(0).normal(0, 1e-3, x.shape)
        np.testing.assert_allclose(mutual_information(x.T[:20], y), mutual_info_regression(x[:, :20], y), atol=1e-4)
        ours = harness.call(partial(mutual_information, x.T, y))
        peer = harness.call(partial(mutual_info_regression, x, y), 1)
        row(f"mutual information, {samples:,} × {x.shape[1]:,}, one thread", ours, "scikit-learn", peer, "10×")


def screen():
    betas, output = inputs.betas_csv(), harness.DATA / "screen.csv"
    sheet = inputs.sheet_for(betas)
    command = [*EPIBRIDGE, "train", "screen", betas, "--samples", sheet, "-o", output]
    ours = harness.process(*command, repeats=2)
    head = pd.read_csv(betas, index_col=0, nrows=50)
    slopes = np.polyfit(pd.read_csv(sheet)["age"], head.T, 1)[0]
    np.testing.assert_allclose(pd.read_csv(output, nrows=50)["b_age"], slopes, atol=1e-12)
    peer = harness.python("import polars, sys; polars.read_csv(sys.argv[1])", betas, repeats=2)
    row("train screen, 2 GB CSV", ours, "polars parsing", peer, "0.83×, 500 MB")
    about, covariates = pd.read_csv(sheet), harness.DATA / "covariates.csv"
    random = np.random.default_rng(0)
    cells = pd.DataFrame(random.dirichlet([5, 5, 15, 8, 7, 60], len(about)), about["sample"]).add_prefix("cell_")
    cells.assign(plate=random.integers(10, size=len(about))).to_csv(covariates)
    adjusted = harness.process(*command, "--covariates", covariates, "--adjust", "sex,plate,cell_*", repeats=2)
    terms = pd.read_csv(covariates, dtype={"plate": str}).drop(columns=["sample", "cell_5"])
    design = pd.get_dummies(about[["age", "sex"]].join(terms), drop_first=True).assign(one=1).to_numpy(float)
    np.testing.assert_allclose(
        pd.read_csv(output, nrows=50)["b_age"], np.linalg.lstsq(design, head.T)[0][0], atol=1e-12
    )
    row("the same, adjusted for sex, 6 cell types and 10 plates", adjusted, "polars parsing", peer, "0.83×, 500 MB")
    row("train screen, 16 jobs", harness.process(*command, "--jobs", 16, repeats=1), "polars parsing", peer, "500 MB")


def accuracy():
    """Median errors in GSE40279 for every fourth sample and for twenty random quarters, and a knockout curve."""
    if not (reference := os.environ.get("EPIBRIDGE_REFERENCE_DATA")):
        print("Skipped: EPIBRIDGE_REFERENCE_DATA is not set.")
        return
    betas = pd.read_csv(Path(reference, "clocks/betas/gse40279_blood.csv.gz"), index_col=0)
    sheet = pd.read_csv(Path(reference, "clocks/pheno/gse40279_blood.csv"), index_col=0)

    def median_errors(r, clock, tested, seed=0):
        train, ages = sheet.index.drop(tested), sheet["age"]
        predicted = {"epibridge": clock.linear_score(betas.loc[clock.probes, tested].to_numpy())}
        if r:
            x, new, folds = betas[train].T.to_numpy(), betas[tested].T.to_numpy(), assign_folds(len(train), seed=seed)
            predicted["cv.glmnet"] = r("glmnet_cv", x=x, y=ages[train].to_numpy(), folds=folds + 1, new=new)[
                "predicted"
            ]
        return {program: (scores - ages[tested]).abs().median() for program, scores in predicted.items()}

    regular, random = {}, []
    with glmnet() as r:
        for first in range(4):
            tested = sheet.index[first::4]
            clock = training.fit(betas.drop(columns=tested), sheet.drop(tested), name="Blood").clock
            regular[f"every fourth from sample {first + 1}"] = median_errors(r, clock, tested)
        for seed in range(20):
            trained = training.fit(betas, sheet, name="Blood", holdout=0.25, seed=seed)
            tested = trained.predictions.query("evaluation == 'holdout'")["sample"].tolist()
            random.append(median_errors(r, trained.clock, tested, seed))
    errors = pd.DataFrame(random)
    print(pd.DataFrame(regular).T.round(2), errors.head(1).round(2), errors.describe().round(2), sep="\n")
    print("Random splits under 3 years:", (errors < 3).sum().to_dict())
    print(training.knockout(betas, sheet).clocks.groupby("round").mean().round(2).to_string())


JOBS = {
    "defaults": compare_defaults,
    "path": partial(compare_paths, *SMALL, 1, [False, True]),
    "cv": partial(compare_cross_validation, *SMALL, [None, 1]),
    "memory": partial(commands, *LARGE, "train fit"),
    "information": information,
    "screen": screen,
}
# These take a minute or more, or are no timing, and so run only by name.
BY_NAME = {
    "large-path": partial(compare_paths, *LARGE, 1, [False]),
    "whole-array": partial(
        commands,
        *WHOLE_ARRAY,
        "train fit --combat plate",
        "train fit --impute knn",
        "train screen --mi --tissue tissue",
    ),
    "many-samples": partial(
        commands, *MANY_SAMPLES, "train fit", "train causal", "train screen --tissue tissue", "train trajectories"
    ),
    "large-path-factors": partial(compare_paths, *LARGE, 1, [True]),
    "large-cv": partial(compare_cross_validation, *LARGE, [None]),
    "many-samples-more": partial(
        commands,
        *MANY_SAMPLES,
        "train fit --combat plate",
        "train fit --impute knn",
        "train screen --mi",
        "train transfer --by tissue",
        "train knockout --rounds 1",
    ),
    "accuracy": accuracy,
}

if __name__ == "__main__":
    harness.main(JOBS | BY_NAME if sys.argv[1:] else JOBS)
