"""Fifty scores against a trait or survival in 5,000 samples, against a loop over R's lm, glm and coxph."""

import shutil
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import harness
from epibridge_plugins.cohort.checks import generated_study
from harness import EPIBRIDGE, row

R_LOOP = """
files <- commandArgs(TRUE)
scores <- read.csv(files[1]); d <- merge(scores, read.csv(files[2]), by = "sample")
rows <- sapply(names(scores)[-1], function(name) {{ d$score <- d[[name]]; {fit}; coef(summary(fit))["score", ] }})
write.csv(t(rows), files[3])
"""
MODELS = {
    "linear": (("--trait", "bmi"), "fit <- lm(bmi ~ score + age + sex + site, d)"),
    "logistic": (("--trait", "disease"), "fit <- glm(disease ~ score + age + sex + site, binomial, d)"),
    "cox": (
        ("--time", "time", "--event", "event"),
        "library(survival); fit <- coxph(Surv(time, event) ~ score + age + sex + site, d); cox.zph(fit)",
    ),
}


def model(name):
    options, fit = MODELS[name]
    study = generated_study(families=2500)
    noisy = study.pop("score").to_numpy()[:, None] + np.random.default_rng(1).normal(0, 3, (len(study), 50))
    with tempfile.TemporaryDirectory() as folder:
        scores, sheet, ours, theirs = (Path(folder, f"{name}.csv") for name in ("scores", "sheet", "ours", "theirs"))
        pd.DataFrame(noisy, study["sample"]).add_prefix("clock").to_csv(scores)
        study.to_csv(sheet, index=False)
        arguments = (scores, "--samples", sheet, "--score", "clock*", "--adjust", "age,sex,site", "-o", ours)
        cost, peer = harness.process(*EPIBRIDGE, "associate", *arguments, *options, repeats=2), None
        if shutil.which("Rscript"):
            Path(folder, "loop.R").write_text(R_LOOP.format(fit=fit))
            peer = harness.process("Rscript", Path(folder, "loop.R"), scores, sheet, theirs, repeats=2)
            np.testing.assert_allclose(pd.read_csv(ours)["estimate"], pd.read_csv(theirs).iloc[:, 1], atol=1e-6)
        else:
            print("The R side is skipped: Rscript is not on the PATH.")
    row(f"associate, {name}, 50 scores × 5,000 samples, whole process", cost, "R loop", peer, "")


JOBS = {name: partial(model, name) for name in MODELS}

if __name__ == "__main__":
    harness.main(JOBS)
