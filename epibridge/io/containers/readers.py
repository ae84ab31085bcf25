"""The container formats. Each is recognised cheaply, and its module is imported only to open it."""

import sys
from pathlib import Path
from typing import Any, NoReturn

from epibridge.errors import InputError
from epibridge.io.containers.signatures import binary_format
from epibridge.io.options import ReadOptions
from epibridge.io.rfile import is_r_file, read_r_file
from epibridge.io.source import Reader, Source


def _is_instance(value: object, module: str, *classes: str) -> bool:
    """An object cannot be of a library that nobody has imported."""
    return module in sys.modules and isinstance(value, tuple(getattr(sys.modules[module], name) for name in classes))


def _open_arrow(path: Path, options: ReadOptions) -> Source:
    from epibridge.io.containers.columnar import file_source

    return file_source(path, str(binary_format(path)))


def _open_polars(frame: Any, options: ReadOptions) -> Source:
    from epibridge.io.containers.columnar import polars_source

    return polars_source(frame)


def _open_h5ad(path: Path, options: ReadOptions) -> Source:
    from epibridge.io.containers.annotated import h5ad_source

    return h5ad_source(path, options)


def _open_anndata(data: Any, options: ReadOptions) -> Source:
    from epibridge.io.containers.annotated import anndata_source

    return anndata_source(data, options)


def _open_r_file(path: Path, options: ReadOptions) -> Source:
    from epibridge.io.containers.r_sources import r_source

    return r_source(read_r_file(path), path.name, options)


def _open_rpy2(value: Any, options: ReadOptions) -> Source:
    from epibridge.io.containers.r_sources import r_source
    from epibridge.rbridge.objects import LiveValue

    return r_source({"": LiveValue(value)}, "the R object", options)


def _open_experiment(experiment: Any, options: ReadOptions) -> Source:
    return experiment.source(options)  # type: ignore[no-any-return]


def _open_workbook(path: Path, options: ReadOptions) -> Source:
    from epibridge.io.containers.columnar import workbook_source

    return workbook_source(path, options)


def _refuse_pickle(path: Path, options: ReadOptions) -> NoReturn:
    raise InputError(
        f"{path.name} is a pickle, which can run code when it is loaded. If you trust it, load it in Python "
        "and pass the data frame, or save that as parquet."
    )


READERS = [
    Reader("parquet", lambda path: binary_format(path) in ("parquet", "feather"), _open_arrow),
    Reader("h5ad", lambda path: binary_format(path) == "hdf5", _open_h5ad),
    Reader("workbook", lambda path: binary_format(path) == "workbook", _open_workbook),
    Reader("pickle", lambda path: binary_format(path) == "pickle", _refuse_pickle),
    Reader("R file", lambda path: isinstance(path, Path) and path.is_file() and is_r_file(path), _open_r_file),
    Reader("polars", lambda value: _is_instance(value, "polars", "DataFrame", "LazyFrame"), _open_polars),
    Reader("AnnData", lambda value: _is_instance(value, "anndata", "AnnData"), _open_anndata),
    Reader("rpy2", lambda value: _is_instance(value, "rpy2.rinterface_lib.sexp", "Sexp"), _open_rpy2),
    Reader("R package", lambda value: _is_instance(value, "epibridge.rbridge.package", "Experiment"), _open_experiment),
]
