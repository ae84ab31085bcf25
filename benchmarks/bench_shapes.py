"""The same jobs on other shapes of input, and from Python.

The peer is the cost of only reading the file with polars, in a whole process.
"""

import polars as pl

import epibridge
import harness
from bench_apply import PARSE, apply
from harness import DATA, EPIBRIDGE, generated, process, python, row
from inputs import betas_csv, blocks, sheet_for


def epic_v2(samples):
    """937,000 suffixed ids, of which 5,000 are scattered replicates."""

    def write(path):
        table = pl.concat(blocks(samples))
        others = table.head(446_000).with_columns(pl.format("cg{}", 90_000_000 + pl.int_range(pl.len())).alias("cpg"))
        parts = [(table, "_TC21"), (others, "_BC21"), (table.gather_every(97).head(5000), "_TC22")]
        suffixed = pl.concat(part.with_columns(pl.col("cpg") + suffix) for part, suffix in parts)
        suffixed.sample(fraction=1, shuffle=True, seed=0).write_csv(path)

    return generated(f"epic-v2-937kx{samples}.csv", write)


def clock_slice(samples, probes):
    """``probes`` rows, Horvath's among them."""

    def write(path):
        wanted = pl.Series("cpg", epibridge.load_clock("Horvath").probes)
        with path.open("wb") as file:
            for number, frame in enumerate(blocks(samples, probes)):
                names = pl.Series(range(len(frame))).cast(pl.String).str.zfill(5)
                frame = frame.with_columns(cpg=f"cg{900 + number}" + names)
                if not number:
                    frame = frame.with_columns(cpg=pl.concat([wanted, frame["cpg"][len(wanted) :]]))
                frame.write_csv(file, include_header=not number)

    return generated(f"clock-slice-{probes}x{samples}.csv", write)


def every_job(label, path):
    peer, out = python(PARSE, path, repeats=2), DATA / "shape.csv"
    row(f"apply Horvath, {label}", apply(path, "Horvath", repeats=2), "polars parsing", peer, "")
    ours = process(*EPIBRIDGE, "sem", "detect", path, "-o", out, repeats=2)
    row(f"sem detect, {label}", ours, "polars parsing", peer, "")
    return peer


def small():
    every_job("100 samples, 27K", clock_slice(100, 27_578))


def many_samples():
    path = clock_slice(10_000, 20_000)
    peer = every_job("10,000 samples × 20,000", path)
    ours = process(
        *EPIBRIDGE, "train", "screen", path, "--samples", sheet_for(path), "-o", DATA / "shape.csv", repeats=2
    )
    row("train screen, 10,000 samples × 20,000", ours, "polars parsing", peer, "0.63×, 500 MB")


def epic():
    path = epic_v2(100)
    peer = every_job("100 samples, EPICv2", path)
    row("apply Zhang, 100 samples, EPICv2", apply(path, "Zhang", repeats=2), "polars parsing", peer, "")


def missing():
    path = betas_csv(200, missing=0.05)
    peer = every_job("200 samples, 5% missing", path)
    row("apply Zhang, 200 samples, 5% missing", apply(path, "Zhang", repeats=2), "polars parsing", peer, "")


JOBS = {"small": small, "many-samples": many_samples, "epic": epic, "missing": missing}

if __name__ == "__main__":
    harness.main(JOBS)
