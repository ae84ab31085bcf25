"""R data files, read without R. Nothing in them is run, and only the parts that are asked for are converted."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from epibridge.errors import InputError
from epibridge.io.text.files import open_bytes


def is_r_file(path: Path) -> bool:
    """Whether the content is that of ``save`` or ``saveRDS``."""
    with open_bytes(path, path.name) as file:
        return file.read(5).startswith((b"RDX2\n", b"RDX3\n", b"RDA2\n", b"RDA3\n", b"X\n\0\0\0"))


def read_r_file(path: Path) -> dict[str, RValue]:
    """The objects of an .RData file by name, or the one object of an .rds file under the name ``""``."""
    import rdata

    with open_bytes(path, path.name) as file:
        data = file.read()
    is_workspace = data.startswith(b"RD")
    try:
        root = rdata.parser.parse_data(data, extension=".rda" if is_workspace else ".rds").object
    except Exception as error:  # rdata has no error class of its own
        raise InputError(f"{path.name} is a damaged, cut-off or unsupported R file ({error!r:.100}).") from None
    return _pairs(root) if is_workspace else {"": RValue(root)}


class RValue:
    """One R object."""

    def __init__(self, node: Any) -> None:
        self._node = node.referenced_object or node

    @property
    def type(self) -> str:
        """R's internal type: ``REAL``, ``INT``, ``LGL``, ``STR``, ``VEC`` (a list), ``S4``, …"""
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

    def strings(self) -> list[str]:
        """A character vector, with NA as an empty string; nothing for any other type."""
        if self.type != "STR":
            return []
        return [(item.value or b"").decode(errors="replace") for item in self._node.value]

    def numbers(self) -> NDArray[np.float64]:
        """A numeric or logical vector as a flat array, with NA as NaN."""
        return np.ma.filled(self._node.value.astype(float, copy=False), np.nan)


def _pairs(node: Any) -> dict[str, RValue]:
    """The tagged values of an R pairlist."""
    pairs = {}
    while node is not None and node.info.type.name == "LIST":
        symbol = node.tag.referenced_object or node.tag
        pairs[symbol.value.value.decode(errors="replace")] = RValue(node.value[0])
        node = node.value[1]
    return pairs
