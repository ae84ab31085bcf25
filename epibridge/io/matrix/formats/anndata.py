"""AnnData objects and their .h5ad files."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any

import h5py
import numpy as np
import polars as pl

from epibridge.arrays import Floats, Ints
from epibridge.errors import InputError
from epibridge.io.hdf5 import QC_COLUMNS, opened
from epibridge.io.labels import are_row_numbers, spelled
from epibridge.io.matrix.formats.assays import choose_assay, densified
from epibridge.io.matrix.formats.slabs import SlabSource, Stored
from epibridge.io.matrix.layout import HEAD_ROWS, Grid, name_samples, probes_are_columns, sample_columns
from epibridge.io.matrix.source import Source
from epibridge.io.memory import named_source
from epibridge.io.options import ReadOptions
from epibridge.io.probes import NO_PROBES, probe_evidence
from epibridge.io.tables.table import TableLike, as_columns, as_text, carried_sheet
from epibridge.record import note

if TYPE_CHECKING:
    import pandas as pd


# With probes in columns, shorter runs would be many small reads.
_UNCHUNKED_RUN = 16_384
_READ_VALUES = 500_000


def anndata_source(data: Any, options: ReadOptions) -> Source:
    """An AnnData, in memory or backed by a file."""
    name = "the AnnData"
    layer = _choose_layer(data.X is not None, [key for key in data.layers if key], name, options)
    return _source(data.X if layer == "X" else data.layers[layer], data.obs, data.var, name, options)


def h5ad_source(path: Path, options: ReadOptions) -> Source:
    """An .h5ad file, of which only ``obs``, ``var`` and one layer are read."""
    try:
        from anndata.io import read_elem
    except ImportError:
        raise InputError(f"To read {path.name}, install epibridge with its `anndata` extra.") from None
    with opened(path) as file:
        if "obs" not in file or "var" not in file:
            raise InputError(f"{path.name} is an HDF5 file but not an .h5ad. Save its matrix as h5ad or parquet.")
        layer = _choose_layer("X" in file, list(file.get("layers", ())), path.name, options)
        stored = file["X" if layer == "X" else f"layers/{layer}"]
        values = stored if isinstance(stored, h5py.Dataset) else read_elem(stored)
        return _source(values, read_elem(file["obs"]), read_elem(file["var"]), path.name, options)


class _Dataset(Stored):
    """An HDF5 dataset, of which ``columns`` are read. Its file is open only while a tile is read."""

    def __init__(self, dataset: Any, probe_axis: int, columns: Sequence[int]) -> None:
        chunks = dataset.chunks or (1, _UNCHUNKED_RUN if probe_axis else dataset.shape[1])
        self._probe_run, self._sample_run = chunks[probe_axis], chunks[1 - probe_axis]
        self.width, probes = len(columns), dataset.shape[probe_axis]
        if self._probe_run > 1:
            self.run_lengths = np.diff([*range(0, probes, self._probe_run), probes]).tolist()
        self._path, self._key = Path(dataset.file.filename).resolve(), dataset.name
        self._probe_axis, self._columns = probe_axis, np.array(columns)

    def tile_width(self, probes: Ints) -> int:
        """Whole chunks, since a compressed one is unpacked whole."""
        return self._sample_run * max(1, super().tile_width(probes) // self._sample_run)

    def tile(self, probes: Ints, columns: slice) -> Floats:
        chosen = self._columns[columns]
        across = slice(chosen.min(), chosen.max() + 1)
        values = np.empty((len(probes), len(chosen)))
        step = self._probe_run * max(1, _READ_VALUES // (across.stop - across.start) // self._probe_run)
        starts = np.unique(probes // step, return_index=True)[1].tolist()
        with opened(self._path) as file, np.errstate(invalid="ignore"):
            for start, stop in pairwise([*starts, len(probes)]):
                along = slice(probes[start], probes[stop - 1] + 1)
                read = file[self._key][across, along].T if self._probe_axis else file[self._key][along, across]
                # Multiplying makes an ordinary NaN of R's NA.
                values[start:stop] = read[probes[start:stop] - along.start][:, chosen - across.start] * 1
        return values


def _choose_layer(has_x: bool, layers: Collection[str], name: str, options: ReadOptions) -> str:
    if options.assay is not None or not has_x:
        return choose_assay(["X", *layers] if has_x else layers, options.assay, name)
    if layers:
        note(f"{name}: read X. To read a layer ({', '.join(layers)}), name it with --assay.")
    return "X"


def _source(values: Any, obs: pd.DataFrame, var: pd.DataFrame, name: str, options: ReadOptions) -> Source:
    source = _values_source(values, obs, var, name, options)
    for about in (obs, var):
        if set(QC_COLUMNS) <= set(about.columns):
            reasons = dict(zip(_axis_names(about), about["qc_reason"].astype("string").fillna(""), strict=True))
            source.failed_before = [reasons.get(sample) or None for sample in source.samples]
    return source


def _values_source(values: Any, obs: pd.DataFrame, var: pd.DataFrame, name: str, options: ReadOptions) -> Source:
    names = [_axis_names(obs), _axis_names(var)]
    if values.shape != (len(obs), len(var)):
        raise InputError(f"{name} is damaged: its names do not fit its values.")
    # By AnnData's convention the samples are in rows, whatever the features are called.
    probe_axis = 0 if probe_evidence(names[0]) > NO_PROBES and not probes_are_columns(*names) else 1
    probes, samples = names[probe_axis], names[1 - probe_axis]
    about = list((obs if probe_axis else var).items())
    sheet: TableLike | None = carried_sheet(name, samples, about)
    if samples[:1] == ["0"] and are_row_numbers(samples):
        cells = [(column.name, as_text(column).to_list()) for column in as_columns(about)]
        samples, sheet = name_samples(name, len(samples), cells, [column for _, column in about])
    if hasattr(values, "file") and values.dtype.kind in "fiu":
        head = np.arange(len(probes))[:HEAD_ROWS]

        def heads(places: list[int]) -> Iterator[list[str]]:
            for at in places:
                cells = (
                    _Dataset(values, probe_axis, [at - 1]).tile(head, slice(None))[:, 0] if at else probes[:HEAD_ROWS]
                )
                yield list(map(spelled, cells))

        chosen = sample_columns(Grid(name, ["", *samples], [0], heads, labels=1))
        stored = _Dataset(values, probe_axis, [at - 1 for at in chosen.positions])
        ids = pl.Series(probes, dtype=pl.String)
        source = SlabSource(name, ids, chosen.samples, stored, extras=chosen.extras, in_file=True)
        source.sheet = sheet
        return source
    values = values.to_memory() if hasattr(values, "to_memory") else values
    values = densified(values, name, options) if hasattr(values, "tocoo") else np.asarray(values)
    return named_source(name, values.T if probe_axis else values, options, rows=probes, columns=samples, sheet=sheet)


def _axis_names(about: pd.DataFrame) -> list[str]:
    """The index, or a column of probe ids where the index is only row numbers."""
    names = [str(name).strip() for name in about.index.tolist()]
    if are_row_numbers(names):
        columns = ([str(name).strip() for name in column.tolist()] for _, column in about.items())
        return next((column for column in columns if probe_evidence(column)[0]), names)
    return names
