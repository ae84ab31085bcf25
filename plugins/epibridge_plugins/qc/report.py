"""The figures and sections of the ``qc`` report. A figure takes the data frame that `check` returned."""

import numpy as np
import pandas as pd
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from epibridge import InputError, run_record
from epibridge.plugin import (
    COLOURS,
    GREY,
    LEAST_CONTRAST,
    Plot,
    ReportSection,
    RunRecord,
    Section,
    SexSignals,
    count,
    literal,
    panels,
    point_style,
    some,
)
from epibridge_plugins.qc.chips import arrays_section, depth_section
from epibridge_plugins.qc.identity import CONTAMINATED, SAME_DONOR
from epibridge_plugins.qc.profiles import DENSITY_EDGES, OUTLIER_SDS
from epibridge_plugins.qc.samples import MOST_LACKING, Checked

_MOST_LINES = 500


def checked(result: pd.DataFrame) -> tuple[Checked, np.ndarray]:
    """What the run kept, and the rows of it that ``result`` still has."""
    kept = run_record(result).kept.get("qc")
    if not isinstance(kept, Checked):
        raise InputError("Pass the data frame that qc.check returned.")
    return kept, kept.facts.index.get_indexer(result["sample"])


def plot_densities(result: pd.DataFrame) -> Figure:
    """The distribution of each sample's betas, with the samples that did not pass in red."""
    kept, rows = checked(result)
    figure, [panel] = panels()
    middles, passed = (DENSITY_EDGES[1:] + DENSITY_EDGES[:-1]) / 2, result["passed"].to_numpy()
    for label, own, colour in (("passed", rows[passed], COLOURS[0]), ("did not pass", rows[~passed], COLOURS[1])):
        if len(drawn := kept.densities[own[:: len(own) // _MOST_LINES + 1]]):
            lines = np.stack([np.broadcast_to(middles, drawn.shape), drawn], axis=2)
            alpha = point_style(10 * len(drawn))["alpha"]
            panel.add_collection(LineCollection(list(lines), color=colour, lw=0.7, alpha=alpha, label=label))
    panel.autoscale()
    panel.set(xlabel="Beta", ylabel="Density")
    panel.legend(frameon=False, fontsize=8)
    return figure


def plot_components(result: pd.DataFrame, by: str | None = None) -> Figure:
    """The first principal components, coloured ``by`` the run's batch or group column, or by ``cohort``."""
    kept, rows = checked(result)
    scores, shares = kept.components.scores[rows], kept.components.shares
    if len(shares) < 2:
        raise InputError("This run has too few samples for principal components.")
    if by is not None and by not in kept.labels:
        raise InputError(f"This run can be coloured by {', '.join(kept.labels) or 'nothing'}, not by {by}.")
    labels = kept.labels[by].iloc[rows].fillna("unknown").to_numpy() if by else np.full(len(rows), "")
    levels = list(dict.fromkeys(labels))
    figure, axes = panels(len(shares) // 2)
    for first, panel in zip((0, 2), axes, strict=False):
        for number, level in enumerate(levels):
            across, up = scores[labels == level, first : first + 2].T
            marker = "osD^v"[number // len(COLOURS) % 5]
            panel.scatter(across, up, marker=marker, label=literal(level[:24]), **point_style(len(rows)))
        x, y = (f"PC{at + 1} ({shares[at]:.0%})" for at in (first, first + 1))
        panel.set(xlabel=x, ylabel=y)
    if by and len(levels) <= 2 * len(COLOURS):
        figure.legend(
            *axes[0].get_legend_handles_labels(),
            title=literal(by),
            loc="outside right upper",
            fontsize=8,
            frameon=False,
        )
    return figure


def plot_ages(result: pd.DataFrame, ages: pd.Series) -> Figure:
    """The age that a clock reads against the sheet's."""
    figure, [panel] = panels()
    panel.scatter(ages, result["predicted_age"], **point_style(len(result)))
    panel.axline((ages.mean(), ages.mean()), slope=1, color=GREY, lw=0.8, ls="--")
    panel.set(xlabel="Age in the sheet (years)", ylabel="Predicted age (years)")
    return figure


def _summary(result: pd.DataFrame, record: RunRecord) -> Section:
    failed = result.loc[~result["passed"], ["sample", "reason"]]
    verdict = f"{len(result) - len(failed):,} of {count(len(result), 'sample')} passed."
    doubt = checked(result)[0].doubt
    attention = [*([doubt] if doubt else [])]
    if len(failed):
        attention.append(f"{count(len(failed), 'sample')} did not pass: {some(list(failed['sample']))}.")
    parts = [verdict, *([doubt] if doubt else []), *([failed] if len(failed) else [])]
    return Section("Verdicts", parts, [verdict], attention)


def _densities(result: pd.DataFrame, record: RunRecord) -> Section:
    caption = "A line per sample, for up to 500 of each colour. A good array has a peak near 0 and another near 1."
    return Section("Beta values", [Plot(plot_densities(result), caption)])


def _components(result: pd.DataFrame, record: RunRecord) -> Section | None:
    kept = checked(result)[0]
    if len(kept.components.shares) < 2:
        return None
    explanation = (
        "Principal components are the directions in which the samples differ most, here over an even spread of "
        "autosomal probes. Plates or batches that lie apart differ technically: adjust for them in later analyses."
    )
    plots = [
        Plot(plot_components(result, by), f"Principal components{f', by {by}' if by else ''}.")
        for by in list(kept.labels) or [None]
    ]
    outliers = result.loc[result["outlier"], ["sample", "contrast", "missing"]]
    found = (
        f"Outliers, whose distance from their tissue's median profile is over {OUTLIER_SDS} robust SDs above the "
        f"usual one: {len(outliers) or 'none'}. That alone fails no sample, since disease can cause it too."
    )
    return Section("Samples among the others", [explanation, *plots, found, *([outliers] if len(outliers) else [])])


def _sheet(result: pd.DataFrame, record: RunRecord) -> Section | None:
    kept, rows = checked(result)
    facts, plots = kept.facts.iloc[rows].set_axis(result.index), []
    if facts["X signal"].notna().any():
        signals = SexSignals(*facts[["X signal", "Y signal"]].to_numpy().T)
        plots.append(Plot(signals.figure(facts["sex"]), "Samples right of the line look female."))
    if (facts["age"] + result["predicted_age"]).notna().any():
        plots.append(Plot(plot_ages(result, facts["age"]), "An exchanged sample often lies far from the line."))
    return Section("Sex and age", plots) if plots else None


def _identity(result: pd.DataFrame, record: RunRecord) -> Section:
    links = result.filter(["duplicate_of", "same_donor_as"]).notna().any(axis=1)
    found = f"Samples with the DNA of an earlier one: {links.sum() or 'none'}."
    if "snp_outliers" in result:
        links |= result["snp_outliers"] > CONTAMINATED
        found += f" snp_outliers above {CONTAMINATED} suggests contamination, though tumours pass it too."
    else:
        found += " There are no SNP (rs) probes, so only repeats of the same DNA can be found, not other visits."
    table = result.loc[links].filter(["sample", "duplicate_of", "same_donor_as", "snp_outliers"])
    return Section("Identity", [found, *([table] if len(table) else [])])


def _methods(result: pd.DataFrame, record: RunRecord) -> Section:
    sentences = [
        *record.kept.get("raw methods", ()),
        f"We checked {count(len(result), 'sample')} with epibridge {record['versions']['epibridge']}.",
        "A sample failed if its median beta at usually methylated probes exceeded that at usually unmethylated ones by "
        f"less than {LEAST_CONTRAST}, if over {MOST_LACKING:.0%} of its values were missing, if it was a copy of "
        "another, or if its X-chromosome methylation, DNA or cell composition contradicted the sample sheet.",
    ]
    if "intensity_sex" in result and result["intensity_sex"].notna().any():
        sentences.append(
            "From IDATs, a sample was taken to be female if its median intensity on Y was under a quarter of that on X."
        )
    if "snp_outliers" in result:
        sentences.append(
            f"Samples whose genotypes at the SNP probes agreed by over {SAME_DONOR} were taken to have one donor "
            "(Heiss and Just 2018, Clinical Epigenetics 10:73)."
        )
    return Section(
        "Methods", [" ".join([*sentences, f"In all, {count(int((~result['passed']).sum()), 'sample')} failed."])]
    )


SECTIONS = [
    ReportSection(f"qc {build.__name__.strip('_')}", ("qc",), build, order=10 * place)
    for place, build in enumerate([_summary, _densities, _components, _sheet, _identity, _methods], start=1)
] + [
    ReportSection("qc chips", ("qc", "apply"), arrays_section, order=15),
    ReportSection("qc depth", ("qc", "apply"), depth_section, order=16),
]
