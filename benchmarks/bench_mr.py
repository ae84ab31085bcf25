"""Mendelian randomization against the R packages and PLINK."""

import shutil
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from xopen import xopen

import harness
from epibridge.io.write.tables import to_polars
from epibridge.rbridge.session import RSessions
from epibridge_plugins import mr
from epibridge_plugins.mr.checks import simulated_instruments, simulated_region
from epibridge_r import script
from harness import EPIBRIDGE, Cost, call, generated, process, python, row

PEER = Path(__file__).with_suffix(".R")
# The floor: polars parses each file, and does nothing with it.
READ = """
import sys, polars as pl
for path in sys.argv[1:]:
    pl.read_csv(path, separator="," if ".csv" in path else "\\t", comment_prefix="##", infer_schema_length=5000)
"""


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
    ours = mr.estimate(**data, preset="paper")
    for name, values in theirs.items():
        np.testing.assert_allclose(ours[name][:sample], values, rtol=1e-8)
    job = f"gIVW and gEgger, {cpgs:,} CpGs with 10 SNPs (peer timed on {sample})"
    row(
        job,
        call(lambda: mr.estimate(**data, preset="paper")),
        "MendelianRandomization",
        Cost(peer.seconds * cpgs / sample),
        "100×",
    )


def colocalisation():
    data, calls = simulated_region(2000), 200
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
    cost, results = timed_run(folder, "--preset", "paper", "--instrument-p", 1e-5, repeats=2)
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


def tsv(path):
    return pl.read_csv(path, separator="\t", infer_schema_length=5000)


def write_gzip(table, path, comments=""):
    with xopen(path, "wb", compresslevel=1, threads=0) as file:
        file.write((comments + table.write_csv(separator="\t")).encode())


def against_reading(job, arguments, *files):
    """Time an mr command beside polars parsing its files, and return its table."""
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch, "out.csv")
        report = ["--report", Path(scratch, "report.html")] * ("--report" in job)
        cost = process(*EPIBRIDGE, "mr", *arguments, *report, "-o", output, repeats=1)
        row(job, cost, "polars parsing", python(READ, *files, repeats=1), "")
        return pl.read_csv(output, infer_schema_length=None)


def write_genome(folder, snps):
    """A study of ``snps`` SNPs with its outcome as GWAS-VCF, and about 20 genes beside each of 100 causal CpGs."""
    mr.example(folder, cpgs=snps // 40, causal=0.3)
    gwas = tsv(folder / "lifespan.tsv")
    fixed = {"#CHROM": "chr", "POS": "pos", "ID": "snp", "REF": "oa", "ALT": "ea"}
    words = {"QUAL": ".", "FILTER": "PASS", "INFO": ".", "FORMAT": "ES:SE:AF:SS:ID"}
    values = pl.concat_str("beta", "se", "eaf", "n", "snp", separator=":")
    vcf = gwas.select(**fixed, **{name: pl.lit(word) for name, word in words.items()}, lifespan=values)
    write_gzip(vcf, folder / "lifespan.vcf.gz", "##fileformat=VCFv4.2\n")
    hits = tsv(folder / "truth.tsv").filter(pl.col("true_effect") != 0).head(100)
    hits.write_csv(folder / "hits.tsv", separator="\t")
    random, genes = np.random.default_rng(0), [tsv(folder / "eqtl.tsv")]
    for site in range(10**6, hits["pos"].max(), 10**5):
        cis = gwas.filter((pl.col("pos") - site).abs() < 10**6, chr=1)
        noise = (cis["se"] * random.standard_normal(len(cis))).round(7)
        genes.append(cis.with_columns(beta=noise, gene=pl.lit(f"NULL{site}"), gene_chr=1, gene_pos=site))
    pl.concat(genes, how="vertical_relaxed").write_csv(folder / "genes.tsv", separator="\t")


def follow_up(snps=2_000_000):
    folder = generated(f"mr-genome-{snps}", lambda folder: write_genome(folder, snps))
    meqtl, outcome, eqtl, hits = (folder / name for name in ("meqtl.tsv", "lifespan.vcf.gz", "genes.tsv", "hits.tsv"))
    files, panel, cpg = (meqtl, outcome, folder / "panel.bim"), ("--ld", folder / "panel"), tsv(hits)["cpg"][0]
    size = f"{snps:,} SNPs in the meQTLs, the panel and a gzip GWAS-VCF"
    arguments = ["coloc", meqtl, outcome, "--exposure-trait", cpg, "--outcome-type", "quant", *panel]
    assert against_reading(f"`mr coloc --ld`, {size}", arguments, *files)["nsnps"][0] == 40
    arguments = ["mediate", "--meqtl", meqtl, "--cpgs", hits, "--eqtl", eqtl, "--outcome", outcome, *panel]
    found = against_reading(f"`mr mediate`, 100 CpGs with 20 genes each, {size}", arguments, *files, eqtl)
    assert abs(found["mediated"].median() - 0.5) < 0.15


def write_traits(folder, traits, snps=1_200_000, n=100_000):
    """LD scores by chromosome, and traits with a heritability of 0.3 and genetic correlations of 0.5."""
    folder.mkdir()
    random, number = np.random.default_rng(0), np.arange(snps)
    scores = pl.DataFrame({"CHR": 1 + number * 22 // snps, "SNP": random.permutation(snps), "BP": 1 + number * 50})
    scores = scores.with_columns(SNP=pl.format("rs{}", "SNP"), L2=(1 + random.gamma(2, 10, snps)).round(3))
    for (chromosome,), part in scores.partition_by("CHR", as_dict=True).items():
        write_gzip(part, folder / f"{chromosome}.l2.ldscore.gz")
        (folder / f"{chromosome}.l2.M_5_50").write_text(f"{len(part)}\n")
    spread, common = np.sqrt(0.15 * n * scores["L2"].to_numpy() / snps), random.standard_normal(snps)
    for trait in range(traits):
        z = spread * (common + random.standard_normal(snps)) + random.standard_normal(snps)
        write_gzip(scores.select("SNP", A1=pl.lit("A"), A2=pl.lit("G"), Z=z.round(3), N=n), folder / f"t{trait}.gz")


def correlation(traits=6):
    folder = generated(f"mr-traits-{traits}", lambda folder: write_traits(folder, traits))
    files = sorted(folder.glob("t*.gz"))
    job = f"`mr rg`, every pair of {traits} traits, 1.2 million SNPs"
    found = against_reading(job, ["rg", *files, "--ld-scores", folder], *files, *folder.glob("*.ldscore.gz"))
    assert len(found) == traits * (traits - 1) // 2 and ((found["rg"] - 0.5).abs() < 5 * found["rg_se"]).all()


def write_results(folder, cpgs, outcomes):
    """The results of a small run, repeated under new names."""
    mr.example(folder, cpgs=1000)
    inputs = (folder / name for name in ("meqtl.tsv", "cpgs.tsv", "lifespan.tsv", "panel"))
    results, ages = to_polars(mr.run(*inputs).results), tsv(folder / "age_effects.tsv")
    names = pl.format("cg{}", pl.int_range(cpgs))
    results, ages = (table[np.arange(cpgs) % 1000].with_columns(cpg=names) for table in (results, ages))
    pl.concat(results.with_columns(outcome=pl.lit(f"t{n}")) for n in range(outcomes)).write_csv(folder / "results.csv")
    ages.write_csv(folder / "ages.csv")


def classification(cpgs=420_000, outcomes=3):
    folder = generated(f"mr-results-{cpgs}x{outcomes}", lambda folder: write_results(folder, cpgs, outcomes))
    files = folder / "results.csv", folder / "ages.csv"
    arguments = ["classify", files[0], "--age-effects", files[1], "--higher-is", "healthier", "--outcome", "t1"]
    found = against_reading(f"`mr classify --report`, {cpgs:,} CpGs × {outcomes} outcomes", arguments, *files)
    assert len(found) == cpgs


JOBS = {
    job.__name__: job
    for job in (estimators, colocalisation, pipeline, epigenome, follow_up, correlation, classification)
}

if __name__ == "__main__":
    harness.main(JOBS)
