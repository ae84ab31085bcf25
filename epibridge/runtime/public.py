"""What stands between a user and every public function: lazy import, and checks of the arguments and the process.

A fork copies polars' queues of work but not its threads, so the copy would wait for ever. It is refused instead.
"""

import functools
import inspect
import os
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import lazy_loader

from epibridge.errors import UsageError
from epibridge.runtime.arguments import fitted

F = TypeVar("F", bound=Callable[..., Any])
_THREADS = Path("/proc/self/task")
_POLARS_THREAD = re.compile(rb"polars-\d|async-executor|tokio")
_REMEDY = (
    "This process is a fork of one that had already started its threads, and it would hang. Start fresh processes: "
    'multiprocessing.get_context("spawn") in Python, backend="loky" in joblib, or makeCluster and parLapply in place '
    "of mclapply in R. A plain loop is often as quick, since each call uses every core."
)
_owner: int | None = None


def attach(package: str, file: str) -> tuple[Callable[[str], Any], Callable[[], list[str]], list[str]]:
    """``__getattr__``, ``__dir__`` and ``__all__`` of a package whose public names are listed in its ``__init__.pyi``.

    A name is imported on first use. A function, or a dataclass of options, is `checked`.
    """
    find, listing, names = lazy_loader.attach_stub(package, file)

    def get(name: str) -> Any:
        value = find(name)
        if inspect.isfunction(value):
            value = checked(value)
            # pickle finds a function by these, and must find the checked one.
            value.__module__, value.__qualname__ = package, name
        elif any("flags" in field.metadata for field in getattr(value, "__dataclass_fields__", {}).values()):
            checked(value)
        setattr(sys.modules[package], name, value)
        return value

    return get, listing, names


def checked(function: F) -> F:
    """``function``, or a class, raising `UsageError` for an argument that is not of the kind that it is annotated."""
    if isinstance(function, type):
        function.__init__ = checked(function.__init__)  # type: ignore[misc]
        return function
    signature, module = inspect.signature(function), inspect.unwrap(function).__module__

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        check_not_forked()
        try:
            bound = signature.bind(*args, **kwargs)
        except TypeError as error:
            raise TypeError(f"{function.__qualname__}: {error}") from None
        for name, value in bound.arguments.items():
            bound.arguments[name] = fitted(signature.parameters[name], value, module)
        try:
            return function(*bound.args, **bound.kwargs)
        finally:
            note_threads()

    return call  # type: ignore[return-value]


def note_threads() -> None:
    """Remember this process if polars has started its threads. R forks without telling Python, so calls end here."""
    global _owner
    if _owner is None and "polars" in sys.modules and _has_polars_threads():
        _owner = os.getpid()


def check_not_forked() -> None:
    """Raise `UsageError` in a fork of the process that has the threads."""
    if _owner not in (None, os.getpid()):
        raise UsageError(_REMEDY)


def _has_polars_threads() -> bool:
    """True where the system does not tell."""
    if not _THREADS.is_dir():
        return True
    for thread in _THREADS.iterdir():
        with suppress(OSError):  # it has just ended
            if _POLARS_THREAD.match((thread / "comm").read_bytes()):
                return True
    return False


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=note_threads)
