"""Figures of MR results. Each takes tables as `run` and `classify` return them, for one outcome."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.special import betaincinv

from epibridge.errors import InputError
from epibridge.report.figures import COLOURS, GREY, literal, panels, point_style
from epibridge_plugins.mr.methods.normal import Z_95
from epibridge_plugins.mr.options import SIGNIFICANCE


def genome_figure(results: pd.DataFrame) -> Figure:
    """−log10 p along the genome, signed by the effect, with the hits in colour."""
    rows = _one_outcome(results).query("status == 'ok'")
    figure, (panel,) = panels(size=(9, 3.4))
    chromosome, position = rows["chr"].astype(int), rows["pos"].astype(float)
    first = position.groupby(chromosome).min()
    spans = position.groupby(chromosome).max() - first
    widths = spans + max(spans.sum() * 0.004, 1)
    starts = widths.cumsum() - widths
    x, y = position + chromosome.map(starts - first), -rows["log10_p"] * np.sign(rows["b"])
    hit, style = rows["p_fdr"] < SIGNIFICANCE, point_style(len(rows))
    for parity, shade in enumerate((GREY, "#b5b5b5")):
        chosen = ~hit & (chromosome % 2 == parity)
        panel.scatter(x[chosen], y[chosen], color=shade, **style)
    for chosen, colour, label in ((hit & (y > 0), COLOURS[0], "raises"), (hit & (y < 0), COLOURS[1], "lowers")):
        panel.scatter(x[chosen], y[chosen], color=colour, label=f"methylation {label} the outcome", s=14, lw=0)
    panel.axhline(0, color="black", lw=0.5)
    panel.set_xticks(starts + spans / 2, [{23: "X", 24: "Y"}.get(number, str(number)) for number in starts.index])
    panel.set(xlabel="Chromosome", ylabel="−log10 p × sign of effect")
    figure.legend(frameon=False, fontsize=8, ncols=2, loc="outside upper right")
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
        panel.scatter(chosen["b_age"], chosen["b_mr"], color=colour, s=16, lw=0, label=f"{kind} ({len(chosen):,})")
    panel.axhline(0, color=GREY, lw=0.5)
    panel.axvline(0, color=GREY, lw=0.5)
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


def _one_outcome(results: pd.DataFrame) -> pd.DataFrame:
    if results["outcome"].nunique() > 1:
        raise InputError("A figure shows one outcome. Pass only its rows.")
    return results
