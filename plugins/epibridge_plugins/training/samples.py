"""The samples of a run: their sheet, which of them have values, and which belong together."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from epibridge import InputError, ReadOptions, UsageError, open_matrix
from epibridge.plugin import (
    ArraySource,
    Block,
    Bools,
    Floats,
    Ints,
    Matrix,
    MatrixLike,
    Preset,
    check_choice,
    count,
    detail,
    note,
    some,
)
from epibridge.stats.duplicates import duplicate_pairs
from epibridge.stats.folds import linked_groups

if TYPE_CHECKING:
    from epibridge.plugin import Sheet, TableLike

_HEAD_PROBES, _HEAD_VALUES, _DIGEST_PROBES = (1000, 5000), 10_000_000, 1000
_LARGEST_FAMILY = 20


@dataclass(frozen=True)
class Samples:
    """The ``columns`` of the samples that can be used, their ``groups`` of relatives, and a digest of each.

    A digest tells an array under any name, and nothing of the person. ``empty`` marks the matrix's samples that have
    no value.
    """

    columns: Ints
    groups: Ints
    digests: NDArray[np.str_]
    empty: Bools


def usable_samples(
    matrix: Matrix, sheet: Sheet, target: Floats, name: str, group: str | None, preset: Preset, fewest: int = 2
) -> Samples:
    """The samples with values and a ``target``, in groups by the column ``group`` and, by default, by relation."""
    check_choice("preset", preset, Preset)
    check_varies(target, name, matrix.samples, fewest)
    head, measured = matrix.gather(partial(_head, matrix))
    columns, names = np.flatnonzero(measured & ~np.isnan(target)), np.array(matrix.samples)
    if not measured.all():
        note(f"Left out {count(int((~measured).sum()), 'sample')} with no values: {some(names[~measured])}.")
        check_varies(target[columns], name, list(names[columns]), fewest)
    head = head if len(columns) == len(names) else head.take(columns, axis=1)
    groups = column_codes(sheet, group, columns) if group else np.arange(len(columns))
    reasons = [group] if group else []
    if preset != "paper":
        labels = {column: codes for column, codes in _relations(sheet, columns) if column != sheet.find(group or "")}
        if len(pairs := duplicate_pairs(head, betas=matrix.has_probe_ids)):
            named = [" and ".join(pair) for pair in names[columns][pairs]]
            note(f"{count(len(pairs), 'pair')} of arrays look like the same DNA: {some(named, 3)}.")
        linked = linked_groups(len(columns), [groups, *labels.values()], pairs)
        if linked.max() + 1 < len(np.unique(groups)):
            groups, reasons = linked, [*reasons, *labels, *["duplicated arrays"] * bool(len(pairs))]
            note(f"The {len(columns):,} samples form {count(int(linked.max()) + 1, 'group')} by {', '.join(reasons)}.")
    groups = np.unique(groups, return_inverse=True)[1]
    detail("groups", {"samples": len(columns), "groups": groups.max() + 1, "by": reasons})
    profiles = (np.nan_to_num(column, nan=-1).tobytes() for column in head[:_DIGEST_PROBES].T)
    digests = np.array([hashlib.sha256(profile).hexdigest()[:12] for profile in profiles])
    return Samples(columns, groups, digests, ~measured)


def column_codes(sheet: Sheet, column: str, columns: Ints) -> Ints:
    """A number for each category of a column, which must be filled for these samples."""
    from epibridge.stats.variables import categories

    codes: Ints = categories(sheet.text(column)).cat.codes.to_numpy(np.int64)[columns]
    check_known(codes < 0, column, np.array(sheet.samples)[columns])
    return codes


def check_known(missing: Bools, column: str, names: NDArray[np.str_]) -> None:
    """Refuse a column that is ``missing`` for any of the samples ``names``."""
    if missing.any():
        raise InputError(f"Column {column} is empty for {count(int(missing.sum()), 'sample')}: {some(names[missing])}.")


def label_codes(sheet: Sheet, column: str, columns: Ints) -> Ints:
    """A number for each label of a column in any letter case, and -1 for an empty cell."""
    labels, codes = np.unique([(word or "").casefold() for word in sheet.words(column)], return_inverse=True)
    return codes[columns] - int(labels[0] == "")


def _relations(sheet: Sheet, columns: Ints) -> Iterator[tuple[str, Ints]]:
    """The subject and family columns, where they repeat."""
    for role in "subject", "family":
        if column := sheet.role(role):
            codes = label_codes(sheet, column, columns)
            codes[[name is None for name in sheet.ids(column, columns)]] = -1
            if role == "family":
                # So common a value, such as 0 or singleton, is no family's name.
                codes[np.bincount(codes + 1)[codes + 1] > max(_LARGEST_FAMILY, len(codes) / 4)] = -1
            if np.bincount(codes[codes >= 0]).max(initial=0) > 1:
                yield column, codes


def _head(matrix: Matrix, blocks: Iterator[Block]) -> tuple[NDArray[Any], Bools]:
    """The first probes' values, and which samples have any. It reads on only while that is in doubt."""
    head, filled, measured = np.empty((0, 0), np.float32), 0, np.zeros(1, bool)
    for block in blocks:
        if not head.size:
            samples = block.values.shape[1]
            head = np.empty((np.clip(_HEAD_VALUES // samples, *_HEAD_PROBES), samples), np.float32)
        rows = block.values[: len(head) - filled]
        head[filled : filled + len(rows)] = rows
        filled, measured = filled + len(rows), measured | ~np.isnan(block.values).all(axis=0)
        if filled == len(head) and (failed := matrix.blanked()) is not None and (measured | failed).all():
            break
    return head[:filled], measured


def open_with_sheet(betas: MatrixLike, samples: TableLike | None, reading: ReadOptions | None) -> tuple[Matrix, Sheet]:
    """A matrix of any features, with the sheet ``samples`` or the one that it carries."""
    matrix = open_matrix(betas, reading, any_features=True)
    try:
        sheet = matrix.join_sheet(samples)
    except InputError:
        if matrix.has_probe_ids or samples is None or not (turned := _turned(betas, matrix, samples, reading)):
            raise
        matrix, sheet = turned, turned.join_sheet(samples)
    if sheet is None:
        raise UsageError("Give a sample sheet with --samples.")
    return matrix, sheet


def _turned(betas: MatrixLike, matrix: Matrix, samples: TableLike, reading: ReadOptions | None) -> Matrix | None:
    """The transpose, if the sheet names the matrix's rows. Without probe ids nothing else shows the orientation."""
    from epibridge import read_table

    sheet, rows = read_table(samples, "the sample sheet", reading), set(matrix.preview_ids)
    if not any(len(rows.intersection(sheet.typed(column))) > len(rows) / 2 for column in sheet.columns):
        return None
    table = read_table(betas, matrix.name)
    ids = max(map(table.typed, table.columns), key=lambda cells: len(rows.intersection(cells)))
    # A column that the sheet has too may be the target itself.
    shared = [column for column in matrix.samples if sheet.find(column)]
    features = {column: table.numbers(column) for column in matrix.samples if column not in shared}
    note(
        f"The sheet names the rows of {matrix.name}, so those are the samples instead, and its columns the features."
        + (f" Left out, as the sheet has them too: {some(shared)}." if shared else "")
    )
    source = ArraySource(matrix.name, list(features), ids, np.array(list(features.values())))
    return Matrix(source, reading or ReadOptions(), any_features=True)


def require_ages(sheet: Sheet) -> Floats:
    """Ages in years, shape (samples,), NaN where unknown."""
    ages = sheet.ages()
    if ages is None:
        raise InputError(f"{sheet.name} has no ages. Name their column with --age-column.")
    return ages


def check_varies(values: Floats, name: str, samples: Sequence[str], fewest: int = 2) -> None:
    """Refuse a column that cannot be regressed on, and note the samples that lack it."""
    known = values[~np.isnan(values)]
    if np.isinf(known).any():
        raise InputError(f"Column {name} has an infinite value.")
    if len(known) < fewest:
        raise InputError(f"Too few samples: {name} is known for {len(known)}, and at least {fewest} are needed.")
    if not np.ptp(known):
        raise InputError(f"Column {name} is constant: it is {known[0]:g} for every sample.")
    if lacking := list(compress(samples, np.isnan(values))):
        note(f"Left out {count(len(lacking), 'sample')} with no {name}: {some(lacking)}.")
