"""The sections of the ``apply`` report."""

from collections.abc import Iterator
from itertools import compress

import pandas as pd

from epibridge.plugin import (
    Applied,
    Plot,
    ReportSection,
    RunRecord,
    Section,
    SexSignals,
    count,
    in_words,
    listed,
    number,
    some,
)
from epibridge.stats.acceleration import doubt_ages
from epibridge_plugins.clocks import figures, tables
from epibridge_plugins.clocks.paragraph import methods_paragraph
from epibridge_plugins.clocks.tables import score_intervals

_PANELS_IN_A_FIGURE = 12
# A panel takes a tenth of a second to draw, and a run may have 200 clocks.
_MOST_PANELS = 24
_MOST_GROUPS = 12
_MOST_NAMED = 6
_MOST_SCORES_LISTED = 1000
_Parts = list[str | pd.DataFrame | Plot]


def _in_figures(names: list[str]) -> list[list[str]]:
    drawn = names[:_MOST_PANELS]
    return [drawn[at : at + _PANELS_IN_A_FIGURE] for at in range(0, len(drawn), _PANELS_IN_A_FIGURE)]


def _drawn_values(result: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """The scores of these clocks with their intervals, and the sheet's ages and groups."""
    facts, models = tables.sample_facts(result), {clock.name: clock for clock in tables.clocks_of(result)}
    parts = []
    for name, rows in score_intervals(result.drop(columns=list(models.keys() - names))).groupby("clock", sort=False):
        ages, unit = tables.ages_for(models[str(name)], facts["age"])
        parts.append(rows.assign(age=ages.to_numpy(), age_unit=unit, group=facts["group"].to_numpy()))
    return pd.concat(parts)


def _scores(result: pd.DataFrame, record: RunRecord) -> Section:
    table, ages = tables.accuracy(result), tables.sample_facts(result)["age"]
    names = list(table["clock"])
    matrices = some(dict.fromkeys(matrix.name for matrix in tables.run_of(result).cohorts.matrices))
    summary = f"{count(len(result), 'sample')} from {matrices}, scored with {count(len(table), 'clock')}."
    found, plots = [summary], []
    if len(result) == 1:
        caption = "Each score with its 95% interval for measurement error, where that is known."
        caption += " The dashed line is the stated age." * bool(ages.count())
        if table["n"][:_MOST_PANELS].any():
            drawn = names[:_MOST_PANELS]
            plots = [Plot(figures.plot_intervals(result, drawn), caption, _drawn_values(result, drawn))]
        return Section(
            "Scores",
            [_each_score(result), *plots],
            [summary, *_one_sample(result, ages.iloc[0])],
            list(_doubts(result, ages)),
        )
    if result.empty:
        return Section("Scores", [summary])
    if ages.count():
        caption = "Score against stated age. On the dashed line they are equal."
        caption += " Bars are 95% intervals for measurement error." * (len(result) <= figures.MOST_WITH_BARS)
        plots = [
            Plot(figures.plot_ages(result, part), caption, _drawn_values(result, part)) for part in _in_figures(names)
        ]
        summary += (
            " r is the correlation with the stated age. The distance from age is the median absolute difference, and "
            "the offset is the mean of score less age; neither is measurement error. The slope and intercept are of "
            "the line of score on age."
        )
    elif tables.sample_facts(result)["group"].nunique() <= _MOST_GROUPS:
        caption = "The scores, with their median and quartiles."
        plots = [
            Plot(figures.plot_acceleration(result, part, None), caption, _drawn_values(result, part))
            for part in _in_figures(names)
        ]
    if plots and len(table) > _MOST_PANELS:
        summary += f" The first {_MOST_PANELS} are drawn. To draw others, name them first in --clock."
    if len(fits := table.dropna(subset=["r", "distance from age"])):
        each = [f"{row['clock']} {row['r']:.2f}" for _, row in fits.iterrows()]
        found.append(f"Correlation with the stated age: {listed(each, _MOST_NAMED)}.")
    return Section("Scores", [summary, table.dropna(axis=1, how="all"), *plots], found, list(_doubts(result, ages)))


def _amount(value: float, unit: object, digits: int = 3) -> str:
    return number(value, digits) + f" {unit}" * (unit != "score")


def _one_sample(result: pd.DataFrame, age: float) -> Iterator[str]:
    each = [
        f"{row['clock']} {_amount(row['score'], row['unit'])}"
        + f" (95% interval {number(row['low'])} to {number(row['high'])})" * bool(pd.notna(row["se"]))
        for _, row in score_intervals(result).dropna(subset="score").iterrows()
    ]
    if each:
        yield f"{listed(each, _MOST_NAMED)}."
    if pd.notna(age):
        yield f"The stated age is {age:.3g} years. A clock can lie years from it in a healthy person."


def _doubts(result: pd.DataFrame, ages: pd.Series) -> Iterator[str]:
    clocks = tables.clocks_of(result)
    ageing = {c.name: result[c.name].to_numpy(float) for c in clocks if (c.kind, c.unit) == ("chronological", "years")}
    if doubt := doubt_ages(ageing, ages.to_numpy(float)):
        yield doubt
    for topic in (Applied.OUTSIDE_TRAINING_AGES, Applied.RELATIVE):
        if names := [c.name for c in clocks if any(topic in s.notes for s in tables.run_of(result).results(c.name))]:
            yield f"{topic}: {listed(names, _MOST_NAMED)}."
    if 0 < ages.count() < len(ages):
        yield f"The sheet gives no age for {count(int(ages.isna().sum()), 'sample')}, and so there is no acceleration."
    if ages.count() and any(c.unit == "weeks" != tables.ages_for(c, ages)[1] for c in clocks):
        yield (
            "The sheet's ages were read as years, so the gestational clocks are not compared with them. If they are "
            "weeks of gestation, give --age-unit weeks."
        )


def _each_score(result: pd.DataFrame) -> pd.DataFrame:
    titles = {"low": "95% from", "high": "to", "technical_sd": "technical SD"}
    titles |= {"fill_se": "filling error", "depth_se": "error from read depth"}
    return score_intervals(result).drop(columns="se").rename(columns=titles).dropna(axis=1, how="all")


def _errors(result: pd.DataFrame, record: RunRecord) -> Section:
    intervals = score_intervals(result).dropna(subset="score")
    widths = intervals.assign(width=intervals["high"] - intervals["score"]).groupby("clock", sort=False)
    table = widths.agg(unit=("unit", "first"), usual=("width", "median"), widest=("width", "max")).reset_index()
    known, unknown = table.dropna(), table.loc[table["usual"].isna(), "clock"]
    parts, found = _Parts(), []
    if len(known):
        parts.append(
            "The same DNA gives a somewhat different score each time that it is measured. A score's interval holds the "
            "mean of many complete measurements about 19 times in 20. It joins technical noise with the error of "
            "filling missing probes. It does not say how well a clock tells age or health, and two scores must differ "
            "by about 1.4 times its half-width before noise is an unlikely cause."
        )
        parts.append(
            "The noise was measured in the blood of 36 adults on 450K arrays. Other tissues, platforms and "
            "laboratories may have more or less."
        )
    if len(unknown):
        parts.append(f"There is no interval for {listed(unknown, 12)}, whose measurement error is not known.")
    if len(known) and len(result) > 1:
        each = [f"±{_amount(row['usual'], row['unit'], 2)} for {row['clock']}" for _, row in known.iterrows()]
        found = [f"Measurement error leaves one sample's score uncertain by {listed(each, _MOST_NAMED)} (95%)."]
        parts.append(known.rename(columns={"usual": "usual interval (±)", "widest": "widest (±)"}))
        if len(result) * len(known) <= _MOST_SCORES_LISTED:
            parts.append(_each_score(result.drop(columns=list(unknown))))
        else:
            parts.append("For the clocks that are drawn, --figures saves each sample's interval with the scores.")
    return Section("Measurement error", parts, found)


def _coverage(result: pd.DataFrame, record: RunRecord) -> Section:
    cohorts = tables.run_of(result).cohorts
    # A failed sample has no values at all, and is listed under Quality.
    result = result[~result["sample"].isin(list(compress(cohorts.samples, cohorts.verdicts.failed)))]
    table = tables.coverage(result)
    incomplete = table[table["lowest coverage"] < 1].dropna(axis=1, how="all")
    attention = []
    if len(lacking := table[table["absent"] > 0]):
        each = [f"{row.clock} ({row.absent:,} of {row.probes:,})" for row in lacking.itertuples()]
        attention.append(f"The data lack probes of {listed(each, _MOST_NAMED)}.")
    if unscored := list(result.loc[result[table["clock"]].isna().any(axis=1), "sample"]):
        attention.append(f"At least one score is missing for {count(len(unscored), 'sample')}: {some(unscored)}.")
    if incomplete.empty:
        complete = "Every clock had all its probes in every usable sample. Nothing was filled."
        return Section("Coverage", [complete], attention=attention)
    explanation = (
        f"{len(incomplete)} of {count(len(table), 'clock')} lacked some values. An absent probe has no value in any "
        "sample; a gap is one sample's missing value. Coverage is the share of a clock's probes that a sample has. The "
        "filling error is the standard error that missing values add to a score."
    )
    return Section("Coverage", [explanation, incomplete], attention=attention)


def _quality(result: pd.DataFrame, record: RunRecord) -> Section | None:
    if "qc" not in result or (marked := result.loc[result["qc"].notna(), ["sample", "qc"]]).empty:
        return None
    failed = f"{count(len(marked), 'sample')} failed a check or had a score withheld"
    explanation = (
        f"{failed}. One with no methylation profile has no results. One that the "
        "cell reference does not fit has no fractions and no IAA. An impossible score is kept as it came out."
    )
    table = marked.rename(columns={"qc": "reason"})
    return Section("Quality", [explanation, table], attention=[f"{failed}: {some(list(marked['sample']))}."])


def _acceleration(result: pd.DataFrame, record: RunRecord) -> Section | None:
    groups = tables.sample_facts(result)["group"]
    levels, column = groups.nunique(), tables.run_of(result).labels["group"][0]
    meanings = {
        "EAA": "Age acceleration (EAA){}: how far a score lies above what is usual at that age.",
        "IAA": "Intrinsic age acceleration (IAA){}: the same, allowing also for cell fractions.",
    }
    parts: _Parts = [
        Plot(
            figures.plot_acceleration(result, names, kind),
            meaning.format(f" by {column}" * bool(levels)) + " Boxes mark the median and quartiles.",
            result[["sample", *(f"{name}_{kind}" for name in names)]].assign(group=groups),
        )
        for kind, meaning in meanings.items()
        for names in _in_figures([c.name for c in tables.clocks_of(result) if f"{c.name}_{kind}" in result])
        if levels <= _MOST_GROUPS
    ]
    found = []
    if levels > 1 and len(table := tables.by_group(result)):
        parts += [
            "Means with their standard errors, in which a person counts once. To test a difference, use associate.",
            table,
        ]
        means = table[(table["clock"] == table["clock"][0]) & (table["measure"] == "EAA")].dropna(subset="mean")
        each = [f"{number(row.mean, 2)} in {row.group}" for row in means.itertuples()]
        found = [f"Mean age acceleration by {table['clock'][0]}, with no test: {listed(each, _MOST_NAMED)}."]
    return Section("Age acceleration", parts, found) if parts else None


def _correlations(result: pd.DataFrame, record: RunRecord) -> Section | None:
    names = [clock.name for clock in tables.clocks_of(result)][:_MOST_PANELS]
    if len(names) < 2 or len(result) < 3:
        return None
    plots = [Plot(figures.plot_correlations(result, names), "Pearson correlations between the scores.")]
    if sum(f"{name}_EAA" in result for name in names) > 1:
        figure = figures.plot_correlations(result, names, "EAA")
        plots.append(
            Plot(figure, "Pearson correlations between the clocks' age accelerations, that is, apart from age.")
        )
    return Section("Agreement between clocks", plots)


def _outliers(result: pd.DataFrame, record: RunRecord) -> Section | None:
    table = tables.outliers(result)
    if table is None:
        return None
    found = (
        f"Samples over {tables.OUTLIER_SDS} robust SDs (from the median absolute deviation) from the median of a "
        f"clock's EAA, or of its score where there are no ages: {len(table) or 'none'}."
    )
    if table.empty:
        return Section("Outlying samples", [found])
    attention = (
        f"Far from the others, and kept in the results: {count(len(table), 'sample')} ({some(list(table['sample']))})."
    )
    table["furthest in"] = table["furthest in"].map(in_words)
    return Section("Outlying samples", [f"{found} They stay in the results.", table], attention=[attention])


def _sexes(result: pd.DataFrame, record: RunRecord) -> Section | None:
    facts = tables.sample_facts(result).set_axis(result["sample"]).dropna(subset=["sex", "X signal"])
    if facts.empty:
        return None
    signals, females = facts[["sex", "X signal", "Y signal"]], (facts["sex"] == "female").to_numpy(float)
    wrong = SexSignals(*facts[["X signal", "Y signal"]].to_numpy().T).mismatched(list(facts.index), females)
    verdict = f"The stated sex disagrees with the X probes in {len(wrong)} of {count(len(facts), 'sample')}."
    if not wrong:
        verdict = f"The stated sex agrees with the X probes ({count(len(facts), 'sample')})."
    caption = f"An X signal above {SexSignals.ONE_X_BELOW} indicates an inactive X chromosome, as in a female."
    plot = Plot(figures.plot_sexes(result), caption, signals.reset_index())
    if not wrong:
        return Section("Sex check", [verdict, plot] if len(facts) > 1 else [verdict])
    attention = f"{verdict} They may have been exchanged: {some(wrong)}."
    return Section("Sex check", [verdict, signals.loc[wrong].reset_index(), plot], attention=[attention])


def _replicates(result: pd.DataFrame, record: RunRecord) -> Section | None:
    table = tables.reliability(result)
    if table.empty:
        return None
    explanation = (
        f"Samples with the same {tables.run_of(result).labels['subject'][0]}, which the sheet does not tell apart by "
        "age, visit or tissue, are taken as replicates. The ICC is the intraclass correlation (two-way, absolute "
        "agreement, single rating) of the first two. Age is common to a pair, so that of EAA is stricter."
    )
    each = [
        f"{row.clock} {row.ICC:.2f}" for row in table[table["measure"] == "score"].dropna(subset="ICC").itertuples()
    ]
    found = f"Agreement (ICC) in {count(table['pairs'].max(), 'pair')} of replicates: {listed(each, _MOST_NAMED)}."
    return Section("Replicates", [explanation, table], [found] if each else [])


def _visits(result: pd.DataFrame, record: RunRecord) -> Section | None:
    occasions = tables.occasions(result).groupby(tables.sample_facts(result)["subject"]).nunique()
    if not (repeated := int((occasions > 1).sum())):
        return None
    found = f"{count(repeated, 'subject')} gave samples at several visits, or of several tissues."
    advice = "These are not replicates, and nor are they independent. To measure change between visits, use change."
    return Section("Repeated samples", [f"{found} {advice}"], [found])


def _methods(result: pd.DataFrame, record: RunRecord) -> Section:
    terms = [f"{c.name}: {c.terms}" for c in tables.clocks_of(result) if c.terms not in (None, "none stated")]
    return Section("Methods", [methods_paragraph(result), *([f"Terms of use. {'; '.join(terms)}."] if terms else [])])


SECTIONS = [
    ReportSection("clock scores", ("apply",), _scores, order=10),
    ReportSection("clock errors", ("apply",), _errors, order=12),
    ReportSection("sample quality", ("apply", "cells"), _quality, order=15),
    ReportSection("clock coverage", ("apply",), _coverage, order=20),
    ReportSection("clock acceleration", ("apply",), _acceleration, order=30),
    ReportSection("clock correlations", ("apply",), _correlations, order=50),
    ReportSection("clock outliers", ("apply",), _outliers, order=60),
    ReportSection("sex check", ("apply",), _sexes, order=70),
    ReportSection("clock replicates", ("apply",), _replicates, order=80),
    ReportSection("clock visits", ("apply",), _visits, order=85),
    ReportSection("clock methods", ("apply",), _methods, order=90),
]
