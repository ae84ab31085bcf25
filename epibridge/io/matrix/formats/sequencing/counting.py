"""A compiled pass over a file's rows, which reads the counts of only those that lie on a manifest's CpG."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from epibridge.arrays import Ints
from epibridge.io.matrix.formats.sequencing.forms import COVERAGE, MODKIT, REPORT
from epibridge.runtime.compiling import address, kernel

# What is counted on each strand of a CpG. Each cell is written by one row of the file, so threads never meet.
METHYLATED, HYDROXY, DEPTH = range(3)
# What is marked for each CpG: a row at −1, 0, 1 or 2 bases from its C, or within `NEAR` bases of it.
BEFORE, AT_C, AT_G, AFTER, NEARBY = range(5)
NEAR = 20
UNSET = -1

_NEWLINE, _RETURN, _TAB, _SPACE, _ZERO, _POINT, _COMMA, _PLUS, _MINUS, _HASH = b"\n\r\t 0.,+-#"
_C, _G, _X, _Y, _LOWER_C, _LOWER_E, _LOWER_H, _LOWER_M, _LOWER_R = b"CGXYcehmr"
_LOWER_CASE, _MOST_READS, _STEPS = 32, 2**30, 32
# Unsigned positions spare numba its handling of negative indices.
_ONE, _WIDTH = np.uint64(1), np.uint64(64)


@kernel()
def count_rows(whole: Any, kind: int, shift: int, keys: Ints, counts: Any, marks: Any) -> tuple[int, Any]:
    """Fill ``counts``, shape (keys, 2, 3), and ``marks``, shape (keys, 5), from lines that end with a line feed.

    ``keys`` are those of `Places`, between a first and a last that no row can reach. Returns how many counts were
    written, and the offset of a row that cannot be read, or −1.
    """
    at, end, written = np.uint64(0), np.uint64(len(whole)), 0
    text: Any = address(whole)  # type: ignore[call-arg]
    # No key is near a row between these two, which is so for most rows of a sorted file.
    clear_from, clear_to = 0, 0
    first: Any = 1
    while at < end:
        line = at
        at, chromosome = _chromosome(text, at)
        position: Any = 0
        digits = at
        while np.uint8(text[at] - _ZERO) < 10:
            position = position * 10 + np.uint8(text[at] - _ZERO)
            at += _ONE
        rest, is_row = at + _ONE, text[at] == _TAB and 0 < at - digits <= 10
        at = line + _to_newline(text, line) if line + _WIDTH <= end else line
        while text[at] != _NEWLINE:
            at += _ONE
        at += _ONE
        if not is_row:
            if text[line] != _NEWLINE and text[line] != _RETURN and text[line] != _HASH:
                return written, np.int64(line)
            continue
        # The last row is where a file is cut off.
        if at == end and _counts(text, rest, kind)[2] < 0:
            return written, np.int64(line)
        key = (chromosome << 32) + position + shift
        if clear_from < key < clear_to or not chromosome:
            continue
        if not keys[first - 1] + NEAR < key <= keys[first] + NEAR:
            if not keys[first] + NEAR < key <= keys[min(first + _STEPS, len(keys) - 1)]:
                first = np.searchsorted(keys, key - NEAR)
            while keys[first] + NEAR < key:
                first += 1
            clear_from, clear_to = keys[first - 1] + NEAR, keys[first] - NEAR
        site = first
        while keys[site] <= key + NEAR:
            offset = key - keys[site]
            marks[site, NEARBY] = True
            if -1 <= offset <= 2:
                marks[site, offset + 1] = True
            if 0 <= offset <= 1:
                cell, modified, depth, strand = _counts(text, rest, kind)
                if depth < 0:
                    return written, np.int64(line)
                if cell >= 0 and strand != (_PLUS if offset else _MINUS):
                    counts[site, offset, cell], counts[site, offset, DEPTH] = modified, depth
                    written += 1
            site += 1
    return written, -1


@intrinsic
def _to_newline(context: Any, text: Any, at: Any) -> Any:
    """How far the next line feed is, up to `_WIDTH` bytes. One wide comparison spares a mispredicted loop a row."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        wide = ir.VectorType(ir.IntType(8), int(_WIDTH))
        ahead = builder.load(builder.bitcast(builder.gep(arguments[0], [arguments[1]]), wide.as_pointer()), align=1)
        found = builder.icmp_unsigned("==", ahead, ir.Constant(wide, [_NEWLINE] * int(_WIDTH)))
        return builder.cttz(builder.bitcast(found, ir.IntType(int(_WIDTH))), ir.Constant(ir.IntType(1), 0))

    return types.uint64(text, types.uint64), build


@kernel(inline="always")
def _chromosome(text: Any, at: Any) -> tuple[Any, int]:
    """Where the next field begins, and the number of this one: X is 23, Y 24, and any other sequence 0."""
    if text[at] | _LOWER_CASE == _LOWER_C and text[at + _ONE] | _LOWER_CASE == _LOWER_H:
        at += _ONE + _ONE
        at += np.uint64(text[at] | _LOWER_CASE == _LOWER_R)
    number: Any = 0
    if text[at] == _X or text[at] == _Y:
        number = 23 + (text[at] == _Y)
        at += _ONE
    while np.uint8(text[at] - _ZERO) < 10 and number < 10:
        number = number * 10 + np.uint8(text[at] - _ZERO)
        at += _ONE
    while text[at] != _TAB and text[at] != _NEWLINE:
        number = 0
        at += _ONE
    return at + np.uint64(text[at] == _TAB), number


@kernel()
def _counts(text: Any, at: Any, kind: int) -> tuple[int, int, int, int]:
    """From a row's third field on: the cell that it fills (or −1), its modified and all reads, and its strand.

    The reads are −1 if the row cannot be read, or contradicts itself.
    """
    cell, strand, percent = METHYLATED, _POINT, np.nan
    if kind in (COVERAGE, REPORT):
        if kind == REPORT:
            strand, at = text[at], _skip(text, at, 1)
        else:
            at, percent = _number(text, _skip(text, at, 1))
        at, modified = _number(text, at)
        at, unmodified = _number(text, at)
        depth = modified + unmodified
        if kind == REPORT and text[at] != _C:
            depth = np.nan
    else:
        at = _skip(text, at, 1)
        if kind == MODKIT:
            cell = _modification(text, at)
        at = _skip(text, at, 2)
        strand = text[at]
        at, depth = _number(text, _skip(text, at, 3, True))
        at, percent = _number(text, at)
        modified = np.rint(percent * depth / 100)
        if kind == MODKIT:
            at, modified = _number(text, at)
    # Programs round the percentage to whole numbers, up or down.
    contradicts = kind == COVERAGE and depth > 0 and not abs(100 * modified / depth - percent) <= 1
    if contradicts or not modified <= depth < _MOST_READS:
        return cell, 0, -1, strand
    return cell, int(modified), int(depth), strand


@kernel(inline="always")
def _modification(text: Any, at: Any) -> int:
    """modkit's m is 5mC, h is 5hmC and C their sum. With several motifs, ``m,CG,0`` is the row of the CpG."""
    code = text[at]
    if code != _LOWER_M and code != _LOWER_H and code != _C:
        return -1
    at += _ONE
    for letter in (_COMMA, _C, _G, _COMMA):
        if text[at] != letter:
            if letter != _COMMA or text[at] != _TAB:
                return -1
            break
        at += _ONE
    return HYDROXY if code == _LOWER_H else METHYLATED


@kernel()
def _skip(text: Any, at: Any, fields: int, and_colour: bool = False) -> Any:
    """Past some fields, but never past the line. Older modkit has spaces from the colour on."""
    for field in range(fields + and_colour):
        while text[at] != _TAB and text[at] != _NEWLINE and (field < fields or text[at] != _SPACE):
            at += _ONE
        at += np.uint64(text[at] != _NEWLINE)
    return at


@kernel()
def _number(text: Any, at: Any) -> tuple[Any, float]:
    """Where the next field begins, and this one's value; NaN unless it is a number that is not negative."""
    at, value, digits = _digits(text, at)
    if text[at] == _POINT:
        at, decimals, places = _digits(text, at + _ONE)
        value += decimals / 10.0**places
    if text[at] | _LOWER_CASE == _LOWER_E and text[at + _ONE] in (_PLUS, _MINUS):
        sign = 1 if text[at + _ONE] == _PLUS else -1
        at, exponent, _ = _digits(text, at + _ONE + _ONE)
        value *= 10.0 ** (sign * exponent)
    ended = text[at] in (_TAB, _SPACE, _RETURN, _NEWLINE)
    return at + np.uint64(text[at] != _NEWLINE), value if digits and ended else np.nan


@kernel(inline="always")
def _digits(text: Any, at: Any) -> tuple[Any, float, int]:
    value, digits = 0.0, 0
    while np.uint8(text[at] - _ZERO) < 10:
        value, digits = value * 10 + np.uint8(text[at] - _ZERO), digits + 1
        at += _ONE
    return at, value, digits
