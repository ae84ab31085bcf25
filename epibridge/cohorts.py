"""The cohorts of a run: their matrices, their sample sheets, and one pass over each."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from epibridge.arrays import Floats, Ints
from epibridge.clocks.tissues import tissue_groups, tissues_in
from epibridge.errors import InputError, UsageError, count, some
from epibridge.io.matrix.blocks import MOST_THREADS, Matrix, MatrixLike
from epibridge.io.matrix.formats.raw import are_samples, include_genotypes, raw_failures, raw_measures, raw_methods
from epibridge.io.matrix.open import open_matrix
from epibridge.io.options import ReadOptions
from epibridge.parallel import on_cluster, parallel_map, thread_count
from epibridge.quality import Verdicts, refuse_if_all_failed
from epibridge.record import collecting_notes, keep, note

if TYPE_CHECKING:
    from epibridge.io.sheets.roles import Role
    from epibridge.io.sheets.sheet import Sheet
    from epibridge.io.tables.table import TableLike

Result = TypeVar("Result")


class Cohorts:
    """One or several matrices, each a cohort, with their samples end to end. ``rows`` has each one's slice.

    ``samples`` has the ids and ``matrices`` each `Matrix`. ``sheets`` is one for all, one each, or None for those
    that the matrices carry. ``pool`` joins the matrices into one cohort. With ``genotypes``, IDATs give their SNP
    probes too. The other options are those of `open_matrix`.
    """

    def __init__(
        self,
        betas: MatrixLike | Sequence[MatrixLike],
        sheets: TableLike | Sequence[TableLike] | None,
        reading: ReadOptions | None,
        *,
        pool: bool = False,
        any_features: bool = False,
        expected: Collection[str] | None = None,
        keep_failed: bool = False,
        genotypes: bool = False,
    ) -> None:
        self._inputs = _listed(betas)
        if not self._inputs:
            raise UsageError("Give at least one matrix of betas.")
        if len(self._inputs) > 1 and (pool or are_samples(self._inputs)):
            self._inputs = [self._inputs]
        self.matrices = [
            open_matrix(matrix, reading, any_features=any_features, expected=expected, keep_failed=keep_failed)
            for matrix in self._inputs
        ]
        if genotypes:
            include_genotypes(self.matrices)
        for matrix in self.matrices:
            matrix.alone = len(self.matrices) == 1
        self.samples = [sample for matrix in self.matrices for sample in matrix.samples]
        if repeated := [sample for sample, times in Counter(self.samples).items() if times > 1]:
            raise InputError(f"{count(len(repeated), 'sample id')} in more than one matrix: {some(repeated)}.")
        ends = np.cumsum([len(matrix.samples) for matrix in self.matrices]).tolist()
        self.rows = [slice(start, end) for start, end in zip([0, *ends], ends, strict=False)]
        self._sheets = self._join(_listed(sheets), reading)

    def _join(self, sheets: list[Any], reading: ReadOptions | None) -> list[tuple[slice, Sheet]]:
        if len(sheets) == 1 < len(self.matrices):
            from epibridge.io.sheets.sheet import join_sheet

            return [(slice(None), join_sheet(sheets[0], self.samples, reading))]
        if len(sheets) not in (0, len(self.matrices)):
            raise UsageError("Give one sample sheet for all the samples, or one for each cohort in the same order.")
        given = sheets or [None] * len(self.matrices)
        joined = [matrix.join_sheet(sheet) for matrix, sheet in zip(self.matrices, given, strict=True)]
        return [(rows, sheet) for rows, sheet in zip(self.rows, joined, strict=True) if sheet is not None]

    def labels(self) -> list[str]:
        """Each sample's cohort: its file's name up to the first dot, numbered where those names repeat."""
        names = [matrix.name.partition(".")[0] for matrix in self.matrices]
        if len(set(names)) < len(names):
            names = [f"{name} {number}" for number, name in enumerate(names, start=1)]
        return [name for name, matrix in zip(names, self.matrices, strict=True) for _ in matrix.samples]

    def numbers(self, read: Callable[[Sheet], Floats | None]) -> Floats | None:
        """What ``read`` takes from each sheet, shape (samples,); None if no sample has a value."""
        values = np.full(len(self.samples), np.nan)
        for rows, sheet in self._sheets:
            values[rows] = read(sheet)
        return None if np.isnan(values).all() else values

    def females(self) -> tuple[Floats | None, str | None]:
        """A pair: the sexes, as `Sheet.females` gives them, and why they cannot be read, if they cannot."""
        try:
            return self.numbers(lambda sheet: sheet.females()), None
        except InputError as reason:
            note(f"Sex was not used. {reason}")
            return None, str(reason)

    def find(self, *columns: str) -> str | None:
        """The first of ``columns`` that some sheet has."""
        return next((name for name in columns if any(sheet.find(name) for _, sheet in self._sheets)), None)

    def role(self, role: Role, column: str | None = None) -> tuple[str | None, list[str | None] | None]:
        """The ``column``, or else the one that plays ``role`` in each sheet, and each sample's value."""
        # A run with no sheet need not import polars.
        if not (self._sheets or column):
            return None, None
        from epibridge.io.sheets.roles import real_ids, role_column

        known = real_ids if role == "subject" else list
        if column:
            return column, known(self.text(column))
        values: list[str | None] = [None] * len(self.samples)
        found = None
        for rows, sheet in self._sheets:
            if column := role_column(sheet, role):
                found, values[rows] = found or column, known(sheet.words(column))
        return found, values if found else None

    @property
    def verdicts(self) -> Verdicts:
        """What the quality checks found, once the matrices have been read."""
        return Verdicts.joined(matrix.verdicts for matrix in self.matrices)

    def tissue_groups(self) -> Ints:
        """A number for each sample's tissue in the sheets, however it is spelled."""
        return tissue_groups(self.role("tissue")[1] or [None] * len(self.samples))

    def of_tissue(self, tissue: str) -> list[bool]:
        """Whether the sheets give each sample this tissue, as ``PBMC`` does ``blood``."""
        return [tissue in tissues_in(text) for text in self.role("tissue")[1] or [None] * len(self.samples)]

    def raw_measures(self) -> dict[str, list[Any]]:
        """Columns of each sample's intensities, controls or depth, once raw data have been read."""
        return raw_measures(self.matrices)

    def raw_failures(self) -> int:
        """How many samples their own files or controls ruled out."""
        return raw_failures(self.matrices)

    def text(self, column: str, *, in_all: bool = True) -> list[str | None]:
        """Each sample's value in a column of the sheets, None where it has none.

        Without ``in_all``, it is enough that one sheet has the column.
        """
        if not self._sheets:
            raise UsageError(f"There is no sample sheet in which to find {column}. Give one with --samples.")
        values: list[str | None] = [None] * len(self.samples)
        for rows, sheet in self._sheets:
            if in_all or sheet.find(column) or not self.find(column):
                values[rows] = sheet.words(column)
        return values

    def read(self, work: Callable[[Matrix], Result]) -> Iterator[Result]:
        """``work`` on each matrix. Many files go to the workers whole; a few are shared out in pieces.

        Take every result, since the last checks follow them. ``work`` may call `note`, but not `detail` or `keep`.
        """
        read = partial(_read, work)
        files = all(isinstance(item, str | os.PathLike) and Path(item).is_file() for item in self._inputs)
        local = not (on_cluster() and all(matrix.shareable for matrix in self.matrices))
        by_file = files and len(self.matrices) >= (2 * min(thread_count(), MOST_THREADS) if local else 2)
        passes = (
            parallel_map(read, self.matrices, local=local, most=MOST_THREADS) if by_file else map(read, self.matrices)
        )
        for matrix, (result, verdicts, notes) in zip(self.matrices, passes, strict=True):
            matrix.verdicts = verdicts
            for message in notes:
                note(message)
            yield result
        refuse_if_all_failed("the run", self.verdicts)
        keep("raw measures", {"sample": self.samples} | self.raw_measures())
        keep("raw methods", raw_methods(self.matrices))


def _read(work: Callable[[Matrix], Result], matrix: Matrix) -> tuple[Result, Verdicts, list[str]]:
    with collecting_notes() as notes:
        return work(matrix), matrix.verdicts, notes


def _listed(items: Any) -> list[Any]:
    return [] if items is None else list(items) if isinstance(items, list | tuple) else [items]
