"""The report sections of the training commands."""

from collections.abc import Mapping

import pandas as pd

from epibridge.plugin import Plot, ReportSection, RunRecord, Section, count, listed, number
from epibridge.stats.accuracy import accuracy
from epibridge_plugins.training import figures
from epibridge_plugins.training.paragraph import OPENINGS, methods_paragraph
from epibridge_plugins.training.screening.screen import change_sizes

_TOP_SITES = 20


def _clock(table: pd.DataFrame, record: RunRecord) -> Section:
    parts: list[str | pd.DataFrame | Plot] = [
        "Each sample is predicted by a fit that did not see it. The same folds chose lambda, in which a holdout has "
        "no part. Other cohorts may give other figures.",
        Plot(figures.plot_predictions(record.kept["predictions"]), "The lines mark perfect prediction."),
    ]
    if "median_error" in table:
        parts.insert(1, table)
    if len(path := record.kept["path"]) > 1:
        parts.append(Plot(figures.plot_path(path), "Cross-validated error on the fitted scale, ± one standard error."))
    if "tau" in table and table["tau"].nunique() > 1:
        caption = "A larger τ favours sites with high causality scores."
        caption += " Dotted lines mark p = 0.05 for survival." * ("p_survival" in table)
        parts.append(Plot(figures.plot_tau_sweep(table), caption, table))
    if "select" in table:
        parts.append(Plot(figures.plot_selections(table), "Each selection is made within the same folds.", table))
    found = []
    for kind, rows in record.kept["predictions"].groupby("evaluation", sort=False):
        fit = accuracy(rows["predicted"].to_numpy(float), rows["observed"].to_numpy(float))
        found.append(f"{kind.capitalize()}, {count(int(fit['n']), 'sample')}: {_accuracy(fit)}.")
    return Section("The trained clock", parts, found)


def _accuracy(fit: Mapping[str, float] | pd.Series) -> str:
    return f"r is {fit['r']:.2f} and the median error {number(fit['median_error'], 2)}"


def _screen(table: pd.DataFrame, record: RunRecord) -> Section:
    found = table[table["p_fdr"] < 0.05]
    summary = (
        f"{len(found):,} of {count(len(table), 'site')} change with age at an FDR of 5%: "
        f"{(found['b_age'] > 0).sum():,} gain methylation and {(found['b_age'] < 0).sum():,} lose it."
    )
    if "age_effect" in table:
        effects = table["age_effect"].value_counts()
        summary += (
            f" Allowing for tissue, {effects.get('shared', 0):,} change alike in all tissues and "
            f"{effects.get('tissue-specific', 0):,} change differently; "
            f"{(table['p_tissue_fdr'] < 0.05).sum():,} differ in level between tissues."
        )
    shown = [column for column in ("cpg", "n", "mean", "sd", "b_age", "r", "p_fdr", "mi") if column in table]
    plot = Plot(figures.plot_screen(table), "Blue sites in the first panel pass an FDR of 5%.")
    parts: list[str | pd.DataFrame | Plot] = [plot, table.nlargest(_TOP_SITES, "f")[shown]]
    if "age_effect" in table:
        parts.append(Plot(figures.plot_tissue_effects(table), "The points are the sites that change with age."))
    return Section("Sites that change with age", [summary, *parts], [summary])


def _sizes(table: pd.DataFrame, record: RunRecord) -> Section | None:
    if "age_change" not in table or (sizes := change_sizes(table)).empty:
        return None
    caption = "Medians, quartiles and extremes. The change with age is the line's, from the youngest to the oldest."
    return Section("Sizes of the changes", [Plot(figures.plot_change_sizes(table), caption, sizes), sizes])


def _knockout(table: pd.DataFrame, record: RunRecord) -> Section | None:
    if "fraction_removed" not in table:
        return None
    shown = list(table.filter(["fraction_removed", "sites", "shared", "r", "median_error"]))
    means = table.groupby(["round", "removed"], as_index=False)[shown].mean()
    caption = "Each point is a clock, tested on the same held-out samples. The line joins the rounds' means."
    found = [f"With {row['removed']:,.0f} sites removed, {_accuracy(row)}." for _, row in means.iterrows()]
    parts = [Plot(figures.plot_knockout(table), caption), means]
    return Section("Accuracy as clock sites are removed", parts, found[:1] + found[1:][-1:])


def _transfer(table: pd.DataFrame, record: RunRecord) -> Section:
    caption = "The diagonal uses held-out samples. Correlation depends on the range tested, so read the error too."
    found = f"Over the pairs of training and test groups, r runs from {table['r'].min():.2f} to {table['r'].max():.2f}."
    return Section(
        "Transfer between groups",
        [Plot(figures.plot_transfer(table), caption), table],
        [found] if table["r"].count() else [],
    )


def _trajectories(table: pd.DataFrame, record: RunRecord) -> Section:
    summary = (
        f"A spline fits better than a line at {(table['p_fdr'] < 0.05).sum():,} of {count(len(table), 'site')} "
        "(FDR 5%)."
    )
    plot = Plot(figures.plot_trajectories(table), "The least linear sites: LOWESS in blue, the line in orange.")
    return Section("Trajectories with age", [summary, plot, table.nlargest(_TOP_SITES, "f")], [summary])


def _enrichment(table: pd.DataFrame, record: RunRecord) -> Section | None:
    if table.empty:
        return None
    shown = ["annotation", "n_set", "n_background", "overlap", "expected", "fold", "odds_ratio", "auc", "p", "p_fdr"]
    plots = [Plot(figures.plot_enrichment(table), "Dashed lines mark an FDR of 10%.")] if table["p"].count() else []
    if "odds_ratio_low" in table and table["odds_ratio_low"].count():
        plots.append(Plot(figures.plot_odds_ratios(table), "Odds ratios with exact 95% intervals."))
    if (numeric := record.kept.get("numeric")) and numeric[1]:
        plots.append(Plot(figures.plot_annotations(*numeric), "Medians, quartiles and extremes."))
    rows = table.sort_values("p", kind="stable").filter([*shown, "genes", "reason"]).dropna(axis=1, how="all")
    untested = table.loc[table["p"].isna(), "annotation"]
    attention = [f"No test was possible for {listed(untested, 6)}."] if len(untested) else []
    passed = table[table["p_fdr"] < 0.05].sort_values("p")["annotation"]
    found = f"Passing an FDR of 5%, of {table['p'].count():,} tested: {listed(passed, 6) or 'none'}."
    return Section("Enrichment", [*plots, rows], [found] if table["p"].count() else [], attention)


SECTIONS = [
    ReportSection("training clock", ("train fit", "train causal"), _clock),
    ReportSection("training screen", ("train screen",), _screen),
    ReportSection("training sizes", ("train screen",), _sizes, 55),
    ReportSection("training knockout", ("train knockout",), _knockout),
    ReportSection("training transfer", ("train transfer",), _transfer),
    ReportSection("training trajectories", ("train trajectories",), _trajectories),
    ReportSection("training enrichment", ("enrich",), _enrichment),
    ReportSection("training methods", tuple(OPENINGS), lambda t, _: Section("Methods", [methods_paragraph(t)]), 80),
]
