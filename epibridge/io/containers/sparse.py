"""Sparse matrices, in which a cell that is not stored may be a beta of 0 or a missing value."""

from typing import Any

import numpy as np

from epibridge.arrays import Floats
from epibridge.errors import InputError
from epibridge.io.options import ReadOptions
from epibridge.record import note


def densified(sparse: Any, name: str, options: ReadOptions) -> Floats:
    """A scipy sparse matrix as an array, with its unstored cells as the user says."""
    cells = sparse.tocoo(copy=True)
    cells.sum_duplicates()
    if unstored := cells.shape[0] * cells.shape[1] - cells.nnz:
        if options.sparse_zeros not in ("missing", "zero"):
            raise InputError(
                f"{name} is sparse, and its {unstored:,} unstored cells may be missing values or betas of 0. "
                "Say which with --sparse-zeros missing or --sparse-zeros zero."
            )
        note(f"{name} is sparse. Its {unstored:,} unstored cells were taken as {options.sparse_zeros}.")
    dense = np.full(cells.shape, 0.0 if options.sparse_zeros == "zero" else np.nan)
    dense[cells.row, cells.col] = cells.data
    return dense
