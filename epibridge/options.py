"""Options that the library takes as arguments and the command line as flags."""

from collections.abc import Sequence
from dataclasses import field
from typing import Any, Literal, TypeVar

from epibridge.errors import check_choice

T = TypeVar("T")
Names = str | Sequence[str]
# Where a paper's own procedure gives invalid answers, the default departs from it, and a preset repeats it.
Preset = Literal["default", "paper"]
MissingRule = Literal["fill", "mean", "drop", "error"]


def option(default: T, help: str, *flags: str, **settings: Any) -> T:
    """A dataclass field that is also a command-line option. ``flags`` and ``settings`` go to Typer."""
    return field(default=default, metadata={"flags": flags, "settings": settings | {"help": help}})


def as_list(names: Names) -> list[str]:
    """One name or several, as a list."""
    return [names] if isinstance(names, str) else list(names)


def by_preset(preset: Preset, given: T | None, *, default: T, paper: T) -> T:
    """An option's value: the one ``given``, or else the preset's."""
    check_choice("preset", preset, Preset)
    if given is not None:
        return given
    return paper if preset == "paper" else default
