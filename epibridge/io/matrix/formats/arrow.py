"""The matrix in a parquet or feather file, or in a polars or R data frame."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from epibridge.arrays import Floats, Ints
from epibridge.errors import InputError
from epibridge.io.matrix.formats.slabs import SlabSource, Stored
from epibridge.io.matrix.layout import (
    HEAD_ROWS,
    Grid,
    name_samples,
    probe_columns,
    sample_columns,
)
from epibridge.io.matrix.source import Source
from epibridge.io.tables.stored import reading_arrow, scan_arrow
from epibridge.io.tables.table import as_text, column_numbers

_TEXT_TYPES = {pl.String, pl.Categorical, pl.Enum}
_UNNAMED_INDEX = "__index_level_"


@dataclass(frozen=True)
class _File:
    """A file that each process opens for itself."""

    path: Path
    kind: str

    @cached_property
    def frame(self) -> pl.LazyFrame:
        return scan_arrow(self.path, self.kind)

    def __reduce__(self) -> tuple[type[_File], tuple[Path, str]]:
        return _File, (self.path, self.kind)


@dataclass(frozen=True)
class _Frame:
    """A table in a file or in memory. ``renamed`` has the titles of columns that are stored under other names."""

    name: str
    stored: _File | pl.DataFrame
    renamed: dict[str, str]

    @property
    def in_file(self) -> bool:
        """Whether other processes can open it."""
        return isinstance(self.stored, _File)

    def titles(self, columns: Sequence[str]) -> list[str]:
        """What the user calls these columns."""
        return [self.renamed.get(column, column).strip() for column in columns]

    def read(self, columns: Sequence[str], start: int = 0, length: int | None = None) -> pl.DataFrame:
        """Some columns of consecutive rows."""
        frame = self.stored.frame if isinstance(self.stored, _File) else self.stored.lazy()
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
        if type(column.dtype) not in _TEXT_TYPES:
            raise InputError(f"{self.name}: column {title} holds {column.dtype}, where numbers are expected.")
        return pl.Series(column.name, column_numbers(column.alias(title), self.name))


class _ProbesInRows(Stored):
    """``columns`` are the samples'. ``ids`` is a whole column as polars read it, with a chunk for each row group."""

    def __init__(self, table: _Frame, columns: list[str], ids: pl.Series) -> None:
        self.width = len(columns)
        if table.in_file:
            self.run_lengths = ids.chunk_lengths()
        self._table, self._columns = table, columns

    def tile(self, probes: Ints, columns: slice) -> Floats:
        start, length = int(probes[0]), int(probes[-1] - probes[0] + 1)
        frame = self._table.read(self._columns[columns], start, length)
        frame = self._table.numbers(frame if len(probes) == length else frame[probes - start])
        return frame.to_numpy(order="c", writable=True).astype(float, copy=False)


class _ProbesInColumns(Stored):
    """``columns`` are the probes'. Each is stored by itself, so a tile has all the samples."""

    def __init__(self, table: _Frame, columns: list[str], samples: int) -> None:
        self.width = samples
        self._table, self._columns = table, columns

    def tile_width(self, probes: Ints) -> int:
        return self.width

    def tile(self, probes: Ints, columns: slice) -> Floats:
        frame = self._table.numbers(self._table.read([self._columns[at] for at in probes.tolist()]))
        return np.asarray(frame.to_numpy(order="fortran", writable=True).T, dtype=float)


def file_source(path: Path, kind: str) -> Source:
    """A parquet or feather file, whose ids are in a column or in the index that pandas stored."""
    file = _File(path.resolve(), kind)
    with reading_arrow(path.name):
        named = _pandas_index(path) if kind == "parquet" else []
        schema = file.frame.collect_schema()
    unnamed = {key: "" for key in schema if key.startswith(_UNNAMED_INDEX)}
    index = [key for key in schema if key in named or key in unnamed]
    source = _source(_Frame(path.name, file, unnamed), schema, index)
    # Each worker would make its own copy of a feather file.
    source.shareable &= kind == "parquet"
    return source


def polars_source(frame: pl.DataFrame | pl.LazyFrame) -> Source:
    """A polars frame. A lazy one is run once, since each run may put its rows in another order."""
    with reading_arrow("the data frame"):
        rows = frame.lazy().collect()
    return _source(_Frame("the data frame", rows, {}), rows.schema, [])


def columns_source(columns: list[pl.Series], name: str, *, labelled: bool = False) -> Source:
    """Columns in memory, whose names may repeat. They are not copied. If ``labelled``, the first is row names."""
    with reading_arrow(name):
        frame = pl.DataFrame([column.alias(f"column {at + 1}") for at, column in enumerate(columns)])
    table = _Frame(name, frame, dict(zip(frame.columns, (c.name for c in columns), strict=True)))
    return _source(table, frame.schema, frame.columns[:1] if labelled else [])


def _pandas_index(path: Path) -> list[object]:
    """The columns in which pandas saved its index."""
    with path.open("rb") as file:
        about = pl.read_parquet_metadata(file).get("pandas")
    try:
        return list(json.loads(about)["index_columns"]) if about else []
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path.name} is damaged: what pandas noted in it cannot be read.") from None


def _source(table: _Frame, schema: pl.Schema, index: list[str]) -> Source:
    """``index`` names the columns that hold row labels."""
    keys = [*index, *(key for key in schema if key not in index)]
    titles = table.titles(keys)
    titles[:1] = ["id" if index and title else title for title in titles[:1]]
    kinds = map(dict(schema).__getitem__, keys)
    texts = [at for at, kind in enumerate(kinds) if not (kind.is_numeric() or kind.is_nested())]

    def heads(places: list[int]) -> list[list[str]]:
        return [as_text(column).to_list() for column in table.read([keys[at] for at in places], 0, HEAD_ROWS)]

    grid = Grid(table.name, titles, texts, heads, len(index))
    if not grid.has_samples_in_rows():
        chosen = sample_columns(grid)
        ids = table.read([keys[chosen.ids]]).to_series()
        stored = _ProbesInRows(table, [keys[at] for at in chosen.positions], ids)
        return SlabSource(table.name, as_text(ids), chosen.samples, stored, extras=chosen.extras, in_file=table.in_file)
    probes, others = probe_columns(titles, table.name)
    others = [at for at in others if not schema[keys[at]].is_nested()]
    # A probe's column is read too, since there may be no other to count the rows by.
    *about, first = table.read([keys[at] for at in (*others, probes[0])])
    cells = [(titles[at], as_text(column).to_list()) for at, column in zip(others, about, strict=True)]
    samples, sheet = name_samples(table.name, len(first), cells, about)
    turned = _ProbesInColumns(table, [keys[at] for at in probes], len(samples))
    source = SlabSource(table.name, pl.Series([titles[at] for at in probes]), samples, turned, in_file=table.in_file)
    source.sheet = sheet
    return source
