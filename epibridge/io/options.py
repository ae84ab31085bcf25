"""Options that settle what a file cannot show. Each is a flag of every command that reads such a file."""

from dataclasses import dataclass

from epibridge.io.containers.options import ContainerOptions
from epibridge.io.sheet_options import SheetOptions


@dataclass(frozen=True, kw_only=True)
class ReadOptions(SheetOptions, ContainerOptions):
    """How to read a matrix and its sample sheet."""
