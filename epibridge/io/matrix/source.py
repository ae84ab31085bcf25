"""What a reader provides: a matrix as it is stored, in pieces that can be read independently.

`Matrix` adds what all formats share: probe ids, repeated probes, the scale, threads and progress.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol, TypeAlias

import numpy as np

from epibridge.arrays import Floats
from epibridge.io.options import ReadOptions

if TYPE_CHECKING:
    from epibridge.io.tables.table import TableLike
    from epibridge.quality import Verdicts


_PREVIEW_ROWS, _PREVIEW_VALUES = 1000, 50_000

Extra: TypeAlias = Literal["unmethylated", "detection"]


class Rows(Protocol):
    """Consecutive probes of an opened piece. Their ids are cheap; their values are read on request."""

    @property
    def ids(self) -> list[str]:
        """The probe ids as stored."""

    def values(self, rows: Sequence[int]) -> Floats:
        """The values at these rising positions, shape (len(rows), samples), NaN where missing."""


class Piece(Protocol):
    """A few megabytes of a matrix. It pickles, and is opened by whichever worker gets it."""

    @property
    def done(self) -> float | None:
        """The share of the source that is read once this piece is, if that is known."""

    def open(self) -> Rows:
        """Read the piece."""


class InOrder(dict[str, Any]):
    """The columns of a sample sheet whose rows are a source's samples, in order. Making one imports nothing."""


class Preview(NamedTuple):
    """The first few rows and a fixed spread of others, from which the scale is settled."""

    ids: list[str]
    values: Floats


class Source(ABC):
    """A stored matrix of probes × samples. ``sheet`` is the sample sheet that it carries, if any."""

    name: str
    samples: list[str]
    sheet: TableLike | None = None
    # False where other processes cannot open the pieces, or gain nothing by it.
    shareable: bool = True
    # After the samples' values, rows hold one more column per sample for each of these.
    extras: tuple[Extra, ...] = ()
    # True where the values come from a `Matrix`, and so need no conversion.
    decoded: bool = False
    # The preview's ids, where its values are costly alone and `narrowed` reads them along with its own.
    deferred_preview: list[str] | None = None
    # Why each sample failed, or None, in a store that another program wrote again. Its betas may not show it.
    failed_before: list[str | None] | None = None

    @abstractmethod
    def pieces(self, wanted: int | None) -> Iterator[Piece]:
        """All the pieces, in order. ``wanted`` is about how many probes' values will be read; None is all."""

    def narrowed(self, probes: frozenset[str]) -> Source:
        """A source with at least the rows of ``probes``, for formats that can skip others. Ids are `canonical`."""
        return self

    def narrowed_to_repeats(self) -> Source:
        """A source with at least all the rows of every probe that has several."""
        return self

    def verdicts(self) -> Verdicts | None:
        """For a ``decoded`` source, what its own quality checks have found so far."""
        return None

    def raw_methods(self) -> list[str]:
        """For a paper: how the betas were made from raw data, once they have been read."""
        return []

    def raw_failures(self) -> int:
        """How many samples their own files or controls ruled out."""
        return 0

    def parts(self) -> list[Source]:
        """This source, or those that it joins, in the order of the samples."""
        return [self]

    def rough_rows(self) -> int | None:
        """The number of rows, judged from the first piece."""
        piece = next(self.pieces(0), None)
        return round(len(piece.open().ids) / piece.done) if piece and piece.done else None

    def preview(self) -> Preview:
        """Rows of the first piece."""
        most = preview_rows(len(self.samples))
        for piece in self.pieces(most):
            rows = piece.open()
            if rows.ids:
                taken = spread(len(rows.ids), most)
                return Preview([rows.ids[row] for row in taken], rows.values(taken))
        return Preview([], np.empty((0, len(self.samples))))


@dataclass(frozen=True)
class Reader:
    """A matrix format. ``accepts`` gets a `Path` or the user's object, and must be quick."""

    name: str
    accepts: Callable[[Any], bool]
    open: Callable[[Any, ReadOptions], Source]


def preview_rows(samples: int) -> int:
    """How many rows a preview should have."""
    return min(_PREVIEW_ROWS, max(20, _PREVIEW_VALUES // samples))


def spread(count: int, most: int) -> list[int]:
    """About ``most`` evenly spaced positions among ``count``, with the first three and the last."""
    return sorted({*range(count)[:3], *np.linspace(0, count - 1, min(count, most)).round().astype(int).tolist()})
