"""What a data line means. The quicker parsers take the plain cases and leave all others to `parse_line`."""

import csv
import math
import re
from collections.abc import Sequence

import numpy as np
import orjson

from epibridge.arrays import Floats
from epibridge.io.text.layout import Layout

MISSING = (b"", b"NA", b"NaN", b"nan", b"null", b"NULL", b"N/A", b"#N/A")
# In a sample sheet some of these could be a group or a treatment; among numbers they cannot.
_ALSO_MISSING = (b"n/a", b"na", b"<NA>", b"None")
_MINUS_SIGN = "−".encode()


class LineError(Exception):
    """What is wrong with a line. The caller adds the file and the line number."""


def split_line(line: bytes, separator: bytes) -> list[bytes]:
    """The fields of a line, without their quotes."""
    if b'"' not in line:
        return line.split(separator)
    if line.count(b'"') % 2:
        raise LineError("a quote is never closed")
    # Latin-1 maps bytes to characters one to one.
    text = line.decode("latin-1").replace("\r", " " if separator != b" " else "")
    try:
        fields = next(csv.reader([text], delimiter=separator.decode(), skipinitialspace=separator != b" "))
    except csv.Error as error:
        raise LineError(f"its quotes cannot be read ({error})") from None
    return [field.encode("latin-1") for field in fields]


def parse_line(line: bytes, layout: Layout) -> list[float]:
    """The numbers on one line, NaN where missing."""
    fields = split_line(line, layout.dialect.separator)
    check_fields(len(fields), layout.fields)
    cells = [fields[at] for at in layout.columns]
    for at in range(len(cells) - layout.p_values, len(cells)):
        cells[at] = re.sub(rb"^\s*<(?=\s*\d)", b"", cells[at])
    numbers = [number(cell, layout.dialect.decimal) for cell in cells]
    if None in numbers:
        at = numbers.index(None)
        shown = cells[at].strip()[:40].decode(errors="replace")
        mixed = " Use one decimal mark, and no thousands separators." if re.fullmatch(r"-?\d[\d.,]*", shown) else ""
        raise LineError(f"{layout.names[at]} has the text {shown!r} where a number is expected.{mixed}")
    return numbers  # type: ignore[return-value]


def check_fields(found: int, expected: int) -> None:
    """Raise `LineError` unless a line has the expected number of fields."""
    if found != expected:
        cause = " The file may be cut off." if found < expected else ""
        raise LineError(f"it has {found:,} field{'s' * (found != 1)} where {expected:,} are expected.{cause}")


def number(cell: bytes, decimal: bytes) -> float | None:
    """The number in a cell; NaN if it is missing, and None if it is other text."""
    text = cell.strip()
    if text in MISSING or text in _ALSO_MISSING:
        return math.nan
    if not text.isascii():
        text = text.replace(_MINUS_SIGN, b"-").decode(errors="replace").strip().encode()
    # Python would read 1_0 as 10.
    if b"_" in text or (decimal != b"." and b"." in text):
        return None
    try:
        return float(text.replace(decimal, b"."))
    except ValueError:
        return None


def is_number(cell: str) -> bool:
    """Whether a cell is a number with either decimal mark, or a word for a missing one."""
    return bool(cell) and number(cell.replace(",", ".").removeprefix("<").encode(), b".") is not None


def are_words(cells: Sequence[str]) -> bool:
    """Whether a column's first cells are annotation. One with any number, or with only gaps, is a sample."""
    words = [cell for cell in cells if cell and cell != "NA"]
    return len(cells) > 1 and bool(words) and not any(map(is_number, words))


def parse_plain(lines: bytes, layout: Layout) -> Floats | None:
    """The numbers on lines of ids, plain numbers and NA, shape (lines, columns); None if any line is otherwise.

    Without their ids such lines are nearly JSON, which orjson reads five times faster than ``float``.
    ``lines`` has line feeds between them, and none at its end.
    """
    separator, decimal = layout.dialect.separator, layout.dialect.decimal
    if decimal == separator:
        return None
    skipped, count = int(layout.positions.min()), lines.count(b"\n") + 1
    ids = rb'\n(?:(?:"[^"\n]*"|[^%(gap)s"\n]*)%(gap)s){%(fields)d}' % {b"gap": re.escape(separator), b"fields": skipped}
    text, found = re.subn(ids, b"\n", b"\n" + lines)
    skeleton = text.translate(None, b"0123456789-+eE\rNAanul" + decimal)
    if found != count or skeleton != (b"\n" + separator * (layout.fields - skipped - 1)) * count:
        return None
    text = text.translate(bytes.maketrans(b"\n" + separator + decimal, b",,."))
    try:
        values = np.array(_json_numbers(text), dtype=float)[1:].reshape(count, -1)
    except orjson.JSONDecodeError:
        return None
    return values[:, layout.positions - skipped]


def _json_numbers(cells: bytes) -> list[float | None]:
    """A zero, and then ``cells``, each of which follows a comma."""
    try:
        return orjson.loads(b"[0%s]" % cells)  # type: ignore[no-any-return]
    except orjson.JSONDecodeError:
        cells = cells.replace(b"NaN", b"null").replace(b"NA", b"null").replace(b"nan", b"null") + b","
        cells = cells.replace(b",\r,", b",,").replace(b",,", b",null,").replace(b",,", b",null,")
        return orjson.loads(b"[0%s]" % cells[:-1])  # type: ignore[no-any-return]
