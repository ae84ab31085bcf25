"""Errors that a user can act on, and helpers for wording them."""

import difflib
from collections.abc import Collection, Iterable
from itertools import islice


class EpibridgeError(Exception):
    """A failure that the command line reports as a plain message, with exit status 1."""


class InputError(EpibridgeError, ValueError):
    """The data or a file cannot be used as given."""


class UsageError(InputError):
    """The options are missing or contradict each other. Exit status 2."""


class PluginError(EpibridgeError):
    """The installed plugins conflict."""


class RError(EpibridgeError):
    """R is missing, failed or crashed."""


def some(names: Collection[object], most: int = 5) -> str:
    """``a, b, c and 7 more``: enough of ``names`` for a message."""
    shown = ", ".join(str(name)[:60] for name in islice(names, most))
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def count(number: int, noun: str) -> str:
    """``1 sample`` or ``2,000 samples``."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def suggestion(name: str, known: Iterable[str]) -> str:
    """`` Did you mean X?`` for the known name nearest to ``name``, or an empty string."""
    spellings = {candidate.lower(): candidate for candidate in known}
    near = difflib.get_close_matches(name.lower(), spellings, n=1)
    return f" Did you mean {spellings[near[0]]}?" if near else ""
