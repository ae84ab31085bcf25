"""The checks on a run's results, nearest genes, and mediation by single transcripts."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from epibridge import write_report
from epibridge.errors import InputError
from epibridge_plugins import mr
from epibridge_plugins.mr.comparisons import rank_correlation, roc_area
from epibridge_plugins.mr.files.positions import nearest_genes


@pytest.fixture(scope="module")
def both(world):
    outcomes = [mr.Study(world.folder / f"{name}.tsv", type="quant") for name in ("lifespan", "frailty")]
    return world.run(
        outcomes=outcomes, coloc=True, genes=world.folder / "genes.bed", known=world.cpgs["cpg"][::3].tolist()
    )


def test_effects_are_correlated_among_the_hits(both):
    b, q = (both.results.pivot(index="cpg", columns="outcome", values=name) for name in ("b", "p_fdr"))
    hit, (row,) = (q < 0.05).any(axis=1), both.correlations.itertuples()
    expected = [b[rows].corr("spearman").iloc[0, 1] for rows in (hit, ~hit)]
    assert_allclose([row.rho, row.background_rho], expected)
    assert row.cpgs == hit.sum() and row.rho < -0.5 and np.isnan(row.p), "three loci are too few for a test"


def test_copies_of_a_cpg_add_no_evidence():
    random, loci = np.random.default_rng(0), np.arange(200)
    x, y = random.standard_normal((2, 200))
    assert rank_correlation(x, y, loci)["p"] == pytest.approx(stats.spearmanr(x, y).pvalue, abs=0.05)
    for test, second in (rank_correlation, y), (roc_area, x + y > 1):
        assert test(x.repeat(5), second.repeat(5), loci.repeat(5)) == pytest.approx(test(x, second, loci))


def test_the_auc_is_mann_and_whitneys(both):
    rows = both.results.query("outcome == 'frailty'")
    h4 = rows["PP.H4"].fillna(0)
    scores = [-rows["log10_p"], rows["b"].abs(), h4, rows["b"].abs() * h4]
    expected = [stats.mannwhitneyu(score[rows["known"]], score[~rows["known"]]).statistic for score in scores]
    assert_allclose(both.recovery.query("outcome == 'frailty'")["auc"] * 30 * 60, expected)
    curves = mr.roc_figure(rows).axes[0].lines[1:]
    assert_allclose([np.trapezoid(*line.get_data()[::-1]) * 30 * 60 for line in curves], expected)


def test_known_cpgs_must_be_among_those_tested(world):
    with pytest.raises(InputError, match="none of the CpGs"):
        world.run(known="Hannum")


def test_nearest_genes(tmp_path):
    random = np.random.default_rng(0)
    genes = pd.DataFrame({"chr": random.choice(["chr1", "chrX"], 40), "start": random.integers(3000, size=40)})
    genes = genes.assign(end=genes["start"] + random.geometric(0.01, 40), name=[f"g{n}" for n in range(40)])
    genes.to_csv(bed := tmp_path / "genes.bed", sep="\t", header=False, index=False)
    cpgs = pl.DataFrame({"chr": [*[1, 23] * 150, 2, None], "pos": random.integers(1, 3500, 302)}).cast({"chr": pl.Int8})
    found = nearest_genes(cpgs, bed).rows()
    assert found[-2:] == [(None, None)] * 2
    for (number, pos), (name, distance) in zip(cpgs.rows()[:-2], found, strict=False):
        own = genes[genes["chr"] == {1: "chr1", 23: "chrX"}[number]].set_index("name")
        distances = np.maximum(own["start"] + 1 - pos, pos - own["end"]).clip(0)
        assert distance == distances.min() == distances[name]


@pytest.mark.parametrize(("shift", "found"), [(0, True), (-1, True), (1, False), (-2, False)])
def test_a_snp_at_the_c_or_the_g(world, shift, found):
    results = world.run(cpgs=world.cpgs.assign(pos=world.cpgs["pos"] + shift)).results
    expected = world.meqtl.merge(world.cpgs).merge(world.lifespan, on="snp").set_index("cpg")
    rows = results.dropna(subset="cpg_snp").set_index("cpg")
    assert len(expected) == 18 and rows["cpg_snp"].to_dict() == (expected["snp"].to_dict() if found else {})
    if found:
        ratios = rows["cpg_snp_b"].dropna()
        assert len(ratios) > 5
        assert_allclose(ratios, (expected["beta_y"] / expected["beta_x"])[ratios.index])


def test_an_allele_in_years_of_ageing(world, baseline):
    sites = mr.classify(baseline.results, world.age_effects, higher_is="healthier", permutations=1)
    lead = baseline.instruments.groupby("cpg")["bx"].first().abs().to_numpy()
    ages, b = world.age_effects, baseline.results["b"]
    assert_allclose(sites.sites["meqtl_years"], lead * ages["sd"] / ages["b_age"].abs())
    expected = [stats.spearmanr(ages["b_age"], b)[0], stats.spearmanr(ages["b_age"].abs(), b.abs())[0]]
    assert_allclose(sites.correlations["rho"], expected)


def test_each_transcript_is_tried_as_the_only_mediator(world, baseline, tmp_path):
    sites = mr.classify(baseline.results, world.age_effects, higher_is="healthier", permutations=1).sites
    sites.to_csv(tmp_path / "sites.csv", index=False)
    noise = np.random.default_rng(0).normal(0, world.eqtl["se"])
    twins = world.eqtl.assign(gene=world.eqtl["gene"] + "b", beta=world.eqtl["beta"] + noise)

    def mediate(eqtl, only):
        return mr.mediate(world.meqtl, world.cpgs, eqtl, world.lifespan, world.folder / "panel", only=only)

    one, two = mediate(world.eqtl, sites), mediate(pd.concat([world.eqtl, twins]), [f"{tmp_path}/sites.csv"])
    assert one.results["cpg"].tolist() == two.results["cpg"].tolist() == sites["cpg"][sites["causal"]].tolist()
    split = one.results.query("status == 'ok'")
    assert len(split) > 3 and split["top_transcript"].equals(split["transcripts"])
    alone = split.merge(two.transcripts, left_on=["cpg", "transcripts"], right_on=["cpg", "transcript"])
    assert_allclose(alone["mediated_y"], split["mediated"])
    write_report(one.results, tmp_path / "report.html")
    assert "on the diagonal acts directly" in (tmp_path / "report.html").read_text()


def test_the_reports(world, both, cli, tmp_path):
    write_report(both.results, page := tmp_path / "report.html")
    for text in "Outcomes compared", "that it colocalises", "GENE", "SNPs at the CpG", "ROC curves":
        assert text in page.read_text()
    rows = both.results.query("outcome == 'lifespan'")
    top = rows.loc[(rows["b"] * rows["PP.H4"]).abs().idxmax()]
    assert mr.colocalised_figure(rows).axes[0].texts[0].get_text() == f"{top['cpg']} ({top['nearest_gene']})"
    traits = [world.folder / f"trait{n}.sumstats" for n in (1, 2)]
    rg = cli("mr", "rg", *traits, "--ld-scores", world.folder / "scores.l2.ldscore", "--report", page).table
    assert "Genetic correlations by" in page.read_text()
    assert mr.correlation_figure(rg).axes[0].texts[0].get_text() == f"{rg['rg'][0]:.2f}*"
