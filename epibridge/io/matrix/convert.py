"""Any matrix that can be read, written again as clean betas."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import orjson

from epibridge.errors import InputError, UsageError, count
from epibridge.io.matrix.blocks import Block, Matrix, MatrixLike
from epibridge.io.matrix.open import open_matrix
from epibridge.io.options import ReadOptions
from epibridge.io.write.atomic import check_writable, together, whole_file
from epibridge.io.write.tables import (
    SEPARATORS,
    Columns,
    delimited_line,
    extension_of,
    open_output,
    returning_frame,
    write_delimited,
    write_parquet,
    write_record,
)
from epibridge.parallel import Workers, on_cluster, thread_count
from epibridge.record import detail, note, recorded, recording

if TYPE_CHECKING:
    from epibridge.io.sheets.sheet import Sheet
    from epibridge.io.tables.table import TableLike

_ID_COLUMN = "ID_REF"
# One thread writes, and the blocks of further threads would only wait in memory.
_MOST_THREADS = 3
_GROUP_VALUES, _LONGEST_WIDE_GROUP = 4_000_000, 5000


@returning_frame
@recorded("convert")
def convert(
    betas: MatrixLike,
    output: str | os.PathLike[str],
    *,
    samples: TableLike | None = None,
    add: bool = False,
    single: bool = False,
    reading: ReadOptions | None = None,
) -> Columns:
    """Write a matrix as a cohort store (.h5ad), or as parquet, csv or tsv (also .gz), with every digit.

    Every conversion is done: scale, orientation, replicate probes and ``--detection-p``. A store also holds the sample
    sheet and the quality results. The other files have probes in rows under ``ID_REF``, and the sheet goes beside
    them, as ``NAME.samples.csv`` for ``NAME.parquet``, and the run record as ``NAME.parquet.json``. A sheet of
    that name that was edited, or is not from `convert`, is never overwritten.

    Args:
        betas: Anything that `open_matrix` takes. A list is joined into one cohort.
        output: The file to write. It appears whole or not at all.
        samples: A sample sheet for the store, joined by id. Default: the one that the input carries.
        add: Add the samples to the store ``output``.
        single: Store the betas in single precision, which halves the size and keeps seven digits.
        reading: Options for the input.

    Returns:
        One row: ``file``, ``probes``, ``samples`` and ``sheet``, which is empty if there was none.
    """
    output = Path(output)
    extension = extension_of(output, [".h5ad", ".parquet", *SEPARATORS])
    if (add or single or samples is not None) and extension != ".h5ad":
        raise UsageError("--samples, --add and --single are for a store, whose name ends in .h5ad.")
    check_writable(output)
    check_writable(Path(f"{output}.json"))
    matrix = open_matrix(betas, reading, keep_failed=True)
    sheet, sheet_path = matrix.join_sheet(samples), output
    workers = nullcontext() if on_cluster() else Workers(jobs=min(thread_count(), _MOST_THREADS))
    with together(), recording() as record, workers:
        if extension == ".h5ad":
            from epibridge.io.matrix.storing import store_cohort

            checked = reading is None or reading.qc
            probes, total = store_cohort(output, matrix, sheet, add=add, single=single, checked=checked)
        else:
            sheet_path = output.with_name(f"{output.name[: -len(extension)]}.samples.csv")
            probes, total = _write_table(output, extension, matrix, sheet, sheet_path), len(matrix.samples)
        note(f"{output} has {count(probes, 'probe')} and {count(total, 'sample')}.")
        if sheet and sheet_path != output:
            note(f"The sample sheet is in {sheet_path}. Give it as --samples.")
        write_record(output, record)
    summary = {"file": output, "probes": probes, "samples": total, "sheet": sheet_path if sheet else ""}
    return Columns({key: [value if isinstance(value, int) else str(value)] for key, value in summary.items()})


def _write_table(output: Path, extension: str, matrix: Matrix, sheet: Sheet | None, sheet_path: Path) -> int:
    if _ID_COLUMN in matrix.samples:
        raise InputError(f"{matrix.name} has a sample called {_ID_COLUMN}, which is the name of the probes' column.")
    if sheet:
        others = {column: sheet.typed(column) for column in sheet.columns if column}
        if others.get("sample", matrix.samples) != matrix.samples:
            others["sample.1"] = others["sample"]
        _write_sheet(Columns({"sample": None} | others | {"sample": matrix.samples}), sheet_path, output)
    with whole_file(output) as draft:
        if separator := SEPARATORS.get(extension):
            header = delimited_line([_ID_COLUMN, *matrix.samples], separator).encode()
            return matrix.scan(partial(_lines, separator), partial(_write_text, draft, header))
        return matrix.gather(partial(_write_parquet, draft, matrix.samples))


def _write_sheet(sheet: Columns, path: Path, output: Path) -> None:
    """The user has not named ``path``, so a file there must be this very sheet or the last run's, unedited."""
    with whole_file(path, beside=output) as draft:
        with draft.open("w", encoding="utf-8", newline="") as file:
            write_delimited(sheet, file)
        replaceable = [_digest(draft)]
        detail("sheet_sha256", replaceable[0])
        with suppress(OSError, ValueError, LookupError, TypeError):
            replaceable.append(json.loads(Path(f"{output}.json").read_bytes())["details"]["sheet_sha256"])
        if path.exists() and _digest(path) not in replaceable:
            raise InputError(
                f"The sample sheet would overwrite {path}. Move that file, or give the output another name."
            )


def _digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def _write_parquet(path: Path, samples: list[str], blocks: Iterator[Block]) -> int:
    import polars as pl

    # A reader holds an entry for each column of each row group, so a wide matrix needs long groups.
    rows, probes = max(_GROUP_VALUES // (len(samples) + 10), min(10 * len(samples), _LONGEST_WIDE_GROUP)), 0

    def frames() -> Iterator[pl.DataFrame]:
        nonlocal probes
        held: list[Block] = []
        for block in chain(blocks, [None]):
            held += [block] if block else []
            if held and (block is None or sum(len(part.probes) for part in held) >= rows):
                ids = pl.Series(_ID_COLUMN, [probe for part in held for probe in part.probes])
                columns = np.concatenate(
                    [part.values.T for part in held], axis=1, out=np.empty((len(samples), len(ids)))
                )
                probes, held = probes + len(ids), []
                yield pl.DataFrame([ids, *map(partial(pl.Series, nan_to_null=True), samples, columns)])

    write_parquet(path, frames(), compression="uncompressed", statistics=False, row_group_size=rows)
    return probes


def _write_text(path: Path, header: bytes, parts: Iterator[tuple[int, bytearray]]) -> int:
    probes = 0
    with open_output(path) as file:
        file.write(header)
        for rows, text in parts:
            probes += rows
            file.write(text)
    return probes


def _lines(separator: str, block: Block) -> tuple[int, bytearray]:
    """orjson writes the shortest digits that read back as the same double, many times faster than ``repr``."""
    gap, text = separator.encode(), bytearray()
    for probe, values in zip(block.probes, np.ascontiguousarray(block.values), strict=True):
        cells = orjson.dumps(values, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1].replace(b"null", b"NA").replace(b",", gap)
        name = probe if probe.isalnum() else delimited_line([probe], separator)[:-1]
        text += b"%s%s%s\n" % (name.encode(), gap, cells)
    return len(block.probes), text
