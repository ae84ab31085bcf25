"""The figures of the ``apply`` report. Each takes the data frame that `epibridge.apply` returned."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from epibridge import InputError
from epibridge.plugin import COLOURS, GREY, SexSignals, distributions, literal, panels, point_style
from epibridge_plugins.clocks.tables import accuracy, ages_for, clocks_of, run_of, sample_facts, score_intervals

MOST_WITH_BARS = 30


def plot_ages(result: pd.DataFrame, clocks: Sequence[str] | None = None) -> Figure:
    """Each clock's score against stated age, with r and the median distance from it. Few samples get intervals."""
    years, fits = sample_facts(result)["age"], accuracy(result).set_index("clock")
    if years.isna().all():
        raise InputError("This run has no ages to plot.")
    names, models = list(clocks or fits.index), {clock.name: clock for clock in clocks_of(result)}
    intervals = score_intervals(result) if len(result) <= MOST_WITH_BARS else None
    figure, axes = panels(len(names))
    for panel, name in zip(axes, names, strict=True):
        fit, (ages, unit) = fits.loc[name], ages_for(models[name], years)
        if intervals is not None:
            own = intervals[intervals["clock"] == name]
            panel.vlines(ages, own["low"], own["high"], color=COLOURS[0], lw=0.7, alpha=0.5)
        panel.scatter(ages, result[name], **point_style(len(result)))
        figures = [] if pd.isna(fit["r"]) else [f"r = {fit['r']:.2f}"]
        if pd.notna(fit["distance from age"]):
            panel.axline((ages.mean(), ages.mean()), slope=1, color=GREY, lw=0.8, ls="--")
            figures.append(f"{fit['distance from age']:.1f} {unit} from age")
        panel.set_title(f"{literal(name)}\n{', '.join(figures)}", fontsize=9)
        panel.set_xlabel("Gestational age (weeks)" if unit == "weeks" else "Age (years)", fontsize=8)
        panel.set_ylabel(_score_label(fit["unit"]), fontsize=8)
    return figure


def _score_label(unit: str) -> str:
    return "Score" if unit == "score" else f"Score ({literal(unit)})"


def plot_intervals(result: pd.DataFrame, clocks: Sequence[str] | None = None) -> Figure:
    """The first sample's scores with their 95% intervals, beside its stated age: a panel for each unit."""
    first = result.iloc[:1]
    table, models = score_intervals(first).dropna(subset="score"), {clock.name: clock for clock in clocks_of(result)}
    units = list(table[table["clock"].isin(clocks or models)].groupby("unit", sort=False))
    if not units:
        raise InputError("This sample has no score to plot.")
    sizes = [len(rows) + 1 for _, rows in units]
    figure, axes = panels(len(units), columns=1, size=(6.5, 0.55 + 0.25 * sum(sizes) / len(units)))
    axes[0].get_gridspec().set_height_ratios(sizes)  # type: ignore[union-attr]
    for panel, (unit, rows) in zip(axes, units, strict=True):
        heights = np.arange(len(rows))
        panel.hlines(heights, rows["low"], rows["high"], color=COLOURS[0])
        panel.scatter(rows["score"], heights, s=24)
        ages, age_unit = ages_for(models[rows["clock"].iloc[0]], sample_facts(first)["age"])
        if unit == age_unit and ages.count():
            panel.axvline(ages.iloc[0], color=GREY, lw=0.8, ls="--")
        panel.set_yticks(heights, rows["clock"].map(literal))
        panel.set_ylim(len(rows) - 0.3, -0.7)
        panel.set_xlabel(_score_label(str(unit)), fontsize=8)
    return figure


def plot_acceleration(result: pd.DataFrame, clocks: Sequence[str] | None = None, kind: str | None = "EAA") -> Figure:
    """Each clock's ``EAA`` or ``IAA``, or with None its score, in the groups of the sample sheet."""
    units = {clock.name: clock.unit for clock in clocks_of(result)}
    columns = {name: column for name in clocks or units if (column := f"{name}_{kind}" if kind else name) in result}
    if not columns:
        raise InputError(f"This run has no {kind or 'score'} to plot.")
    groups = sample_facts(result)["group"]
    groups = groups if groups.notna().any() else groups.fillna("all samples")
    figure, axes = panels(len(columns), columns=4 if groups.nunique() <= 5 else 2)
    for panel, (name, column) in zip(axes, columns.items(), strict=True):
        if kind:
            panel.axhline(0, color=GREY, lw=0.8)
        distributions(panel, dict(iter(result[column].groupby(groups))))
        panel.set_title(literal(name), fontsize=9)
        panel.set_ylabel(_score_label(units.get(name, "score")).replace("Score", kind or "Score", 1), fontsize=8)
    return figure


def plot_correlations(result: pd.DataFrame, clocks: Sequence[str] | None = None, kind: str | None = None) -> Figure:
    """Pearson correlations between the clocks' scores, or with ``kind`` between their ``EAA`` or ``IAA``."""
    columns = {f"{name}_{kind}" if kind else name: name for name in clocks or (c.name for c in clocks_of(result))}
    table = result[[column for column in columns if column in result]].rename(columns=columns).corr(min_periods=3)
    side = min(max(3.5, 0.42 * len(table) + 1.5), 10)
    figure, [panel] = panels(size=(side + 1, side))
    figure.colorbar(panel.imshow(table, vmin=-1, vmax=1, cmap="RdBu_r"), shrink=0.6, label="r")
    labels, size = list(map(literal, table.columns)), min(8, 420 / len(table))
    panel.set_xticks(range(len(table)), labels, rotation=90, fontsize=size)
    panel.set_yticks(range(len(table)), labels, fontsize=size)
    for (row, column), r in np.ndenumerate(table.to_numpy()) if len(table) <= 16 else ():
        colour = "white" if abs(r) > 0.6 else "black"
        panel.text(column, row, "" if np.isnan(r) else f"{r:.2f}", ha="center", va="center", fontsize=7, color=colour)
    return figure


def plot_sexes(result: pd.DataFrame) -> Figure:
    """Each sample's X and Y signals, coloured by its stated sex."""
    facts = sample_facts(result)
    if run_of(result).females is None or facts["X signal"].isna().all():
        raise InputError("This run has no stated sexes, or no X probes.")
    return SexSignals(*facts[["X signal", "Y signal"]].to_numpy().T).figure(facts["sex"])
