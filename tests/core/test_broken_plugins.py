from types import SimpleNamespace

import epibridge
from epibridge.hookspecs import hookimpl
from epibridge.registry import registry
from epibridge.report.content import ReportSection
from epibridge.validation import Check, Comparison


def broken(*arguments):
    raise KeyError("slip")


def test_a_check_that_raises_fails_and_the_others_run(r_with):
    r_with()
    checks = [Check("mine a", (), broken), Check("mine b", (), lambda r, matrix: [Comparison("b", "", [1], [1], 0)])]
    with registry().including(SimpleNamespace(epibridge_checks=hookimpl(lambda: checks)), "mine"):
        assert list(epibridge.validate(only="mine")["passed"]) == [False, True]


def test_a_broken_report_section_is_named_and_the_results_are_kept(cli, tmp_path):
    sections = [ReportSection("mine", ("associate",), broken)]
    (tmp_path / "t.csv").write_text("sample,x,y\na,1,2\nb,2,1\nc,3,5\nd,5,4\n")
    with registry().including(SimpleNamespace(epibridge_report_sections=hookimpl(lambda: sections)), "mine"):
        outcome = cli("associate", tmp_path / "t.csv", "--score", "x", "--trait", "y", "--report", tmp_path / "r.html")
    assert outcome.table["n"][0] == 4
    assert "section mine is broken" in outcome.err
    assert "Forest plots" in (tmp_path / "r.html").read_text()


def test_a_hook_that_names_a_missing_list_is_skipped():
    others = registry().items("checks")
    with registry().including(SimpleNamespace(epibridge_checks=hookimpl(lambda: "no_such_lab:CHECKS")), "mine"):
        assert others and registry().items("checks") == others
        assert "no_such_lab" in registry().failures["mine"]
