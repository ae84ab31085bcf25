"""Values of a weighted sum that a sample lacks and other samples of the run have.

Each such probe is regressed on the sum itself in the samples that have it. A sample's sum is then the one that agrees
with its measured probes and with those lines, so that a young person among old ones stays young.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from epibridge.arrays import Bools, Floats, Ints

FEWEST_FOR_LINE = 15
_ROUNDS = 3
# Below this, the missing probes would carry most of the sum's variation.
_LEAST_MEASURED_PART = 0.5


class _Slab:
    """Values less their probes' means, shape (probes, samples), with 0 at the gaps and where those lie."""

    def __init__(self, values: Floats, means: Floats) -> None:
        self.values = np.subtract(values, means[:, None], order="C")
        # Gaps are few, and going by their positions is several times faster than masking.
        self.row, self.column = np.divmod(np.flatnonzero(np.isnan(self.values)), values.shape[1])
        self.values[self.row, self.column] = 0

    def over_gaps(self, by_gap: Floats) -> Floats:
        """Each sample's sum over its gaps."""
        return np.asarray(np.bincount(self.column, by_gap, self.values.shape[1]), np.float64)

    def over_measured_probes(self, by_probe: Floats) -> Floats:
        """Each sample's sum over the probes that it has."""
        return float(by_probe.sum()) - self.over_gaps(by_probe[self.row])

    def over_measured_samples(self, by_sample: Floats) -> Floats:
        """Each probe's sum over the samples that have it."""
        at_gaps = np.asarray(np.bincount(self.row, by_sample[self.column], len(self.values)), np.float64)
        return float(by_sample.sum()) - at_gaps


class _Lines(NamedTuple):
    """Each probe against the sum, shape (probes,). A line passes through the probe's mean at ``centres``."""

    usable: Bools
    centres: Floats
    slopes: Floats
    variances: Floats
    spreads: Floats


class _Estimate(NamedTuple):
    """Each sample's ``sums``, ``shifts`` and ``measured_parts``; each gap's value, and whether a line gave it."""

    sums: Floats
    shifts: Floats
    measured_parts: Floats
    values: Floats
    on_line: Bools


class GapFit:
    """The rule for one sum in one tissue. It learns in `fit_gaps`, and can then `fill`.

    ``rows`` are the places of the sum's probes among the clock's. ``weights``, ``counts`` and ``means`` have the same
    shape, and every probe is measured in some sample.
    """

    def __init__(self, rows: Ints, weights: Floats, counts: Floats, means: Floats) -> None:
        self.rows, self._weights, self._counts, self._means = rows, weights, counts, means
        self._signs = np.sign(weights)
        # How far each mean would move if every sample had the probe.
        self._offsets = np.zeros(len(rows))
        self._lines = _Lines(np.zeros(len(rows), bool), self._offsets, self._offsets, self._offsets, np.ones(len(rows)))
        self._totals = np.zeros((5, len(rows)))
        self._own_squares = np.zeros(len(rows))
        # The mean `_noise` of the samples that have each probe.
        self._usual_noise = np.ones(len(rows))

    def learn(self, values: Floats, *, first: bool, last: bool) -> None:
        """Take in some samples: ``values`` has shape (the clock's probes, samples), NaN where missing."""
        slab = _Slab(values[self.rows], self._means)
        sums, shifts, *_ = self._estimate(slab)
        self._totals[:3] += [slab.over_measured_samples(each) for each in (shifts, sums, sums**2)]
        self._totals[3] += np.einsum("ps,s->p", slab.values, sums)
        if first:
            self._own_squares += np.einsum("ps,ps->p", slab.values, slab.values)
        if last:
            self._totals[4] += slab.over_measured_samples(self._noise(slab, sums))

    def settle(self) -> None:
        """Fit the lines to what was learnt since the last call."""
        shifts, sums, squares, products, noise = self._totals
        counts = self._counts
        self._offsets = -self._signs * shifts / counts
        self._usual_noise = noise / counts
        spreads = squares - sums**2 / counts
        usable = (counts >= FEWEST_FOR_LINE) & (spreads > 1e-12 * squares) & (spreads > 1e-20)
        spreads = np.where(usable, spreads, 1)
        slopes = usable * products / spreads
        variances = np.maximum(self._own_squares - slopes * products, 0) / np.maximum(counts - 2, 1)
        self._lines = _Lines(usable, sums / counts, slopes, variances, spreads)
        self._totals = np.zeros_like(self._totals)

    def fill(self, values: Floats, rows: Ints) -> Floats:
        """Fill the gaps in these ``rows`` of ``values``, in place. Returns the variance that adds to each sum."""
        slab = _Slab(values[rows], self._means)
        estimate, lines, row = self._estimate(slab), self._lines, slab.row
        values[rows[row], slab.column] = self._means[row] + estimate.values
        distances = estimate.sums[slab.column] - lines.centres[row]
        predicted = lines.variances[row] * (1 + 1 / self._counts[row] + distances**2 / lines.spreads[row])
        # The old, and poor arrays, scatter more about the lines than the samples from which those come.
        predicted *= _ratio(self._noise(slab, estimate.sums)[slab.column], self._usual_noise[row], 1).clip(min=1)
        variance = slab.over_gaps(estimate.on_line * self._weights[row] ** 2 * predicted)
        if not estimate.on_line.all():
            variance += self._variance_of_shifting(slab, estimate)
        return variance / estimate.measured_parts**2

    def _estimate(self, slab: _Slab) -> _Estimate:
        weights, lines, row, column = self._weights, self._lines, slab.row, slab.column
        measured = np.einsum("p,ps->s", weights, slab.values)
        # Without a line, a probe moves from its mean by as much as the sample's measured probes have.
        shifts = _ratio(measured - slab.over_measured_probes(weights * self._offsets), self._guiding(slab), 0)
        parts = 1 - slab.over_gaps((weights * lines.slopes)[row])
        on_line = lines.usable[row] & (parts >= _LEAST_MEASURED_PART)[column]
        parts[parts < _LEAST_MEASURED_PART] = 1
        shifted = self._offsets[row] + self._signs[row] * shifts[column]
        fixed = np.where(on_line, -(lines.slopes * lines.centres)[row], shifted)
        sums = (measured + slab.over_gaps(weights[row] * fixed)) / parts
        return _Estimate(sums, shifts, parts, fixed + on_line * lines.slopes[row] * sums[column], on_line)

    def _noise(self, slab: _Slab, sums: Floats) -> Floats:
        """Each sample's scatter about the lines at its measured probes, over the usual scatter there."""
        lines = self._lines
        residuals = np.subtract.outer(lines.centres, sums)
        residuals *= lines.slopes[:, None]
        residuals += slab.values
        residuals[slab.row, slab.column] = 0
        return _ratio(np.einsum("ps,ps->s", residuals, residuals), slab.over_measured_probes(lines.variances), 1)

    def _guiding(self, slab: _Slab) -> Floats:
        """The weight of each sample's measured probes. Rounding must not leave some where there is none."""
        any_measured = slab.over_measured_probes(np.abs(self._signs)) > 0
        return any_measured * slab.over_measured_probes(np.abs(self._weights))

    def _variance_of_shifting(self, slab: _Slab, estimate: _Estimate) -> Floats:
        """As for an absent probe, allowing for means that come from few samples, this one among them."""
        residuals = slab.values - self._offsets[:, None] - np.outer(self._signs, estimate.shifts)
        residuals[slab.row, slab.column] = 0
        freedom = slab.over_measured_probes(1 - 1 / self._counts)
        scatter = _ratio(np.einsum("ps,ps->s", residuals, residuals), freedom * (freedom > 0.25), np.inf)
        lacking = np.abs(self._weights[slab.row]) * ~estimate.on_line
        leverage = _ratio(slab.over_gaps(lacking), self._guiding(slab), 0)
        own = np.maximum(scatter[slab.column], self._lines.variances[slab.row]) * (1 + 1 / self._counts[slab.row])
        # Probes move at different speeds, so the move from these samples to the whole run is uncertain by its own size.
        variance = slab.over_gaps(np.where(lacking > 0, own + self._offsets[slab.row] ** 2, 0) * lacking**2)
        return variance + np.where(leverage > 0, scatter, 0) * leverage**2 * slab.over_measured_probes(self._weights**2)


def fit_gaps(fits: list[GapFit], slabs: Callable[[], Iterable[Floats]]) -> None:
    """Teach all the sums of a clock together. The lines and the sums depend on each other, so that takes rounds."""
    for done in range(1, _ROUNDS + 1):
        for values in slabs():
            for fit in fits:
                fit.learn(values, first=done == 1, last=done == _ROUNDS)
        for fit in fits:
            fit.settle()


def _ratio(above: Floats, below: Floats, otherwise: float) -> Floats:
    ratio: Floats = np.divide(above, below, out=np.full(len(above), otherwise, float), where=below > 0)
    return ratio
