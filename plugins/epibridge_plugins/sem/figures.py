"""Figures of SEM loads and of their reliability."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator
from numpy.typing import ArrayLike

from epibridge.plugin import COLOURS, GREY, Bools, Floats, distributions, literal, panels, point_style
from epibridge_plugins.sem.calling import DIRECTION_LOADS, DIRECTIONS, LOG_SUFFIX, SUBTYPE_LOADS
from epibridge_plugins.sem.references.classes import CLASSES
from epibridge_plugins.sem.replicates.agreement import MIXTURE_RANGE
from epibridge_plugins.sem.replicates.pairs import CONCORDANCE

_LOG_LABEL = "log10(count + 1)"
_SIZE = (3.8, 3.1)
_LOADS = [load + suffix for load in DIRECTION_LOADS for suffix in ("", *(f"_{name}" for name in CLASSES))]
_STAGES = {"": ("All calls", COLOURS[2]), "_filtered": ("Filtered", COLOURS[3])}


def _by_direction(x: str, y: str) -> tuple[Figure, list[tuple[str, Axes, str]]]:
    """A labelled panel and a colour for each direction's load."""
    figure, axes = panels(len(DIRECTION_LOADS), size=_SIZE)
    for load, panel in zip(DIRECTION_LOADS, axes, strict=True):
        panel.set(title=load, xlabel=x, ylabel=y)
    return figure, list(zip(DIRECTION_LOADS, axes, COLOURS, strict=False))


def _by_load(x: str, y: str, *, subtypes: bool = True) -> tuple[Figure, list[tuple[str, Axes, str]]]:
    """As `_by_direction`, with each direction's subtypes beside it."""
    if not subtypes:
        return _by_direction(x, y)
    figure, axes = panels(len(_LOADS), size=(2.4, 2.4))
    for load, panel in zip(_LOADS, axes, strict=True):
        panel.set_title(load.replace("_", ", "), fontsize=9)
    figure.supxlabel(x, fontsize=10)
    figure.supylabel(y, fontsize=10)
    return figure, [(load, panel, COLOURS[load.startswith("hyper")]) for load, panel in zip(_LOADS, axes, strict=True)]


def plot_loads(loads: pd.DataFrame) -> Figure:
    """Histograms of the log loads in a result of `detect`, and one direction against the other."""
    figure, (*histograms, both) = panels(3, size=(3.1, 2.9))
    logs = [loads[load + LOG_SUFFIX] for load in DIRECTION_LOADS]
    for load, values, panel, colour in zip(DIRECTION_LOADS, logs, histograms, COLOURS, strict=False):
        panel.hist(values.dropna(), bins=25, color=colour)
        panel.set(title=load, xlabel=_LOG_LABEL, ylabel="Samples")
    both.scatter(*logs, color=GREY, **point_style(len(loads)))
    both.set(xlabel=f"hypoSEM, {_LOG_LABEL}", ylabel=f"hyperSEM, {_LOG_LABEL}")
    return figure


def plot_load_by_age(loads: pd.DataFrame, ages: ArrayLike) -> Figure:
    """The log loads in a result of `detect`, with any subtypes, against ``ages``, one for each of its rows."""
    figure, parts = _by_load("Age (years)", _LOG_LABEL, subtypes=set(SUBTYPE_LOADS) <= set(loads))
    for load, panel, colour in parts:
        known = pd.DataFrame({"age": np.asarray(ages, dtype=float), "load": loads[load + LOG_SUFFIX]}).dropna()
        panel.scatter(known["age"], known["load"], color=colour, **point_style(len(known)))
        if known["age"].nunique() > 1:
            panel.plot(*np.polynomial.Polynomial.fit(known["age"], known["load"], 1).linspace(2), color=GREY)
    return figure


def plot_subtypes(loads: pd.DataFrame) -> Figure:
    """The log loads of the six subtypes in a result of `detect`."""
    figure, parts = _by_direction("Probe class", _LOG_LABEL)
    for load, panel, _ in parts:
        distributions(panel, {name: loads[f"{load}_{name}{LOG_SUFFIX}"].dropna() for name in CLASSES})
    return figure


def plot_agreement(pairs: pd.DataFrame) -> Figure:
    """One replicate's log load against the other's, from ``pairs``. With a filter: each subtype, before and after."""
    stages = [stage for stage in _STAGES if f"calls_1{stage}" in pairs]
    filtered = len(stages) > 1
    figure, parts = _by_load(f"Replicate 1, {_LOG_LABEL}", f"Replicate 2, {_LOG_LABEL}", subtypes=filtered)
    for load, panel, colour in parts:
        for stage in stages:
            logs = np.log10(pairs.loc[pairs["load"] == load, [f"calls_1{stage}", f"calls_2{stage}"]].dropna() + 1)
            label, shade = _STAGES[stage] if filtered else (load, colour)
            panel.scatter(*logs.to_numpy().T, color=shade, label=label, **point_style(len(logs)))
        middle = np.mean(panel.get_xlim()).item()
        panel.axline((middle, middle), slope=1, color=GREY, lw=1)
    if filtered:
        parts[0][1].legend(frameon=False, fontsize=8)
    return figure


def plot_shared(pairs: pd.DataFrame) -> Figure:
    """Each sample's shared fraction, from ``pairs``: in the two replicates, or else before and after a filter."""
    figure, parts = _by_direction("", "Share of a sample's calls that recur")
    for load, panel, _ in parts:
        rows = pairs[pairs["load"] == load]
        groups = {f"Replicate {side}": rows[f"shared_fraction_{side}"].to_numpy() for side in (1, 2)}
        if "calls_1_filtered" in rows:
            groups = {
                label: np.concatenate([rows[f"shared_fraction_{side}{stage}"] for side in (1, 2)])
                for stage, (label, _) in _STAGES.items()
            }
        panel.plot(np.array([*groups.values()]), color=GREY, lw=0.4, alpha=0.4, zorder=0)
        distributions(panel, groups)
    return figure


def plot_icc(summary: pd.DataFrame) -> Figure:
    """The ICC of each load and subtype with its 95% interval, and again after any filter."""
    rows, stages = summary.set_index("load").loc[_LOADS], [stage for stage in _STAGES if f"icc{stage}" in summary]
    figure, (panel,) = panels(size=(7, 3.4))
    for number, stage in enumerate(stages):
        (label, colour), heights = _STAGES[stage], np.arange(len(rows)) + 0.3 * (number - (len(stages) - 1) / 2)
        panel.hlines(heights, rows[f"icc{stage}_low"], rows[f"icc{stage}_high"], color=colour, lw=1.2)
        panel.plot(rows[f"icc{stage}"], heights, "o", color=colour, ms=5, label=label)
    panel.set_yticks(range(len(rows)), [load.replace("_", ", ") for load in _LOADS])
    panel.set(xlabel="ICC", ylim=(len(rows) - 0.5, -0.5))
    if len(stages) > 1:
        figure.legend(loc="outside upper center", ncols=2, frameon=False, fontsize=8)
    return figure


def plot_features(profiles: pd.DataFrame, names: Sequence[str]) -> Figure:
    """The features ``names`` in shared, almost shared and unshared calls, from `feature_profiles`."""
    figure, axes = panels(len(names), columns=3, size=(3.2, 2.9))
    for name, panel in zip(names, axes, strict=True):
        rows = profiles[profiles["feature"] == name]
        hyper = rows["direction"].map(DIRECTIONS.index)
        rows = rows.assign(x=rows["concordance"].map(CONCORDANCE.index) + 3.5 * hyper)
        if rows["level"].isna().all():
            colours = [COLOURS[number] for number in hyper]
            panel.vlines(rows["x"], rows["p5"], rows["p95"], colors=colours, lw=1)
            panel.vlines(rows["x"], rows["p25"], rows["p75"], colors=colours, lw=9)
            panel.plot(rows["x"], rows["median"], "_", color="black", ms=12)
        else:
            shares = rows.pivot_table("share", "x", "level", fill_value=0)
            for level, share in shares.items():
                panel.bar(shares.index, share, bottom=shares.cumsum(axis=1)[level] - share, label=literal(level)[:20])
            panel.legend(fontsize=6, loc="lower center", ncols=2)
        labels = [f"{direction}, {state.replace('_', ' ')}" for direction in DIRECTIONS for state in CONCORDANCE]
        panel.set_xticks([0, 1, 2, 3.5, 4.5, 5.5], labels, rotation=40, ha="right")
        panel.set_title(literal(name), fontsize=9)
    return figure


def plot_mixture(deltas: Mapping[str, Floats], summary: pd.DataFrame, cutoff: float) -> Figure:
    """The smaller deltaIQR of each pair's calls, with the cutoff in use and the mixture's."""
    figure, parts = _by_direction("Smaller deltaIQR of the pair", "Calls")
    for load, panel, colour in parts:
        panel.hist(deltas[load], bins=36, range=MIXTURE_RANGE, color=colour)
        panel.axvline(cutoff, color="black", lw=1)
        panel.axvline(summary.set_index("load")["mixture_cutoff"][load], color="black", lw=1, ls="--")
    return figure


def plot_reference_size(by_size: pd.DataFrame) -> Figure:
    """The ICC and the shared fraction against the number of reference samples, from `Reliability.by_size`."""
    figure, parts = _by_direction("Reference samples", "Agreement")
    for load, panel, _ in parts:
        rows = by_size[by_size["load"] == load]
        for column, label, colour in (("icc", "ICC", COLOURS[2]), ("shared_fraction", "Shared fraction", COLOURS[3])):
            panel.scatter(rows["reference_size"], rows[column], color=colour, s=12)
            panel.plot(rows.groupby("reference_size")[column].mean(), color=colour, label=label)
        sizes = rows["reference_size"].unique()
        panel.set(xscale="log", ylim=(min(0, rows["icc"].min() - 0.02), 1.02))
        panel.set_xticks(sizes, map(str, sizes))
        panel.xaxis.set_minor_locator(NullLocator())
        panel.legend(frameon=False, fontsize=8)
    return figure


def plot_roc(curves: Mapping[str, tuple[Bools, Floats]]) -> Figure:
    """ROC curves from each load's labels and held-out votes."""
    from sklearn.metrics import roc_curve

    figure, parts = _by_direction("Unshared calls kept", "Reliable calls kept")
    for load, panel, colour in parts:
        panel.plot(*roc_curve(*curves[load])[:2], color=colour)
        panel.plot([0, 1], [0, 1], color=GREY, lw=1)
    return figure


def plot_importance(importance: pd.DataFrame) -> Figure:
    """The importance of each feature, from `Training.importance`."""
    figure, parts = _by_direction("Share of the Gini decrease", "")
    for load, panel, colour in parts:
        rows = importance[importance["load"] == load][::-1]
        panel.barh(rows["feature"].map(literal), rows["importance"], color=colour)
    return figure
