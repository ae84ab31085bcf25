"""What training registers."""

from epibridge import Command, hookimpl


@hookimpl
def epibridge_commands() -> list[Command]:
    return [
        Command("train", "Train clocks, and find the sites that can make one.", f"{__package__}.cli:app"),
        Command("enrich", "Test a set of CpGs against regions and other sets.", f"{__package__}.cli:enrich"),
    ]


@hookimpl
def epibridge_report_sections() -> str:
    return "epibridge_plugins.training.report:SECTIONS"


@hookimpl
def epibridge_checks() -> str:
    return "epibridge_plugins.training.checks:CHECKS"
