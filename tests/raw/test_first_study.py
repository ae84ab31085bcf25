"""The last section of the first study, run as it is written, on a simulated plate with one failed array."""

import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd

import epibridge
from epibridge.io.matrix.formats.idat.parser import Idat, read_idat
from epibridge.plugin import simulate_cohort

PAGE = Path(__file__).parents[2] / "docs/first-study.md"
PEOPLE, BRIGHTNESS, FAILED = 16, 20_000, 5


def write_plate(folder, betas, females, idat, idat_bytes):
    """An MSA pair for each column, cut down to these probes and the SNPs. Returns the betas that the array has."""
    random = np.random.default_rng(0)
    probes = pd.read_csv(idat / "manifests/MSA.csv.gz", dtype={"channel": str}).dropna(subset="channel")
    probes["site"] = probes["probe"].str.partition("_")[0]
    snps = probes["site"][probes["site"].str.startswith("rs")].unique()
    genotypes = pd.DataFrame(random.choice([0.03, 0.5, 0.97], (len(snps), PEOPLE)), snps, betas.columns)
    probes = probes[probes["site"].isin([*betas.index, *snps])]
    shares = genotypes.combine_first(betas).loc[probes["site"]]
    controls = pd.read_csv(idat / "manifests/MSA_controls.csv").iloc[:, 0]
    addresses = np.unique(pd.concat([probes["address_u"], probes["address_m"].dropna(), controls]).astype(int))
    at_u = np.searchsorted(addresses, probes["address_u"])
    at_m = np.searchsorted(addresses, probes["address_m"].fillna(probes["address_u"]))
    on_y = (probes["chr"] == "chrY").to_numpy()
    # Type II is methylated in green and unmethylated in red. Type I has both in its own colour.
    for colour, has_m, has_u in ("Grn", ["2", "G"], ["G"]), ("Red", ["R"], ["2", "R"]):
        whole = read_idat(idat / f"pairs/msa_simulated/SIM0001_R01C01_{colour}.idat.gz")
        of_controls = pd.Series(whole.means, whole.addresses).reindex(controls).dropna()
        for number, (sample, beta) in enumerate(shares.items()):
            means = random.normal(200, 10, len(addresses))
            lit = np.where((on_y & females[number]) | (number == FAILED), 0, BRIGHTNESS)
            np.add.at(means, at_m, lit * beta.to_numpy() * probes["channel"].isin(has_m).to_numpy())
            np.add.at(means, at_u, lit * (1 - beta.to_numpy()) * probes["channel"].isin(has_u).to_numpy())
            means[np.searchsorted(addresses, of_controls.index)] = of_controls
            chip, position = sample.split("_")
            (folder / chip).mkdir(parents=True, exist_ok=True)
            file = Idat(addresses, means, np.full(len(addresses), 12), chip, position)
            (folder / chip / f"{sample}_{colour}.idat").write_bytes(idat_bytes(file))
    return betas[betas.index.isin(probes["site"])]


def test_the_study_from_idats_gives_what_its_betas_give(cli, idat, idat_bytes, with_msa, tmp_path, monkeypatch):
    probes, values, sheet = simulate_cohort(PEOPLE, 10_000)
    sheet["sample"] = [f"20479277000{number // 8 + 1}_R0{number % 8 + 1}C01" for number in range(PEOPLE)]
    sheet = sheet[["sample", "age", "sex", "group"]]
    betas = pd.DataFrame(values, probes, sheet["sample"])
    betas = write_plate(tmp_path / "idats", betas, sheet["sex"] == "F", idat, idat_bytes)
    sheet[::-1].to_csv(tmp_path / "samples.csv", index=False)
    monkeypatch.chdir(tmp_path)

    [block] = re.findall(r"^```sh\n(.*?)^```", PAGE.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)
    download, *steps = map(shlex.split, block.replace("\\\n", "").splitlines())
    assert download == ["epibridge", "download", "manifests"]
    for program, *arguments in steps:
        done = cli(*arguments)
        assert (program, done.status) == ("epibridge", 0), done.err

    checked, scores, smoking = (pd.read_csv(f"{name}.csv") for name in ("qc", "scores", "smoking"))
    failed, clocks = sheet["sample"][FAILED], ["Horvath", "Hannum", "PhenoAge"]
    assert list(checked["sample"][~checked["passed"]]) == [failed]
    assert list(checked["predicted_sex"].drop(FAILED).str[0].str.upper()) == list(sheet["sex"].drop(FAILED))
    assert scores.loc[FAILED, clocks].isna().all() and list(smoking["n"]) == [PEOPLE - 1] * 3
    true = epibridge.apply(betas.drop(columns=failed), clocks, samples=sheet, cells="blood")
    # The background, whose noise is 0.05% of the signal, is all that should differ.
    np.testing.assert_allclose(scores[clocks].drop(FAILED), true[clocks], atol=0.5)
    np.testing.assert_allclose(scores.filter(like="cells_").drop(FAILED), true.filter(like="cells_"), atol=0.01)
    known = sheet.drop(FAILED)
    design = np.column_stack([known["group"] == "smoker", known["sex"] == "F", known["age"], np.ones(PEOPLE - 1)])
    np.testing.assert_allclose(smoking["estimate"], np.linalg.lstsq(design, true[clocks])[0][0], atol=0.5)
    assert all("noob background correction" in Path(page).read_text("utf-8") for page in ("qc.html", "report.html"))
    assert "smoker" in Path("smoking.html").read_text("utf-8")
