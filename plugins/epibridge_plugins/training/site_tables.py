"""A table with a row per site, from a streamed matrix."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from epibridge.io.results import Columns
from epibridge.stats.multiple_testing import fdr


def joined(parts: Iterable[Mapping[str, Any]]) -> Columns:
    """The blocks' columns end to end. ``cpg`` is a list, and each p-value is followed by its FDR over all sites."""
    blocks = [dict(part) for part in parts]
    table = Columns({"cpg": [probe for block in blocks for probe in block.pop("cpg")]})
    for name in list(blocks[0]):
        table[name] = np.concatenate([block.pop(name) for block in blocks])
        if name.partition("_")[0] == "p":
            table[f"{name}_fdr"] = fdr(table[name])
    return table
