"""``apply`` on clean CSV files, whole process, beside polars, data.table and omniage.

Set OMNIAGE_PYTHON to a Python that has omniage, which needs an older numpy than ours.
"""

import os
import sys

import numpy as np
import pandas as pd

import epibridge
import harness
from harness import DATA, EPIBRIDGE, process, python, row
from inputs import betas_csv

FEW_PROBES = "Horvath,Hannum,PhenoAge,StocH,StocZ,StocP,CausAge,DamAge,AdaptAge,EpiTOC2"
SCAN = """
import sys, polars as pl
wanted = open(sys.argv[2]).read().split()
pl.scan_csv(sys.argv[1], null_values="NA").filter(pl.col("cpg").is_in(wanted)).collect()
"""
PARSE = """
import sys, polars as pl
for batch in pl.scan_csv(sys.argv[1], null_values="NA").collect_batches():
    pass
"""
FREAD = "invisible(data.table::fread(commandArgs(TRUE)[1], nThread = parallel::detectCores(), showProgress = FALSE))"
OMNIAGE = """
import sys, pandas as pd, omniage
betas = pd.read_csv(sys.argv[1], index_col=0)
omniage.cal_epimarker(betas, clocks=["StocH"], verbose=False, return_dict=False).to_csv(sys.argv[2])
"""
OURS = DATA / "scores.csv"


def apply(path, clocks, *options, repeats=5):
    return process(*EPIBRIDGE, "apply", path, "--clock", clocks, "-o", OURS, *options, repeats=repeats)


def scan(path, clocks, repeats=3):
    wanted = DATA / "wanted.txt"
    wanted.write_text("\n".join(set(epibridge.clock_probes(clocks.split(","))["probe"])))
    return python(SCAN, path, wanted, repeats=repeats)


def few_probes():
    path = betas_csv()
    for label, clocks in (("StocH", "StocH"), ("ten clocks (3,887 probes)", FEW_PROBES)):
        ours = apply(path, clocks)
        row(f"apply {label}, 2 GB CSV", ours, "polars lazy scan", scan(path, clocks), "4×, 250 MB")
    row("the same", ours, "no quality checks", apply(path, FEW_PROBES, "--no-qc"), "0.91×")
    row("the same", ours, "data.table fread", process("Rscript", "-e", FREAD, path, repeats=2), "4×")


def omniage():
    if "OMNIAGE_PYTHON" not in os.environ:
        return print("omniage: OMNIAGE_PYTHON is not set", file=sys.stderr)
    path, theirs = betas_csv(), DATA / "omniage.csv"
    peer = process(os.environ["OMNIAGE_PYTHON"], "-c", OMNIAGE, path, theirs, repeats=1)
    row("apply StocH, 2 GB CSV", apply(path, "StocH"), "omniage", peer, "20×")
    np.testing.assert_allclose(pd.read_csv(OURS)["StocH"], pd.read_csv(theirs, index_col=0).iloc[:, 0], atol=1e-9)


def every_value():
    path = betas_csv()
    peer = python(PARSE, path)
    row("apply Zhang, 2 GB CSV", apply(path, "Zhang", repeats=3), "polars parsing", peer, "0.83×, 500 MB")
    row("the same, 16 jobs", apply(path, "Zhang", "--jobs", 16, repeats=2), "polars parsing", peer, "500 MB")
    row("apply ZhangBLUP, 2 GB CSV", apply(path, "ZhangBLUP", repeats=2), "polars parsing", peer, "500 MB")


def start():
    peer = python("import numpy", repeats=7)
    for command in (["--help"], ["clocks", "list"]):
        row(" ".join(command), process(*EPIBRIDGE, *command, repeats=7), "import numpy", peer, "0.2×")


JOBS = {"few-probes": few_probes, "omniage": omniage, "every-value": every_value, "start": start}

if __name__ == "__main__":
    harness.main(JOBS)
