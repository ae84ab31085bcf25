"""Figures of the tables that `associate`, `change` and `compare` return."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from epibridge import InputError
from epibridge.plugin import COLOURS, GREY, Floats, distributions, in_words, literal, panels, point_style, some
from epibridge.stats.association.cox import kaplan_meier
from epibridge.stats.variables import MOST_LEVELS, Trait
from epibridge_plugins.cohort.associating import Tested, kept
from epibridge_plugins.cohort.changing import Followed
from epibridge_plugins.cohort.paragraph import p_text
from epibridge_plugins.cohort.replicates import DETECTABLE

RATIOS = {"logistic": "odds ratio", "cox": "hazard ratio"}
_LONGEST_LABEL = 44
MOST_PATHS = 150


def forest_plot(result: pd.DataFrame, trait: str | None = None, *, per_sd: bool = True) -> Figure:
    """The estimates for one ``trait`` (default: the first) with 95% intervals, per SD or per unit of the score.

    ``result`` may be any selection of rows. Odds and hazard ratios are drawn on a log scale.
    """
    rows = result[result["trait"] == _chosen(trait, list(result["trait"]))]
    model, suffix = rows["model"].iloc[0], "_per_sd" * per_sd
    values = rows[[f"{name}{suffix}" for name in ("estimate", "ci_low", "ci_high")]].to_numpy(dtype=float)
    shown = np.exp(values.clip(-50, 50)) if model in RATIOS else values
    parts = ["score", *(name for name in ("contrast", "level", "cohort") if name in rows and rows[name].nunique() > 1)]
    figure, panel = _forest(rows, parts, shown, null=1 if model in RATIOS else 0)
    if model in RATIOS:
        _ratio_axis(panel)
    panel.set_xlabel(_effect_label(rows.iloc[0], per_sd), fontsize=9)
    return figure


def _forest(
    rows: pd.DataFrame, parts: list[str], values: Floats, *, null: float = 0, written: Floats | None = None
) -> tuple[Figure, Axes]:
    """A line for each of ``rows``, labelled by the columns ``parts``.

    ``values``, shape (rows, 3), are estimates and their limits. They stand beside the lines too, unless ``written`` do.
    """
    figure, (panel,) = panels(size=(9, 0.9 + 0.22 * len(rows)))
    heights = np.arange(len(rows))
    pooled = rows["pooling"].notna().to_numpy() if "pooling" in rows else np.zeros(len(rows), dtype=bool)
    for kind, marker, colour in ((~pooled, "s", COLOURS[0]), (pooled, "D", COLOURS[1])):
        panel.hlines(heights[kind], values[kind, 1], values[kind, 2], color=colour, lw=1.2)
        panel.plot(values[kind, 0], heights[kind], marker, color=colour, ms=5)
    panel.axvline(null, color=GREY, lw=0.8, zorder=0)
    labels = rows.assign(score=rows["score"].map(in_words))[parts].to_numpy()
    panel.set_yticks(heights, [" · ".join(map(_label, row)) for row in labels])
    panel.set_ylim(len(rows) - 0.4, -0.6)
    panel.spines["left"].set_visible(False)
    panel.tick_params(axis="y", length=0)
    beside = values if written is None else written
    for height, figures, p, reason in zip(heights.tolist(), beside, rows["p"], rows["reason"], strict=True):
        text = _figures_text(figures, p) if pd.isna(reason) else reason.partition(":")[0]
        panel.text(1.02, height, text, transform=panel.get_yaxis_transform(), va="center", fontsize=8)
    return figure, panel


def trait_plot(result: pd.DataFrame, trait: str | None = None, scores: Sequence[str] | None = None) -> Figure:
    """A panel for each of ``scores`` (default: all) against one ``trait``, unadjusted and over all cohorts.

    Categories get box plots, a number a scatter plot, and survival Kaplan-Meier curves by third of the score.
    """
    data = kept(result, "associate", Tested)
    name = _chosen(trait, [one.name for one in data.traits])
    traits = [one for one in data.traits if one.name == name]
    names = [_chosen(score, list(data.scores)) for score in scores or dict.fromkeys(result["score"])]
    figure, axes = panels(len(names), columns=3)
    for panel, score in zip(axes, names, strict=True):
        values = np.where(np.isfinite(data.scores[score]), data.scores[score], np.nan)
        if traits[0].time is not None:
            _curves(panel, traits[0], traits[0].time, values)
            panel.set(xlabel=_label(data.roles["time"]), ylabel="Share without the event")
        elif traits[0].levels:
            _boxes(panel, traits, values)
        else:
            panel.scatter(traits[0].values, values, **point_style(len(values)))
            panel.set(xlabel=_label(name), ylabel="Score")
        panel.set_title(_label(score), fontsize=9)
    return figure


def heatmap(result: pd.DataFrame) -> Figure:
    """Each score's effect per SD on each trait, with cohorts pooled by random effects.

    Grey is a ``p_bonferroni`` of 0.05 or more. Odds and hazard ratios are printed as such, and coloured by their
    logarithm. Each trait has its own scale of colours, since their units differ.
    """
    rows = overall(result)
    rows = rows.assign(outcome=rows["contrast"].fillna(rows["trait"]) if "contrast" in rows else rows["trait"])
    if "level" in rows:
        rows["outcome"] += ", " + rows["level"]
    if rows.empty:
        raise InputError("The result has no estimates to draw.")
    y, scores = pd.factorize(rows["score"])
    x, traits = pd.MultiIndex.from_frame(rows[["trait", "outcome"]]).factorize()
    effects = rows["estimate_per_sd"]
    shades = (effects / effects.abs().groupby(x).transform("max")).where(rows["p_bonferroni"] < 0.05)
    grid = np.full((len(scores), len(traits)), np.nan)
    grid[y, x] = shades
    figure, (panel,) = panels(size=(4 + 0.55 * len(traits), 1.6 + 0.28 * len(scores)))
    panel.set_facecolor("#e4e4e4")
    panel.pcolormesh(grid, cmap="RdBu_r", vmin=-1.6, vmax=1.6)
    printed = effects.mask(rows["model"].isin(RATIOS), np.exp(effects.clip(-50, 50)))
    for column, row, value in zip(x + 0.5, y + 0.5, printed, strict=True):
        panel.text(column, row, f"{value:.3g}", ha="center", va="center", fontsize=7)
    names = [_label(trait if trait == outcome else f"{trait}: {outcome}") for trait, outcome in traits]
    panel.set_xticks(np.arange(len(traits)) + 0.5, names, rotation=40, ha="right")
    panel.set_yticks(np.arange(len(scores)) + 0.5, map(_label, scores))
    panel.invert_yaxis()
    return figure


def overall(result: pd.DataFrame) -> pd.DataFrame:
    """The rows that have an estimate; of several cohorts, those that pool them by random effects."""
    rows = result.dropna(subset="estimate_per_sd")
    return rows[rows["pooling"] == "random"] if "cohort" in rows and result["cohort"].nunique() > 1 else rows


def paths_plot(result: pd.DataFrame, scores: Sequence[str] | None = None) -> Figure:
    """Each person's change from their first visit, for ``scores`` (default: all) of a table that `change` returned.

    Thick lines are the arms' means, and the grey band is the change that technical noise alone can give.
    """
    data = kept(result, "change", Followed)
    trial, visits = data.trial, data.trial.visits
    names = [_chosen(score, list(data.scores)) for score in scores or dict.fromkeys(result["score"])]
    timed = (result["model"] == "mixed").any()
    place = np.asarray(visits.time) if timed else visits.visit
    rows = pd.DataFrame({"person": visits.person, "visit": visits.visit, "arm": trial.arm[visits.person], "at": place})
    figure, axes = panels(len(names), columns=3)
    for panel, name in zip(axes, names, strict=True):
        seen = rows.assign(score=data.scores[name])[np.isfinite(data.scores[name] + place) & (rows["arm"] >= 0)]
        seen["moved"] = seen["score"] - seen.groupby("person")["score"].transform("first")
        drawn = seen[seen.groupby("arm")["person"].rank(method="dense") <= MOST_PATHS]
        for arm, label in enumerate(trial.arms or ["mean"]):
            colour, own = COLOURS[arm % len(COLOURS)], seen[seen["arm"] == arm]
            paths = [path[["at", "moved"]].to_numpy() for _, path in drawn[drawn["arm"] == arm].groupby("person")]
            panel.add_collection(LineCollection(paths, colors=colour, lw=0.5, alpha=0.3))
            steps = own["visit"] if len(visits.names) <= MOST_LEVELS else own.groupby("person").cumcount()
            means = own.groupby(steps)[["at", "moved"]].mean()
            panel.plot(means["at"], means["moved"], "o-", color=colour, lw=2.2, ms=4, label=literal(label), zorder=3)
        if (noise := DETECTABLE * result.loc[result["score"] == name, "technical_sd"].max()) > 0:
            panel.axhspan(-noise, noise, color=GREY, alpha=0.15, lw=0, zorder=0)
        panel.set(ylabel="Change in score", xlabel=f"Time ({visits.unit}s)" if timed and visits.unit == "year" else "")
        if not timed:
            panel.set_xticks(range(len(visits.names)), [literal(visit[:20]) for visit in visits.names])
        panel.set_title(literal(in_words(name)[:44]), fontsize=9)
    axes[0].legend(frameon=False, fontsize=7)
    return figure


def effects_plot(result: pd.DataFrame) -> Figure:
    """The estimates in rows of a table that `change` returned, in baseline SDs, over a bar of ± one technical SD."""
    values = result[["estimate", "ci_low", "ci_high"]].div(result["baseline_sd"], axis=0).to_numpy(dtype=float)
    parts = ["score", *(name for name in ("visit", "contrast") if result[name].nunique() > 1)]
    own = result[["estimate", "ci_low", "ci_high"]].to_numpy(dtype=float)
    figure, panel = _forest(result, parts, values, written=own)
    noise = (result["technical_sd"] / result["baseline_sd"]).fillna(0)
    panel.barh(range(len(result)), 2 * noise, 0.7, -noise, color=GREY, alpha=0.2, lw=0, zorder=0)
    panel.use_sticky_edges = False
    panel.set_xlabel("Effect, in SDs of the score at baseline", fontsize=9)
    return figure


def gains_plot(result: pd.DataFrame) -> Figure:
    """Each score's gain with its 95% interval, for rows of a table that `compare` returned."""
    parts = ["score", *(["contrast"] if "contrast" in result and result["contrast"].nunique() > 1 else [])]
    figure, panel = _forest(result, parts, result[["gain", "gain_ci_low", "gain_ci_high"]].to_numpy(dtype=float))
    panel.set_xlabel(f"Gain in {metric(result)} over the covariates alone", fontsize=9)
    return figure


def metric(result: pd.DataFrame) -> str:
    """What a table that `compare` returned is judged by."""
    return str(result["metric"].iloc[0]).replace("R2", "R²")


def _chosen(name: str | None, names: list[str]) -> str:
    """``name`` if it is among ``names``, or by default the first of them."""
    if not names or (name is not None and name not in names):
        raise InputError(f"The result has no rows for {name or 'a figure'}. It has: {some(dict.fromkeys(names))}.")
    return names[0] if name is None else name


def _label(text: object) -> str:
    whole = str(text)
    half = _LONGEST_LABEL // 2
    return literal(whole if len(whole) <= _LONGEST_LABEL else f"{whole[:half]}…{whole[-half:]}")


def _figures_text(figures: Floats, p: float) -> str:
    interval = "" if np.isnan(figures[1]) else f" ({figures[1]:.3g} to {figures[2]:.3g})"
    return f"{figures[0]:.3g}{interval}, {p_text(p)}"


def _effect_label(row: pd.Series, per_sd: bool) -> str:
    trait = _label(row["trait"])
    if row["effect"].endswith("per unit of score"):
        effect = f"{RATIOS[row['model']].capitalize()} for" if row["model"] in RATIOS else "Change in"
        return f"{effect} {trait}, per {'SD' if per_sd else 'unit'} of the score"
    return f"{row['effect'].capitalize()} ({trait})" + ", in SDs of the score" * per_sd


def _ratio_axis(panel: Axes) -> None:
    panel.set_xscale("log")
    low, high = panel.get_xlim()
    steps = (1, 2, 5) if high / low < 500 else (1,)
    panel.xaxis.set_major_locator(MaxNLocator(6) if high / low < 8 else LogLocator(subs=steps))
    panel.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    panel.xaxis.set_minor_locator(NullLocator())


def _boxes(panel: Axes, traits: list[Trait], score: Floats) -> None:
    members = {one.levels[1]: one.values == 0 for one in traits[:1] if one.levels}
    members |= {one.levels[0]: one.values == 1 for one in traits if one.levels}
    groups = {level: score[member & ~np.isnan(score)] for level, member in members.items()}
    distributions(panel, {f"{level} ({len(values):,})": values for level, values in groups.items()})
    panel.set_ylabel("Score")


def _curves(panel: Axes, trait: Trait, time: Floats, score: Floats) -> None:
    known = np.flatnonzero(~np.isnan(score + time + trait.values + (0 if trait.entry is None else trait.entry)))
    if not len(known):
        return
    known = known[np.argsort(time[known])]
    third = np.searchsorted(np.quantile(score[known], [1 / 3, 2 / 3]), score[known])
    for number, label in enumerate(("lowest", "middle", "highest")):
        if len(rows := known[third == number]):
            entry = None if trait.entry is None else trait.entry[rows]
            surviving = kaplan_meier(time[rows], trait.values[rows] == 1, entry)
            start = 0 if entry is None else entry.min()
            colour = (COLOURS[0], GREY, COLOURS[1])[number]
            panel.step(np.r_[start, time[rows]], np.r_[1, surviving], where="post", c=colour, label=f"{label} third")
    panel.set_ylim(0, 1.03)
    panel.legend(frameon=False, fontsize=7, loc="lower left")
