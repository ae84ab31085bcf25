"""From what the user calls a clock (a name, ``all``, a YAML file or an R file) to clocks."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from epibridge.clocks.file import read_clock
from epibridge.clocks.glmnet import read_glmnet_clocks
from epibridge.clocks.model import Clock
from epibridge.errors import InputError, UsageError, some, suggestion
from epibridge.io.rfile import is_r_file
from epibridge.record import detail, file_identity, record_input
from epibridge.registry import registry

if TYPE_CHECKING:
    import pandas as pd

    from epibridge.clocks.catalogue import ClockEntry

ClockLike: TypeAlias = "str | os.PathLike[str] | Clock"
ClocksLike: TypeAlias = "ClockLike | Iterable[ClockLike]"


@dataclass(frozen=True)
class Choice:
    """A clock in a run. One that came with a group is ``optional``: it is skipped if it cannot be scored."""

    clock: Clock
    optional: bool = False


def choose_clocks(clocks: ClocksLike) -> list[Choice]:
    """The clocks asked for, in order. Two of one name are an error."""
    requests = [clocks] if isinstance(clocks, str | os.PathLike | Clock) else list(clocks)
    if not requests:
        raise UsageError("Name at least one clock, such as --clock Horvath. `epibridge clocks list` shows them.")
    choices = [choice for request in requests for choice in _choices(request)]
    # A clock that is named and also comes with a group is there once.
    named = [choice.clock for choice in choices if not choice.optional]
    choices = [
        choice
        for at, choice in enumerate(choices)
        if not (choice.optional and (choice.clock in named or choice in choices[:at]))
    ]
    names = Counter(choice.clock.name.lower() for choice in choices)
    if repeated := {choice.clock.name for choice in choices if names[choice.clock.name.lower()] > 1}:
        raise InputError(f"Two clocks in this run have the same name: {some(sorted(repeated))}.")
    return choices


def load_clocks(clocks: ClocksLike) -> list[Clock]:
    """The clocks behind names, ``all``, clock files and R files of glmnet fits."""
    return [choice.clock for choice in choose_clocks(clocks)]


def load_clock(clock: ClockLike) -> Clock:
    """As `load_clocks`, where exactly one clock is meant."""
    first, *others = load_clocks(clock)
    if others:
        raise InputError(f"{clock} stands for several clocks ({some([c.name for c in (first, *others)])}). Name one.")
    return first


def clock_probes(clocks: ClocksLike) -> pd.DataFrame:
    """The probes that these clocks need: ``clock``, ``probe`` and ``coefficient``."""
    import pandas as pd

    rows = [(clock.name, *term) for clock in load_clocks(clocks) for term in clock.coefficients.items()]
    return pd.DataFrame(rows, columns=["clock", "probe", "coefficient"])


def _choices(request: ClockLike) -> list[Choice]:
    if isinstance(request, Clock):
        return [Choice(request)]
    if isinstance(request, str):
        if request.lower() == "all":
            return [Choice(_registered(entry), optional=True) for entry in registry().items("clocks")]
        if entry := registry().find("clocks", request):
            return [Choice(_registered(entry))]
        if not Path(request).suffix and not Path(request).is_file():
            names = [name for entry in registry().items("clocks") for name in (entry.name, *entry.aliases)]
            hint = suggestion(request, names) or " `epibridge clocks list` shows them."
            raise InputError(f"There is no clock named {request}.{hint}")
    path = record_input(request)
    return [Choice(clock) for clock in (read_glmnet_clocks(path) if is_r_file(path) else [read_clock(path)])]


def _registered(entry: ClockEntry) -> Clock:
    detail(f"clock {entry.name}", {"file": entry.path.name, "sha256": file_identity(entry.path).get("sha256")})
    return entry.load()
