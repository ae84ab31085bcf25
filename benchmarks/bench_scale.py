"""The streamed jobs at ten times the usual size: 4,000 whole arrays, 21 GB as text.

Time should grow at most tenfold, and memory stay under 500 MB, except in writing parquet, which is not streamed.
It needs 45 GB of disk, and cleans up after itself.
"""

import shutil
import sys
import tempfile
from pathlib import Path

import pandas as pd
import polars as pl

import harness
from bench_apply import FEW_PROBES
from harness import DATA, EPIBRIDGE, process, row
from inputs import betas_csv, sheet_for

# Each runs with 16 threads, which take the most memory. The last two read what convert wrote.
COMMANDS = {
    "apply, ten clocks and cells": f"apply {{betas}} --clock {FEW_PROBES} --samples {{sheet}} --cells blood",
    "apply, all clocks": "apply {betas} --clock all --samples {sheet}",
    "sem detect": "sem detect {betas}",
    "sem detect, shuffled external reference": "sem detect {betas} --reference {shuffled}",
    "train screen": "train screen {betas} --samples {sheet}",
    "convert to parquet": "convert {betas} -o {parquet}",
    "apply, ten clocks and cells, parquet": f"apply {{parquet}} --clock {FEW_PROBES} --samples {{sheet}} --cells blood",
    "sem detect, parquet": "sem detect {parquet}",
}


def run_all(samples, shuffled):
    """The cost of each command, having checked that parquet gives the results of text."""
    betas, costs = betas_csv(samples), {}
    with tempfile.TemporaryDirectory(dir=DATA) as folder:
        files = {"betas": betas, "sheet": sheet_for(betas), "shuffled": shuffled, "parquet": Path(folder, "b.parquet")}
        for name, command in COMMANDS.items():
            words = [word.format(**files) for word in command.split()]
            output = [] if "-o" in words else ["-o", Path(folder, f"{name}.csv")]
            costs[name] = process(*EPIBRIDGE, *words, *output, "--jobs", 16, repeats=2 if samples <= 400 else 1)
            if name.endswith(", parquet"):
                tables = (pd.read_csv(Path(folder, f"{job}.csv")) for job in (name, name.removesuffix(", parquet")))
                pd.testing.assert_frame_equal(*tables, rtol=0, atol=1e-9)
    return costs


def ten_times():
    usual = betas_csv(400)
    reused = sum(path.stat().st_size for path in DATA.glob("betas-450kx4000-*"))
    if shutil.disk_usage(DATA).free + reused < 21 * usual.stat().st_size:
        return print(f"scale: {DATA} has too little room", file=sys.stderr)
    shuffled = DATA / "shuffled.csv"
    try:
        pl.read_csv(betas_csv(100)).sample(fraction=1, shuffle=True, seed=0).write_csv(shuffled)
        small, large = run_all(400, shuffled), run_all(4000, shuffled)
    finally:
        for path in (shuffled, *DATA.glob("betas-450kx4000-*")):
            path.unlink(missing_ok=True)
    for name in COMMANDS:
        row(
            f"{name}, 4,000 samples",
            large[name],
            f"400 samples, {small[name].megabytes:.0f} MB",
            small[name],
            "0.1×" if name == "convert to parquet" else "0.1×, 500 MB",
        )


JOBS = {"ten-times": ten_times}

if __name__ == "__main__":
    harness.main(JOBS)
