"""The ``plugins`` commands."""

import epibridge
from epibridge.cli.command import Output, command, group

app = group()


@app.command("list")
@command
def list_plugins(output: Output) -> None:
    """Show the installed plugins, what each registers, and any that are broken."""
    output.write(epibridge.list_plugins())
