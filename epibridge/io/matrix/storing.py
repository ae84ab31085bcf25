"""A cohort written to a store, by itself or after the samples that are there."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from epibridge.arrays import Floats
from epibridge.errors import InputError, UsageError, count, some
from epibridge.io.matrix.blocks import Block, Matrix
from epibridge.io.matrix.formats.raw import raw_failures, raw_methods
from epibridge.io.matrix.formats.store import Column, Contents, StoreSource, is_store, write_contents, write_values
from epibridge.io.matrix.selection import Selection, parts
from epibridge.io.options import ReadOptions
from epibridge.io.sheets.ages import AS_GIVEN
from epibridge.io.sheets.roles import role_column
from epibridge.io.sheets.sheet import Sheet
from epibridge.io.tables.table import as_columns, as_text
from epibridge.io.write.atomic import whole_file
from epibridge.quality import Verdicts
from epibridge.record import Stamps, note, recording


def store_cohort(
    output: Path, matrix: Matrix, sheet: Sheet | None, *, add: bool, single: bool, checked: bool
) -> tuple[int, int]:
    """Write the store ``output``, whole or not at all. Returns how many probes and samples it has."""
    # The run's own stamps are of inputs, which it may not replace.
    stamps = Stamps()
    if add and output.exists():
        stamps.add(str(output))
    with whole_file(output) as draft, stamps.unchanged():
        earlier = _earlier_store(output, matrix, single) if add else None
        return _write(draft, matrix, sheet, earlier, single=single, checked=checked)


def _earlier_store(path: Path, matrix: Matrix, single: bool) -> StoreSource:
    """The store at ``path``, if it can take the samples of ``matrix``."""
    if not path.is_file():
        raise InputError(f"There is no {path} to add to. Leave out --add to begin a store.")
    if not is_store(path):
        raise InputError(f"{path} is not a store as epibridge wrote it. Convert it and the new samples to a new store.")
    store = StoreSource(path, keep_failed=True)
    if repeated := sorted(set(store.samples).intersection(matrix.samples)):
        raise InputError(f"{path} already has {count(len(repeated), 'sample')} of {matrix.name}: {some(repeated)}.")
    if single and store.dtype != np.float32:
        raise UsageError(f"{path} has exact values, which --single would round. Leave it out.")
    return store


def _write(
    path: Path, matrix: Matrix, sheet: Sheet | None, earlier: StoreSource | None, *, single: bool, checked: bool
) -> tuple[int, int]:
    samples = [*(earlier.samples if earlier else ()), *matrix.samples]
    write = partial(
        write_values, path, len(samples), earlier.dtype if earlier else np.float32 if single else np.float64
    )
    if earlier:
        new = matrix.gather(partial(Selection, len(matrix.samples)))
        old = Matrix(earlier, ReadOptions(qc=False))
        probes = old.gather(lambda blocks: write(_side_by_side(blocks, len(earlier.samples), new)))
    else:
        probes = matrix.gather(lambda blocks: write((block.probes, block.values) for block in blocks))
    with recording() as record:
        # Folder names can identify people or projects, and a store is made to be shared.
        inputs = [{**entry, "path": Path(entry["path"]).name} for entry in record["inputs"]]
        conversion = {
            "started": record["started"],
            "samples": len(matrix.samples),
            "checked": checked,
            "inputs": inputs,
        }
        conversion["notes"] = list(record["notes"])
    if methods := raw_methods([matrix]):
        conversion |= {"methods": methods, "ruled_out": raw_failures([matrix])}
    contents = Contents(samples, _columns(sheet), matrix.verdicts, [conversion])
    if earlier:
        before = earlier.contents
        sheets = _stacked([before.sheet, contents.sheet], [len(before.samples), len(matrix.samples)])
        verdicts = Verdicts.joined([before.verdicts, matrix.verdicts])
        contents = Contents(samples, sheets, verdicts, [*before.conversions, conversion])
    write_contents(path, contents)
    # Otherwise a power cut after the renaming could leave neither store.
    with path.open("r+b") as file:
        os.fsync(file)
    return probes, len(samples)


def _side_by_side(blocks: Iterator[Block], samples: int, new: Selection) -> Iterator[tuple[list[str], Floats]]:
    """The earlier probes with the new samples beside them, and then the probes that only the new samples have."""
    unseen, lacking = dict.fromkeys(new), 0
    for block in blocks:
        # The new samples may be far more than those that the blocks were cut for.
        for band, values in new.bands(block.probes):
            yield block.probes[band], np.hstack([block.values[band], values])
        lacking += sum(unseen.pop(probe, True) is not None for probe in block.probes)
    probes = list(unseen)
    for band in parts(len(probes), samples + new.samples):
        yield probes[band], np.hstack([np.full((len(probes[band]), samples), np.nan), new.take(probes[band])])
    if lacking or probes:
        note(f"The new samples lack {lacking:,} of the store's probes, and the others {len(probes):,} of theirs.")


def _columns(sheet: Sheet | None) -> dict[str, Column]:
    """The sheet, such that it gives the same ages and sexes with no options."""
    if sheet is None:
        return {}
    settled, rivals = sheet.settled()
    columns = {name + AS_GIVEN * (name in rivals): _column(sheet, name) for name in sheet.columns if name}
    return {**columns, **settled}


def _column(sheet: Sheet, name: str) -> Column:
    """Numbers as numbers, unless that would respell an id such as 007, 1E5 or the subject 1.10."""
    cells = sheet.series(name)
    if not sheet.is_numeric(name) or cells.str.contains(r"^[+0]\d|\d{16}$|\d[eE]\d").any():
        return sheet.typed(name)
    numbers = sheet.numbers(name)
    known = ~np.isnan(numbers)
    merges = cells.filter(known).n_unique() > len(np.unique(numbers[known]))
    labels = any(role_column(sheet, role) == name for role in ("subject", "family", "batch"))
    return sheet.typed(name) if cells.str.contains(r"[.,]\d+0$").any() and (merges or labels) else numbers


def _stacked(sheets: Sequence[Mapping[str, Column]], lengths: Sequence[int]) -> dict[str, Column]:
    """Columns whose names differ only in letter case are one, as they are to every reader of sheets."""
    spellings = {name.lower(): name for sheet in reversed(sheets) for name in sheet}
    named = [{name if name in sheets[0] else spellings[name.lower()]: v for name, v in own.items()} for own in sheets]
    stacked: dict[str, Column] = {}
    for name in dict.fromkeys(name for sheet in named for name in sheet):
        pieces = [sheet.get(name, np.full(length, np.nan)) for sheet, length in zip(named, lengths, strict=True)]
        if all(isinstance(piece, np.ndarray) for piece in pieces):
            stacked[name] = np.concatenate(pieces)
        else:
            stacked[name] = [
                cell for column in as_columns((name, piece) for piece in pieces) for cell in as_text(column)
            ]
    return stacked
