"""Stated sex against the X and Y probes, which is the usual way to find exchanged samples."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from epibridge.arrays import Bools, Floats
from epibridge.io.matrix.selection import Selection
from epibridge.stats.gaps import row_means

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

SEX_PROBES = Path(__file__).with_name("sex_probes.json")
_FEWEST_PROBES = 10


@cache
def sex_probe_groups() -> dict[str, list[str]]:
    """The X probes, and the Y probes that are methylated and unmethylated in males."""
    return dict(json.loads(SEX_PROBES.read_text(encoding="utf-8")))


@dataclass(frozen=True)
class SexSignals:
    """Two signals of shape (samples,), NaN where the probes are lacking.

    ``x`` is the mean beta at X probes that are methylated on an inactive X: high in females. ``y`` is the contrast
    between methylated and unmethylated Y probes: high in males, since without a Y both are noise.
    """

    x: Floats
    y: Floats

    # At these probes an active X is nearly unmethylated and an inactive one mostly methylated.
    ONE_X_BELOW = 0.2

    @staticmethod
    def probes() -> set[str]:
        """The probes that `read` needs."""
        return {probe for group in sex_probe_groups().values() for probe in group}

    @classmethod
    def read(cls, betas: Selection, usable: Bools | bool = True) -> SexSignals:
        """The signals of the ``usable`` samples."""
        means = {}
        for name, probes in sex_probe_groups().items():
            slabs = [row_means(betas.take(probes, slab).T) for slab in betas.slabs(len(probes))]
            enough = betas.coverage(probes) >= _FEWEST_PROBES / len(probes)
            means[name] = np.where(enough & usable, np.concatenate(slabs), np.nan)
        return cls(means["x_inactivated"], means["y_methylated"] - means["y_unmethylated"])

    def predicted(self) -> list[str | None]:
        """``female`` or ``male`` by the X probes."""
        return [None if np.isnan(x) else "female" if x >= self.ONE_X_BELOW else "male" for x in self.x]

    def mismatched(self, samples: Sequence[str], females: Floats) -> list[str]:
        """The samples whose stated sex (1 is female) disagrees with their X probes."""
        wrong = ((females == 1) & (self.x < self.ONE_X_BELOW)) | ((females == 0) & (self.x >= self.ONE_X_BELOW))
        return list(compress(samples, wrong))

    def figure(self, stated: pd.Series) -> Figure:
        """Both signals, coloured by the ``stated`` sexes."""
        from epibridge.report.figures import COLOURS, GREY, panels, point_style

        has_y = not np.isnan(self.y).all()
        heights = self.y if has_y else np.arange(1, len(stated) + 1)
        figure, [panel] = panels()
        for sex, colour in (("male", COLOURS[0]), ("female", COLOURS[1]), ("no sex", GREY)):
            if (rows := (stated.fillna("no sex") == sex).to_numpy()).any():
                panel.scatter(
                    self.x[rows], heights[rows], color=colour, label=f"stated {sex}", **point_style(len(stated))
                )
        panel.axvline(self.ONE_X_BELOW, color=GREY, lw=0.8, ls="--")
        panel.set(xlabel="Mean beta at X-inactivated probes", ylabel="Contrast of Y probes" if has_y else "Sample")
        figure.legend(frameon=False, fontsize=8, ncols=3, loc="outside upper right")
        return figure
