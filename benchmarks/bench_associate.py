"""Many scores against a trait or survival, beside a loop over R's lm, glm and coxph."""

import shutil
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

import harness
from epibridge_plugins.cohort.checks import generated_study
from harness import EPIBRIDGE, row

R_LOOP = """
files <- commandArgs(TRUE)
scores <- read.csv(files[1]); d <- merge(scores, read.csv(files[2]), by = "sample")
rows <- sapply(names(scores)[-1], function(name) {{ d$score <- d[[name]]; {fit}; coef(summary(fit))["score", ] }})
write.csv(t(rows), files[3])
"""
# The study is of twins, which the R loop takes as independent.
INDEPENDENT = ("--cluster", "none")
MODELS = {
    "linear": (("--trait", "bmi"), "fit <- lm(bmi ~ score + age + sex + site, d)"),
    "logistic": (("--trait", "disease"), "fit <- glm(disease ~ score + age + sex + site, binomial, d)"),
    "cox": (
        ("--time", "time", "--event", "event"),
        "library(survival); fit <- coxph(Surv(time, event) ~ score + age + sex + site, d); cox.zph(fit)",
    ),
}


# For growth alone: these have no loop in base R.
DESIGNS = {
    "linear, clusters": ("--trait", "bmi", "--cluster", "family"),
    "linear, random intercepts": ("--trait", "bmi", "--random-intercept", "family"),
    "linear, a term for each plate": ("--trait", "bmi", "--adjust", "plate", *INDEPENDENT),
    "Cox, clusters, strata, delayed entry": (
        *("--time", "exit", "--event", "event", "--entry", "age", "--strata", "twin", "--cluster", "family"),
    ),
}


def associate(folder, samples, scores, options, repeats):
    """The cost of the command on a generated study, and the paths of its scores, its sheet and the result."""
    paths = table, sheet, result = [Path(folder, f"{name}.csv") for name in ("scores", "sheet", "ours")]
    if not table.exists():
        study = generated_study(families=samples // 2).assign(plate=np.arange(samples) // 96)
        noisy = study.pop("score").to_numpy()[:, None] + np.random.default_rng(1).normal(0, 3, (samples, scores))
        frame = pl.DataFrame(noisy, [f"clock{number}" for number in range(scores)])
        frame.insert_column(0, pl.Series("sample", list(study["sample"]))).write_csv(table)
        study.to_csv(sheet, index=False)
    arguments = (table, "--samples", sheet, "--score", "clock*", "--adjust", "age,sex,site", "-o", result)
    cost = harness.process(*EPIBRIDGE, "associate", *arguments, *options, repeats=repeats)
    assert pd.read_csv(result)["p"].count() == scores
    return cost, *paths


def model(name, samples=5000, scores=50, repeats=2):
    options, fit = MODELS[name]
    with tempfile.TemporaryDirectory() as folder:
        cost, table, sheet, ours = associate(folder, samples, scores, (*options, *INDEPENDENT), repeats)
        script, theirs, peer = Path(folder, "loop.R"), Path(folder, "theirs.csv"), None
        if shutil.which("Rscript"):
            script.write_text(R_LOOP.format(fit=fit))
            peer = harness.process("Rscript", script, table, sheet, theirs, repeats=repeats)
            np.testing.assert_allclose(pd.read_csv(ours)["estimate"], pd.read_csv(theirs).iloc[:, 1], atol=1e-6)
        else:
            print("The R side is skipped: Rscript is not on the PATH.")
    row(f"associate, {name}, {scores} scores × {samples:,} samples, whole process", cost, "R loop", peer, "2×, 500 MB")


def designs():
    with tempfile.TemporaryDirectory() as folder:
        for name, options in DESIGNS.items():
            row(
                f"associate, {name}, 200 scores × 20,000 samples",
                associate(folder, 20_000, 200, options, 1)[0],
                None,
                None,
                "500 MB",
            )


JOBS = {name: partial(model, name) for name in MODELS}
JOBS |= {f"large_{name}": partial(model, name, 20_000, 200, 1) for name in ("linear", "logistic")}
JOBS |= {"designs": designs}

if __name__ == "__main__":
    harness.main(JOBS)
