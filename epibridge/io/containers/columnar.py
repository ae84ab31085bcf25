"""Where the ids and the values lie in a parquet or feather file, a polars frame or a worksheet."""

from __future__ import annotations

import json
from collections import Counter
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
from epibridge.io.parquet_writer import GROUP_ROWS_KEY
from epibridge.io.probes import probe_evidence
from epibridge.io.source import Source
from epibridge.io.text.cells import are_words
from epibridge.record import note

_TEXT_TYPES = {pl.String, pl.Categorical, pl.Enum}
_UNNAMED_INDEX = "__index_level_"
# Other programs pack up to 131,072 rows into a page. A page that spans two runs is unpacked twice.
_USUAL_RUN = 262_144


def file_source(path: Path, kind: str) -> Source:
    """A parquet or feather file, whose ids are in a column or in the index that pandas stored."""
    file = ArrowFile(path.resolve(), kind)
    with reading_arrow(path.name):
        index, run = _parquet_notes(path) if kind == "parquet" else ([], _USUAL_RUN)
        schema = file.frame.collect_schema()
    index = [column for column in schema if column in index or column.startswith(_UNNAMED_INDEX)]
    return _source(ArrowTable(path.name, file, run), schema, index)


def polars_source(frame: pl.DataFrame | pl.LazyFrame, name: str = "the data frame") -> Source:
    """A polars frame, eager or lazy."""
    run = 1 if isinstance(frame, pl.DataFrame) else _USUAL_RUN
    return _source(ArrowTable(name, frame.lazy(), run), frame.collect_schema(), [])


def workbook_source(path: Path, options: ReadOptions) -> Source:
    """A worksheet, which ``options.object`` may name. Its cells are text until they are needed as numbers."""
    from epibridge.io.table_files import workbook_columns
    from epibridge.io.tables import LARGEST_TABLE

    columns = workbook_columns(path, options.object, "--object", LARGEST_TABLE)
    columns = [column for column in columns if column.name or (column != "").any()]
    if repeated := [name for name, times in Counter(column.name for column in columns).items() if times > 1]:
        raise InputError(f"{path.name} repeats column names: {some([name or '(none)' for name in repeated])}.")
    return polars_source(pl.DataFrame({column.name: column for column in columns}), path.name)


def _parquet_notes(path: Path) -> tuple[list[str], int]:
    """The columns in which pandas saved its index, and the length of the row groups."""
    with path.open("rb") as file:
        notes = pl.read_parquet_metadata(file)
    try:
        index = json.loads(notes["pandas"])["index_columns"] if "pandas" in notes else []
        return list(index), max(1, int(notes.get(GROUP_ROWS_KEY, _USUAL_RUN)))
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path.name} is damaged: what its writer noted in it cannot be read.") from None


def _source(table: ArrowTable, schema: pl.Schema, index: list[str]) -> Source:
    names = schema.names()
    texts = [name for name, kind in schema.items() if type(kind) in _TEXT_TYPES]
    candidates = list(dict.fromkeys([*(name for name in index if name in texts), *texts[:ID_COLUMNS]]))
    head = table.read(candidates, 0, HEAD_ROWS).cast(pl.String)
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
    ids = _labels(table.read([id_column]).to_series())
    chosen = sample_columns([name.strip() for name in others], table.name)
    stored = ProbesInRows(table, [others[at] for at in chosen.positions], len(ids))
    return SlabSource(table.name, ids, chosen.samples, stored, extras=chosen.extras, in_file=table.in_file)


def _samples_in_rows(table: ArrowTable, names: list[str], index: list[str]) -> Source:
    from epibridge.io.containers.carried import carried_sheet

    probes = [names[at] for at in probe_columns([name.strip() for name in names], table.name)]
    others = list(filter(frozenset(names).difference(probes).__contains__, names))[:MOST_SHEET_COLUMNS]
    about = table.read(list(dict.fromkeys([*index, *others])))
    about = about.select(column for column in about if not column.dtype.is_nested())
    titles = {name: "" if name.startswith(_UNNAMED_INDEX) else "id" for name in index[:1]}
    candidates = [(titles.get(column.name, column.name), _labels(column).to_list()) for column in about]
    if (chosen := sample_id_column(candidates)) is None:
        raise InputError(f"{table.name} has samples in rows but no column of sample ids. Add one called sample.")
    ids, samples = _labels(pl.Series(probes, dtype=pl.String)), candidates[chosen][1]
    source = SlabSource(table.name, ids, samples, ProbesInColumns(table, probes, len(samples)), in_file=table.in_file)
    kept = ((column.name, column) for at, column in enumerate(about) if at != chosen)
    source.sheet = carried_sheet(table.name, source.samples, kept)
    return source


def _labels(column: pl.Series) -> pl.Series:
    return column.alias("").cast(pl.String).str.strip_chars().fill_null("")
