"""The one pass over a matrix that gathers what a run's clocks need."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from epibridge.arrays import Bools, Floats, Ints
from epibridge.clocks.model import Clock
from epibridge.io.matrix.blocks import Block, Matrix
from epibridge.io.matrix.selection import Selection
from epibridge.known_probes.blood import blood_means
from epibridge.quality import WHOLE_ARRAY_PROBES
from epibridge.stats.gaps import fill_gaps


class _Array(NamedTuple):
    """An array's CpGs, the share of them that the 450K has, and the mean and SD of the blood means of those."""

    probes: int
    shared: float
    mean: float
    sd: float


# EPIC has 93% of the 450K's probes, and is taken to be like it.
_450K, _EPIC = _Array(485_577, 1, 0.49999, 0.37093), _Array(865_000, 0.52, 0.49999, 0.37093)
_EPICV2, _MSA = _Array(930_000, 0.42, 0.48578, 0.37537), _Array(269_000, 0.43, 0.50496, 0.33189)
# Shifts of the mean and of the SD, in SDs. The first moves Zhang by 0.2 years. Past the others, correcting leaves
# over 0.4 years on the 450K, or rests too much on probes that have no blood mean.
_NEGLIGIBLE, _CORRECTABLE_ON_450K, _CORRECTABLE = 0.005, (0.3, 0.2), (0.15, 0.06)
# EPIC lacks 3.6% of its union with the 450K.
_MOST_GAPS = 0.02


class ArrayMoments(NamedTuple):
    """Each sample's mean and SD (n − 1) over the ``probes`` of its matrix that have any value. All are (samples,).

    The next two are what its own whole array would give. ``stretch`` is 1 unless probes were filtered selectively,
    and NaN, as they are, if that cannot be made up for.
    """

    probes: Floats
    mean: Floats
    sd: Floats
    whole_mean: Floats
    whole_sd: Floats
    stretch: Floats


class Measured(NamedTuple):
    """The wanted rows of a matrix, and its moments if they were asked for."""

    betas: Selection
    moments: ArrayMoments | None = None

    @classmethod
    def side_by_side(cls, matrices: Iterable[Measured], count: int) -> Measured:
        """The samples of ``count`` matrices."""
        if count == 1:
            [only] = matrices
            return only
        moments = []

        def selections() -> Iterator[Selection]:
            for measured in matrices:
                moments.extend([measured.moments] if measured.moments else [])
                yield measured.betas

        betas = Selection.side_by_side(selections())
        return cls(betas, ArrayMoments(*np.hstack(moments)) if moments else None)

    def of(self, matrix: slice) -> Measured:
        """One of the matrices that were put side by side, by its samples."""
        return Measured(self.betas.of(matrix), self.moments and ArrayMoments(*(each[matrix] for each in self.moments)))


class Covariates(NamedTuple):
    """What is known of some samples, NaN or None where unknown.

    ``fractions`` has shape (samples, cell types), and the other arrays (samples,): ``ages`` in years, ``females`` as
    1 or 0, ``tissues`` as the user wrote them, and the number of each sample's matrix in ``cohorts``.
    ``no_sex`` says why there are no sexes, if the sheet had a column that could not be read. ``failed`` marks the
    samples that a quality check has blanked.
    """

    samples: Sequence[str]
    ages: Floats | None = None
    females: Floats | None = None
    fractions: Floats | None = None
    no_sex: str | None = None
    tissues: Sequence[str | None] | None = None
    cohorts: Ints | None = None
    failed: Bools | None = None

    def of(self, some: slice | Ints) -> Covariates:
        """The same for some of the samples."""

        def part(values: object) -> object:
            if values is None or isinstance(values, str):
                return values
            if isinstance(some, slice) or isinstance(values, np.ndarray):
                return values[some]  # type: ignore[index]
            return [values[at] for at in some.tolist()]  # type: ignore[index]

        return Covariates._make(map(part, self))


def needs_moments(clocks: Iterable[Clock]) -> bool:
    """Whether any of these clocks standardises over the whole array."""
    return any(clock.normalize == "array-z-score" for clock in clocks)


def measure(matrix: Matrix, probes: Iterable[str], *, moments: bool) -> Measured:
    """Read ``probes``. With ``moments`` every value streams through; without, other rows are not parsed."""
    if moments:
        return matrix.scan(partial(_sums, frozenset(probes)), partial(_gather, len(matrix.samples)))
    return Measured(Selection.read(matrix, probes))


def _sums(probes: frozenset[str], block: Block) -> tuple[Block, Floats, Floats]:
    """The wanted rows, and two arrays of shape (6, samples): sums over all the rows, and over each sample's gaps.

    They are the count, sum and sum of squares of the values, with each gap at its probe's mean, and of the blood means.
    """
    values, usual = block.values, blood_means(block.probes)
    sums, lacking = values.sum(axis=0), np.zeros((6, values.shape[1]))
    row = sample = np.empty(0, int)
    if np.isnan(sums).any():
        values = fill_gaps(values.copy())
        present = ~np.isnan(values[:, 0])
        row, sample = np.divmod(np.flatnonzero(np.isnan(block.values[present])), values.shape[1])
        values, usual = values[present], usual[present]
        sums = values.sum(axis=0)
    powers = np.nan_to_num([usual * 0 + 1, usual, usual**2])
    if row.size:
        filled = values[row, sample]
        lacking[:] = [np.bincount(sample, each, len(sums)) for each in (None, filled, filled**2, *powers[:, row])]
    own = np.broadcast_arrays(len(values), sums, np.einsum("ps,ps->s", values, values), *powers.sum(axis=1))
    return block.only(probes), np.array(own), lacking


def _gather(samples: int, parts: Iterator[tuple[Block, Floats, Floats]]) -> Measured:
    betas, (sums, lacking) = Selection(samples), np.zeros((2, 6, samples))
    for block, more_sums, more_lacking in parts:
        betas.add(block)
        sums += more_sums
        lacking += more_lacking
    # A sample from a smaller array than the others has its own probes for its whole array.
    own = sums - lacking * ((lacking[0] > _MOST_GAPS * sums[0]) & (sums[0] - lacking[0] >= WHOLE_ARRAY_PROBES))
    with np.errstate(invalid="ignore", divide="ignore"):
        (mean, sd), (own_mean, own_sd) = _mean_and_sd(sums), _mean_and_sd(own)
        shift, stretch = np.vectorize(cache(_filter_effect), "dd")(own[0], own[3], *_mean_and_sd(own[3:]))
    # A constant sample has no z-scores; rounding can leave its SD a little above 0.
    sd = np.where(sd > 1e-6, sd, np.nan)
    return Measured(betas, ArrayMoments(sums[0], mean, sd, own_mean + shift * own_sd, own_sd * stretch, stretch))


def _mean_and_sd(sums: Floats) -> tuple[Floats, Floats]:
    mean = sums[1] / sums[0]
    return mean, np.sqrt((sums[2] - sums[0] * mean**2) / (sums[0] - 1))


def _filter_effect(probes: float, shared: float, mean: float, sd: float) -> tuple[float, float]:
    """By how many SDs a sample's mean would move on the whole array, and by what factor its SD would grow.

    A filter changes them as it does those of the blood means, which are ``mean`` and ``sd`` at the ``shared`` probes.
    """
    if shared < 0.1 * probes:
        return 0, 1
    share = shared / probes
    arrays = [_450K] if share > 0.9 else [_EPIC, _EPICV2, _MSA]
    shifts = {array: (abs(mean - array.mean) / array.sd, abs(sd / array.sd - 1)) for array in arrays}
    if any(max(shifts[array]) < _NEGLIGIBLE or abs(probes / array.probes - 1) < 0.005 for array in arrays):
        return 0, 1
    large_enough = [array for array in arrays if probes < 1.1 * array.probes] or arrays
    array = min(large_enough, key=lambda array: (abs(share - array.shared) > 0.05, array.probes))
    if np.greater(shifts[array], _CORRECTABLE_ON_450K if array is _450K else _CORRECTABLE).any():
        return np.nan, np.nan
    return (array.mean - mean) / sd, array.sd / sd
