import dataclasses
import re

import numpy as np
import pandas as pd
import pytest

import epibridge
from epibridge.known_probes.blood import blood_means
from epibridge.known_probes.sex_check import sex_probe_groups
from epibridge.report.page import report_sections
from epibridge_plugins import clocks


def sections(table):
    return {section.title: section.parts for section in report_sections(table)}


def test_one_command_makes_the_report_and_the_sheets_order_changes_nothing(clock_data, cli, tmp_path):
    sheet = pd.read_csv(clock_data / "pheno/gse40279_blood.csv")
    pages = []
    for rows in (sheet, sheet.sample(frac=1, random_state=0)):
        rows.to_csv(tmp_path / "sheet.csv", index=False)
        options = ["--clock", "Horvath,Hannum", "--samples", tmp_path / "sheet.csv", "--report", tmp_path / "r.html"]
        scores = cli("apply", clock_data / "betas/gse40279_blood.csv.gz", *options).out
        pages.append((scores, (tmp_path / "r.html").read_text().partition("<th>Input</th>")[0]))
    assert pages[0] == pages[1]
    assert "10.1186/gb-2013-14-10-r115" in pages[0][1]
    assert not re.search(r"""(src|href)=["'](?!data:|#)""", pages[0][1])


def test_html_in_names_stays_text(betas, sheet, tmp_path):
    attack = "<script>alert(1)</script>$\\x$"
    betas = betas.rename(columns={"s00": attack})
    betas[attack] = np.nan
    sheet = sheet.assign(sample=list(betas)).replace("case", attack).rename(columns={"group": "<b>"})
    epibridge.write_report(epibridge.apply(betas, "Horvath", samples=sheet, group="<b>"), tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text()
    assert "<script>" not in page
    assert "<b>" not in page
    assert "&lt;script&gt;" in page


def test_one_sample(betas, sheet):
    table = epibridge.apply(betas[["s01"]], ["Horvath", "Hannum"], samples=sheet)
    assert list(sections(table)) == ["Scores", "Measurement error", "Coverage", "Methods"]


def test_accuracy_outliers_and_methods_follow_the_run(betas, sheet):
    hannum = epibridge.load_clock("Hannum")
    betas.loc[hannum.probes, "s05"] = np.where(hannum.weights > 0, 0.999, 0.001)
    table = epibridge.apply(betas.drop(hannum.probes[0]), hannum, missing="mean")
    assert sections(table)["Outlying samples"][1]["sample"].tolist() == ["s05"]
    assert "(1 of 71 for Hannum) were set to reference means" in clocks.methods_paragraph(table)
    assert "acceleration" not in clocks.methods_paragraph(table)
    table = epibridge.apply(betas, hannum, samples=sheet)
    row = sections(table.iloc[::-1])["Scores"][1].iloc[0]
    assert row["r"] == pytest.approx(np.corrcoef(table["Hannum"], sheet["age"])[0, 1])
    assert row["distance from age"] == pytest.approx(np.median(np.abs(table["Hannum"] - sheet["age"])))


def test_a_wrong_stated_sex_is_named(betas, sheet):
    x = pd.DataFrame([[0.4, 0.05] * 6], sex_probe_groups()["x_inactivated"][:20], betas.columns)
    table = epibridge.apply(pd.concat([betas, x]), "Horvath", samples=sheet.assign(sex=["F", "F"] + ["F", "M"] * 5))
    assert sections(table)["Sex check"][1]["sample"].tolist() == ["s01"]


def test_real_males_pass_the_sex_check(clock_data):
    betas, sheet = clock_data / "betas/horvath55_brain.csv.gz", clock_data / "pheno/horvath55_brain.csv"
    assert "agrees with the X probes (16" in sections(epibridge.apply(betas, "Horvath", samples=sheet))["Sex check"][0]


def test_replicates_get_irrs_icc(clock_data, r_with, save):
    sheet = pd.read_csv(clock_data / "pheno/gse55763_blood.csv")
    table = epibridge.apply(clock_data / "betas/gse55763_blood.csv.gz", "Horvath", samples=sheet)
    pairs = table.merge(sheet).pivot(index="person", columns="group", values="Horvath").to_numpy()
    script = save('icc <- function(x) irr::icc(x, "twoway", "agreement")$value', "icc.R")
    assert sections(table)["Replicates"][1]["ICC"][0] == pytest.approx(r_with("irr").call(script, "icc", x=pairs)[0])


@pytest.mark.parametrize(("suffix", "start"), [("svg", b"<?xml"), ("png", b"\x89PNG"), ("pdf", b"%PDF")])
def test_figures_save(suffix, start, betas, sheet, tmp_path):
    clocks.plot_ages(epibridge.apply(betas, "Horvath", samples=sheet)).savefig(tmp_path / f"ages.{suffix}")
    assert (tmp_path / f"ages.{suffix}").read_bytes().startswith(start)


def test_of_many_clocks_the_first_are_drawn_and_all_are_listed(betas, sheet):
    hannum = epibridge.load_clock("Hannum")
    many = [dataclasses.replace(hannum, name=f"c{number}") for number in range(26)]
    summary, table, *plots = sections(epibridge.apply(betas, many, samples=sheet))["Scores"]
    assert "first 24" in summary
    assert len(table) == 26
    titles = [panel.get_title().split()[0] for plot in plots for panel in plot.figure.axes]
    assert titles == [clock.name for clock in many[:24]]


def test_an_interval_joins_technical_noise_and_filling(betas, sheet):
    hannum = epibridge.load_clock("Hannum")
    table = epibridge.apply(betas.drop(hannum.probes[:4]), ["Hannum", "Zhang"], samples=sheet, partial_array=True)
    intervals = clocks.score_intervals(table).set_index("clock")
    sd = epibridge.list_clocks().set_index("name")["technical_sd"]["Hannum"]
    assert (table["Hannum_fill_se"] > 0).all()
    expected = table["Hannum"] + 1.959964 * np.hypot(sd, table["Hannum_fill_se"])
    np.testing.assert_allclose(intervals.loc["Hannum", "high"], expected, rtol=1e-6)
    assert intervals.loc["Zhang", "high"].isna().all()
    assert "no interval for Zhang" in sections(table)["Measurement error"][2]


def test_dropped_probes_leave_no_interval(betas):
    table = epibridge.apply(betas.drop(epibridge.load_clock("Hannum").probes[:4]), "Hannum", missing="drop")
    assert clocks.score_intervals(table)["se"].isna().all()


def test_the_summary_says_what_was_found_and_what_needs_attention(betas, sheet, tmp_path):
    epibridge.write_report(epibridge.apply(betas.assign(s03=np.nan), "Horvath", samples=sheet), tmp_path / "r.html")
    found, attention = (tmp_path / "r.html").read_text().partition("<h2")[0].split("What needs attention")
    assert "±3.7 years for Horvath" in found
    assert "1 sample failed a check or had a score withheld: s03" in attention


def test_a_clock_does_not_take_the_noise_of_its_namesake(betas):
    own = dataclasses.replace(epibridge.load_clock("Hannum"), intercept=1.0)
    assert clocks.score_intervals(epibridge.apply(betas, own))["se"].isna().all()


def test_horvaths_noise_shrinks_in_children(betas):
    table = epibridge.apply(betas, "Horvath")[:3].assign(Horvath=[1.1, 20, 70])
    child, young, old = clocks.score_intervals(table)["se"]
    assert (child, young) == pytest.approx((old * 2.1 / 21, old))


@pytest.mark.parametrize(
    ("columns", "replicates"),
    [
        ({}, True),
        ({"age": [40, 42, 50, 52, 60, 62] * 2}, False),
        ({"Time point": [1, 2] * 6}, False),
        ({"group": ["baseline", "follow-up"] * 6}, False),
        ({"tissue": ["blood", "saliva"] * 6}, False),
    ],
)
def test_visits_are_not_replicates(columns, replicates, betas, sheet):
    sheet = sheet.assign(person=np.repeat(list("abcdef"), 2), age=np.repeat(sheet["age"][:6].to_numpy(), 2))
    found = sections(epibridge.apply(betas, "Horvath", samples=sheet.assign(**columns)))
    assert ("Replicates" in found, "Repeated samples" in found) == (replicates, not replicates)


def test_a_person_counts_once_in_a_groups_mean(betas, sheet):
    sheet = sheet.assign(person=np.repeat(list("abcdef"), 2), group=np.repeat(["x", "y"], 6))
    table = epibridge.apply(betas, "Horvath", samples=sheet)
    row, people = sections(table)["Age acceleration"][-1].iloc[0], table["Horvath_EAA"].to_numpy()[:6].reshape(3, 2)
    assert (row["n"], row["SE"]) == pytest.approx((3, people.mean(axis=1).std(ddof=1) / 3**0.5))


def test_gestational_age_is_in_weeks_on_both_axes(betas, sheet):
    clock = dataclasses.replace(epibridge.load_clock("Hannum"), name="Weeks", unit="weeks", training_ages=None)
    weeks = np.arange(30, 42)
    table = epibridge.apply(betas, clock, samples=sheet.assign(age=[f"{week} weeks" for week in weeks]))
    _, fits, plot = sections(table)["Scores"]
    [panel] = plot.figure.axes
    assert (panel.get_xlabel(), panel.get_ylabel()) == ("Gestational age (weeks)", "Score (weeks)")
    np.testing.assert_allclose(panel.collections[-1].get_offsets()[:, 0], weeks)
    assert fits["offset"][0] == pytest.approx((table["Weeks"] - weeks).mean())
    unclear = report_sections(epibridge.apply(betas, clock, samples=sheet.assign(age=weeks)))[0]
    assert "offset" not in unclear.parts[1] and "--age-unit weeks" in unclear.attention[-1]


def test_cell_fractions_are_shown_by_group(betas, sheet):
    fractions = pd.DataFrame({"sample": betas.columns, "B": np.arange(12) ** 2 / 400})
    table = epibridge.apply(betas, "Horvath", samples=sheet, cells=fractions.assign(Gran=1 - fractions["B"]))
    means = sections(table[::-1])["Cell composition"][1].set_index(["group", "cell type"])["mean"]
    assert means["case", "B"] == pytest.approx(fractions["B"][1::2].mean())


def test_components_are_adjusted_for_age_on_the_scores_own_line(sheet):
    probes = epibridge.load_clock("GrimAge2").probes
    values = blood_means(probes)[:, None] + np.random.default_rng(1).normal(0, 0.02, (len(probes), 12))
    betas = pd.DataFrame(values.clip(0.001, 0.999), probes, sheet["sample"])
    table = epibridge.apply(betas, "GrimAge2", samples=sheet.assign(sex="F"), controls="group=control")
    packs, ages = table["GrimAge2_DNAmPACKYRS"], sheet["age"]
    line = np.polyfit(ages[::2], packs[::2], 1)
    np.testing.assert_allclose(table["GrimAge2_DNAmPACKYRS_EAA"], packs - np.polyval(line, ages), atol=1e-9)
    assert "in the samples whose group was control" in clocks.methods_paragraph(table)
