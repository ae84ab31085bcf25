"""From whatever the user gives to a `Matrix`."""

import os
import sys
import tempfile
import weakref
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import IO, Any

from epibridge.errors import InputError, UsageError, count, some
from epibridge.io.containers.readers import READERS
from epibridge.io.folders import gdc_names, lone_sample_name, matrix_files
from epibridge.io.joining import JoinedSource
from epibridge.io.matrix import Matrix, MatrixLike
from epibridge.io.memory import is_frame, named_source
from epibridge.io.options import ReadOptions
from epibridge.io.source import Source
from epibridge.io.text.files import open_bytes
from epibridge.io.text.source import text_source
from epibridge.record import note, record_input
from epibridge.registry import registry

_COPY_BYTES = 1 << 20


def open_matrix(betas: MatrixLike, options: ReadOptions | None = None, *, any_features: bool = False) -> Matrix:
    """Open a matrix of betas, in any of the forms that docs/inputs.md lists.

    Args:
        betas: A file or a folder of files, ``"-"`` for standard input, an open file, a data frame or another
            library's container. A list of these is joined into one cohort. A `Matrix` is returned as it is.
        options: What the input itself cannot show.
        any_features: Accept a matrix with no probe ids. Its rows are the features, and its values stay as they are.

    Returns:
        A `Matrix`, whose values are read when they are asked for.
    """
    if isinstance(betas, Matrix):
        return betas
    options = options or ReadOptions()
    if isinstance(betas, list | tuple):
        if not betas:
            raise UsageError("Give at least one matrix.")
        matrices = [open_matrix(one, options, any_features=any_features) for one in betas]
        if len(matrices) == 1:
            return matrices[0]
        source: Source = JoinedSource(f"the cohort of {some([matrix.name for matrix in matrices], 3)}", matrices)
    elif isinstance(betas, str | os.PathLike) and betas not in ("-", "") and os.path.isdir(betas):  # noqa: PTH112
        source = _from_reader(Path(betas), options) or _folder_source(Path(betas), options, any_features)
    else:
        source = _source(betas, options)
    return Matrix(source, options, any_features=any_features)


def example() -> Matrix:
    """A simulated cohort of whole arrays, with its sample sheet. It describes no real person."""
    options = ReadOptions()
    return Matrix(registry().get("readers", "example").open(None, options), options)


def _source(betas: Any, options: ReadOptions) -> Source:
    if isinstance(betas, str) and betas == "-":
        return _spooled(_chunks(sys.stdin.buffer), "standard input", options)
    if isinstance(betas, str | os.PathLike):
        path = record_input(betas)
        if path.is_fifo() or path.is_char_device():
            with path.open("rb") as pipe:
                return _spooled(_chunks(pipe), path.name, options)
        return _file_source(path, path.name, lone_sample_name(path), options)
    if source := _from_reader(betas, options):
        return source
    if is_frame(betas):
        return named_source("the data frame", betas, options)
    if hasattr(betas, "read"):
        return _spooled(_chunks(betas), "the input stream", options)
    raise InputError(f"Cannot read betas from a {type(betas).__name__}. Give a path or a data frame.")


def _from_reader(betas: Any, options: ReadOptions) -> Source | None:
    reader = next((reader for reader in [*registry().items("readers"), *READERS] if reader.accepts(betas)), None)
    return reader.open(betas, options) if reader else None


def _file_source(path: Path, name: str, lone_sample: str, options: ReadOptions) -> Source:
    if source := _from_reader(path, options):
        return source
    with open_bytes(path, name) as file:
        first = file.readline(_COPY_BYTES)
        # Excel's "CSV (Macintosh)" ends lines with a carriage return alone.
        if b"\r" in first.rstrip() and not first.endswith(b"\r\n") and b"\0" not in first:
            chunks = (chunk.replace(b"\r", b"\n") for part in ([first], _chunks(file)) for chunk in part)
            return _spooled(chunks, name, options, lone_sample)
    return text_source(path, name, lone_sample)


def _folder_source(folder: Path, options: ReadOptions, any_features: bool) -> Source:
    files = matrix_files(folder)
    matrices = [open_matrix(path, options, any_features=any_features) for path in files]
    note(f"{folder}: {count(len(files), 'file')} joined by probe id.")
    samples: Sequence[str] = [sample for matrix in matrices for sample in matrix.samples]
    sheet = None
    if len(samples) == len(files):
        if named := gdc_names(folder, files):
            samples, sheet = named
        elif len(set(samples)) == 1 < len(files):
            note(f"{folder}: every file calls its sample {samples[0]}, so the samples were named by their files.")
            samples = [lone_sample_name(path) for path in files]
    source = JoinedSource(folder.resolve().name, matrices, samples)
    if sheet:
        source.sheet = sheet
    return source


def _chunks(stream: IO[Any]) -> Iterable[bytes]:
    while chunk := stream.read(_COPY_BYTES):
        yield chunk.encode() if isinstance(chunk, str) else chunk


def _spooled(chunks: Iterable[bytes], name: str, options: ReadOptions, lone_sample: str = "sample") -> Source:
    """A pipe cannot be read twice or in parallel, so it goes to a private file that lives as long as the source."""
    folder = tempfile.TemporaryDirectory(prefix="epibridge-")
    path = Path(folder.name, "input")
    try:
        with path.open("wb") as file:
            file.writelines(chunks)
        source = _file_source(path, name, lone_sample, options)
    except BaseException as error:
        folder.cleanup()
        if isinstance(error, OSError | UnicodeError):
            raise InputError(f"Cannot copy {name} to a temporary file in {path.parent.parent}: {error}.") from None
        raise
    source.shareable = False
    weakref.finalize(source, folder.cleanup)
    return source
