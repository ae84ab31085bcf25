"""The look that all figures share. They are matplotlib figures: ``savefig`` writes SVG, PNG or PDF."""

import math

from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Okabe and Ito's palette, which readers with colour blindness can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#F0E442")
GREY = "#7a7a7a"


def panels(count: int = 1, *, columns: int = 4, size: tuple[float, float] | None = None) -> tuple[Figure, list[Axes]]:
    """A figure with ``count`` panels of ``size`` inches each, made without pyplot's global state."""
    columns = min(count, columns)
    rows = math.ceil(count / columns)
    width, height = size or ((5.5, 3.8) if count == 1 else (max(2.5, 7.6 / columns), max(2.4, 6.4 / columns)))
    figure = Figure(figsize=(width * columns, height * rows), layout="constrained")
    axes = [figure.add_subplot(rows, columns, number + 1) for number in range(count)]
    for panel in axes:
        panel.spines[["top", "right"]].set_visible(False)
        panel.tick_params(labelsize=8)
        panel.set_prop_cycle(color=COLOURS)
    return figure, axes


def literal(text: object) -> str:
    """A user's text for a label. matplotlib would read ``$…$`` as mathematics."""
    return str(text).replace("$", r"\$")


def point_style(count: int) -> dict[str, float]:
    """Size and opacity that keep a scatter plot of ``count`` points readable."""
    return {
        "s": max(3, min(22, 1500 / max(count, 1))),
        "alpha": max(0.25, min(0.9, 12 / count**0.5)) if count else 1,
        "lw": 0,
    }
