"""The registered clocks, which can be listed without reading their weights."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from epibridge.io.results import Columns, returning_frame
from epibridge.registry import registry

if TYPE_CHECKING:
    from epibridge.clocks.model import Clock

COLUMNS = ("name", "unit", "tissue", "probes", "terms", "verified", "kind", "aliases", "doi")


@dataclass(frozen=True)
class ClockEntry:
    """A clock file as a plugin registers it. ``listing`` is its row of ``clocks list``."""

    name: str
    aliases: Sequence[str]
    path: Path
    listing: Mapping[str, Any]

    @classmethod
    def from_listing(cls, path: Path, listing: Mapping[str, Any]) -> ClockEntry:
        """An entry from a stored `listing`, which spares parsing the file."""
        return cls(listing["name"], listing["aliases"].split(), path, listing)

    @classmethod
    def from_file(cls, path: Path) -> ClockEntry:
        """The entry of a clock file."""
        return cls.from_listing(path, listing(_read(path)))

    def load(self) -> Clock:
        """The clock itself."""
        return _read(self.path)


def _read(path: Path) -> Clock:
    from epibridge.clocks.file import parse_clock
    from epibridge.clocks.yaml_text import read_yaml

    return parse_clock(read_yaml(path), path.name)


def listing(clock: Clock) -> dict[str, Any]:
    """A clock's row of ``clocks list``."""
    row = {column: getattr(clock, column) for column in COLUMNS}
    return row | {"probes": len(clock.probes), "aliases": " ".join(clock.aliases)}


def clock_listing() -> Columns:
    """A row per registered clock: name, unit, tissue, number of probes, terms of use, how it is verified, …"""
    rows = sorted((entry.listing for entry in registry().items("clocks")), key=lambda row: row["name"].lower())
    return Columns({column: [row[column] for row in rows] for column in COLUMNS})


list_clocks = returning_frame(clock_listing)
