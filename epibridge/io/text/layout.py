"""Where a text table keeps its ids and values."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from epibridge.arrays import Ints


@dataclass(frozen=True)
class Dialect:
    """How fields and numbers are spelled. With ``padded``, a run of spaces is one separator."""

    separator: bytes
    decimal: bytes = b"."
    padded: bool = False


@dataclass(frozen=True)
class Layout:
    """Data lines of ``fields`` fields: an id at ``id_column``, and numbers at ``columns``, which have ``names``.

    The last ``p_values`` of the columns are detection p-values, which may be written as bounds (``<1E-16``).
    """

    dialect: Dialect
    fields: int
    columns: tuple[int, ...]
    names: tuple[str, ...]
    id_column: int = 0
    p_values: int = 0

    @cached_property
    def positions(self) -> Ints:
        """``columns`` as an array."""
        return np.array(self.columns, dtype=np.int64)

    @cached_property
    def slots(self) -> Ints:
        """Each field's position among ``columns``, or -1."""
        slots = np.full(self.fields, -1)
        slots[self.positions] = np.arange(len(self.columns))
        return slots
