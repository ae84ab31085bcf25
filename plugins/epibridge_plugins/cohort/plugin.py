"""What this plugin registers."""

from epibridge import Command, hookimpl


@hookimpl
def epibridge_commands() -> list[Command]:
    commands = {
        "associate": "Test scores against traits or survival.",
        "change": "Test whether scores moved between visits, and more in one arm.",
        "compare": "Find which score best predicts an outcome.",
        "reliability": "Measure the technical noise of scores from replicates.",
    }
    return [Command(name, summary, f"epibridge_plugins.cohort.cli:{name}") for name, summary in commands.items()]


@hookimpl
def epibridge_report_sections() -> str:
    return "epibridge_plugins.cohort.report:SECTIONS"


@hookimpl
def epibridge_checks() -> str:
    return "epibridge_plugins.cohort.checks:CHECKS"
