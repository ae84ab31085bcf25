"""Every feature through the command line, Python and R, which must give the same table.

The command is a whole process that reads a CSV. Python and R each make their calls in one session, on a matrix in
memory, so the first call of a job includes the start. Each is run once. Small is 20,000 probes × 100 samples,
2 IDAT pairs, one genome or 600 rows of scores; large is 450K × 100, 100 pairs, two genomes or 60,000 rows.
"""

import os
import subprocess
import sys
import tempfile
from contextlib import chdir
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import rdata

import bench_raw
import epibridge
import harness
from epibridge.known_probes.blood import blood_profile
from epibridge.rbridge.installs import find_installs
from epibridge.simulated.studies import simulate_survey, simulate_trial
from epibridge_plugins import clocks, mr
from harness import EPIBRIDGE, generated, process, row

PACKAGE = Path(__file__).parents[1] / "r_assets" / "package"
STUDY_FILES = "visits.csv", "trial.csv", "people.csv", "survey.csv"

# The command's words; its Python function; the arguments, which read alike in Python and R.
# In the words, SHEET is the matrix with its sample sheet.
AGES, AGES_ = "--like Horvath --young 40 --old 65", "like='Horvath', young=40, old=65"
QTL, QTL_ = "--meqtl meqtl.tsv --cpgs cpgs.tsv --outcome lifespan.tsv --ld panel", "'meqtl.tsv', 'cpgs.tsv'"
RAW, RAW_ = "--manifest manifest.csv", "manifest='manifest.csv'"
TRIAL = "visits.csv --samples trial.csv --score Horvath,PhenoAge"
TRIAL_ = "'visits.csv', samples='trial.csv', score=c('Horvath', 'PhenoAge')"
SURVEY = "people.csv --samples survey.csv --score Horvath,PhenoAge"
SURVEY_ = "'people.csv', samples='survey.csv', score=c('Horvath', 'PhenoAge')"
# fmt: off
FEATURES = {
    "quality": [
        ("qc SHEET", "qc.check", "x, samples=s"),
        ("qc SHEET --report r.html", "qc.check", "x, samples=s, report='r.html'"),
        ("apply SHEET --clock recommended", "apply", "x, 'recommended', samples=s"),
        ("apply store.h5ad --clock Horvath", "apply", "'store.h5ad', 'Horvath'"),
    ],
    "raw": [
        (f"apply idats --clock Horvath {RAW}", "apply", f"'idats', 'Horvath', {RAW_}"),
        (f"qc idats {RAW}", "qc.check", f"'idats', {RAW_}"),
        (f"apply genomes --clock Hannum {RAW}", "apply", f"'genomes', 'Hannum', {RAW_}"),
    ],
    "studies": [
        (f"change {TRIAL} --subject person --visit visit --arm arm", "cohort.change",
         f"{TRIAL_}, subject='person', visit='visit', arm='arm'"),
        (f"change {TRIAL} --subject person --visit visit --arm arm --model mixed", "cohort.change",
         f"{TRIAL_}, subject='person', visit='visit', arm='arm', model='mixed'"),
        (f"reliability {TRIAL} --subject person", "cohort.reliability", f"{TRIAL_}, subject='person'"),
        (f"compare {SURVEY} --time time --event died", "cohort.compare", f"{SURVEY_}, time='time', event='died'"),
        (f"associate {SURVEY} --trait bmi --survey-weights weight --survey-psu psu --survey-strata stratum",
         "cohort.associate",
         f"{SURVEY_}, trait='bmi', survey_weights='weight', survey_psu='psu', survey_strata='stratum'"),
    ],
    "clocks": [
        ("apply SHEET --clock Horvath --cells blood", "apply", "x, 'Horvath', samples=s, cells='blood'"),
        ("apply SHEET --clock Hannum --report r.html", "apply", "x, 'Hannum', samples=s, report='r.html'"),
        ("cells BETAS", "cells.estimate", "x"),
        ("clocks coverage BETAS", "clock_coverage", "x"),
        (f"enrich Horvath --background-betas BETAS --against Hannum {RAW}", "training.enrich",
         f"'Horvath', background_betas=x, against='Hannum', {RAW_}"),
        (f"enrich Horvath --background-betas BETAS --gene-sets sets.gmt --probe-genes genes.csv {RAW}",
         "training.enrich", f"'Horvath', background_betas=x, gene_sets='sets.gmt', probe_genes='genes.csv', {RAW_}"),
    ],
    "sem": [
        ("sem detect BETAS", "sem.detect", "x"),
        ("sem reliability SHEET --subject pair --draws 1", "sem.reliability", "x, samples=s, subject='pair', draws=1"),
        ("sem train-filter SHEET --subject pair --trees 10 --folds 2 -o f.npz", "sem.train_filter",
         "x, samples=s, subject='pair', trees=10, folds=2"),
    ],
    "sites": [
        ("train screen SHEET", "training.screen", "x, s"),
        ("train screen SHEET --adjust site", "training.screen", "x, s, adjust='site'"),
        ("train trajectories SHEET", "training.trajectories", "x, s"),
    ],
    "training": [
        ("train fit SHEET --name A -o a.yaml", "training.fit", "x, s, name='A'"),
        ("train causal SHEET --sites sites.csv --name A -o a.yaml", "training.causal",
         "x, s, sites='sites.csv', name='A'"),
    ],
    "many_clocks": [
        ("train transfer SHEET --by site", "training.transfer", "x, s, by='site'"),
        ("train knockout SHEET --rounds 1 --clocks 1", "training.knockout", "x, s, rounds=1, clocks=1"),
    ],
    "stochastic": [
        (f"stochastic fit SHEET {AGES}", "stochastic.fit", f"x, s, {AGES_}"),
        (f"stochastic simulate SHEET {AGES}", "stochastic.simulate", f"x, s, {AGES_}"),
        (f"stochastic build SHEET {AGES} --name A -o a.yaml", "stochastic.build", f"x, s, {AGES_}, name='A'"),
        ("stochastic rr2 SHEET --pair StocH:Horvath", "stochastic.rr2", "x, s, pairs='StocH:Horvath'"),
    ],
}
# These read no matrix.
TABLES = [
    ("clocks list", "list_clocks", ""),
    ("associate sheet.csv --score score --trait age", "cohort.associate", "s, score='score', trait='age'"),
    ("stochastic cell --gain 0.1 --loss 0.2 --steps 99", "stochastic.single_cell", "0.1, 0.2, 99"),
    (f"mr run {QTL}", "mr.run", f"{QTL_}, 'lifespan.tsv', 'panel'"),
    (f"mr mediate {QTL} --eqtl eqtl.tsv", "mr.mediate", f"{QTL_}, 'eqtl.tsv', 'lifespan.tsv', 'panel'"),
    ("mr coloc meqtl.tsv lifespan.tsv --exposure-trait cg90000001 --outcome-type quant --ld panel", "mr.coloc",
     "Study('meqtl.tsv', trait='cg90000001'), Study('lifespan.tsv', type='quant'), ld='panel'"),
    ("mr classify results.csv --age-effects age_effects.tsv --higher-is healthier", "mr.classify",
     "'results.csv', 'age_effects.tsv', higher_is='healthier'"),
    ("mr rg trait1.sumstats trait2.sumstats --ld-scores scores.l2.ldscore", "mr.rg",
     "c('trait1.sumstats', 'trait2.sumstats'), 'scores.l2.ldscore'"),
]
# fmt: on

# Each session saves the first table of every result, and prints the seconds that the call took.
PYTHON = """
import importlib, time, numpy as np, pandas as pd, epibridge
ids, s = open('ids.txt').read().split(), pd.read_csv('sheet.csv', float_precision='round_trip')
x = pd.DataFrame(np.fromfile('doubles').reshape(100, -1).T, ids, s['sample'].tolist(), copy=False)
def find(name):
    plugin, _, function = name.rpartition('.')
    return getattr(importlib.import_module(f'epibridge_plugins.{plugin}' if plugin else 'epibridge'), function)
c = lambda *items: list(items)
Study = lambda *given, **named: find('mr.Study')(*given, **named)
def run(number, function, /, *given, report=None, **named):
    if 'manifest' in named and 'enrich' not in function:
        named['reading'] = epibridge.ReadOptions(manifest=named.pop('manifest'))
    started = time.perf_counter()
    result = find(function)(*given, **named)
    if report: epibridge.write_report(result, report)
    print(time.perf_counter() - started)
    parts = [result] if isinstance(result, pd.DataFrame) else vars(result).values()
    pd.DataFrame(dict(next(part for part in parts if isinstance(part, pd.DataFrame)))).to_pickle(f'{number}.pickle')
"""
R = """
library(epibridge)
ids <- readLines('ids.txt'); s <- read.csv('sheet.csv')
x <- readBin('doubles', 'double', 100 * length(ids)); dim(x) <- c(length(ids), 100); dimnames(x) <- list(ids, s$sample)
Study <- function(...) epibridge_call('mr.Study', ...)
run <- function(.number, ...) {
  cat(system.time(result <- epibridge_call(...))[['elapsed']], '\\n')
  table <- if (is.data.frame(result)) result else Find(is.data.frame, result)
  saveRDS(lapply(table, function(column) suppressWarnings(as.double(column))),
          paste0(.number, '.rds'), compress = FALSE)
}
"""


def cohort(size):
    """A folder with 50 people measured twice, in whom some probes follow age and a few values are outliers."""

    def write(folder):
        clocks.write_example(folder)
        ids, means = blood_profile()
        if size == "small":
            example = pl.read_csv(folder / "betas.csv")
            ids, means = example[:, 0].to_numpy(), example[:, 1:].mean_horizontal().to_numpy()
        random, ids, ages = np.random.default_rng(0), ids.astype(str), np.linspace(20, 85, 50).round(1)

        def noise(samples, sd):
            shape = (samples, len(ids))
            return random.normal(0, sd, shape) * np.where(random.random(shape) < 0.001, 10, 1)

        slopes = random.normal(0, 0.001, len(ids)) * (random.random(len(ids)) < 0.05)
        people = means + np.outer(ages - 50, slopes) + noise(50, 0.02)
        values = (people.repeat(2, axis=0) + noise(100, 0.01)).clip(0.001, 0.999).round(6)
        pairs, samples = np.arange(100) // 2, [f"S{number}" for number in range(100)]
        values.tofile(folder / "doubles")
        (folder / "ids.txt").write_text("\n".join(ids) + "\n")
        pl.DataFrame({"cpg": ids} | dict(zip(samples, values, strict=True))).write_csv(folder / "betas.csv")
        sheet = {"sample": samples, "age": ages[pairs], "pair": pairs, "site": pairs % 2, "score": values[:, 0]}
        pl.DataFrame(sheet).write_csv(folder / "sheet.csv")
        sites = pl.DataFrame({"cpg": ids, "b_age": slopes, "b_mr": -1e4 * slopes}).filter(slopes != 0).head(1000)
        sites.with_columns(p_fdr=0.01, causality_score=1.0, **{"class": pl.lit("damaging")}).write_csv(
            folder / "sites.csv"
        )
        genes = [f"G{gene}" for gene in random.integers(len(ids) // 25, size=len(ids))]
        pl.DataFrame({"cpg": ids, "gene": genes}).write_csv(folder / "genes.csv")
        sets = [random.integers(len(ids) // 25, size=100) for _ in range(len(ids) // 100)]
        lines = (f"set{at}\t\t" + "\t".join(f"G{gene}" for gene in own) for at, own in enumerate(sets))
        (folder / "sets.gmt").write_text("\n".join(lines))
        epibridge.convert(folder / "betas.csv", folder / "store.h5ad")
        people = 200 if size == "small" else 20_000
        for name, table in zip(STUDY_FILES, (*simulate_trial(people), *simulate_survey(3 * people)), strict=True):
            table.to_csv(folder / name, index=False)
        (folder / "manifest.csv").symlink_to(bench_raw.manifest())
        (folder / "idats").symlink_to(bench_raw.plate(2 if size == "small" else 100))
        bench_raw.links(bench_raw.coverage_file(), ["A.cov", "B.cov"][: 1 + (size != "small")], folder / "genomes")
        mr.example(folder)
        studies = folder / "meqtl.tsv", folder / "cpgs.tsv", mr.Study(folder / "lifespan.tsv", type="quant")
        mr.run(*studies, folder / "panel", coloc=True).results.to_csv(folder / "results.csv", index=False)

    return generated(f"interfaces-{size}", write)


def session(program, start, features):
    """The seconds of each feature's call."""
    calls = [f"run({at}, '{function}', {arguments})".replace(", )", ")") for at, (_, function, arguments) in features]
    Path("session").write_text("\n".join([start, *calls]))
    environment = os.environ | {"R_LIBS": str(Path("lib").resolve()), "RETICULATE_PYTHON": sys.executable}
    done = subprocess.run([program, "session"], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return list(map(float, done.stdout.split()))


def check_agreement(number):
    """The same columns and rows, and numbers equal to 12 digits."""
    command = pd.read_csv(f"{number}.csv", float_precision="round_trip")
    in_python, in_r = pd.read_pickle(f"{number}.pickle"), pd.DataFrame(rdata.read_rds(f"{number}.rds"))
    for table in in_python, in_r:
        assert list(table) == list(command) and len(table) == len(command) > 0
        for name in in_python.select_dtypes("number"):
            np.testing.assert_allclose(table[name].astype(float), command[name], rtol=1e-12, err_msg=name)


def job(table, size):
    if not find_installs():
        return print("The job was skipped: it needs R with reticulate.")
    programs, features = find_installs()[0].home / "bin", list(enumerate(table))
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for path in cohort(size).iterdir():
            Path(path.name).symlink_to(path)
        Path("lib").mkdir()
        subprocess.run([programs / "R", "CMD", "INSTALL", "-l", "lib", PACKAGE], check=True, capture_output=True)
        in_python, in_r = session(sys.executable, PYTHON, features), session(programs / "Rscript", R, features)
        for number, (words, *_) in features:
            words = words.replace("SHEET", "BETAS --samples sheet.csv").replace("BETAS", "betas.csv").split()
            cost = process("sh", "-c", f'"$@" > {number}.csv', "sh", *EPIBRIDGE, *words, repeats=1)
            check_agreement(number)
            row(
                f"{table[number][0]}, {size}",
                cost,
                None,
                None,
                f"Python {in_python[number]:.2g} s; R {in_r[number]:.2g} s",
            )


JOBS = {"tables": partial(job, TABLES, "small"), "small": partial(job, list(chain(*FEATURES.values())), "small")}
JOBS |= {area: partial(job, features, "large") for area, features in FEATURES.items()}

if __name__ == "__main__":
    os.environ["EPIBRIDGE_CACHE"] = str(harness.DATA / "cache")
    harness.main(JOBS)
