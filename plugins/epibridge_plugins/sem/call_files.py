"""The table of single calls, which for a large cohort can outgrow memory."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from epibridge.io.atomic import whole_file
from epibridge.io.results import Columns, table_writer, to_polars
from epibridge_plugins.sem.calling import DIRECTIONS, Calls
from epibridge_plugins.sem.clustering import CLASSES

CallRows: TypeAlias = dict[str, NDArray[Any]]
_SEPARATORS = {".csv": ",", ".tsv": "\t"}


def call_rows(calls: Calls, probes: Sequence[str], samples: NDArray[np.object_], classes: bool) -> CallRows:
    """The rows that users see. ``probes`` has an entry per call."""
    rows = {
        "sample": samples[calls.sample],
        "probe": np.array(probes, dtype=object),
        "direction": np.array(DIRECTIONS, dtype=object)[calls.hyper.astype(int)],
        "beta": calls.beta,
        "deltaIQR": calls.delta_iqr,
    }
    return rows | {"class": np.array([*CLASSES, None])[calls.kind]} if classes else rows


def joined(parts: Sequence[CallRows]) -> Columns:
    """One table from the rows of several blocks."""
    return Columns({name: np.concatenate([part[name] for part in parts]) for name in parts[0]})


@contextmanager
def call_writer(path: str | os.PathLike[str]) -> Iterator[Callable[[CallRows], None]]:
    """A function that adds rows to ``path``. Text is written as it comes; other formats at the end."""
    from xopen import xopen

    separator = _SEPARATORS.get(Path(Path(path).name.lower().removesuffix(".gz")).suffix)
    with whole_file(path) as draft:
        if separator is None:
            parts: list[CallRows] = []
            yield parts.append
            table_writer(Path(path))(joined(parts), draft)
            return
        with xopen(draft, "wt", encoding="utf-8", newline="", threads=0) as file:
            started = False

            def write(rows: CallRows) -> None:
                nonlocal started
                file.write(to_polars(Columns(rows)).write_csv(separator=separator, include_header=not started))
                started = True

            yield write
