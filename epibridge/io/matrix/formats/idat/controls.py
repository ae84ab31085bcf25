"""Illumina's control metrics (BeadArray Controls Reporter), as in Heiss and Just 2018, Clin Epigenetics 10:73."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from epibridge.io.matrix.formats.idat.signals import Signals

_BACKGROUND_OFFSET = 3000


class _Beads(NamedTuple):
    """The controls whose labels match ``pattern``, in one colour. A background is their brightest plus ``offset``."""

    colour: str
    pattern: str
    offset: int = 0


class Metric(NamedTuple):
    """The dimmest of the ``bright`` controls over the brightest of the ``dim``. It fails below ``limit``."""

    bright: _Beads
    dim: _Beads
    limit: float = 1


_green, _red = partial(_Beads, "green"), partial(_Beads, "red")
_EXTENSION_AT, _EXTENSION_CG = r"EXTENSION:.*\([AT]", r"EXTENSION:.*\([CG]"
# EPIC has five more, such as "NP (G) 1", which take no part.
_INVARIANT_AT, _INVARIANT_CG = r"NON.POLYMORPHIC: NP \([AT]\)?$", r"NON.POLYMORPHIC: NP \([CG]\)?$"
_CONVERSION_I, _CONVERSION_II = "BISULFITE CONVERSION I:.*I", "BISULFITE CONVERSION II"
_GREEN_BACKGROUND = _Beads("green", _EXTENSION_AT, _BACKGROUND_OFFSET)
_RED_BACKGROUND = _Beads("red", _EXTENSION_CG, _BACKGROUND_OFFSET)

METRICS = {
    "restoration": Metric(_green("RESTORATION"), _GREEN_BACKGROUND, 0),
    "staining_green": Metric(_green("STAINING: BIOTIN..HIGH"), _green("STAINING: BIOTIN..B[KG]"), 5),
    "staining_red": Metric(_red("STAINING: DNP..HIGH"), _red("STAINING: DNP..B[KG]"), 5),
    "extension_green": Metric(_green(_EXTENSION_CG), _green(_EXTENSION_AT), 5),
    "extension_red": Metric(_red(_EXTENSION_AT), _red(_EXTENSION_CG), 5),
    "hybridization_high_medium": Metric(_green("HYBRID.*HIGH"), _green("HYBRID.*MEDIUM")),
    "hybridization_medium_low": Metric(_green("HYBRID.*MEDIUM"), _green("HYBRID.*LOW")),
    "target_removal_1": Metric(_GREEN_BACKGROUND, _green("TARGET REMOVAL:.*1")),
    "target_removal_2": Metric(_GREEN_BACKGROUND, _green("TARGET REMOVAL:.*2")),
    "bisulfite_conversion_i_green": Metric(_green(f"{_CONVERSION_I}.C[12]"), _green(f"{_CONVERSION_I}.U[12]")),
    # The 450K spells U1 without the hyphen, and ewastools leaves it out here. So do we, to give the same number.
    "bisulfite_conversion_i_green_bkg": Metric(_GREEN_BACKGROUND, _green(f"{_CONVERSION_I}-U[12]")),
    "bisulfite_conversion_i_red": Metric(_red(f"{_CONVERSION_I}.C[45]"), _red(f"{_CONVERSION_I}.U[45]")),
    "bisulfite_conversion_i_red_bkg": Metric(_RED_BACKGROUND, _red(f"{_CONVERSION_I}.U[45]")),
    "bisulfite_conversion_ii": Metric(_red(_CONVERSION_II), _green(_CONVERSION_II)),
    "bisulfite_conversion_ii_bkg": Metric(_GREEN_BACKGROUND, _green(_CONVERSION_II)),
    "specificity_i_green": Metric(_green("SPECIFICITY I:.*[123]..PM"), _green("SPECIFICITY I:.*[123]..MM")),
    "specificity_i_red": Metric(_red("SPECIFICITY I:.*[456]..PM"), _red("SPECIFICITY I:.*[456]..MM")),
    "specificity_ii": Metric(_red("SPECIFICITY II"), _green("SPECIFICITY II")),
    "specificity_ii_bkg": Metric(_GREEN_BACKGROUND, _green("SPECIFICITY II")),
    "non_polymorphic_green": Metric(_green(_INVARIANT_CG), _green(_INVARIANT_AT), 5),
    "non_polymorphic_red": Metric(_red(_INVARIANT_AT), _red(_INVARIANT_CG), 5),
}
CONVERSION = ("bisulfite_conversion_i_green", "bisulfite_conversion_i_red", "bisulfite_conversion_ii")


def control_metrics(signals: Signals) -> dict[str, float]:
    """Each of `METRICS`; NaN where the array lacks its controls."""
    # The limits were not made for the 27K, which has no probes of type II.
    if not len(signals.layout.controls(_CONVERSION_II)):
        return dict.fromkeys(METRICS, np.nan)

    def values(beads: _Beads) -> list[float]:
        measured = getattr(signals, beads.colour)[signals.layout.controls(beads.pattern)].tolist()
        return [max(measured) + beads.offset] if measured and beads.offset else measured or [np.nan]

    with np.errstate(divide="ignore", invalid="ignore"):
        return {name: float(np.divide(min(values(m.bright)), max(values(m.dim)))) for name, m in METRICS.items()}


def below_limits(metrics: Mapping[str, float]) -> list[str]:
    """The names of the metrics that fail."""
    return [name for name, metric in METRICS.items() if metrics[name] < metric.limit]
