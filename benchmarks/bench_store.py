"""The cohort store beside the same cohort as text. STORE_SAMPLES sets the size: 4,000 arrays need 37 GB of disk.

``growth`` runs the same jobs on 2,000 and 20,000 arrays, in single precision so that they need 60 GB and not 100.
"""

import os

import numpy as np
import pandas as pd

import harness
from bench_apply import FEW_PROBES
from epibridge.io.matrix.formats.store import Contents, write_contents, write_values
from epibridge.known_probes.blood import blood_profile
from epibridge.quality import Verdicts
from harness import DATA, EPIBRIDGE, generated, process, row
from inputs import betas_csv, sheet_for

SAMPLES = int(os.environ.get("STORE_SAMPLES", 4000))
JOBS = {
    "ten clocks": (["apply", "--clock", FEW_PROBES], "15×"),
    "--clock all": (["apply", "--clock", "all"], "2×"),
    "sem detect": (["sem", "detect"], "2×"),
    "train screen": (["train", "screen"], "2×"),
}


def forget(*paths):
    """Drop files from the system's cache."""
    os.sync()
    for path in paths:
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def compare():
    """Each job twice: from the disk, and then with as much of its file in the cache as the machine holds."""
    text, store = betas_csv(SAMPLES), DATA / f"store-{SAMPLES}.h5ad"
    store.unlink(missing_ok=True)
    row(f"convert {SAMPLES:,} arrays", process(*EPIBRIDGE, "convert", text, "-o", store, repeats=1), "", None, "500 MB")
    for name, (job, target) in JOBS.items():
        costs, tables = [], []
        for path in text, store:
            forget(text, store)
            command = [*EPIBRIDGE, *job, path, "--samples", sheet_for(text), "-o", DATA / "result.parquet"]
            costs.append([process(*command, repeats=1) for _ in range(2)])
            tables.append(pd.read_parquet(DATA / "result.parquet"))
        for state, from_text, from_store in zip(("from disk", "again"), *costs, strict=True):
            row(f"{name}, store of {SAMPLES:,} arrays, {state}", from_store, "text", from_text, f"{target}, 500 MB")
        pd.testing.assert_frame_equal(*tables, rtol=1e-10)


def written_store(samples):
    """A store that is written directly, since its text would not fit on the disk."""
    (ids, means), random, step = blood_profile(), np.random.default_rng(0), 2_000_000 // samples
    noise = random.normal(0, 0.03, (5 * step, samples)).astype(np.float32)

    def blocks():
        for at in range(0, len(ids), step):
            centre = means[at : at + step, None].astype(np.float32)
            values = centre + noise[random.choice(len(noise), len(centre), replace=False)]
            yield ids[at : at + step].astype(str).tolist(), values.clip(0.001, 0.999)

    def write(path):
        number = np.arange(samples)
        sheet = {"age": 20.0 + number * 37 % 60, "sex": ["FM"[at % 2] for at in number]}
        write_values(path, samples, np.float32, blocks())
        names, verdicts = [f"S{at}" for at in number], Verdicts.unchecked(samples)
        write_contents(path, Contents(names, sheet, verdicts, [{"checked": True}]))

    return generated(f"single-{samples}.h5ad", write)


def growth():
    costs = {}
    for samples in 2000, 20_000:
        store = written_store(samples)
        for name, (job, _) in JOBS.items():
            costs[name, samples] = process(*EPIBRIDGE, *job, store, "-o", DATA / "grown.parquet", repeats=1)
        store.unlink()
    for name in JOBS:
        row(f"{name}, 20,000 arrays", costs[name, 20_000], "2,000 arrays", costs[name, 2000], "0.1×, 500 MB")


if __name__ == "__main__":
    harness.main({"compare": compare, "growth": growth})
