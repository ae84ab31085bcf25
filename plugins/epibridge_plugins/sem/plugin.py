"""What the SEM plugin registers."""

from epibridge import Command, hookimpl


@hookimpl
def epibridge_commands() -> list[Command]:
    return [Command("sem", "Stochastic epigenetic mutations and their reliability.", "epibridge_plugins.sem.cli:app")]


@hookimpl
def epibridge_report_sections() -> str:
    return "epibridge_plugins.sem.report:SECTIONS"


@hookimpl
def epibridge_checks() -> str:
    return "epibridge_plugins.sem.checks:CHECKS"
