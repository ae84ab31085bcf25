"""Binary containers and large tables, beside the libraries that only read them."""

import subprocess
import tempfile
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from numpy.testing import assert_allclose

import epibridge
import harness
from epibridge.io.tables.read import read_table
from epibridge.rbridge.installs import find_installs
from harness import EPIBRIDGE, generated, row
from inputs import blocks

CLOCKS = "Horvath,Hannum,PhenoAge"
RDS_SAMPLES = 100


def _parquet(samples):
    return generated(f"betas-450kx{samples}.parquet", lambda path: pl.concat(blocks(samples)).write_parquet(path))


def _rds(compress):
    def write(path):
        frame = pl.read_parquet(_parquet(RDS_SAMPLES))
        with tempfile.TemporaryDirectory() as folder:
            frame.drop("cpg").to_numpy().T.tofile(f"{folder}/values")
            Path(folder, "ids").write_text("\n".join(frame["cpg"]) + "\n")
            subprocess.run([*_rscript(_WRITE_RDS), folder, str(RDS_SAMPLES), path, str(int(compress))], check=True)

    return generated(f"betas-450kx{RDS_SAMPLES}{'' if compress else '-plain'}.rds", write)


# gzip level 1 keeps the writing short; readers take about as long at any level.
_WRITE_RDS = """a <- commandArgs(TRUE); ids <- readLines(file.path(a[1], 'ids')); n <- as.integer(a[2])
m <- readBin(file.path(a[1], 'values'), 'double', n * length(ids)); dim(m) <- c(length(ids), n)
dimnames(m) <- list(ids, paste0('S', seq_len(n) - 1))
out <- if (a[4] == '1') gzfile(a[3], 'wb', compression = 1) else file(a[3], 'wb'); saveRDS(m, out); close(out)"""


def _rscript(code):
    return [find_installs()[0].home / "bin" / "Rscript", "-e", code.replace("\n", "; ")]


def _check_scores(path):
    """The scores in ``path`` against Hannum's weighted sum, taken directly from the parquet file."""
    clock = epibridge.load_clock("Hannum")
    scores = pl.read_csv(path)["Hannum"]
    rows = pl.scan_parquet(_parquet(len(scores))).filter(pl.col("cpg").is_in(list(clock.probes))).collect()
    weights = np.array([clock.coefficients[probe] for probe in rows["cpg"]])
    assert_allclose(scores, clock.intercept + weights @ rows.drop("cpg").to_numpy(), atol=1e-9)


def _scored(path, clocks=CLOCKS):
    with tempfile.TemporaryDirectory() as folder:
        cost = harness.process(*EPIBRIDGE, "apply", path, "--clock", clocks, "-o", f"{folder}/s.csv")
        _check_scores(f"{folder}/s.csv")
    return cost


def parquet(samples):
    path, size = _parquet(samples), f"450K × {samples}"
    peer = harness.python("import sys, polars; polars.read_parquet(sys.argv[1])", path)
    row(f"apply, parquet, {size}", _scored(path), "polars, only reading", peer, "1×")
    row(f"apply with Zhang, parquet, {size}", _scored(path, "Hannum,Zhang"), "polars, only reading", peer, "1×")


def _shaped(name, frame):
    """``frame`` as the parquet, feather or h5ad file ``name``, with samples in rows if that starts with "rows"."""

    def write(path):
        stored = frame()
        if name.endswith("h5ad"):
            import anndata

            axes = (pd.DataFrame(index=pd.Index(names, object)) for names in (stored.columns[1:], list(stored["cpg"])))
            return anndata.AnnData(stored.drop("cpg").to_numpy().T, *axes).write_h5ad(path)
        if name.startswith("rows"):
            samples = pl.Series("sample", stored.columns[1:])
            stored = pl.DataFrame(stored.drop("cpg").to_numpy(), list(stored["cpg"]), orient="col")
            stored.insert_column(0, samples)
        return stored.write_parquet(path) if name.endswith("parquet") else stored.write_ipc(path)

    return generated(name, write)


def wide():
    """10,000 samples in each container, and ``convert`` to parquet and back to text."""
    frame, size = cache(lambda: pl.concat(blocks(10_000, 4000))), "4,000 probes × 10,000 samples"
    names = {"parquet": "wide.parquet", "feather": "wide.arrow", "parquet, samples in rows": "rows-wide.parquet"}
    names |= {"h5ad": "rows-wide.h5ad"} if find_spec("anndata") else {}
    paths = {label: _shaped(name, frame) for label, name in names.items()}
    with tempfile.TemporaryDirectory() as folder:
        paths["converted parquet"] = Path(folder, "converted.parquet")
        for output in (paths["converted parquet"], Path(folder, "converted.csv")):
            cost = harness.process(*EPIBRIDGE, "convert", paths["parquet"], "-o", output, repeats=1)
            row(f"convert parquet to {output.suffix[1:]}, {size}", cost, "", None, "500 MB" * (output.suffix == ".csv"))
        loads = set()
        for label, path in paths.items():
            cost = harness.process(*EPIBRIDGE, "sem", "detect", path, "-o", f"{folder}/sem.csv", repeats=1)
            loads.add(Path(folder, "sem.csv").read_text())
            row(f"sem detect, {label}, {size}", cost, "", None, "500 MB")
    assert len(loads) == 1


def writing():
    """A result of 14 columns in each format, in this process."""
    table = pd.read_csv(_large_table())
    with tempfile.TemporaryDirectory() as folder:
        for extension, rows in {"csv": 420_000, "parquet": 420_000, "rds": 420_000, "xlsx": 42_000}.items():
            cost = harness.call(partial(epibridge.write_table, table[:rows], f"{folder}/t.{extension}"), 1)
            row(f"Writing {rows:,} rows as {extension}", cost, "", None, "")


def rds():
    if not find_installs():
        return print("The rds job was skipped: it needs R.")
    for compress in (True, False):
        path = _rds(compress)
        peer = harness.process(*_rscript("x <- readRDS(commandArgs(TRUE))"), path)
        row(
            f"apply, {'' if compress else 'uncompressed '}rds, 450K × {RDS_SAMPLES}",
            _scored(path),
            "readRDS only",
            peer,
            "0.67×",
        )


def _large_table():
    def write(path):
        random = np.random.default_rng(0)
        numbers = {f"x{n}": random.normal(size=420_000) for n in range(12)}
        pl.DataFrame({"cpg": [f"cg{n:08}" for n in range(420_000)], "status": "ok"} | numbers).write_csv(path)

    return generated("table-420kx14.csv", write)


def large_table():
    path = _large_table()

    def ours():
        table = read_table(path)
        return table.text("cpg"), table.numbers("x0"), table.numbers("x1")

    def peer():
        return pd.read_csv(path, float_precision="round_trip")

    assert np.array_equal(ours()[1], peer()["x0"])
    row("A table of 420,000 rows", harness.call(ours), "pandas", harness.call(peer), "")


JOBS = {"parquet": partial(parquet, 400), "small-parquet": partial(parquet, 100)}
JOBS |= {job.__name__: job for job in (wide, writing, rds, large_table)}

if __name__ == "__main__":
    harness.main(JOBS)
