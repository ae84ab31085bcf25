"""Groups of options that the library takes as a dataclass and the command line as flags."""

from dataclasses import field
from typing import Any, TypeVar

T = TypeVar("T")


def option(default: T, help: str, *flags: str, **settings: Any) -> T:
    """A dataclass field that is also a command-line option. ``flags`` and ``settings`` go to Typer."""
    return field(default=default, metadata={"flags": flags, "settings": settings | {"help": help}})
