"""What every command here asks of a sample sheet."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import compress
from typing import TYPE_CHECKING

import numpy as np

from epibridge.arrays import Floats
from epibridge.errors import InputError, UsageError, count, some
from epibridge.record import note

if TYPE_CHECKING:
    from epibridge.io.matrix import Matrix
    from epibridge.io.sheets import Sheet
    from epibridge.io.tables import TableLike


def require_sheet(matrix: Matrix, samples: TableLike | None) -> Sheet:
    """The sheet ``samples``, or the one that the matrix carries."""
    sheet = matrix.join_sheet(samples)
    if sheet is None:
        raise UsageError("Give a sample sheet with --samples.")
    return sheet


def require_ages(sheet: Sheet) -> Floats:
    """Ages in years, shape (samples,), NaN where unknown."""
    ages = sheet.ages()
    if ages is None:
        raise InputError(f"{sheet.name} has no ages. Name their column with --age-column.")
    return ages


def check_varies(values: Floats, name: str, samples: Sequence[str], fewest: int = 2) -> None:
    """Refuse a column that cannot be regressed on, and note the samples that lack it."""
    known = values[~np.isnan(values)]
    if np.isinf(known).any():
        raise InputError(f"Column {name} has an infinite value.")
    if len(known) < fewest:
        raise InputError(f"Too few samples: {name} is known for {len(known)}, and at least {fewest} are needed.")
    if not np.ptp(known):
        raise InputError(f"Column {name} is constant: it is {known[0]:g} for every sample.")
    if lacking := list(compress(samples, np.isnan(values))):
        note(f"Left out {count(len(lacking), 'sample')} with no {name}: {some(lacking)}.")
