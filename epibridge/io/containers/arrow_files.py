"""Parquet and feather files, opened with polars."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from epibridge.errors import InputError


def scan_arrow(path: Path, kind: str) -> pl.LazyFrame:
    """The one file at ``path``, whatever stars or equals signs its name holds."""
    scan = pl.scan_parquet if kind == "parquet" else pl.scan_ipc
    return scan(path.resolve(), glob=False, hive_partitioning=False)


@contextmanager
def reading_arrow(name: str) -> Iterator[None]:
    """Report a file that polars cannot read."""
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        reason = str(error).partition("\n")[0][:150]
        raise InputError(f"{name} is damaged or cut off, or is of an unsupported version ({reason}).") from None
