"""Cross-validation: each method runs in Python and in R, and the largest difference is reported."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from epibridge.errors import InputError, RError, suggestion
from epibridge.rbridge.session import RSession, RSessions
from epibridge.record import collecting_notes, detail, note, recorded
from epibridge.registry import registry

if TYPE_CHECKING:
    from epibridge.io.matrix.blocks import Matrix, MatrixLike
    from epibridge.io.options import ReadOptions

_UNSUITABLE = "not run: unsuitable data"


@dataclass(frozen=True)
class Comparison:
    """One row of ``validate``. ``reference`` names the R package, or says that the R script is our own.

    With ``relative``, the difference is divided by the largest magnitude among R's values.
    """

    check: str
    reference: str
    python: ArrayLike
    r: ArrayLike
    tolerance: float
    relative: bool = False

    def max_difference(self) -> float:
        """The largest difference; infinite if the shapes or missing values differ, or nothing was compared."""
        ours, theirs = (np.asarray(side, dtype=float).squeeze() for side in (self.python, self.r))
        known = ~np.isnan(theirs)
        if ours.shape != theirs.shape or (np.isnan(ours) == known).any() or not known.any():
            return np.inf
        differs = known & (ours != theirs)
        largest = np.abs(ours[differs] - theirs[differs]).max(initial=0)
        return float(largest / np.abs(theirs[known]).max() if self.relative and largest else largest)


@dataclass(frozen=True)
class Check:
    """Comparisons that need the R ``packages``.

    ``run`` gets an R that has them, and the user's matrix or None. A check that cannot use a matrix, or gets
    none, generates its data from a fixed seed. An R that also has the ``preferred`` packages is taken if there is one.
    """

    name: str
    packages: tuple[str, ...]
    run: Callable[[RSession, Matrix | None], Iterable[Comparison]]
    preferred: tuple[str, ...] = ()


@recorded("validate")
def validate(
    betas: MatrixLike | None = None, *, only: str | Sequence[str] = (), reading: ReadOptions | None = None
) -> pd.DataFrame:
    """Run every registered check, or those whose names start with one of ``only``.

    Returns ``check``, ``reference``, ``max_difference``, ``tolerance`` and ``passed``. A check whose R packages
    are not installed has an empty ``passed``, and so has one that cannot use ``betas``. One that stops with an
    error has failed, and the others still run.
    """
    from epibridge.io.matrix.open import open_matrix

    checks = _chosen(registry().items("checks"), [only] if isinstance(only, str) else only)
    matrix = None if betas is None else open_matrix(betas, reading)
    if matrix is not None:
        # Inside a check, a fault of the file would pass for data that do not suit that check.
        matrix.scan(id, list)
    with RSessions() as sessions:
        rows = [row for check in checks for row in _rows(check, sessions, matrix)]
    table = pd.DataFrame(rows, columns=["check", "reference", "max_difference", "tolerance", "passed"])
    if table["passed"].isna().all():
        if (table["reference"] == _UNSUITABLE).all():
            raise InputError("No check could use this matrix.")
        raise RError("No check could run. `epibridge r status` shows which R packages are missing.")
    return table.astype({"passed": "boolean"})


def _chosen(checks: list[Check], only: Sequence[str]) -> list[Check]:
    for start in only:
        if not any(check.name.lower().startswith(start.lower()) for check in checks):
            raise InputError(f"No check starts with {start}.{suggestion(start, (c.name for c in checks))}")
    starts = tuple(start.lower() for start in only) or ""
    return [check for check in checks if check.name.lower().startswith(starts)]


def _rows(check: Check, sessions: RSessions, matrix: Matrix | None) -> list[tuple[Any, ...]]:
    session = sessions.find(*check.packages, *check.preferred) or sessions.find(*check.packages)
    if session is None:
        note(f"{check.name} was not run: no R here has {' and '.join(check.packages)}.")
        return [(check.name, f"not run: needs {' and '.join(check.packages)}", np.nan, np.nan, None)]
    detail(f"R for {check.name}", session.versions(check.packages))
    rows: list[tuple[Any, ...]] = []
    try:
        # What the methods say of generated data would read as if it were about the user's.
        with collecting_notes() if matrix is None else nullcontext():
            for comparison in check.run(session, matrix):
                difference, tolerance = comparison.max_difference(), comparison.tolerance
                rows.append((comparison.check, comparison.reference, difference, tolerance, difference <= tolerance))
    except Exception as error:  # a check may be anybody's plugin
        if not session.running:
            raise
        if matrix is not None and isinstance(error, InputError):
            note(f"{check.name} was not run on this matrix: {error}")
            rows.append((check.name, _UNSUITABLE, np.nan, np.nan, None))
        else:
            note(f"{check.name} stopped with an error ({type(error).__name__}: {error}).")
            rows.append((check.name, "stopped with an error", np.nan, np.nan, False))
    return rows
