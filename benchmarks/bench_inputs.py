"""Matrices with samples in rows, gzipped, narrow or in many files, and ``convert``. Whole processes.

EPIBRIDGE_BENCHMARK_SAMPLES sets the number of samples; the default of 200 makes files of 1 GB.
"""

import os
import shutil

import numpy as np
import orjson
import pandas as pd
import polars as pl
from xopen import xopen

import epibridge
import harness
from bench_apply import FEW_PROBES, OURS, PARSE, apply, scan
from harness import DATA, EPIBRIDGE, Cost, generated, process, python, row
from inputs import betas_csv, blocks

SAMPLES = int(os.environ.get("EPIBRIDGE_BENCHMARK_SAMPLES", 200))
SELECT = """
import sys, polars as pl
wanted = open(sys.argv[2]).read().split()
pl.scan_csv(sys.argv[1], infer_schema_length=1).select(wanted).collect()
"""
UNZIP = """
import sys
from isal import igzip
with igzip.open(sys.argv[1]) as file:
    while file.read(1 << 20):
        pass
"""


def samples_in_rows():
    """The matrix of `betas_csv`, turned."""

    def write(path):
        table = pl.concat(blocks(SAMPLES))
        with path.open("wb") as file:
            file.write(",".join(["sample", *table["cpg"]]).encode() + b"\n")
            for column in table.drop("cpg"):
                values = orjson.dumps(column.to_numpy(), option=orjson.OPT_SERIALIZE_NUMPY)[1:-1]
                file.write(b"%s,%s\n" % (column.name.encode(), values))

    return generated(f"turned-450kx{SAMPLES}.csv", write)


def gzipped(plain):
    def write(path):
        with plain.open("rb") as source, xopen(path, "wb", compresslevel=1) as file:
            shutil.copyfileobj(source, file, 1 << 22)

    return generated(f"{plain.name}.gz", write)


def scored(path, clocks, repeats=2):
    """The cost of ``apply`` and its scores."""
    return apply(path, clocks, repeats=repeats), pd.read_csv(OURS, index_col="sample")


def detected(path, repeats=2):
    return process(*EPIBRIDGE, "sem", "detect", path, "-o", OURS, repeats=repeats), pd.read_csv(OURS)


def turned():
    path = samples_in_rows()
    ours, scores = scored(path, FEW_PROBES)
    pd.testing.assert_frame_equal(scores, scored(betas_csv(SAMPLES), FEW_PROBES, 1)[1], atol=1e-9, rtol=0)
    wanted = DATA / "wanted.txt"
    wanted.write_text("\n".join(set(epibridge.clock_probes(FEW_PROBES.split(","))["probe"])))
    peer = python(SELECT, path, wanted, repeats=2)
    row(f"apply ten clocks, {SAMPLES} samples in rows", ours, "polars scan of the columns", peer, "1.5×, 250 MB")


def turned_sem():
    ours, counts = detected(samples_in_rows())
    pd.testing.assert_frame_equal(counts, detected(betas_csv(SAMPLES), 1)[1])
    peer = python(PARSE, betas_csv(SAMPLES), repeats=2)
    row(f"sem detect, {SAMPLES} samples in rows", ours, "polars parsing probes in rows", peer, "0.4×, 500 MB")


def from_gzip(label, plain, job):
    path = gzipped(plain)
    (ours, result), (uncompressed, expected) = job(path), job(plain)
    pd.testing.assert_frame_equal(result, expected, atol=1e-9, rtol=0)
    unzip = python(UNZIP, path, repeats=2)
    name = "decompressing alone" if unzip.seconds > uncompressed.seconds else "the plain file"
    row(f"{label}, {SAMPLES} samples, gzip", ours, name, Cost(max(unzip.seconds, uncompressed.seconds)), "0.59×")


def gzip():
    from_gzip("apply ten clocks", betas_csv(SAMPLES), lambda path: scored(path, FEW_PROBES))
    from_gzip("sem detect", betas_csv(SAMPLES), detected)


def turned_gzip():
    from_gzip("apply ten clocks, samples in rows", samples_in_rows(), lambda path: scored(path, FEW_PROBES))


def narrow():
    path = betas_csv(1)
    row("apply Horvath, 1 sample", apply(path, "Horvath"), "polars lazy scan", scan(path, "Horvath"), "")
    row("apply Zhang, 1 sample", apply(path, "Zhang"), "polars parsing", python(PARSE, path), "")


def folder():
    def write(path):
        path.mkdir()
        table = pl.concat(blocks(20))
        for sample in table.columns[1:]:
            table.select("cpg", sample).write_csv(path / f"{sample}.txt", separator="\t", include_header=False)

    ours, scores = scored(generated("one-sample-files", write), "Horvath")
    expected = scored(betas_csv(20), "Horvath", 1)[1]
    np.testing.assert_allclose(scores.loc[expected.index], expected, atol=1e-9)
    row("apply Horvath, a folder of 20 one-sample files", ours, "", None, "")


def convert():
    path, ours, theirs = betas_csv(SAMPLES), DATA / "converted.parquet", DATA / "sunk.parquet"
    cost = process(*EPIBRIDGE, "convert", path, "-o", ours, repeats=1)
    peer = python(
        "import sys, polars as pl; pl.scan_csv(sys.argv[1]).sink_parquet(sys.argv[2])", path, theirs, repeats=1
    )
    last = f"S{SAMPLES - 1}"
    assert pl.read_parquet(ours, columns=[last]).equals(pl.read_parquet(theirs, columns=[last]))
    ours.unlink()
    theirs.unlink()
    row(f"convert to parquet, {SAMPLES} samples", cost, "polars sink_parquet", peer, "")


JOBS = {
    "turned": turned,
    "turned-sem": turned_sem,
    "gzip": gzip,
    "turned-gzip": turned_gzip,
    "narrow": narrow,
    "folder": folder,
    "convert": convert,
}

if __name__ == "__main__":
    harness.main(JOBS)
