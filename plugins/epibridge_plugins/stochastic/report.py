"""The sections of the reports on ``stochastic fit``, ``build`` and ``rr2``."""

from collections.abc import Callable, Iterator
from functools import partial

import pandas as pd

from epibridge.plugin import Plot, ReportSection, RunRecord, Section, count
from epibridge_plugins.stochastic import figures
from epibridge_plugins.stochastic.paragraph import process_sentences, rr2_sentences

_FIT, _BUILD, _RR2 = "stochastic fit", "stochastic build", "stochastic rr2"


def _fit(result: pd.DataFrame, record: RunRecord) -> Section:
    fit, facts = record.kept["stochastic fit"], record["details"]["fit"]
    summary = (
        f"gamma × sigma is {facts['gamma_sigma']:.3g}, from gamma {facts['gamma']:.3g} and sigma {facts['sigma']:.3g}. "
        f"The model misses the old group's means by a median of {facts['median_error']:.2g}; with no change at all it "
        f"would be {facts['median_error_with_no_change']:.2g}. The data determine the product far better than either "
        "factor."
    )
    found = f"Random change meets the old group's means to a median of {facts['median_error']:.2g} in beta."
    caption = "The best fit at each gamma, with the chosen one in orange; and each CpG's change from young to old."
    return Section("The fitted process", [summary, Plot(figures.plot_fit(fit), caption), fit.profile], [found])


def _cpgs(result: pd.DataFrame, record: RunRecord) -> Section:
    fit = record.kept["stochastic fit"]
    chances = fit.effects["chance"]
    spread = (chances @ (1 - chances)) ** 0.5
    text = (
        f"In one step {chances.sum():.3g} of the {len(chances):,} CpGs change (SD {spread:.2g}). "
        "Such counts depend on gamma, which the data hardly determine; the drift per year does not."
    )
    caption = "Each CpG's means, effect and modelled changes. In the last panel the model is orange."
    plots = [
        Plot(figures.plot_cpgs(fit), caption, fit.effects),
        Plot(figures.plot_one_cpg(*record.kept["stochastic strongest"]), "The CpG with the largest effect."),
    ]
    return Section("Each CpG", [text, *plots])


def _cell(result: pd.DataFrame, record: RunRecord) -> Section:
    return Section("One CpG", [Plot(figures.plot_cell(result), "Methylation at each step.", result)])


def _twin(result: pd.DataFrame, record: RunRecord) -> Section:
    twin = record.kept["stochastic twin"]
    caution = (
        f"{twin.clock.name} uses {count(len(twin.clock.probes), 'CpG')}. The simulated cohorts share their starting "
        "profiles, so only the real test samples, where there are any, say how it will do on real data."
    )
    scatter = Plot(figures.plot_predictions(twin), "Predicted against true age.")
    path = Plot(figures.plot_path(twin), "The elastic net's path, with the chosen lambda in orange.")
    parts = [caution, twin.accuracy, scatter, path]
    if len(twin.builds) > 1:
        parts += [
            f"The clock is the mean of {len(twin.builds)} builds; the path and the simulated cohorts are the first "
            "one's. In the test samples, each has this r with age and this distance (SD, years) from the mean:",
            twin.builds,
        ]
    real = twin.accuracy[twin.accuracy["cohort"] == "real test"].dropna(subset="r").itertuples()
    found = [f"In {count(row.n, 'real sample')} that did not build it, r with age is {row.r:.2f}." for row in real]
    return Section("The clock", parts, found, [] if found else ["No real samples were left to test the clock."])


def _rr2(result: pd.DataFrame, record: RunRecord) -> Section:
    run = record.kept["stochastic rr2"]
    parts: list[str | pd.DataFrame | Plot] = [
        "RR2 is the R² of the stochastic clock with age, divided by that of the original. It can exceed 1.",
        Plot(figures.plot_rr2(run), "RR2 with its bootstrap 95% interval. Dashed lines are means over cohorts."),
        Plot(figures.plot_r2(run), "The two R² of each ratio."),
        run.table.dropna(axis=1, how="all"),
    ]
    attention = []
    if run.table["narrowed"].any():
        attention = ["The samples that built a clock took the extreme ages with them, which changes RR2 (narrowed)."]
    if run.summary["cohorts"].max() > 1:
        caption = (
            "If a twin explained only what its original misses, its points would lie on a line through the origin."
        )
        parts += ["Across cohorts:", run.summary.dropna(axis=1, how="all"), Plot(figures.plot_control(run), caption)]
    if len(run.tests):
        parts += ["One-sided tests that the first pair has a higher RR2 than the second:", run.tests]
    found = [
        f"{row.stochastic} reaches {row.rr2_mean:.0%} of {row.original}'s R², in {count(row.cohorts, 'cohort')}."
        for row in run.summary.dropna(subset="rr2_mean").itertuples()
    ]
    return Section("RR2", [*parts, *attention], found, attention)


def _scatters(result: pd.DataFrame, record: RunRecord) -> Section:
    run = record.kept["stochastic rr2"]
    caption = "Each original clock (blue) and its twin (orange) against age."
    caption += f" The first {figures.MOST_SCATTERS} rows of the table are drawn." * (
        len(run.table) > figures.MOST_SCATTERS
    )
    return Section("Scores against age", [Plot(figures.plot_predictions(run), caption)])


def _associations(result: pd.DataFrame, record: RunRecord) -> Section | None:
    run = record.kept["stochastic rr2"]
    if run.associations is None:
        return None
    reading = (
        "An association seen in the original but not in its twin points to a non-stochastic cause, and one lost from "
        "EAA to IAA to cell composition. p_difference tests whether the two clocks' associations differ. "
    )
    if record["options"]["preset"] != "paper":
        reading += "seen_in names one clock alone only if they do, and is otherwise undecided."
    plots = []
    if run.associations["seen_in"].notna().any():
        plots.append(Plot(figures.plot_associations(run), "Inside the grey band p is above 0.05."))
        if run.table["rr2"].notna().groupby(run.table["cohort"]).any().sum() > 1:
            plots.append(Plot(figures.plot_associations(run, by_cohort=True), "The same in each cohort."))
    if "estimate_build_sd" in run.associations:
        reading += " estimate_build_sd is the SD of the estimate between the single builds whose mean a twin is."
    table = run.associations.drop(columns=["model", "se_original", "se_stochastic"])
    return Section("Associations", [reading, *plots, table.dropna(axis=1, how="all")])


def _methods(sentences: Callable[[RunRecord], Iterator[str]], result: pd.DataFrame, record: RunRecord) -> Section:
    software = f"The analysis used epibridge {record['versions']['epibridge']}."
    return Section("Methods", [" ".join([*sentences(record), software])])


SECTIONS = [
    ReportSection("stochastic clock", (_BUILD,), _twin, 10),
    ReportSection("stochastic process", (_FIT, _BUILD), _fit, 20),
    ReportSection("stochastic CpGs", (_FIT, _BUILD), _cpgs, 30),
    ReportSection("stochastic cell", ("stochastic cell",), _cell, 10),
    ReportSection("stochastic process methods", (_FIT, _BUILD), partial(_methods, process_sentences), 90),
    ReportSection("stochastic RR2", (_RR2,), _rr2, 10),
    ReportSection("stochastic associations", (_RR2,), _associations, 20),
    ReportSection("stochastic scatter plots", (_RR2,), _scatters, 30),
    ReportSection("stochastic RR2 methods", (_RR2,), partial(_methods, rr2_sentences), 90),
]
