"""What this plugin registers."""

from epibridge import Command, hookimpl


@hookimpl
def epibridge_commands() -> list[Command]:
    summary = "Simulate ageing, build stochastic clocks and measure RR2."
    return [Command("stochastic", summary, "epibridge_plugins.stochastic.cli:app")]


@hookimpl
def epibridge_report_sections() -> str:
    return "epibridge_plugins.stochastic.report:SECTIONS"


@hookimpl
def epibridge_checks() -> str:
    return "epibridge_plugins.stochastic.checks:CHECKS"
