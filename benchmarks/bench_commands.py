"""The commands that have no peer, on a whole array of 100 samples, and two jobs through each interface."""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import polars as pl

import harness
from bench_shapes import with_ages
from epibridge.rbridge.installs import find_installs
from harness import DATA, EPIBRIDGE, process, python, row
from inputs import betas_csv

COMMANDS = {
    "report": "apply {betas} --samples {sheet} --clock Horvath,PhenoAge --cells blood --report {out}.html",
    "coverage": "clocks coverage {betas}",
    "reliability": "sem reliability {betas} --samples {sheet} --subject pair",
    "trajectories": "train trajectories {betas} --samples {sheet}",
    "transfer": "train transfer {betas} --samples {sheet} --by site",
    "knockout": "train knockout {betas} --samples {sheet} --rounds 2",
    "enrich": "enrich Horvath --background-betas {betas} --against Hannum,PhenoAge",
    "rr2": "stochastic rr2 {betas} --samples {sheet} --pair StocH:Horvath",
}
# The command, then the plugin's Python function and the R function.
INTERFACES = [
    ("cells", "cells.estimate", "estimate_cells"),
    ("sem detect", "sem.detect", "sem_detect"),
]


def command(name):
    betas = betas_csv(100)
    sheet = with_ages(betas)
    pl.read_csv(sheet).with_columns(pair=pl.int_range(pl.len()) // 2, site=pl.int_range(pl.len()) % 2).write_csv(sheet)
    words = [word.format(betas=betas, sheet=sheet, out=DATA / "command") for word in COMMANDS[name].split()]
    row(f"{name}, 450K × 100", process(*EPIBRIDGE, *words, repeats=1), None, None, "")


def interfaces():
    betas, programs = betas_csv(100), find_installs()[0].home / "bin"
    with tempfile.TemporaryDirectory() as library:
        package = Path(__file__).parents[1] / "r_assets" / "package"
        subprocess.run([programs / "R", "CMD", "INSTALL", "-l", library, package], check=True, capture_output=True)
        os.environ.update(R_LIBS=library, RETICULATE_PYTHON=sys.executable)
        for words, function, r_function in INTERFACES:
            peer = process(*EPIBRIDGE, *words.split(), betas, repeats=2)
            code = f"import sys; from epibridge_plugins import {function.partition('.')[0]}; {function}(sys.argv[1])"
            row(f"{words} in Python, 450K × 100", python(code, betas, repeats=2), "the command", peer, "")
            code = f"invisible(epibridge::{r_function}(commandArgs(TRUE)[1]))"
            in_r = process(programs / "Rscript", "-e", code, betas, repeats=2)
            row(f"{words} in R, 450K × 100", in_r, "the command", peer, "")


JOBS = {name: partial(command, name) for name in COMMANDS} | {"interfaces": interfaces}

if __name__ == "__main__":
    harness.main(JOBS)
