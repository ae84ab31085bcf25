"""A table as it is stored: its header is known, and chosen columns are read whole or in blocks."""

from __future__ import annotations

import shutil
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import polars as pl

from epibridge.errors import InputError
from epibridge.io.tables.table import as_columns, letters
from epibridge.io.temporary import check_room, needing_room, temporary_folder

T = TypeVar("T")

MOST_CELLS = 200_000_000
BLOCK_ROWS = 250_000
MOST_THREADS = 8


class StoredTable(ABC):
    """``comments`` are lines such as ``##source`` above the ``header``. ``separator`` is that of a text file."""

    name: str
    header: list[str]
    comments: Sequence[str] = ()
    separator: str | None = None

    @abstractmethod
    def read(self, places: list[int]) -> list[pl.Series]:
        """The whole of the columns at these rising positions."""

    @abstractmethod
    def parts(self, places: list[int]) -> Iterator[pl.DataFrame]:
        """The cells that `read` gives, a few rows at a time, whatever names the parts give their columns."""

    def blocks(self, places: list[int], work: Callable[[pl.DataFrame], T]) -> Iterator[T]:
        """``work`` of each block of the columns at these rising positions, whatever names the block gives them."""
        return map(work, self.parts(places))

    def places(self, columns: Iterable[str]) -> list[int]:
        """The positions of these columns, whatever their letter case and punctuation, and of the first two."""
        wanted = set(map(letters, columns))
        # Ids may come under any name, or after row numbers.
        return [at for at, title in enumerate(self.header) if at < 2 or letters(title) in wanted]

    def map(self, columns: Iterable[str], work: Callable[[pl.DataFrame], T]) -> Iterator[T]:
        """``work`` of each block of ``columns``, in order and in bounded memory. It may run on any thread.

        The cells of a text file arrive as text, which may be padded, with decimal points and null for empty.
        """
        names = sorted(set(columns), key=self.header.index)
        if twins := [name for name in names if self.header.count(name) > 1]:
            raise InputError(f"{self.name} has two columns named {twins[0]}.")

        def named(block: pl.DataFrame) -> T:
            # As a number, a factor would be its code and not its label.
            texts = (
                column.cast(pl.String) if column.dtype in (pl.Enum, pl.Categorical) else column for column in block
            )
            return work(pl.DataFrame(dict(zip(names, texts, strict=True))))

        results = self.blocks(list(map(self.header.index, names)), named)
        try:
            yield next(results)
        except StopIteration:
            raise InputError(f"{self.name} has no rows.") from None
        yield from results

    def check_cells(self, cells: int) -> None:
        """Refuse to hold more than fits in memory."""
        if cells > MOST_CELLS:
            raise InputError(f"{self.name} has more cells than the limit for a table, {MOST_CELLS:,}.")


class HeldTable(StoredTable):
    """Columns in memory, with their names. Each is converted only if it is read."""

    def __init__(self, name: str, columns: Iterable[tuple[object, Any]]) -> None:
        self.name, self._columns = name, list(columns)
        self.header = [str(title) for title, _ in self._columns]

    def read(self, places: list[int]) -> list[pl.Series]:
        return as_columns(self._columns[at] for at in places)

    def parts(self, places: list[int]) -> Iterator[pl.DataFrame]:
        return pl.DataFrame(self.read(places)).iter_slices(BLOCK_ROWS)


class ArrowTable(StoredTable):
    """A parquet or feather file."""

    def __init__(self, path: Path, kind: str) -> None:
        self.name, self._frame = path.name, scan_arrow(path, kind)
        with reading_arrow(self.name):
            self.header = self._frame.collect_schema().names()

    def read(self, places: list[int]) -> list[pl.Series]:
        with reading_arrow(self.name):
            self.check_cells(self._frame.select(pl.len()).collect().item() * len(places))
            return self._frame.select(pl.nth(places)).collect().get_columns()

    def parts(self, places: list[int]) -> Iterator[pl.DataFrame]:
        with reading_arrow(self.name):
            yield from self._frame.select(pl.nth(places)).collect_batches(chunk_size=BLOCK_ROWS)


def check_size(size: int, most_bytes: int, path: Path) -> None:
    """Refuse a file that unpacks to more than ``most_bytes``."""
    if size > most_bytes:
        raise InputError(f"{path.name} is larger than the limit for such a table, {most_bytes >> 20:,} MB.")


def scan_arrow(path: Path, kind: str) -> pl.LazyFrame:
    """The one file at ``path``, whatever stars or equals signs its name holds."""
    if kind == "parquet":
        return pl.scan_parquet(path.resolve(), glob=False, hive_partitioning=False)
    # polars maps feather, and a mapped file that is cut short kills the process. Nobody can cut a nameless copy.
    # By its URI the file would not be mapped, but every read of a few columns would take them all.
    with path.open("rb") as file, needing_room(), tempfile.TemporaryFile(dir=temporary_folder()) as copy:
        check_room(path.stat().st_size)
        shutil.copyfileobj(file, copy, 1 << 20)
        copy.seek(0)
        return pl.scan_ipc(copy)


@contextmanager
def reading_arrow(name: str) -> Iterator[None]:
    """Report a file that polars cannot read."""
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        reason = str(error).partition("\n")[0][:150]
        raise InputError(f"{name} is damaged or cut off, or is of an unsupported version ({reason}).") from None
