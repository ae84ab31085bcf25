"""AnnData objects and their .h5ad files."""

from __future__ import annotations

from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from epibridge.errors import InputError
from epibridge.io.axes import are_row_numbers, probes_are_columns
from epibridge.io.containers.carried import carried_sheet
from epibridge.io.containers.choosing import choose_assay
from epibridge.io.containers.sparse import densified
from epibridge.io.memory import named_source
from epibridge.io.options import ReadOptions
from epibridge.io.probes import NO_PROBES, probe_evidence
from epibridge.io.source import Source
from epibridge.record import note

if TYPE_CHECKING:
    import pandas as pd


def anndata_source(data: Any, options: ReadOptions) -> Source:
    """An AnnData, in memory or backed by a file."""
    name = "the AnnData"
    layer = _choose_layer(data.X is not None, [key for key in data.layers if key], name, options)
    values = data.X if layer == "X" else data.layers[layer]
    return _source(values.to_memory() if hasattr(values, "to_memory") else values, data.obs, data.var, name, options)


def h5ad_source(path: Path, options: ReadOptions) -> Source:
    """An .h5ad file, of which only ``obs``, ``var`` and one layer are read."""
    try:
        import h5py
        from anndata.io import read_elem
    except ImportError:
        raise InputError(f"To read {path.name}, install epibridge with its `anndata` extra.") from None
    try:
        with h5py.File(path, "r") as file:
            if "obs" not in file or "var" not in file:
                raise InputError(f"{path.name} is an HDF5 file but not an .h5ad. Save its matrix as h5ad or parquet.")
            layer = _choose_layer("X" in file, list(file.get("layers", ())), path.name, options)
            stored = file["X" if layer == "X" else f"layers/{layer}"]
            values = _mapped(stored, path) if isinstance(stored, h5py.Dataset) else read_elem(stored)
            return _source(values, read_elem(file["obs"]), read_elem(file["var"]), path.name, options)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # h5py and anndata raise many kinds
        raise InputError(f"{path.name} is a damaged, cut-off or unsupported .h5ad file ({error!s:.150}).") from None


def _mapped(dataset: Any, path: Path) -> NDArray[Any]:
    """An uncompressed dataset is one run of bytes, which the system can read as it is needed."""
    offset = dataset.id.get_offset()
    if offset is None or dataset.dtype.kind not in "fiu":
        return np.asarray(dataset)
    return np.asarray(np.memmap(path, dataset.dtype, "r", offset, dataset.shape))


def _choose_layer(has_x: bool, layers: Collection[str], name: str, options: ReadOptions) -> str:
    if options.assay is not None or not has_x:
        return choose_assay(["X", *layers] if has_x else layers, options.assay, name)
    if layers:
        note(f"{name}: read X. To read a layer ({', '.join(layers)}), name it with --assay.")
    return "X"


def _source(values: Any, obs: pd.DataFrame, var: pd.DataFrame, name: str, options: ReadOptions) -> Source:
    values = densified(values, name, options) if hasattr(values, "tocoo") else np.asarray(values)
    rows, columns = _axis_names(obs), _axis_names(var)
    if values.shape != (len(rows), len(columns)):
        raise InputError(f"{name} is damaged: its names do not fit its values.")
    if probe_evidence(rows) > NO_PROBES and not probes_are_columns(rows, columns):
        sheet = carried_sheet(name, columns, var.items())
        return named_source(name, values, options, rows=rows, columns=columns, sheet=sheet)
    # By AnnData's convention the samples are in rows, whatever the features are called.
    sheet = carried_sheet(name, rows, obs.items())
    return named_source(name, values.T, options, rows=columns, columns=rows, sheet=sheet)


def _axis_names(about: pd.DataFrame) -> list[str]:
    """The index, or a column of probe ids where the index is only row numbers."""
    names = list(map(str, about.index))
    if are_row_numbers(names):
        columns = (list(map(str, column)) for _, column in about.items())
        return next((column for column in columns if probe_evidence(column)[0]), names)
    return names
