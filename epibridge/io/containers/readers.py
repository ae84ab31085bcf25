"""The container formats."""

from epibridge.io.source import Reader

READERS: list[Reader] = []
