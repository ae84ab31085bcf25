"""A table with a row per site, from a streamed matrix."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from epibridge.io.results import Columns
from epibridge.stats.multiple_testing import fdr


def joined(parts: Iterable[Mapping[str, Any]]) -> Columns:
    """The blocks' columns end to end. ``cpg`` is a list, and each p-value is followed by its FDR over all sites."""
    sites: list[str] = []
    # Columns grow in place, so the table is never held twice.
    buffers: dict[str, bytearray] = defaultdict(bytearray)
    kinds: dict[str, Any] = {}
    for part in parts:
        sites += part["cpg"]
        for name, column in part.items():
            if name != "cpg":
                buffers[name] += column.astype(kinds.setdefault(name, column.dtype)).tobytes()
    table = Columns({"cpg": sites})
    for name, buffer in buffers.items():
        table[name] = np.frombuffer(buffer, kinds[name])
        if name.partition("_")[0] == "p":
            table[f"{name}_fdr"] = fdr(table[name])
    return table
