"""Every check on each sample, as one table."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd

import epibridge
from epibridge import InputError, ReadOptions, UsageError
from epibridge.plugin import (
    Bools,
    CellsLike,
    Cohorts,
    Deconvolution,
    Floats,
    Ints,
    MatrixLike,
    SexSignals,
    TableLike,
    collecting_notes,
    count,
    keep,
    note,
    plan_cells,
    qc_column,
    recorded,
    some,
)
from epibridge.stats.acceleration import doubt_ages
from epibridge_plugins.qc.identity import CONTAMINATED, FEWEST_SNPS, conflicts, find_donors
from epibridge_plugins.qc.profiles import Components, Profiles, components, densities, duplicates, read_profiles

MOST_LACKING = 0.3
_AGE_CLOCKS = ("Horvath", "Horvath2018", "Hannum")
Reasons = list[str | None]


@dataclass(frozen=True)
class Checked:
    """What the report draws, with a row per sample. ``labels`` has the columns by which to colour."""

    facts: pd.DataFrame
    labels: pd.DataFrame
    densities: Floats
    components: Components
    doubt: str | None


@recorded("qc")
def check(
    betas: MatrixLike | Sequence[MatrixLike],
    samples: TableLike | Sequence[TableLike] | None = None,
    *,
    cells: CellsLike | None = None,
    subject: str | None = None,
    group: str | None = None,
    batch: str | None = None,
    reading: ReadOptions | None = None,
) -> pd.DataFrame:
    """Find failed, exchanged and duplicated samples, in one pass over each matrix.

    Args:
        betas: Betas of probes × samples: anything that `open_matrix` takes. A list is several cohorts.
        samples: A sample sheet, or one per cohort. Its sexes, ages and subjects are checked against the data.
        cells: A cell reference that every sample should fit. Default: blood, where the sheet's tissue is blood.
        subject: The sheet column that names each sample's donor; ``group`` and ``batch`` colour the report.
            All are found under their usual names.
        reading: Options for the matrices and sheets.

    Returns:
        A row per sample: ``sample``, ``passed``, ``reason``, ``contrast``, ``missing`` (a share), ``predicted_sex``,
        ``duplicate_of``, ``outlier``, ``predicted_age`` (years) and ``cell_error``. With SNP probes, also
        ``same_donor_as`` and ``snp_outliers`` (Heiss and Just 2018, Clin Epigenetics 10:73). IDATs add their
        intensities and control metrics, and sequencing files their depth.
    """
    if reading and not reading.qc:
        raise UsageError("--no-qc turns off the checks that qc is for.")
    cohorts = Cohorts(
        betas, samples, reading, pool=False, any_features=False, expected=None, keep_failed=True, genotypes=True
    )
    names, ages, females = cohorts.samples, cohorts.numbers(lambda sheet: sheet.ages()), cohorts.females()[0]
    subjects = cohorts.role("subject", subject)[1]
    labels = dict(pair for pair in (cohorts.role("batch", batch), cohorts.role("group", group)) if pair[0])
    plan = plan_cells("blood" if cells is None else cells)
    if not isinstance(plan, Deconvolution):
        raise InputError("--cells needs a cell reference here, with CpGs in rows and cell types in columns.")
    clocks = epibridge.load_clocks(_AGE_CLOCKS)
    profiles = read_profiles(cohorts, plan.probes.union(SexSignals.probes(), *(clock.probes for clock in clocks)))

    verdicts = cohorts.verdicts
    failures = verdicts.reasons_with(profiles.betas.empty())
    usable = np.array([reason is None for reason in failures])
    if not usable.any():
        raise InputError(f"No sample can be checked. The first has {failures[0]}.")
    if unjudged := int((usable & np.isnan(verdicts.contrasts)).sum()):
        note(f"The contrast of {count(unjudged, 'sample')} was not checked, as that needs more of the array's probes.")
    gaps = [f"{share:.0%} of its values are missing" if share > MOST_LACKING else None for share in profiles.lacking]
    signals = SexSignals.read(profiles.betas, usable)
    predicted = signals.predicted()
    raw = cohorts.raw_measures()
    if "intensity_sex" in raw:
        predicted = [
            (own if ok else None) or x for own, x, ok in zip(raw["intensity_sex"], predicted, usable, strict=True)
        ]
    stated = [{1: "female", 0: "male"}.get(code) for code in ([-1] * len(names) if females is None else females)]
    wrong_sex = [
        f"stated {a}, but looks {b}" if a and b and a != b else None for a, b in zip(stated, predicted, strict=True)
    ]
    identity, mix_ups = _identity(cohorts, profiles, usable, subjects)
    placed = components(profiles, usable, cohorts.tissue_groups())
    predicted_ages = _ages(clocks, profiles, usable)
    doubt = None if ages is None else doubt_ages(predicted_ages, ages)
    errors, misfits = _cell_fit(plan, profiles, cohorts, cells is not None)

    doubts = qc_column(gaps, wrong_sex, misfits, *mix_ups).get("qc", [None] * len(names))
    reasons = [failure or other for failure, other in zip(failures, doubts, strict=True)]
    table = pd.DataFrame({"sample": names})
    if len(cohorts.matrices) > 1:
        table["cohort"] = labels["cohort"] = [*cohorts.labels()]
    table = table.assign(passed=[reason is None for reason in reasons], reason=reasons, contrast=verdicts.contrasts)
    table = table.assign(missing=profiles.missing, predicted_sex=predicted, **identity, outlier=placed.outliers)
    table["predicted_age"] = next(iter(predicted_ages.values()), np.nan)
    table["cell_error"] = np.where(usable, errors, np.nan)
    table = table.assign(**raw)
    _tell(table, doubt)
    facts = {"age": np.nan if ages is None else ages, "sex": stated, "X signal": signals.x, "Y signal": signals.y}
    kept = pd.DataFrame(facts, names), pd.DataFrame(labels, names), densities(profiles), placed, doubt
    keep("qc", Checked(*kept))
    return table


def _identity(
    cohorts: Cohorts, profiles: Profiles, usable: Bools, subjects: Reasons | None
) -> tuple[dict[str, object], list[Reasons]]:
    """The columns on who gave each sample, and where that contradicts the sheet."""
    names = cohorts.samples

    def named(first: Ints) -> Reasons:
        return [names[other] if 0 <= other < row else None for row, other in enumerate(first.tolist())]

    original, copied = duplicates(profiles, usable)
    columns: dict[str, object] = {"duplicate_of": named(original)}
    reasons = [[f"a copy of {names[other]}" if copy else None for other, copy in zip(original, copied, strict=True)]]
    # Identical twins share their DNA, so a family may have one donor under two subjects.
    families = cohorts.role("family")[1] or [None] * len(names)
    people = [("family", kin) if kin else person for kin, person in zip(families, subjects or families, strict=True)]
    same_dna = [row if other < 0 else other for row, other in enumerate(original.tolist())]
    if len(profiles.snps) >= FEWEST_SNPS:
        donors = find_donors(np.where(usable, profiles.betas.take(profiles.snps), np.nan))
        columns |= {"same_donor_as": named(donors.first), "snp_outliers": donors.outlier_odds}
        genotypes = [None if first < 0 else first for first in donors.first.tolist()]
        same_dna = [array if donor is None else donor for donor, array in zip(genotypes, same_dna, strict=True)]
        if subjects:
            reasons.append(conflicts(names, genotypes, subjects, "not the donor of {}, which has the same subject"))
    if subjects:
        reasons.append(conflicts(names, people, same_dna, "the same DNA as {}, which has another subject"))
    return columns, reasons


def _ages(clocks: list[epibridge.Clock], profiles: Profiles, usable: Bools) -> dict[str, Floats]:
    """The scores of those clocks that the data support."""
    ages = {}
    for clock in clocks:
        betas = pd.DataFrame(np.where(usable, profiles.betas.take(clock.probes), np.nan), clock.probes)
        with collecting_notes(), suppress(InputError):
            ages[clock.name] = epibridge.apply(betas, clock, reading=ReadOptions(qc=False))[clock.name].to_numpy()
    return ages


def _cell_fit(plan: Deconvolution, profiles: Profiles, cohorts: Cohorts, asked: bool) -> tuple[Floats, Reasons]:
    """Each sample's error. A large one counts against it only where the reference is meant for its tissue."""
    try:
        with collecting_notes():
            plan.fractions(profiles.betas, cohorts.samples, cohorts.rows)
    except Deconvolution.TooFewProbes:
        if asked:
            raise
    misfits = zip(plan.reasons(cohorts.samples), cohorts.of_tissue("blood"), strict=True)
    errors = np.array([plan.errors.get(name, np.nan) for name in cohorts.samples])
    return errors, [reason if asked or is_blood else None for reason, is_blood in misfits]


def _tell(table: pd.DataFrame, doubt: str | None) -> None:
    failed = table["sample"][~table["passed"]].tolist()
    listed = f" Failed: {some(failed)}." if failed else ""
    note(f"{len(table) - len(failed):,} of {count(len(table), 'sample')} passed.{listed}")
    worth_a_look = {
        "with the DNA of an earlier one": table["duplicate_of"].notna(),
        "far from the others": table["outlier"],
    }
    if "snp_outliers" in table:
        worth_a_look["with SNP probes that suggest contamination, or a tumour"] = table["snp_outliers"] > CONTAMINATED
    if "failed_controls" in table:
        worth_a_look["with a control metric below Illumina's limit"] = table["failed_controls"].notna()
    for words, marked in worth_a_look.items():
        if names := table["sample"][marked].tolist():
            note(f"{count(len(names), 'sample')} {words}: {some(names)}.")
    if doubt:
        note(doubt)
