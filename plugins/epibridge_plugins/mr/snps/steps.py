"""The steps of a run that are useful alone: reading, harmonising, clumping and LD."""

import os
from collections.abc import Sequence
from typing import Literal

import numpy as np
import pandas as pd
import polars as pl

from epibridge import InputError
from epibridge.plugin import check_range, detail, recorded, some
from epibridge_plugins.mr.files.panel import Panel
from epibridge_plugins.mr.files.statistics import SNP_COLUMNS, Statistics
from epibridge_plugins.mr.files.values import numbers, to_pandas
from epibridge_plugins.mr.options import StudyLike
from epibridge_plugins.mr.snps.agreement import check_positions, check_stated_builds
from epibridge_plugins.mr.snps.harmonisation import Aligner, Alignment, Locus, Reason


@recorded("mr read")
def read_statistics(study: StudyLike) -> pd.DataFrame:
    """The usable rows of any supported file: ``trait`` (of a QTL file), ``snp``, ``chr``, ``pos``, ``ea``, ``oa``,
    ``eaf``, ``beta``, ``se`` and ``n``.
    """
    statistics = Statistics(study, "exposure")
    rows = statistics.collect().select("trait", *SNP_COLUMNS)
    detail("dropped", statistics.dropped)
    return to_pandas(rows)


@recorded("mr harmonise")
def harmonise(exposure: StudyLike, outcome: StudyLike) -> pd.DataFrame:
    """The exposure's rows, with the outcome's ``by``, ``sy``, ``eaf_y`` and ``n_y`` for the same effect allele.

    ``status`` is usable, or the reason why those columns are empty. The rules are TwoSampleMR's action 2.
    """
    studies = Statistics(exposure, "exposure"), Statistics(outcome, "outcome")
    check_stated_builds(studies)
    rows, others = (study.collect() for study in studies)
    check_positions(rows, others, studies[0].name, studies[1].name)
    found = Aligner(rows).align(others)
    aligned = {
        "by": found.effect(others),
        "sy": found.take(others, "se"),
        "eaf_y": found.frequency(others),
        "n_y": found.take(others, "n"),
    }
    table = rows.select("trait", *SNP_COLUMNS).rename({"beta": "bx", "se": "sx"})
    known = {name: np.where(found.usable, values, np.nan) for name, values in aligned.items()}
    return to_pandas(table.with_columns(**known, status=_statuses(found)))


@recorded("mr clump")
def clump(study: StudyLike, ld: str | os.PathLike[str], *, r2: float = 0.3) -> pd.DataFrame:
    """The rows of one region in genome order, each with the ``index_snp`` of its clump, as from PLINK's ``--clump``.

    SNPs are ranked by |z|, and every pair of one trait and chromosome is compared. ``status`` is usable, or the
    reason why the panel gives the SNP no clump.
    """
    check_range("r2", r2, 0, 1, above=True)
    statistics, panel = Statistics(study, "exposure", sign="unused"), Panel(ld)
    rows = statistics.collect(panel.place).sort("trait", "chr", "pos", "snp")
    check_positions(rows, panel.variants, statistics.name, panel.name)
    groups = rows.select(pl.struct("trait", "chr").rle_id()).to_series().to_numpy().astype(np.int64)
    locus = Locus(rows, panel.variants, panel.beds, groups)
    # r² has no sign, so an unknown strand does no harm here.
    members, leaders = locus.clumps(locus.panel.same_snp, numbers(rows, "beta") / numbers(rows, "se"), r2)
    index = rows["snp"].clear(len(rows)).scatter(members, rows["snp"].gather(leaders))
    status = _statuses(locus.panel).replace(Reason.ambiguous_strand.name, Reason.usable.name)
    return to_pandas(rows.select("trait", *SNP_COLUMNS).with_columns(index_snp=index, status=status))


@recorded("mr ld")
def ld_matrix(
    ld: str | os.PathLike[str],
    snps: Sequence[str],
    alleles: Sequence[str],
    *,
    missing: Literal["mean", "pairwise"] = "mean",
) -> pd.DataFrame:
    """The signed correlations between the ``alleles`` of ``snps`` in a panel, on the panel's strand.

    Missing genotypes take the SNP's mean; ``pairwise`` gives PLINK's ``--r``.
    """
    panel = Panel(ld)
    if len(snps) != len(alleles):
        raise InputError("Give one allele for each SNP.")
    asked = pl.DataFrame({"snp": list(snps), "allele": [allele.upper() for allele in alleles]})
    rows = asked.with_row_index().join(panel.variants, on="snp", maintain_order="left")
    rows = rows.filter((pl.col("allele") == pl.col("ea")) | (pl.col("allele") == pl.col("oa")))
    rows = rows.filter(pl.col("index").is_unique()).with_columns(eaf=pl.lit(None, pl.Float64))
    locus = Locus(rows, panel.variants, panel.beds, missing=missing)
    if lacking := set(snps) - set(rows["snp"].filter(locus.panel.same_snp)):
        raise InputError(f"{panel.name} has no single varying SNP with that allele for {some(sorted(lacking))}.")
    signs = np.where(rows["allele"] == rows["ea"], 1, -1)
    matrix = locus.ld(np.arange(len(rows))[None])[0] * np.outer(signs, signs)
    return pd.DataFrame(matrix, index=list(snps), columns=list(snps))


def _statuses(found: Alignment) -> pl.Series:
    return pl.Series([reason.name for reason in Reason]).gather(found.reason)
