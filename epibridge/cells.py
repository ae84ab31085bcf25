"""From what the user gives as ``--cells`` to cell fractions, in the same pass over a matrix as other work."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from epibridge.arrays import Bools, Floats
from epibridge.errors import InputError, check_choice, check_range, count, some, suggestion
from epibridge.io.matrix.blocks import Block
from epibridge.io.matrix.open import open_matrix
from epibridge.io.matrix.selection import Selection
from epibridge.io.options import ReadOptions
from epibridge.io.probes import canonical, is_probe
from epibridge.io.r.values import is_r_file
from epibridge.io.sheets.sheet import join_sheet
from epibridge.io.tables.read import read_table
from epibridge.io.tables.table import plain_name
from epibridge.parallel import one_blas_thread
from epibridge.quality import LARGEST_CELL_ERROR
from epibridge.record import detail, keep, note, record_input
from epibridge.registry import registry
from epibridge.stats import deconvolution
from epibridge.stats.deconvolution import CellMethod
from epibridge.stats.gaps import row_means

CellsLike: TypeAlias = "str | os.PathLike[str] | pd.DataFrame"
_METHODS = {"rpc": deconvolution.rpc, "cp": deconvolution.cp}
# With this share of its probes, a reference suits a sample's array.
_SUITABLE = 0.7
_ONE = (slice(None),)
# Row numbers, and the measures of fit that deconvolution programs write beside their fractions.
_NOT_CELLS = ("", "rmse", "error", "correlation", "p", "pval", "pvalue", "p value", "total", "sum")
_METHOD_NAMES = {"rpc": "robust partial correlations", "cp": "constrained projection"}


@dataclass(frozen=True)
class CellReference:
    """Reference profiles: ``load`` returns betas of probes × cell types, as a block and the types' names.

    The name of a ``tissue`` stands for the first of its references that suits the data's array.
    A fit with an error above ``largest_error`` is taken to be of another tissue.
    """

    name: str
    load: Callable[[], tuple[Block, list[str]]]
    description: str = ""
    citation: str = ""
    tissue: str | None = None
    largest_error: float = LARGEST_CELL_ERROR

    @staticmethod
    def read_profiles(source: CellsLike) -> tuple[Block, list[str]]:
        """Profiles from any matrix with probes in rows and cell types in columns."""
        matrix = open_matrix(source, ReadOptions(qc=False))
        block = matrix.load()
        if np.isnan(block.values).any():
            raise InputError(f"The cell reference {matrix.name} has missing values.")
        if len(matrix.samples) < 2:
            raise InputError(f"The cell reference {matrix.name} needs at least two cell types.")
        return block, matrix.samples


class Deconvolution:
    """Fractions estimated from the first of some references that suits the data's array.

    ``errors`` has the root mean square residual of each sample's fit. With ``qc``, a large one costs it its fractions.
    """

    class TooFewProbes(InputError):
        """The data lack the probes of a cell reference."""

    def __init__(self, references: Sequence[CellReference], method: CellMethod, min_coverage: float, qc: bool) -> None:
        self.errors: dict[str, float] = {}
        self._qc, self._unsuited = qc, set[str]()
        self._candidates = [(reference, *reference.load()) for reference in references]
        self._method, self._min_coverage = method, min_coverage
        self.used: dict[str, CellReference] = {}
        self.probes = frozenset(probe for _, profiles, _ in self._candidates for probe in profiles.probes)

    def fractions(self, betas: Selection, samples: Sequence[str], cohorts: Sequence[slice] = _ONE) -> pd.DataFrame:
        """Fractions of samples × cell types from a selection of `probes`; NaN for a sample with too few.

        The reference is one that suits each of the ``cohorts``, if there is one.
        """
        coverages = np.array([betas.coverage(profiles.probes) for _, profiles, _ in self._candidates])
        chosen = _suited(coverages, max(self._min_coverage, _SUITABLE), cohorts)
        (reference, profiles, types), coverage = self._candidates[chosen], coverages[chosen]
        covered = (coverage >= self._min_coverage) & (coverage * len(profiles.probes) > 2 * len(types))
        if not covered.any():
            shares = (f"{row.max():.0%} of {one[0].name}" for row, one in zip(coverages, self._candidates, strict=True))
            raise self.TooFewProbes(
                f"Too few of the cell reference's probes have values: at most {' and '.join(shares)}, "
                f"and --min-coverage is {self._min_coverage:g}."
            )
        # In a sample with one value throughout, RPC would scale rounding errors up to fractions.
        for slab in betas.slabs(len(profiles.probes)):
            values = betas.take(profiles.probes, slab)
            covered[slab] &= np.fmax.reduce(values) > np.fmin.reduce(values)
        fractions, errors = np.full((len(samples), len(types)), np.nan), np.full(len(samples), np.nan)
        if covered.any():
            fractions[covered], errors[covered] = self._estimate(reference, profiles, betas, covered)
            detail(f"median error of the cell fit with {reference.name}", np.median(errors[covered]))
        self.errors.update(zip(samples, errors.tolist(), strict=True))
        if lacking := list(compress(samples, np.isnan(fractions[:, 0]))):
            note(f"No cell fractions for {count(len(lacking), 'sample')} with too few usable values: {some(lacking)}.")
        if self._qc and (unsuited := list(compress(samples, errors > reference.largest_error))):
            fractions[errors > reference.largest_error] = np.nan
            self._unsuited.update(unsuited)
            note(
                f"No cell fractions for {count(len(unsuited), 'sample')} ({some(unsuited)}): the fit with "
                f"{reference.name} has an error above {reference.largest_error}, "
                "as for another tissue or shallow sequencing."
            )
        keep("cell methods", self._sentences())
        return pd.DataFrame(fractions, pd.Index(samples, name="sample"), types)

    def reasons(self, samples: Sequence[str]) -> list[str | None]:
        """For each sample that the reference does not suit, words that say so."""
        words = {name: f"the cell reference does not fit (error {self.errors[name]:.2f})" for name in self._unsuited}
        return list(map(words.get, samples))

    def _sentences(self) -> list[str]:
        """For the methods paragraph."""
        method = f"{_METHOD_NAMES[self._method]} (Teschendorff et al. 2017, BMC Bioinformatics 18:105)"
        cited = [f"{one.name} ({one.citation})" if one.citation else one.name for one in self.used.values()]
        sentences = [f"Cell fractions were estimated by {method} with the reference {name}." for name in cited]
        if self._unsuited:
            limit = next(iter(self.used.values())).largest_error
            sentences.append(f"They were withheld where the fit's root mean square error passed {limit}.")
        return sentences

    def _estimate(
        self, reference: CellReference, profiles: Block, betas: Selection, covered: Bools
    ) -> tuple[Floats, Floats]:
        shared = betas.summary(profiles.probes, covered).counts > 0
        probes, known = list(compress(profiles.probes, shared)), profiles.values[shared]
        intercept = [np.ones(shared.sum())] if self._method == "rpc" else []
        design = np.column_stack([*intercept, known])
        if np.linalg.matrix_rank(design) < design.shape[1]:
            raise InputError(f"The cell types of {reference.name} cannot be told apart on the probes of this matrix.")
        described = f" ({reference.description})" if reference.description else ""
        note(
            f"Cell fractions: {self._method.upper()} with the reference {reference.name}{described}, "
            f"on {shared.sum():,} of its {count(len(shared), 'probe')}."
        )
        self.used[reference.name] = reference
        slabs = (betas.take(probes, slab)[:, covered[slab]] for slab in betas.slabs(len(probes)) if covered[slab].any())
        fractions, errors = [], []
        with one_blas_thread():
            for values in slabs:
                fractions.append(_METHODS[self._method](values, known))
                errors.append(np.sqrt(row_means(np.square(values.T - fractions[-1] @ known.T))))
        return np.concatenate(fractions), np.concatenate(errors)


def _suited(coverages: Floats, needed: float, cohorts: Sequence[slice]) -> int:
    """Of shape (references, samples): the first to suit nearly as many samples as any does, else the best covered."""
    suited = np.array([(coverages[:, rows] >= needed).sum(axis=1) for rows in cohorts])
    cohorts_suited = (suited >= 0.9 * suited.max(axis=1, keepdims=True)).sum(axis=0)
    return int(np.argmax(cohorts_suited if suited.any() else coverages.max(axis=1)))


class KnownFractions:
    """Fractions that were estimated already, joined by sample id."""

    probes: frozenset[str] = frozenset()

    def __init__(self, table: CellsLike) -> None:
        self._table = table

    def fractions(self, betas: Selection, samples: Sequence[str], cohorts: Sequence[slice] = _ONE) -> pd.DataFrame:
        """The table's numeric columns for ``samples``; NaN for a sample that it lacks."""
        sheet = join_sheet(self._table, samples)
        named = [name for name in sheet.columns if plain_name(name) not in _NOT_CELLS]
        numeric = [name for name in named if sheet.is_numeric(name) and sheet.text(name).notna().any()]
        types = [name for name in numeric if not sheet.text(name).dropna().isin(samples).all()]
        table = pd.DataFrame({name: sheet.numbers(name) for name in types}, pd.Index(samples, name="sample"))
        totals = table.dropna().sum(axis=1)
        if len(types) > 1 and totals.between(50, 150).all():
            note(f"{sheet.name}: cell percentages were divided by 100.")
            table, totals = table / 100, totals / 100
        if len(types) < 2 or not totals.between(0.5, 1.5).all() or (table < -0.1).any(axis=None):
            raise InputError(
                f"{sheet.name} is neither a cell reference (probes in rows) nor cell fractions: its numeric columns "
                f"({some(types, 8)}) must be those of two or more cell types alone, and add up to about 1."
            )
        note(f"Cell fractions: {some(types, 20)} from {sheet.name}.")
        keep("cell methods", ["Cell fractions were estimated beforehand."])
        return table

    def reasons(self, samples: Sequence[str]) -> list[str | None]:
        """There is no fit to judge."""
        return [None] * len(samples)


def plan_cells(
    cells: CellsLike, method: CellMethod = "rpc", min_coverage: float = 0.7, *, qc: bool = True
) -> Deconvolution | KnownFractions:
    """What ``cells`` stands for: a tissue, a reference by name or in a file, or a table of fractions.

    Read the result's ``probes`` into a `Selection`, then pass that to its ``fractions``.
    """
    check_choice("method", method, CellMethod)
    check_range("min_coverage", min_coverage, 0, 1)
    if isinstance(cells, str):
        known = registry().items("cell_references")
        named = [item for item in known if cells.lower().removesuffix(".m") in (item.name.lower(), item.tissue)]
        if named:
            return Deconvolution(named, method, min_coverage, qc)
        if not Path(cells).suffix and not Path(cells).is_file():
            names = list(dict.fromkeys([item.tissue for item in known if item.tissue] + [item.name for item in known]))
            hint = suggestion(cells, names) or f" Known ones are {some(names, 12)}."
            raise InputError(f"There is no cell reference named {cells}.{hint}")
    if not _holds_profiles(cells):
        return KnownFractions(cells)
    name = "the data frame" if isinstance(cells, pd.DataFrame) else Path(cells).name
    return Deconvolution([CellReference(name, lambda: CellReference.read_profiles(cells))], method, min_coverage, qc)


def _holds_profiles(cells: CellsLike) -> bool:
    if isinstance(cells, pd.DataFrame) or not is_r_file(record_input(cells)):
        table = read_table(cells)
        names = [*table.columns, *(str(cell) for cell in table.cells.head(5).to_numpy().ravel())]
        return any(map(is_probe, canonical(names)))
    try:
        open_matrix(cells)
    except InputError:
        read_table(cells)
        return False
    return True
