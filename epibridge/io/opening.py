"""From whatever the user gives to a `Matrix`."""

import os
import shutil
import sys
import tempfile
import weakref
from pathlib import Path
from typing import Any, BinaryIO

from epibridge.errors import InputError
from epibridge.io.containers.readers import READERS
from epibridge.io.matrix import Matrix, MatrixLike
from epibridge.io.memory import is_frame, named_source
from epibridge.io.options import ReadOptions
from epibridge.io.source import Source
from epibridge.io.text.source import TextSource
from epibridge.record import record_input
from epibridge.registry import registry


def open_matrix(betas: MatrixLike, options: ReadOptions | None = None, *, any_features: bool = False) -> Matrix:
    """Open a matrix of betas: a path, ``"-"`` for standard input, an open binary file, or a data frame.

    Only its head is read now. A `Matrix` is returned as it is. With ``any_features``, a matrix with no
    probe ids is accepted: its rows are the features, and its values are used as they are.
    """
    if isinstance(betas, Matrix):
        return betas
    options = options or ReadOptions()
    return Matrix(_source(betas, options), options, any_features=any_features)


def example() -> Matrix:
    """A simulated cohort of whole arrays, with its sample sheet. It describes no real person."""
    options = ReadOptions()
    return Matrix(registry().get("readers", "example").open(None, options), options)


def _source(betas: Any, options: ReadOptions) -> Source:
    if isinstance(betas, str) and betas == "-":
        return _spooled(sys.stdin.buffer, "standard input", options)
    if isinstance(betas, str | os.PathLike):
        path = record_input(betas)
        if path.is_fifo() or path.is_char_device():
            with path.open("rb") as pipe:
                return _spooled(pipe, path.name, options)
        return _file_source(path, path.name, options)
    if source := _from_reader(betas, options):
        return source
    if is_frame(betas):
        return named_source("the data frame", betas, options)
    if hasattr(betas, "read"):
        return _spooled(getattr(betas, "buffer", betas), "the input stream", options)
    raise InputError(f"Cannot read betas from a {type(betas).__name__}. Give a path or a data frame.")


def _from_reader(betas: Any, options: ReadOptions) -> Source | None:
    reader = next((reader for reader in [*registry().items("readers"), *READERS] if reader.accepts(betas)), None)
    return reader.open(betas, options) if reader else None


def _file_source(path: Path, name: str, options: ReadOptions) -> Source:
    return _from_reader(path, options) or TextSource(path, name, options)


def _spooled(stream: BinaryIO, name: str, options: ReadOptions) -> Source:
    """A pipe cannot be read twice or in parallel, so it goes to a private file that lives as long as the source."""
    folder = tempfile.TemporaryDirectory(prefix="epibridge-")
    path = Path(folder.name, "input")
    try:
        with path.open("wb") as file:
            shutil.copyfileobj(stream, file, 1 << 20)
        source = _file_source(path, name, options)
    except BaseException:
        folder.cleanup()
        raise
    source.shareable = False
    weakref.finalize(source, folder.cleanup)
    return source
