"""The numbers in a parquet or feather file or a polars frame, with probes in its rows or in its columns."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from epibridge.arrays import Floats, Ints
from epibridge.errors import InputError
from epibridge.io.containers.arrow_files import reading_arrow, scan_arrow
from epibridge.io.containers.slabs import Stored


@dataclass(frozen=True)
class ArrowFile:
    """A file that each process opens for itself."""

    path: Path
    kind: str

    @cached_property
    def frame(self) -> pl.LazyFrame:
        return scan_arrow(self.path, self.kind)

    def __reduce__(self) -> tuple[type[ArrowFile], tuple[Path, str]]:
        return ArrowFile, (self.path, self.kind)


@dataclass(frozen=True)
class ArrowTable:
    """A table in a file or in memory. ``renamed`` has the titles of columns that are stored under other names."""

    name: str
    stored: ArrowFile | pl.DataFrame
    renamed: dict[str, str]

    @property
    def in_file(self) -> bool:
        """Whether other processes can open it."""
        return isinstance(self.stored, ArrowFile)

    def titles(self, columns: Sequence[str]) -> list[str]:
        """What the user calls these columns."""
        return [self.renamed.get(column, column).strip() for column in columns]

    def read(self, columns: Sequence[str], start: int = 0, length: int | None = None) -> pl.DataFrame:
        """Some columns of consecutive rows."""
        frame = self.stored.frame if isinstance(self.stored, ArrowFile) else self.stored.lazy()
        with reading_arrow(self.name):
            return frame.select(pl.selectors.by_name(columns)).slice(start, length).collect()

    def numbers(self, frame: pl.DataFrame) -> pl.DataFrame:
        """``frame`` with floats in every column."""
        if all(kind.is_float() for kind in set(frame.dtypes)):
            return frame
        return pl.DataFrame([self._as_numbers(column) for column in frame])

    def _as_numbers(self, column: pl.Series) -> pl.Series:
        if column.dtype.is_numeric() or column.null_count() == len(column):
            return column.cast(pl.Float64)
        (title,) = self.titles([column.name])
        if column.dtype != pl.String:
            raise InputError(f"{self.name}: column {title} holds {column.dtype}, where numbers are expected.")
        from epibridge.io.tables import column_numbers

        return pl.Series(column.name, column_numbers(column.alias(title), self.name))


class ProbesInRows(Stored):
    """``columns`` are the samples'. ``ids`` is a whole column as polars read it, with a chunk for each row group."""

    def __init__(self, table: ArrowTable, columns: list[str], ids: pl.Series) -> None:
        self.width = len(columns)
        if table.in_file:
            self.run_lengths = ids.chunk_lengths()
        self._table, self._columns = table, columns

    def tile(self, probes: Ints, columns: slice) -> Floats:
        start, length = int(probes[0]), int(probes[-1] - probes[0] + 1)
        frame = self._table.read(self._columns[columns], start, length)
        frame = self._table.numbers(frame if len(probes) == length else frame[probes - start])
        return frame.to_numpy(order="c", writable=True).astype(float, copy=False)


class ProbesInColumns(Stored):
    """``columns`` are the probes'. Each is stored by itself, so a tile has all the samples."""

    def __init__(self, table: ArrowTable, columns: list[str], samples: int) -> None:
        self.width = samples
        self._table, self._columns = table, columns

    def tile_width(self, probes: Ints) -> int:
        return self.width

    def tile(self, probes: Ints, columns: slice) -> Floats:
        frame = self._table.numbers(self._table.read([self._columns[at] for at in probes.tolist()]))
        return np.asarray(frame.to_numpy(order="fortran", writable=True).T, dtype=float)
