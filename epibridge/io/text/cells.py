"""What a data line means. The compiled parser takes the plain cases and leaves all others to this one."""

import csv
import math
from collections.abc import Sequence

import orjson

from epibridge.io.text.layout import Layout

MISSING = (b"", b"NA", b"NaN", b"nan", b"null", b"NULL", b"N/A", b"#N/A")


class LineError(Exception):
    """What is wrong with a line. The caller adds the file and the line number."""


def split_line(line: bytes, separator: bytes) -> list[bytes]:
    """The fields of a line, without their quotes."""
    if b'"' not in line:
        return line.split(separator)
    first, found, rest = line.partition(separator)
    if found and b'"' not in rest and first.count(b'"') == 2:
        return [first.strip().strip(b'"'), *rest.split(separator)]
    # Latin-1 maps bytes to characters one to one.
    text = line.decode("latin-1").replace("\r", "")
    try:
        fields = next(csv.reader([text], delimiter=separator.decode(), skipinitialspace=True))
    except csv.Error as error:
        raise LineError(f"its quotes cannot be read ({error})") from None
    return [field.encode("latin-1") for field in fields]


def parse_line(line: bytes, layout: Layout) -> Sequence[float | None]:
    """The samples' values on one line, NaN or None where missing."""
    if (numbers := _plain_numbers(line, layout)) is not None:
        return numbers
    fields = split_line(line, layout.separator)
    if len(fields) != layout.fields:
        cause = " The file may be cut off." if len(fields) < layout.fields else ""
        raise LineError(f"it has {len(fields):,} fields where {layout.fields:,} are expected.{cause}")
    return [_number(fields[at], layout.decimal, name) for at, name in zip(layout.columns, layout.samples, strict=True)]


def _plain_numbers(line: bytes, layout: Layout) -> list[float | None] | None:
    """An id followed by plain numbers and NA is nearly a JSON array, which orjson reads five times faster."""
    text = line.partition(layout.separator)[2].translate(bytes.maketrans(layout.separator + layout.decimal, b",."))
    if layout.decimal == b"." and layout.separator != b"," and b"," in line:
        return None
    if others := text.translate(None, b"0123456789.,-+eE\r"):
        if others.strip(b"NA"):
            return None
        text = text.replace(b"NA", b"null")
    try:
        numbers = orjson.loads(b"[" + text + b"]")
    except orjson.JSONDecodeError:
        return None
    if len(numbers) != layout.fields - 1:
        return None
    return numbers if len(numbers) == len(layout.columns) else [numbers[at - 1] for at in layout.columns]


def _number(cell: bytes, decimal: bytes, sample: str) -> float:
    text = cell.strip()
    if text in MISSING:
        return math.nan
    try:
        # Python would read 1_0 as 10.
        return float(text.replace(decimal, b".").replace(b"_", b"?"))
    except ValueError:
        shown = text[:40].decode(errors="replace")
        raise LineError(f"sample {sample} has the text {shown!r} where a number is expected.") from None
