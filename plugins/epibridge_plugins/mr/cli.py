"""The ``mr`` commands."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Literal

import typer

from epibridge import UsageError, Workers
from epibridge.plugin import Output, Preset, ReportOutput, command, group, note, split_commas, together
from epibridge_plugins import mr
from epibridge_plugins.mr.flags import (
    ColocOutcomeFlags,
    EqtlFlags,
    ExposureFlags,
    GwasFlags,
    MeqtlFlags,
    OutcomeFlags,
    RunOutcomeFlags,
)
from epibridge_plugins.mr.options import ColocOptions, MediationOptions, RunOptions, ScoreFrom

app = group()

Meqtl = Annotated[Path, typer.Option(help="meQTL statistics: GoDMC, BESD or a table with a cpg column.")]
Cpgs = Annotated[Path, typer.Option(help="The CpGs to test, with cpg, chr and pos; or an array's name, for hg38.")]
_LD_HELP = "A PLINK panel. For a file set per chromosome, write {chr} for the number."
Ld = Annotated[str, typer.Option(help=_LD_HELP, metavar="PLINK_PREFIX")]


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
    from epibridge_plugins.mr.pipeline.store import work_beside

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
        with together():
            if instruments:
                extra.write(result.instruments)
            output.write(result.results)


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
    with together():
        if transcripts:
            extra.write(result.transcripts)
        output.write(result.results)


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
    outcome: Annotated[str | None, typer.Option(help="The outcome to use, if the table has several.")] = None,
    fdr: Annotated[float, typer.Option(help="A causal site needs an FDR below this.")] = 0.05,
    min_h4: Annotated[
        float | None, typer.Option(help="A causal site needs a PP.H4 above this. Default: 0.7; paper: 0, for no need.")
    ] = None,
    score_from: Annotated[ScoreFrom, typer.Option(help="The causality score's probability.")] = "PP.H4",
    top: Annotated[int, typer.Option(help="Sites in the cumulative effect.")] = 3000,
    permutations: Annotated[int, typer.Option(help="Shuffles for its test.")] = 10_000,
    cumulative: Annotated[Path | None, typer.Option(help="Also write the cumulative effect to this table.")] = None,
    seed: int = 0,
    preset: Preset = "default",
    *,
    output: ReportOutput,
) -> None:
    """Class CpGs as protective or damaging, and score their causality."""
    extra = Output(cumulative)
    result = mr.classify(
        results,
        age_effects,
        higher_is=higher_is,
        outcome=outcome,
        preset=preset,
        fdr=fdr,
        min_h4=min_h4,
        score_from=score_from,
        top=top,
        permutations=permutations,
        seed=seed,
    )
    with together():
        if cumulative:
            extra.write(result.cumulative)
        output.write(result.sites)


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
