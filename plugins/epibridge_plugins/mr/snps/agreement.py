"""Checks that the inputs describe the same SNPs, on one genome build, in one population."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from epibridge import InputError
from epibridge.plugin import Bools, Floats, TableLike, canonical
from epibridge_plugins.mr.files.columns import which_allele
from epibridge_plugins.mr.files.panel import Panel
from epibridge_plugins.mr.files.positions import read_positions
from epibridge_plugins.mr.files.statistics import SNP_COLUMNS, Statistics
from epibridge_plugins.mr.files.values import SITE, numbers
from epibridge_plugins.mr.snps.harmonisation import Aligner, Alignment, Locus

FREQUENCY_GAP = 0.2
_SAMPLE = 5000
# Sources can place one indel a few bases apart.
_SAME_PLACE = 50
_FEWEST_TO_JUDGE = 20
_FEW = 3
_RUN_OF_CPGS = 15
_REMEDY = (
    "Lift them over to one build. Statistics with rsIDs can take the panel's positions instead, "
    "as in --outcome-columns pos=none."
)


def sample_snps(rows: pl.DataFrame) -> pl.DataFrame:
    """A few thousand distinct SNPs. The sample of the blocks' samples is the sample of the whole file."""
    return rows.select(SNP_COLUMNS).filter(SITE.is_first_distinct()).bottom_k(_SAMPLE, by=SITE.hash())


def check_stated_builds(studies: Iterable[Statistics], *tables: tuple[str | None, str]) -> None:
    """Raise `InputError` if the files, or ``tables`` given as build and name, state different genome builds."""
    stated = {build: name for build, name in (*((study.build, study.name) for study in studies), *tables) if build}
    if len(stated) > 1:
        builds = ", ".join(f"{name} is on {build}" for build, name in stated.items())
        raise InputError(f"The genome builds differ: {builds}. {_REMEDY}")


def checked_cpgs(source: TableLike, meqtl: Statistics, others: Iterable[Statistics]) -> pl.DataFrame:
    """`read_positions` of the CpGs, or `InputError` if the files say that they are on different builds."""
    cpgs, build, name = read_positions(source, "CpG")
    check_stated_builds([meqtl, *others], (build, name))
    plain = pl.Series("trait", canonical(cpgs["trait"].to_list()))
    if not plain.equals(cpgs["trait"]):
        studied = meqtl.peek()["trait"].drop_nulls().unique().to_list()
        if canonical(studied) == studied:
            # EPICv2's replicate probes are one CpG to a study that has no suffixes.
            cpgs = cpgs.with_columns(plain).unique("trait", keep="first", maintain_order=True)
    if "trait_pos" in meqtl.roles:
        own = meqtl.peek().select(snp="trait", chr=pl.coalesce("trait_chr", "chr"), pos="trait_pos").unique()
        check_positions(cpgs.rename({"trait": "snp"}), own, name, meqtl.name, "CpGs")
    return cpgs


def check_shift(leads: pl.DataFrame, most: int) -> None:
    """Raise `InputError` if the CpGs lie as those of another build would.

    ``leads`` has the ``chr`` and ``pos`` of CpGs, and the ``lead_distance`` to the best meQTL of each. True meQTLs
    lie on both sides of their CpGs, however far. Another build moves whole stretches of CpGs one way.
    """
    distance = pl.col("lead_distance")
    # Neighbouring CpGs often share their best meQTL, which must count once.
    leads = leads.drop_nulls("lead_distance").sort(SITE, distance).filter((SITE + distance).is_first_distinct())
    one_side = pl.max_horizontal((distance > most).sum(), (distance < -most).sum()) >= _RUN_OF_CPGS - 1

    def runs(order: pl.Expr) -> pl.Series:
        groups = leads.sort(order).group_by("chr", run=pl.int_range(pl.len()).over("chr") // _RUN_OF_CPGS)
        return groups.agg(pl.len(), shifted=one_side).filter(len=_RUN_OF_CPGS)["shifted"]

    # CpGs beyond the edge of the SNPs all look one way, and so do SNPs beyond the CpGs. Only a shift does both.
    found = min(runs(SITE), runs(SITE + distance), key=pl.Series.sum)
    if found.sum() > 0.1 * len(found):
        raise InputError(
            f"The CpG table and the meQTLs are on different genome builds: in {found.sum():,} of {len(found):,} runs "
            f"of {_RUN_OF_CPGS} neighbouring CpGs, the best meQTLs lie over {most:,} base pairs to one side. "
            "Lift them over to one build. If the positions are right, raise --max-shift."
        )


def check_positions(
    ours: pl.DataFrame, theirs: pl.DataFrame, our_name: str, their_name: str, things: str = "SNPs"
) -> None:
    """Raise `InputError` if rows with the same id lie elsewhere in the two tables."""
    theirs = theirs.filter(pl.col("snp").is_in(ours["snp"].implode()))
    ours, theirs = (table.select("snp", site=SITE).drop_nulls() for table in (ours, theirs))
    gap = (pl.col("site") - pl.col("site_right")).abs().min()
    gaps = ours.join(theirs, on="snp").group_by("snp").agg(gap=gap)
    moved = gaps.filter(pl.col("gap") > _SAME_PLACE)["snp"].sort()
    if len(moved) > 0.2 * len(gaps) and (len(moved) > 2 or len(moved) == len(gaps)):
        raise InputError(
            f"{our_name} and {their_name} are on different genome builds: {len(moved):,} of {len(gaps):,} {things} "
            f"checked, such as {moved[0]}, have another position. {_REMEDY}"
        )


def check_agreement(
    sample: pl.DataFrame,
    exposure: Statistics,
    others: list[tuple[Statistics, pl.DataFrame]],
    panel: Panel,
    variants: pl.DataFrame,
    least: float,
) -> list[str]:
    """Compare a ``sample`` of the exposure's SNPs with the panel's ``variants`` and with the rows of the ``others``.

    Raises `InputError` for different builds, a shared part below ``least`` or frequencies of the wrong allele.
    Returns warnings.
    """
    # A panel may leave out whole chromosomes on purpose.
    covered = sample.filter(pl.col("chr").is_in(variants["chr"].unique().implode()))
    check_positions(sample, variants, exposure.name, panel.name)
    sample = covered if len(covered) else sample
    locus = Locus(sample, variants, panel.beds)
    _check_shared(locus.panel, exposure.name, panel.name, least)
    in_panel = np.where(_strand_is_certain(locus.panel), locus.frequency, np.nan)
    warnings = _compare_frequencies(numbers(sample, "eaf"), in_panel, exposure)
    for study, rows in others:
        check_positions(sample, rows, exposure.name, study.name)
        found = Aligner(sample).align(rows)
        _check_shared(found, exposure.name, study.name, least)
        frequency = np.where(_strand_is_certain(found), found.frequency(rows), np.nan)
        warnings += _compare_frequencies(frequency, in_panel, study)
    return warnings


def _strand_is_certain(found: Alignment) -> Bools:
    return np.asarray(found.usable & ~found.other_strand)


def _check_shared(found: Alignment, ours: str, theirs: str, least: float) -> None:
    shared, checked = np.count_nonzero(found.same_snp), len(found.row)
    if shared < least * checked or not shared:
        raise InputError(
            f"{ours} and {theirs} have almost no shared SNPs: {shared:,} of {checked:,} checked match by id or "
            "position, and by alleles. Check that they are on one genome build. "
            "If so small an overlap is intended, lower --min-shared."
        )


def _mirrored(study: Statistics, share: float) -> InputError:
    problem = f"The frequencies in {study.name} are not those of its effect allele: {share:.0%} mirror the panel's."
    if study.fixed_format or not study.roles.keys() >= {"ea", "oa", "eaf"}:
        return InputError(
            f"{problem} Check which allele the effects belong to. If only the frequencies are wrong, give "
            f"{study.option} eaf=none, which drops A/T and C/G SNPs."
        )
    ea, oa, eaf = (study.roles[role] for role in ("ea", "oa", "eaf"))
    return InputError(
        f"{problem} The alleles may be exchanged, as in MungeSumstats' output, which would reverse every result. "
        f"If the effects are those of {oa}, give {study.option} ea={oa},oa={ea},eaf={eaf}. "
        f"If you know that they are those of {ea}, give ea={ea} with the right column as eaf=NAME, or with eaf=none, "
        "which drops A/T and C/G SNPs."
    )


def _compare_frequencies(frequency: Floats, in_panel: Floats, study: Statistics) -> list[str]:
    known = ~np.isnan(frequency + in_panel)
    frequency, in_panel = frequency[known], in_panel[known]
    # Another ancestry scatters frequencies; only the wrong allele mirrors them.
    mirrored = (np.abs(frequency - (1 - in_panel)) < 0.1)[np.abs(in_panel - 0.5) > 0.2]
    if (len(mirrored) >= _FEWEST_TO_JUDGE and mirrored.mean() > 0.1) or (len(mirrored) >= _FEW and mirrored.all()):
        raise _mirrored(study, mirrored.mean())
    if study.unconfirmed:
        telling = np.abs(in_panel - 0.5) > 0.1
        same_side = ((frequency < 0.5) == (in_panel < 0.5))[telling]
        if len(same_side) < _FEW or same_side.mean() < 0.9:
            raise which_allele(study.name, study.unconfirmed, study.option)
    apart = np.abs(frequency - in_panel) >= FREQUENCY_GAP
    if len(apart) and apart.mean() > 0.05:
        return [
            f"For {apart.mean():.0%} of the SNPs checked, the frequency in {study.name} is {FREQUENCY_GAP} or more "
            "from the panel's. A panel of another ancestry biases every estimate."
        ]
    return []
