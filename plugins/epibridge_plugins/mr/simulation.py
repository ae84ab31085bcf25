"""Simulated summary statistics with known causal CpGs, and the panel that their LD comes from."""

import os
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pandas as pd
import polars as pl
from scipy.special import ndtri

from epibridge import InputError
from epibridge.plugin import Floats, Ints, check_range, recorded, some, together, whole_file
from epibridge_plugins.mr.files.panel import MAGIC, pack_genotypes
from epibridge_plugins.mr.files.values import to_pandas

FILES = (
    *(f"{name}.tsv" for name in ("meqtl", "cpgs", "lifespan", "frailty", "eqtl", "age_effects", "truth")),
    *(f"panel.{extension}" for extension in ("bed", "bim", "fam")),
    *("trait1.sumstats", "trait2.sumstats", "scores.l2.ldscore", "scores.l2.M_5_50", "genes.bed", "known.txt"),
)
_COHORT_FILES = tuple(f"{cohort}_{part}.csv" for cohort in ("training", "test") for part in ("betas", "samples"))
_FOLLOW_UP_YEARS = 15
# With 504 people no frequency is exactly 0.42 or 0.58, where the strand rule depends on rounding.
_PEOPLE, _SNPS, _PATTERNS = 504, 40, 16
_N_MEQTL, _N_EQTL, _N_OUTCOME = 27_750, 30_000, 500_000
_SNP_SPACING, _LOCUS_SPACING, _LOCI_AT_ONCE = 500, 30_000, 4000
_ALLELES = np.array([("A", "G"), ("C", "T"), ("G", "A"), ("T", "C"), ("A", "C"), ("G", "T"), ("C", "G")])


@recorded("mr example")
def example(
    folder: str | os.PathLike[str],
    *,
    cpgs: int = 300,
    causal: float = 0.1,
    per_locus: int = 1,
    people: int = 0,
    seed: int = 0,
) -> pd.DataFrame:
    """Write the inputs of every ``mr`` command to ``folder``, and return the truth.

    Each locus has 40 SNPs in LD and ``per_locus`` CpGs. At a share ``causal`` of the loci, the first CpG changes
    lifespan by ``true_effect`` per SD, half of it through a transcript, and frailty the other way. At every fifth
    locus a SNP lies at the CpGs. The two ``.sumstats`` traits have heritabilities of 0.3 and a genetic correlation
    of 0.5. With ``people``, a training and a test cohort of that size have betas that follow the age effects, and
    deaths whose log hazard falls by ``true_effect`` for each SD of a CpG.
    """
    check_range("cpgs", cpgs, 1)
    check_range("per_locus", per_locus, 1)
    check_range("causal", causal, 0, 1)
    check_range("people", people, 0)
    folder, names = Path(folder), FILES + (_COHORT_FILES if people else ())
    if taken := [name for name in names if (folder / name).exists()]:
        raise InputError(f"{folder} already has {some(taken)}. Choose another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    random = np.random.default_rng(seed)
    loci = -(-cpgs // per_locus)
    with together(), ExitStack() as stack:
        files = {name: stack.enter_context(stack.enter_context(whole_file(folder / name)).open("wb")) for name in names}
        files["panel.bed"].write(MAGIC)
        files["panel.fam"].write("".join(f"P{n} P{n} 0 0 0 -9\n" for n in range(_PEOPLE)).encode())
        genome = _Genome(random, files, loci)
        starts = range(0, loci, _LOCI_AT_ONCE)
        truth = pl.concat(
            genome.write(np.arange(at, min(at + _LOCI_AT_ONCE, loci)), per_locus, cpgs, causal) for at in starts
        )
        _write_polygenic_traits(random, files)
        if people:
            _write_cohorts(random, files, truth, people)
    return to_pandas(truth.drop("b_age", "sd"))


class _Genome:
    """Loci that each repeat one of a few patterns of LD."""

    def __init__(self, random: np.random.Generator, files: Mapping[str, BinaryIO], loci: int) -> None:
        self.random, self.files = random, files
        (self.frailty_random,) = random.spawn(1)
        self.per_chromosome = max(75, -(-loci // 22))
        liability = random.standard_normal((_PATTERNS, _SNPS, 2, _PEOPLE))
        for snp in range(1, _SNPS):
            liability[:, snp] = 0.93 * liability[:, snp - 1] + np.sqrt(1 - 0.93**2) * liability[:, snp]
        copies = (liability < ndtri(random.uniform(0.12, 0.88, (_PATTERNS, _SNPS, 1, 1)))).sum(axis=2)
        self.packed = [pack_genotypes(pattern) for pattern in copies]
        self.frequency = copies.mean(axis=2) / 2
        self.ld = np.stack([np.corrcoef(pattern) for pattern in copies])
        self.root = np.linalg.cholesky(self.ld)

    def write(self, loci: Ints, per_locus: int, total: int, causal: float) -> pl.DataFrame:
        """Simulate and write ``loci``, and return the truth about their CpGs, with their age effects."""
        random, patterns = self.random, loci % _PATTERNS
        start = 1_000_000 + loci % self.per_chromosome * _LOCUS_SPACING
        chromosome = 1 + loci // self.per_chromosome
        alleles = _ALLELES[random.integers(len(_ALLELES), size=len(loci) * _SNPS)]
        snps = pl.DataFrame(
            {
                "snp": _ids("rs", (loci[:, None] * _SNPS + np.arange(_SNPS)).ravel()),
                "chr": np.repeat(chromosome, _SNPS),
                "pos": (start[:, None] + np.arange(_SNPS) * _SNP_SPACING).ravel(),
                "ea": alleles[:, 0],
                "oa": alleles[:, 1],
                "eaf": self.frequency[patterns].ravel().round(4),
            }
        )
        self.files["panel.bed"].write(b"".join(self.packed[pattern] for pattern in patterns))
        self._append("panel.bim", snps.select("chr", "snp", pl.lit(0), "pos", "ea", "oa"), header=False)

        numbers = np.arange(loci[0] * per_locus, min((loci[-1] + 1) * per_locus, total))
        locus, first = numbers // per_locus - loci[0], numbers % per_locus == 0
        methylation = self._effects(len(numbers))
        effect = (
            random.choice([-1, 1], len(loci))
            * random.uniform(0.04, 0.1, len(loci))
            * (random.random(len(loci)) < causal)
        )
        expression = 0.5 * methylation[first] + self._effects(len(loci)) * 0.3
        lifespan = effect[:, None] * (0.5 * methylation[first] + expression)
        names = _ids("cg9", numbers)
        rows = snps[(locus[:, None] * _SNPS + np.arange(_SNPS)).ravel()]
        meqtl = self._observed(rows, methylation, patterns[locus], _N_MEQTL)
        self._append(
            "meqtl.tsv", meqtl.insert_column(0, names.gather(np.repeat(np.arange(len(names)), _SNPS)).alias("cpg"))
        )
        self._append("lifespan.tsv", self._observed(snps, lifespan, patterns, _N_OUTCOME))
        frailty = -lifespan * self.frailty_random.uniform(0.3, 1, (len(loci), 1))
        self._append("frailty.tsv", self._observed(snps, frailty, patterns, _N_OUTCOME, self.frailty_random))
        spans = {"chr": chromosome, "start": start - 1, "end": start + 5000, "gene": _ids("GENE", loci)}
        self._append("genes.bed", pl.DataFrame(spans).with_columns(score=0, strand=pl.lit("+")), header=False)
        genes = np.repeat(np.flatnonzero(effect), _SNPS)
        eqtl = self._observed(snps, expression, patterns, _N_EQTL).filter(np.repeat(effect != 0, _SNPS))
        self._append(
            "eqtl.tsv", eqtl.with_columns(gene=_ids("GENE", loci[genes]), gene_chr="chr", gene_pos=start[genes])
        )

        middle = start + _SNPS * _SNP_SPACING // 2 - np.where(loci % 5, _SNP_SPACING // 2, 0)
        sites = pl.DataFrame({"cpg": names, "chr": chromosome[locus], "pos": middle[locus]})
        self._append("cpgs.tsv", sites)
        ages = {
            "b_age": random.normal(0, 5e-4, len(names)).round(7),
            "sd": random.uniform(0.02, 0.08, len(names)).round(4),
        }
        self._append("age_effects.tsv", pl.DataFrame({"cpg": names, **ages}))
        truth = sites.with_columns(true_effect=np.where(first, effect[locus], 0) + 0.0)
        self._append("truth.tsv", truth)
        self._append("known.txt", truth.filter(pl.col("true_effect") != 0).select("cpg"))
        return truth.with_columns(**ages)

    def _effects(self, traits: int) -> Floats:
        """Joint effects, per SD of genotype, of three SNPs for each trait."""
        effects = np.zeros((traits, _SNPS))
        sizes = self.random.choice([-1, 1], (traits, 3)) * self.random.uniform(0.1, 0.25, (traits, 3))
        np.put_along_axis(effects, self.random.integers(_SNPS, size=(traits, 3)), sizes, axis=1)
        return effects

    def _observed(
        self, snps: pl.DataFrame, joint: Floats, patterns: Ints, n: int, random: np.random.Generator | None = None
    ) -> pl.DataFrame:
        """``snps`` with the marginal estimates of a study of ``n`` people."""
        z = (random or self.random).standard_normal(joint.shape)
        for pattern in np.unique(patterns):
            own = patterns == pattern
            z[own] = z[own] @ self.root[pattern].T + np.sqrt(n) * joint[own] @ self.ld[pattern]
        frequency = self.frequency[patterns].ravel()
        se = 1 / np.sqrt(2 * frequency * (1 - frequency) * n)
        return snps.with_columns(beta=(z.ravel() * se).round(7), se=se.round(7), n=n)

    def _append(self, name: str, table: pl.DataFrame, header: bool = True) -> None:
        file = self.files[name]
        file.write(table.write_csv(separator="\t", include_header=header and not file.tell()).encode())


def _ids(prefix: str, numbers: Ints) -> pl.Series:
    return prefix + pl.Series(numbers + 1).cast(pl.String).str.zfill(7 if prefix == "cg9" else 0)


def _write_cohorts(
    random: np.random.Generator, files: Mapping[str, BinaryIO], truth: pl.DataFrame, people: int
) -> None:
    b_age, sd, effect = (truth[name].to_numpy()[:, None] for name in ("b_age", "sd", "true_effect"))
    means = random.uniform(0.3, 0.7, b_age.shape)
    for cohort in ("training", "test"):
        ages, ids = random.uniform(25, 85, people).round(1), _ids(f"{cohort}_", np.arange(people))
        drift = b_age * (ages - 55)
        left = np.sqrt(np.maximum(sd**2 - drift.var(axis=1, keepdims=True), 0.01**2))
        changes = drift + left * random.standard_normal(drift.shape)
        log_hazard = 0.08 * (ages - 55) - (effect * changes / sd).sum(axis=0)
        survival = random.exponential(30 * np.exp(-log_hazard))
        betas = pl.DataFrame((means + changes).clip(0.001, 0.999).round(4), ids.to_list(), orient="row")
        betas.insert_column(0, truth["cpg"]).write_csv(files[f"{cohort}_betas.csv"])
        followed = {"time": survival.clip(0.01, _FOLLOW_UP_YEARS).round(2), "event": 1 * (survival < _FOLLOW_UP_YEARS)}
        pl.DataFrame({"sample": ids, "age": ages, **followed}).write_csv(files[f"{cohort}_samples.csv"])


def _write_polygenic_traits(random: np.random.Generator, files: Mapping[str, BinaryIO]) -> None:
    snps, n = 20_000, 20_000
    scores = (1 + random.gamma(2, 10, snps)).round(2)
    genetic = random.multivariate_normal([0, 0], [[1, 0.5], [0.5, 1]], snps).T * np.sqrt(0.3 * n * scores / 1e5)
    table = pl.DataFrame(
        {"CHR": 1, "SNP": _ids("rs", np.arange(snps)), "BP": 1 + np.arange(snps) * 10_000, "L2": scores}
    )
    files["scores.l2.ldscore"].write(table.write_csv(separator="\t").encode())
    files["scores.l2.M_5_50"].write(b"100000\n")
    for number, z in enumerate(genetic + random.standard_normal((2, snps)), start=1):
        trait = table.select("SNP", A1=pl.lit("A"), A2=pl.lit("G"), Z=z.round(3), N=n)
        files[f"trait{number}.sumstats"].write(trait.write_csv(separator="\t").encode())
