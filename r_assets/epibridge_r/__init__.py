"""The R side of the cross-validation checks."""

from pathlib import Path


def script(name: str) -> Path:
    """The path of the shipped R script ``name`` (without ``.R``)."""
    return Path(__file__).with_name(f"{name}.R")
