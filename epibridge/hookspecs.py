"""The hooks that a plugin may implement, and the things that they register.

A hook is called only when its kind of thing is first needed. In place of a list it may return ``"module:name"``
of one, so that a heavy module is imported only then.
Everything registered has a ``name``, which is unique within its kind in any letter case.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import pluggy

if TYPE_CHECKING:
    from epibridge.cells import CellReference
    from epibridge.clocks.catalogue import ClockEntry
    from epibridge.clocks.transforms import Transform
    from epibridge.io.matrix.source import Reader
    from epibridge.report.content import ReportSection
    from epibridge.validation import Check

hookspec = pluggy.HookspecMarker("epibridge")
hookimpl = pluggy.HookimplMarker("epibridge")


@dataclass(frozen=True)
class Command:
    """A top-level command. ``target`` is ``module:name`` of a function or a Typer app, imported when run."""

    name: str
    help: str
    target: str | Callable[..., None]


@dataclass(frozen=True)
class PublishedFile:
    """A file that ``download`` fetches and that R may load. ``clocks`` names the glmnet fits in it by R path.

    ``download GROUP`` fetches every file of that ``group``.
    """

    name: str
    url: str
    sha256: str
    description: str
    clocks: Mapping[str, str] = field(default_factory=dict)
    group: str | None = None

    @classmethod
    def on_github(cls, name: str, path: str, sha256: str, description: str, group: str | None = None) -> PublishedFile:
        """The file at ``path``, which is ``OWNER/REPOSITORY/COMMIT/…``."""
        return cls(name, f"https://raw.githubusercontent.com/{path}", sha256, description, group=group)


@hookspec
def epibridge_clocks() -> Iterable[ClockEntry]:
    """Clocks for ``--clock NAME``."""
    raise NotImplementedError


@hookspec
def epibridge_transforms() -> Iterable[Transform]:
    """Transforms that a clock file may name."""
    raise NotImplementedError


@hookspec
def epibridge_cell_references() -> Iterable[CellReference]:
    """References for ``--cells NAME``."""
    raise NotImplementedError


@hookspec
def epibridge_readers() -> Iterable[Reader]:
    """Readers of further matrix formats. They are asked before the core's own."""
    raise NotImplementedError


@hookspec
def epibridge_published_files() -> Iterable[PublishedFile]:
    """Published files with known checksums."""
    raise NotImplementedError


@hookspec
def epibridge_commands() -> Iterable[Command]:
    """Commands to add to the command line."""
    raise NotImplementedError


@hookspec
def epibridge_report_sections() -> Iterable[ReportSection]:
    """Sections to add to the reports of any command."""
    raise NotImplementedError


@hookspec
def epibridge_checks() -> Iterable[Check]:
    """Comparisons with R for ``epibridge validate``."""
    raise NotImplementedError


@hookspec
def epibridge_nested_plugins() -> Iterable[tuple[str, str, object]]:
    """Plugins that are not installed packages, such as folders of clocks: a name, its origin and the plugin."""
    raise NotImplementedError
