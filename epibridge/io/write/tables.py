"""Result tables, written at full precision in the format that the extension names."""

from __future__ import annotations

import csv
import io
import json
import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import wraps
from itertools import chain
from pathlib import Path
from queue import Full, Queue
from typing import TYPE_CHECKING, Any, BinaryIO, ParamSpec, Protocol, TextIO, TypeAlias, TypeVar, cast

from epibridge.errors import UsageError
from epibridge.io.formulas import FORMULA, HARMLESS, MARK, inert
from epibridge.io.write.atomic import check_writable, together, whole_file
from epibridge.record import RunRecord

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl


SEPARATORS = {".csv": ",", ".csv.gz": ",", ".tsv": "\t", ".tsv.gz": "\t"}
# Below this, the table is written before polars would have been imported.
_POLARS_FROM_CELLS = 200_000
_CELLS_AT_ONCE = 400_000


class Columns(dict[str, Any]):
    """A table as named lists or arrays, for commands that can finish sooner than pandas can be imported."""

    def __init__(self, columns: Mapping[str, Any]) -> None:
        super().__init__(columns)
        self.attrs: dict[str, Any] = {}

    def frame(self) -> pd.DataFrame:
        """The same table, and its run record, as a data frame."""
        import pandas as pd

        frame = pd.DataFrame(dict(self))
        frame.attrs.update(self.attrs)
        return frame


Result: TypeAlias = "pd.DataFrame | Columns"
P = ParamSpec("P")
Framed = TypeVar("Framed", bound=Result)


class FrameFunction(Protocol[P]):
    """A function that returns a data frame. ``as_columns`` does the same work without importing pandas."""

    as_columns: Callable[P, Columns]

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> pd.DataFrame: ...


def returning_frame(function: Callable[P, Columns]) -> FrameFunction[P]:
    """Decorate a public function that builds `Columns`, so that its callers get a data frame."""

    @wraps(function)
    def framed(*args: P.args, **kwargs: P.kwargs) -> pd.DataFrame:
        return function(*args, **kwargs).frame()

    vars(framed)["as_columns"] = function
    return cast("FrameFunction[P]", framed)


def with_labels(table: Framed) -> Framed:
    """``table`` with its index as its first columns, unless that only numbers the rows or repeats columns."""
    if isinstance(table, Columns) or (table.index.names == [None] and table.index.dtype.kind in "iu"):
        return table
    repeated = set(table.index.names) <= set(table.columns)
    return table if repeated else cast("Framed", table.reset_index(allow_duplicates=True))


def write_table(table: Result, path: str | os.PathLike[str]) -> None:
    """Write ``table`` without its index as csv, tsv (either also .gz), parquet, xlsx or rds.

    The file appears whole or not at all. The table's run record, if it has one, goes to ``path + ".json"``.
    """
    extension = extension_of(Path(path))
    with together():
        with whole_file(path) as draft:
            if extension in SEPARATORS:
                with io.TextIOWrapper(open_output(draft), "utf-8", newline="") as file:
                    write_delimited(table, file, SEPARATORS[extension])
            else:
                _write_binary(to_polars(table), draft, extension)
        if isinstance(record := table.attrs.get("run"), RunRecord):
            write_record(path, record)


def write_parts(path: str | os.PathLike[str], parts: Iterable[Result]) -> None:
    """As `write_table`, for rows that come in one or more parts. Text and parquet are written in bounded memory."""
    extension = extension_of(Path(path))
    frames = map(to_polars, parts)
    with whole_file(path) as draft:
        if extension in SEPARATORS:
            with open_output(draft) as file:
                for at, frame in enumerate(frames):
                    file.write(_delimited(frame, SEPARATORS[extension], header=not at).encode())
        elif extension == ".parquet":
            write_parquet(draft, frames)
        else:
            import polars as pl

            _write_binary(pl.concat(frames, how="vertical_relaxed"), draft, extension)


def write_parquet(path: Path, frames: Iterable[pl.DataFrame], **settings: Any) -> None:
    """Write one or more frames as one file, with polars' ``settings``. A column of nothing but nulls is text."""
    import polars as pl
    from polars.io.plugins import register_io_source

    frames = (frame.cast({pl.Null: pl.String}) for frame in frames)
    first, waiting = next(frames), Queue[pl.DataFrame | None](1)

    def source(*selection: object) -> Iterator[pl.DataFrame]:
        while (frame := waiting.get()) is not None:
            yield frame

    def hand_over(frame: pl.DataFrame | None) -> bool:
        while not writing.done():
            with suppress(Full):
                waiting.put(frame, timeout=0.1)
                return True
        return False

    # polars pulls on a thread of its own, while the frames have to be made on this one, which has the run record.
    with ThreadPoolExecutor(1) as pool:
        writing = pool.submit(lambda: register_io_source(source, schema=first.schema).sink_parquet(path, **settings))
        try:
            all(map(hand_over, chain([first], frames)))
        finally:
            hand_over(None)
    try:
        writing.result()
    except pl.exceptions.PolarsError as error:
        raise OSError(str(error)) from None


def write_record(result: str | os.PathLike[str], record: RunRecord | None = None) -> None:
    """Write a run record beside the file ``result``: by default, that of the run under way."""
    with whole_file(f"{os.fspath(result)}.json", beside=result) as draft:
        draft.write_text(
            json.dumps(record or RunRecord.current(), indent=1, ensure_ascii=False) + "\n", encoding="utf-8"
        )


def check_table_path(path: str | os.PathLike[str]) -> None:
    """Raise unless a table can be written to ``path``, so that it is known before the work starts."""
    extension_of(Path(path))
    check_writable(Path(path))


def extension_of(path: Path, known: Collection[str] = (*SEPARATORS, ".parquet", ".xlsx", ".rds")) -> str:
    """Which of the ``known`` endings an output's name has, in any letter case, or `UsageError`."""
    for extension in known:
        if path.name.lower().endswith(extension):
            return extension
    raise UsageError(f"Cannot tell the format of {path}. End its name with {', '.join(known)}.")


def open_output(path: Path) -> BinaryIO:
    """A file to write text into, quickly compressed if its name ends with .gz."""
    from xopen import xopen

    return xopen(path, "wb", compresslevel=1, threads=0, format="gz" if path.suffix.lower() == ".gz" else None)


def to_polars(table: Result) -> pl.DataFrame:
    """``table`` as a polars frame with nulls for missing values. Unlike ``from_pandas`` it needs no pyarrow."""
    import numpy as np
    import polars as pl

    # From a generator, polars would stack each thousand columns under the last.
    return pl.DataFrame(
        [
            pl.Series(str(name), np.asarray(column), nan_to_null=True)
            if isinstance(getattr(column, "dtype", None), np.dtype) and column.dtype != object
            else pl.Series(str(name), _cells(column), strict=False)
            for name, column in table.items()
        ]
    )


def write_delimited(table: Result, file: TextIO, separator: str = ",") -> None:
    """Write ``table`` as text, with every digit of its numbers and empty cells for missing values.

    Text that a spreadsheet would run as a formula is marked.
    """
    lengths = [len(column) for _, column in table.items()]
    if sum(lengths) > _POLARS_FROM_CELLS:
        step = max(1, _CELLS_AT_ONCE // len(lengths))
        for start in range(0, lengths[0], step):
            # Sliced first, since a column may lie in a temporary file.
            rows = slice(start, start + step)
            part = Columns({name: getattr(column, "iloc", column)[rows] for name, column in table.items()})
            file.write(_delimited(to_polars(part), separator, header=not start))
        return
    lines = zip(*(_cells(column) for _, column in table.items()), strict=True)
    file.writelines(delimited_line(row, separator) for row in chain([tuple(table.keys())], lines))


def delimited_line(cells: Iterable[object], separator: str) -> str:
    """One line of a text file, with its line feed."""
    text = io.StringIO()
    # Only the characters of its own line ending make the csv module quote a cell.
    csv.writer(text, delimiter=separator, lineterminator="\r\n").writerow(map(inert, cells))
    return text.getvalue()[:-2] + "\n"


def _delimited(frame: pl.DataFrame, separator: str, header: bool) -> str:
    import polars as pl

    as_python = pl.col(pl.Boolean).cast(pl.String).str.to_titlecase()
    frame = frame.with_columns(as_python, pl.col(pl.Categorical, pl.Enum).cast(pl.String))
    text = pl.col(pl.String)
    is_formula = text.str.contains(FORMULA) & ~text.str.contains(HARMLESS)
    frame = frame.with_columns(pl.when(is_formula).then(text.str.replace(r"^\s*", MARK)).otherwise(text))
    titles = delimited_line(frame.columns, separator) if header else ""
    return titles + frame.write_csv(separator=separator, include_header=False)


def _cells(column: Any) -> list[Any]:
    """A column as Python values, with None for missing."""
    if hasattr(column, "notna"):
        column = column.astype(object).where(column.notna(), None)
    return [None if cell != cell else cell for cell in (column.tolist() if hasattr(column, "tolist") else column)]


def _write_binary(frame: pl.DataFrame, path: Path, extension: str) -> None:
    if extension == ".xlsx":
        from epibridge.io.write.xlsx import write_workbook

        write_workbook(frame, path)
    elif extension == ".rds":
        from epibridge.io.write.rds import write_data_frame

        write_data_frame(frame, path)
    else:
        frame.write_parquet(encoded := io.BytesIO())
        path.write_bytes(encoded.getbuffer())
