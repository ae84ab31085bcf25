"""The steps that read files against TwoSampleMR, PLINK, coloc, PWCoCo and LDSC."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from epibridge_plugins import mr
from epibridge_plugins.mr.methods.colocalisation import JointModel, phenotypic_variance

POSTERIORS = [f"PP.H{number}" for number in range(5)]
THEIRS = [f"H{number}" for number in range(5)]


@pytest.fixture(scope="module")
def folder(reference):
    return reference / "mr"


def check_harmonised(ours, expected):
    ours = ours.set_index("snp").loc[expected["snp"]]
    kept = expected["mr_keep"].to_numpy()
    assert list(ours.index[(ours["status"] == "usable") != kept]) == []
    assert_allclose(
        ours.loc[kept, ["bx", "by", "eaf_y"]], expected.loc[kept, ["beta_x", "beta_y", "eaf_y"]], rtol=1e-12
    )


def test_harmonisation(given, folder):
    cases = given("sim/harmonise_cases.tsv").assign(se=0.1)
    sides = (mr.Study(cases, {role: f"{role}_{side}" for role in ("ea", "oa", "beta", "eaf")}) for side in "xy")
    check_harmonised(mr.harmonise(*sides), given("expected/harmonise_action2.tsv"))
    bmi = mr.harmonise(folder / "real/bmi_exposure.tsv", folder / "real/chd_outcome.tsv")
    check_harmonised(bmi, given("expected/bmi_chd_harmonised.tsv"))


def test_signed_ld(given, folder):
    expected = given("expected/panel_signed_r.tsv")
    ours = mr.ld_matrix(folder / "real/panel/eur", expected["snp"], expected["counted_allele"], missing="pairwise")
    assert_allclose(ours, expected.iloc[:, 2:], atol=1e-10)


def clumps_of(table):
    return {index: set(rows["snp"]) - {index} for index, rows in table.groupby("index_snp")}


def listed_clumps(table):
    members = (set(text.split(",")) - {"NONE", ""} for text in table["members"].fillna(""))
    return dict(zip(table["index_snp"], members, strict=True))


def test_clumps_ranked_by_p(given, folder):
    locus = given("sim/locus_outcome.ma")
    ranked = locus.assign(b=locus["p"].rank(method="dense", ascending=False) + 5, se=1.0).drop(columns="p")
    assert clumps_of(mr.clump(ranked, folder / "real/panel/eur")) == listed_clumps(
        given("expected/locus_outcome_clumps.tsv")
    )


def test_pipeline_clumps(given, folder):
    meqtl, cpgs = given("sim/pipeline_meqtl.tsv"), given("sim/pipeline_cpgs.tsv").set_index("cpg")
    meqtl = meqtl[(meqtl["p"] < 1e-5) & ((meqtl["pos"] - meqtl["cpg"].map(cpgs["pos"])).abs() <= 2e6)]
    usable = mr.harmonise(meqtl, folder / "sim/pipeline_outcome.tsv")["status"].to_numpy() == "usable"
    ours = mr.clump(meqtl[usable], folder / "real/panel/eur").groupby("trait")
    expected = given("expected/pipeline_clumps.tsv").groupby("cpg")
    assert {cpg: clumps_of(rows) for cpg, rows in ours} == {cpg: listed_clumps(rows) for cpg, rows in expected}


def test_pipeline(given, folder, cli, tmp_path):
    inputs = [
        part for name in ("meqtl", "cpgs", "outcome") for part in (f"--{name}", folder / f"sim/pipeline_{name}.tsv")
    ]
    flags = ["--ld", folder / "real/panel/eur", "--instrument-p", 1e-5, "--instruments", tmp_path / "snps.csv"]
    ours = cli("mr", "run", *inputs, *flags, "--preset", "paper").table.sort_values("cpg", ignore_index=True)
    expected = given("expected/pipeline_mr.tsv")
    assert list(ours["k"]) == list(expected["k"])
    assert list(ours["method"].fillna("none")) == list(expected["method"])
    assert list(ours["status"] == "ok") == list(expected["k"] > 0)
    for name in ("b", "se", "ivw_b", "ivw_se", "ivw_q", "egger_b", "egger_se", "egger_int", "egger_int_se", "egger_q"):
        assert_allclose(ours[name], expected[name], rtol=1e-10, err_msg=name)
    for name in ("p", "p_bonferroni", "p_fdr"):
        assert_allclose(np.log(ours[name] + 1e-300), np.log(expected[name] + 1e-300), rtol=1e-10, err_msg=name)
    several = expected["k"] > 1
    assert_allclose(
        ours.loc[several, ["ld_condition", "fstat"]], expected.loc[several, ["ld_cond", "fstat"]], rtol=1e-10
    )

    snps = pd.read_csv(tmp_path / "snps.csv").sort_values("cpg", kind="stable", ignore_index=True)
    expected = given("expected/pipeline_instruments.tsv")
    pd.testing.assert_frame_equal(snps[expected.columns[:-1]], expected.iloc[:, :-1], rtol=1e-12, check_dtype=False)
    first = expected[expected["cpg"] == "cg90000001"]
    ld = mr.ld_matrix(folder / "real/panel/eur", first["snp"], first["ea"]).to_numpy()
    assert_allclose(ld[np.tril_indices(len(ld))], np.array(",".join(first["ld_row"]).split(","), float), atol=1e-10)


def test_colocalisation_of_published_regions(given, folder):
    fads = folder / "real/fads"
    cpg = mr.Study(fads / "mQTL_cg07689907.qfile.txt", sd=1)
    pairs = [
        (cpg, mr.Study(fads / f"{name}_UKBB_gwas_summary.subset.ma", type="quant", sd=1)) for name in ("TRI", "APOA")
    ]
    pairs.append((folder / "real/atp1a4_test.exp.txt", folder / "real/atp1a4_test.out.txt"))
    pairs.append((folder / "sim/locus_exposure.ma", mr.Study(folder / "sim/locus_outcome.ma", type="quant")))
    ours = pd.concat(mr.coloc(*pair) for pair in pairs)
    expected = pd.concat([given("expected/coloc_abf.tsv").iloc[24:], given("expected/locus_coloc_abf.tsv")])
    assert ours[["nsnps", "top_snp"]].to_numpy().tolist() == expected[["nsnps", "top_snp"]].to_numpy().tolist()
    assert_allclose(
        ours[[*POSTERIORS, "conditional_H4", "top_snp_pp"]], expected[[*THEIRS, "cond_H4", "top_snp_pp"]], 0, 1e-9
    )


def test_pairwise_conditional_colocalisation(given, folder, cli):
    files = (folder / f"sim/locus_{name}.ma" for name in ("exposure", "outcome"))
    ours = cli(
        "mr",
        "coloc",
        *files,
        "--ld",
        folder / "real/panel/eur",
        "--preset",
        "paper",
        "--maf",
        0.01,
        "--outcome-type",
        "quant",
    ).table
    expected = given("expected/pwcoco/pwcoco.coloc")
    # PWCoCo prints H1 and H2 the wrong way round when only the outcome is conditioned.
    turned = (expected["SNP1"] == "unconditioned") & (expected["SNP2"] != "unconditioned")
    expected.loc[turned, ["H1", "H2"]] = expected.loc[turned, ["H2", "H1"]].to_numpy()
    ours, expected = (
        ours.set_index(["signal1", "signal2"]).sort_index(),
        expected.set_index(["SNP1", "SNP2"]).sort_index(),
    )
    assert list(ours.index) == list(expected.index)
    assert list(ours["nsnps"]) == list(expected["nsnps"])
    assert_allclose(ours[POSTERIORS], expected[THEIRS], rtol=1e-5)


@pytest.mark.parametrize(("trait", "other"), [("exposure", "rs9442370"), ("outcome", "rs61766321")])
def test_conditional_effects(given, folder, trait, other):
    data = given(f"sim/locus_{trait}.ma")
    ld = mr.ld_matrix(folder / "real/panel/eur", data["SNP"], data["A1"]).to_numpy()
    b, se, frequency, n = data[["b", "se", "freq", "N"]].to_numpy().T
    model = JointModel(b, se, frequency, phenotypic_variance(b, se, frequency, n), lambda snp: ld[snp])
    signals = model.signals(5e-8)
    assert set(data["SNP"][signals]) == {"rs71628941", other}
    for kept, removed in (signals, signals[::-1]):
        expected = given(f"expected/pwcoco/pwcoco.locus_{trait}.ma.{data['SNP'][kept]}.cojo").set_index("SNP")
        # PWCoCo keeps a row with p = 2 for a collinear SNP. Its effects are for A1, whatever its refA says.
        expected = expected[expected["pC"] <= 1]
        effect, error = model.conditioned([removed])
        ours = data.assign(bC=effect, bC_se=error, n=model.n).dropna().set_index("SNP")
        assert set(ours.index) == set(expected.index)
        ours = ours.loc[expected.index]
        assert_allclose(ours[["bC", "bC_se", "n"]], expected[["bC", "bC_se", "n"]], rtol=1e-5)


def test_genetic_correlation_from_files(given, cli, tmp_path):
    data = given("sim/ldsc.tsv").assign(CHR=np.repeat([1, 2], 3000), BP=np.arange(1, 6001), A1="A", A2="G")
    for chromosome, rows in data.groupby("CHR"):
        for stem, column in (("", "L2"), ("w.", "W_L2")):
            scores = rows[["CHR", "SNP", "BP"]].assign(L2=rows[column])
            scores.to_csv(tmp_path / f"{stem}{chromosome}.l2.ldscore.gz", sep="\t", index=False)
        (tmp_path / f"{chromosome}.l2.M_5_50").write_text("500000\n")
    data.assign(Z=data["Z1"], N=data["N1"]).sample(frac=1, random_state=0).to_csv(tmp_path / "a.csv", index=False)
    data.assign(Z=-data["Z2"], N=data["N2"], A1="C", A2="T").to_csv(tmp_path / "b.csv", index=False)
    ours = cli(
        "mr",
        "rg",
        tmp_path / "a.csv",
        tmp_path / "b.csv",
        "--ld-scores",
        tmp_path,
        "--weights",
        tmp_path / "w.",
        "--gwas-columns",
        "ea=A1",
    )
    expected = given("expected/ldsc_rg.tsv").iloc[0].drop("two_step")
    assert_allclose(list(ours.table.iloc[0][expected.index]), list(expected), rtol=1e-10)


@pytest.mark.parametrize("name", ["mQTL_cg07689907", "eQTL_FADS2"])
def test_besd_equals_its_text(folder, name):
    binary, text = (
        mr.read_statistics(folder / f"real/fads/{name}.{extension}")
        .sort_values("snp", ignore_index=True)
        .drop(columns="n")
        for extension in ("besd", "qfile.txt")
    )
    pd.testing.assert_frame_equal(binary, text, rtol=1e-5)


def test_published_formats(folder):
    ssf = mr.read_statistics(folder / "real/formats/gwas_ssf_example.tsv")
    assert ssf.iloc[4].tolist()[1:] == ["rs5949233", 23, 24173186, "A", "C", 0.627178, 0.00387762, 0.08757958, 12345]
    assert pd.isna(ssf["snp"][0])
    vcf = mr.read_statistics(folder / "real/formats/ieu-a-2_excerpt.vcf.gz").set_index("snp")
    assert vcf.loc["rs12565286"].tolist()[1:] == [1, 721290, "C", "G", 0.9322, -0.0067, 0.0145, 109823]
    assert np.isnan(vcf.loc["rs2073813", "eaf"]) and vcf.loc["rs2073813", "n"] == 64351.3


def test_validate_calls_the_real_packages(cli, r_with):
    r_with("MendelianRandomization", "coloc")
    table = cli("validate", "--only", "mr").table
    assert set(table["reference"]) == {"MendelianRandomization", "coloc"}
    assert len(table) == 5 and table["passed"].all()
