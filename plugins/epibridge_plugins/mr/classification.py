"""``mr classify``: whether the change of a CpG with age protects or damages, and the sum of it (Ying et al. 2024)."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
import polars as pl
from numpy.typing import ArrayLike

from epibridge import InputError, UsageError
from epibridge.plugin import (
    Floats,
    Preset,
    StoredTable,
    TableLike,
    by_preset,
    check_range,
    count,
    detail,
    keep,
    note,
    open_table,
    recorded,
    some,
)
from epibridge.stats.clusters import site_clusters
from epibridge_plugins.mr.comparisons import age_correlations
from epibridge_plugins.mr.files.columns import find_column, need_columns
from epibridge_plugins.mr.files.values import numbers, parse_roles, parse_text, to_pandas
from epibridge_plugins.mr.methods.basics import Estimates, effects
from epibridge_plugins.mr.options import COLOCALISED, ScoreFrom

_SHUFFLES_AT_ONCE = 500


@dataclass(frozen=True)
class Classification:
    """``sites`` has a row per CpG, and ``cumulative`` one per number of sites summed.

    ``correlations`` compares the sites' age effects with their causal effects.
    """

    sites: pd.DataFrame
    cumulative: pd.DataFrame
    correlations: pd.DataFrame


@recorded("mr classify")
def classify(
    results: TableLike,
    age_effects: TableLike,
    *,
    higher_is: Literal["healthier", "worse"],
    outcome: str | None = None,
    preset: Preset = "default",
    fdr: float = 0.05,
    min_h4: float | None = None,
    score_from: ScoreFrom = "PP.H4",
    top: int = 3000,
    permutations: int = 10_000,
    seed: int = 0,
) -> Classification:
    """Class each CpG of the `run` ``results`` by the sign of its age effect times its causal effect.

    ``age_effects`` has ``cpg``, ``b_age`` (change per year) and ``sd`` (of the site, on the same scale).
    ``higher_is`` says what a higher outcome means; ``b_mr`` is turned so that higher is healthier. ``class`` is
    protective, damaging or missing, whatever the p. ``causal`` marks ``p_fdr`` < ``fdr`` with ``PP.H4`` > ``min_h4``
    (0.7; paper: 0, which asks for no colocalisation), and is missing where that needs a missing ``PP.H4``.
    ``causality_score`` is |b_mr| × the column ``score_from``, in which a missing value counts as 0.
    ``meqtl_years`` is the years of ageing that move a site as far as one allele of its strongest instrument does.

    The cumulative effect takes from each 1 kb cluster the site that changes most with age, and has no test unless
    ``results`` has ``chr`` and ``pos``. The ``paper`` preset takes every site.
    """
    check_range("fdr", fdr, 0, 1, above=True)
    min_h4 = by_preset(preset, min_h4, default=COLOCALISED, paper=0)
    check_range("min_h4", min_h4, 0, 1, below=True)
    detail("settings", {"min_h4": min_h4})
    check_range("top", top, 1)
    check_range("permutations", permutations, 1)
    table, ages_table = open_table(results, "the MR results"), open_table(age_effects, "the age effects")
    optional = ["outcome", "status", "se", "p", "chr", "pos", "lead_effect", "PP.H4", score_from]
    effects = _read(table, ["cpg", "b", "p_fdr"], optional, outcome).drop_nulls("b")
    if set_aside := len(effects.filter(pl.col("status") != "ok")):
        note(f"Left out {count(set_aside, 'CpG')} whose status is not ok.")
    effects = effects.filter(pl.col("status").fill_null("ok") == "ok")
    ages = _read(ages_table, ["cpg", "b_age", "sd"], [])
    for rows, name in ((effects, table.name), (ages, ages_table.name)):
        if len(repeated := rows.filter(pl.col("cpg").is_duplicated())["cpg"].unique().sort()):
            raise InputError(f"{name} has more than one row for {some(repeated.to_list())}.")
    b_age, b_mr = pl.col("b_age"), pl.col("b") * (1 if higher_is == "healthier" else -1)
    causal, score = _verdicts(effects, table.name, fdr, min_h4, score_from)
    sites = effects.join(ages, on="cpg", how="left", maintain_order="left").select(
        "cpg",
        b_mr.alias("b_mr"),
        "se",
        "p",
        "p_fdr",
        "PP.H4",
        "b_age",
        "sd",
        _by_sign(b_age.sign() * b_mr.sign(), "protective", "damaging").alias("class"),
        causality_score=b_mr.abs() * score,
        causal=causal,
        with_age=_by_sign(b_age, "hypermethylated", "hypomethylated"),
        meqtl_years=pl.when((b_age != 0) & (pl.col("sd") > 0)).then(pl.col("lead_effect") * pl.col("sd") / b_age.abs()),
    )
    both = sites.hstack(effects["chr", "pos"]).filter(b_age.is_not_null() & (pl.col("sd") > 0)).sort("cpg")
    if both.is_empty():
        raise InputError(f"No CpG has both an estimate in {table.name} and an age effect and SD in {ages_table.name}.")
    if len(both) < len(sites):
        note(f"{len(sites) - len(both):,} of {count(len(sites), 'CpG')} have no age effect or no positive SD.")
    curve = _cumulative(both, table.name, preset, top=top, permutations=permutations, seed=seed)
    correlations = age_correlations(both)
    detail("correlations", correlations.to_dicts())
    result = Classification(*map(to_pandas, (sites, curve, correlations)))
    keep("mr classify", result)
    return result


def _verdicts(effects: pl.DataFrame, name: str, fdr: float, min_h4: float, score_from: str) -> tuple[pl.Expr, pl.Expr]:
    """Whether a site is causal, and the probability in its score."""
    hit, h4, score = pl.col("p_fdr") < fdr, pl.col("PP.H4"), pl.col(score_from).fill_null(0)
    hits = effects.filter(hit)
    if min_h4 and len(hits) and effects["PP.H4"].is_null().all():
        note(
            f"{name} has no PP.H4, so `causal` is empty: without colocalisation, a CpG that only lies near a GWAS "
            "hit cannot be told from a causal one. Use mr run --coloc."
        )
        return pl.lit(None, pl.Boolean), pl.lit(None, pl.Float64) if effects[score_from].is_null().all() else score
    if len(hits) and effects[score_from].is_null().all():
        note(f"{name} has no {score_from}, so every causality score is 0. Use mr run --coloc.")
    if min_h4 and (unknown := hits["PP.H4"].null_count()):
        note(f"`causal` is empty for {count(unknown, 'CpG')} at FDR < {fdr:g} with no PP.H4.")
    return hit & (h4 > min_h4) if min_h4 else hit, score


def _cumulative(sites: pl.DataFrame, name: str, preset: Preset, **test: int) -> pl.DataFrame:
    """The cumulative effect of ``sites``, with its test unless their clusters are needed and unknown."""
    placed = sites.drop_nulls(["chr", "pos"])
    testable = preset == "paper" or len(placed) > 0
    if preset != "paper" and testable:
        placed = placed.with_columns(cluster=site_clusters(placed["chr"].to_numpy(), numbers(placed, "pos")))
        ranked = placed.sort(pl.col("b_age").abs(), descending=True, maintain_order=True)
        chosen = ranked.filter(pl.col("cluster").is_first_distinct()).sort("cpg")
        if len(chosen) < len(sites):
            note(f"The cumulative effect ranks one site of each 1 kb cluster: {len(chosen):,} of {len(sites):,}.")
        sites = chosen
    arrays = (numbers(sites, column) for column in ("b_age", "sd", "b_mr"))
    sums = cumulative_effect(*arrays, **(test if testable else test | {"permutations": 1}), preset=preset)
    curve = pl.DataFrame({"cpg": sites["cpg"].gather(sums.pop("site")), **sums}).with_row_index("sites", offset=1)
    if not testable:
        curve = curve.with_columns(pl.lit(None, pl.Float64).alias(column) for column in ("null_sd", "p_damage", "p"))
    last = curve.row(-1, named=True)
    detail("cumulative effect", last)
    verdict = (
        f"p for damage {last['p_damage']:.2g}, two-sided {last['p']:.2g}"
        if testable
        else f"not tested, as {name} has no chr and pos to tell which sites are neighbours"
    )
    note(
        f"Cumulative effect of the {count(last['sites'], 'site')} changing most with age: {last['cumulative']:.3g} "
        f"a year ({verdict})."
    )
    return curve


def _by_sign(value: pl.Expr, positive: str, negative: str) -> pl.Expr:
    return pl.when(value > 0).then(pl.lit(positive)).when(value < 0).then(pl.lit(negative))


def _read(table: StoredTable, needed: list[str], optional: list[str], outcome: str | None = None) -> pl.DataFrame:
    """The named columns of the rows for ``outcome``; optional ones that the table lacks are null."""
    roles = need_columns(table, **{name: name for name in needed})
    roles |= {name: column for name in optional if (column := find_column(table, name.lower().replace(".", "_")))}
    kinds = {name: pl.String if name in ("outcome", "status") else pl.Float64 for name in optional if name not in roles}

    def parse(block: pl.DataFrame) -> tuple[pl.DataFrame, list[str]]:
        names = parse_text(block[roles["outcome"]]) if "outcome" in roles else pl.Series(dtype=pl.String)
        block = block.filter(names == outcome) if outcome is not None and len(names) else block
        return parse_roles(block, roles, table.name), names.drop_nulls().unique(maintain_order=True).to_list()

    blocks, listed = zip(*table.map(roles.values(), parse), strict=True)
    known = dict.fromkeys(name for names in listed for name in names)
    if outcome is None and len(known) > 1:
        raise UsageError(f"{table.name} holds several outcomes ({some(known, 10)}). Choose one with --outcome.")
    if outcome is not None and outcome not in known:
        raise InputError(f"{table.name} has no outcome {outcome}. It has {some(known, 10) or 'no outcome column'}.")
    rows: pl.DataFrame = pl.concat(blocks, rechunk=True).drop_nulls("cpg")
    return rows.with_columns(pl.lit(None, kind).alias(name) for name, kind in kinds.items())


def cumulative_effect(
    b_age: ArrayLike,
    sd: ArrayLike,
    b_mr: ArrayLike,
    *,
    top: int = 3000,
    permutations: int = 10_000,
    seed: int = 0,
    preset: Preset = "default",
) -> Estimates:
    """The running sum of b_age / sd × b_mr over the ``top`` sites with the largest |b_age|, with its test.

    Arrays have shape (sites,): the change per year, the site's SD on the same scale, and the causal effect per
    SD, higher being healthier. The sites must be independent, as one of each cluster is. The null shuffles ``b_mr``
    over all sites. Returns a value per rank: ``site`` (an index), ``cumulative``, the null's ``null_mean`` and
    ``null_sd``, ``p_damage`` (lower tail) and the two-sided ``p``.

    Each sum is compared in units of its own terms' spread, so that the test holds where the top sites have noisier
    causal effects than the rest. The ``paper`` preset compares the bare sums.
    """
    b_age, sd, b_mr = effects(b_age=b_age, sd=sd, b_mr=b_mr)
    if top < 1 or permutations < 1:
        raise InputError("The numbers of sites and of permutations must be at least 1.")
    order = np.argsort(-np.abs(b_age), kind="stable")[:top]
    change = (b_age / sd)[order]
    observed = np.cumsum(change * b_mr[order])
    studentised = by_preset(preset, None, default=True, paper=False)
    values = b_mr - b_mr.mean() if studentised else b_mr

    def statistic(terms: Floats) -> Floats:
        sums: Floats = np.cumsum(terms, axis=-1)
        return sums / np.sqrt(np.cumsum(terms**2, axis=-1) + 1e-300) if studentised else sums

    seen = statistic(change * values[order])
    # A shuffle that only reorders the terms ties with the observed sum, whatever its rounding.
    slack = 1e-9 if studentised else 1e-12 * np.cumsum(np.abs(change)) * np.abs(b_mr).max()
    random = np.random.default_rng(seed)
    lower, upper = np.ones(len(order)), np.ones(len(order))
    for done in range(0, permutations, _SHUFFLES_AT_ONCE):
        shuffles = range(min(_SHUFFLES_AT_ONCE, permutations - done))
        sums = statistic(change * [random.choice(values, len(order), replace=False) for _ in shuffles])
        lower += (sums <= seen + slack).sum(axis=0)
        upper += (sums >= seen - slack).sum(axis=0)
    sites, total = len(b_mr), np.cumsum(change)
    variance = b_mr.var() * (sites * np.cumsum(change**2) - total**2) / max(sites - 1, 1)
    return {
        "site": order,
        "cumulative": observed,
        "null_mean": total * b_mr.mean(),
        "null_sd": np.sqrt(np.maximum(variance, 0)),
        "p_damage": lower / (permutations + 1),
        "p": np.minimum(2 * np.minimum(lower, upper) / (permutations + 1), 1),
    }
