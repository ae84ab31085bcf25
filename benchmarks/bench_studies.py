"""`change`, `compare` and survey models on 200 scores × 5,000 samples, beside loops in R that give the same figures.

Each job prints two rows: the whole process, and the analysis alone, with the tables in memory and libraries loaded.
The second is in CPU time. R runs the first ``R_SCORES`` scores, and its loop's time is scaled up to all of them.
"""

import logging
import os
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

import harness
from epibridge.simulated.studies import simulate_survey, simulate_trial
from epibridge_plugins import cohort
from harness import EPIBRIDGE, Cost, row

SAMPLES, SCORES, R_SCORES = 5000, 200, int(os.environ.get("R_SCORES", 40))
R_LOOP = """
files <- commandArgs(TRUE); suppressMessages({{ {setup} }})
scores <- read.csv(files[1]); d <- merge(scores, read.csv(files[2]), by = "sample"); {prepare}
names <- names(scores)[1 + seq_len({count})]
spent <- system.time(rows <- sapply(names, function(name) {{ x <- d[[name]]; {fit} }}))
write.csv(data.frame(value = rows[1, ], cpu = sum(spent[1:2]), wall = spent[[3]]), files[3])
"""
VISITS = {"subject": "person", "visit": "visit", "arm": "arm", "adjust": "sex"}
DESIGN = {"survey_weights": "weight", "survey_psu": "psu", "survey_strata": "stratum", "adjust": "age,sex"}
DEATH = {"time": "time", "event": "died"}
SURVEY = (
    "library(survey)",
    "s <- svydesign(~psu, strata = ~stratum, weights = ~weight, data = d[-(2:201)], nest = TRUE)",
)
SUMMARY = 'coef(summary({}))["{}", ]'
# The command and its options; in R, the libraries, what is done once, and what is done for each score x.
CASES = {
    "change": (
        *("change", VISITS, ""),
        'd$before <- match(paste(d$person, "baseline"), paste(d$person, d$visit)); v <- d[c("arm", "sex", "visit")]',
        'v$x <- x; v$before <- x[d$before]; sapply(c("year 1", "year 2"), function(at) '
        + SUMMARY.format("lm(x ~ arm + before + sex, v[v$visit == at, ])", "armdiet")
        + ")",
    ),
    "change_mixed": (
        *("change", VISITS | {"model": "mixed"}, "library(nlme)"),
        'v <- d[c("arm", "sex", "person")]; v$years <- d$age - ave(d$age, d$person, FUN = min)',
        # lme stops at a "false convergence" for some scores. Its estimates are compared with ours all the same.
        "v$x <- x; fit <- lme(x ~ arm * years + sex, v, ~ 1 | person, control = list(returnObject = TRUE)); "
        + SUMMARY.format("fit", "armdiet:years"),
    ),
    "compare_c": (
        *("compare", DEATH | {"adjust": "sex"}, "library(survival)"),
        "base <- coxph(Surv(time, died) ~ age + sex, d); best <- update(base, ~ . + clock0)",
        "fit <- coxph(Surv(d$time, d$died) ~ d$age + d$sex + x); coef(concordance(fit, base, best))",
    ),
    "compare_auc": (
        *("compare", {"trait": "diabetes", "adjust": "sex"}, "library(pROC)"),
        'curve <- function(f) roc(d$diabetes, predict(glm(f, binomial, d)), direction = "<", quiet = TRUE)\n'
        "base <- curve(diabetes ~ age + sex); best <- curve(diabetes ~ age + sex + clock0)",
        "own <- curve(diabetes ~ age + sex + x); "
        "c(auc(own), var(own), roc.test(own, base)$p.value, suppressWarnings(roc.test(own, best))$p.value)",
    ),
    "survey_linear": (
        *("associate", DESIGN | {"trait": "bmi"}, *SURVEY),
        "s$variables$x <- x; " + SUMMARY.format("svyglm(bmi ~ x + age + sex, s)", "x"),
    ),
    "survey_logistic": (
        *("associate", DESIGN | {"trait": "diabetes"}, *SURVEY),
        "s$variables$x <- x; " + SUMMARY.format("svyglm(diabetes ~ x + age + sex, s, family = quasibinomial)", "x"),
    ),
    "survey_cox": (
        *("associate", DESIGN | DEATH, *SURVEY),
        "s$variables$x <- x; fit <- svycoxph(Surv(time, died) ~ x + age + sex, s); c(coef(fit), SE(fit))",
    ),
}


def job(name):
    command, options, setup, prepare, fit = CASES[name]
    study = pd.merge(*simulate_trial(SAMPLES * 10 // 28) if command == "change" else simulate_survey(SAMPLES))
    study = study.drop_duplicates(["person", "visit"] if command == "change" else "sample")[:SAMPLES]
    noisy = study["PhenoAge"].to_numpy()[:, None] + np.random.default_rng(1).normal(0, 3, (len(study), SCORES))
    scores = pl.DataFrame(noisy.round(5), [f"clock{number}" for number in range(SCORES)])
    scores.insert_column(0, pl.Series("sample", list(study["sample"])))
    analysis = partial(getattr(cohort, command), scores, study, **options)
    analysis(score="clock0")
    started = time.process_time()
    analysis(score="clock*")
    alone = Cost(time.process_time() - started)
    with tempfile.TemporaryDirectory() as folder:
        table, sheet, ours, theirs, script = (Path(folder, f"{file}.csv") for file in "abcde")
        scores.write_csv(table)
        study.to_csv(sheet, index=False)
        flags = [f"--{option.replace('_', '-')}={value}" for option, value in options.items()]
        cost = harness.process(
            *EPIBRIDGE, command, table, "--samples", sheet, "--score=clock*", *flags, "-o", ours, repeats=2
        )
        script.write_text(R_LOOP.format(setup=setup, prepare=prepare, fit=fit, count=R_SCORES))
        peer = harness.process("Rscript", script, table, sheet, theirs, repeats=1)
        in_r, found = pd.read_csv(theirs), pd.read_csv(ours).drop_duplicates("score")
    np.testing.assert_allclose(found["value" if command == "compare" else "estimate"][:R_SCORES], in_r.value, atol=1e-5)
    scale, title = SCORES / R_SCORES, f"{name.replace('_', ', ')}, {SCORES} scores × {SAMPLES:,} samples"
    row(f"{title}, whole process", cost, "R loop", Cost(peer.seconds + (scale - 1) * in_r.wall[0]), "5×")
    row(f"{title}, analysis alone", alone, "R loop", Cost(scale * in_r.cpu[0]), "5×")


JOBS = {name: partial(job, name) for name in CASES}

if __name__ == "__main__":
    logging.getLogger("epibridge").setLevel(logging.ERROR)
    harness.main(JOBS)
