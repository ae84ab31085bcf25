"""The catalogue: start-up against eleven clocks, every clock on a 2 GB CSV, and Horvath's calibration.

The calibration row needs EPIBRIDGE_REFERENCE_DATA, and EPIBRIDGE_HORVATH_R naming an R file that defines Horvath's
BMIQcalibration and loads what it needs.
"""

import io
import json
import os
import subprocess
from pathlib import Path

import pandas as pd

import epibridge
import harness
from bench_apply import PARSE
from epibridge.known_probes.blood import blood_means
from epibridge_plugins.clocks.checks import CORE
from epibridge_plugins.clocks.plugin import INDEX
from harness import EPIBRIDGE, Cost, generated, process, python, row
from inputs import betas_csv, sheet_for

WITH_INDEX = """
import pathlib, sys
from epibridge.cli.main import main
from epibridge_plugins.clocks import plugin
plugin.INDEX = pathlib.Path(sys.argv.pop(1))
main()
"""
HORVATH = """
files <- commandArgs(TRUE)
source(files[1])
target <- read.csv(files[3])
betas <- t(as.matrix(read.csv(files[2], row.names = 1))[target$Name, ])
seconds <- system.time(capture.output(calibrated <- BMIQcalibration(betas, target$goldstandard2)))[["elapsed"]]
cat(seconds, fill = TRUE)
write.csv(t(calibrated))
"""


def startup():
    core = [entry for entry in json.loads(INDEX.read_text()) if entry["name"] in CORE]
    eleven = generated("eleven-clocks.json", lambda path: path.write_text(json.dumps(core)))
    probes = epibridge.load_clock("StocH").probes
    blood = pd.Series(blood_means(probes), pd.Index(probes, name="cpg"))
    small = generated("two-samples.csv", pd.DataFrame({"a": blood, "b": 0.98 * blood}).to_csv)
    for job, command in {
        "`apply --clock StocH`": ["apply", small, "--clock", "StocH"],
        "`clocks list`": ["clocks", "list"],
    }.items():
        ours, before = (python(WITH_INDEX, index, *command, repeats=7) for index in (INDEX, eleven))
        row(f"{job}, whole catalogue", ours, "eleven clocks", before, "0.91×")


def every_clock():
    betas = betas_csv()
    ours = process(*EPIBRIDGE, "apply", betas, "--clock", "all", "--samples", sheet_for(betas), repeats=2)
    row("`apply --clock all`, 2 GB CSV", ours, "polars, parsing only", python(PARSE, betas, repeats=2), "0.67×")


def calibration():
    reference, code = os.environ.get("EPIBRIDGE_REFERENCE_DATA"), os.environ.get("EPIBRIDGE_HORVATH_R")
    if not (reference and code):
        print("Skipped the calibration: set EPIBRIDGE_REFERENCE_DATA and EPIBRIDGE_HORVATH_R.")
        return
    target = Path(reference, "clocks/published/probeAnnotation21kdatMethUsed.csv")
    brains = pd.read_csv(Path(reference, "clocks/betas/horvath55_brain.csv.gz"), index_col=0)
    # His calibration takes no missing value.
    betas = brains.where(brains.notna(), brains.mean(axis=1), axis=0).iloc[:, :4]
    command = ["Rscript", "-e", HORVATH, code, generated("four-brains.csv", betas.to_csv), target]
    seconds, _, table = subprocess.run(command, capture_output=True, text=True, check=True).stdout.partition("\n")
    theirs = epibridge.apply(pd.read_csv(io.StringIO(table), index_col=0), "Horvath")["Horvath"]

    def ages():
        return epibridge.apply(betas, "Horvath", calibrate=target)["Horvath"]

    assert (ages() - theirs).abs().mean() < 0.5
    row("Calibration, 4 samples in memory", harness.call(ages), "Horvath's R code", Cost(float(seconds)), "10×")


JOBS = {"startup": startup, "all": every_clock, "calibration": calibration}

if __name__ == "__main__":
    harness.main(JOBS)
