"""``mr rg``: the genetic correlation of traits by LD score regression."""

import itertools
import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import polars as pl

from epibridge import InputError, UsageError
from epibridge.plugin import (
    Floats,
    Ints,
    check_range,
    detail,
    note,
    on_cluster,
    open_table,
    parallel_map,
    record_input,
    recorded,
)
from epibridge_plugins.mr.files.columns import need_columns
from epibridge_plugins.mr.files.panel import file_sets
from epibridge_plugins.mr.files.statistics import Statistics
from epibridge_plugins.mr.files.study import StudyLike, as_studies
from epibridge_plugins.mr.files.values import Lookup, numbers, parsed_blocks, without
from epibridge_plugins.mr.frames import to_pandas
from epibridge_plugins.mr.methods.ldsc import ld_score_regression
from epibridge_plugins.mr.snps.harmonisation import allele_relations

_FEW_SNPS = 200_000
_MOST_THREADS = 4
_REMEDIES = {
    "no_sample_size": "Give its sample size with --gwas-n.",
    "no_other_allele": "Name the column of the other allele with --gwas-columns oa=NAME.",
}


@recorded("mr rg")
def rg(
    gwas: Sequence[StudyLike],
    ld_scores: str | os.PathLike[str],
    *,
    weights: str | os.PathLike[str] | None = None,
    m: float | None = None,
    min_info: float = 0.9,
    min_maf: float = 0.05,
    two_step: float | None = None,
) -> pd.DataFrame:
    """The genetic correlation of each pair of two or more GWAS, as LDSC's ``--rg`` gives it, in a row each.

    ``ld_scores`` and ``weights`` (default: the same) are prefixes or folders of LDSC's ``.l2.ldscore.gz`` files.
    ``m`` replaces the SNP count in their ``.l2.M_5_50`` files. Heritabilities are on the observed scale.
    """
    check_range("m", m, 0, above=True)
    check_range("min_info", min_info, 0, 1)
    check_range("min_maf", min_maf, 0, 0.5, below=True)
    check_range("two_step", two_step, 0, above=True)
    if on_cluster():
        note("mr rg runs on this machine and does not use --scheduler.")
    studies = [Statistics(study, "gwas", z_only=True) for study in as_studies(gwas)]
    if len(studies) < 2:
        raise UsageError("A genetic correlation needs at least two GWAS.")
    scores, stems = _read_scores(ld_scores)
    snps = sum(map(_snp_count, stems)) if m is None else m
    if weights is None:
        scores = scores.with_columns(weight="score")
    else:
        scores = scores.join(_read_scores(weights)[0].select("snp", weight="score"), on="snp")
    scores = scores.sort("chr", "pos", "snp")
    scored = Lookup(scores.select("snp"), "snp")
    traits = [_read_trait(study, scored, len(scores), min_info, min_maf) for study in studies]
    # Data frames, and files from different folders, can share a name.
    labels = [study.label for study in studies]
    labels = [f"{label} {at + 1}" if labels.count(label) > 1 else label for at, label in enumerate(labels)]
    detail("dropped", {label: study.dropped for label, study in zip(labels, studies, strict=True)})
    score, weight = numbers(scores, "score"), numbers(scores, "weight")
    del scores, scored

    def correlate(pair: tuple[int, int]) -> dict[str, Any]:
        names, (rows, z1, n1, z2, n2) = [labels[at] for at in pair], _shared(traits[pair[0]], traits[pair[1]])
        if not len(rows):
            raise InputError(f"{names[0]}, {names[1]} and the LD scores share no usable SNP. They need the same ids.")
        found = ld_score_regression(z1, n1, z2, n2, score[rows], weight[rows], snps, two_step=two_step)
        headline = {name: found[name] for name in ("rg", "rg_se", "p")}
        return {"trait1": names[0], "trait2": names[1], "nsnps": len(z1)} | headline | found

    pairs = itertools.combinations(range(len(traits)), 2)
    table = pl.DataFrame(list(parallel_map(correlate, pairs, local=True, most=_MOST_THREADS)))
    if (fewest := min(table["nsnps"])) < _FEW_SNPS:
        note(f"Only {fewest:,} SNPs are shared and usable. LD score regression is unreliable below {_FEW_SNPS:,}.")
    if table["rg"].is_nan().any():
        note("rg is undefined where a heritability is not positive.")
    return to_pandas(table)


def _shared(first: pl.DataFrame, second: pl.DataFrame) -> tuple[Ints, Floats, Floats, Floats, Floats]:
    """The rows of the SNPs whose alleles match, then each trait's z and n, for the first's effect allele."""
    same, turned = (
        ((first["ea"] == second[ea]) & (first["oa"] == second[oa])).fill_null(False).to_numpy()
        for ea, oa in (("ea", "oa"), ("oa", "ea"))
    )
    signs = same.astype(np.int8) - turned
    others = np.flatnonzero((first["z"].is_not_null() & second["z"].is_not_null()).to_numpy() & (signs == 0))
    signs[others] = allele_relations(first["ea", "oa"][others], second["ea", "oa"][others])[:, 0]
    rows = np.flatnonzero(signs)
    z1, n1, z2, n2 = (numbers(trait, name)[rows] for trait in (first, second) for name in "zn")
    return rows, z1, n1, z2 * signs[rows], n2


def _read_trait(study: Statistics, scored: Lookup, snps: int, min_info: float, min_maf: float) -> pl.DataFrame:
    """``z``, ``n`` and the alleles for each of the ``snps`` that have LD scores; null for those that are not usable."""
    eaf, ea, oa = pl.col("eaf"), pl.col("ea"), pl.col("oa")
    faults = {
        "no_ld_score": pl.col("row").is_null(),
        "no_sample_size": pl.col("n").is_null(),
        "low_info": pl.col("info") < min_info,
        "rare": pl.min_horizontal(eaf, 1 - eaf) < min_maf,
        "no_other_allele": oa.is_null(),
        "ambiguous_strand": pl.any_horizontal((ea == one) & (oa == other) for one, other in ("AT", "TA", "CG", "GC")),
    }

    def sift(block: pl.DataFrame) -> tuple[pl.DataFrame, Counter[str]]:
        dropped: Counter[str] = Counter()
        alleles, z = pl.col("ea", "oa").cast(pl.Categorical), pl.col("beta") / pl.col("se")
        rows = block.select("n", "info", "eaf", alleles, z=z, row=scored.places(block["snp"]))
        return without(rows, faults, dropped).drop("info", "eaf"), dropped

    rows = study.sift(sift)
    places = rows["row"].to_numpy()
    rows = without(rows, {"repeated": pl.lit(pl.Series(np.bincount(places)[places] > 1))}, study.dropped)
    if rows.is_empty():
        remedies = "".join(f" {remedy}" for reason, remedy in _REMEDIES.items() if study.dropped[reason])
        remedies = remedies or " It needs the same ids."
        raise InputError(f"{study.name} has no usable SNP with an LD score ({study.losses()}).{remedies}")
    order = np.full(snps, np.nan)
    order[rows["row"].to_numpy()] = np.arange(len(rows))
    return rows.drop("row").select(pl.all().gather(pl.Series(order, nan_to_null=True).cast(pl.UInt32)))


def _read_scores(prefix: str | os.PathLike[str]) -> tuple[pl.DataFrame, list[str]]:
    text = os.fspath(prefix)
    extension = ".l2.ldscore" if text.endswith(".l2.ldscore") else ".l2.ldscore.gz"
    stems = file_sets(text.removesuffix(extension), extension)
    tables = (open_table(stem + extension) for stem in stems)
    names = {"snp": "snp", "chr": "chr", "pos": "bp", "score": "l2"}
    scores = pl.concat(block for table in tables for block in parsed_blocks(table, need_columns(table, **names)))
    scores = scores.drop_nulls().rechunk()
    # Sorting hashes shows that no id repeats, as is usual, far sooner than grouping the ids does.
    distinct = np.diff(np.sort(scores["snp"].hash().to_numpy())).all()
    return scores if distinct else scores.filter(pl.col("snp").is_unique()), stems


def _snp_count(stem: str) -> float:
    path = Path(f"{stem}.l2.M_5_50")
    try:
        return float(record_input(path).read_bytes())
    except ValueError:
        raise InputError(f"{path} must hold the number of SNPs behind the LD scores. Or give it with --m.") from None
