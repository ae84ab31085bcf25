"""Lines of a plain or compressed file."""

import io
import lzma
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, cast

from isal import isal_zlib
from xopen import xopen

from epibridge.errors import InputError

LONGEST_LINE = 256 << 20
_DAMAGE = cast(tuple[type[Exception], ...], (OSError, zlib.error, isal_zlib.error, lzma.LZMAError))


@contextmanager
def open_bytes(path: Path, name: str) -> Iterator[BinaryIO]:
    """The file's bytes, decompressed if need be. A damaged stream raises `InputError`."""
    try:
        with xopen(path, "rb", threads=0) as file:
            yield file
    except EOFError:
        raise InputError(f"{name} is cut off: its compressed stream ends early.") from None
    except _DAMAGE as error:
        raise InputError(f"{name} cannot be read: {getattr(error, 'strerror', None) or error}.") from None


def is_plain(file: BinaryIO) -> bool:
    """Whether a file from `open_bytes` is uncompressed, so that any part of it can be read directly."""
    return isinstance(getattr(file, "raw", None), io.FileIO)


def read_line(file: BinaryIO, name: str) -> bytes:
    """The rest of the current line, refused if it passes the limit."""
    line = file.readline(LONGEST_LINE)
    if len(line) == LONGEST_LINE:
        raise InputError(f"{name} has a line longer than the limit of {LONGEST_LINE >> 20} MB.")
    return line


def line_number(path: Path, offset: int) -> int:
    """The number of the line at a decompressed byte offset. It rereads the file, so it is for errors."""
    number = 1
    with open_bytes(path, path.name) as file:
        while offset > 0 and (data := file.read(min(offset, 1 << 22))):
            number += data.count(b"\n")
            offset -= len(data)
    return number
