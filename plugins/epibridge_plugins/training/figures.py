"""A figure for each training command. Each takes a table as the command returned it."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from epibridge import run_record
from epibridge.plugin import COLOURS, GREY, Bools, Floats, literal, panels, point_style
from epibridge_plugins.training.screening.screen import changes_by_set

_MOST_BARS, _MOST_LABELLED_CELLS, _LONGEST_LABEL = 40, 144, 55
ENRICHMENT_FDR = 0.1


def plot_predictions(predictions: pd.DataFrame) -> Figure:
    """Predicted values and their errors against observed ones, for each evaluation in `Trained.predictions`."""
    kinds = list(predictions.groupby("evaluation", sort=False))
    figure, axes = panels(2 * len(kinds), columns=2, size=(3.8, 3.3))
    for panel, errors, (kind, rows) in zip(axes[::2], axes[1::2], kinds, strict=True):
        panel.scatter(rows["observed"], rows["predicted"], **point_style(len(rows)))
        panel.axline((rows["observed"].mean(),) * 2, slope=1, color=GREY, lw=1)
        panel.set(xlabel="Observed", ylabel="Predicted", title=str(kind).capitalize())
        errors.scatter(rows["observed"], rows["predicted"] - rows["observed"], **point_style(len(rows)))
        errors.axhline(0, color=GREY, lw=1)
        errors.set(xlabel="Observed", ylabel="Predicted less observed")
    return figure


def plot_path(path: pd.DataFrame) -> Figure:
    """Cross-validated error along `Trained.path`, with the chosen lambda."""
    figure, (panel,) = panels()
    panel.fill_between(path["lambda"], path["mse"] - path["mse_se"], path["mse"] + path["mse_se"], alpha=0.25, lw=0)
    panel.plot(path["lambda"], path["mse"])
    chosen = path[path["chosen"]].iloc[0]
    panel.axvline(
        chosen["lambda"], color=COLOURS[1], lw=1, label=f"λ = {chosen['lambda']:.3g}, {chosen['sites']} sites"
    )
    panel.set(xscale="log", xlabel="λ", ylabel="Mean squared error")
    panel.legend(frameon=False)
    return figure


def plot_tau_sweep(accuracy: pd.DataFrame) -> Figure:
    """Error, correlation, number of sites and any test of survival against tau, from the ``accuracy`` of `causal`."""
    measures = {"Median error, years": accuracy["median_error"], "Correlation": accuracy["r"]}
    measures["Sites in the clock"] = accuracy["sites"].where(~accuracy["tau"].duplicated())
    if "p_survival" in accuracy:
        measures["−log10 p, signed by log HR"] = np.sign(accuracy["log_hr"]) * _surprise(accuracy["p_survival"])
    figure, axes = panels(len(measures), columns=2 if len(measures) == 4 else 3)
    for panel, (label, values) in zip(axes, measures.items(), strict=True):
        for kind, rows in accuracy.groupby("evaluation", sort=False):
            panel.plot(rows["tau"], values[rows.index], "o-", label=kind)
        panel.axvline(accuracy["tau"][accuracy["chosen"]].iloc[0], color=GREY, lw=1, ls="--", label="chosen")
        panel.set(xlabel="τ", ylabel=label)
    for side in (-1, 1) if "p_survival" in accuracy else ():
        axes[-1].axhline(side * np.log10(0.05), color=GREY, lw=0.8, ls=":")
    axes[0].legend(frameon=False, fontsize=8)
    return figure


def plot_selections(accuracy: pd.DataFrame) -> Figure:
    """Accuracy and size for each way of selecting sites, from the ``accuracy`` of `fit` with ``compare``."""
    figure, axes = panels(3, size=(3, 3.2))
    measures = {"r": "Correlation", "median_error": "Median error", "sites": "Sites in the clock"}
    for panel, (column, label) in zip(axes, measures.items(), strict=True):
        for kind, rows in accuracy.groupby("evaluation", sort=False):
            panel.plot(rows["select"], rows[column], "o", label=kind)
        panel.set(xlabel="Selection", ylabel=label, xmargin=0.15)
        panel.tick_params("x", rotation=30)
    axes[0].legend(frameon=False, fontsize=8)
    return figure


def plot_change_sizes(table: pd.DataFrame) -> Figure:
    """How far the marked sites and the others move over the cohort's ages, from `screen` with ``mark``."""
    groups = changes_by_set(table)
    figure, (panel,) = panels(size=(6.5, 1.2 + 0.4 * len(groups)))
    _boxes(panel, groups)
    panel.set_xlabel("Absolute change in beta, over the ages or between tissues")
    return figure


def plot_tissue_effects(table: pd.DataFrame) -> Figure:
    """How many sites have each kind of effect, and age's evidence beside the interaction's, from `screen`."""
    age, tissue, both = (table[f"p_{term}_fdr"] < 0.05 for term in ("age", "tissue", "interaction"))
    kinds = {"Tissue": tissue, "Age": age, "Age and tissue": age & tissue, "Age, by tissue": age & both}
    figure, (counts, strengths) = panels(2)
    counts.bar_label(counts.barh(list(kinds), [rows.sum() for rows in kinds.values()]), fontsize=8)
    counts.set(xlabel="Sites at an FDR of 5%", xmargin=0.15)
    counts.invert_yaxis()
    for (name, rows), colour in zip(table.groupby("age_effect"), COLOURS, strict=False):
        places = _surprise(rows["p_age"]), _surprise(rows["p_interaction"])
        strengths.scatter(*places, color=colour, label=name, rasterized=True, **point_style(int(age.sum())))
        strengths.legend(frameon=False, fontsize=8)
    strengths.set(xlabel="−log10 p of age", ylabel="−log10 p of age × tissue")
    return figure


def plot_screen(table: pd.DataFrame) -> Figure:
    """Significance against slope, the p-values, and mutual information against correlation if it was computed."""
    figure, axes = panels(2 + ("mi" in table), size=(3.3, 3.1))
    style = point_style(len(table))
    dots = {"ls": "", "marker": "o", "ms": style["s"] ** 0.5, "mew": 0, "alpha": style["alpha"], "rasterized": True}
    found = table["p_fdr"] < 0.05
    for rows, colour in (table[~found], GREY), (table[found], COLOURS[0]):
        axes[0].plot(100 * rows["b_age"], _surprise(rows["p"]), color=colour, **dots)
    axes[0].set(xlabel="Percentage points per year", ylabel="−log10 p")
    axes[1].hist(table["p"].dropna(), bins=40, range=(0, 1))
    axes[1].set(xlabel="p", ylabel="Sites")
    if "mi" in table:
        axes[2].plot(table["r"], table["mi"], **dots)
        axes[2].set(xlabel="Correlation with age", ylabel="Mutual information, nats")
    return figure


def plot_knockout(clocks: pd.DataFrame) -> Figure:
    """Held-out accuracy against the share of sites removed, from `Knockout.clocks`."""
    figure, axes = panels(2)
    removed = 100 * clocks["fraction_removed"]
    for panel, column, label in zip(axes, ["r", "median_error"], ["Correlation", "Median error"], strict=True):
        panel.scatter(removed, clocks[column], **point_style(len(clocks)))
        panel.plot(clocks[column].groupby(removed).mean())
        panel.set(xlabel="Sites removed, %", ylabel=label)
    return figure


def plot_transfer(table: pd.DataFrame) -> Figure:
    """Train × test matrices of correlation, error, bias and the likeness of weights, from `transfer`."""
    trained, tested = table["train"].unique(), table["test"].unique()
    side = max(3.2, 1.4 + 0.4 * len(tested))
    figure, axes = panels(4, columns=2 if len(tested) < 8 else 1, size=(side, side))
    bias = table["bias"].abs().max()
    scales = [
        ("r", "Correlation", "RdBu", -1, 1),
        ("median_error", "Median error", "Oranges", 0, table["median_error"].max()),
        ("bias", "Bias", "PuOr_r", -bias, bias),
        ("weight_r", "Correlation of shared weights", "RdBu", -1, 1),
    ]
    for panel, (column, title, colours, low, high) in zip(axes, scales, strict=True):
        cells = table.pivot(index="train", columns="test", values=column).loc[trained, tested].to_numpy(float)
        panel.imshow(cells, cmap=colours, vmin=low, vmax=high)
        for (row, place), value in np.ndenumerate(cells):
            if cells.size <= _MOST_LABELLED_CELLS and not np.isnan(value):
                ink, text = "white" if abs(value) > 0.6 * high else "black", f"{value:.{2 if high < 10 else 1}f}"
                panel.text(place, row, text, ha="center", va="center", color=ink, fontsize=8)
        panel.set_xticks(range(len(tested)), list(map(literal, tested)), rotation=45, ha="right")
        panel.set_yticks(range(len(trained)), list(map(literal, trained)))
        panel.set(xlabel="Tested on", ylabel="Trained on", title=title)
    return figure


def plot_trajectories(table: pd.DataFrame) -> Figure:
    """The least linear sites of `trajectories`, each with its curve and its line."""
    ages, grid, examples = run_record(table).kept["trajectories"]
    figure, axes = panels(max(1, len(examples)), columns=3)
    for panel, site in zip(axes, examples, strict=False):
        measured = ~np.isnan(site.values)
        panel.scatter(ages, site.values, color=GREY, **point_style(3 * len(ages)))
        panel.plot(grid, np.polyval(np.polyfit(ages[measured], site.values[measured], 1), grid), color=COLOURS[1], lw=1)
        panel.plot(grid, site.curve, color=COLOURS[0], lw=2)
        panel.set(xlabel="Age", ylabel="Beta")
        panel.set_title(literal(site.cpg), fontsize=10)
    return figure


def plot_enrichment(table: pd.DataFrame) -> Figure:
    """−log10 of each annotation's FDR, to the right where the set is enriched or has higher values."""
    rows = table.dropna(subset="p").nsmallest(_MOST_BARS, "p")
    signed = np.where(rows["p_enriched"] < rows["p_depleted"], 1, -1) * _surprise(rows["p_fdr"]).to_numpy()
    order = np.argsort(signed, kind="stable")
    figure, (panel,) = panels(size=(6.5, 1 + 0.28 * max(len(rows), 3)))
    colours = np.where(rows["p_fdr"] < ENRICHMENT_FDR, np.where(signed > 0, *COLOURS[:2]), GREY)
    panel.barh(range(len(rows)), signed[order], color=colours[order])
    panel.set_yticks(range(len(rows)), [literal(name[:_LONGEST_LABEL]) for name in rows["annotation"].iloc[order]])
    panel.axvline(0, color="black", lw=0.8)
    for side in (-1, 1):
        panel.axvline(side * -np.log10(ENRICHMENT_FDR), color=GREY, lw=0.8, ls="--")
    panel.set_xlabel("−log10 FDR (left: depleted; right: enriched)")
    return figure


def plot_odds_ratios(table: pd.DataFrame) -> Figure:
    """Odds ratios with their 95% intervals, for the rows of `enrich` with the smallest p. An open end is infinite."""
    rows = table.dropna(subset="odds_ratio_low").nsmallest(_MOST_BARS, "p").sort_values("odds_ratio")
    figure, (panel,) = panels(size=(6.5, 1 + 0.28 * max(len(rows), 3)))
    with np.errstate(divide="ignore"):
        logs = np.log2(rows[["odds_ratio", "odds_ratio_low", "odds_ratio_high"]].to_numpy(float))
    edge = 1.1 * np.abs(logs[np.isfinite(logs)]).max(initial=1)
    panel.hlines(range(len(rows)), *logs.clip(-edge, edge).T[1:])
    panel.plot(np.where(np.isfinite(logs[:, 0]), logs[:, 0], np.nan), range(len(rows)), "o")
    panel.set_yticks(range(len(rows)), [literal(name[:_LONGEST_LABEL]) for name in rows["annotation"]])
    panel.axvline(0, color=GREY, lw=0.8)
    panel.set(xlabel="log2 odds ratio", xlim=(-edge, edge), ylim=(-0.7, len(rows) - 0.3))
    return figure


def plot_annotations(in_set: Bools, annotations: Mapping[str, Floats]) -> Figure:
    """Each numeric annotation in the set and in the rest of its background."""
    figure, axes = panels(len(annotations), columns=2, size=(3.8, 1.7))
    for panel, (name, values) in zip(axes, annotations.items(), strict=True):
        known = np.isfinite(values)
        _boxes(panel, {"Set": values[known & in_set], "Rest": values[known & ~in_set]})
        panel.set_xlabel(literal(name))
    return figure


def _boxes(panel: Axes, groups: Mapping[str, ArrayLike]) -> None:
    """Boxes with whiskers to the extremes: a whole array has too many sites to draw."""
    for place, values in enumerate(map(np.asarray, groups.values())):
        if values.size:
            least, low, median, high, most = np.percentile(values, range(0, 101, 25))
            panel.hlines(place, least, most, color=GREY, lw=1, zorder=0)
            panel.barh(place, high - low, 0.6, low, color=COLOURS[5])
            panel.vlines(median, place - 0.3, place + 0.3, color="black")
    panel.set_yticks(range(len(groups)), [f"{literal(name)} ({np.size(own):,})" for name, own in groups.items()])
    panel.invert_yaxis()


def _surprise(p: pd.Series) -> pd.Series:
    return -np.log10(p.clip(lower=1e-300))
