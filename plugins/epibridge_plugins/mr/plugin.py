"""What this plugin registers."""

from epibridge import Command, hookimpl


@hookimpl
def epibridge_commands() -> list[Command]:
    return [Command("mr", "Find causal CpGs by Mendelian randomization.", "epibridge_plugins.mr.cli:app")]


@hookimpl
def epibridge_report_sections() -> str:
    return "epibridge_plugins.mr.report:SECTIONS"


@hookimpl
def epibridge_checks() -> str:
    return "epibridge_plugins.mr.checks:CHECKS"
