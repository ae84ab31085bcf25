"""The elastic net beside glmnet, mutual information beside scikit-learn, and the streamed screen beside polars.

glmnet is timed inside R, on data that it already holds, at its default threshold. Both sides take the same steps,
so their weights are required to agree. ``accuracy`` needs EPIBRIDGE_REFERENCE_DATA.
"""

import os
import sys
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import harness
import inputs
from epibridge import RError, Workers
from epibridge.rbridge.session import RSessions
from epibridge.stats.elastic_net import assign_folds, cross_validate, elastic_net_path
from epibridge_plugins import training
from epibridge_plugins.training.information import mutual_information
from epibridge_r import script
from harness import EPIBRIDGE, Cost, row

SMALL, LARGE = (1000, 20_000), (2000, 100_000)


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
        yield lambda function, **given: session.call(script("training"), function, alpha=0.5, threshold=1e-7, **given)


def timed(function, repeats):
    """The cost of a call, and its result."""
    results = []
    return harness.call(lambda: results.append(function()), repeats), results[0]


def compare_paths(samples, sites, repeats):
    x, y = cohort(samples, sites)
    elastic_net_path(x[:20], y[:20])
    factors = np.random.default_rng(1).uniform(0.3, 2, sites)
    with glmnet() as r:
        for label, penalties in [("", np.ones(sites)), (", penalty factors", factors)] if r else []:
            fits = [r("glmnet_path", x=x, y=y, **{"penalty.factor": penalties}) for _ in range(repeats)]
            peer, expected = Cost(min(fit["seconds"][0] for fit in fits)), fits[0]["weights"]
            for values in x, x.astype(float):
                ours, path = timed(partial(elastic_net_path, values, y, penalty_factors=penalties), repeats)
                weights = path.weights()[:, fits[0]["used"].astype(int)]
                np.testing.assert_allclose(weights, expected, atol=1e-4 * np.abs(expected).max())
                row(f"elastic net path, {samples:,} × {sites:,}, {values.dtype}{label}", ours, "glmnet", peer, "2×")


def compare_cross_validation(samples, sites, jobs):
    x, y = cohort(samples, sites)
    elastic_net_path(x[:20], y[:20])
    folds = assign_folds(samples)
    with glmnet() as r:
        expected = r and r("glmnet_cv", x=x, y=y, folds=folds + 1)
    for threads in jobs if r else []:
        with Workers(jobs=threads):
            ours, result = timed(partial(cross_validate, x, y, folds), 1)
        np.testing.assert_allclose(result.error, expected["error"], rtol=1e-3)
        job = f"10-fold cross-validation, {samples:,} × {sites:,}{', one thread' if threads else ''}"
        row(job, ours, "cv.glmnet", Cost(expected["seconds"][0]), "2×")


def ages_csv(samples):
    table = pd.DataFrame({"sample": [f"S{n}" for n in range(samples)]})
    table["age"] = np.random.default_rng(0).integers(20, 90, samples)
    return harness.generated(f"training-ages-{samples}.csv", lambda path: table.to_csv(path, index=False))


def memory():
    """``train fit`` as a whole process: reading, the path and ten folds."""
    samples, sites = LARGE
    x, y = cohort(samples, sites)
    names = [f"S{n}" for n in range(samples)]

    def write(path):
        import polars as pl

        ids = pl.Series("cpg", [f"cg{n:08d}" for n in range(sites)])
        pl.DataFrame(x.T, schema=names, orient="row").insert_column(0, ids).write_csv(path, float_precision=4)

    betas = harness.generated("training-betas.csv", write)
    sheet = harness.generated("training-sheet.csv", pd.DataFrame({"age": y}, pd.Index(names, name="sample")).to_csv)
    command = ["train", "fit", betas, "--samples", sheet, "--name", "Bench", "-o", harness.DATA / "training.yaml"]
    ours = harness.process(*EPIBRIDGE, *command, repeats=1)
    row(f"train fit, {samples:,} × {sites:,}, from CSV", ours, "", None, f"{2 * x.nbytes / 2**20 + 500:.0f} MB")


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
    betas, sheet, output = inputs.betas_csv(), ages_csv(400), harness.DATA / "screen.csv"
    command = [*EPIBRIDGE, "train", "screen", betas, "--samples", sheet, "-o", output]
    ours = harness.process(*command, repeats=2)
    head = pd.read_csv(betas, index_col=0, nrows=50)
    slopes = np.polyfit(pd.read_csv(sheet)["age"], head.T, 1)[0]
    np.testing.assert_allclose(pd.read_csv(output, nrows=50)["b_age"], slopes, atol=1e-12)
    peer = harness.python("import polars, sys; polars.read_csv(sys.argv[1])", betas, repeats=2)
    row("train screen, 2 GB CSV", ours, "polars parsing", peer, "0.83×, 500 MB")
    row("the same, 16 jobs", harness.process(*command, "--jobs", 16, repeats=1), "polars parsing", peer, "500 MB")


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
    "path": lambda: compare_paths(*SMALL, repeats=2),
    "large-path": lambda: compare_paths(*LARGE, repeats=1),
    "cv": lambda: compare_cross_validation(*SMALL, jobs=[None, 1]),
    "large-cv": lambda: compare_cross_validation(*LARGE, jobs=[None]),
    "memory": memory,
    "information": information,
    "screen": screen,
}

if __name__ == "__main__":
    # Accuracy is no row of the table of timings, so it runs only by name.
    harness.main(JOBS | {"accuracy": accuracy} if sys.argv[1:] else JOBS)
