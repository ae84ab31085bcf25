"""R's objects as arrays and columns, read without R. Nothing in them is run, and parts are converted on request."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from epibridge.errors import InputError, some
from epibridge.io.files import open_bytes

if TYPE_CHECKING:
    import pandas as pd


_BINARY = re.compile(rb"(RDX[23]\n)?X\n\0\0\0")
_OTHER_FORMS = re.compile(rb"RD[AB][23]\r?\n[AB]\r?\n|A\r?\n[23]\r?\n\d{6}\r?\n\d{6}\r?\n")

Column = NDArray[Any] | list[str]
_NUMERIC = ("REAL", "INT", "LGL")
_LONGEST_RUNS = 5_000_000


class Factor(list[str]):
    """A factor's cells as text, with its ``levels`` in order."""

    def __init__(self, cells: list[str], levels: list[str]) -> None:
        super().__init__(cells)
        self.levels = list(dict.fromkeys(filter(None, levels)))


def is_r_file(path: Path) -> bool:
    """Whether the content is that of ``save`` or ``saveRDS``."""
    with open_bytes(path, path.name) as file:
        head = file.read(24)
    return bool(_BINARY.match(head) or _OTHER_FORMS.match(head))


def read_r_file(path: Path) -> dict[str, RValue]:
    """The objects of an .RData file by name, or the one object of an .rds file under the name ``""``."""
    with open_bytes(path, path.name) as file:
        return read_r_stream(file, path.name)


def read_r_stream(file: BinaryIO, name: str) -> dict[str, RValue]:
    """As `read_r_file`, from uncompressed bytes such as those of R's ``serialize``."""
    from epibridge.io.r.parser import StreamParser

    start = file.read(2)
    is_workspace = start == b"RD"
    if (file.read(5)[3:] if is_workspace else start) != b"X\n":
        raise InputError(f"{name} is not in R's usual binary format. Save it again without ascii = TRUE.")
    try:
        root = StreamParser(file).parse_all().object
    except InputError:
        raise
    except MemoryError:
        raise InputError(
            f"{name} is too large for this machine's memory. In R, save the betas alone, as a matrix."
        ) from None
    except Exception as error:  # rdata has no error class of its own
        raise InputError(f"{name} is a damaged, cut-off or unsupported R file ({error!r:.100}).") from None
    # A compressed stream is checked against its checksum only at its end.
    if file.read(1):
        raise InputError(f"{name} is a damaged R file: it goes on after its last object.")
    return _pairs(root) if is_workspace else {"": RValue(root)}


class RValue:
    """One R object."""

    def __init__(self, node: Any) -> None:
        self._node = node.referenced_object or node

    @property
    def type(self) -> str:
        """R's internal type: ``REAL``, ``INT``, ``LGL``, ``STR``, ``VEC`` (a list), ``S4``, ``ENV``, …"""
        return str(self._node.info.type.name)

    @property
    def attributes(self) -> dict[str, RValue]:
        """The attributes, which for an S4 object are its slots."""
        return _pairs(self._node.attributes)

    @property
    def classes(self) -> list[str]:
        """The class attribute."""
        return self.attributes["class"].strings() if "class" in self.attributes else []

    def items(self) -> list[RValue]:
        """The elements of a list; nothing for any other type."""
        return [RValue(item) for item in self._node.value] if self.type == "VEC" else []

    def named_items(self) -> dict[str, RValue]:
        """The elements of a list by name. One with no name goes under its position, counted from 1."""
        items = self.items()
        names = self.attributes["names"].strings() if items and "names" in self.attributes else [""] * len(items)
        return {name or str(at): item for at, (name, item) in enumerate(zip(names, items, strict=True), start=1)}

    def variables(self) -> dict[str, RValue]:
        """The variables of an environment; nothing for any other type."""
        if self.type != "ENV":
            return {}
        chains = [self._node.value.frame, *(self._node.value.hash_table.value or [])]
        return {name: value for chain in chains for name, value in _pairs(chain).items()}

    def strings(self) -> list[str]:
        """A character vector, with NA as an empty string; nothing for any other type."""
        return [text or "" for text in self._node.value] if self.type == "STR" else []

    def numbers(self) -> NDArray[np.float64]:
        """A numeric or logical vector as a flat array, with NA as NaN."""
        return np.ma.filled(self._node.value.astype(float, copy=False), np.nan)

    def frame_columns(self) -> list[tuple[str, Column]]:
        """A data frame's columns of numbers or text. Those that hold lists or matrices are left out."""
        columns = self.attributes.get("listData", self)
        names = columns.attributes["names"].strings() if columns.items() else []
        named = ((name, _column(column)) for name, column in zip(names, columns.items(), strict=True))
        return [(name, column) for name, column in named if column is not None]


def _pairs(node: Any) -> dict[str, RValue]:
    """The tagged values of an R pairlist."""
    pairs = {}
    while node is not None and node.info.type.name == "LIST":
        symbol = node.tag.referenced_object or node.tag
        pairs[symbol.value.value.decode(errors="replace")] = RValue(node.value[0])
        node = node.value[1]
    return pairs


@contextmanager
def well_formed(name: str) -> Iterator[None]:
    """Report an R object whose parts are missing or do not fit together."""
    try:
        yield
    except InputError:
        raise
    except (AttributeError, LookupError, OverflowError, RecursionError, TypeError, ValueError) as error:
        raise InputError(f"{name} is a damaged or unsupported R object ({error!r:.100}).") from None


def is_matrix(value: RValue) -> bool:
    """Whether ``value`` is a matrix of numbers or text."""
    dim = value.attributes.get("dim")
    return dim is not None and value.type in (*_NUMERIC, "STR") and len(dim.numbers()) == 2


def is_data_frame(value: RValue) -> bool:
    """Whether ``value`` is a data frame of base R or of Bioconductor."""
    return "data.frame" in value.classes or {"listData", "nrows"} <= set(value.attributes)


def within_lists(objects: dict[str, RValue], route: str = "") -> dict[str, RValue]:
    """The objects, with plain lists replaced by their elements under names such as ``study$betas``."""
    found: dict[str, RValue] = {}
    for name, value in objects.items():
        label = f"{route}${name}" if route else name
        is_list = value.type == "VEC" and not is_data_frame(value)
        found |= within_lists(value.named_items(), label) if is_list else {label: value}
    return found


def matrix_values(value: RValue) -> NDArray[Any]:
    """A matrix's cells, shape (rows, columns), without a copy."""
    shape = value.attributes["dim"].numbers().astype(int)
    if value.type == "STR":
        return np.array([text or "nan" for text in value.strings()], dtype=object).reshape(shape, order="F")
    cells = value.numbers().reshape(shape, order="F")
    if value.type == "LGL":
        return np.array(["FALSE", "TRUE", "nan"], dtype=object)[np.where(np.isnan(cells), 2, cells != 0)]
    return cells


def matrix_names(value: RValue) -> list[list[str] | None]:
    """The row names and column names of a matrix, of base R or of the Matrix package; each None if it has none."""
    dimnames = value.attributes.get("Dimnames") or value.attributes.get("dimnames")
    return [names.strings() or None for names in dimnames.items()] if dimnames else [None, None]


def row_names(frame: RValue) -> list[str] | None:
    """A data frame's row names; None where R has only numbered its rows."""
    names = frame.attributes.get("row.names") or frame.attributes.get("rownames")
    if names is None or names.type not in ("INT", "STR"):
        return None
    if names.type == "STR":
        return names.strings()
    numbers = names.numbers()
    if np.isnan(numbers).any() or np.array_equal(numbers, np.arange(1, len(numbers) + 1)):
        return None
    return [str(int(number)) for number in numbers]


def as_pandas(frame: RValue) -> pd.DataFrame:
    """A data frame of numbers, text and categories. A column of nothing but NA, which R types as logical, is floats."""
    import pandas as pd

    def typed(column: Column) -> Any:
        if not isinstance(column, list):
            return column
        if not any(column):
            return np.full(len(column), np.nan)
        cells = [cell or None for cell in column]
        return pd.Categorical(cells, column.levels) if isinstance(column, Factor) else cells

    columns = frame.frame_columns()
    table = pd.DataFrame({at: typed(column) for at, (_, column) in enumerate(columns)}, index=row_names(frame))
    table.columns = [title for title, _ in columns]
    return table


def table_columns(value: RValue) -> list[tuple[str, Column]]:
    """The columns of a data frame or a matrix, after its row names if it has any."""
    if is_matrix(value):
        rows, names = matrix_names(value)
        cells: list[Column] = [list(column) if column.dtype == object else column for column in matrix_values(value).T]
        columns = list(zip(names or [""] * len(cells), cells, strict=True))
    else:
        rows, columns = row_names(value), value.frame_columns()
    return [("", rows), *columns] if rows else columns


def only_table(objects: dict[str, RValue], name: str) -> list[tuple[str, Column]]:
    """The columns of the one data frame, or else the one matrix, among the objects of a file."""
    with well_formed(name):
        found = within_lists(objects)
        tables = [label for label, value in found.items() if is_data_frame(value)]
        tables = tables or [label for label, value in found.items() if is_matrix(value)]
        if len(tables) != 1:
            held = f"several tables ({some(tables)})" if tables else "no data frame"
            raise InputError(f"{name} holds {held}. Save the one that you want with saveRDS.")
        return table_columns(found[tables[0]])


def _column(value: RValue) -> Column | None:
    attributes, classes = value.attributes, value.classes
    if "Rle" in classes:
        values, lengths = _column(attributes["values"]), attributes["lengths"].numbers().astype(int)
        if lengths.sum() > _LONGEST_RUNS:
            raise ValueError(f"a run-length column is longer than the limit of {_LONGEST_RUNS:,}")
        if isinstance(values, list):
            return [text for text, length in zip(values, lengths, strict=True) for _ in range(length)]
        return None if values is None else np.repeat(values, lengths)
    if "dim" in attributes and attributes["dim"].numbers()[1:].prod() != 1:
        return None
    if value.type not in _NUMERIC:
        return value.strings() if value.type == "STR" else None
    numbers = value.numbers()
    if "factor" in classes or value.type == "LGL":
        levels = ["FALSE", "TRUE"] if value.type == "LGL" else ["", *attributes["levels"].strings()]
        cells = [levels[int(code)] if code == code else "" for code in numbers.tolist()]
        return cells if value.type == "LGL" else Factor(cells, levels)
    if "integer64" in classes:
        # bit64 keeps integers, such as the chip barcodes that data.table reads, in the bits of doubles.
        return [str(whole) if whole != -(1 << 63) else "" for whole in numbers.view(np.int64).tolist()]
    if "Date" in classes:
        return [str(np.datetime64(int(day), "D")) if np.isfinite(day) else "" for day in numbers]
    if "POSIXct" in classes:
        return [str(np.datetime64(int(time), "s")).replace("T", " ") if np.isfinite(time) else "" for time in numbers]
    if "difftime" in classes:
        return [f"{span} {attributes['units'].strings()[0]}" if span == span else "" for span in numbers.tolist()]
    return numbers.astype(int) if value.type == "INT" and not np.isnan(numbers).any() else numbers
