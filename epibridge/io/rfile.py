"""R data files, read without R. Nothing in them is run, and only the parts that are asked for are converted."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from epibridge.errors import InputError
from epibridge.io.text.files import open_bytes

_BINARY = re.compile(rb"(RDX[23]\n)?X\n\0\0\0")
_OTHER_FORMS = re.compile(rb"RD[AB][23]\r?\n[AB]\r?\n|A\r?\n[23]\r?\n\d{6}\r?\n\d{6}\r?\n")


def is_r_file(path: Path) -> bool:
    """Whether the content is that of ``save`` or ``saveRDS``."""
    with open_bytes(path, path.name) as file:
        head = file.read(24)
    return bool(_BINARY.match(head) or _OTHER_FORMS.match(head))


def read_r_file(path: Path) -> dict[str, RValue]:
    """The objects of an .RData file by name, or the one object of an .rds file under the name ``""``."""
    with open_bytes(path, path.name) as file:
        return read_r_stream(file, path.name)


def read_r_stream(file: BinaryIO, name: str) -> dict[str, RValue]:
    """As `read_r_file`, from uncompressed bytes such as those of R's ``serialize``."""
    from epibridge.io.rparser import StreamParser

    start = file.read(2)
    is_workspace = start == b"RD"
    if (file.read(5)[3:] if is_workspace else start) != b"X\n":
        raise InputError(f"{name} is not in R's usual binary format. Save it again without ascii = TRUE.")
    try:
        root = StreamParser(file).parse_all().object
    except InputError:
        raise
    except MemoryError:
        raise InputError(
            f"{name} is too large for this machine's memory. In R, save the betas alone, as a matrix."
        ) from None
    except Exception as error:  # rdata has no error class of its own
        raise InputError(f"{name} is a damaged, cut-off or unsupported R file ({error!r:.100}).") from None
    # A compressed stream is checked against its checksum only at its end.
    if file.read(1):
        raise InputError(f"{name} is a damaged R file: it goes on after its last object.")
    return _pairs(root) if is_workspace else {"": RValue(root)}


class RValue:
    """One R object."""

    def __init__(self, node: Any) -> None:
        self._node = node.referenced_object or node

    @property
    def type(self) -> str:
        """R's internal type: ``REAL``, ``INT``, ``LGL``, ``STR``, ``VEC`` (a list), ``S4``, ``ENV``, …"""
        return str(self._node.info.type.name)

    @property
    def attributes(self) -> dict[str, RValue]:
        """The attributes, which for an S4 object are its slots."""
        return _pairs(self._node.attributes)

    @property
    def classes(self) -> list[str]:
        """The class attribute."""
        return self.attributes["class"].strings() if "class" in self.attributes else []

    def items(self) -> list[RValue]:
        """The elements of a list; nothing for any other type."""
        return [RValue(item) for item in self._node.value] if self.type == "VEC" else []

    def named_items(self) -> dict[str, RValue]:
        """The elements of a list by name. One with no name goes under its position, counted from 1."""
        items = self.items()
        names = self.attributes["names"].strings() if items and "names" in self.attributes else [""] * len(items)
        return {name or str(at): item for at, (name, item) in enumerate(zip(names, items, strict=True), start=1)}

    def variables(self) -> dict[str, RValue]:
        """The variables of an environment; nothing for any other type."""
        if self.type != "ENV":
            return {}
        chains = [self._node.value.frame, *(self._node.value.hash_table.value or [])]
        return {name: value for chain in chains for name, value in _pairs(chain).items()}

    def strings(self) -> list[str]:
        """A character vector, with NA as an empty string; nothing for any other type."""
        return [text or "" for text in self._texts()] if self.type == "STR" else []

    def numbers(self) -> NDArray[np.float64]:
        """A numeric or logical vector as a flat array, with NA as NaN."""
        return np.ma.filled(self._node.value.astype(float, copy=False), np.nan)

    def _texts(self) -> Sequence[str | None]:
        return self._node.value  # type: ignore[no-any-return]


def _pairs(node: Any) -> dict[str, RValue]:
    """The tagged values of an R pairlist."""
    pairs = {}
    while node is not None and node.info.type.name == "LIST":
        symbol = node.tag.referenced_object or node.tag
        pairs[symbol.value.value.decode(errors="replace")] = RValue(node.value[0])
        node = node.value[1]
    return pairs
