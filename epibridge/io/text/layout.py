"""Where a text table keeps its ids and values, told from its first lines."""

import csv
from dataclasses import dataclass
from functools import cached_property
from typing import BinaryIO

import numpy as np

from epibridge.arrays import Ints
from epibridge.errors import InputError
from epibridge.io.text.files import read_line


@dataclass(frozen=True)
class Layout:
    """The shape of a table's data lines, which begin at byte ``start`` and have ``fields`` fields.

    The first field is the probe id, and the fields at ``columns`` are the values of ``samples``.
    """

    separator: bytes
    decimal: bytes
    start: int
    fields: int
    columns: tuple[int, ...]
    samples: tuple[str, ...]

    @cached_property
    def column_array(self) -> Ints:
        """``columns`` as an array."""
        return np.array(self.columns, dtype=np.int64)


def find_layout(file: BinaryIO, name: str) -> Layout:
    """Read the header of a table with probes in rows."""
    line = read_line(file, name)
    if not line.strip():
        raise InputError(f"{name} is empty.")
    separator = max((b",", b"\t"), key=line.count)
    try:
        header = next(csv.reader([line.decode("utf-8-sig")], delimiter=separator.decode()))
    except (UnicodeDecodeError, csv.Error):
        raise InputError(f"{name} is not a table in UTF-8 text.") from None
    samples = tuple(cell.strip() for cell in header[1:])
    return Layout(separator, b".", len(line), len(header), tuple(range(1, len(header))), samples)
