"""Matrices in parquet and feather files and in polars frames, streamed in either orientation."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from epibridge.arrays import Floats, Ints
from epibridge.errors import InputError, count, some
from epibridge.io.axes import (
    ID_COLUMNS,
    MOST_SHEET_COLUMNS,
    probe_columns,
    probes_are_columns,
    sample_columns,
    sample_id_column,
)
from epibridge.io.containers.arrow_files import reading_arrow, scan_arrow
from epibridge.io.memory import ArraySource
from epibridge.io.options import ReadOptions
from epibridge.io.probes import probe_evidence
from epibridge.io.source import Piece, Preview, Source
from epibridge.io.text.cells import are_words
from epibridge.parallel import on_cluster
from epibridge.record import note

_PIECE_VALUES, _ID_COST_IN_VALUES = 1_000_000, 10
# A column is unpacked in pages of up to 131,072 values, so short slices would unpack each page many times.
_SLAB_VALUES, _FEWEST_SLAB_ROWS, _MOST_SLAB_VALUES = 16_000_000, 16_384, 128_000_000
_SLAB_PARTS = 8
_GATHERED_VALUES = 8_000_000
_HEAD_ROWS = 1000
_UNNAMED_INDEX = "__index_level_"


@dataclass(frozen=True)
class _File:
    """A file that each process opens once."""

    path: Path
    kind: str

    @cached_property
    def frame(self) -> pl.LazyFrame:
        return scan_arrow(self.path, self.kind)

    def __reduce__(self) -> tuple[type[_File], tuple[Path, str]]:
        return _File, (self.path, self.kind)


@dataclass(frozen=True)
class _Table:
    name: str
    stored: _File | pl.LazyFrame

    def read(self, columns: Sequence[str], start: int = 0, length: int | None = None) -> pl.DataFrame:
        frame = self.stored.frame if isinstance(self.stored, _File) else self.stored
        with reading_arrow(self.name):
            return frame.select(pl.selectors.by_name(columns)).slice(start, length).collect()

    def gather(self, columns: Sequence[str], rows: Ints) -> Floats:
        """The numbers at rising ``rows``, shape (rows, columns). All rows between them are unpacked on the way."""
        values = np.empty((len(rows), len(columns)))
        if len(rows):
            start, length = int(rows[0]), int(rows[-1] - rows[0] + 1)
            step = max(1, _GATHERED_VALUES // length)
            for at in range(0, len(columns), step):
                frame = self.read(columns[at : at + step], start, length)
                values[:, at : at + step] = self.numbers(frame if len(rows) == length else frame[rows - start])
                del frame
        return values

    def slab(self, columns: Sequence[str], start: int, length: int) -> pl.DataFrame:
        """As `read`, in parts: polars holds the packed bytes of whole row groups of the columns that it reads."""
        step = len(columns) // _SLAB_PARTS + 1
        parts = (self.read(columns[at : at + step], start, length) for at in range(0, len(columns), step))
        return pl.DataFrame([column for part in parts for column in part])

    def numbers(self, frame: pl.DataFrame) -> Floats:
        """The cells of ``frame``, in its shape, with NaN for nulls."""
        if not all(kind.is_float() for kind in set(frame.dtypes)):
            frame = pl.DataFrame([self._as_numbers(column) for column in frame])
        return frame.to_numpy(order="c").astype(float, copy=False)

    def _as_numbers(self, column: pl.Series) -> pl.Series:
        if column.dtype.is_numeric() or column.null_count() == len(column):
            return column.cast(pl.Float64)
        if column.dtype != pl.String:
            raise InputError(f"{self.name}: column {column.name} holds {column.dtype}, where numbers are expected.")
        from epibridge.io.tables import column_numbers

        return pl.Series(column.name, column_numbers(column, self.name))


@dataclass(frozen=True)
class _RowRange:
    """Consecutive probes in rows. ``loaded`` has their values, unless the worker is to read them."""

    table: _Table
    columns: list[str]
    start: int
    ids: list[str]
    done: float
    loaded: pl.DataFrame | None = None

    def open(self) -> _RowRange:
        return self

    def values(self, rows: Sequence[int]) -> Floats:
        if self.loaded is not None:
            return self.table.numbers(self.loaded if len(rows) == len(self.ids) else self.loaded[rows])
        return self.table.gather(self.columns, np.asarray(rows, dtype=int) + self.start)


@dataclass(frozen=True)
class _ColumnRange:
    """Consecutive probes in columns."""

    table: _Table
    columns: list[str]
    samples: int
    done: float

    @property
    def ids(self) -> list[str]:
        return [column.strip() for column in self.columns]

    def open(self) -> _ColumnRange:
        return self

    def values(self, rows: Sequence[int]) -> Floats:
        if not rows:
            return np.empty((0, self.samples))
        return np.ascontiguousarray(self.table.numbers(self.table.read([self.columns[at] for at in rows])).T)


class _ProbesInRows(Source):
    def __init__(self, table: _Table, ids: pl.Series, columns: list[str]) -> None:
        chosen = sample_columns([name.strip() for name in columns], table.name)
        self.name, self.samples, self.extras = table.name, list(chosen.samples), chosen.extras
        self._table, self._ids, self._columns = table, ids, [columns[at] for at in chosen.positions]
        self.deferred_preview = ids.head(_HEAD_ROWS).to_list() if isinstance(table.stored, _File) else None
        self._preview: Preview | None = None

    def narrowed(self, probes: frozenset[str]) -> Source:
        """The rows that may be of ``probes``, and the preview's, in memory. Other ids never become strings."""
        # `canonical` changes no more than the first two letters and a suffix.
        end = max(2, min(map(len, probes), default=2))
        middles = pl.Series([probe[2:end] for probe in probes], dtype=pl.String)
        wanted = self._ids.str.slice(2, end - 2).is_in(middles.implode()).to_numpy(writable=True)
        wanted[:_HEAD_ROWS] = True
        rows = np.flatnonzero(wanted)
        ids, values = self._ids.gather(rows).to_list(), self._table.gather(self._columns, rows)
        self._preview = Preview(ids[:_HEAD_ROWS], values[:_HEAD_ROWS].copy())
        return ArraySource(self.name, ids, self.samples, values, extras=self.extras)

    def pieces(self, wanted: int | None) -> Iterator[Piece]:
        """Slices of large slabs, since each page is unpacked whole."""
        total, width = len(self._ids), max(1, len(self._columns))
        step = max(1, _PIECE_VALUES // (width + _ID_COST_IN_VALUES))
        slab_rows = max(_SLAB_VALUES // width, min(_FEWEST_SLAB_ROWS, _MOST_SLAB_VALUES // width))
        slab_rows = max(1, slab_rows // step) * step
        unread = wanted is not None or (self.shareable and on_cluster())
        for first in range(0, total, slab_rows):
            slab = None if unread else self._table.slab(self._columns, first, slab_rows)
            for start in range(first, min(first + slab_rows, total), step):
                loaded = None if slab is None else slab.slice(start - first, step)
                ids = self._ids.slice(start, step).to_list()
                yield _RowRange(self._table, self._columns, start, ids, (start + len(ids)) / total, loaded)
            del slab

    def preview(self) -> Preview:
        """The first rows: any others would cost as much as reading the file."""
        ids = self._ids.head(_HEAD_ROWS).to_list()
        return self._preview or Preview(ids, self._table.gather(self._columns, np.arange(len(ids))))


class _SamplesInRows(Source):
    def __init__(self, table: _Table, samples: list[str], columns: list[str]) -> None:
        self.name, self.samples = table.name, samples
        self._table, self._columns = table, columns

    def pieces(self, wanted: int | None) -> Iterator[Piece]:
        """Runs of columns."""
        total = len(self._columns)
        step = max(1, _PIECE_VALUES // max(1, len(self.samples))) if wanted is None else total
        for start in range(0, total, step):
            columns = self._columns[start : start + step]
            yield _ColumnRange(self._table, columns, len(self.samples), (start + len(columns)) / total)


def file_source(path: Path, kind: str) -> Source:
    """A parquet or feather file, whose ids are in a column or in the index that pandas stored."""
    file = _File(path.resolve(), kind)
    with reading_arrow(path.name):
        schema = file.frame.collect_schema()
        return _source(_Table(path.name, file), schema, _stored_index(path, kind, schema))


def polars_source(frame: pl.DataFrame | pl.LazyFrame, name: str = "the data frame") -> Source:
    """A polars frame, eager or lazy."""
    source = _source(_Table(name, frame.lazy()), frame.collect_schema(), [])
    source.shareable = False
    return source


def workbook_source(path: Path, options: ReadOptions) -> Source:
    """A worksheet, which ``options.object`` may name. Its cells are text until they are needed as numbers."""
    from epibridge.io.table_files import workbook_columns
    from epibridge.io.tables import LARGEST_TABLE

    columns = workbook_columns(path, options.object, "--object", LARGEST_TABLE)
    columns = [column for column in columns if column.name or (column != "").any()]
    if repeated := [name for name, times in Counter(column.name for column in columns).items() if times > 1]:
        raise InputError(f"{path.name} repeats column names: {some([name or '(none)' for name in repeated])}.")
    return polars_source(pl.DataFrame({column.name: column for column in columns}), path.name)


def _stored_index(path: Path, kind: str, schema: pl.Schema) -> list[str]:
    """The columns in which pandas saved its index."""
    named: list[object] = []
    if kind == "parquet":
        with path.open("rb") as file:
            about = pl.read_parquet_metadata(file).get("pandas")
        try:
            named = json.loads(about)["index_columns"] if about else []
        except (ValueError, KeyError, TypeError):
            raise InputError(f"{path.name} is damaged: what pandas noted in it cannot be read.") from None
    return [column for column in schema if column in named or column.startswith(_UNNAMED_INDEX)]


def _source(table: _Table, schema: pl.Schema, index: list[str]) -> Source:
    names = schema.names()
    texts = [name for name, kind in schema.items() if kind in (pl.String, pl.Categorical, pl.Enum)]
    candidates = list(dict.fromkeys([*(name for name in index if name in texts), *texts[:ID_COLUMNS]]))
    head = table.read(candidates, 0, _HEAD_ROWS).cast(pl.String)
    labels = {column.name: _labels(column).to_list() for column in head}
    id_column = max(labels, key=lambda name: probe_evidence(labels[name]), default=None)
    if probes_are_columns([] if id_column is None else labels[id_column], names):
        return _samples_in_rows(table, names, index)
    if id_column is None:
        raise InputError(f"{table.name} has no column of probe ids. Its columns are {some(names)}.")
    words = [name for name, cells in labels.items() if name != id_column and are_words(cells)]
    leading = [name for name in names[: names.index(id_column)] if schema[name].is_integer() or not name]
    if unused := [name for name in dict.fromkeys([*leading, *words]) if name not in index]:
        note(f"{table.name}: set aside {count(len(unused), 'column')} of text or row numbers: {some(unused)}.")
    others = [name for name in names if name != id_column and name not in unused and name not in index]
    return _ProbesInRows(table, _labels(table.read([id_column]).to_series()), others)


def _samples_in_rows(table: _Table, names: list[str], index: list[str]) -> Source:
    from epibridge.io.containers.carried import carried_sheet

    probes = [names[at] for at in probe_columns([name.strip() for name in names], table.name)]
    others = list(filter(frozenset(names).difference(probes).__contains__, names))[:MOST_SHEET_COLUMNS]
    about = table.read(list(dict.fromkeys([*index, *others])))
    about = about.select(column for column in about if not column.dtype.is_nested())
    titles = {name: "" if name.startswith(_UNNAMED_INDEX) else "id" for name in index[:1]}
    candidates = [(titles.get(column.name, column.name), _labels(column).to_list()) for column in about]
    if (chosen := sample_id_column(candidates)) is None:
        raise InputError(f"{table.name} has samples in rows but no column of sample ids. Add one called sample.")
    source = _SamplesInRows(table, candidates[chosen][1], probes)
    kept = ((column.name, column) for at, column in enumerate(about) if at != chosen)
    source.sheet = carried_sheet(table.name, source.samples, kept)
    return source


def _labels(column: pl.Series) -> pl.Series:
    return column.alias("").cast(pl.String).str.strip_chars().fill_null("")
