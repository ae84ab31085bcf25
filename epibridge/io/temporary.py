"""Temporary files for data that does not fit in memory."""

import os
import shutil
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO

from epibridge.errors import InputError

_FOR_LARGE_FILES = "/var/tmp"


def temporary_folder() -> str:
    """``TMPDIR`` if it is set. Otherwise /tmp, which is often small or held in memory, unless /var/tmp is roomier."""
    usual = tempfile.gettempdir()
    if usual != "/tmp" or os.environ.get("TMPDIR") or not os.access(_FOR_LARGE_FILES, os.W_OK):
        return usual
    return max(usual, _FOR_LARGE_FILES, key=lambda folder: shutil.disk_usage(folder).free)


def temporary_file(owner: object) -> IO[bytes]:
    """A file that lives as long as ``owner``. It has no name, so nobody else can read it and no crash leaves it."""
    with needing_room():
        file = tempfile.TemporaryFile(dir=temporary_folder())  # noqa: SIM115
    weakref.finalize(owner, _discard, file)
    return file


def _discard(file: IO[bytes]) -> None:
    # On a full disk, closing tries the failed write again.
    with suppress(OSError):
        file.close()


def check_room(size: int) -> None:
    """Refuse at once work that would fill the temporary folder with ``size`` bytes."""
    if size > (free := shutil.disk_usage(temporary_folder()).free):
        raise _no_room(f"it takes {size / 1e9:,.1f} GB, and {free / 1e9:,.1f} GB are free")


@contextmanager
def needing_room() -> Iterator[None]:
    """Report a temporary file that cannot be written."""
    try:
        yield
    except OSError as error:
        raise _no_room(error.strerror or error) from None


def _no_room(cause: object) -> InputError:
    return InputError(
        f"This input needs a temporary file in {temporary_folder()}: {cause}. Set TMPDIR to a folder with more room."
    )
