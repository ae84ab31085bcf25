"""``mr run``: from summary statistics to a causal estimate and a status for every CpG."""

from __future__ import annotations

import math
import os
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
import polars as pl

from epibridge import InputError, UsageError
from epibridge.plugin import (
    Preset,
    RunRecord,
    SitesLike,
    TableLike,
    check_range,
    count,
    detail,
    keep,
    note,
    open_table,
    parallel_map,
    progress,
    recorded,
    some,
    temporary_folder,
    whole_file,
)
from epibridge.stats.multiple_testing import bonferroni, fdr
from epibridge_plugins.mr.colocalisation import Scale
from epibridge_plugins.mr.comparisons import HIT, effect_correlations, known_cpgs, recovery
from epibridge_plugins.mr.files.panel import Panel
from epibridge_plugins.mr.files.positions import nearest_genes
from epibridge_plugins.mr.files.statistics import Statistics
from epibridge_plugins.mr.files.values import numbers, to_pandas
from epibridge_plugins.mr.methods.basics import p_value
from epibridge_plugins.mr.methods.estimators import EGGER, IVW
from epibridge_plugins.mr.options import SIGNIFICANCE, ColocOptions, RunOptions, StudyLike, as_studies
from epibridge_plugins.mr.pipeline.region import COLOC_SCHEMA, FATES, Analysis
from epibridge_plugins.mr.pipeline.staging import Plan, Store, stage
from epibridge_plugins.mr.snps.agreement import check_shift, checked_cpgs

_KEYS = ["outcome", "cpg"]
ILL_CONDITIONED = 1000
_REPORTED = ("b", "se", "p", "p_bonferroni", "p_fdr", "lower", "upper", "log10_p")
_DETAILS = ("fstat", "ld_condition", *IVW, *EGGER, "median_b", "median_se", "median_p")
_STEIGER = ("r2_exposure", "r2_outcome", "steiger_p")
_REVERSE = ("reverse_b", "reverse_se", "reverse_p")
_AT_CPG = ("cpg_snp_b", "cpg_snp_se")
_UNTESTED = {
    "no_sample_size": "sample sizes. Give --meqtl-n or --outcome-n",
    "no_prevalence": "the outcome's share of cases in the population. Give --prevalence",
    "no_outcome_type": "the outcome's type. Give --outcome-type quant, or for a disease --prevalence",
}
_FIGURES = _REPORTED + _DETAILS + _STEIGER + _REVERSE + _AT_CPG


@dataclass(frozen=True)
class Run:
    """``results`` has a row per outcome and CpG, ``instruments`` one per SNP used, ``dropped`` one per reason.

    ``correlations`` has one per pair of outcomes, and ``recovery`` one per outcome and way of ranking ``known`` CpGs.
    """

    results: pd.DataFrame
    instruments: pd.DataFrame
    dropped: pd.DataFrame
    correlations: pd.DataFrame
    recovery: pd.DataFrame


@recorded("mr run")
def run(
    meqtl: StudyLike,
    cpgs: TableLike,
    outcomes: StudyLike | Sequence[StudyLike],
    ld: str | os.PathLike[str],
    *,
    preset: Preset = "default",
    options: RunOptions | None = None,
    prevalence: float | Sequence[float] | None = None,
    coloc: bool | ColocOptions = False,
    genes: str | os.PathLike[str] | None = None,
    known: SitesLike | None = None,
    show: Sequence[str] = (),
    all_instruments: bool = False,
    work_dir: str | os.PathLike[str] | None = None,
    seed: int = 0,
) -> Run:
    """Estimate the effect of each CpG on each outcome from its cis meQTLs (Ying et al. 2024).

    ``cpgs`` gives their positions and ``ld`` is the prefix of a PLINK panel. Effects are in outcome units per unit
    of the meQTL effects. ``coloc`` goes on to colocalise the hits at FDR < 0.05. The instruments returned are those
    of the hits, of each outcome's best CpG and of the CpGs to ``show`` in a report, or ``all_instruments``.

    The direction of an effect on a disease is tested only with its ``prevalence`` in the population: one for all
    binary outcomes, or one for each. ``preset="paper"`` repeats the paper's procedure, whose error rates do not hold.

    ``genes`` is a BED file from which to name each CpG's nearest gene. ``known`` is a clock or list of CpGs that are
    known to act on the outcomes, as a clock's do on its own GWAS: a positive control.

    Finished regions are kept in ``work_dir``, and the same call resumes from them. A cluster must share it.
    """
    options = (options or RunOptions()).settled(preset)
    coloc_options = (ColocOptions() if coloc is True else coloc).settled(preset) if coloc else None
    detail("settings", vars(options) | (vars(coloc_options) if coloc_options else {}))
    studies = [Statistics(outcome, "outcome", sign="by_panel") for outcome in as_studies(outcomes)]
    exposure = Statistics(meqtl, "meqtl", many_traits=True, sign="by_panel")
    labels = [study.label for study in studies]
    if len(set(labels)) < max(len(labels), 1):
        raise UsageError(f"Give outcomes with different names, not {some(labels) or 'none'}. Use --outcome-name.")
    prevalences = _prevalences(prevalence, studies, preset)
    untested = [_why_untested(*pair) for pair in zip(studies, prevalences, strict=True)]
    scales = [Scale.of(exposure, "quant"), *map(Scale.of, studies)] if coloc_options else []
    sites, panel = checked_cpgs(cpgs, exposure, studies), Panel(ld)
    show = list(show)
    if unknown := set(show) - set(sites["trait"].filter(sites["trait"].is_in(show))):
        raise InputError(f"--show names {some(sorted(unknown))}, which the CpG table lacks.")
    about = nearest_genes(sites, genes).get_columns() if genes else []
    about += [] if known is None else [known_cpgs(known, sites["trait"]).alias("known")]

    with ExitStack() as cleanup:
        parent = work_dir or cleanup.enter_context(TemporaryDirectory(prefix="epibridge-", dir=temporary_folder()))
        settings = (preset, options, coloc_options, prevalences, seed)
        store = Store(Path(parent), (_identity([exposure, *studies], sites), panel.beds.paths, settings))
        plan = _plan(store, partial(stage, meqtl=exposure, cpgs=sites, outcomes=studies, panel=panel, options=options))
        analysis = Analysis(store, panel.beds, options, preset, prevalences, plan.least_z, seed)
        del panel
        regions = range(len(plan.regions))
        _finish(store, "results", analysis.estimate, dict(enumerate(plan.regions)))
        found = pl.concat((store.load(f"results-{n}").with_columns(region=n) for n in regions), how="diagonal")
        table = pl.concat(
            outcome_table(found.filter(outcome=number), sites, options, preset, untested[number]).select(
                pl.lit(number).alias("outcome"), pl.all(), *about
            )
            for number in range(len(labels))
        )
        try:
            check_shift(table.select("chr", "pos", "lead_distance"), options.max_shift)
        except InputError:
            store.discard()
            raise
        if coloc_options:
            hits = table.filter(HIT).join(found.select("outcome", "cpg", "region"), on=_KEYS)
            colocalised = _colocalise(
                hits, plan, store, partial(analysis.colocalise, scales=scales, options=coloc_options)
            )
            table = table.join(colocalised, on=_KEYS, how="left", maintain_order="left")
        dropped = _dropped(plan, found, labels)
        del found
        shown = sites.with_row_index("cpg").filter(pl.col("trait").is_in(show))["cpg"]
        best = pl.col("log10_p") == pl.col("log10_p").filter(pl.col("status") == "ok").min().over("outcome")
        wanted = table.filter(HIT | best | pl.col("cpg").is_in(shown.implode())).select(_KEYS)
        stored = (store.load(f"instruments-{n}") for n in regions)
        used = pl.concat(
            part if all_instruments else part.join(wanted, on=_KEYS, how="semi", maintain_order="left")
            for part in stored
        )

    by_outcome = {label: table.slice(number * len(sites), len(sites)) for number, label in enumerate(labels)}
    for label, rows in by_outcome.items():
        describe(rows, label)
    correlations, recovered = effect_correlations(by_outcome), recovery(by_outcome)
    detail("correlations", correlations.to_dicts())
    detail("recovery", recovered.to_dicts())
    for (label,), rows in recovered.group_by("outcome", maintain_order=True):
        areas = ", ".join(f"{area:.2f} by {score}" for score, area in rows["score", "auc"].iter_rows())
        note(f"{label}: the AUC of {count(rows['known'][0], 'known CpG')} is {areas}.")
    names = {"outcome": pl.lit(pl.Series(labels)).gather("outcome"), "cpg": pl.lit(sites["trait"]).gather("cpg")}
    used = used.sort("outcome", maintain_order=True).select("outcome", pl.exclude("outcome")).with_columns(**names)
    result = Run(*map(to_pandas, (table.with_columns(**names), used, dropped, correlations, recovered)))
    keep("mr run", result)
    keep("mr show", show)
    return result


def _prevalences(
    given: float | Sequence[float] | None, studies: list[Statistics], preset: Preset
) -> list[float | None]:
    """Each outcome's prevalence, as `Analysis` takes them. An outcome that is given one is binary from here on."""
    values = [] if given is None else list(given) if isinstance(given, Iterable) else [given]
    for value in values:
        check_range("prevalence", value, 0, 1, above=True, below=True)
    diseases = [study for study in studies if study.type == "binary"]
    if not values:
        return [_unstated(study, preset) for study in studies]
    if not diseases or len(values) > len(diseases):
        diseases = [study for study in studies if study.type != "quant"]
    if not diseases or len(values) not in (1, len(diseases)):
        raise UsageError(f"Give --prevalence once for all binary outcomes, or once for each ({len(diseases)}).")
    chosen = dict(zip(diseases, values * len(diseases), strict=False))
    for study in diseases:
        study.type = "binary"
    detail("prevalence", {study.label: value for study, value in chosen.items()})
    return [chosen.get(study) or _unstated(study, preset) for study in studies]


def _unstated(study: Statistics, preset: Preset) -> float | None:
    """In place of a prevalence: None if the outcome needs none, and NaN if it does or might."""
    quantitative = preset == "paper" or study.type == "quant" or (not study.type and study.seems_quantitative())
    return None if quantitative else math.nan


def _why_untested(study: Statistics, prevalence: float | None) -> str:
    if prevalence is None or not math.isnan(prevalence):
        return "no_sample_size"
    if study.type:
        return "no_prevalence"
    return "no_sample_size" if study.peek()["n"].is_null().all() else "no_outcome_type"


def _identity(studies: list[Statistics], sites: pl.DataFrame) -> list[object]:
    """The contents of every input, and how each is read."""
    identity: list[object] = [RunRecord.current()["inputs"], _digest(sites)]
    for study in studies:
        source = study.study.source
        content = Path(source).resolve() if isinstance(source, str | os.PathLike) else _frame_digest(source)
        identity.append(vars(study.study) | {"source": content})
    return identity


def _frame_digest(frame: TableLike) -> object:
    table = open_table(frame)
    return list(table.map(table.header, _digest))


def _digest(table: pl.DataFrame) -> object:
    return table.columns, table.hash_rows().sum()


def _plan(store: Store, staging: Callable[..., Plan]) -> Plan:
    """Stage the inputs, unless an earlier run has."""
    if stored := store.load_plan():
        plan = Plan(**stored)
    else:
        store.folder.mkdir(parents=True, exist_ok=True)
        try:
            with whole_file(store.staged) as draft, draft.open("wb") as file:
                plan = staging(file)
        except BaseException:
            store.discard()
            raise
        store.save_plan(vars(plan))
    for warning in plan.warnings:
        note(warning)
    detail("cis pairs", plan.cis_pairs)
    detail("largest instrument p", p_value(pl.Series([plan.least_z]).to_numpy())[0])
    return plan


def _finish(store: Store, name: str, work: Callable[[Any], dict[str, pl.DataFrame]], tasks: Mapping[int, Any]) -> None:
    """Do the tasks whose table ``name``, which ``work`` returns last, is not yet in the store."""
    pending = [number for number in tasks if not store.has(f"{name}-{number}")]
    if len(pending) < len(tasks):
        note(f"Resuming: {len(tasks) - len(pending):,} of {count(len(tasks), 'region')} already had their {name}.")
    with progress("Regions", len(pending)) as update:
        for done, tables in enumerate(parallel_map(work, (tasks[number] for number in pending))):
            for kind, table in tables.items():
                store.save(f"{kind}-{pending[done]}", table)
            update(done + 1)


def _colocalise(hits: pl.DataFrame, plan: Plan, store: Store, work: Callable[[Any], Any]) -> pl.DataFrame:
    listed: dict[int, dict[int, list[int]]] = {}
    for region, outcome, cpg in hits.select("region", "outcome", "cpg").sort(pl.all()).iter_rows():
        listed.setdefault(region, {}).setdefault(outcome, []).append(cpg)
    _finish(store, "coloc", work, {region: (plan.regions[region], cpgs) for region, cpgs in listed.items()})
    table = pl.concat([pl.DataFrame(schema=COLOC_SCHEMA), *(store.load(f"coloc-{region}") for region in listed)])
    for status, failed in sorted(Counter(table["coloc_status"].filter(table["coloc_status"] != "ok")).items()):
        note(f"Colocalisation stopped short for {count(failed, 'hit')}: {status}.")
    return table


def _dropped(plan: Plan, found: pl.DataFrame, labels: list[str]) -> pl.DataFrame:
    """Rows dropped while reading each file, then the cis pairs that each outcome's analysis left out."""
    counted = list(plan.dropped)
    for number, label in enumerate(labels):
        sums = found.filter(outcome=number).select(pl.col(FATES[1:]).sum()).row(0, named=True)
        counted += [(f"cis pairs for {label}", *fate) for fate in sums.items()]
    table = pl.DataFrame(counted, schema=["input", "reason", "rows"], orient="row").filter(pl.col("rows") > 0)
    detail("dropped", table.to_dicts())
    for (name,), part in table.group_by("input", maintain_order=True):
        note(f"Dropped from {name}: {', '.join(f'{rows:,} {reason}' for _, reason, rows in part.rows())}.")
    return table


def outcome_table(
    found: pl.DataFrame, cpgs: pl.DataFrame, options: RunOptions, preset: Preset, untested: str
) -> pl.DataFrame:
    """A row for each of ``cpgs``, from what the regions ``found`` for one outcome.

    ``untested`` is the reason to give where there is no test of direction.
    """
    table = cpgs.with_row_index("cpg").join(found, on="cpg", how="left", maintain_order="left")
    table = table.with_columns(
        *(pl.lit(None, pl.Float64).alias(name) for name in (*_FIGURES, "lead_pos", "lead_effect") if name not in table),
        pl.col(*FATES, "reverse_k").fill_null(0),
    )
    p = numbers(table, "p")
    table = table.with_columns(
        p_bonferroni=pl.Series(bonferroni(p), nan_to_null=True),
        p_fdr=pl.Series(fdr(p), nan_to_null=True),
        k="instrument",
        n_cis=pl.sum_horizontal(FATES),
        n_significant=pl.sum_horizontal(FATES) - pl.col("not_significant"),
        n_usable=pl.col("instrument") + pl.col("clumped"),
    )
    forward = pl.col("r2_exposure") > pl.col("r2_outcome")
    clear = pl.lit(True) if options.steiger_p == 1 else pl.col("steiger_p") < options.steiger_p
    statuses = {
        "no_position": pl.col("chr").is_null() | pl.col("pos").is_null(),
        "no_cis_meqtl": pl.col("n_cis") == 0,
        "no_significant_meqtl": pl.col("n_significant") == 0,
        "no_usable_snp": pl.col("k") == 0,
        "ill_conditioned_ld": pl.col("b").is_null() & pl.col("ld_condition").is_finite(),
        "singular_ld": pl.col("b").is_null(),
        "reversed": ~forward & clear,
    }
    status = pl.coalesce(*(pl.when(applies).then(pl.lit(name)) for name, applies in statuses.items()), pl.lit("ok"))
    no_reverse = (pl.col("reverse_k") == 0) | (pl.col("reverse_p") >= SIGNIFICANCE)
    direction = pl.when(forward.is_null()).then(pl.lit(untested)).otherwise(pl.lit("ok"))
    return table.select(
        "cpg",
        status.alias("status"),
        "k",
        "method",
        *_REPORTED,
        "chr",
        "pos",
        "n_cis",
        "n_significant",
        "n_usable",
        (pl.col("lead_pos") - pl.col("pos")).cast(pl.Int64).alias("lead_distance"),
        "lead_effect",
        *_DETAILS,
        *_STEIGER,
        pl.when(pl.lit(preset == "paper") | forward.is_not_null() | (pl.col("k") == 0)).then("reverse_k"),
        *_REVERSE,
        "cpg_snp",
        *_AT_CPG,
        correct_direction=forward & no_reverse if preset == "paper" else forward,
        direction_status=pl.when(pl.col("b").is_not_null()).then(direction),
    )


def describe(table: pl.DataFrame, label: str) -> None:
    """Tell the user how one outcome's CpGs fared."""
    estimated = table.filter(pl.col("p").is_not_null())
    others = table.filter(pl.col("status") != "ok")["status"].value_counts().sort("status")
    note(
        f"{label}: {len(estimated):,} of {count(len(table), 'CpG')} estimated, {len(table.filter(HIT)):,} at FDR < "
        f"{SIGNIFICANCE}" + "".join(f"; {cpgs:,} {status}" for status, cpgs in others.iter_rows()) + "."
    )
    if shaky := len(estimated.filter(pl.col("ld_condition") > ILL_CONDITIONED)):
        note(
            f"{label}: the LD matrix of {count(shaky, 'CpG')} has a condition number above {ILL_CONDITIONED:,}, so "
            "their SEs may be far too small. Use a larger panel, a lower --clump-r2 or --max-condition."
        )
    for reason, lack in _UNTESTED.items():
        if unknown := len(estimated.filter(direction_status=reason)):
            note(f"{label}: the direction of {count(unknown, 'CpG')} was not tested, for lack of {lack}.")
