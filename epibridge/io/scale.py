"""Whether values are betas."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from epibridge.arrays import Floats
from epibridge.errors import InputError

# Batch correction moves betas a little outside 0 to 1.
_LOWEST, _HIGHEST = -0.5, 1.5
_MOST_NEGATIVE_SHARE = 0.2


@dataclass(frozen=True)
class Scale:
    """The scale of one matrix."""

    source: str
    samples: Sequence[str]
    lowest: float = _LOWEST
    highest: float = _HIGHEST

    def to_betas(self, values: Floats, probes: Sequence[str]) -> Floats:
        """``values``, shape (probes, samples), as betas; `InputError` for one that cannot be a beta."""
        if (
            np.fmin.reduce(values, None, initial=0) < self.lowest
            or np.fmax.reduce(values, None, initial=0) > self.highest
        ):
            row, column = np.argwhere((values < self.lowest) | (values > self.highest))[0]
            raise InputError(
                f"{self.source}: {probes[row]} is {values[row, column]:g} in sample {self.samples[column]}, "
                "which is not a beta value from 0 to 1."
            )
        return values


def settle_scale(preview: Floats, source: str, samples: Sequence[str]) -> Scale:
    """The scale of a matrix, judged from some of its rows."""
    measured = preview[~np.isnan(preview)]
    if measured.size and (measured < 0).mean() > _MOST_NEGATIVE_SHARE:
        raise InputError(f"{source}: many values are negative, so these are not beta values from 0 to 1.")
    return Scale(source, samples)
