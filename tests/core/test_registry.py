import subprocess
import sys

import pytest

import epibridge
from epibridge.hookspecs import Command, hookimpl
from epibridge.plugin import Columns, Output, command
from epibridge.registry import registry


@command
def greet(output: Output, name: str = "lab") -> None:
    output.write(Columns({"greeting": [f"hello {name}"]}))


def plugin_with(*commands):
    class Plugin:
        @hookimpl
        def epibridge_commands(self):
            yield from commands

    return Plugin()


def test_a_plugin_adds_a_command(cli):
    with registry().including(plugin_with(Command("greet", "Says hello.", greet)), "mine"):
        assert "Says hello." in cli("--help").out
        assert cli("greet", "--name", "you").out == "greeting\nhello you\n"
    assert cli("greet").status == 2


def test_a_hook_that_raises_is_reported_and_the_rest_work(cli):
    class Broken:
        @hookimpl
        def epibridge_clocks(self):
            raise RuntimeError("no weights")

    with registry().including(Broken(), "broken"):
        outcome = cli("clocks", "list")
    assert "Horvath" in outcome.table["name"].tolist()
    assert "broken" in outcome.err
    assert "no weights" in outcome.err


@pytest.mark.parametrize("name", ["cells", "apply"])
def test_two_claims_on_one_name_are_an_error(name, cli):
    with registry().including(plugin_with(Command(name, "", greet)), "mine"):
        cli("--help").refused("claim", name)


def test_the_built_ins_arrive_through_entry_points():
    plugins = epibridge.list_plugins().set_index("plugin")
    built_in = plugins.loc[["clocks", "cells", "cohort", "sem", "mr", "training", "stochastic"]]
    assert (built_in["status"] == "ok").all()
    assert (built_in[["commands", "checks", "report_sections"]] > 0).all(axis=None)


@pytest.mark.parametrize("arguments", [["--help"], ["clocks", "list"]])
def test_quick_commands_do_not_import_numpy(arguments):
    code = "import sys; from epibridge.cli.main import run; sys.exit(run(sys.argv[1:]) or 'numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True).returncode == 0
