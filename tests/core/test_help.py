"""Options are grouped in --help."""

import re
from dataclasses import dataclass
from types import SimpleNamespace

import pytest

from epibridge import Command, ReadOptions, hookimpl
from epibridge.cli.command import command, heading
from epibridge.options import option
from epibridge.registry import registry


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        (
            ["apply"],
            {
                "--clock": "Options",
                "--min-coverage": "How missing values are treated",
                "--calibrate": "How clocks are computed",
                "--controls": "How age acceleration is fitted",
                "--subject": "What the report compares",
                "--output": "Where results go",
                "--report": "Where results go",
                "--age-column": "How to read a sample sheet",
                "--assay": "How to read a matrix",
                "--jobs": "Where work runs",
            },
        ),
        (["mr", "run"], {"--meqtl": "Options", "--meqtl-n": "How to read the meQTL file"}),
    ],
)
def test_each_option_stands_under_its_heading(cli, command, expected):
    parts = re.split(r"(?m)^(\S.*):\n", cli(*command, "--help").out)[1:]
    found = {
        flag: title
        for title, rows in zip(parts[::2], parts[1::2], strict=True)
        for flag in re.findall(r"(?m)^  (?:-\w, )?(--[\w-]+)", rows)
    }
    assert {flag: found[flag] for flag in expected} == expected


def test_a_shared_option_needs_no_help_of_its_own(cli):
    @command
    def mine(seed: int = 0, partial_array: bool = False):
        """Mine."""
        print(seed, partial_array)

    plugin = SimpleNamespace(epibridge_commands=hookimpl(lambda: [Command("mine", "Mine.", mine)]))
    with registry().including(plugin, "mine"):
        assert "Seed for everything random." in cli("mine", "--help").out
        assert cli("mine", "--seed", 3, "--partial-array").out == "3 True\n"


def test_a_group_with_no_docstring_has_no_heading():
    @dataclass
    class Bare:
        size: int = option(1, "The size.")

    assert heading(Bare, "size") is None


@dataclass
class Cut:
    """The cut."""

    size: int
    qc: bool = False


def test_a_field_needs_neither_help_nor_a_default(cli):
    @command
    def mine(cut: Cut):
        print(cut.size, cut.qc)

    plugin = SimpleNamespace(epibridge_commands=hookimpl(lambda: [Command("mine", "Mine.", mine)]))
    with registry().including(plugin, "mine"):
        assert cli("mine", "--size", 3).out == "3 False\n"
        cli("mine").refused("--size", status=2)


def test_an_option_cannot_take_over_another_of_its_name():
    def mine(cut: Cut, reading: ReadOptions):
        """Its default would turn the quality checks off."""

    with pytest.raises(TypeError, match="two different options called qc"):
        command(mine)


def test_a_parameter_with_no_annotation_is_named():
    with pytest.raises(TypeError, match=r"size of .* needs a type annotation"):
        command(lambda size=1: None)
