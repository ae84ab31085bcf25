"""The run record: versions, options, inputs, and everything that was converted, filled or dropped.

Library code calls `note`, `detail`, `keep` and `record_input` from the thread that started the run.
"""

from __future__ import annotations

import dataclasses
import functools
import hashlib
import inspect
import logging
import math
import os
import platform
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import IO, Any, ParamSpec, TypeVar

from epibridge.errors import InputError, check_range

FORMAT = 1
# Hashing a whole array would take longer than scoring it.
_WHOLE_HASH_BYTES = 32 << 20
_END_BYTES = 1 << 20
_LIBRARIES = ("numpy", "pandas", "scipy", "polars", "numba", "sklearn")

logger = logging.getLogger("epibridge")
P = ParamSpec("P")
R = TypeVar("R")


class Stamps(dict[str, tuple[int, int]]):
    """The size and time of change of each input file when it was first opened."""

    def add(self, path: str) -> None:
        """Keep those of ``path``, unless they are known."""
        self.setdefault(path, _stamp(path))

    def check(self) -> None:
        """Raise `InputError` if a file has changed. One that is gone cannot have given other data."""
        for path, stamp in self.items():
            with suppress(OSError):
                if _stamp(path) != stamp:
                    raise InputError(f"{path} changed during the run. Run again once nothing is writing to it.")

    @contextmanager
    def unchanged(self) -> Iterator[None]:
        """`check` after the block, even if it fails: a change is then the true cause."""
        try:
            yield
        except Exception:
            self.check()
            raise
        self.check()


def _stamp(path: str) -> tuple[int, int]:
    status = Path(path).stat()
    return status.st_size, status.st_mtime_ns


class RunRecord(dict[str, Any]):
    """How a result was made, as JSON-ready data. ``kept`` holds objects for reports and is never saved."""

    def __init__(self) -> None:
        super().__init__(
            format=FORMAT,
            command=None,
            started=datetime.now(UTC).isoformat(timespec="seconds"),
            versions={},
            options={},
            inputs=[],
            notes=[],
            details={},
        )
        self.kept: dict[str, Any] = {}
        self.quiet = False
        self.stamps = Stamps()
        self.streams: list[os.stat_result] = []

    def __deepcopy__(self, memo: object) -> RunRecord:
        # pandas deep-copies attrs on every operation.
        return self

    def __getstate__(self) -> dict[str, Any]:
        # What is kept for reports can be large, and need not pickle.
        return {"kept": {}, "quiet": self.quiet, "stamps": Stamps(), "streams": []}

    @staticmethod
    def current() -> RunRecord:
        """The record of the run under way, as far as it has come."""
        with recording() as record:
            record["versions"] = _versions()
            return record


_current: ContextVar[RunRecord | None] = ContextVar("run record", default=None)


@contextmanager
def recording() -> Iterator[RunRecord]:
    """The record of the run under way, or a new one for the length of the block."""
    if record := _current.get():
        yield record
        return
    token = _current.set(record := RunRecord())
    try:
        with record.stamps.unchanged():
            yield record
    finally:
        _current.reset(token)


@contextmanager
def collecting_notes() -> Iterator[list[str]]:
    """Gather the block's notes without showing them, so that a worker can hand them back to its run."""
    record = RunRecord()
    record.quiet = True
    token = _current.set(record)
    try:
        yield record["notes"]
    finally:
        _current.reset(token)


def recorded(command: str) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Record a public function's run under the name of its command.

    The record goes into ``attrs["run"]`` of the data frame that the function returns, or of each data
    frame in the dataclass that it returns. A recorded function called by another adds to the caller's record.
    """

    def decorate(function: Callable[P, R]) -> Callable[P, R]:
        @functools.wraps(function)
        def run(*args: P.args, **kwargs: P.kwargs) -> R:
            with recording() as record:
                if record["command"] is None:
                    arguments = inspect.signature(function).bind(*args, **kwargs)
                    arguments.apply_defaults()
                    check_range("seed", arguments.arguments.get("seed"), 0)
                    record.update(command=command, options=_plain(arguments.arguments, summarise=True))
                with record.stamps.unchanged():
                    result = function(*args, **kwargs)
                record["versions"] = _versions()
            for table in vars(result).values() if dataclasses.is_dataclass(result) else [result]:
                if hasattr(table, "attrs"):
                    table.attrs["run"] = record
            return result

        return run

    return decorate


def run_record(table: Any) -> RunRecord:
    """The record of the run that returned the data frame ``table``."""
    record = table.attrs.get("run")
    if not isinstance(record, RunRecord):
        raise InputError("This table has no run record. Pass the data frame that epibridge returned.")
    return record


def note(message: str, *, private: str = "") -> None:
    """Tell the user something, once a run, and keep it in the record. ``private`` is shown, but is in no report."""
    with recording() as record:
        if message not in record["notes"]:
            record["notes"].append(message)
            if not record.quiet:
                logger.warning(message + private)


def detail(key: str, value: object) -> None:
    """Keep a fact in the record without showing it."""
    with recording() as record:
        record["details"][key] = _plain(value)


def keep(key: str, value: object) -> None:
    """Hand an object to this run's report sections."""
    with recording() as record:
        record.kept[key] = value


def record_input(path: str | os.PathLike[str]) -> Path:
    """Check that an input file exists, record its identity, and protect it from being overwritten."""
    path = Path(path)
    if not path.exists():
        raise InputError(f"{path}: no such file.")
    resolved = str(path.resolve())
    with recording() as record:
        if path.is_file() and resolved not in record.stamps:
            record.stamps.add(resolved)
            record["inputs"].append(file_identity(path))
    return path


def record_stream(stream: IO[Any]) -> None:
    """Protect the file behind an open input, if there is one, from being overwritten."""
    with recording() as record, suppress(AttributeError, OSError, ValueError):
        record.streams.append(os.fstat(stream.fileno()))


def file_identity(path: Path) -> dict[str, Any]:
    """Path, size, time of change and SHA-256: of the whole file up to 32 MB, else of 1 MB from each end."""
    status = path.stat()
    with path.open("rb") as file:
        if status.st_size <= _WHOLE_HASH_BYTES:
            digest = {"sha256": hashlib.file_digest(file, "sha256").hexdigest()}
        else:
            head = file.read(_END_BYTES)
            file.seek(-_END_BYTES, os.SEEK_END)
            digest = {"sha256_of_ends": hashlib.sha256(head + file.read()).hexdigest()}
    modified = datetime.fromtimestamp(status.st_mtime, UTC).isoformat()
    return {"path": str(path.resolve()), "bytes": status.st_size, "modified": modified} | digest


def _versions() -> dict[str, str]:
    used = {name: sys.modules[name].__version__ for name in _LIBRARIES if name in sys.modules}
    return {"epibridge": version("epibridge"), "python": platform.python_version()} | used


def _plain(value: Any, summarise: bool = False) -> Any:
    """``value`` as JSON data. With ``summarise``, arrays and other data objects are only described."""
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else str(value)
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return {str(key): _plain(item, summarise) for key, item in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return [_plain(item, summarise) for item in value]
    if hasattr(value, "tolist") and (value.shape == () or not summarise):
        return _plain(value.tolist())
    if hasattr(value, "shape"):
        return f"<{type(value).__name__} {' x '.join(map(str, value.shape))}>"
    if dataclasses.is_dataclass(value) and not (summarise and hasattr(value, "name")):
        return _plain(vars(value), summarise)
    return f"<{type(value).__name__} {getattr(value, 'name', '')}".rstrip() + ">"
