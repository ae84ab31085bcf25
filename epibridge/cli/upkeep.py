"""The commands that look after an installation: ``validate``, ``r``, ``download`` and ``plugins``."""

import sys
from pathlib import Path
from typing import Annotated

import typer

import epibridge
from epibridge import downloads
from epibridge.cli.command import MatrixReading, Output, command, group, split_commas
from epibridge.clocks.catalogue import clock_folders
from epibridge.errors import EpibridgeError, RError, count, some
from epibridge.io.write.tables import Columns, write_delimited
from epibridge.parallel import Workers
from epibridge.record import note
from epibridge.registry import registry

r_app = group()
plugins_app = group()


@command
def validate(
    betas: Annotated[str | None, typer.Argument(help="Your own matrix. Default: generated data.")] = None,
    only: Annotated[
        list[str] | None,
        typer.Option(help="Only the checks that start so, such as clocks or mr. Repeat it or use commas."),
    ] = None,
    *,
    output: Output,
    reading: MatrixReading,
    workers: Workers,
) -> None:
    """Run each method in Python and in R and print the largest difference. Exit 1 on a mismatch."""
    table = epibridge.validate(betas, only=split_commas(only), reading=reading)
    output.write(table)
    failed = table["check"][~table["passed"].fillna(True)]
    if len(failed):
        raise EpibridgeError(f"{count(len(failed), 'check')} failed: {some(failed)}.")


@r_app.command()
@command
def install() -> None:
    """Install a private R with the reference packages from conda-forge (about 2 GB; no root needed)."""
    note(f"The private R is ready in {epibridge.install_r()}.")


@r_app.command()
@command
def status(output: Output) -> None:
    """Show each R that epibridge can use, in order of preference, with its packages."""
    table = epibridge.r_status()
    output.write(table)
    if not (table["status"] == "ok").any():
        raise RError("No R works here. Run `epibridge r install`.")


@command
def download(
    names: Annotated[
        list[str] | None,
        typer.Argument(help="Files, clocks' or arrays' names, clocks, manifests or all. With none, list the files."),
    ] = None,
) -> None:
    """Fetch published files into your cache, check them, and print their paths."""
    if names:
        fetched = downloads.download(names)
        for path in fetched if isinstance(fetched, list) else [fetched]:
            print(path)
    else:
        files = registry().items("published_files")
        listing = {key: [getattr(file, key) for file in files] for key in ("name", "description", "url", "group")}
        write_delimited(Columns(listing | {"path": [downloads.downloaded(file.name) for file in files]}), sys.stdout)


@plugins_app.command("list")
@command
def list_plugins(clock_dir: list[Path] | None = None, *, output: Output) -> None:
    """Show the installed plugins, what each registers, and any that are broken."""
    with clock_folders(*clock_dir or ()):
        output.write(epibridge.list_plugins())


@plugins_app.command()
@command
def new(
    name: Annotated[str, typer.Argument(help="The package's name, such as my-clocks.")],
    clock: Annotated[
        list[Path] | None, typer.Option(help="A clock file to put in it. Default: a small one to edit.")
    ] = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="The folder to make. Default: NAME.")] = None,
) -> None:
    """Write an installable package with a clock, a test and its entry point."""
    epibridge.new_plugin(name, clocks=clock or (), folder=output)
