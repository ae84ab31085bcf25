"""``mr rg``: genetic correlation by LD score regression (Bulik-Sullivan et al.), with LDSC's numbers."""

import itertools
import os
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
from numpy.typing import ArrayLike

from epibridge import InputError, UsageError
from epibridge.plugin import (
    Bools,
    Floats,
    Ints,
    check_range,
    detail,
    kernel,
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
from epibridge_plugins.mr.files.values import Lookup, numbers, parsed_blocks, to_pandas, without
from epibridge_plugins.mr.methods.basics import effects, p_value
from epibridge_plugins.mr.options import StudyLike, as_studies
from epibridge_plugins.mr.snps.harmonisation import allele_relations

_FEW_SNPS = 200_000
_MOST_THREADS = 4
_REMEDIES = {
    "no_sample_size": "Give its sample size with --gwas-n.",
    "no_other_allele": "Name the column of the other allele with --gwas-columns oa=NAME.",
}
BLOCKS = 200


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


@dataclass(frozen=True)
class _Line:
    """``estimate`` is (slope, intercept); ``left_out`` (blocks, 2) is the same without each block."""

    estimate: Floats
    left_out: Floats


def ld_score_regression(
    z1: ArrayLike,
    n1: ArrayLike,
    z2: ArrayLike,
    n2: ArrayLike,
    scores: ArrayLike,
    weight_scores: ArrayLike,
    m: float,
    *,
    two_step: float | None = None,
) -> dict[str, float]:
    """Both heritabilities, the genetic covariance and ``rg``, with block-jackknife SEs and the intercepts.

    Arrays have shape (SNPs,), in genome order, with z-scores for the same allele. ``m`` is the number of SNPs
    behind the LD scores. ``two_step`` first fits the intercepts on SNPs with z² below it. ``rg`` is NaN unless
    both heritabilities are positive.
    """
    given = effects(z1=z1, n1=n1, z2=z2, n2=n2, ld=scores, weight_ld=weight_scores)
    z1, n1, z2, n2, ld, weight_ld = (np.require(array, requirements=["C", "W"]) for array in given)
    if not m > 0:
        raise InputError("The number of SNPs behind the LD scores must be positive.")
    cutoff = np.inf if two_step is None else two_step
    small1, small2 = z1**2 < cutoff, z2**2 < cutoff
    if z1.ndim != 1 or np.count_nonzero(small1 & small2) < 2 * BLOCKS or np.ptp(ld) == 0:
        raise InputError(f"LD score regression needs at least {2 * BLOCKS} usable SNPs, with differing LD scores.")

    def fit(y: Floats, n: Floats, small: Bools, traits: Floats | None = None) -> _Line:
        """The regression of z², or with the estimates (2, 2) of both ``traits`` that of the product of their z."""
        null, least = (1, 0) if traits is None else (0, -1)
        others = np.zeros((2, 2)) if traits is None else traits.clip([0, -np.inf], [1, np.inf])
        places = np.arange(BLOCKS + 1) * np.count_nonzero(small) // BLOCKS
        edges = places if two_step is None else np.r_[0, np.flatnonzero(small)[places[1:-1]], len(y)]

        def sums(line: Floats, seen: Floats, used: Bools) -> Floats:
            lines = np.vstack([line.clip([least, -np.inf], [1, np.inf]), others]) / [m, 1]
            arrays = y, n, n1, n2, ld, seen, weight_ld
            return _block_sums(arrays, used, tuple(lines.flat), edges) / [1, m, m * m, 1, m]

        guess = np.array([(y.mean() - null) * m * len(y) / (n @ ld), null])
        # In the first of two steps, LDSC weights by scores that are scaled by relative sample size.
        seen = ld if two_step is None else ld * n / n.mean()
        free = _reweighted(sums(guess, ld, small), lambda line: sums(line, seen, small))
        if two_step is None:
            return free
        every, intercept = np.ones_like(small), free.estimate[1]
        start = sums(guess, ld, every)
        held = _reweighted(start, lambda line: sums(line, ld, every), intercept)
        slopes = held.left_out[:, 0] - start[:, 1].sum() / start[:, 2].sum() * (free.left_out[:, 1] - intercept)
        return _Line(held.estimate, np.column_stack([slopes, free.left_out[:, 1]]))

    first, second = fit(z1**2, n1, small1), fit(z2**2, n2, small2)
    both = fit(z1 * z2, np.sqrt(n1 * n2), small1 & small2, np.array([first.estimate, second.estimate]))
    h1, h2 = first.estimate[0], second.estimate[0]
    found: dict[str, Any] = {}
    for name, suffix, line in (("h2_1", "1", first), ("h2_2", "2", second), ("gencov", "gencov", both)):
        se = _jackknife_se(line.left_out)
        found |= {name: line.estimate[0], f"{name}_se": se[0]}
        found |= {f"intercept_{suffix}": line.estimate[1], f"intercept_{suffix}_se": se[1]}
    rg = rg_se = np.float64(np.nan)
    if h1 > 0 and h2 > 0:
        rg = both.estimate[0] / np.sqrt(h1 * h2)
        with np.errstate(invalid="ignore"):
            rg_se = _jackknife_se(both.left_out[:, :1] / np.sqrt(first.left_out * second.left_out)[:, :1])[0]
    found |= {"rg": rg, "rg_se": rg_se, "p": p_value(np.asarray(rg / rg_se))}
    return {name: float(value) for name, value in found.items()}


def _reweighted(sums: Floats, again: Callable[[Floats], Floats], intercept: float | None = None) -> _Line:
    """The line from `_block_sums`, taken ``again`` twice with its own weights. Its ``intercept`` may be held."""

    def solve(totals: Floats) -> Floats:
        w, wx, wxx, wy, wxy = totals.T
        level = (wxx * wy - wx * wxy) / (wxx * w - wx**2) if intercept is None else np.full_like(w, intercept)
        return np.stack([(wxy - level * wx) / wxx, level], axis=-1)

    for _ in range(2):
        sums = again(solve(sums.sum(axis=0)))
    return _Line(solve(sums.sum(axis=0)), solve(sums.sum(axis=0) - sums))


@kernel(error_model="numpy")
def _block_sums(arrays: tuple[Floats, ...], used: Bools, lines: tuple[float, ...], edges: Ints) -> Floats:
    """Σw, Σwx, Σwx², Σwy and Σwxy of the ``used`` SNPs between each two ``edges``, with x = n × ld.

    ``lines`` has the slope and intercept of y, and of each trait's z². They give y's variance at the scores ``seen``.
    """
    y, n, n1, n2, ld, seen, overlap = arrays
    slope, level, slope1, level1, slope2, level2 = lines
    sums = np.empty((len(edges) - 1, 5))
    for block in range(len(sums)):
        w = wx = wxx = wy = wxy = 0.0
        for i in range(edges[block], edges[block + 1]):
            if used[i]:
                x, score = n[i] * ld[i], max(seen[i], 1)
                variance = (level + slope * n[i] * score) ** 2
                variance += (level1 + slope1 * n1[i] * score) * (level2 + slope2 * n2[i] * score)
                weight = 1 / (max(overlap[i], 1) * variance)
                w, wx, wxx = w + weight, wx + weight * x, wxx + weight * x * x
                wy, wxy = wy + weight * y[i], wxy + weight * x * y[i]
        for column, total in enumerate((w, wx, wxx, wy, wxy)):
            sums[block, column] = total
    return sums


def _jackknife_se(left_out: Floats) -> Floats:
    return np.asarray(left_out.std(axis=0) * np.sqrt(BLOCKS - 1))
