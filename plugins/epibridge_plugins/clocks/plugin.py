"""What the catalogue registers."""

from __future__ import annotations

import json
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from epibridge import Command, hookimpl
from epibridge.plugin import ClockEntry, PublishedFile, folders_on_path
from epibridge_plugins.clocks.files import FILES, MODEL_FILES

if TYPE_CHECKING:
    from epibridge import Clock

DATA = Path(__file__).with_name("data")
INDEX = DATA / "index.json"
# All the keys of the downloaded clocks but their weights.
FACTS = DATA / "downloaded.json"


@hookimpl
def epibridge_clocks() -> list[ClockEntry]:
    rows = json.loads(INDEX.read_text(encoding="utf-8"))
    entries = [ClockEntry.from_listing(DATA / f"{row['name']}.yaml", row) for row in rows]
    return [
        replace(entry, path=FACTS, files=MODEL_FILES[entry.name], build=partial(_published, entry.name))
        if entry.name in MODEL_FILES
        else entry
        for entry in entries
    ]


def _published(name: str) -> Clock:
    from epibridge_plugins.clocks.published import published_clock

    return published_clock(name)


@hookimpl
def epibridge_nested_plugins() -> list[tuple[str, str, object]]:
    return folders_on_path()


@hookimpl
def epibridge_transforms() -> str:
    return "epibridge_plugins.clocks.transforms:TRANSFORMS"


@hookimpl
def epibridge_published_files() -> list[PublishedFile]:
    return FILES


@hookimpl
def epibridge_commands() -> list[Command]:
    return [Command("example", "Write a simulated cohort to try things on.", "epibridge_plugins.clocks.cli:example")]


@hookimpl
def epibridge_report_sections() -> str:
    return "epibridge_plugins.clocks.report:SECTIONS"


@hookimpl
def epibridge_checks() -> str:
    return "epibridge_plugins.clocks.checks:CHECKS"
