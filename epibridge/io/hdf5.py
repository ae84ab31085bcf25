"""What matrices and tables both read from .h5ad files."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from epibridge.errors import InputError

# It is on X itself. A program that writes the file again drops it, and may have changed what the store relies on.
STORE_MARK = "epibridge-store"
QC_COLUMNS = ("qc_reason", "qc_contrast", "qc_zeros_missing")
_PROBES_COMPARED = 16


@contextmanager
def opened(path: Path) -> Iterator[h5py.File]:
    """An HDF5 file for reading."""
    try:
        with h5py.File(path, "r") as file:
            yield file
    except (InputError, MemoryError):
        raise
    except Exception as error:  # h5py and anndata raise many kinds
        raise InputError(f"{path.name} is a damaged, cut-off or unsupported .h5ad file ({error!s:.150}).") from None


def read_column(dataset: h5py.Dataset) -> Any:
    """A list of text, or an array."""
    return dataset.asstr()[()].tolist() if dataset.dtype.kind == "O" else dataset[()]


def store_format(file: h5py.File) -> int:
    """The format version of a cohort store, or 0 for any other file."""
    version = int(file["X"].attrs.get(STORE_MARK, 0)) if "X" in file else 0
    return 0 if version == 1 and _relabelled(file) else version


def _relabelled(file: h5py.File) -> bool:
    """Whether ``obs`` or ``var`` was written again in place, which keeps the mark. anndata's backed mode does so."""
    keys, probes, index = map(file.get, ("uns/epibridge/sheet_keys", "uns/epibridge/probes", "var/_index"))
    if not all(isinstance(part, h5py.Dataset) for part in (keys, probes, index)) or index.shape != probes.shape:
        return True
    columns = {key: isinstance(column, h5py.Dataset) for key, column in file["obs"].items()}
    # Reading the whole index would take longer than most runs.
    some = np.unique(np.linspace(0, len(probes) - 1, _PROBES_COMPARED, dtype=int))
    same_probes = index[some].tolist() == probes[some].tolist()
    return not same_probes or columns != dict.fromkeys(["_index", *read_column(keys), *QC_COLUMNS], True)


def stored_sheet(file: h5py.File) -> tuple[list[str], dict[str, Any]]:
    """The samples of a cohort store, and the columns of its sheet by name."""
    own, obs = file["uns/epibridge"], file["obs"]
    names, keys = read_column(own["sheet_columns"]), read_column(own["sheet_keys"])
    return read_column(obs["_index"]), {name: read_column(obs[key]) for name, key in zip(names, keys, strict=True)}
