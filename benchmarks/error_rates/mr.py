"""The ``mr`` commands, on meQTLs from 27,750 people, outcomes from 500,000 and an LD panel of 503 others."""

from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import polars as pl
from scipy.stats import norm

from epibridge_plugins import mr
from error_rates import coverage, null_rate, share
from error_rates._genetics import Genome, Region, genotypes

N_MEQTL, N_EQTL, N_OUTCOME = 27_750, 30_000, 500_000
EXPLAINED = (0.02, 0.4)
DIAGNOSTICS = ("gEgger intercept", "egger_int_p"), ("Cochran's Q", "ivw_q_p"), ("Rücker's Q", "egger_q_p")
Z = norm.isf(0.025)


def simulated_regions(random):
    return [Region(genotypes(random, 150)) for _ in range(8)]


@contextmanager
def simulated_genome(random, loci, most_meqtls=3, explained=EXPLAINED):
    """A genome, and the true effects of its SNPs on methylation."""
    with TemporaryDirectory() as folder:
        genome = Genome(random, Path(folder), simulated_regions(random), max(round(loci), 10))
        yield genome, genome.each(lambda region: region.qtl(random, explained, most_meqtls))


def run(genome, methylation, outcomes, people=N_MEQTL, **options):
    """The results for each of ``outcomes``, which are true effects or studies."""
    studies = [
        mr.Study(genome.study(outcome, N_OUTCOME), type="quant", name=str(number))
        if isinstance(outcome, np.ndarray)
        else mr.Study(outcome, name=str(number))
        for number, outcome in enumerate(outcomes)
    ]
    meqtl = genome.study(methylation, people, "cpg")
    results = mr.run(meqtl, genome.cpgs, studies, genome.panel, **options).results
    return [rows.sort_values("cpg") for _, rows in results.groupby("outcome", sort=False)]


def interval(command, setting, b, se, truth):
    return coverage(command, setting, b - Z * se, b + Z * se, truth)


def estimates(random, effort):
    with simulated_genome(random, 1500 * effort) as (genome, meqtls):
        found = run(genome, meqtls, [effect * meqtls for effect in (0, 0, 0.2, 0.2, 1)])
    null, true, tied = pd.concat(found[:2]), pd.concat(found[2:4]), found[4]
    yield null_rate("mr run", "Reported estimate", null["p"])
    yield coverage("mr run", "Reported estimate, effect 0.2", true["lower"], true["upper"], 0.2)
    for name, prefix in ("gEgger slope", "egger"), ("Weighted median", "median"):
        yield null_rate("mr run", name, null[f"{prefix}_p"])
        yield interval("mr run", f"{name}, effect 0.2", true[f"{prefix}_b"], true[f"{prefix}_se"], 0.2)
    for name, column in DIAGNOSTICS:
        yield null_rate("mr run", f"{name}, no effect", null[column])
        yield null_rate("mr run", f"{name}, effect 0.2", true[column])
    yield null_rate("mr run", "Steiger, equal r²", tied["steiger_p"])
    yield interval("mr run", "The SNP at the CpG alone, effect 0.2", true["cpg_snp_b"], true["cpg_snp_se"], 0.2)
    right = true["correct_direction"].dropna()
    yield share("mr run", "Effect 0.2", "`correct_direction` true", right, at_least=0.95)


def small_study(random, effort):
    """meQTLs from 1,000 people, many of which only just pass the threshold. Their errors outweigh the outcome's."""
    with simulated_genome(random, 3000 * effort, explained=(0.05, 0.5)) as (genome, meqtls):
        null, true = run(genome, meqtls, [0 * meqtls, 0.2 * meqtls], 1000, options=mr.RunOptions(median_draws=200))
    yield null_rate("mr run", "1,000 people for meQTLs", null["p"])
    yield coverage("mr run", "The same, effect 0.2", true["lower"], true["upper"], 0.2)
    for name, prefix in ("gEgger slope", "egger"), ("weighted median", "median"):
        yield interval("mr run", f"The same, {name}", true[f"{prefix}_b"], true[f"{prefix}_se"], 0.2)
    for name, column in DIAGNOSTICS:
        yield null_rate("mr run", f"The same, {name}", true[column])


def across_cpgs(random, effort):
    """Outcomes with unrelated effects, on loci of one to four CpGs that share their meQTLs."""
    with simulated_genome(random, 120) as (genome, meqtls):
        loci = np.arange(120).repeat(random.integers(1, 5, 120))
        cpgs = genome.cpgs[loci].select("chr", "pos", locus="cpg").with_row_index()
        cpgs = cpgs.with_columns(cpg=pl.format("cg{}", "index"))
        meqtl = genome.study(meqtls, N_MEQTL, "locus").join(cpgs["locus", "cpg"], on="locus")
        outcomes = [
            mr.Study(genome.study(random.normal(0, 0.07, (120, 1)) * meqtls, N_OUTCOME), type="quant", name=str(number))
            for number in range(max(round(50 * np.sqrt(effort)), 2))
        ]
        found = mr.run(meqtl, cpgs, outcomes, genome.panel, options=mr.RunOptions(median_draws=0))
    yield null_rate("mr run", "Correlation between outcomes, clustered CpGs", found.correlations["p"])
    known = np.arange(120) < 20
    scores = (np.abs(random.normal(0, np.where(known, 2.5, 1))) for _ in range(round(2000 * effort)))
    areas = pd.DataFrame(mr.roc_area(score[loci], known[loci], loci) for score in scores)
    # The chance that one centred normal is larger in size than the other.
    yield coverage("mr run", "AUC, 20 known loci of 120", areas["lower"], areas["upper"], np.arctan(2.5) * 2 / np.pi)


def discoveries(random, effort):
    """Many small epigenomes, each an outcome of its own, in which no CpG acts and half have no meQTL."""
    with simulated_genome(random, 20) as (genome, meqtls):
        meqtls[::2] = 0
        found = run(genome, meqtls, [0 * meqtls] * round(400 * effort), options=mr.RunOptions(median_draws=0))
    any_hit = [(rows["p_fdr"] < 0.05).any() for rows in found]
    yield share("mr run", "No CpG acts", "outcomes with a hit at FDR < 0.05", any_hit, at_most=0.065)
    with simulated_genome(random, 500 * effort) as (genome, meqtls):
        (rows,) = run(genome, 0 * meqtls, [0 * meqtls])
    yield share("mr run", "CpGs with no meQTL", "given an estimate", rows["b"].notna(), at_most=0.01)


def reverse_causation(random, effort):
    """SNPs act on the outcome, or on the liability to a disease, which changes methylation or does not."""
    with simulated_genome(random, 1000 * effort) as (genome, _):
        on_outcome = genome.each(lambda region: region.qtl(random, (0.005, 0.02)))
        null = pd.concat(run(genome, 0 * on_outcome, [on_outcome])[0] for _ in range(2))
        prevalence, n = 0.01, 400_000
        slope = norm.pdf(norm.isf(prevalence)) / (prevalence * (1 - prevalence))
        disease = genome.study(on_outcome, n * prevalence * (1 - prevalence) * slope**2)
        disease = disease.with_columns(pl.col("beta", "se") * slope, n=n)
        trait, disease = run(genome, 0.5 * on_outcome, [on_outcome, disease], prevalence=prevalence)
    yield null_rate("mr run", "Reverse MR", null["reverse_p"])
    yield interval("mr run", "Reverse MR, effect 0.5", trait["reverse_b"], trait["reverse_se"], 0.5)
    for name, rows in ("A trait", trait), ("A disease of 1%", disease):
        passed = rows["status"][rows["b"].notna()] == "ok"
        yield share("mr run", f"{name} changes methylation", "not marked `reversed`", passed, at_most=0.065)


def linkage(random, effort):
    """An inert CpG whose meQTL is in LD with a GWAS hit of z = 7, against a CpG with an effect of 0.05."""
    for most, meqtls_named in (1, "one meQTL"), (3, "up to three meQTLs"):
        with simulated_genome(random, 300 * effort, most) as (genome, meqtls):
            hits = genome.each(lambda region, qtl: region.neighbour(random, qtl, 7 / np.sqrt(N_OUTCOME)), meqtls)
            found = run(genome, meqtls, [hits, 0.05 * meqtls], coloc=True)
        ages = genome.cpgs.select("cpg", b_age=0.001, sd=0.05)
        inert, causal = (
            rows["cpg"].isin(sites["cpg"][sites["causal"].fillna(False)])
            for rows in found
            for sites in [mr.classify(rows, ages, higher_is="healthier", permutations=1).sites]
        )
        command = "mr coloc, classify"
        yield share(command, f"Inert beside a GWAS hit, {meqtls_named}", "called causal", inert, at_most=0.1)
        yield share(command, f"Effect 0.05, {meqtls_named}", "called causal", causal, at_least=0.8)


def second_signals(random, effort):
    """The outcome has a stronger signal of its own beside one that it shares with the CpG, or that is only in LD."""
    with simulated_genome(random, 600 * effort, 1) as (genome, meqtls):
        own = genome.each(lambda region: region.qtl(random, (4e-4, 8e-4), 1))
        hits = genome.each(lambda region, qtl: region.neighbour(random, qtl, 7 / np.sqrt(N_OUTCOME)), meqtls)
        inert, causal = run(genome, meqtls, [own + hits, own + 0.05 * meqtls], coloc=True)
    for name, rows, bound in ("Inert", inert, {"at_most": 0.1}), ("Effect 0.05", causal, {}):
        yield share("mr coloc", f"{name}, beside a second GWAS signal", "PP.H4 above 0.7", rows["PP.H4"] > 0.7, **bound)


def cumulative(random, effort):
    """Neighbours share their age effects and their causal effects, which are noisier where age matters more."""
    clusters = np.arange(100).repeat(random.geometric(1 / 4, 100))
    sites = pl.DataFrame({"chr": 1, "pos": 500_000 * (1 + clusters) + np.arange(len(clusters))})
    sites = sites.with_columns(cpg=pl.format("cg{}", "pos"), p_fdr=0.5, sd=0.05)

    def test(damage, noisier=1):
        b_age, b = 0.9 * random.standard_normal((2, 100))[:, clusters] + random.normal(0, 0.44, (2, len(clusters)))
        table = sites.with_columns(b_age=b_age / 1000, b=(b * (1 + noisier * np.abs(b_age)) - damage * b_age) / 100)
        found = mr.classify(table, table, higher_is="healthier", top=50, permutations=99)
        return dict(zip(("p_effects", "p_sizes"), found.correlations["p"], strict=True), **found.cumulative.iloc[-1])

    null = pd.DataFrame(test(0) for _ in range(round(1000 * effort)))
    yield null_rate("mr classify", "Cumulative effect, clustered sites", null["p"])
    yield null_rate("mr classify", "The same, p for damage", null["p_damage"])
    yield null_rate("mr classify", "Correlation with age effects", null["p_effects"])
    yield null_rate("mr classify", "The same, by size", [test(0, 0)["p_sizes"] for _ in range(round(500 * effort))])
    found = [test(1)["p_damage"] < 0.05 for _ in range(round(100 * effort))]
    yield share("mr classify", "Cumulative effect, ageing damages", "found at p < 0.05", found, at_least=0.8)


def mediation(random, effort):
    """A CpG changes a transcript by 0.5, and the outcome through it alone, or directly alone, by 0.1."""
    with simulated_genome(random, 500 * effort) as (genome, meqtls):
        # A fifth of the transcripts have no eQTL but the CpG's, so that the two paths cannot be told apart.
        own = genome.each(lambda region: region.qtl(random, (0.01, 0.1)) * (random.random() < 0.8))
        meqtl, genes, expression = (
            genome.study(meqtls, N_MEQTL, "cpg"),
            genome.cpgs.rename({"cpg": "gene"}),
            0.5 * meqtls + own,
        )

        def mediate(on_transcript, on_outcome):
            eqtl, outcome = genome.study(on_transcript, N_EQTL, "gene"), genome.study(on_outcome, N_OUTCOME)
            return mr.mediate(meqtl, genome.cpgs, eqtl, outcome, genome.panel, genes=genes)

        nothing, through, direct = (
            mediate(0 * own, 0 * own),
            mediate(expression, 0.2 * expression),
            mediate(expression, 0.1 * meqtls),
        )
    command = "mr mediate"
    yield null_rate(
        command,
        "Total effect, and on a transcript",
        [*nothing.results["p_total"], *nothing.transcripts["p_expression"]],
    )
    yield null_rate(command, "Direct effect, when all is mediated", through.results["p_direct"])
    yield null_rate(command, "A transcript's effect on the outcome", direct.transcripts["p_outcome"])
    yield interval(command, "Total effect 0.1", direct.results["b_total"], direct.results["se_total"], 0.1)
    yield interval(command, "Direct effect 0.1", direct.results["b_direct"], direct.results["se_direct"], 0.1)
    yield interval(
        command, "A transcript's effect 0.2", through.transcripts["b_outcome"], through.transcripts["se_outcome"], 0.2
    )


def small_mediation(random, effort):
    """meQTLs from 1,000 people. The CpG acts directly by 0.1, and changes a transcript that does not act."""
    with simulated_genome(random, 1000 * effort, explained=(0.1, 0.5)) as (genome, meqtls):
        expression = 0.5 * meqtls + genome.each(lambda region: region.qtl(random, (0.03, 0.1)))
        meqtl, eqtl = genome.study(meqtls, 1000, "cpg"), genome.study(expression, N_EQTL, "gene")
        outcome, genes = genome.study(0.1 * meqtls, N_OUTCOME), genome.cpgs.rename({"cpg": "gene"})
        found = mr.mediate(meqtl, genome.cpgs, eqtl, outcome, genome.panel, genes=genes).results
    yield interval("mr mediate", "1,000 people for meQTLs, direct effect", found["b_direct"], found["se_direct"], 0.1)


def single_transcripts(random, effort):
    """A CpG changes two transcripts by 0.5. One carries all of its effect of 0.1, and the other none."""
    with simulated_genome(random, 400 * effort) as (genome, meqtls):
        active, idle = (0.5 * meqtls + genome.each(lambda region: region.qtl(random, (0.01, 0.1))) for _ in range(2))
        eqtl = pl.concat(
            genome.study(effects, N_EQTL, "cpg")
            .join(genome.cpgs.select("cpg", gene_chr="chr", gene_pos="pos"), on="cpg")
            .select(pl.exclude("cpg"), gene=name + pl.col("cpg"))
            for name, effects in (("active", active), ("idle", idle))
        )
        meqtl, outcome = genome.study(meqtls, N_MEQTL, "cpg"), genome.study(0.2 * active, N_OUTCOME)
        found = mr.mediate(meqtl, genome.cpgs, eqtl, outcome, genome.panel)
    alone = found.transcripts[found.transcripts["transcript"].str.startswith("active")]
    yield null_rate("mr mediate", "Direct effect beside the one mediator of two", alone["p_direct"])
    top = found.results.query("status == 'ok'")["top_transcript"].dropna().str.startswith("active")
    yield share("mr mediate", "The same", "named as `top_transcript`", top, at_least=0.8)


def correlation(random, effort):
    """Polygenic traits of heritability 0.3, from studies that share half of their people."""
    regions = [Region(genotypes(random, 30, 1000)) for _ in range(20)]
    ld, roots = np.stack([region.ld for region in regions]), np.stack([region.root for region in regions])
    repeats, n = 20, 10_000
    scores = np.repeat((ld**2).sum(axis=2)[:, None], repeats, axis=1).ravel()
    sizes = np.full(len(scores), n)

    def pair(r):
        shared, own = random.standard_normal((2, len(regions), repeats, 30))
        return np.stack([shared, r * shared + np.sqrt(1 - r**2) * own])

    def fit(rg):
        z = pair(rg) @ ld * np.sqrt(0.3 * n / len(scores)) + pair(0.2) @ roots.swapaxes(1, 2)
        return mr.ld_score_regression(z[0].ravel(), sizes, z[1].ravel(), sizes, scores, scores, len(scores))

    null, true = (
        pd.DataFrame(fit(rg) for _ in range(round(trials * effort))) for rg, trials in ((0, 1000), (0.5, 300))
    )
    yield null_rate("mr rg", "Shared samples", null["p"])
    yield interval("mr rg", "Correlation 0.5", true["rg"], true["rg_se"], 0.5)
    yield interval("mr rg", "Heritability 0.3", null["h2_1"], null["h2_1_se"], 0.3)


SIMULATIONS = [
    estimates,
    small_study,
    across_cpgs,
    discoveries,
    reverse_causation,
    linkage,
    second_signals,
    cumulative,
    mediation,
    small_mediation,
    single_transcripts,
    correlation,
]
