"""The work folder of a run: the inputs, filed by region in one pass so that a worker reads only its own, and the
results of finished regions.
"""

import hashlib
import io
import json
import shutil
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import polars as pl
from filelock import FileLock, Timeout

from epibridge import InputError, UsageError
from epibridge.plugin import Floats, progress, whole_file
from epibridge_plugins.mr.files.panel import Panel
from epibridge_plugins.mr.files.statistics import SNP_COLUMNS, Statistics
from epibridge_plugins.mr.files.values import SITE, Lookup, SnpSet, numbers, without
from epibridge_plugins.mr.methods.basics import p_value, z_threshold
from epibridge_plugins.mr.options import RunOptions
from epibridge_plugins.mr.snps.agreement import check_agreement, check_positions, sample_snps

FORMAT = 1
# The offset and length of each piece of a table in the staged file.
Segments = list[tuple[int, int]]
Region = dict[str, list[Segments]]

_PREFIX = "epibridge-mr-"
_ROWS_HELD = 2_000_000
# meQTLs are filed in cells of neighbouring CpGs, which regions join. SNPs are filed in tiles of the genome.
CELL_CPGS = 250
REGION_ROWS = 400_000
_REGION_SPAN = 2**25
_TILE = 2**22
# A p this small passes the FDR rule among any real number of tests, so it is counted and not kept.
_CERTAIN_Z = 9.0


class Store:
    """A folder inside ``parent``, named after all that decides the results, so that no other run can reuse it."""

    def __init__(self, parent: Path, identity: object) -> None:
        digest = hashlib.sha256(repr((version("epibridge"), identity)).encode()).hexdigest()
        self.folder = parent.resolve() / f"{_PREFIX}{digest[:24]}"
        self.staged = self.folder / "staged.arrows"
        self._plan = self.folder / "plan.json"

    def load_plan(self) -> dict[str, Any] | None:
        """What staging found, or None if it never finished."""
        if not self._plan.exists():
            return None
        plan: dict[str, Any] = json.loads(self._plan.read_bytes())
        if plan.pop("format") > FORMAT:
            raise InputError(f"{self.folder} was written by a newer epibridge. Upgrade, or delete that folder.")
        return plan

    def save_plan(self, plan: dict[str, Any]) -> None:
        """Mark staging as finished."""
        with whole_file(self._plan) as draft:
            draft.write_text(json.dumps({"format": FORMAT} | plan), encoding="utf-8")

    def discard(self) -> None:
        """Delete the folder."""
        shutil.rmtree(self.folder, ignore_errors=True)

    def read(self, segments: Segments) -> pl.DataFrame:
        """The staged rows in ``segments``."""
        if not self.staged.exists():
            raise InputError(f"A worker cannot see {self.folder}. Give a --work-dir that every worker shares.")
        pieces = []
        with self.staged.open("rb") as file:
            for offset, length in segments:
                file.seek(offset)
                pieces.append(pl.read_ipc(file.read(length)))
        return pl.concat(pieces, rechunk=True)

    def has(self, name: str) -> bool:
        """Whether the table ``name`` is finished."""
        return (self.folder / f"{name}.arrow").exists()

    def save(self, name: str, table: pl.DataFrame) -> None:
        """Keep a finished table."""
        with whole_file(self.folder / f"{name}.arrow") as draft:
            draft.write_bytes(_encoded(table))

    def load(self, name: str) -> pl.DataFrame:
        """A finished table."""
        try:
            return pl.read_ipc((self.folder / f"{name}.arrow").read_bytes())
        except (pl.exceptions.PolarsError, OSError):
            raise InputError(f"The work folder {self.folder} is damaged. Delete it and run again.") from None


class Filer:
    """Appends rows to the staged ``file`` by their ``key`` column, holding only a few million at a time."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._held: list[pl.DataFrame] = []
        self.segments: dict[int, Segments] = defaultdict(list)
        self.rows: dict[int, int] = defaultdict(int)
        self.empty: Segments = []

    def add(self, rows: pl.DataFrame) -> None:
        """File ``rows``."""
        self.empty = self.empty or [self._write(rows.drop("key").clear())]
        self._held.append(rows)
        if sum(map(len, self._held)) >= _ROWS_HELD:
            self.flush()

    def flush(self) -> None:
        """Write the rows that are held."""
        if self._held:
            for (key,), part in pl.concat(self._held).partition_by("key", as_dict=True, include_key=False).items():
                self.segments[key].append(self._write(part))
                self.rows[key] += len(part)
        self._held = []

    def _write(self, rows: pl.DataFrame) -> tuple[int, int]:
        return self._file.tell(), self._file.write(_encoded(rows))


@contextmanager
def work_beside(output: Path) -> Iterator[Path]:
    """The place for the work folders of ``output``, held by this run alone.

    If the run succeeds they are deleted, also those that other inputs or options left.
    """
    parent = Path(f"{output}.work")
    parent.mkdir(exist_ok=True)
    lock = FileLock(parent / "lock", blocking=False)
    try:
        # Some of a cluster's file systems have no locks.
        with suppress(NotImplementedError):
            lock.acquire()
    except Timeout:
        raise InputError(f"Another mr run is writing {output}. Wait for it to end, or choose another output.") from None
    try:
        yield parent
        for folder in parent.glob(f"{_PREFIX}*"):
            shutil.rmtree(folder)
    finally:
        lock.release()
        with suppress(OSError):
            Path(lock.lock_file).unlink(missing_ok=True)
            parent.rmdir()


def _encoded(table: pl.DataFrame) -> bytes:
    encoded = io.BytesIO()
    table.write_ipc(encoded, compression="lz4")
    return encoded.getvalue()


@dataclass(frozen=True)
class Plan:
    """``regions`` give the segments of their ``meqtl``, ``panel`` and ``outcomes``. Instruments need ``least_z``."""

    regions: list[Region]
    least_z: float
    cis_pairs: int
    dropped: list[tuple[str, str, int]]
    warnings: list[str]


class CisFilter:
    """Keeps the rows of listed CpGs that lie in cis, adding ``cpg``: the CpG's row in ``cpgs``."""

    def __init__(self, cpgs: pl.DataFrame, panel: Panel, window: int) -> None:
        self._cpgs = Lookup(cpgs.with_row_index("cpg").select("trait", "cpg", cpg_site=SITE), "trait")
        self._panel, self._window = panel, window

    def __call__(self, block: pl.DataFrame) -> tuple[pl.DataFrame, Counter[str]]:
        """The rows kept, and how many were not, by reason."""
        rows = self._panel.place(block).hstack(self._cpgs.rows(block["trait"]))
        faults = {
            "cpg_not_listed": pl.col("cpg").is_null(),
            "cpg_without_position": pl.col("cpg_site").is_null(),
            "snp_without_position": SITE.is_null(),
            "not_cis": (SITE - pl.col("cpg_site")).abs() > self._window,
        }
        dropped: Counter[str] = Counter()
        return without(rows, faults, dropped).select("cpg", *SNP_COLUMNS), dropped


def no_cis_pairs(meqtl: Statistics) -> InputError:
    """The error for a meQTL file of which nothing is left."""
    return InputError(
        f"{meqtl.name} has no SNP near any of the listed CpGs ({meqtl.losses()}). "
        "Check that the files use the same ids and genome build."
    )


def stage(
    file: BinaryIO, meqtl: Statistics, cpgs: pl.DataFrame, outcomes: list[Statistics], panel: Panel, options: RunOptions
) -> Plan:
    """Write the cis meQTLs, and the outcome and panel rows near them, to ``file``."""
    for study in (meqtl, *outcomes):
        check_positions(sample_snps(study.peek()), panel.variants, study.name, panel.name)
    cpgs = cpgs.with_columns(site=SITE, stretch=SITE // _REGION_SPAN)
    cpgs = cpgs.with_columns(cell=pl.struct("stretch", pl.int_range(pl.len()) // CELL_CPGS).rle_id())
    pairs, sample, least_z = _stage_meqtl(file, meqtl, cpgs, panel, options)
    regions = _regions(cpgs, pairs.rows, options.window)
    needed = pl.col("key").is_in(sorted({tile for _, tiles in regions for tile in tiles}))

    def tiled(rows: pl.DataFrame) -> pl.DataFrame:
        return rows.with_columns(key=SITE // _TILE).filter(needed)

    variants = Filer(file)
    for part in panel.variants.iter_slices(1_000_000):
        variants.add(tiled(part))
    variants.flush()

    sampled = SnpSet(sample)

    def sift(block: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame, int]:
        rows = panel.place(block).select(*SNP_COLUMNS, "case_information")
        return tiled(rows), sampled.filter(rows), rows.select(SITE.null_count()).item()

    filers, samples = [], []
    for outcome in outcomes:
        filers.append(Filer(file))
        shared = []
        for rows, common, unplaced in outcome.map(sift):
            filers[-1].add(rows)
            shared.append(common)
            outcome.dropped["snp_without_position"] += unplaced
        filers[-1].flush()
        samples.append((outcome, pl.concat(shared)))

    warnings = check_agreement(sample, meqtl, samples, panel, panel.variants, options.min_shared)

    def segments(filer: Filer, keys: list[int]) -> Segments:
        return [segment for key in keys for segment in filer.segments[key]] or filer.empty

    return Plan(
        regions=[
            {
                "meqtl": [segments(pairs, cells)],
                "panel": [segments(variants, tiles)],
                "outcomes": [segments(filer, tiles) for filer in filers],
            }
            for cells, tiles in regions
        ],
        least_z=least_z,
        cis_pairs=sum(pairs.rows.values()),
        dropped=[(study.name, *counted) for study in (meqtl, *outcomes) for counted in sorted(study.dropped.items())],
        warnings=warnings,
    )


def _stage_meqtl(
    file: BinaryIO, meqtl: Statistics, cpgs: pl.DataFrame, panel: Panel, options: RunOptions
) -> tuple[Filer, pl.DataFrame, float]:
    """File the cis pairs. Also returns a sample of their SNPs, and the |z| that an instrument must reach."""
    in_cis = CisFilter(cpgs, panel, options.window)
    plausible = z_threshold(options.instrument_fdr) if options.instrument_fdr else np.inf

    def sift(block: pl.DataFrame) -> tuple[pl.DataFrame, Counter[str], pl.DataFrame, Floats]:
        rows, dropped = in_cis(block)
        z = np.abs(numbers(rows, "beta") / numbers(rows, "se"))
        # A CpG's position is that of its C.
        at_cpg = (rows["pos"] - cpgs["pos"].gather(rows["cpg"])).is_between(0, 1)
        filed = rows.with_columns(key=cpgs["cell"].gather(rows["cpg"]), at_cpg=at_cpg)
        return filed, dropped, sample_snps(rows), z[z > plausible]

    samples: list[pl.DataFrame] = []
    pairs, doubtful, certain, total = Filer(file), [], 0, 0
    with progress(f"Reading {meqtl.name}", None) as update:
        for rows, dropped, sample, z in meqtl.map(sift):
            pairs.add(rows)
            meqtl.dropped += dropped
            samples = [sample_snps(pl.concat([*samples, sample]))]
            doubtful.append(z[z < _CERTAIN_Z])
            certain, total = certain + len(z) - len(doubtful[-1]), total + len(rows)
            update(total)
    pairs.flush()
    if not total:
        raise no_cis_pairs(meqtl)
    if options.instrument_p:
        return pairs, samples[0], float(np.nextafter(z_threshold(options.instrument_p), np.inf))
    if options.tests and options.tests < total:
        raise UsageError(f"--tests is {options.tests:,}, but {meqtl.name} alone has {total:,} cis pairs.")
    assert options.instrument_fdr
    step = options.instrument_fdr / (options.tests or total)
    return pairs, samples[0], _fdr_z(np.concatenate(doubtful), certain, step)


def _fdr_z(doubtful: Floats, certain: int, step: float) -> float:
    """The least |z| that passes Benjamini and Hochberg's rule. Sorting in place spares gigabytes."""
    doubtful.sort()
    for start in range(0, len(doubtful), 1_000_000):
        z = doubtful[start : start + 1_000_000]
        passing = z[p_value(z) < step * (certain + len(doubtful) - start - np.arange(len(z)))]
        if len(passing):
            return float(passing[0])
    return _CERTAIN_Z


def _regions(cpgs: pl.DataFrame, rows: dict[int, int], window: int) -> list[tuple[list[int], list[int]]]:
    """The cells of each region, and the tiles that its windows touch."""
    site = pl.col("site")
    cells = cpgs.group_by("cell").agg(pl.col("stretch").first(), low=site.min(), high=site.max()).sort("cell")
    regions: list[tuple[list[int], set[int]]] = []
    last_stretch, size = None, 0
    for cell, stretch, low, high in cells.filter(pl.col("cell").is_in(list(rows))).iter_rows():
        if stretch != last_stretch or size + rows[cell] > REGION_ROWS:
            regions.append(([], set()))
            last_stretch, size = stretch, 0
        size += rows[cell]
        regions[-1][0].append(cell)
        regions[-1][1].update(range((low - window) // _TILE, (high + window) // _TILE + 1))
    return [(members, sorted(tiles)) for members, tiles in regions]
