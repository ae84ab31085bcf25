"""Matrices that are already in memory."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from epibridge.arrays import Floats
from epibridge.errors import InputError
from epibridge.io.axes import ID_COLUMNS, are_row_numbers, probe_columns, probes_are_columns, sample_columns
from epibridge.io.options import ReadOptions
from epibridge.io.probes import probe_evidence
from epibridge.io.source import Piece, Source

if TYPE_CHECKING:
    import pandas as pd

_PIECE_VALUES = 250_000


@dataclass(frozen=True)
class _Slice:
    ids: list[str]
    array: NDArray[Any]
    done: float

    def open(self) -> _Slice:
        return self

    def values(self, rows: Sequence[int]) -> Floats:
        chosen = self.array if len(rows) == len(self.ids) else self.array[np.asarray(rows, dtype=int)]
        values = np.ascontiguousarray(chosen, dtype=np.float64).view()
        values.flags.writeable = False
        return values


class ArraySource(Source):
    """An array of shape (probes, samples) with its names. It is neither copied nor changed."""

    shareable = False

    def __init__(
        self,
        name: str,
        ids: Sequence[str],
        samples: Sequence[str],
        array: NDArray[Any],
        sheet: pd.DataFrame | None = None,
    ) -> None:
        self.name, self.samples, self.sheet = name, list(samples), sheet
        self._ids, self._array = list(ids), array

    def pieces(self, wanted: int | None) -> Iterator[Piece]:
        """Slices of the array; long ones when few rows will be taken from them."""
        step = max(1, _PIECE_VALUES // max(1, len(self.samples))) if wanted is None else 50_000
        for start in range(0, len(self._ids), step):
            rows = slice(start, start + step)
            yield _Slice(self._ids[rows], self._array[rows], min(1, rows.stop / len(self._ids)))


def is_frame(value: object) -> bool:
    """Whether ``value`` is a pandas data frame, found without importing pandas."""
    return "pandas" in sys.modules and isinstance(value, sys.modules["pandas"].DataFrame)


def named_source(
    name: str,
    table: NDArray[Any] | pd.DataFrame,
    options: ReadOptions,
    *,
    rows: Sequence[str] | None = None,
    columns: Sequence[str] | None = None,
    sheet: pd.DataFrame | None = None,
) -> Source:
    """A table in either orientation: a 2-D array with its ``rows`` and ``columns`` names, or a data frame.

    A frame's ids may be its index or a column. With samples in rows, its other columns are the sample sheet
    unless ``sheet`` is given. Numbers that are already in one array are not copied.
    """
    if not isinstance(table, np.ndarray):
        table, rows = _without_ids(table)
        columns = list(table.columns)
    if rows is None or columns is None:
        raise InputError(f"{name} lacks row or column names, so its probes and samples are unknown.")
    rows, columns = _names(rows), _names(columns)
    if probes_are_columns(rows, columns):
        probes = probe_columns(columns, name)
        if sheet is None and len(probes) < len(columns) and not isinstance(table, np.ndarray):
            sheet = table.iloc[:, np.setdiff1d(np.arange(len(columns)), probes)].set_axis(rows)
        return ArraySource(name, [columns[at] for at in probes], rows, _numbers(table, probes, name).T, sheet)
    chosen = sample_columns(columns, name)
    return ArraySource(name, rows, chosen.samples, _numbers(table, chosen.values, name), sheet)


def _names(labels: Iterable[object]) -> list[str]:
    return [str(label).strip() for label in labels]


def _without_ids(frame: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """A frame without its columns of row names, and those names."""
    names = _names(frame.index)
    text = [at for at, kind in enumerate(frame.dtypes.iloc[:ID_COLUMNS]) if kind.kind not in "fiub"]
    leading = {at: _names(frame.iloc[:, at]) for at in text}
    ids = [at for at, cells in leading.items() if probe_evidence(cells) > probe_evidence(_names(frame.columns))]
    if not ids and text and (frame.index.dtype.kind in "iu" or are_row_numbers(names)):
        ids = text[:1]
    if not ids:
        return frame, names
    return frame.iloc[:, [at for at in range(frame.shape[1]) if at not in ids]], leading[ids[0]]


def _numbers(table: NDArray[Any] | pd.DataFrame, columns: Sequence[int], name: str) -> NDArray[Any]:
    whole = list(columns) == list(range(table.shape[1]))
    try:
        if isinstance(table, np.ndarray):
            array = table if whole else table[:, list(columns)]
            return array if array.dtype.kind in "fiu" else array.astype(float)
        return (table if whole else table.iloc[:, list(columns)]).to_numpy(dtype=float, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} has text among its values ({error}).") from None
