"""Mendelian randomization against the R packages and PLINK."""

import shutil
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

import harness
from epibridge.rbridge.session import RSessions
from epibridge_plugins import mr
from epibridge_plugins.mr.checks import simulated_instruments, simulated_region
from epibridge_r import script
from harness import EPIBRIDGE, Cost, call, generated, process, row

PEER = Path(__file__).with_suffix(".R")


def study(cpgs):
    """40 meQTLs for each CpG, with five CpGs to a locus."""
    return generated(f"mr-{cpgs}", lambda folder: mr.example(folder, cpgs=cpgs, per_locus=5, causal=0.005))


def timed_run(folder, *flags, repeats):
    inputs = {"meqtl": "meqtl.tsv", "cpgs": "cpgs.tsv", "outcome": "lifespan.tsv", "ld": "panel"}
    arguments = [part for flag, name in inputs.items() for part in (f"--{flag}", folder / name)]
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch, "results.csv")
        cost = process(*EPIBRIDGE, "mr", "run", *arguments, *flags, "-o", output, repeats=repeats)
        return cost, pl.read_csv(output, infer_schema_length=None, columns=["cpg", "status", "b", "p_fdr"])


def estimators():
    cpgs, sample = 10_000, 300
    data = simulated_instruments(cpgs, 10)
    part = {name: values[:sample] for name, values in data.items()}
    with RSessions() as sessions:
        if not (session := sessions.find("MendelianRandomization")):
            return print("gIVW and gEgger: skipped, no R has MendelianRandomization")
        theirs = session.call(script("mr"), "estimates", **part, median=False)
        peer = call(lambda: session.call(script("mr"), "estimates", **part, median=False))
    ours = mr.estimate(**data)
    for name, values in theirs.items():
        np.testing.assert_allclose(ours[name][:sample], values, rtol=1e-8)
    job = f"gIVW and gEgger, {cpgs:,} CpGs with 10 SNPs (peer timed on {sample})"
    row(job, call(lambda: mr.estimate(**data)), "MendelianRandomization", Cost(peer.seconds * cpgs / sample), "100×")


def colocalisation():
    data, calls = simulated_region(2000), 50
    del data["maf"]
    with RSessions() as sessions:
        if not (session := sessions.find("coloc")):
            return print("Colocalisation: skipped, no R has coloc")
        theirs = session.call(PEER, "colocalise", **data, calls=calls)
    ours = mr.coloc_abf(**data, prior_sd=(0.15, 0.2))
    np.testing.assert_allclose([ours[f"PP.H{number}"] for number in range(5)], theirs["posteriors"], atol=1e-9)
    cost = call(lambda: [mr.coloc_abf(**data, prior_sd=(0.15, 0.2)) for _ in range(calls)])
    row("Colocalisation, 2,000 SNPs", Cost(cost.seconds / calls), "coloc", Cost(theirs["seconds"][0]), "20×")


def pipeline():
    cpgs, sample = 10_000, 40
    folder, plink = study(cpgs), shutil.which("plink1.9") or shutil.which("plink")
    cost, results = timed_run(folder, "--instrument-p", 1e-5, repeats=2)
    chosen = results.sample(sample, seed=0)
    with RSessions() as sessions:
        if not (plink and (session := sessions.find("MendelianRandomization"))):
            return print("mr run: skipped, the peer needs PLINK 1.9 and MendelianRandomization")
        theirs = session.call(PEER, "loop", folder=folder, sample=chosen["cpg"].to_list(), plink=plink, p=1e-5)
    # PLINK prints correlations to six digits.
    np.testing.assert_allclose(chosen["b"], theirs["b"], atol=1e-6)
    peer = Cost(theirs["reading"][0] + theirs["looping"][0] * cpgs / sample)
    row(f"`mr run`, {cpgs:,} CpGs (peer timed on {sample})", cost, "R and PLINK loop", peer, "20×")


def epigenome():
    folder = study(420_000)
    cost, results = timed_run(folder, "--coloc", "--outcome-type", "quant", repeats=1)
    both = results.join(pl.read_csv(folder / "truth.tsv", separator="\t", infer_schema_length=None), on="cpg")
    causal = both.filter(pl.col("true_effect") != 0)
    assert len(both) == 420_000 and np.corrcoef(causal["b"], causal["true_effect"])[0, 1] > 0.9
    row("`mr run --coloc`, 420,000 CpGs with 40 meQTLs each", cost, None, None, "under 8 GB")


JOBS = {"estimators": estimators, "colocalisation": colocalisation, "pipeline": pipeline, "epigenome": epigenome}

if __name__ == "__main__":
    harness.main(JOBS)
