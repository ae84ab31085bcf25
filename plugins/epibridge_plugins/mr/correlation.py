"""``mr rg``: the genetic correlation of two traits by LD score regression."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from epibridge.errors import InputError, UsageError
from epibridge.record import detail, note, record_input, recorded
from epibridge_plugins.mr.files.blocks import open_table
from epibridge_plugins.mr.files.columns import need_column
from epibridge_plugins.mr.files.panel import file_sets
from epibridge_plugins.mr.files.statistics import SNP_COLUMNS, Statistics
from epibridge_plugins.mr.files.values import numbers, parse_chromosomes, parse_numbers, parse_positions, without
from epibridge_plugins.mr.frames import to_pandas
from epibridge_plugins.mr.harmonisation import Aligner
from epibridge_plugins.mr.methods.ldsc import ld_score_regression
from epibridge_plugins.mr.study import StudyLike

if TYPE_CHECKING:
    import pandas as pd

_FEW_SNPS = 200_000


@recorded("mr rg")
def rg(
    first: StudyLike,
    second: StudyLike,
    ld_scores: str | os.PathLike[str],
    *,
    weights: str | os.PathLike[str] | None = None,
    m: float | None = None,
    min_info: float = 0.9,
    min_maf: float = 0.05,
    two_step: float | None = None,
) -> pd.DataFrame:
    """The genetic correlation of two GWAS, as LDSC's ``--rg`` gives it, in one row.

    ``ld_scores`` and ``weights`` (default: the same) are prefixes or folders of LDSC's ``.l2.ldscore.gz`` files.
    ``m`` replaces the SNP count in their ``.l2.M_5_50`` files. Heritabilities are on the observed scale.
    """
    if not (0 <= min_info <= 1 and 0 <= min_maf < 0.5):
        raise UsageError("--min-info must lie between 0 and 1, and --min-maf between 0 and 0.5.")
    studies = Statistics(first, "first", z_only=True), Statistics(second, "second", z_only=True)
    scores, stems = _read_scores(ld_scores)
    m = sum(map(_snp_count, stems)) if m is None else m
    weight_scores = scores if weights is None else _read_scores(weights)[0]
    scores = scores.join(weight_scores.select("snp", weight="score"), on="snp")
    rows, others = (_read_trait(study, scores["snp"], min_info, min_maf) for study in studies)
    rows = rows.drop("chr", "pos").join(scores, on="snp").sort("chr", "pos", "snp")
    found = Aligner(rows).align(others.with_columns(pos=pl.lit(None, pl.Int64)))
    kept = found.usable
    detail("dropped", {study.role: study.dropped for study in studies} | {"not matched in second": int(np.sum(~kept))})
    arrays = (
        numbers(rows, "beta") / numbers(rows, "se"),
        numbers(rows, "n"),
        found.effect(others) / found.take(others, "se"),
        found.take(others, "n"),
        numbers(rows, "score"),
        numbers(rows, "weight"),
    )
    if not kept.any():
        raise InputError(f"{studies[0].name}, {studies[1].name} and the LD scores have no shared SNP ids.")
    z1, n1, z2, n2, score, weight = (array[kept] for array in arrays)
    result = ld_score_regression(z1, n1, z2, n2, score, weight, m, two_step=two_step)
    if len(z1) < _FEW_SNPS:
        note(f"Only {len(z1):,} SNPs are shared and usable. LD score regression is unreliable below {_FEW_SNPS:,}.")
    if np.isnan(result["rg"]):
        note("rg is undefined, because a heritability is not positive.")
    headline = {name: result.pop(name) for name in ("rg", "rg_se", "p")}
    names = {"trait1": studies[0].label, "trait2": studies[1].label, "nsnps": len(z1)}
    return to_pandas(pl.DataFrame([names | headline | result]))


def _read_trait(study: Statistics, scored: pl.Series, min_info: float, min_maf: float) -> pl.DataFrame:
    rows = study.collect(lambda block: block.select(*SNP_COLUMNS, "info"))
    if rows["n"].null_count() == len(rows):
        raise InputError(f"{study.name} has no sample sizes. Give one with --{study.role}-n.")
    eaf, alleles = pl.col("eaf"), pl.concat_str("ea", "oa")
    faults = {
        "no_ld_score": ~pl.col("snp").is_in(scored.implode()).fill_null(False),
        "no_sample_size": pl.col("n").is_null(),
        "low_info": pl.col("info") < min_info,
        "rare": pl.min_horizontal(eaf, 1 - eaf) < min_maf,
        "ambiguous_strand": alleles.is_in(["AT", "TA", "CG", "GC"]),
        "repeated": pl.col("snp").is_duplicated(),
    }
    return without(rows, faults, study.dropped)


def _read_scores(prefix: str | os.PathLike[str]) -> tuple[pl.DataFrame, list[str]]:
    text = os.fspath(prefix)
    extension = ".l2.ldscore" if text.endswith(".l2.ldscore") else ".l2.ldscore.gz"
    stems = file_sets(text.removesuffix(extension), extension)
    scores = pl.concat(_read_score_file(stem + extension) for stem in stems)
    return scores.drop_nulls().unique("snp", keep="none"), stems


def _read_score_file(path: str) -> pl.DataFrame:
    table = open_table(path, "")
    snp, chromosome, position, score = columns = [need_column(table, name) for name in ("snp", "chr", "bp", "l2")]
    return table.collect(
        columns,
        lambda block: pl.select(
            snp=block[snp],
            chr=parse_chromosomes(block[chromosome]),
            pos=parse_positions(block[position], table.name),
            score=parse_numbers(block[score], table.name),
        ),
    )


def _snp_count(stem: str) -> float:
    path = Path(f"{stem}.l2.M_5_50")
    try:
        return float(record_input(path).read_bytes())
    except ValueError:
        raise InputError(f"{path} must hold the number of SNPs behind the LD scores. Or give it with --m.") from None
