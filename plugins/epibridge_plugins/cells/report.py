"""Cell composition in reports."""

import pandas as pd
from matplotlib.figure import Figure

from epibridge.record import RunRecord
from epibridge.report.content import Plot, ReportSection, Section
from epibridge.report.figures import distributions, panels


def plot_composition(fractions: pd.DataFrame) -> Figure:
    """The spread of each cell type's fraction, from a table with a numeric column per type."""
    types = fractions.select_dtypes("number")
    figure, [panel] = panels(size=(max(5.5, 0.65 * types.shape[1]), 3.4))
    distributions(panel, {name: types[name] for name in types.median().sort_values(ascending=False).index})
    panel.set_ylabel("Fraction of cells")
    return figure


def _composition(result: pd.DataFrame, record: RunRecord) -> Section | None:
    fractions = record.kept.get("cell fractions")
    if fractions is None:
        return None
    fractions = fractions.loc[result["sample"]]
    summary = fractions.agg(["mean", "std", "min", "max"]).T.rename(columns={"std": "SD"})
    plot = Plot(plot_composition(fractions), "Cell fractions of the samples, with their median and quartiles.")
    return Section("Cell composition", [plot, summary.rename_axis("cell type").reset_index()])


SECTIONS = [ReportSection("cell composition", ("apply", "cells"), _composition, order=40)]
