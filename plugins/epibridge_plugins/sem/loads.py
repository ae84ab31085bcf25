"""Loads: how many calls each sample has, by direction and subtype."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from epibridge.arrays import Bools, Floats, Ints
from epibridge_plugins.sem.calling import DIRECTIONS
from epibridge_plugins.sem.clustering import CLASSES, NO_CLASS

LOG_SUFFIX = "_log10p1"
# Each load as a selection from (direction, class).
MAIN_LOADS: dict[str, tuple[Any, Any]] = {"hypoSEM": np.s_[0, :], "hyperSEM": np.s_[1, :], "totalSEM": np.s_[:, :]}
DIRECTION_LOADS = tuple(f"{direction}SEM" for direction in DIRECTIONS)
SUBTYPE_LOADS = {
    f"{direction}SEM_{name}": (hyper, kind)
    for hyper, direction in enumerate(DIRECTIONS)
    for kind, name in enumerate(CLASSES)
}
LOADS = MAIN_LOADS | SUBTYPE_LOADS


class Tally:
    """Calls counted by direction, class and sample."""

    def __init__(self, samples: int) -> None:
        self.counts = np.zeros((len(DIRECTIONS), NO_CLASS + 1, samples), np.int64)

    def add(self, hyper: Bools, kind: Ints, sample: Ints) -> None:
        """Count these calls in."""
        np.add.at(self.counts.reshape(-1), np.ravel_multi_index((hyper, kind, sample), self.counts.shape), 1)

    def load(self, name: str) -> Ints:
        """One of `LOADS`, shape (samples,)."""
        counts: Ints = self.counts[LOADS[name]].reshape(-1, self.counts.shape[-1]).sum(axis=0)
        return counts


def belongs(name: str, hyper: NDArray[Any], kind: NDArray[Any]) -> Bools:
    """Which calls count towards the load ``name``."""
    counted = np.zeros((len(DIRECTIONS), NO_CLASS + 1), bool)
    counted[LOADS[name]] = True
    found: Bools = counted[np.asarray(hyper, dtype=int), kind]
    return found


def log_load(counts: Ints, tested: Ints) -> Floats:
    """log10(count + 1); NaN for a sample in which nothing was tested."""
    return np.where(tested > 0, np.log10(counts + 1), np.nan)
