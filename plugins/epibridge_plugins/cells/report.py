"""Cell composition in reports."""

import pandas as pd
from matplotlib.figure import Figure

from epibridge.plugin import Plot, ReportSection, RunRecord, Section, count, distributions, listed, literal, panels

_MOST_GROUPS = 12
_MOST_PANELS = 24


def plot_composition(fractions: pd.DataFrame) -> Figure:
    """The spread of each cell type's fraction, from a table with a numeric column per type."""
    types = fractions.select_dtypes("number")
    figure, [panel] = panels(size=(max(5.5, 0.65 * types.shape[1]), 3.4))
    distributions(panel, {name: types[name] for name in types.median().sort_values(ascending=False).index})
    panel.set_ylabel("Fraction of cells")
    return figure


def _plot_by_group(fractions: pd.DataFrame, groups: pd.Series) -> Figure:
    types = fractions.median().sort_values(ascending=False).index[:_MOST_PANELS]
    figure, axes = panels(len(types), columns=4 if groups.nunique() <= 5 else 2)
    for panel, name in zip(axes, types, strict=True):
        distributions(panel, dict(iter(fractions[name].groupby(groups))))
        panel.set_title(literal(name), fontsize=9)
    figure.supylabel("Fraction of cells", fontsize=9)
    return figure


def _spread(fractions: pd.DataFrame) -> pd.DataFrame:
    summary = fractions.agg(["count", "mean", "std", "min", "max"]).T.rename(columns={"count": "n", "std": "SD"})
    return summary.astype({"n": int}).rename_axis("cell type").reset_index()


def _composition(result: pd.DataFrame, record: RunRecord) -> Section | None:
    every = record.kept.get("cell fractions")
    if every is None or (fractions := every.loc[result["sample"]]).isna().all(axis=None):
        return None
    data = fractions.rename_axis("sample").reset_index()
    largest = [f"{name} {share:.0%}" for name, share in fractions.mean().nlargest(3).items()]
    found = [f"The commonest cell types{', on average,' * (len(fractions) > 1)} are {listed(largest)}."]
    if len(fractions) == 1:
        return Section(
            "Cell composition", [_spread(fractions)[["cell type", "mean"]].rename(columns={"mean": "fraction"})], found
        )
    column, labels = record.kept["run"].labels["group"] if "run" in record.kept else (None, None)
    groups = pd.Series(labels, record.kept["run"].cohorts.samples)[fractions.index] if labels else pd.Series()
    if not 1 < groups.nunique() <= _MOST_GROUPS:
        plot = Plot(plot_composition(fractions), "Cell fractions, with their median and quartiles.", data)
        return Section("Cell composition", [plot, _spread(fractions)], found)
    caption = f"Cell fractions by {column}, with their median and quartiles."
    plot = Plot(_plot_by_group(fractions, groups), caption, data.assign(group=groups.to_numpy()))
    table = pd.concat({name: _spread(part) for name, part in fractions.groupby(groups)}, names=["group", "type"])
    return Section("Cell composition", [plot, table.sort_index(level="type").droplevel("type").reset_index()], found)


def _methods(result: pd.DataFrame, record: RunRecord) -> Section:
    used = f"We analysed {count(len(result), 'sample')} with epibridge {record['versions']['epibridge']}."
    return Section("Methods", [" ".join([used, *record.kept.get("cell methods", ())])])


SECTIONS = [
    ReportSection("cell composition", ("apply", "cells"), _composition, order=40),
    ReportSection("cell methods", ("cells",), _methods, order=90),
]
