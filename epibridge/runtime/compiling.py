"""Loops compiled by numba. Their cache only saves time, so no run stops for one that is missing, full or damaged."""

import hashlib
import pickle
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

from numba import njit, types
from numba.core.caching import FunctionCache
from numba.core.serialize import dumps
from numba.extending import intrinsic

F = TypeVar("F", bound=Callable[..., Any])


def kernel(**options: Any) -> Callable[[F], F]:
    """numba's ``njit`` with these options, for a function that runs on several threads and is cached if it can be."""

    def decorate(function: F) -> F:
        dispatcher: Any = njit(nogil=True, **options)(function)
        # This is what numba raises when it finds no folder to write to.
        with suppress(RuntimeError):
            dispatcher._cache = _ForgivingCache(function)
        return cast(F, dispatcher)

    return decorate


@intrinsic
def address(context: Any, array: Any) -> Any:
    """In a kernel, a pointer to a contiguous array that its caller holds.

    numba counts an array's references whenever it is passed on, which takes longer than reading a field of text.
    """

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return context.make_array(array)(context, builder, *arguments).data

    return (types.CPointer(array.dtype)(array), build) if array.is_c_contig else None


_Cache: Any = FunctionCache  # it has no annotations


class _ForgivingCache(_Cache):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file: Any = _CheckedFiles(self._cache_file)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # a damaged pickle can raise anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(Exception):
            super().save_overload(sig, data)


class _CheckedFiles:
    """Machine code with a checksum. numba would run damaged code, or what a job on another processor had written."""

    def __init__(self, files: Any) -> None:
        self._files, self.flush = files, files.flush

    def save(self, key: object, code: object) -> None:
        stored = dumps((key, self._files._source_stamp, code))
        self._files.save(key, (hashlib.sha256(stored).digest(), stored))

    def load(self, key: object) -> Any:
        digest, stored = self._files.load(key) or (None, b"")
        if hashlib.sha256(stored).digest() != digest:
            return None
        *made_for, code = pickle.loads(stored)
        return code if made_for == [key, self._files._source_stamp] else None
