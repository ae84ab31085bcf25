"""Figures of MR results. Each takes tables as the commands return them, and those of `run` for one outcome."""

import itertools

import numpy as np
import pandas as pd
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.special import betaincinv

from epibridge import InputError
from epibridge.plugin import COLOURS, GREY, Floats, literal, panels, point_style
from epibridge.stats.multiple_testing import bonferroni
from epibridge_plugins.mr.comparisons import scores
from epibridge_plugins.mr.methods.basics import Z_95
from epibridge_plugins.mr.options import SIGNIFICANCE

FASTEST_SITES = 50
_MOST_NAMED = 10


def genome_figure(results: pd.DataFrame) -> Figure:
    """−log10 p along the genome, signed by the effect, with the hits in colour."""
    rows = _one_outcome(results).query("status == 'ok'")
    figure, (panel,) = panels(size=(9, 3.4))
    x, y = _along_genome(panel, rows), -rows["log10_p"] * np.sign(rows["b"])
    hit, style = rows["p_fdr"] < SIGNIFICANCE, point_style(len(rows))
    for parity, shade in enumerate((GREY, "#b5b5b5")):
        chosen = ~hit & (rows["chr"].astype(int) % 2 == parity)
        panel.scatter(x[chosen], y[chosen], color=shade, **style)
    _by_direction(panel, x[hit], y[hit], "−log10 p × sign of effect")
    return figure


def colocalised_figure(results: pd.DataFrame) -> Figure:
    """Each hit's effect × PP.H4 along the genome. The largest are named, with their nearest genes if known."""
    rows = _one_outcome(results).query("status == 'ok'")
    if "PP.H4" not in rows:
        raise InputError("This figure needs the results of a run with colocalisation.")
    figure, (panel,) = panels(size=(9, 3.8))
    x, y = _along_genome(panel, rows), (rows["b"] * rows["PP.H4"]).dropna()
    _by_direction(panel, x[y.index], y, "Effect × PP.H4")
    _name_points(panel, x, y, _with_gene(rows, "nearest_gene"), y.abs())
    return figure


def hits_figure(counts: pd.DataFrame) -> Figure:
    """Bars of ``counts``, which has a row per outcome and a column for each ever stricter kind of hit."""
    figure, (panel,) = panels(size=(6.5, 1.6 + 0.5 * len(counts)))
    height = 0.8 / counts.shape[1]
    for number, kind in enumerate(counts):
        panel.barh(np.arange(len(counts)) + number * height, counts[kind], height, label=kind)
    panel.set_yticks(np.arange(len(counts)) + 0.4 - height / 2, map(literal, counts.index))
    panel.invert_yaxis()
    panel.set(xlabel="CpGs")
    figure.legend(frameon=False, fontsize=8, ncols=2, loc="outside upper right")
    return figure


def correlation_figure(pairs: pd.DataFrame) -> Figure:
    """A heatmap of the ``correlations`` of `run` or the table of `rg`. A star is p < 0.05 after Bonferroni."""
    first, second, value = ("trait1", "trait2", "rg") if "rg" in pairs else ("outcome1", "outcome2", "rho")
    names = list(dict.fromkeys([*pairs[first], *pairs[second]]))
    figure, (panel,) = panels(size=(3.2 + 0.5 * len(names), 2 + 0.5 * len(names)))
    cells, clear = np.eye(len(names)), bonferroni(pairs["p"]) < SIGNIFICANCE
    for one, other, r, star in zip(pairs[first], pairs[second], pairs[value], clear, strict=True):
        for row, column in itertools.permutations(map(names.index, (one, other))):
            cells[row, column], text = r, "" if np.isnan(r) else f"{r:.2f}{'*' * int(star)}"
            panel.text(column, row, text, ha="center", va="center", size=8, color="w" if abs(r) > 0.6 else "k")
    figure.colorbar(panel.imshow(cells, vmin=-1, vmax=1, cmap="RdBu_r"), shrink=0.8, label=value)
    panel.set_xticks(range(len(names)), map(literal, names), rotation=40, ha="right")
    panel.set_yticks(range(len(names)), map(literal, names))
    return figure


def cpg_snp_figure(results: pd.DataFrame) -> Figure:
    """The estimate from the SNP at a CpG alone, with its 95% interval, against that from all its instruments."""
    rows = _one_outcome(results).dropna(subset="cpg_snp_b")
    figure, (panel,) = panels(size=(4.4, 3.8))
    panel.axline((0, 0), slope=1, color=GREY, lw=0.8)
    panel.errorbar(rows["b"], rows["cpg_snp_b"], Z_95 * rows["cpg_snp_se"], fmt="o", ecolor=GREY, ms=3, lw=0.6)
    panel.set(xlabel="Effect from all instruments", ylabel="Effect from the SNP at the CpG")
    return figure


def roc_figure(results: pd.DataFrame) -> Figure:
    """The share of the ``known`` CpGs against that of the others, as each ranking is followed down."""
    rows = _one_outcome(results).query("status == 'ok'")
    if "known" not in rows or rows["known"].nunique() < 2:
        raise InputError("This figure needs estimates for known CpGs and for others. Give the run `known`.")
    figure, (panel,) = panels(size=(4.4, 4))
    panel.plot([0, 1], [0, 1], color=GREY, lw=0.8)
    known = rows["known"].to_numpy(bool)
    numeric = rows.filter(["b", "log10_p", "PP.H4"])
    for score in scores(pl.DataFrame({name: numeric[name].to_numpy(float) for name in numeric})):
        others, own = (np.sort(-score.to_numpy()[group]) for group in (~known, known))
        # The curve turns only where a known CpG is reached or passed.
        x, y = (
            np.column_stack([group.searchsorted(np.unique(own), side) for side in ("left", "right")]) / len(group)
            for group in (others, own)
        )
        panel.plot([0, *x.ravel(), 1], [0, *y.ravel(), 1], lw=1.3, label=score.name)
    panel.set(xlabel="Share of the other CpGs", ylabel="Share of the known CpGs")
    panel.legend(frameon=False, fontsize=8, loc="lower right")
    return figure


def mediation_figure(results: pd.DataFrame) -> Figure:
    """Direct against total effects, from `mediate`. The largest indirect ones are named with their top transcripts."""
    rows = results.query("status == 'ok'")
    figure, (panel,) = panels(size=(5.8, 4.2))
    panel.axline((0, 0), slope=1, color=GREY, lw=0.8)
    panel.axhline(0, color=GREY, lw=0.5)
    x, y = rows["b_total"], rows["b_direct"]
    points = panel.scatter(x, y, c=rows["mediated"], vmin=0, vmax=1, s=16, lw=0)
    figure.colorbar(points, label="Share mediated", extend="both")
    _name_points(panel, x, y, _with_gene(rows, "top_transcript"), (x - y).abs())
    panel.set(xlabel="Total effect", ylabel="Direct effect")
    return figure


def meqtl_years_figure(sites: pd.DataFrame) -> Figure:
    """The years of ageing that one allele is worth, for all sites and for the 50 that change most with age."""
    rows = sites[sites["meqtl_years"] > 0]
    figure, (panel,) = panels()
    top = rows.loc[rows["b_age"].abs().nlargest(FASTEST_SITES).index]
    edges = np.histogram_bin_edges(np.log10(rows["meqtl_years"]), 40)
    for chosen, name, colour in ((rows, "all sites", GREY), (top, f"the {len(top)} changing most", COLOURS[0])):
        years = chosen["meqtl_years"]
        shares = np.histogram(np.log10(years), edges)[0] / max(len(years), 1)
        panel.stairs(
            shares, 10**edges, fill=True, alpha=0.5, color=colour, label=f"{name}: median {years.median():.3g}"
        )
    panel.set(xscale="log", xlabel="Years of ageing per allele of the strongest meQTL", ylabel="Share of sites")
    panel.legend(frameon=False, fontsize=8)
    return figure


def qq_figure(results: pd.DataFrame) -> Figure:
    """Observed against expected −log10 p, with the 95% band for independent null tests."""
    observed = -np.sort(_one_outcome(results)["log10_p"].dropna().to_numpy())
    tests = len(observed)
    # Beyond the first few thousand, points overlap; keep an even spread of them.
    ranks = np.unique(np.geomspace(1, max(tests, 1), 20_000).round().astype(int))[:tests]
    expected = -np.log10((ranks - 0.5) / tests)
    figure, (panel,) = panels(size=(4.4, 3.8))
    band = (-np.log10(betaincinv(ranks, tests - ranks + 1, share)) for share in (0.025, 0.975))
    panel.fill_between(expected, *band, color=GREY, alpha=0.25, lw=0)
    panel.plot(expected, expected, color=GREY, lw=0.8)
    panel.scatter(expected, observed[ranks - 1], s=8, lw=0)
    panel.set(xlabel="Expected −log10 p", ylabel="Observed −log10 p")
    return figure


def instruments_figure(results: pd.DataFrame, instruments: pd.DataFrame, cpg: str) -> Figure:
    """The instruments of one CpG with 95% intervals, each turned to raise methylation, and the fitted lines."""
    found = _one_outcome(results[results["cpg"] == cpg])
    snps = instruments[(instruments["cpg"] == cpg) & instruments["outcome"].isin(found["outcome"])]
    if snps.empty:
        raise InputError(f"There are no instruments for {cpg}. Name it in the run's `show`.")
    fit = found.iloc[0]
    x, y = snps["bx"].abs(), snps["by"] * np.sign(snps["bx"])
    figure, (panel,) = panels()
    panel.errorbar(x, y, Z_95 * snps["sy"], Z_95 * snps["sx"], "o", color="black", ecolor=GREY, ms=4, lw=0.7)
    ends = np.array([0, x.max() * 1.05])
    lines = {
        "Wald ratio": (0, fit["b"] if fit["k"] == 1 else np.nan),
        "gIVW": (0, fit["ivw_b"]),
        "gEgger": (fit["egger_int"], fit["egger_b"]),
        "Weighted median": (0, fit["median_b"]),
    }
    for name, (intercept, slope) in lines.items():
        if not np.isnan(slope):
            panel.plot(ends, intercept + slope * ends, label=f"{name}: {slope:.3g}", lw=1.3)
    panel.axhline(0, color=GREY, lw=0.5)
    panel.set(xlabel=f"Effect on {literal(cpg)}", ylabel=f"Effect on {literal(fit['outcome'])}")
    if panel.get_legend_handles_labels()[0]:
        panel.legend(frameon=False, fontsize=8)
    return figure


def age_figure(sites: pd.DataFrame) -> Figure:
    """Each site's change with age against its causal effect, with the causal sites coloured by class."""
    figure, (panel,) = panels()
    causal = sites["causal"].fillna(False).astype(bool)
    panel.scatter(sites["b_age"][~causal], sites["b_mr"][~causal], color="#b5b5b5", **point_style(len(sites)))
    for kind, colour in zip(("protective", "damaging"), COLOURS, strict=False):
        chosen = sites[causal & (sites["class"] == kind)]
        panel.vlines(chosen["b_age"], chosen["b_mr"] - chosen["se"], chosen["b_mr"] + chosen["se"], colour, lw=0.5)
        panel.scatter(chosen["b_age"], chosen["b_mr"], color=colour, s=16, lw=0, label=f"{kind} ({len(chosen):,})")
    panel.axhline(0, color=GREY, lw=0.5)
    panel.axvline(0, color=GREY, lw=0.5)
    _name_points(panel, sites["b_age"], sites["b_mr"], sites["cpg"], (sites["b_age"] * sites["b_mr"]).abs()[causal])
    panel.set(xlabel="Change in methylation per year", ylabel="Causal effect (higher is healthier)")
    figure.legend(frameon=False, fontsize=8, ncols=2, loc="outside upper right")
    return figure


def cumulative_figure(cumulative: pd.DataFrame) -> Figure:
    """The cumulative effect as sites are added, against the range that shuffled effects give."""
    figure, (panel,) = panels()
    low, high = (cumulative["null_mean"] + side * Z_95 * cumulative["null_sd"] for side in (-1, 1))
    panel.fill_between(cumulative["sites"], low, high, color=GREY, alpha=0.25, lw=0)
    panel.plot(cumulative["sites"], cumulative["cumulative"])
    panel.axhline(0, color=GREY, lw=0.5)
    panel.set(xlabel="Sites, by falling size of age effect", ylabel="Summed effect per year")
    return figure


def _along_genome(panel: Axes, rows: pd.DataFrame) -> pd.Series:
    """Each row's place on an axis of the chromosomes, which this labels."""
    chromosome, position = rows["chr"].astype(int), rows["pos"].astype(float)
    first = position.groupby(chromosome).min()
    spans = position.groupby(chromosome).max() - first
    widths = spans + max(spans.sum() * 0.004, 1)
    starts = widths.cumsum() - widths
    panel.set_xticks(starts + spans / 2, [{23: "X", 24: "Y"}.get(number, str(number)) for number in starts.index])
    panel.set(xlabel="Chromosome")
    return position + chromosome.map(starts - first)


def _by_direction(panel: Axes, x: pd.Series, y: pd.Series, measure: str) -> None:
    for chosen, colour, label in ((y > 0, COLOURS[0], "raises"), (y < 0, COLOURS[1], "lowers")):
        panel.scatter(x[chosen], y[chosen], color=colour, label=f"methylation {label} the outcome", s=14, lw=0)
    panel.axhline(0, color="black", lw=0.5)
    panel.set(ylabel=measure)
    panel.figure.legend(frameon=False, fontsize=8, ncols=2, loc="outside upper right")


def _with_gene(rows: pd.DataFrame, column: str) -> pd.Series:
    genes = rows[column] if column in rows else pd.Series(None, rows.index, object)
    return rows["cpg"] + genes.map(" ({})".format, na_action="ignore").astype(object).where(genes.notna(), "")


def _name_points(panel: Axes, x: pd.Series, y: pd.Series, names: pd.Series, size: pd.Series) -> None:
    """Name the points of the largest ``size``, passing over any whose name would lie on an earlier one."""
    panel.margins(y=0.1)
    panel.autoscale_view()
    taken: list[Floats] = []
    for row in size.nlargest(_MOST_NAMED).index:
        place = panel.transLimits.transform((x[row], y[row]))
        if all((np.abs(place - other) > (0.35, 0.05)).any() for other in taken):
            taken.append(place)
            side = "right" if place[0] > 0.7 else "left"
            panel.annotate(literal(names[row]), (x[row], y[row]), (0, 3), textcoords="offset points", size=7, ha=side)


def _one_outcome(results: pd.DataFrame) -> pd.DataFrame:
    if results["outcome"].nunique() > 1:
        raise InputError("A figure shows one outcome. Pass only its rows.")
    return results
