"""Where the ids and the values lie in a parquet or feather file, a polars or R data frame, or a worksheet."""

from __future__ import annotations

import json
from pathlib import Path

import polars as pl

from epibridge.errors import InputError, count, some
from epibridge.io.axes import (
    ID_COLUMNS,
    MOST_SHEET_COLUMNS,
    probe_columns,
    probes_are_columns,
    sample_columns,
    sample_id_column,
)
from epibridge.io.containers.arrow_files import reading_arrow
from epibridge.io.containers.arrow_tables import ArrowFile, ArrowTable, ProbesInColumns, ProbesInRows
from epibridge.io.containers.slabs import HEAD_ROWS, SlabSource
from epibridge.io.options import ReadOptions
from epibridge.io.probes import probe_evidence
from epibridge.io.source import Source
from epibridge.io.text.cells import are_words
from epibridge.record import note

_TEXT_TYPES = {pl.String, pl.Categorical, pl.Enum}
_UNNAMED_INDEX = "__index_level_"


def file_source(path: Path, kind: str) -> Source:
    """A parquet or feather file, whose ids are in a column or in the index that pandas stored."""
    file = ArrowFile(path.resolve(), kind)
    with reading_arrow(path.name):
        named = _pandas_index(path) if kind == "parquet" else []
        schema = file.frame.collect_schema()
    unnamed = {key: "" for key in schema if key.startswith(_UNNAMED_INDEX)}
    index = [key for key in schema if key in named or key in unnamed]
    return _source(ArrowTable(path.name, file, unnamed), schema, index)


def polars_source(frame: pl.DataFrame | pl.LazyFrame) -> Source:
    """A polars frame. A lazy one is run once, since each run may put its rows in another order."""
    with reading_arrow("the data frame"):
        rows = frame.lazy().collect()
    return _source(ArrowTable("the data frame", rows, {}), rows.schema, [])


def columns_source(columns: list[pl.Series], name: str, *, labelled: bool = False) -> Source:
    """Columns in memory, whose names may repeat. They are not copied. If ``labelled``, the first is row names."""
    with reading_arrow(name):
        frame = pl.DataFrame([column.alias(f"column {at + 1}") for at, column in enumerate(columns)])
    table = ArrowTable(name, frame, dict(zip(frame.columns, (c.name for c in columns), strict=True)))
    return _source(table, frame.schema, frame.columns[:1] if labelled else [])


def workbook_source(path: Path, options: ReadOptions) -> Source:
    """A worksheet, which ``options.object`` may name. Its cells are text until they are needed as numbers."""
    from epibridge.io.table_files import workbook_columns
    from epibridge.io.tables import LARGEST_TABLE

    columns = workbook_columns(path, options.object, "--object", LARGEST_TABLE)
    return columns_source([column for column in columns if column.name or (column != "").any()], path.name)


def _pandas_index(path: Path) -> list[object]:
    """The columns in which pandas saved its index."""
    with path.open("rb") as file:
        about = pl.read_parquet_metadata(file).get("pandas")
    try:
        return list(json.loads(about)["index_columns"]) if about else []
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path.name} is damaged: what pandas noted in it cannot be read.") from None


def _source(table: ArrowTable, schema: pl.Schema, index: list[str]) -> Source:
    """``index`` names the columns that hold row labels."""
    keys = schema.names()
    texts = [key for key, kind in schema.items() if type(kind) in _TEXT_TYPES]
    candidates = list(dict.fromkeys([*(key for key in index if key in texts), *texts[:ID_COLUMNS]]))
    labels = {column.name: _labels(column).to_list() for column in table.read(candidates, 0, HEAD_ROWS)}
    id_column = max(labels, key=lambda key: probe_evidence(labels[key]), default=None)
    if probes_are_columns([] if id_column is None else labels[id_column], table.titles(keys)):
        return _samples_in_rows(table, keys, index)
    if id_column is None:
        raise InputError(f"{table.name} has no column of probe ids. Its columns are {some(table.titles(keys))}.")
    words = [key for key, cells in labels.items() if key != id_column and are_words(cells)]
    before = keys[: keys.index(id_column)]
    integers = table.read([key for key in before if schema[key].is_integer()], 0, HEAD_ROWS)
    numbering = {column.name for column in integers if column.is_unique().all()}
    leading = [key for key in before if key in numbering or table.titles([key]) == [""]]
    if unused := [key for key in dict.fromkeys([*leading, *words]) if key not in index]:
        listed = some(table.titles(unused))
        note(f"{table.name}: set aside {count(len(unused), 'column')} of text or row numbers: {listed}.")
    others = [key for key in keys if key != id_column and key not in unused and key not in index]
    ids, chosen = table.read([id_column]).to_series(), sample_columns(table.titles(others), table.name)
    stored = ProbesInRows(table, [others[at] for at in chosen.positions], ids)
    return SlabSource(table.name, _labels(ids), chosen.samples, stored, extras=chosen.extras, in_file=table.in_file)


def _samples_in_rows(table: ArrowTable, keys: list[str], index: list[str]) -> Source:
    from epibridge.io.containers.carried import carried_sheet

    probes = [keys[at] for at in probe_columns(table.titles(keys), table.name)]
    others = list(filter(frozenset(keys).difference(probes).__contains__, keys))[:MOST_SHEET_COLUMNS]
    about = [column for column in table.read(list(dict.fromkeys([*index, *others]))) if not column.dtype.is_nested()]
    titles = table.titles([column.name for column in about])
    candidates = [
        ("id" if title and column.name in index[:1] else title, _labels(column).to_list())
        for title, column in zip(titles, about, strict=True)
    ]
    if (chosen := sample_id_column(candidates)) is None:
        raise InputError(f"{table.name} has samples in rows but no column of sample ids. Add one called sample.")
    ids, samples = pl.Series(table.titles(probes), dtype=pl.String), candidates[chosen][1]
    source = SlabSource(table.name, ids, samples, ProbesInColumns(table, probes, len(samples)), in_file=table.in_file)
    kept = ((titles[at] or column.name, column) for at, column in enumerate(about) if at != chosen)
    source.sheet = carried_sheet(table.name, samples, kept)
    return source


def _labels(column: pl.Series) -> pl.Series:
    """Cells as text. An id that was stored as the double 1001.0 is 1001."""
    texts = column.fill_nan(None).cast(pl.String).str.strip_suffix(".0") if column.dtype.is_float() else column
    return texts.cast(pl.String).str.strip_chars().fill_null("")
