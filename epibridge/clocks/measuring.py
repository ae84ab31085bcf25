"""The one pass over a matrix that gathers what a run's clocks need."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import repeat
from typing import NamedTuple

import numpy as np

from epibridge.arrays import Floats
from epibridge.clocks.missing import fill_gaps
from epibridge.clocks.row_file import RowFile
from epibridge.io.matrix import Block, Matrix

MOST_VALUES_IN_MEMORY = 5_000_000


@dataclass(frozen=True)
class ArrayMoments:
    """Each sample's mean and SD (n − 1), shape (samples,), over the ``probes`` that have any value."""

    probes: int
    mean: Floats
    sd: Floats


@dataclass(frozen=True)
class Measured:
    """The wanted rows of a matrix, and its moments if they were asked for."""

    probes: list[str]
    values: Floats | RowFile
    moments: ArrayMoments | None = None

    @cached_property
    def rows(self) -> dict[str, int]:
        """The row of each probe, found once for all the clocks of a run."""
        return dict(zip(self.probes, range(len(self.probes)), strict=True))

    def take(self, probes: Collection[str]) -> Floats:
        """As `Block.take`."""
        if not self.rows:
            return np.full((len(probes), self.values.shape[1]), np.nan)
        rows = np.fromiter(map(self.rows.get, probes, repeat(-1)), int, len(probes))
        taken: Floats = self.values[rows.clip(min=0)]
        taken[rows < 0] = np.nan
        return taken

    def only(self, probes: Iterable[str]) -> Block:
        """As `Block.only`."""
        present = sorted(self.rows.keys() & probes, key=self.rows.__getitem__)
        return Block(present, self.take(present))


class Covariates(NamedTuple):
    """What is known of a cohort's samples, NaN where unknown.

    ``ages`` (years) and ``females`` (1 or 0) have shape (samples,), and ``fractions`` (samples, cell types).
    ``no_sex`` says why there are no sexes, if the sheet had a column that could not be read.
    """

    samples: Sequence[str]
    ages: Floats | None = None
    females: Floats | None = None
    fractions: Floats | None = None
    no_sex: str | None = None


def measure(matrix: Matrix, probes: Iterable[str], *, moments: bool) -> Measured:
    """Read ``probes``. With ``moments`` every value streams through; without, other rows are not parsed."""
    if moments:
        return matrix.scan(partial(_sums, frozenset(probes)), _gather)
    block = matrix.select(probes)
    return Measured(block.probes, block.values)


def _sums(probes: frozenset[str], block: Block) -> tuple[Block, int, Floats]:
    values = block.values
    sums = values.sum(axis=0)
    if np.isnan(sums).any():
        values = fill_gaps(values.copy())
        if (absent := np.isnan(values[:, 0])).any():
            values = values[~absent]
        sums = values.sum(axis=0)
    return block.only(probes), len(values), np.array([sums, np.einsum("ps,ps->s", values, values)])


def _gather(parts: Iterator[tuple[Block, int, Floats]]) -> Measured:
    first, probes, sums = next(parts)
    ids, waiting, samples = list(first.probes), [first.values], first.values.shape[1]
    file = None
    for block, rows, more in parts:
        ids += block.probes
        waiting.append(block.values)
        probes += rows
        sums += more
        if len(ids) * samples > MOST_VALUES_IN_MEMORY:
            file = file or RowFile(samples)
            while waiting:
                file.append(waiting.pop(0))
    with np.errstate(invalid="ignore", divide="ignore"):
        mean = sums[0] / probes
        sd = np.sqrt((sums[1] - probes * mean**2) / (probes - 1))
    # A constant sample has no z-scores; rounding can leave its SD a little above 0.
    return Measured(ids, file or np.concatenate(waiting), ArrayMoments(probes, mean, np.where(sd > 1e-6, sd, np.nan)))
