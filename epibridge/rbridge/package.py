"""The Python side of the R package, which R calls through reticulate.

Tables cross in R's own serialisation, so their types and NAs do not depend on reticulate's version.
"""

from __future__ import annotations

import dataclasses
import importlib
import inspect
import io
import logging
import os
import re
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import epibridge
from epibridge.arrays import Floats
from epibridge.errors import EpibridgeError, UsageError, message, suggestion
from epibridge.io.matrix.formats.assays import choose_assay
from epibridge.io.matrix.source import Source
from epibridge.io.memory import named_source
from epibridge.io.options import ReadOptions
from epibridge.io.r import values as r_values
from epibridge.io.r.values import read_r_stream
from epibridge.io.tables.table import carried_sheet
from epibridge.io.write.atomic import check_folder, check_writable
from epibridge.io.write.rds import serialised
from epibridge.io.write.tables import to_polars
from epibridge.rbridge.arguments import bind
from epibridge.record import logger
from epibridge.registry import registry
from epibridge.runtime.public import check_not_forked, checked, note_threads

# Raised whenever the R package must change with this file.
PROTOCOL = 2


@dataclasses.dataclass(frozen=True)
class Held:
    """A table or result from R, wrapped so that reticulate does not convert it back on its way to `call`."""

    table: Any


@dataclasses.dataclass(frozen=True)
class Origin:
    """What R keeps with a result so that it can be passed back: the run record, and the Python form of its tables."""

    result: Any

    def table(self, held: Held) -> Held:
        """The data frame as it is now in R, with its record and index."""
        table, index = held.table, self.result.index
        names = ["index" if name is None else name for name in index.names]
        if not _is_numbered(index) and set(names) <= set(table.columns):
            table = table.set_index(names).rename_axis(index.names)
        table.attrs = self.result.attrs
        return Held(table)

    def parts(self, tables: Mapping[str, Held] | list[Any]) -> Held:
        """The result of several parts, with its tables as they are now in R."""
        known = {name: held.table for name, held in dict(tables).items() if name in vars(self.result)}
        return Held(dataclasses.replace(self.result, **known))


@dataclasses.dataclass(frozen=True)
class Experiment:
    """A Bioconductor object. ``read`` is an R function from an assay's name to its matrix."""

    assays: list[str]
    read: Callable[[str], Held]
    about_samples: Held

    def source(self, options: ReadOptions) -> Source:
        """The assay of betas, with the sample sheet."""
        name = "the R object"
        table = self.read(choose_assay(self.assays, options.assay, name)).table
        sheet = carried_sheet(name, list(map(str, table.columns)), self.about_samples.table.items())
        return named_source(name, table, options, sheet=sheet)


class Numbers:
    """A matrix that R sends a part at a time, where it cannot share it."""

    def __init__(self, rows: int, columns: int) -> None:
        self.array = np.empty((rows, columns), order="F")

    def put(self, start: float, doubles: bytearray) -> None:
        """Fill the cells from ``start``, counted down the columns."""
        part = np.frombuffer(doubles)
        self.array.ravel(order="F")[int(start) :][: len(part)] = part


def from_numbers(numbers: Floats | Numbers, rows: list[str] | str | None, columns: list[str] | str | None) -> Held:
    """A matrix, which is not copied. reticulate hands over a single name as text."""
    index, names = ([axis] if isinstance(axis, str) else axis for axis in (rows, columns))
    values = numbers.array if isinstance(numbers, Numbers) else numbers
    return Held(pd.DataFrame(values, index=index, columns=names, copy=False))


def from_serialised(data: bytearray) -> Held:
    """A data frame or a matrix from the bytes of R's ``serialize``."""
    value = read_r_stream(io.BytesIO(data), "the R object")[""]
    if r_values.is_matrix(value):
        return from_numbers(r_values.matrix_values(value), *r_values.matrix_names(value))
    return Held(r_values.as_pandas(value))


def from_parts(numbers: Held, others: Held, titles: list[str]) -> Held:
    """A data frame from its columns of doubles and its other columns, each named by its place in ``titles``."""
    table = numbers.table
    # Row names come with the numbers, which is quicker, unless they are integers.
    if not isinstance(others.table.index, pd.RangeIndex):
        table.index = others.table.index
    table.columns = table.columns.astype(int)
    # pandas advises concat for many columns, but before version 3 that copies the numbers.
    with warnings.catch_warnings(action="ignore", category=pd.errors.PerformanceWarning):
        for place, column in others.table.items():
            table.insert(int(table.columns.searchsorted(int(str(place)))), int(str(place)), column.array)
    table.columns = [titles[int(place) - 1] for place in table.columns]
    return Held(table)


def call(name: str, positional: list[Any], named: Mapping[str, Any] | list[Any]) -> dict[str, Any]:
    """Call a public function. Back go its ``notes``, and its ``value`` or the ``error`` and its ``kind``."""
    notes: list[str] = []
    listener = logging.Handler()
    listener.emit = lambda record: notes.append(record.getMessage())  # type: ignore[method-assign]
    logger.addHandler(listener)
    try:
        check_not_forked()
        function = _find(name)
        given = dict(named)
        own = inspect.signature(function).parameters
        report, figures = (None if key in own else given.pop(key, None) for key in ("report", "figures"))
        _check_outputs(report, figures)
        arguments, workers = bind(function, name, _unwrapped(positional), _unwrapped(given))
        with workers:
            value = function(*arguments.args, **arguments.kwargs)
        if report or figures:
            epibridge.write_report(_first_table(value, name), report, figures=figures)
        return {"notes": notes, "value": value if isinstance(function, type) else _for_r(value)}
    except (EpibridgeError, OSError, MemoryError) as error:
        kind = "usage" if isinstance(error, UsageError) else "input"
        return {"notes": notes, "error": _with_r_arguments(message(error)), "kind": kind}
    finally:
        note_threads()
        logger.removeHandler(listener)
        notes[:] = map(_with_r_arguments, notes)


@checked
def _check_outputs(report: str | None, figures: str | None) -> None:
    if report:
        check_writable(Path(report))
    if figures:
        check_folder(Path(figures))


def _is_numbered(index: pd.Index) -> bool:
    return index.name is None and index.dtype.kind in "iu"


def _first_table(value: Any, name: str) -> pd.DataFrame:
    for part in vars(value).values() if dataclasses.is_dataclass(value) else [value]:
        if isinstance(part, pd.DataFrame):
            return part
    raise UsageError(f"{name} has no report.")


def _with_r_arguments(text: str) -> str:
    """``--age-column`` is ``age_column`` in R."""
    text = text.replace("must be True or False", "must be TRUE or FALSE")
    text = re.sub(r"(?<=, not )(True|False|None)\.$", lambda word: word[0].upper().replace("NONE", "NULL"), text)
    return re.sub(r"(?<![\w-])--([a-z][a-z-]*[a-z])", lambda flag: f"`{flag[1].replace('-', '_')}`", text)


def _find(name: str) -> Callable[..., Any]:
    """``apply`` is in the core, and ``sem.detect`` in the package of the plugin ``sem``."""
    plugin, _, function = name.rpartition(".")
    module: Any = epibridge
    if plugin:
        hooks = registry().manager.get_plugin(plugin)
        if hooks is None:
            raise UsageError(f"There is no plugin named {plugin}.{suggestion(plugin, registry().packages)}")
        module = importlib.import_module(hooks.__package__ or hooks.__name__)
    public = [known for known in getattr(module, "__all__", dir(module)) if not known.startswith("_")]
    if function not in public or not callable(getattr(module, function)):
        raise UsageError(f"epibridge has no function {name}.{suggestion(function, public)}")
    return getattr(module, function)  # type: ignore[no-any-return]


def _unwrapped(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_unwrapped, value))
    if isinstance(value, dict):
        return {key: _unwrapped(item) for key, item in value.items()}
    return value.table if isinstance(value, Held) else value


def _for_r(value: Any) -> Any:
    """A result as lists and plain values, with tables serialised. A clock and the like stay Python objects."""
    if isinstance(value, pd.Series):
        value = value.to_frame()
    if isinstance(value, pd.DataFrame):
        table = to_polars(value if _is_numbered(value.index) else value.reset_index())
        run = value.attrs.get("run")
        origin = Origin(value.iloc[:0].copy()) if run else None
        return {".table": bytearray().join(serialised(table)), "run": _for_r(run), ".origin": origin}
    if dataclasses.is_dataclass(value) and any(isinstance(part, pd.DataFrame) for part in vars(value).values()):
        value = {key: part for key, part in vars(value).items() if not key.startswith("_")} | {".origin": Origin(value)}
    if isinstance(value, Mapping):
        return {str(key): _for_r(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_for_r, value))
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, int) and abs(value) >= 1 << 31:
        return float(value)
    return os.fspath(value) if isinstance(value, os.PathLike) else value
