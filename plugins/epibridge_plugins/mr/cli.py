"""The ``mr`` commands."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from epibridge import UsageError, Workers
from epibridge.plugin import (
    Output,
    Preset,
    ReportOutput,
    check_choice,
    command,
    group,
    note,
    option,
    split_commas,
)
from epibridge_plugins import mr
from epibridge_plugins.mr.options import ColocOptions, MediationOptions, RunOptions, ScoreFrom, Study, TraitType

_COLUMNS = "Columns with unusual names, as in beta=Effect,se=StdErr."
_ROLES = "ROLE=NAME,…"
_N = "The sample size, if the file has none."
_SD = "The SD of a quantitative trait, for colocalisation. Default: estimated."
_TYPE = "Quantitative, or log odds; colocalisation needs it unless the file shows it."
_TRAIT = "The CpG, gene or VCF column to use, if the file has several."
_NAME = "The name in the results. Default: the file's."
_EACH = " Give it once, or once for each file."
app = group()

Meqtl = Annotated[Path, typer.Option(help="meQTL statistics: GoDMC, BESD or a table with a cpg column.")]
Cpgs = Annotated[Path, typer.Option(help="The CpGs to test, with cpg, chr and pos; or an array's name, for hg38.")]
_LD_HELP = "A PLINK panel. For a file set per chromosome, write {chr} for the number."
Ld = Annotated[str, typer.Option(help=_LD_HELP, metavar="PLINK_PREFIX")]


class _Flags:
    def studies(self, paths: Sequence[str | Path], **shared: Any) -> list[Study]:
        """The files with these settings. A flag that repeats has a value for all files, or one for each."""
        settings = [dict(shared) for _ in paths]
        for name, given in vars(self).items():
            flag, field = f"--{name.replace('_', '-')}", name.partition("_")[2]
            values = given if isinstance(given, list) else [] if given is None else [given]
            if isinstance(given, list) and field in ("type", "name"):
                values = split_commas(values)
            if values and len(values) not in (1, len(paths)):
                raise UsageError(f"Give {flag} once, or once for each file ({len(paths)}).")
            for value in values if field == "type" else ():
                check_choice(name, value, TraitType)
            for setting, value in zip(settings, values * len(paths), strict=False):
                setting[field] = _column_roles(value, flag) if field == "columns" else value
        return [Study(path, **setting) for path, setting in zip(paths, settings, strict=True)]

    def study(self, path: Path, **shared: Any) -> Study:
        """The file with these settings."""
        return self.studies([path], **shared)[0]


def _column_roles(text: str, flag: str) -> dict[str, str]:
    pairs = [item.partition("=") for item in text.split(",") if item.strip()]
    if not all(role.strip() and name.strip() for role, _, name in pairs):
        raise UsageError(f"{flag} takes role=NAME, such as beta=Effect,se=StdErr, not {text}.")
    return {role.strip().lower(): name.strip() for role, _, name in pairs}


@dataclass(frozen=True)
class MeqtlFlags(_Flags):
    """How to read the meQTL file."""

    meqtl_columns: str | None = option(None, _COLUMNS, metavar=_ROLES)
    meqtl_snps: Path | None = option(None, "GoDMC's snps.csv.gz, for rsIDs and quality flags.")
    meqtl_n: float | None = option(None, _N)


@dataclass(frozen=True)
class EqtlFlags(_Flags):
    """How to read the eQTL file."""

    eqtl_columns: str | None = option(None, _COLUMNS, metavar=_ROLES)
    eqtl_snps: Path | None = option(None, "eQTLGen's allele frequency file.")
    eqtl_n: float | None = option(None, _N)


@dataclass(frozen=True)
class ExposureFlags(_Flags):
    """How to read the exposure of a colocalisation."""

    exposure_columns: str | None = option(None, _COLUMNS, metavar=_ROLES)
    exposure_trait: str | None = option(None, _TRAIT)
    exposure_snps: Path | None = option(None, "GoDMC's snps.csv.gz, or eQTLGen's allele frequency file.")
    exposure_type: TraitType | None = option(None, "Default: quant, unless the file shows otherwise.")
    exposure_n: float | None = option(None, _N)
    exposure_sd: float | None = option(None, _SD)


@dataclass(frozen=True)
class OutcomeFlags(_Flags):
    """How to read the outcome."""

    outcome_columns: str | None = option(None, _COLUMNS, metavar=_ROLES)
    outcome_trait: str | None = option(None, _TRAIT)
    outcome_n: float | None = option(None, _N)


@dataclass(frozen=True)
class ColocOutcomeFlags(OutcomeFlags):
    """How to read the outcome. Colocalisation also needs its type and SD."""

    outcome_type: TraitType | None = option(None, _TYPE)
    outcome_sd: float | None = option(None, _SD)


@dataclass(frozen=True)
class RunOutcomeFlags(_Flags):
    """How to read the outcomes of a run."""

    outcome_type: list[str] | None = option(None, _TYPE + _EACH, metavar="quant|binary")
    outcome_name: list[str] | None = option(None, _NAME + _EACH)
    outcome_columns: list[str] | None = option(None, _COLUMNS + _EACH, metavar=_ROLES)
    outcome_trait: list[str] | None = option(None, _TRAIT + _EACH)
    outcome_n: list[float] | None = option(None, _N + _EACH)
    outcome_sd: list[float] | None = option(None, _SD + _EACH)


@dataclass(frozen=True)
class GwasFlags(_Flags):
    """How to read the traits of a genetic correlation."""

    gwas_name: list[str] | None = option(None, _NAME + _EACH)
    gwas_columns: list[str] | None = option(None, _COLUMNS + _EACH, metavar=_ROLES)
    gwas_trait: list[str] | None = option(None, _TRAIT + _EACH)
    gwas_n: list[float] | None = option(None, _N + _EACH)


@dataclass(frozen=True)
class ClassFlags:
    """How sites are judged and summed."""

    outcome: str | None = option(None, "The outcome to use, if the table has several.")
    fdr: float = option(0.05, "A causal site needs an FDR below this.")
    min_h4: float | None = option(None, "A causal site needs a PP.H4 above this. Default: 0.7; paper: 0, for no need.")
    score_from: ScoreFrom = option("PP.H4", "The causality score's probability.")
    top: int = option(3000, "Sites in the cumulative effect.")
    permutations: int = option(10_000, "Shuffles for its test.")
    seed: int = 0
    preset: Preset = "default"


@app.command(context_settings={"allow_extra_args": True})
@command
def run(
    context: typer.Context,
    meqtl: Meqtl,
    cpgs: Cpgs,
    outcome: Annotated[list[str], typer.Option(help="GWAS statistics. Repeat it or use commas.")],
    ld: Ld,
    coloc: Annotated[bool, typer.Option("--coloc", help="Colocalise the hits at FDR < 0.05.")] = False,
    instruments: Annotated[Path | None, typer.Option(help="Also write every CpG's instruments to this table.")] = None,
    genes: Annotated[Path | None, typer.Option(help="A BED file of genes, to name the nearest to each CpG.")] = None,
    known: Annotated[
        str | None, typer.Option(help="A clock or list of CpGs known to act on the outcome, to see how they rank.")
    ] = None,
    show: Annotated[
        list[str] | None, typer.Option(help="CpGs whose instruments the report shows. Repeat it or use commas.")
    ] = None,
    work_dir: Annotated[
        Path | None, typer.Option(help="Keep finished regions here. Default: beside the output, until it is written.")
    ] = None,
    meqtl_sd: Annotated[float | None, typer.Option(help="The SD of methylation. Default: estimated.")] = None,
    prevalence: Annotated[
        list[float] | None,
        typer.Option(
            help="A binary outcome's share of cases in the population, which the test of direction needs. "
            "Give it once, or once for each binary outcome."
        ),
    ] = None,
    seed: int = 0,
    preset: Preset = "default",
    *,
    output: ReportOutput,
    options: RunOptions,
    coloc_options: ColocOptions,
    meqtl_flags: MeqtlFlags,
    outcome_flags: RunOutcomeFlags,
    workers: Workers,
) -> None:
    """Estimate the causal effect of every CpG on one or more outcomes."""
    from epibridge_plugins.mr.pipeline.staging import work_beside

    if context.args and len(outcome) > 1:
        raise UsageError("List the outcomes after one --outcome, or repeat --outcome for each, but not both.")
    extra = Output(instruments)
    with work_beside(output.output) if output.output else nullcontext() as scratch:
        result = mr.run(
            meqtl_flags.study(meqtl, sd=meqtl_sd),
            cpgs,
            outcome_flags.studies(split_commas([*outcome, *context.args])),
            ld,
            preset=preset,
            options=options,
            prevalence=prevalence,
            coloc=coloc and coloc_options,
            genes=genes,
            known=known,
            show=split_commas(show),
            all_instruments=instruments is not None,
            work_dir=work_dir or scratch,
            seed=seed,
        )
        output.write(result.results, (extra, result.instruments))


@app.command()
@command
def coloc(
    exposure: Annotated[Path, typer.Argument(help="Statistics of the exposure in one region.")],
    outcome: Annotated[Path, typer.Argument(help="Statistics of the outcome.")],
    ld: Annotated[
        str | None, typer.Option(help=f"Also condition on each signal. {_LD_HELP}", metavar="PLINK_PREFIX")
    ] = None,
    region: Annotated[str | None, typer.Option(help="Use only this region.", metavar="CHR:START-END")] = None,
    preset: Preset = "default",
    *,
    output: Output,
    options: ColocOptions,
    exposure_flags: ExposureFlags,
    outcome_flags: ColocOutcomeFlags,
) -> None:
    """Test whether two traits share a causal SNP."""
    studies = exposure_flags.study(exposure), outcome_flags.study(outcome)
    output.write(mr.coloc(*studies, ld=ld, region=region, preset=preset, options=options))


@app.command()
@command
def mediate(
    meqtl: Meqtl,
    cpgs: Cpgs,
    eqtl: Annotated[Path, typer.Option(help="eQTL statistics: eQTLGen, BESD or a table with a gene column.")],
    outcome: Annotated[Path, typer.Option(help="GWAS statistics.")],
    ld: Ld,
    only: Annotated[
        list[str] | None, typer.Option(help="Analyse only these CpGs, or the causal ones in this table of mr classify.")
    ] = None,
    genes: Annotated[Path | None, typer.Option(help="gene, chr and pos, if the eQTL file lacks them.")] = None,
    transcripts: Annotated[
        Path | None, typer.Option(help="Also write a row per candidate transcript to this table.")
    ] = None,
    preset: Preset = "default",
    *,
    output: ReportOutput,
    options: MediationOptions,
    meqtl_flags: MeqtlFlags,
    eqtl_flags: EqtlFlags,
    outcome_flags: OutcomeFlags,
    workers: Workers,
) -> None:
    """Estimate how much of a CpG's effect passes through nearby transcripts."""
    extra = Output(transcripts)
    result = mr.mediate(
        meqtl_flags.study(meqtl),
        cpgs,
        eqtl_flags.study(eqtl),
        outcome_flags.study(outcome),
        ld,
        only=split_commas(only),
        genes=genes,
        preset=preset,
        options=options,
    )
    output.write(result.results, (extra, result.transcripts))


@app.command()
@command
def rg(
    gwas: Annotated[list[Path], typer.Argument(help="GWAS statistics of two or more traits.")],
    ld_scores: Annotated[str, typer.Option(help="The folder or prefix of LDSC's .l2.ldscore.gz files.")],
    weights: Annotated[str | None, typer.Option(help="LD scores for the weights. Default: the same.")] = None,
    m: Annotated[float | None, typer.Option("--m", help="SNPs behind the scores. Default: from .l2.M_5_50.")] = None,
    min_info: Annotated[float, typer.Option(help="Drop SNPs with a lower imputation score.")] = 0.9,
    min_maf: Annotated[float, typer.Option(help="Drop SNPs with a lower minor allele frequency.")] = 0.05,
    two_step: Annotated[float | None, typer.Option(help="First fit the intercepts on SNPs with z² below this.")] = None,
    *,
    output: ReportOutput,
    flags: GwasFlags,
    workers: Workers,
) -> None:
    """Estimate the genetic correlation of each pair of traits by LD score regression."""
    studies = flags.studies(gwas)
    output.write(mr.rg(studies, ld_scores, weights=weights, m=m, min_info=min_info, min_maf=min_maf, two_step=two_step))


@app.command()
@command
def classify(
    results: Annotated[Path, typer.Argument(help="The table from mr run.")],
    age_effects: Annotated[Path, typer.Option(help="A table with cpg, b_age and sd, such as train screen writes.")],
    higher_is: Annotated[Literal["healthier", "worse"], typer.Option(help="What a higher outcome means.")],
    cumulative: Annotated[Path | None, typer.Option(help="Also write the cumulative effect to this table.")] = None,
    *,
    output: ReportOutput,
    flags: ClassFlags,
) -> None:
    """Class CpGs as protective or damaging, and score their causality."""
    extra = Output(cumulative)
    result = mr.classify(results, age_effects, higher_is=higher_is, **vars(flags))
    output.write(result.sites, (extra, result.cumulative))


@app.command()
@command
def example(
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder to write to.")],
    cpgs: Annotated[int, typer.Option(help="How many CpGs to simulate.")] = 300,
    people: Annotated[int, typer.Option(help="Also simulate two cohorts of this size, with betas and survival.")] = 0,
    seed: int = 0,
) -> None:
    """Write simulated inputs with known causal CpGs."""
    truth = mr.example(output, cpgs=cpgs, people=people, seed=seed)
    note(
        f"Wrote {len(truth):,} CpGs to {output}; truth.tsv marks the {(truth['true_effect'] != 0).sum():,} causal ones."
    )
