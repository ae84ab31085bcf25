"""Cell fractions beside the R package EpiDISH, which must be installed."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import harness
from epibridge.rbridge.session import RSessions
from epibridge_plugins import cells
from epibridge_plugins.cells.references import DATA
from harness import Cost, call, row

TIMED = """
timed <- function(betas, profiles, method) {
  rownames(betas) <- rownames(profiles) <- seq_len(nrow(betas))
  loadNamespace("EpiDISH")
  time <- system.time(found <- EpiDISH::epidish(betas, profiles, method = method, maxit = 500))
  list(seconds = time[["elapsed"]], fractions = found$estF)
}
"""


def fractions():
    profiles = pd.read_csv(DATA / "blood-epic-12.csv", index_col=0)
    random = np.random.default_rng(0)
    mixed = profiles @ random.dirichlet([1] * 10 + [14, 2], 2000).T
    betas = (mixed + 0.02 * random.standard_t(4, mixed.shape)).clip(0, 1)
    with RSessions() as sessions, tempfile.TemporaryDirectory() as folder:
        r = sessions.find("EpiDISH")
        if r is None:
            return print("cells: EpiDISH is not installed", file=sys.stderr)
        (script := Path(folder, "timed.R")).write_text(TIMED)
        for method, target in (("rpc", "25×"), ("cp", "2×")):
            theirs = r.call(script, "timed", betas=betas, profiles=profiles, method=method.upper())
            ours = cells.estimate(betas, "blood-epic-12", method=method)
            np.testing.assert_allclose(ours.iloc[:, 1:], theirs["fractions"], atol=1e-8)
            cost = call(lambda method=method: cells.estimate(betas, "blood-epic-12", method=method), repeats=5)
            row(f"cells {method}, 2,000 samples", cost, "EpiDISH", Cost(theirs["seconds"][0]), target)


JOBS = {"fractions": fractions}

if __name__ == "__main__":
    harness.main(JOBS)
