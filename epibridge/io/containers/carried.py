"""The sample sheet that a container carries."""

from collections.abc import Iterable, Sequence
from typing import Any

from epibridge.io.table_files import as_columns
from epibridge.io.tables import Table


def carried_sheet(name: str, samples: Sequence[str], columns: Iterable[tuple[object, Any]]) -> Table | None:
    """``columns``, which have a row for each of ``samples``, as a sheet; None if there are none."""
    named = list(columns)
    return Table(as_columns([("", samples), *named]), f"the sample sheet in {name}", key="") if named else None
