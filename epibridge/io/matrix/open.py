"""From whatever the user gives to a `Matrix`."""

import io
import os
import re
import sys
import tempfile
import weakref
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Any

from epibridge.errors import InputError, UsageError, count, some
from epibridge.io.files import binary_format, is_utf16, open_bytes
from epibridge.io.matrix.blocks import Matrix, MatrixLike
from epibridge.io.matrix.formats.folders import gdc_names, lone_sample_name, matrix_files
from epibridge.io.matrix.formats.raw import raw_source
from epibridge.io.matrix.formats.text.source import text_source
from epibridge.io.matrix.join import JoinedSource
from epibridge.io.matrix.source import Source
from epibridge.io.memory import named_source
from epibridge.io.options import ReadOptions
from epibridge.io.probes import is_probe
from epibridge.io.r.values import is_r_file, read_r_file
from epibridge.io.temporary import needing_room, temporary_folder
from epibridge.io.write.tables import delimited_line
from epibridge.record import Stamps, note, record_input, record_stream
from epibridge.registry import registry

_COPY_BYTES = 1 << 20


def open_matrix(
    betas: MatrixLike,
    options: ReadOptions | None = None,
    *,
    any_features: bool = False,
    expected: Iterable[str] | None = None,
    keep_failed: bool = False,
) -> Matrix:
    """Open a matrix of betas, in any of the forms that docs/inputs.md lists.

    Args:
        betas: A file or a folder of files, ``"-"`` for standard input, an open file, a data frame or another
            library's container. A list of these is joined into one cohort. A `Matrix` is returned as it is.
        options: What the input itself cannot show.
        any_features: Accept a matrix with no probe ids. Its rows are the features, and its values stay as they are.
        expected: The probes that will be selected, if known. It changes no result, and may save a pass over a file.
        keep_failed: Keep the values of samples that fail the quality checks. Otherwise they read as missing.

    Returns:
        A `Matrix`, whose values are read when they are asked for.
    """
    probes = None if expected is None else frozenset(expected)
    return _Opener(options or ReadOptions(), any_features, probes, keep_failed).open(betas)


@dataclass(frozen=True)
class _Opener:
    options: ReadOptions
    any_features: bool
    expected: frozenset[str] | None
    keep_failed: bool

    def open(self, betas: MatrixLike) -> Matrix:
        if isinstance(betas, Matrix):
            return betas
        if isinstance(betas, list | tuple) and len(betas) == 1:
            return self.open(betas[0])
        stamps = Stamps()
        if isinstance(betas, str | os.PathLike) and os.path.isfile(betas):  # noqa: PTH113 (Path raises if long)
            stamps.add(str(Path(betas).resolve()))
        source = self._source(betas)
        matrix = Matrix(source, self.options, any_features=self.any_features, keep_failed=self.keep_failed)
        matrix.stamps = stamps
        return matrix

    def _source(self, betas: Any) -> Source:
        if isinstance(betas, list | tuple):
            if not betas:
                raise UsageError("Give at least one matrix.")
            if raw := self._raw(betas):
                return raw
            matrices = list(map(self.open, betas))
            return JoinedSource(f"the cohort of {some([matrix.name for matrix in matrices], 3)}", matrices)
        if isinstance(betas, str) and betas == "-":
            return self._copied(_chunks(sys.stdin.buffer), "standard input")
        if isinstance(betas, str | os.PathLike):
            if os.path.isdir(betas):  # noqa: PTH112 (Path takes "" for the working folder)
                return self._from_reader(Path(betas)) or self._raw([betas]) or self._folder(Path(betas))
            path = record_input(betas)
            if path.is_fifo() or path.is_char_device():
                with path.open("rb") as pipe:
                    return self._copied(_chunks(pipe), path.name)
            return self._from_reader(path) or self._raw([path]) or self._text(path, path.name, lone_sample_name(path))
        if source := self._from_reader(betas):
            return source
        if _is_instance(betas, "pandas", "Series"):
            betas = betas.to_frame("sample" if betas.name is None else betas.name)
        if _is_instance(betas, "pandas", "DataFrame"):
            return named_source("the data frame", betas, self.options)
        if hasattr(betas, "read"):
            return self._copied(_chunks(betas), "the input stream")
        raise InputError(f"Cannot read betas from a {type(betas).__name__}. Give a path or a data frame.")

    def _from_reader(self, betas: Any) -> Source | None:
        reader = next((reader for reader in registry().items("readers") if reader.accepts(betas)), None)
        if not reader and binary_format(betas) == "workbook":
            as_text = replace(self, options=replace(self.options, object=None, assay=None))
            return as_text._copied(_worksheet(betas, self.options.object), betas.name, betas.stem)
        return reader.open(betas, self.options) if reader else _container(betas, self.options, self.keep_failed)

    def _raw(self, inputs: Sequence[Any]) -> Source | None:
        return raw_source(inputs, self.options, self.keep_failed)

    def _text(self, path: Path, name: str, lone_sample: str) -> Source:
        with open_bytes(path, name) as file:
            first = file.readline(_COPY_BYTES)
        if is_utf16(path, name):
            return self._copied(_respelled(path, name, "utf_16"), name, lone_sample)
        # Excel's "CSV (Macintosh)" ends lines with a carriage return alone.
        if b"\r" in first.rstrip() and not first.endswith(b"\r\n") and b"\0" not in first:
            return self._copied(_respelled(path, name, "utf_8"), name, lone_sample)
        if self.options.object or self.options.assay:
            note(f"{name} is a text file, so --object and --assay choose nothing in it.")
        return text_source(path, name, lone_sample, self.expected)

    def _folder(self, folder: Path) -> Source:
        files = matrix_files(folder)
        matrices = list(map(self.open, files))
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

    def _copied(self, chunks: Iterable[bytes], name: str, lone_sample: str = "sample") -> Source:
        """A pipe cannot be read twice or in parallel, so it goes to a private file that lives as long as the source."""
        with ExitStack() as cleanup:
            with needing_room():
                folder = tempfile.TemporaryDirectory(prefix="epibridge-", dir=temporary_folder())
                path = Path(cleanup.enter_context(folder), "input")
                with path.open("wb") as file:
                    file.writelines(chunks)
            source = self._from_reader(path) or self._text(path, name, lone_sample)
            source.shareable = False
            weakref.finalize(source, cleanup.pop_all().close)
        return source


def _chunks(stream: IO[Any]) -> Iterator[bytes]:
    record_stream(stream)
    try:
        while chunk := stream.read(_COPY_BYTES):
            yield chunk.encode() if isinstance(chunk, str) else chunk
    except (OSError, UnicodeError) as error:
        raise InputError(f"The input stream cannot be read: {error}.") from None


def _respelled(path: Path, name: str, encoding: str) -> Iterator[bytes]:
    """The file in UTF-8 with line feeds. Bytes that do not fit ``encoding`` stay as they are."""
    with open_bytes(path, name) as file:
        text = io.TextIOWrapper(file, encoding, "surrogateescape" if encoding == "utf_8" else "replace")
        while chunk := text.read(_COPY_BYTES):
            yield chunk.encode(errors="surrogateescape")


def _worksheet(path: Path, wanted: str | None) -> Iterator[bytes]:
    """A worksheet's rows as lines of text, so that its titles and header are told apart as a text file's are."""
    from epibridge.io.tables.read import LARGEST_TABLE
    from epibridge.io.tables.workbooks import worksheet_rows

    rows = dict(worksheet_rows(path, wanted, "--object", LARGEST_TABLE, is_probe))
    for line in range(1, max(rows, default=0) + 1):
        cells = rows.get(line, [])
        if any("\n" in cell and re.match(r"cg\d{8}", cell) for cell in cells):
            raise InputError(f"{path.name}, line {line}: a probe id holds a line break.")
        yield delimited_line((" ".join(cell.splitlines()) for cell in cells), "\t").encode()


def _is_instance(value: object, module: str, *classes: str) -> bool:
    """An object cannot be of a library that nobody has imported."""
    return module in sys.modules and isinstance(value, tuple(getattr(sys.modules[module], name) for name in classes))


def _container(given: Any, options: ReadOptions, keep_failed: bool) -> Source | None:
    """The matrix in a binary file or another library's object. A format's module is imported only to open it."""
    kind = binary_format(given)
    if kind == "pickle":
        raise InputError(
            f"{given.name} is a pickle, which can run code when it is loaded. If you trust it, load it in Python "
            "and pass the data frame, or save that as parquet."
        )
    if kind == "hdf5" and options.assay in (None, "X"):
        from epibridge.io.matrix.formats.store import StoreSource, is_store

        if is_store(given):
            store = StoreSource(given, keep_failed=keep_failed, qc=options.qc)
            settled = ["preprocess", "min_beads", "min_depth", *["detection_p", "scale"] * store.decoded]
            if idle := [name for name in settled if getattr(options, name) != getattr(ReadOptions(), name)]:
                flags = some([f"--{name.replace('_', '-')}" for name in idle])
                note(f"{given.name} holds finished betas, so {flags} had no effect. Convert the input again to use it.")
            return store
    if kind == "hdf5" or _is_instance(given, "anndata", "AnnData"):
        from epibridge.io.matrix.formats import anndata

        return anndata.h5ad_source(given, options) if kind else anndata.anndata_source(given, options)
    if kind or _is_instance(given, "polars", "DataFrame", "LazyFrame"):
        from epibridge.io.matrix.formats import arrow

        return arrow.file_source(given, kind) if kind else arrow.polars_source(given)
    if isinstance(given, Path) and given.is_file() and is_r_file(given):
        from epibridge.io.matrix.formats.r import r_source

        return r_source(read_r_file(given), given.name, options)
    if _is_instance(given, "rpy2.rinterface_lib.sexp", "Sexp"):
        from epibridge.io.matrix.formats.r import r_source
        from epibridge.rbridge.objects import LiveValue

        return r_source({"": LiveValue(given)}, "the R object", options)
    return given.source(options) if _is_instance(given, "epibridge.rbridge.package", "Experiment") else None
