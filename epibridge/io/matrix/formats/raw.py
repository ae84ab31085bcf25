"""Which inputs are raw data, IDATs or sequencing, and what a run's raw data tell besides their betas."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Any

from epibridge.errors import InputError
from epibridge.io.matrix.blocks import Matrix
from epibridge.io.matrix.formats.by_sample import SampleSource, files_under, one_file_each
from epibridge.io.matrix.formats.sequencing.forms import read_form
from epibridge.io.matrix.selection import Selection
from epibridge.io.matrix.source import Source
from epibridge.io.options import ReadOptions
from epibridge.record import note

_IDAT = re.compile(r"\.idat(?:\.gz)?$", re.IGNORECASE)
_COMPRESSED = r"(?:\.(?:gz|bgz|bz2|xz))?$"
_COUNTS = r"\.(?:bismark\.(?:zero\.)?cov|cov|bed|bedmethyl|bedgraph|(?:CpG|CX)_report\.txt|cytosineReport)"
_COUNTS_NAME = re.compile(_COUNTS + _COMPRESSED, re.IGNORECASE)
_ENDING = re.compile(rf"(?:{_COUNTS}|\.txt|\.tsv)?{_COMPRESSED}", re.IGNORECASE)
# MethylDackel's files of other contexts lie beside that of the CpGs.
_OTHER_CONTEXT = re.compile(r"_CH[GH]\.bedGraph")


def raw_source(inputs: Sequence[Any], options: ReadOptions, keep_failed: bool) -> SampleSource | None:
    """One source, if the inputs are all IDATs or all sequencing, as files or folders."""
    if not all(isinstance(item, str | os.PathLike) and os.path.exists(item) for item in inputs):  # noqa: PTH110
        return None
    paths = list(map(Path, inputs))
    if idats := _each(map(_idats, paths)):
        from epibridge.io.matrix.formats.idat.source import IdatSource

        return IdatSource(paths, idats, options, keep_failed)
    if files := _each(map(_count_files, paths)):
        from epibridge.io.matrix.formats.sequencing.source import SequencingSource

        named = one_file_each((_ENDING.sub("", path.name), path) for path in files)
        return SequencingSource(paths, named, options, keep_failed)
    return None


def are_samples(inputs: Sequence[Any]) -> bool:
    """Whether these are all raw files of single samples, as from a shell's ``*``, and so one cohort."""
    if not all(isinstance(item, str | os.PathLike) and os.path.isfile(item) for item in inputs):  # noqa: PTH113
        return False
    return any(_each(find(Path(item)) for item in inputs) for find in (_idats, _count_files))


def _each(found: Iterable[list[Path]]) -> list[Path]:
    files = []
    for some in found:
        if not some:
            return []
        files += some
    return files


def _idats(path: Path) -> list[Path]:
    files = files_under(path) if path.is_dir() else [path]
    # A download from the GDC may have IDATs beside its betas.
    return [] if any("level3betas" in file.name for file in files) else [f for f in files if _IDAT.search(f.name)]


def _count_files(path: Path) -> list[Path]:
    """A file that is damaged still counts if it is named as the others are, so that its sample is reported."""
    if not path.is_dir():
        return [path] if path.is_file() and (_has_counts(path) or ".cov" in path.suffixes[-2:]) else []
    files = [file for file in files_under(path) if not _OTHER_CONTEXT.search(file.name)]
    readable = [file for file in files if _ending(file) and file.is_file() and _has_counts(file)]
    endings = {_ending(file) for file in readable}
    # Bismark writes a coverage file and a report of the same reads.
    if len(endings) > 1 and (coverage := endings & {".bismark.cov", ".cov"}) and any("report" in e for e in endings):
        note(f"{path}: the coverage files were read, and the cytosine reports beside them were not.")
        endings, readable = coverage, [file for file in readable if _ending(file) in coverage]
    return sorted({*readable, *(file for file in files if _COUNTS_NAME.search(file.name) and _ending(file) in endings)})


def _ending(path: Path) -> str:
    return re.sub(_COMPRESSED, "", _ENDING.findall(path.name)[0].lower())


def _has_counts(path: Path) -> bool:
    try:
        return bool(read_form(path))
    except InputError:
        return False


def _sources(matrices: Iterable[Matrix]) -> list[Source]:
    return [source for matrix in matrices for source in matrix.sources()]


def include_genotypes(matrices: Iterable[Matrix]) -> None:
    """Have any IDATs among these give their SNP probes too. Call it before they are read."""
    for source in _sources(matrices):
        if isinstance(source, SampleSource):
            source.with_genotypes = True


def raw_methods(matrices: Iterable[Matrix]) -> list[str]:
    """How the betas of any raw data among these were made, once they have been read."""
    return list(dict.fromkeys(text for matrix in matrices for text in matrix.raw_methods()))


def raw_failures(matrices: Iterable[Matrix]) -> int:
    """How many samples their own files or controls ruled out. `raw_methods` tells of them."""
    return sum(source.raw_failures() for source in _sources(matrices))


def read_depths(matrices: Iterable[Matrix], probes: Collection[str]) -> Selection | None:
    """The reads behind the betas that were last read, or None if no sample was sequenced."""
    sources = _sources(matrices)
    stored = [source.depths if isinstance(source, SampleSource) else None for source in sources]
    if not any(stored):
        return None
    return Selection.side_by_side(
        Selection.read(Matrix(depths, ReadOptions()), probes) if depths else Selection(len(source.samples))
        for source, depths in zip(sources, stored, strict=True)
    )


def raw_measures(matrices: Iterable[Matrix]) -> dict[str, list[Any]]:
    """Columns of each sample's intensities, controls or depth, None where it has none. Empty without raw data."""
    rows = [
        row
        for source in _sources(matrices)
        for row in (source.measures if isinstance(source, SampleSource) else [{}] * len(source.samples))
    ]
    return {name: [row.get(name) for row in rows] for name in dict.fromkeys(name for row in rows for name in row)}
