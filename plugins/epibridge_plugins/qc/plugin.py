"""What the qc plugin registers."""

from epibridge import Command, hookimpl
from epibridge.plugin import PublishedFile


@hookimpl
def epibridge_commands() -> list[Command]:
    return [Command("qc", "Find failed, exchanged and duplicated samples.", "epibridge_plugins.qc.cli:qc")]


@hookimpl
def epibridge_published_files() -> list[PublishedFile]:
    from epibridge.plugin import published_manifests

    return published_manifests()


@hookimpl
def epibridge_report_sections() -> str:
    return "epibridge_plugins.qc.report:SECTIONS"
