"""The report sections of the ``mr`` commands, and the methods paragraph."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from epibridge.plugin import Plot, ReportSection, RunRecord, Section, count
from epibridge_plugins.mr import figures
from epibridge_plugins.mr.options import COLOCALISED, SIGNIFICANCE

_PAPER = "Ying et al. (2024, Nature Aging 4:231-246)"
_Parts = list[str | pd.DataFrame | Plot]
_HIT_COLUMNS = ["outcome", "cpg", "k", "method", "b", "se", "p", "p_fdr", "ld_condition", "PP.H4", "conditional_H4"]
_HIT_COLUMNS += ["nearest_gene", "cpg_snp"]
_MOST_HITS = 25
_STAR = f"A star marks p < {SIGNIFICANCE} after Bonferroni's adjustment."


def _methods(results: pd.DataFrame, record: RunRecord) -> Section:
    given, settings = record["options"], record["details"]["settings"]
    sentences = _run_sentences if record["command"] == "mr run" else _class_sentences
    last = f"The analysis used epibridge {record['versions']['epibridge']} with the {given['preset']} preset."
    return Section("Methods", [" ".join([*sentences(given, settings), last])])


def _run_sentences(given: dict[str, Any], settings: dict[str, Any]) -> Iterator[str]:
    yield f"Following {_PAPER}, we estimated the effect of each CpG by two-sample Mendelian randomisation."
    p, fdr = settings["instrument_p"], settings["instrument_fdr"]
    yield (
        f"Instruments were meQTLs within {settings['window'] / 1000:,.10g} kb of the CpG with "
        f"{f'p < {p:g}' if p else f'a false discovery rate under {fdr:g}'}, clumped at r² {settings['clump_r2']:g} in "
        "a reference panel."
    )
    yield (
        "We used the Wald ratio for one instrument, and for more the inverse-variance weighted estimate with allowance "
        "for their correlation (Burgess et al. 2016, Statistics in Medicine 35:1880-1906)."
    )
    if settings["intercept_p"]:
        yield f"Egger regression replaced it where the intercept had p < {settings['intercept_p']:g}."
    if given["preset"] != "paper":
        yield "Standard errors allowed for error in the meQTL effects and for the size of the panel."
    yield "The false discovery rate was controlled for each outcome by the method of Benjamini and Hochberg (1995)."
    if "p12" in settings:
        yield (
            f"CpGs at a rate under {SIGNIFICANCE} were tested for colocalisation (Giambartolomei et al. 2014, PLoS "
            f"Genetics 10:e1004383), with priors of {settings['p1']:g} and {settings['p2']:g} for either trait and "
            f"{settings['p12']:g} for both."
        )


def _class_sentences(given: dict[str, Any], settings: dict[str, Any]) -> Iterator[str]:
    yield (
        f"Following {_PAPER}, we called a CpG protective if its change with age moves the outcome towards health, and "
        f"damaging if away from it. A higher outcome was taken as {given['higher_is']}."
    )
    shared = f" and a probability of colocalisation above {settings['min_h4']:g}" if settings["min_h4"] else ""
    yield f"A causal CpG had a false discovery rate under {given['fdr']:g}{shared}."


def _overview(results: pd.DataFrame, record: RunRecord) -> Section:
    statuses = results.groupby(["outcome", "status"], sort=False).size().rename("CpGs").reset_index()
    hits = results[(results["status"] == "ok") & (results["p_fdr"] < SIGNIFICANCE)].sort_values("log10_p")
    best = hits.groupby("outcome").head(_MOST_HITS).filter(_HIT_COLUMNS)
    summary = f"Hits at FDR < {SIGNIFICANCE}: {len(hits):,}. The strongest {_MOST_HITS} of each outcome are listed."
    summary += " A CpG that only lies near a GWAS hit is a hit too: PP.H4 tells it from a causal one."
    tested = int((results["status"] == "ok").sum())
    found = [f"Of {count(tested, 'test')} of a CpG on an outcome, {len(hits):,} passed an FDR of {SIGNIFICANCE:.0%}."]
    attention = [f"Another {len(results) - tested:,} could not be tested."] * (tested < len(results))
    if len(hits) and ("PP.H4" not in hits or hits["PP.H4"].isna().all()):
        attention.append("No hit was colocalised, so each may only lie near a GWAS hit. Run again with --coloc.")
    parts = [statuses, summary, best] if len(hits) else [statuses, "No CpG is a hit."]
    return Section("Hits", parts, found, attention)


def _outcomes(results: pd.DataFrame, record: RunRecord) -> Section | None:
    pairs = record.kept["mr run"].correlations
    if pairs.empty:
        return None
    estimated = results["status"] == "ok"
    strict = estimated & (results["p_bonferroni"] < SIGNIFICANCE)
    kinds = {"FDR": estimated & (results["p_fdr"] < SIGNIFICANCE), "Bonferroni": strict}
    for column in results.columns.intersection(["PP.H4", "conditional_H4"]):
        kinds[f"Bonferroni, {column} > {COLOCALISED}"] = strict & (results[column] > COLOCALISED)
    counts = pd.DataFrame(kinds).groupby(results["outcome"], sort=False).sum()
    caption = "Spearman's correlation of the effects of the CpGs that are hits for at least half the outcomes. "
    parts: _Parts = [
        Plot(figures.hits_figure(counts), f"Hits at an adjusted p below {SIGNIFICANCE}.", counts.reset_index()),
        Plot(figures.correlation_figure(pairs), caption + _STAR, pairs),
        pairs,
        "background_rho is among the CpGs that are no hit. People who are in both GWAS move it, and rho with it.",
    ]
    return Section("Outcomes compared", parts)


def _genome(results: pd.DataFrame, record: RunRecord) -> Section | None:
    parts: _Parts = []
    for outcome, rows in results.groupby("outcome", sort=False):
        if (rows["status"] == "ok").any():
            data = rows.loc[rows["status"] == "ok", ["cpg", "chr", "pos", "b", "log10_p", "p_fdr"]]
            parts.append(
                Plot(figures.genome_figure(rows), f"{outcome}: hits at FDR < {SIGNIFICANCE} are in colour.", data)
            )
            if "PP.H4" in rows and len(hits := rows.dropna(subset="PP.H4")):
                caption = f"{outcome}: each hit's effect, weighted by the probability that it colocalises."
                data = hits.filter(["cpg", "chr", "pos", "b", "PP.H4", "nearest_gene"])
                parts.append(Plot(figures.colocalised_figure(rows), caption, data))
            caption = f"{outcome}: the band holds 95% of independent null tests. Neighbouring CpGs are not independent."
            parts.append(Plot(figures.qq_figure(rows), caption))
    return Section("Effects along the genome", parts) if parts else None


def _instruments(results: pd.DataFrame, record: RunRecord) -> Section | None:
    instruments, parts = record.kept["mr run"].instruments, _Parts()
    for outcome, rows in results.groupby("outcome", sort=False):
        strongest = rows[rows["status"] == "ok"].nsmallest(1, "log10_p")["cpg"]
        for cpg in record.kept["mr show"] or strongest:
            snps = instruments[(instruments["cpg"] == cpg) & (instruments["outcome"] == outcome)]
            if snps.empty:
                parts.append(f"{cpg} has no instruments for {outcome}.")
            else:
                caption = f"{cpg} and {outcome}: each SNP's effects with 95% intervals, and the fitted slopes."
                parts.append(Plot(figures.instruments_figure(rows, snps, cpg), caption, snps))
                parts.append(snps.drop(columns=["outcome", "cpg"]))
    return Section("Instruments", parts) if parts else None


def _cpg_snps(results: pd.DataFrame, record: RunRecord) -> Section | None:
    rows = results[results["status"] == "ok"]
    has_snp, hit = rows["cpg_snp"].notna(), rows["p_fdr"] < SIGNIFICANCE
    if not has_snp.any():
        return None
    counts = has_snp.groupby([rows["outcome"], hit.rename("hit")]).agg(["size", "sum", "mean"])
    parts: _Parts = [counts.set_axis(["CpGs", "with a SNP", "share"], axis=1).reset_index()]
    for outcome, hits in rows[hit & rows["cpg_snp_b"].notna()].groupby("outcome", sort=False):
        caption = f"{outcome}: hits with a SNP at their C or G. Points off the line speak against the CpG itself "
        caption += "acting. Points on it prove less, as that SNP is often among the instruments or in LD with them."
        parts.append(Plot(figures.cpg_snp_figure(hits), caption, hits[["cpg", "b", "cpg_snp_b", "cpg_snp_se"]]))
    return Section("SNPs at the CpG", parts)


def _known(results: pd.DataFrame, record: RunRecord) -> Section | None:
    areas = record.kept["mr run"].recovery
    parts: _Parts = [
        Plot(figures.roc_figure(results[results["outcome"] == outcome]), f"{outcome}: ROC curves of each ranking.")
        for outcome in areas.dropna(subset="auc")["outcome"].unique()
    ]
    return Section("Known CpGs", [*parts, areas]) if len(areas) else None


def _dropped(results: pd.DataFrame, record: RunRecord) -> Section:
    return Section("SNPs left out", [record.kept["mr run"].dropped])


def _classes(sites: pd.DataFrame, record: RunRecord) -> Section:
    cumulative = record.kept["mr classify"].cumulative
    p = cumulative["p_damage"].iloc[-1]
    causal = sites[sites["causal"].fillna(False).astype(bool)]
    classes, judged = causal["class"].value_counts(), sites["causal"].notna().any()
    found = (
        f"Taken as causal, of {count(len(sites), 'CpG')}: {classes.get('protective', 0):,} "
        f"protective and {classes.get('damaging', 0):,} damaging."
    )
    unjudged = "No CpG can be called causal without colocalisation."
    return Section(
        "Protective and damaging sites",
        [
            Plot(
                figures.age_figure(sites),
                "A protective site changes with age in the direction of health. Bars are ± 1 SE.",
            ),
            causal.groupby(["class", "with_age"]).size().rename("causal CpGs").reset_index() if judged else unjudged,
            Plot(
                figures.cumulative_figure(cumulative),
                f"The band is the null's mean ± 1.96 SD. At the last site the permutation p for damage is {p:.2g}."
                if pd.notna(p)
                else "The sum is not tested, as the sites have no positions.",
            ),
        ],
        found=[found] if judged else [],
        attention=[] if judged else [unjudged],
    )


def _against_age(sites: pd.DataFrame, record: RunRecord) -> Section:
    parts: _Parts = [
        "Spearman's correlation of the change with age and the causal effect, with their signs and without.",
        record.kept["mr classify"].correlations,
    ]
    if (sites["meqtl_years"] > 0).any():
        caption = "An estimate bears on ageing if an allele moves the site about as far as years or decades do."
        parts.append(Plot(figures.meqtl_years_figure(sites), caption, sites[["cpg", "b_age", "meqtl_years"]]))
    return Section("Genetic effects against age effects", parts)


def _mediation(results: pd.DataFrame, record: RunRecord) -> Section:
    parts: _Parts = [results.groupby("status").size().rename("CpGs").reset_index()]
    split = results[results["status"] == "ok"]
    if len(split):
        data = split[["cpg", "b_total", "p_total", "b_direct", "p_direct", "mediated", "top_transcript"]]
        caption = "A CpG on the diagonal acts directly, and one at a direct effect of 0 wholly through transcripts."
        parts += [Plot(figures.mediation_figure(split), caption, data), data.sort_values("p_total")]
    return Section("Mediation", parts, [f"The effect could be split for {len(split):,} of {len(results):,} CpGs."])


def _genetic_correlation(pairs: pd.DataFrame, record: RunRecord) -> Section:
    plot = Plot(figures.correlation_figure(pairs), f"Genetic correlations by LD score regression. {_STAR}", pairs)
    return Section("Genetic correlation", [plot, pairs])


SECTIONS = [
    ReportSection("mr outcomes", ("mr run",), _outcomes, order=15),
    ReportSection("mr cpg snps", ("mr run",), _cpg_snps, order=33),
    ReportSection("mr known", ("mr run",), _known, order=36),
    ReportSection("mr against age", ("mr classify",), _against_age, order=20),
    ReportSection("mr mediation", ("mr mediate",), _mediation, order=10),
    ReportSection("mr genetic correlation", ("mr rg",), _genetic_correlation, order=10),
    ReportSection("mr methods", ("mr run", "mr classify"), _methods, order=90),
    ReportSection("mr overview", ("mr run",), _overview, order=10),
    ReportSection("mr genome", ("mr run",), _genome, order=20),
    ReportSection("mr instruments", ("mr run",), _instruments, order=30),
    ReportSection("mr dropped", ("mr run",), _dropped, order=40),
    ReportSection("mr classes", ("mr classify",), _classes, order=10),
]
