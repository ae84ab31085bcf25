"""The report sections of ``associate``, ``change``, ``reliability`` and ``compare``."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pandas as pd

from epibridge.plugin import (
    GREY,
    Plot,
    ReportSection,
    RunRecord,
    Section,
    count,
    in_words,
    literal,
    number,
    panels,
    point_style,
)
from epibridge_plugins.cohort import figures
from epibridge_plugins.cohort.associating import kept
from epibridge_plugins.cohort.changing import Followed
from epibridge_plugins.cohort.paragraph import listing, methods_text, named, p_text

_MOST_FINDINGS = 4
_MOST_TRAITS = 8
_MOST_ROWS = 60
_MOST_PANELS = 9
_MOST_CELLS = 25
_LABELS = {"score": "Score", "trait": "Trait", "contrast": "Contrast", "level": "Group", "cohort": "Cohort"}
_LABELS |= {"n": "Samples", "events": "Events"}
_TESTS = {"p": "p", "p_fdr": "FDR", "ph_p": "Proportional hazards p", "i2": "I² (%)"}
_TESTS |= {"adjusted_for": "Also adjusted for", "reason": "Reason", "note": "Note"}
_CHANGE = {"score": "Score", "visit": "Visit", "contrast": "Contrast", "n": "People", "estimate": "Estimate"}
_CHANGE |= {"ci_low": "95% from", "ci_high": "95% to", "p": "p", "p_fdr": "FDR", "change_in_arm": "Change in arm"}
_CHANGE |= {"change_in_reference": "Change in reference", "technical_sd": "Technical SD", "reason": "Reason"}
_NOISE = {"score": "Score", "n": "People", "icc": "ICC", "icc_ci_low": "95% from", "icc_ci_high": "95% to"}
_NOISE |= {"technical_sd": "Technical SD", "detectable_change": "Detectable change"}
_NOISE |= {"people_one_arm": "People, one arm", "people_per_arm": "People per arm", "reason": "Reason"}
# Below this, over a quarter of a score's variance is technical.
_POOR_ICC = 0.75
_GAINS = {"score": "Score", "contrast": "Contrast", "value": "Value", "ci_low": "95% from", "ci_high": "95% to"}
_GAINS |= {"gain": "Gain", "gain_ci_low": "Gain from", "gain_ci_high": "Gain to", "p": "p", "p_fdr": "FDR"}
_GAINS |= {"from_best": "Less the best", "from_best_p": "p against the best", "reason": "Reason"}
_LIMITS = ("estimate", "ci_low", "ci_high")
_RATIO_LIMITS = ("ratio", "ratio_ci_low", "ratio_ci_high")


def _with_interval(value: float, low: float, high: float) -> str:
    """``1.20 (95% interval 1.10 to 1.31)``, or the value alone if it has none."""
    return number(value) + ("" if pd.isna(low) else f" (95% interval {number(low)} to {number(high)})")


def _discoveries(result: pd.DataFrame) -> tuple[str, pd.DataFrame]:
    """How many tests stand after correction, and the strongest of those rows."""
    standing, tests = result[result["p_fdr"] < 0.05], result["p"].count()
    sentence = f"The false discovery rate is below 0.05 in {len(standing):,} of {count(tests, 'test')}."
    return sentence if tests else "Nothing could be estimated.", standing.nsmallest(_MOST_FINDINGS, "p")


def _cautions(result: pd.DataFrame) -> list[str]:
    """The commonest reasons and notes of a result, as sentences."""
    reasons, notes = result["reason"].value_counts(), result["note"].dropna().astype(str).str.split("; ").explode()
    found = [f"No estimate in {count(rows, 'row')}, because of {why}." for why, rows in reasons.head(5).items()]
    return found + [f"In {count(rows, 'row')}: {text}." for text, rows in notes.value_counts().head(6).items()]


def _shown(result: pd.DataFrame, titles: dict[str, str]) -> pd.DataFrame:
    """Those columns among ``titles`` that hold anything, under their titles."""
    return result[[name for name in titles if name in result]].dropna(axis=1, how="all").rename(columns=titles)


def _results(result: pd.DataFrame, record: RunRecord) -> Section:
    parts: list[str | pd.DataFrame] = []
    for (model, effect), rows in result.groupby(["model", "effect"], sort=False):
        titled = dict(zip(_LIMITS, ("Estimate", "95% from", "95% to"), strict=True))
        meaning = f"The estimate is the {'change in the ' * effect.startswith(('trait', 'score'))}{effect}."
        if ratio := figures.RATIOS.get(model):
            columns = [*_RATIO_LIMITS, *(f"{name}_per_sd" for name in _RATIO_LIMITS)]
            titles = (ratio.capitalize(), "95% from", "95% to", "Per SD", "Per SD, from", "Per SD, to")
            titled = dict(zip(columns, titles, strict=True))
            meaning = f"The {ratio} is given per unit of the score, and per SD."
        same = [name for name in ("trait", "contrast") if name in rows and rows[name].nunique() == 1]
        meaning += "".join(f" The {name} is {named(rows[name].iloc[0])}." for name in same)
        if "term" in rows:
            meaning += (
                f" Rows with vs or per unit give the interaction: {'a ratio of ratios' if ratio else 'a difference'}."
            )
        parts += [meaning, _shown(rows.drop(columns=same), _LABELS | titled | _TESTS)]
    # With several cohorts the findings are the pooled ones, and with an interaction its tests.
    main = result[result["term"] == "interaction"] if "term" in result else result
    if "pooling" in main and (pooled := main[main["pooling"].notna()])["p"].count():
        main = pooled
    sentence, strongest = _discoveries(main)
    attention = _cautions(result)
    if "ph_p" in result and len(drifting := result[result["ph_p"] < 0.05]):
        attention.append(f"The hazard ratio seems to change with time for {listing(map(in_words, drifting['score']))}.")
    if "q_p" in result and len(differing := result[result["q_p"] < 0.05]):
        attention.append(f"The cohorts seem to differ for {listing(map(in_words, differing['score']))}.")
    return Section("Associations", parts, [sentence, *(_finding(row) for _, row in strongest.iterrows())], attention)


def _finding(row: pd.Series) -> str:
    details = [row.get("contrast"), row.get("cohort"), f"interaction, {row['level']}" if "level" in row else None]
    within = "; ".join(str(detail) for detail in details if pd.notna(detail) and detail != "1 vs 0")
    if ratio := figures.RATIOS.get(row["model"]):
        limits = _with_interval(*(row[f"{name}_per_sd"] for name in _RATIO_LIMITS))
        effect = f"{'ratio of ' * ('level' in row)}{ratio}{'s' * ('level' in row)} per SD {limits}"
    else:
        effect = f"{row['effect']} {_with_interval(*row[list(_LIMITS)])}"
    subject = f"{in_words(row['score'])} and {named(row['trait'])}{f' ({within})' if within else ''}"
    return f"{subject}: {effect}, {p_text(row['p'])}."


def _strongest(rows: pd.DataFrame, column: str, most: int) -> tuple[list[str], str]:
    """The ``most`` values of ``column`` with the smallest p-values, in table order, and a sentence if others exist."""
    smallest = rows.groupby(column, sort=False)["p"].min().fillna(2)
    if len(smallest) <= most:
        return list(smallest.index), ""
    chosen = smallest.index[smallest.index.isin(smallest.nsmallest(most).index)]
    return list(chosen), f" Of {len(smallest):,} {column}s, the {most} with the smallest p-values are drawn."


def _forests(result: pd.DataFrame, record: RunRecord) -> Section | None:
    traits, left_out = _strongest(result, "trait", _MOST_TRAITS)
    plots = []
    for trait in traits:
        rows = result[result["trait"] == trait]
        if len(rows) > _MOST_ROWS and "pooling" in rows and rows["q"].notna().any():
            rows = rows[rows["pooling"].notna()]
        scores, more = _strongest(rows, "score", max(1, _MOST_ROWS * rows["score"].nunique() // len(rows)))
        rows = rows[rows["score"].isin(scores)].head(2 * _MOST_ROWS)
        if rows["p"].notna().any():
            contrasts = rows["contrast"].dropna().unique() if "contrast" in rows else []
            caption = f"{trait}{f' ({contrasts[0]})' if len(contrasts) == 1 else ''}: estimates"
            caption += " and 95% intervals." if rows["se"].notna().any() else "."
            caption += " Diamonds are pooled over cohorts." * ("pooling" in rows)
            plots.append(Plot(figures.forest_plot(rows), caption + more, rows))
    return Section("Forest plots", [*filter(None, [left_out]), *plots]) if plots else None


def _overview(result: pd.DataFrame, record: RunRecord) -> Section | None:
    rows = figures.overall(result)
    if min(rows["trait"].nunique(), rows["score"].nunique()) < 2:
        return None
    traits, other_traits = _strongest(rows, "trait", _MOST_CELLS)
    scores, other_scores = _strongest(rows, "score", _MOST_CELLS)
    rows = rows[rows["trait"].isin(traits) & rows["score"].isin(scores)]
    caption = (
        "Effects per SD of each score, as odds ratios for categories: red is positive and blue negative. Grey cells "
        f"are not significant after Bonferroni's correction.{other_traits}{other_scores}"
    )
    return Section("Scores against traits", [Plot(figures.heatmap(rows), caption, rows)])


def _groups(result: pd.DataFrame, record: RunRecord) -> Section:
    traits, left_out = _strongest(result, "trait", _MOST_TRAITS)
    plots = []
    for trait in traits:
        scores, more = _strongest(result[result["trait"] == trait], "score", _MOST_PANELS)
        caption = f"Scores and {trait} in all samples, with no adjustment or weights.{more}"
        plots.append(Plot(figures.trait_plot(result, trait, scores), caption))
    return Section("Scores by group or trait", [*filter(None, [left_out]), *plots])


def _changes(result: pd.DataFrame, record: RunRecord) -> Section:
    sentence, strongest = _discoveries(result)
    found = [
        f"{in_words(row.score)}, {row.contrast}{f' at {row.visit}' * (row.model == 'baseline-adjusted')}: "
        f"{_with_interval(row.estimate, row.ci_low, row.ci_high)}{' per year' * ('per year' in row.effect)}, "
        f"{p_text(row.p)}."
        for row in strongest.itertuples()
    ]
    meaning = f"The estimate is the {'; or the '.join(dict.fromkeys(result['effect']))}."
    return Section("Change", [meaning, _shown(result, _CHANGE)], [sentence, *found], _cautions(result))


def _change_figures(result: pd.DataFrame, record: RunRecord) -> Section | None:
    if not result["p"].count():
        return None
    rows = result.loc[result["p"].nsmallest(_MOST_ROWS).index.sort_values()]
    scores = list(result.groupby("score", sort=False)["p"].min().dropna().nsmallest(_MOST_PANELS).index)
    noise = rows["technical_sd"].notna().any()
    effects = "Estimates and 95% intervals; the figures beside them are in each score's own unit."
    effects += " Grey bars span ± one technical SD in published blood replicates." * int(noise)
    effects += f" The {_MOST_ROWS} smallest p-values are drawn." * (len(result) > _MOST_ROWS)
    paths = f"Each person's change from their first visit (at most {figures.MOST_PATHS} an arm), and the mean of all."
    paths += " One person's change within the grey band can be technical noise alone." * int(noise)
    data = kept(result, "change", Followed)
    visits = data.trial.visits
    # People are numbered, as a report is made to be sent on.
    points = {"person": visits.person + 1, "visit": np.array(visits.names)[visits.visit]}
    points["arm"] = np.array([*(data.trial.arms or [""]), ""])[data.trial.arm[visits.person]]
    table = pd.DataFrame(points | {name: data.scores[name] for name in scores})
    plots = [Plot(figures.effects_plot(rows), effects, rows), Plot(figures.paths_plot(result, scores), paths, table)]
    return Section("Effects and paths", plots)


def _noise(result: pd.DataFrame, record: RunRecord) -> Section:
    ranked = result.dropna(subset="icc").sort_values("icc", ascending=False)
    found = [
        f"{in_words(row.score)}: ICC {_with_interval(row.icc, row.icc_ci_low, row.icc_ci_high)}. A change in one "
        f"person must exceed {number(row.detectable_change)} to be more than noise."
        for row in ranked.head(_MOST_FINDINGS).itertuples()
    ]
    attention = _cautions(result)
    if len(poor := ranked[ranked["icc"] < _POOR_ICC]):
        attention.append(f"Over a quarter of the variance is technical in {listing(map(in_words, poor['score']))}.")
    meaning = (
        "The ICC is the share of a score's variance that is not technical, so it is higher where people differ more. "
        "The technical SD and the detectable change are in the score's own unit."
    )
    parts: list[str | pd.DataFrame | Plot] = [meaning, _shown(result, _NOISE)]
    if len(rows := result.dropna(subset="icc").head(_MOST_PANELS)):
        figure, axes = panels(len(rows), columns=3)
        for panel, row in zip(axes, rows.itertuples(), strict=True):
            first, second = record.kept["reliability"][row.score].T
            panel.scatter((first + second) / 2, second - first, **point_style(len(first)))
            panel.axhspan(-row.detectable_change, row.detectable_change, color=GREY, alpha=0.15, lw=0, zorder=0)
            panel.set(xlabel="Mean of two measures", ylabel="Second less first")
            panel.set_title(literal(in_words(row.score)[:44]), fontsize=9)
        parts.append(Plot(figure, "Each person's first two measures. The band is the smallest detectable change."))
    return Section("Technical noise", parts, found, attention)


def _verdicts(rows: pd.DataFrame) -> Iterator[str]:
    if len(best := rows[rows["best"].fillna(False)]):
        top = best.iloc[0]
        yield (
            f"{in_words(top['score'])} has the highest {figures.metric(rows)}"
            + (f" for {top['contrast']}" if "contrast" in rows else "")
            + f": {_with_interval(top['value'], top['ci_low'], top['ci_high'])}, against "
            f"{number(top['covariates_value'])} for the covariates alone."
        )
        if not (rows["p_fdr"] < 0.05).any():
            yield "No score clearly adds to the covariates."
        elif len(close := rows[rows["from_best_p"] >= 0.05]):
            yield f"These data cannot tell it from {listing(map(in_words, close['score']))}."
        elif rows["from_best_p"].count():
            yield "It is clearly ahead of the others."


def _comparison(result: pd.DataFrame, record: RunRecord) -> Section:
    blocks = [rows for _, rows in result.groupby("contrast", sort=False)] if "contrast" in result else [result]
    ranked = pd.concat(rows.sort_values("value", ascending=False) for rows in blocks)
    meaning = (
        f"The value is the {figures.metric(result)} with the score, and the gain is what it adds to the covariates."
    )
    parts: list[str | pd.DataFrame | Plot] = [meaning, _shown(ranked, _GAINS)]
    if len(drawn := ranked.dropna(subset="value").head(_MOST_ROWS)):
        caption = "Gains and 95% intervals. Two intervals can overlap although the paired test tells the scores apart."
        parts.append(Plot(figures.gains_plot(drawn), caption, drawn))
    found = [sentence for rows in blocks[:_MOST_FINDINGS] for sentence in _verdicts(rows)]
    return Section("Scores compared", parts, found, _cautions(result))


def _methods(result: pd.DataFrame, record: RunRecord) -> Section:
    return Section("Methods", [methods_text(result)])


SECTIONS = [
    ReportSection("associate results", ("associate",), _results, 10),
    ReportSection("associate heatmap", ("associate",), _overview, 15),
    ReportSection("associate forest plots", ("associate",), _forests, 20),
    ReportSection("associate groups", ("associate",), _groups, 30),
    ReportSection("change results", ("change",), _changes, 10),
    ReportSection("change figures", ("change",), _change_figures, 20),
    ReportSection("reliability results", ("reliability",), _noise, 10),
    ReportSection("compare results", ("compare",), _comparison, 10),
    ReportSection("associate methods", ("associate", "change", "compare", "reliability"), _methods, 90),
]
