"""The missing-data policy, and the filling of probes that no sample has from reference means."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import numpy as np

from epibridge.arrays import Bools, Floats
from epibridge.clocks.model import Clock
from epibridge.errors import InputError, check_choice, check_range
from epibridge.io.matrix.blocks import MatrixLike
from epibridge.io.matrix.open import open_matrix
from epibridge.io.matrix.selection import Selection
from epibridge.io.options import ReadOptions
from epibridge.io.probes import is_probe
from epibridge.known_probes.blood import blood_means
from epibridge.options import MissingRule

LARGEST_FILL_SE_YEARS = 10


class Unscorable(InputError):
    """A clock can score no sample of this cohort. ``cause`` is the reason in words that fit any clock."""

    def __init__(self, reason: str, cause: str) -> None:
        super().__init__(reason)
        self.cause = cause


@dataclass(frozen=True)
class Policy:
    """What to do about missing data. ``means`` are the user's reference means by probe."""

    rule: MissingRule = "fill"
    min_coverage: float = Clock.MIN_COVERAGE
    partial_array: bool = False
    means: Mapping[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        check_choice("missing", self.rule, MissingRule)
        check_range("min_coverage", self.min_coverage, 0, 1)


def fill_absent(values: Floats, means: Floats, weights: Floats, absent: Bools, guides: Bools) -> tuple[Floats, Floats]:
    """Estimates for the absent probes, shape (absent, samples), and the standard error that they add to the sum.

    ``values`` and ``means`` have shape (probes, samples). An absent probe takes its reference mean, moved in
    the direction of its weight by as much as the sample's ``guides`` have moved, on weighted average.
    """
    guides = guides & (weights != 0)
    if not guides.any():
        return means[absent], np.full(values.shape[1], np.inf)
    present, lacking = weights[guides], weights[absent]
    # One array, changed in place: each probe's distance from its mean, in the direction of its weight.
    distance = values - means
    distance *= np.sign(weights)[:, None]
    distance[~guides] = 0
    shift = np.einsum("p,ps->s", np.abs(weights), distance) / np.abs(present).sum()
    np.subtract(distance, shift, out=distance, where=guides[:, None])
    scatter = np.sqrt(np.einsum("ps,ps->s", distance, distance) / len(present))
    leverage = np.abs(lacking).sum() / np.abs(present).sum()
    error = scatter * np.sqrt((lacking**2).sum() + leverage**2 * (present**2).sum())
    return means[absent] + np.sign(lacking)[:, None] * shift, error


def users_means(source: MatrixLike | None, probes: Collection[str], reading: ReadOptions | None) -> dict[str, float]:
    """The row means of the user's matrix at those of ``probes`` that it has."""
    if source is None:
        return {}
    qc = reading is None or reading.qc
    matrix = open_matrix(source, ReadOptions(qc=qc), any_features=not any(map(is_probe, probes)), expected=probes)
    means = zip(probes, Selection.read(matrix, probes).summary(list(probes)).means.tolist(), strict=True)
    known = {probe: mean for probe, mean in means if not np.isnan(mean)}
    if not known:
        raise InputError(f"--fill-from: {matrix.name} has a value for none of the clocks' probes.")
    return known


def reference_means(clock: Clock, users: Mapping[str, float]) -> tuple[Floats, list[str]]:
    """The mean of each of a clock's probes, shape (probes,), and where each is from.

    The user's means come first, then the clock file's. A clock file with none takes the shipped ones.
    """
    if own := clock.reference_means or clock.background:
        tissue = clock.provenance.get("means_suit")
        origin = f"the clock's means, which suit {tissue}" if tissue else "the clock's means"
        defaults = [own.get(probe, np.nan) for probe in clock.probes]
    else:
        origin, defaults = "the shipped means, which suit blood", blood_means(clock.probes).tolist()
    means = [users.get(probe, default) for probe, default in zip(clock.probes, defaults, strict=True)]
    return np.array(means), ["your means" if probe in users else origin for probe in clock.probes]
