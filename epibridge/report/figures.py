"""The look that all figures share. They are matplotlib figures: ``savefig`` writes SVG, PNG or PDF."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

# Okabe and Ito's palette, which readers with colour blindness can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#F0E442")
GREY = "#7a7a7a"


def panels(count: int = 1, *, columns: int = 4, size: tuple[float, float] | None = None) -> tuple[Figure, list[Axes]]:
    """A figure with ``count`` panels of ``size`` inches each, made without pyplot's global state."""
    rows = math.ceil(count / columns)
    columns = math.ceil(count / rows)
    width, height = size or ((5.5, 3.8) if count == 1 else (max(2.5, 7.6 / columns), max(2.4, 6.4 / columns)))
    figure = Figure(figsize=(width * columns, height * rows), layout="constrained")
    axes = [figure.add_subplot(rows, columns, number + 1) for number in range(count)]
    for panel in axes:
        panel.spines[["top", "right"]].set_visible(False)
        panel.tick_params(labelsize=8)
        panel.locator_params(axis="x", nbins=5)
        panel.set_prop_cycle(color=COLOURS)
    return figure, axes


def literal(text: object) -> str:
    """A user's text for a label. matplotlib would read ``$…$`` as mathematics."""
    return str(text).replace("$", r"\$")


def point_style(count: int) -> dict[str, Any]:
    """Size and opacity that keep a scatter plot of ``count`` points readable."""
    return {
        "s": max(3, min(22, 1500 / max(count, 1))),
        "alpha": max(0.25, min(0.9, 12 / count**0.5)) if count else 1,
        "lw": 0,
    }


def distributions(panel: Axes, groups: Mapping[str, ArrayLike]) -> None:
    """Each group's values as a strip of points under a box of its median and quartiles."""
    for position, values in enumerate(groups.values()):
        known = np.asarray(values, dtype=float)
        known = known[np.isfinite(known)]
        if known.size:
            # The golden ratio spreads points evenly and repeats exactly.
            offsets = (np.arange(known.size) * 0.618034 + 0.5) % 1 - 0.5
            colour = COLOURS[position % len(COLOURS)]
            panel.scatter(position + 0.5 * offsets, known, color=colour, **point_style(known.size))
            low, median, high = np.percentile(known, [25, 50, 75])
            panel.bar(position, high - low, 0.64, low, fill=False, lw=0.8).patches[0].sticky_edges.y.clear()
            panel.hlines(median, position - 0.32, position + 0.32, color="black", lw=1.6)
    labels = [literal(str(name)[:24]) for name in groups]
    slanted = sum(map(len, labels)) > 9 * panel.figure.bbox.width / panel.figure.dpi / panel.get_gridspec().ncols  # type: ignore[union-attr]
    panel.set_xticks(range(len(labels)), labels, rotation=40 * slanted, ha="right" if slanted else "center")
