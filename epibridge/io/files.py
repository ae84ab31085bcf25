"""What kind of file this is, and its bytes, plain or compressed, in runs of whole lines."""

import io
import lzma
import math
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import IO, Any, BinaryIO, cast

import numpy as np
from isal import isal_zlib
from numpy.typing import NDArray
from xopen import xopen

from epibridge.arrays import Ints
from epibridge.errors import InputError, count, some

LONGEST_LINE = 256 << 20
_READ_BYTES = 512 << 10
_DAMAGE = cast(tuple[type[Exception], ...], (OSError, zlib.error, isal_zlib.error, lzma.LZMAError, zipfile.BadZipFile))

_SIGNATURES = {
    b"PAR1": "parquet",
    b"ARROW1\0": "feather",
    b"FEA1": "feather",
    b"\x89HDF\r\n": "hdf5",
    b"\xd0\xcf\x11\xe0": "xls",
    b"PK\x03\x04": "zip",
    **{bytes([0x80, protocol]): "pickle" for protocol in range(2, 6)},
}

_ALIGN = "Align the reads and call methylation (Bismark, MethylDackel, modkit), then give those programs' counts."
_COUNTS = (
    "Sequencing is read in place of the betas, from files and not pipes, with counts of reads as Bismark, "
    "MethylDackel, modkit or ENCODE write them."
)
_SITE = rb"(?:chr[\w.]+|\d\d?|[XY]|MT)\t\d+\t"
_TRACK = rb"(?:(?:track|browser|#).*\n)*"
_FORMS = (
    (rb"IDAT[\0-\x08]", "raw array data (IDAT). Give the folder of its pair, whose names end with .idat."),
    (rb"\x80[\x02-\x05]", "a pickle, which is never loaded because it can run code. Save it as parquet or CSV."),
    (rb"BAM\x01|CRAM[\x01-\x04]|@(?:HD|SQ)\t[A-Z]{2}:", f"a file of aligned reads (BAM, CRAM or SAM). {_ALIGN}"),
    (rb"@.*\n[ACGTN]+\r?\n\+", f"a file of sequencing reads (FASTQ). {_ALIGN}"),
    (_TRACK + _SITE + rb"(?:\d+\t\S+\t\d+\t[-+.]\t|[-+]\t\d+\t\d+\tC)", f"a file of read counts. {_COUNTS}"),
    (rb"(?:" + _SITE + rb"\d+\t[\d.]+\t\d+\t\d+\r?(?:\n|\Z)){2}", f"a Bismark coverage file. {_COUNTS}"),
    (_TRACK + rb"chr[\w.]+\t\d+\t\d+\t[\d.]+\s|\x26\xfc\x8f\x88", f"a bedGraph or bigWig file. {_COUNTS}"),
    (rb"(?s:.{257})ustar", "a tar archive. Unpack it and give the folder."),
    (rb"\xd0\xcf\x11\xe0", "an old Excel workbook. Save it as CSV."),
    (rb"version https://git-lfs", "a Git LFS pointer and not the data. Run `git lfs pull`."),
    (rb"(?i:\s*<(?:!doctype|html|\?xml))", "a web page or XML and not a table. The download may have failed."),
    (rb"[^\0]*\0", "not a text table, nor in a binary format that epibridge reads."),
)


@contextmanager
def open_bytes(path: Path, name: str) -> Iterator[BinaryIO]:
    """The file's bytes, decompressed if need be. A damaged stream raises `InputError`."""
    with _open_both(path, name) as (file, _):
        yield file


@contextmanager
def _open_both(path: Path, name: str) -> Iterator[tuple[BinaryIO, BinaryIO]]:
    """The decompressed file and the stored one."""
    try:
        # Without a name to go by, xopen looks at the content, and so reads a .gz that a browser has unpacked.
        with path.open("rb") as named, open(named.fileno(), "rb", closefd=False) as stored:
            zipped = stored.peek(4).startswith(b"PK\3\4")
            with _only_member(stored, name) if zipped else xopen(stored, "rb", threads=0) as file:
                yield file, stored
    except EOFError:
        raise InputError(f"{name} is cut off: its compressed stream ends early.") from None
    except _DAMAGE as error:
        raise InputError(f"{name} cannot be read: {getattr(error, 'strerror', None) or error}.") from None


def _only_member(stored: BinaryIO, name: str) -> BinaryIO:
    try:
        archive = zipfile.ZipFile(stored)
    except zipfile.BadZipFile:
        raise InputError(f"{name} is a zip archive that is cut off or damaged.") from None
    members = [member for member in archive.namelist() if not (member.endswith("/") or Path(member).name[:1] == ".")]
    if "[Content_Types].xml" in members or "mimetype" in members:
        raise InputError(f"{name} is a spreadsheet. Save it as CSV.")
    if len(members) != 1:
        raise InputError(f"{name} holds {count(len(members), 'file')} ({some(members)}). Unpack it first.")
    try:
        return cast(BinaryIO, io.BufferedReader(archive.open(members[0]), 1 << 16))
    except RuntimeError as error:
        raise InputError(f"{name} cannot be read ({error}). Unpack it first.") from None


def encoding_of(text: bytes) -> str:
    """``utf_8``, or one of the encodings in which Excel saves text: ``utf_16`` or ``cp1252``."""
    with suppress(UnicodeError):
        text.decode()
        return "utf_8"
    from charset_normalizer import from_bytes

    # A few accents among numbers cannot tell one code page from another, and a table is not tidy prose.
    match = from_bytes(text, cp_isolation=["utf_16", "cp1252"], threshold=math.inf, preemptive_behaviour=False).best()
    return match.encoding if match else "utf_8"


def decoded(text: bytes) -> str:
    """A cell or some lines. Bytes that fit no encoding become U+FFFD."""
    return text.decode() if text.isascii() else text.decode(encoding_of(text), "replace")


def text_lines(path: Path) -> Iterator[str]:
    """The lines of a file, compressed or not, that is small enough to decode whole."""
    with open_bytes(path, path.name) as file:
        return io.StringIO(decoded(file.read()).removeprefix("\ufeff"), newline=None)


def is_utf16(path: Path, name: str) -> bool:
    """Whether a file is in UTF-16, whose lines and cells cannot be found among its bytes."""
    with open_bytes(path, name) as file:
        return encoding_of(file.read(4)) == "utf_16"


def is_plain(file: BinaryIO) -> bool:
    """Whether a file from `open_bytes` is uncompressed, so that any part of it can be read directly."""
    return isinstance(getattr(file, "raw", None), io.FileIO)


def read_line(file: BinaryIO, name: str) -> bytes:
    """The rest of the current line, refused if it passes the limit."""
    line = file.readline(LONGEST_LINE)
    if len(line) == LONGEST_LINE:
        raise _too_long(name)
    return line


def _too_long(name: str) -> InputError:
    return InputError(f"{name} has a line longer than the limit of {LONGEST_LINE >> 20} MB.")


def line_number(path: Path, offset: int) -> int:
    """The number of the line at a decompressed byte offset. It rereads the file, so it is for errors."""
    number = 1
    with open_bytes(path, path.name) as file:
        while offset > 0 and (data := file.read(min(offset, 1 << 22))):
            number += data.count(b"\n")
            offset -= len(data)
    return number


@dataclass(frozen=True)
class LineRun:
    """The whole lines between two decompressed offsets. They are in ``data`` unless a worker can read them itself."""

    path: Path
    start: int
    end: int
    done: float
    data: bytes | None = None

    def read(self) -> bytes:
        """The bytes."""
        return read_part(self.path, self.start, self.end - self.start) if self.data is None else self.data


def read_part(path: Path, start: int, length: int) -> bytes:
    """``length`` bytes of a file. They are copied, since a mapped file that is cut short kills the process."""
    with path.open("rb") as file:
        file.seek(start)
        if len(data := file.read(length)) != length:
            raise InputError(f"{path} changed during the run: it has become shorter.")
    return data


def read_rows(file: IO[bytes], offsets: Ints, rows: NDArray[Any]) -> bool:
    """Fill each of ``rows`` from its byte offset, neighbours in one read. False if the file ends too soon."""
    size = rows.strides[0]
    bounds = [*np.flatnonzero(np.diff(offsets, prepend=-size - 1) != size).tolist(), len(rows)]
    for (first, stop), offset in zip(pairwise(bounds), offsets[bounds[:-1]].tolist(), strict=True):
        file.seek(offset)
        if file.readinto(room := rows[first:stop]) != room.nbytes:  # type: ignore[attr-defined]
            return False
    return True


def runs(path: Path, name: str, start: int, step: int, *, stride: int = 0) -> Iterator[LineRun]:
    """Runs of about ``step`` bytes of a plain file. With ``stride``, about that many bytes lie between them."""
    size = path.stat().st_size
    with open_bytes(path, name) as file:
        while start < size:
            end = min(size, _next_line(file, start + step, name))
            yield LineRun(path, start, end, end / size)
            start = _next_line(file, end + stride, name) if stride else end


def _next_line(file: BinaryIO, offset: int, name: str) -> int:
    limit, step = file.seek(offset) + LONGEST_LINE, 1 << 12
    while data := file.read(step):
        if found := data.find(b"\n") + 1:
            return offset + found
        offset, step = offset + len(data), min(4 * step, 1 << 18)
        if offset >= limit:
            raise _too_long(name)
    return offset


def streamed_runs(path: Path, name: str, start: int, step: int) -> Iterator[LineRun]:
    """Runs of about ``step`` bytes of any file, read here from end to end."""
    size = path.stat().st_size
    with _open_both(path, name) as (file, stored):
        file.read(start)
        waiting: list[bytes] = []
        held = 0
        # Small reads stay in the processor's cache and reuse their memory.
        while chunk := file.read(min(step, _READ_BYTES)):
            held += len(chunk)
            if held >= step and (whole := chunk.rfind(b"\n") + 1):
                data = b"".join([*waiting, memoryview(chunk)[:whole]])
                waiting, held = [chunk[whole:]], len(chunk) - whole
                yield LineRun(path, start, start + len(data), stored.tell() / size, data)
                start += len(data)
            elif held >= LONGEST_LINE + step:
                raise _too_long(name)
            else:
                waiting.append(chunk)
        if data := b"".join(waiting):
            yield LineRun(path, start, start + len(data), 1, data)


def binary_format(path: object) -> str | None:
    """``parquet``, ``feather``, ``hdf5``, ``workbook`` or ``pickle``; None for any other file or object."""
    if not (isinstance(path, Path) and path.is_file()):
        return None
    with path.open("rb") as file:
        head = file.read(8)
    kind = next((kind for signature, kind in _SIGNATURES.items() if head.startswith(signature)), None)
    if kind == "zip":
        return "workbook" if _is_workbook(path) else None
    # A text table may begin with a column called PAR1; these formats go on with bytes that are not text.
    if kind in ("parquet", "feather") and head.decode("latin-1").replace("\t", "").strip().isprintable():
        return None
    return "workbook" if kind == "xls" else kind


def _is_workbook(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return any(name.startswith("xl/") or name == "content.xml" for name in archive.namelist())
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        return path.suffix.lower() == ".xlsx"


def refuse_foreign(start: bytes, name: str) -> None:
    """Raise `InputError` if a file that starts with these (decompressed) bytes is of a kind that cannot be read."""
    for pattern, kind in _FORMS:
        if re.match(pattern, start):
            raise InputError(f"{name} is {kind}")
