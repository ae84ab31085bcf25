"""The entry point: finds the commands, and turns a user's mistake into a message and an exit status."""

import gc
import io
import logging
import os
import pkgutil
import signal
import sys
from collections.abc import Sequence
from importlib.metadata import version
from typing import Annotated, Any, NoReturn

import typer
from typer.core import TyperCommand, TyperGroup

from epibridge.cli.command import group
from epibridge.errors import EpibridgeError, PluginError, UsageError, message
from epibridge.hookspecs import Command
from epibridge.record import logger
from epibridge.registry import registry

CORE_COMMANDS = [
    Command("apply", "Score samples with epigenetic clocks.", "epibridge.cli.apply:apply"),
    Command("clocks", "List, inspect, check and import clocks.", "epibridge.cli.clocks:app"),
    Command("convert", "Write a store that is quick to analyse, or a clean table.", "epibridge.cli.convert:convert"),
    Command("validate", "Compare each method with its R reference.", "epibridge.cli.upkeep:validate"),
    Command("download", "Fetch published files into your cache.", "epibridge.cli.upkeep:download"),
    Command("r", "Install or diagnose R.", "epibridge.cli.upkeep:r_app"),
    Command("plugins", "List or create plugins.", "epibridge.cli.upkeep:plugins_app"),
]


def commands() -> dict[str, Command]:
    """Every top-level command by name."""
    known = {command.name: command for command in CORE_COMMANDS}
    for command in registry().items("commands"):
        if known.setdefault(command.name, command) is not command:
            raise PluginError(f"A plugin claims the name of the built-in command {command.name}.")
    return known


def load_command(command: Command) -> Any:
    """Import a registered command and build its parser."""
    try:
        target = pkgutil.resolve_name(command.target) if isinstance(command.target, str) else command.target
    except Exception as error:
        raise PluginError(f"The command {command.name} is broken ({error!r}).") from error
    if isinstance(target, typer.Typer):
        parser: Any = typer.main.get_group(target)
        parser.help = parser.help or command.help
        return parser
    app = group()
    app.command(command.name)(target)
    return typer.main.get_command(app)


class _LazyGroup(TyperGroup):
    """Lists every command from its registration, and imports only the one that is run."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        for command in commands().values():
            self.add_command(TyperCommand(command.name, help=command.help, short_help=command.help))

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        if command := commands().get(args[0]):
            self.add_command(load_command(command), command.name)
        return super().resolve_command(ctx, args)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"epibridge {version('epibridge')}")
        raise typer.Exit


def _root(
    version: Annotated[bool, typer.Option("--version", help="Show the version.", callback=_show_version)] = False,
) -> None:
    """Epigenetic clocks and ageing analyses, checked against R."""


def run(arguments: Sequence[str]) -> int:
    """Run one command line and return its exit status."""
    messages = logging.StreamHandler()
    logger.addHandler(messages)
    app = group()
    app.callback(cls=_LazyGroup)(_root)
    try:
        typer.main.get_command(app).main(list(arguments), prog_name="epibridge")
    except SystemExit as exit:
        return int(exit.code or 0)
    except (EpibridgeError, OSError, MemoryError) as error:
        print(f"Error: {message(error)}", file=sys.stderr)
        return 2 if isinstance(error, UsageError) else 1
    finally:
        logger.removeHandler(messages)
    return 0


def main() -> NoReturn:
    """The ``epibridge`` program."""
    # As an exception, a kill unwinds the run, which removes drafts and stops R.
    for number in {signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)}:
        # nohup has asked for a hang-up to be ignored.
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, lambda number, frame: sys.exit(128 + number))
    # Imports make many objects and no garbage; collecting so often slows the start by a tenth.
    gc.set_threshold(100_000)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Results are UTF-8 on standard output, as they are in a file.
        sys.stdout.reconfigure(encoding="utf-8")
    status = run(sys.argv[1:])
    if status > 128:
        print("Stopped.", file=sys.stderr, flush=True)
        # A normal exit would wait for the tasks that worker threads have begun.
        os._exit(status)
    gc.freeze()
    sys.exit(status)
