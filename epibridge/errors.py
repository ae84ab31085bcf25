"""Errors that a user can act on, and helpers for wording them."""

import math
from collections.abc import Collection, Iterable
from itertools import islice
from typing import get_args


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


def message(error: EpibridgeError | OSError | MemoryError) -> str:
    """What the user is told about a failure that is no fault of the program."""
    if isinstance(error, OSError):
        return f"{error.filename or 'input or output failed'}: {error.strerror or error}."
    return "this machine ran out of memory." if isinstance(error, MemoryError) else str(error)


def check_range(
    name: str, value: float | None, low: float, high: float = math.inf, *, above: bool = False, below: bool = False
) -> None:
    """Refuse a number for the parameter ``name`` unless it is None, or finite and from ``low`` to ``high``.

    ``above`` and ``below`` leave out the ends.
    """
    if value is None or (
        -math.inf < value < math.inf
        and (low < value if above else low <= value)
        and (value < high if below else value <= high)
    ):
        return
    limits = [f"{'above' if above else 'at least'} {low:,}"] * (low > -math.inf)
    limits += [f"{'below' if below else 'at most'} {high:,}"] * (high < math.inf)
    raise UsageError(f"{_flag(name)} must be {' and '.join(limits) or 'a number'}, not {value:g}.")


def check_choice(name: str, value: str | None, choices: object) -> None:
    """Refuse a word for the parameter ``name`` unless it is None, or one of the `Literal` ``choices``."""
    if value is not None and value not in get_args(choices):
        *others, last = get_args(choices)
        raise UsageError(f"{_flag(name)} takes {', '.join(others)} or {last}, not {value}.")


def _flag(parameter: str) -> str:
    return f"--{parameter.strip('-_').replace('_', '-')}"


def some(names: Collection[object], most: int = 5) -> str:
    """``a, b, c and 7 more``: enough of ``names`` for a message."""
    shown = ", ".join(str(name)[:60] for name in islice(names, most))
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def count(number: int, noun: str) -> str:
    """``1 sample`` or ``2,000 samples``."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def suggestion(name: str, known: Iterable[str]) -> str:
    """`` Did you mean X?`` for the known name nearest to ``name``, or an empty string."""
    import difflib

    spellings = {candidate.lower(): candidate for candidate in known}
    near = difflib.get_close_matches(name.lower(), spellings, n=1)
    return f" Did you mean {spellings[near[0]]}?" if near else ""
