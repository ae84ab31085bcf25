"""Estimates across CpGs: against those for other outcomes, against known CpGs, and against changes with age.

The errors of these rank statistics count the CpGs of one locus as a single piece of evidence.
"""

import itertools

import numpy as np
import polars as pl
from scipy.special import expit, logit, stdtrit

from epibridge import InputError
from epibridge.plugin import Bools, Floats, Ints, SiteList, SitesLike
from epibridge.stats.multiple_testing import bonferroni
from epibridge_plugins.mr.files.values import SITE, numbers
from epibridge_plugins.mr.methods.basics import p_value
from epibridge_plugins.mr.options import SIGNIFICANCE

HIT = (pl.col("status") == "ok") & (pl.col("p_fdr") < SIGNIFICANCE)
_CORRELATIONS: dict[str, type[pl.DataType]] = {"outcome1": pl.String, "outcome2": pl.String, "cpgs": pl.Int64}
_CORRELATIONS |= dict.fromkeys(("rho", "p", "background_rho"), pl.Float64)
_RECOVERY: dict[str, type[pl.DataType]] = dict.fromkeys(("outcome", "score"), pl.String)
_RECOVERY |= dict.fromkeys(("known", "others"), pl.Int64)
_RECOVERY |= dict.fromkeys(("auc", "lower", "upper"), pl.Float64)
# Nearly all cis meQTLs, and the LD between them, lie within this of their CpG.
LOCUS_WIDTH = 1_000_000
_FEWEST_LOCI = 10


def effect_correlations(outcomes: dict[str, pl.DataFrame]) -> pl.DataFrame:
    """Spearman's correlation of the effects on each pair of ``outcomes``, whose results list the same CpGs.

    ``rho`` is among the hits of at least half the outcomes, and ``background_rho`` among the CpGs that are no hit.
    """
    tables = list(outcomes.values())
    hits = sum(table.select(HIT.fill_null(False)).to_series().to_numpy().astype(int) for table in tables)
    estimated = {name: (table["status"] == "ok").to_numpy() for name, table in outcomes.items()}
    effects, loci = {name: numbers(table, "b") for name, table in outcomes.items()}, _loci(tables[0])
    rows = []
    for first, second in itertools.combinations(outcomes, 2):
        both, x, y = estimated[first] & estimated[second], effects[first], effects[second]
        shared, rest = both & (2 * hits >= len(tables)), both & (hits == 0)
        row = {"outcome1": first, "outcome2": second, "cpgs": shared.sum()}
        background = rank_correlation(x[rest], y[rest], None)["rho"]
        rows.append(row | rank_correlation(x[shared], y[shared], loci[shared]) | {"background_rho": background})
    table = pl.DataFrame(rows, _CORRELATIONS)
    return table.insert_column(5, pl.Series("p_bonferroni", bonferroni(numbers(table, "p")), pl.Float64))


def known_cpgs(known: SitesLike, cpgs: pl.Series) -> pl.Series:
    """Whether each of ``cpgs`` is in the set ``known``."""
    sites = SiteList.read(known, "the known CpGs")
    listed = cpgs.is_in(list(sites.distinct))
    if listed.all() or not listed.any():
        share = "all" if listed.any() else "none"
        raise InputError(f"{sites.name} has {share} of the CpGs to test. --known must name some of them.")
    return listed


def scores(results: pl.DataFrame) -> pl.DataFrame:
    """The measures by which CpGs can be ranked as causal. A CpG that was not colocalised has a PP.H4 of 0."""
    size, h4 = pl.col("b").abs(), pl.col("PP.H4").fill_null(0).fill_nan(0)
    measures = {"p": -pl.col("log10_p"), "|b|": size}
    return results.select(**measures | ({"PP.H4": h4, "|b| × PP.H4": size * h4} if "PP.H4" in results else {}))


def recovery(outcomes: dict[str, pl.DataFrame]) -> pl.DataFrame:
    """How well each of the `scores` tells the CpGs that are ``known`` from the rest, for each outcome that has any."""
    rows = []
    for name, table in outcomes.items():
        if "known" in table:
            table = table.filter(status="ok")
            known, loci = table["known"].to_numpy(), _loci(table)
            counts = {"outcome": name, "known": known.sum(), "others": (~known).sum()}
            rows += [counts | {"score": s.name} | roc_area(s.to_numpy(), known, loci) for s in scores(table)]
    return pl.DataFrame(rows, _RECOVERY)


def age_correlations(sites: pl.DataFrame) -> pl.DataFrame:
    """Spearman's correlation of ``b_age`` with ``b_mr``, as they are and by size. The p needs positions."""
    placed = sites.drop_nulls(["chr", "pos"])
    sites, loci = (placed, _loci(placed)) if len(placed) else (sites, None)
    age, effect = numbers(sites, "b_age"), numbers(sites, "b_mr")
    pairs = {"effects": (age, effect), "sizes": (abs(age), abs(effect))}
    return pl.DataFrame(
        [{"compared": name, "cpgs": len(sites)} | rank_correlation(*pair, loci) for name, pair in pairs.items()]
    )


def _loci(table: pl.DataFrame) -> Ints:
    return table.select((SITE // LOCUS_WIDTH).fill_null(-1).cast(pl.Int64)).to_series().to_numpy()


def rank_correlation(x: Floats, y: Floats, loci: Ints | None) -> dict[str, float]:
    """Spearman's ``rho`` of two arrays (CpGs,), and a two-sided ``p`` that needs ten of the ``loci``.

    The variance of the sum of products is the sum of each locus's squared share in it.
    """
    if len(x) < 3 or not (np.ptp(x) and np.ptp(y)):
        return {"rho": np.nan, "p": np.nan}
    a, b = (_ranks(values) - (len(x) + 1) / 2 for values in (x, y))
    shares = np.empty(0) if loci is None else _by_locus(a * b, loci)
    tested = np.count_nonzero(shares) >= _FEWEST_LOCI
    p = float(p_value(shares.sum() / np.sqrt(shares @ shares))) if tested else np.nan
    return {"rho": float(a @ b / np.sqrt((a @ a) * (b @ b))), "p": p}


def roc_area(score: Floats, known: Bools, loci: Ints) -> dict[str, float]:
    """The chance ``auc`` that a ``known`` CpG outscores another, ties counting half; all arrays are (CpGs,).

    The 95% interval, ``lower`` to ``upper``, is DeLong's with his terms summed by locus (Obuchowski 1997,
    Biometrics 53:567), on the logit scale. It needs known CpGs at ten loci, and an area short of 0 and 1.
    """
    found = dict.fromkeys(("auc", "lower", "upper"), np.nan)
    if known.all() or not known.any():
        return found
    ranks, groups = _ranks(score), (known, ~known)
    above, below = ((ranks[own] - _ranks(score[own])) / (~own).sum() for own in groups)
    found["auc"] = area = float(above.mean())
    fewest = min(len(np.unique(loci[own])) for own in groups)
    if fewest >= _FEWEST_LOCI and 0 < area < 1:
        influence = np.empty(len(score))
        influence[known], influence[~known] = (above - area) / len(above), (1 - below - area) / len(below)
        se = np.sqrt((_by_locus(influence, loci) ** 2).sum() * fewest / (fewest - 1))
        reach = stdtrit(fewest - 1, 0.975) * se / (area * (1 - area))
        found |= {"lower": float(expit(logit(area) - reach)), "upper": float(expit(logit(area) + reach))}
    return found


def _by_locus(values: Floats, loci: Ints) -> Floats:
    return np.asarray(np.bincount(np.unique(loci, return_inverse=True)[1], values), float)


def _ranks(values: Floats) -> Floats:
    # SciPy's rankdata takes half a second to import.
    return pl.Series(values).rank().to_numpy()
