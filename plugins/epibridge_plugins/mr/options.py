"""What users say about their files, and the settings of the analyses.

Each setting is also a command-line option, and ``settled`` fills those that are None.
"""

from __future__ import annotations

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Literal, Self, TypeAlias, cast

from epibridge import UsageError
from epibridge.plugin import Preset, by_preset, check_range, checked, option

if TYPE_CHECKING:
    from epibridge.plugin import TableLike

TraitType = Literal["quant", "binary"]
SIGNIFICANCE = 0.05
GENOME_WIDE = 5e-8
COLOCALISED = 0.7
ScoreFrom = Literal["PP.H4", "conditional_H4", "unconditioned_H4"]


@checked
@dataclass(frozen=True, eq=False)
class Study:
    """Summary statistics in a file or data frame. Wherever a `Study` is taken, a bare path or frame will do.

    ``columns`` maps roles to column names, as in ``{"beta": "Effect"}``. ``n`` is the sample size of rows that
    have none. ``type`` and ``sd`` (of a quantitative trait) set the prior of colocalisation. ``trait`` picks one
    CpG, gene or VCF column. ``snps`` is GoDMC's ``snps.csv.gz`` or eQTLGen's allele frequency file. ``name``
    names an outcome or a GWAS in results.
    """

    source: TableLike
    columns: Mapping[str, str] = field(default_factory=dict)
    n: float | None = None
    type: TraitType | None = None
    sd: float | None = None
    trait: str | None = None
    snps: str | os.PathLike[str] | None = None
    name: str | None = None


StudyLike: TypeAlias = "Study | TableLike"


def as_study(study: StudyLike) -> Study:
    """``study`` as a `Study`."""
    return study if isinstance(study, Study) else Study(study)


def as_studies(studies: StudyLike | Sequence[StudyLike]) -> list[Study]:
    """One study or several, as a list."""
    return list(map(as_study, cast("Sequence[StudyLike]", studies if isinstance(studies, list | tuple) else [studies])))


def _check(options: object, names: str, low: float, high: float = math.inf, *, above: bool = False) -> None:
    for name in names.split():
        check_range(name, getattr(options, name), low, high, above=above)


@dataclass(frozen=True)
class LocusOptions:
    """Which SNPs count as cis, and how their LD is used."""

    window: int = option(2_000_000, "Use SNPs within this many base pairs of the CpG.")
    clump_r2: float | None = option(
        None, "Drop a SNP whose r² with a stronger one reaches this. Default: 0.1; paper: 0.3."
    )
    ld_missing: Literal["mean", "pairwise"] = option(
        "mean", "Missing genotypes in LD: the SNP's mean, or leave the person out of that pair as PLINK does."
    )
    min_shared: float = option(0.05, "Stop if the outcome or the panel has less than this share of the meQTL SNPs.")
    max_shift: int = option(200_000, "Stop if runs of CpGs all lie this far to one side of their best meQTLs.")

    def __post_init__(self) -> None:
        _check(self, "window max_shift", 0, 10**9)
        _check(self, "clump_r2", 0, 1, above=True)
        _check(self, "min_shared", 0, 1)

    def settled(self, preset: Preset) -> Self:
        """These options, with the preset's values for those that were not given."""
        return replace(self, clump_r2=by_preset(preset, self.clump_r2, default=0.1, paper=0.3))


@dataclass(frozen=True)
class RunOptions(LocusOptions):
    """How instruments are chosen and effects estimated."""

    instrument_p: float | None = option(None, "Instruments need a p below this. Default: 5e-8; paper: the FDR rule.")
    instrument_fdr: float | None = option(
        None, "Choose instruments by an FDR below this, over all cis pairs, and not by p. Paper: 0.05."
    )
    tests: int | None = option(None, "The number of cis pairs tested, if the file lists only the best of them.")
    clump_first: bool = option(False, "Clump before dropping the SNPs that the outcome lacks.", "--clump-first")
    intercept_p: float | None = option(
        None, "Report gEgger if its intercept has a p below this. Default: 0, which is never; paper: 0.05."
    )
    second_order: bool = option(
        False, "Under --preset paper, add the meQTL's error to the SE of a Wald ratio.", "--second-order"
    )
    old_egger_se: bool = option(False, "Egger SEs as in MendelianRandomization 0.2.2 to 0.6.0.", "--old-egger-se")
    max_condition: float | None = option(None, "Fail a CpG whose LD matrix has a condition number above this.")
    median_draws: int = option(1000, "Redraws for the SE of the weighted median.")
    steiger_p: float = option(1.0, "Mark a CpG as reversed only if Steiger's p is below this. 1: always; 0: never.")
    reverse_p: float = option(GENOME_WIDE, "Instruments of the reverse MR need an outcome p below this.")

    def __post_init__(self) -> None:
        super().__post_init__()
        _check(self, "instrument_p instrument_fdr reverse_p", 0, 1, above=True)
        _check(self, "intercept_p steiger_p", 0, 1)
        _check(self, "tests max_condition", 1)
        _check(self, "median_draws", 0, 100_000)
        if self.tests and self.instrument_p:
            raise UsageError("--tests belongs to the FDR rule, which --instrument-p replaces. Give one of them.")

    def settled(self, preset: Preset) -> Self:
        """These options, with the preset's values for those that were not given. One instrument rule is left None."""
        by_fdr = not self.instrument_p and (preset == "paper" or self.instrument_fdr or self.tests)
        return replace(
            super().settled(preset),
            instrument_p=None if by_fdr else self.instrument_p or GENOME_WIDE,
            instrument_fdr=(self.instrument_fdr or SIGNIFICANCE) if by_fdr else None,
            intercept_p=by_preset(preset, self.intercept_p, default=0, paper=SIGNIFICANCE),
        )


@dataclass(frozen=True)
class MediationOptions(LocusOptions):
    """Which transcripts and instruments enter a mediation analysis."""

    gene_window: int = option(500_000, "Candidate transcripts lie nearer to the CpG than this, in base pairs.")
    transcript_p: float = option(0.01, "Keep a transcript if the CpG's effect on it has a p below this.")
    instrument_p: float | None = option(
        None, "Instruments need a p below this, for the CpG or a kept transcript. Default: 5e-8; paper: 1e-6."
    )
    absent: Literal["drop", "zero"] = option(
        "drop", "A SNP with no reported effect on the CpG or a transcript: drop it, or take 0 as SMR-IVW does."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        _check(self, "gene_window", 0, 10**9)
        _check(self, "transcript_p instrument_p", 0, 1, above=True)

    def settled(self, preset: Preset) -> Self:
        """These options, with the preset's values for those that were not given."""
        instrument_p = by_preset(preset, self.instrument_p, default=GENOME_WIDE, paper=1e-6)
        return replace(super().settled(preset), instrument_p=instrument_p)


@dataclass(frozen=True)
class ColocOptions:
    """Priors of colocalisation, and the rules of its conditional step."""

    p1: float = option(1e-4, "Prior probability that a SNP affects only the exposure.")
    p2: float = option(1e-4, "Prior probability that a SNP affects only the outcome.")
    p12: float = option(1e-5, "Prior probability that a SNP affects both.")
    min_snps: int = option(10, "Do not colocalise fewer shared SNPs than this.")
    maf: float | None = option(
        None, "Condition on SNPs with at least this minor allele frequency in the panel. Default: 0.01; paper: 0.1."
    )
    signal_p: float = option(GENOME_WIDE, "An independent signal needs a conditional p below this.")
    stop_h4: float = option(0.8, "Do not condition if PP.H4 is already above this. 0: never condition.")

    def __post_init__(self) -> None:
        _check(self, "p1 p2 p12 signal_p", 0, 0.5, above=True)
        _check(self, "min_snps", 2)
        _check(self, "maf", 0, 0.5)
        _check(self, "stop_h4", 0, 1)

    def settled(self, preset: Preset) -> Self:
        """These options, with the preset's values for those that were not given."""
        return replace(self, maf=by_preset(preset, self.maf, default=0.01, paper=0.1))
