"""The sections of the ``qc`` report."""

import pandas as pd

from epibridge.plugin import LEAST_CONTRAST, Plot, ReportSection, RunRecord, Section, SexSignals, count, some
from epibridge_plugins.qc import figures
from epibridge_plugins.qc.chips import arrays_section, depth_section
from epibridge_plugins.qc.identity import CONTAMINATED, SAME_DONOR
from epibridge_plugins.qc.profiles import OUTLIER_SDS
from epibridge_plugins.qc.samples import MOST_LACKING


def _summary(result: pd.DataFrame, record: RunRecord) -> Section:
    failed = result.loc[~result["passed"], ["sample", "reason"]]
    verdict = f"{len(result) - len(failed):,} of {count(len(result), 'sample')} passed."
    doubt = figures.checked(result)[0].doubt
    attention = [*([doubt] if doubt else [])]
    if len(failed):
        attention.append(f"{count(len(failed), 'sample')} did not pass: {some(list(failed['sample']))}.")
    parts = [verdict, *([doubt] if doubt else []), *([failed] if len(failed) else [])]
    return Section("Verdicts", parts, [verdict], attention)


def _densities(result: pd.DataFrame, record: RunRecord) -> Section:
    caption = "A line per sample, for up to 500 of each colour. A good array has a peak near 0 and another near 1."
    return Section("Beta values", [Plot(figures.plot_densities(result), caption)])


def _components(result: pd.DataFrame, record: RunRecord) -> Section | None:
    kept = figures.checked(result)[0]
    if len(kept.components.shares) < 2:
        return None
    explanation = (
        "Principal components are the directions in which the samples differ most, here over an even spread of "
        "autosomal probes. Plates or batches that lie apart differ technically: adjust for them in later analyses."
    )
    plots = [
        Plot(figures.plot_components(result, by), f"Principal components{f', by {by}' if by else ''}.")
        for by in list(kept.labels) or [None]
    ]
    outliers = result.loc[result["outlier"], ["sample", "contrast", "missing"]]
    found = (
        f"Outliers, whose distance from their tissue's median profile is over {OUTLIER_SDS} robust SDs above the "
        f"usual one: {len(outliers) or 'none'}. That alone fails no sample, since disease can cause it too."
    )
    return Section("Samples among the others", [explanation, *plots, found, *([outliers] if len(outliers) else [])])


def _sheet(result: pd.DataFrame, record: RunRecord) -> Section | None:
    kept, rows = figures.checked(result)
    facts, plots = kept.facts.iloc[rows].set_axis(result.index), []
    if facts["X signal"].notna().any():
        signals = SexSignals(*facts[["X signal", "Y signal"]].to_numpy().T)
        plots.append(Plot(signals.figure(facts["sex"]), "Samples right of the line look female."))
    if (facts["age"] + result["predicted_age"]).notna().any():
        plots.append(Plot(figures.plot_ages(result, facts["age"]), "An exchanged sample often lies far from the line."))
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
