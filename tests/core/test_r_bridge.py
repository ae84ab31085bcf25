import numpy as np
import pytest

import epibridge
from epibridge.errors import RError
from epibridge.rbridge.installs import find_installs
from epibridge.rbridge.session import RSession
from epibridge.validation import Comparison

SCRIPT = """
echo <- function(x) x
noisy <- function() { cat("chatter\\n"); warning("careful"); c(1L, NA) }
fails <- function() stop("no such model")
quits <- function() quit(status = 0)
crashes <- function() tools::pskill(Sys.getpid(), tools::SIGKILL)
"""


@pytest.fixture
def script(tmp_path):
    (tmp_path / "s.R").write_text(SCRIPT)
    return tmp_path / "s.R"


def test_values_cross_as_values_in_every_r(r_with, script):
    for install in find_installs():
        with RSession(install) as r:
            matrix = np.array([[1, np.nan, 3], [4, 5, np.inf]])
            np.testing.assert_array_equal(r.call(script, "echo", x=matrix), matrix)
            text = ['"); quit() #', "é\n"]
            assert r.call(script, "echo", x={"text": text, "nothing": None}) == {"text": text, "nothing": None}
            np.testing.assert_array_equal(r.call(script, "noisy"), [1, np.nan])


def test_an_r_error_leaves_the_session_working(r_with, script):
    with pytest.raises(RError, match="no such model"):
        r_with().call(script, "fails")
    assert r_with().call(script, "echo", x=2) == [2]


@pytest.mark.parametrize("function", ["quits", "crashes"])
def test_r_ending_is_an_error_here(function, r_with, script):
    with RSession(r_with().install) as r, pytest.raises(RError, match="stopped unexpectedly"):
        r.call(script, function)


def test_status_diagnoses_a_working_and_a_broken_r(r_with, cli, monkeypatch, tmp_path):
    assert "glmnet" in epibridge.r_status()["packages"][0]
    monkeypatch.setenv("R_HOME", str(tmp_path))
    outcome = cli("r", "status")
    assert outcome.status == 1
    assert str(tmp_path) in outcome.out
    assert "epibridge r install" in outcome.err


def test_with_no_r_validate_says_how_to_get_one(cli, monkeypatch, tmp_path):
    monkeypatch.delenv("R_HOME", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("EPIBRIDGE_R_PREFIX", str(tmp_path))
    cli("validate").refused("epibridge r install")


@pytest.mark.parametrize(
    ("python", "r", "difference"),
    [
        ([1, np.nan, np.inf], [1.5, np.nan, np.inf], 0.5),
        ([1, np.nan], [1, 2], np.inf),
        ([1, 2], [1, np.nan], np.inf),
        ([np.nan], [np.nan], np.inf),
        ([1, 1], [1], np.inf),
        ([], [], np.inf),
    ],
)
def test_a_comparison_cannot_pass_on_missing_values(python, r, difference):
    assert Comparison("", "", python, r, 0).max_difference() == difference
