"""Options that pick a matrix out of a container."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class ContainerOptions:
    """Which part of a binary file or object to read."""
