"""A compiled parser for lines of plain decimal numbers, several times faster than a general CSV reader.

It gives the same doubles as ``float``. A line that it is not sure of is left for `numbers.parse_line`.
"""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from epibridge.arrays import Bools, Floats, Ints
from epibridge.io.delimited import MISSING
from epibridge.io.matrix.formats.text.numbers import Layout
from epibridge.runtime.compiling import address, kernel

# The powers of ten that a double holds exactly.
_POWERS = np.array([float(10**exponent) for exponent in range(23)])
_MISSING_WORDS = np.array([int.from_bytes(word) for word in MISSING], dtype=np.uint64)
_NEWLINE, _RETURN, _SPACE, _QUOTE, _PLUS, _MINUS, _ZERO, _E, _BELOW, _N, _A = b'\n\r "+-0e<NA'
# Unsigned positions spare numba its handling of negative indices.
_ONE, _TEN = np.uint64(1), np.uint64(10)
_EXACT_INTEGERS, _ROOM_FOR_A_DIGIT = np.uint64(2**53), np.uint64(10**18)


def parse_lines(text: NDArray[np.uint8], starts: Ints, layout: Layout) -> tuple[Floats, Bools]:
    """The values of the lines at ``starts``, shape (lines, columns), and which lines were parsed.

    ``text`` must end with a line feed, which is what stops every loop here.
    """
    assert text[-1] == _NEWLINE
    values = np.empty((len(starts), len(layout.columns)))
    separator, decimal, exact = (
        layout.dialect.separator[0],
        layout.dialect.decimal[0],
        values.shape[1] - layout.p_values,
    )
    return values, _lines(text, starts, separator, decimal, layout.slots, exact, values)


@kernel(error_model="numpy")
def _lines(whole: Any, starts: Ints, separator: int, decimal: int, slots: Ints, exact: int, values: Floats) -> Bools:
    parsed = np.empty(len(starts), np.bool_)
    text: Any = address(whole)  # type: ignore[call-arg]
    for row in range(len(starts)):
        parsed[row] = _line(text, np.uint64(starts[row]), separator, decimal, slots, exact, values[row])
    return parsed


@kernel(inline="always")
def _line(text: Any, at: Any, separator: int, decimal: int, slots: Ints, exact: int, out: Floats) -> bool:
    last = len(slots) - 1
    for field in range(len(slots)):
        if slots[field] < 0:
            at, understood = _skip_text(text, at, separator)
        else:
            start = at
            at, value, understood = _read_field(text, at, separator, decimal)
            if not understood and slots[field] >= exact:
                value, understood = _p_value(text, start, at, decimal)
            out[np.uint64(slots[field])] = value
        if not understood or text[at] != (_NEWLINE if field == last else separator):
            return False
        at += _ONE
    return True


@kernel()
def _p_value(text: Any, at: Any, stop: Any, decimal: int) -> tuple[float, bool]:
    """A p-value may be a bound (``<1E-16``), and one too small to convert exactly can fail no threshold."""
    if text[stop - _ONE] == _RETURN:
        stop -= _ONE
    value, sure = _decimal(text, at + np.uint64(text[at] == _BELOW), stop, decimal)
    return value, sure or 0 <= value < 1e-15


@kernel(inline="always")
def _skip_text(text: Any, at: Any, separator: int) -> tuple[Any, bool]:
    """The end of the field at ``at``, and whether its quotes, if any, simply enclose it."""
    if text[at] != _QUOTE:
        while text[at] != _NEWLINE and text[at] != separator and text[at] != _QUOTE:
            at += _ONE
        return at, True
    at += _ONE
    while text[at] != _NEWLINE and text[at] != _QUOTE:
        at += _ONE
    if text[at] == _NEWLINE:
        return at, False
    at += _ONE
    return at + np.uint64(text[at] == _RETURN), True


@kernel(inline="always")
def _field_end(text: Any, at: Any, separator: int) -> Any:
    """The position of the separator or line feed that ends the field at ``at``."""
    quoted = False
    while text[at] != _NEWLINE and (quoted or text[at] != separator):
        quoted ^= text[at] == _QUOTE
        at += _ONE
    return at


@kernel(inline="always")
def _read_field(text: Any, at: Any, separator: int, decimal: int) -> tuple[Any, float, bool]:
    """The end of the field at ``at``, its value, and whether it was understood."""
    # Nearly every beta is 0.ddd with few enough digits for one exact division.
    if text[at] == _ZERO and text[at + _ONE] == decimal and decimal != separator:
        first = end = at + _ONE + _ONE
        digits = np.uint64(0)
        while np.uint8(text[end] - _ZERO) < 10:
            digits = digits * _TEN + np.uint8(text[end] - _ZERO)
            end += _ONE
        if end - first <= 19 and (text[end] == separator or text[end] == _NEWLINE):
            value, sure = _scaled(digits, -np.int64(end - first), False)
            return end, value, sure
    elif text[at] == _N and text[at + _ONE] == _A and text[at + _ONE + _ONE] == separator:
        return at + _ONE + _ONE, np.nan, True
    return _any_field(text, at, separator, decimal)


@kernel()
def _any_field(text: Any, at: Any, separator: int, decimal: int) -> tuple[Any, float, bool]:
    end = stop = _field_end(text, at, separator)
    while at < stop and text[at] == _SPACE:
        at += _ONE
    while at < stop and (text[stop - _ONE] == _SPACE or text[stop - _ONE] == _RETURN):
        stop -= _ONE
    if at + _ONE < stop and text[at] == _QUOTE and text[stop - _ONE] == _QUOTE:
        at, stop = at + _ONE, stop - _ONE
    if stop - at < 8:
        word = np.uint64(0)
        for position in range(at, stop):
            word = (word << np.uint64(8)) | text[position]
        for missing in _MISSING_WORDS:
            if word == missing and (at == stop or text[at]):
                return end, np.nan, True
    value, understood = _decimal(text, at, stop, decimal)
    return end, value, understood


@kernel()
def _decimal(text: Any, at: Any, stop: Any, decimal: int) -> tuple[float, bool]:
    sign = -1.0 if text[at] == _MINUS else 1.0
    if text[at] == _MINUS or text[at] == _PLUS:
        at += _ONE
    digits, exponent = np.uint64(0), 0
    any_digit = in_fraction = truncated = False
    while at < stop:
        digit = np.uint8(text[at] - _ZERO)
        if digit < 10:
            any_digit = True
            if digits < _ROOM_FOR_A_DIGIT:
                digits = digits * _TEN + digit
                exponent -= in_fraction
            else:
                truncated = True
                exponent += not in_fraction
        elif text[at] == decimal and not in_fraction:
            in_fraction = True
        else:
            break
        at += _ONE
    if at + _ONE < stop and stop - at <= 5 and text[at] | 32 == _E:
        at += _ONE
        direction = -1 if text[at] == _MINUS else 1
        if (text[at] == _MINUS or text[at] == _PLUS) and at + _ONE < stop:
            at += _ONE
        power = 0
        while at < stop and np.uint8(text[at] - _ZERO) < 10:
            power = power * 10 + text[at] - _ZERO
            at += _ONE
        exponent += direction * power
    if at != stop or not any_digit or exponent > 0:
        return np.nan, False
    if exponent <= -len(_POWERS):
        return sign * digits * 10.0 ** float(exponent), False
    value, sure = _scaled(digits, exponent, truncated)
    return sign * value, sure


@kernel(inline="always")
def _scaled(digits: Any, exponent: Any, truncated: bool) -> tuple[float, bool]:
    """``digits`` × 10^``exponent`` for an exponent from -22 to 0, and whether it is surely the nearest double."""
    power = _POWERS[np.uint64(-exponent)]
    if digits <= _EXACT_INTEGERS:
        return np.int64(digits) / power, True
    # Divide in twice the precision, then see whether the remaining error could change the rounding.
    high = np.float64(digits)
    low = np.float64(np.int64(digits - np.uint64(high)))
    quotient = high / power
    rest = (_fused_multiply_add(-quotient, power, high) + low) / power  # type: ignore[call-arg]
    doubt = quotient * (2e-18 if truncated else 1e-28)
    return quotient + rest, quotient + (rest - doubt) == quotient + (rest + doubt)


@intrinsic
def _fused_multiply_add(context: Any, a: Any, b: Any, c: Any) -> Any:
    """a × b + c with a single rounding."""
    signature = types.float64(types.float64, types.float64, types.float64)
    return signature, lambda context, builder, signature, arguments: builder.fma(*arguments)
