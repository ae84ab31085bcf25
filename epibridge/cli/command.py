"""What every command shares: option groups, and where results go."""

from __future__ import annotations

import dataclasses
import functools
import inspect
import os
import sys
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, get_args, get_origin, get_type_hints

import typer
from typer.core import TyperCommand

from epibridge.errors import UsageError
from epibridge.io.options import ReadOptions, SheetOptions
from epibridge.io.write.atomic import check_folder, check_writable, together, whole_file
from epibridge.io.write.tables import (
    Columns,
    Result,
    check_table_path,
    with_labels,
    write_delimited,
    write_record,
    write_table,
)
from epibridge.options import MissingRule, option
from epibridge.parallel import Workers
from epibridge.record import recording

if TYPE_CHECKING:
    from epibridge.clocks.model import Clock

# For a command that reads no sample sheet: the flags of the second class are left out.
MatrixReading = Annotated[ReadOptions, SheetOptions]
CLOCK_HELP = "A name, recommended, all, a kind such as mitotic, a clock file or R fits. Repeat it or use commas."
# A parameter or field with one of these names needs no help of its own.
_SHARED_HELP = {
    "seed": "Seed for everything random.",
    "preset": "paper repeats the published procedure, even where its error rates do not hold. Other options win.",
    "missing": "What to do about missing values.",
    "fill_from": "A matrix whose row means are the reference means.",
    "min_coverage": "The share of a clock's probes that a sample needs.",
    "partial_array": "Let a whole-array clock such as Zhang run on a slice.",
    "clock_dir": "A folder of further clock files. Repeat it, or set EPIBRIDGE_CLOCK_PATH.",
}


@dataclasses.dataclass(frozen=True)
class Output:
    """Where results go."""

    output: Path | None = option(
        None,
        "Write to this csv, tsv, parquet, xlsx or rds file, with a run record beside it. "
        "Default: CSV on standard output.",
        "--output",
        "-o",
    )

    def __post_init__(self) -> None:
        self._check_file()

    def _check_file(self) -> None:
        if self.output:
            check_table_path(self.output)

    def write(self, table: Result, *others: tuple[Output, Result | None]) -> None:
        """Write ``table`` to the file or to standard output, and each other one that has a file, all or nothing.

        An index of labels, such as probe ids, is written as the first column.
        """
        with together():
            for place, other in others:
                if place.output and other is not None:
                    place.write(other)
            self._write(table)

    def _write(self, table: Result) -> None:
        if self.output:
            write_table(with_labels(table), self.output)
        else:
            write_delimited(with_labels(table), sys.stdout)
            sys.stdout.flush()


@dataclasses.dataclass(frozen=True)
class ReportOutput(Output):
    """Where results go. This adds a report and its figures to the table."""

    report: Path | None = option(None, "Also write a self-contained HTML report to this file.")
    figures: Path | None = option(
        None, "Also write the report's figures to this folder, as SVG and PDF, each with its data.", metavar="DIR"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.report:
            check_writable(self.report)
        if self.figures:
            check_folder(self.figures)

    @property
    def reported(self) -> bool:
        """Whether the report or its figures were asked for."""
        return bool(self.report or self.figures)

    def _write(self, table: Result) -> None:
        if self.reported:
            from epibridge.report.page import write_report

            write_report(table.frame() if isinstance(table, Columns) else table, self.report, figures=self.figures)
        super()._write(table)


@dataclasses.dataclass(frozen=True)
class ClockOutput(ReportOutput):
    """Where results go. The clock goes to a file, and the table of its accuracy to standard output."""

    output: Path | None = option(None, "The clock file to write, with a run record beside it.", "--output", "-o")

    def _check_file(self) -> None:
        if self.output is None or self.output.suffix.lower() not in (".yaml", ".yml"):
            raise UsageError("Name the clock file to write, such as -o MyClock.yaml.")
        check_writable(self.output)

    def write(self, clock: Clock, accuracy: Result) -> None:  # type: ignore[override]
        """Write the clock, its run record and any report, all or nothing."""
        from epibridge.clocks.format.write import write_clock

        assert self.output
        with together():
            write_clock(clock, self.output)
            write_record(self.output, accuracy.attrs["run"])
            ReportOutput(None, self.report, self.figures).write(accuracy)


@dataclasses.dataclass(frozen=True)
class BedOutput(Output):
    """Where a table goes that may be a BED file."""

    def __post_init__(self) -> None:
        if self.output and self.is_bed:
            check_writable(self.output)
        else:
            super().__post_init__()

    @property
    def is_bed(self) -> bool:
        """Whether the file's name asks for BED."""
        return self.output is not None and self.output.suffix.lower() == ".bed"

    def write_bed(self, table: Columns) -> None:
        """The first four columns with no header; or all of them, to a file that is named as a table."""
        lines = ("\t".join(map(str, row[:4])) + "\n" for row in zip(*table.values(), strict=True))
        if not self.output:
            sys.stdout.writelines(lines)
        elif self.is_bed:
            with whole_file(self.output) as draft:
                draft.write_text("".join(lines), encoding="utf-8", newline="")
        else:
            self.write(table)


@dataclasses.dataclass(frozen=True)
class MissingFlags:
    """How missing values are treated."""

    missing: MissingRule = "fill"
    fill_from: Path | None = None
    min_coverage: float = 0.7
    partial_array: bool = False


def command(function: Callable[..., None]) -> Callable[..., None]:
    """Make ``function`` a command that runs under one run record.

    A parameter annotated with a dataclass of `option` fields (`Output`, `ReadOptions`, `Workers`, …) becomes
    one flag per field, and the function receives the dataclass. A `Workers` parameter is also entered.
    In ``--help`` the flags stand under the first sentence of the docstring of the class that declares them.
    ``seed``, ``preset``, ``missing``, ``min_coverage`` and a few more that commands share need no help of their own.
    Two flags of one name, such as your own ``scale`` and that of `ReadOptions`, must have one type and default.
    """
    hints, kinds = get_type_hints(function, include_extras=True), get_type_hints(function)
    groups = {
        name: _flags(*get_args(hints[name]) or [kind]) for name, kind in kinds.items() if dataclasses.is_dataclass(kind)
    }
    own = inspect.signature(function).parameters
    # A flag that stands twice, as --manifest may, is shown as it first stands, and its value goes to both.
    flags: dict[str, inspect.Parameter] = {}
    for name, parameter in own.items():
        if (hint := hints.get(name)) is None:
            raise TypeError(f"The parameter {name} of {function.__name__} needs a type annotation.")
        if name in _SHARED_HELP and get_origin(hint) is not Annotated:
            hint = Annotated[hint, _option(name, {})]
        for flag in groups.get(name) or [parameter.replace(annotation=hint, kind=parameter.KEYWORD_ONLY)]:
            if _meaning(flags.setdefault(flag.name, flag)) != _meaning(flag):
                raise TypeError(f"{function.__name__} has two different options called {flag.name}. Rename one.")
    parameters = list(flags.values())

    @functools.wraps(function)
    def run(**given: Any) -> None:
        arguments = {
            name: kinds[name](**{flag.name: given[flag.name] for flag in groups[name]})
            if name in groups
            else given[name]
            for name in own
        }
        workers = next((value for value in arguments.values() if isinstance(value, Workers)), Workers())
        with recording(), workers:
            function(**arguments)

    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


def _meaning(flag: inspect.Parameter) -> tuple[Any, Any]:
    hint = flag.annotation
    return get_args(hint)[0] if get_origin(hint) is Annotated else hint, flag.default


def _flags(group: Any, left_out: Any = object) -> list[inspect.Parameter]:
    hints = get_type_hints(group)
    return [
        inspect.Parameter(
            field.name,
            inspect.Parameter.KEYWORD_ONLY,
            default=inspect.Parameter.empty if field.default is dataclasses.MISSING else field.default,
            annotation=Annotated[hints[field.name], _option(field.name, field.metadata, heading(group, field.name))],
        )
        for field in dataclasses.fields(group)
        if not hasattr(left_out, field.name)
    ]


def _option(name: str, declared: Mapping[str, Any], section: str | None = None) -> Any:
    """From what `option` ``declared``, or else with the shared help."""
    flags = declared.get("flags", [f"--{name.replace('_', '-')}"])
    settings: Any = declared.get("settings") or {"help": _SHARED_HELP.get(name)}
    return typer.Option(*flags, **{"rich_help_panel": section, **settings})


def heading(group: type, field: str) -> str | None:
    """The first sentence of the docstring of the class that declares ``field``. Equal headings make one section."""
    owner = next(kind for kind in group.__mro__ if field in inspect.get_annotations(kind))
    text = inspect.cleandoc(owner.__doc__ or "")
    # A dataclass with no docstring is given its signature as one.
    return None if text.startswith(f"{owner.__name__}(") else text.partition("\n")[0].partition(". ")[0].rstrip(".")


class GroupedHelp(TyperCommand):
    """Typer shows an option's panel only through Rich, which is slow to import. This shows it in plain text."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[tuple[str, str]]] = {"Arguments": [], "Options": []}
        for parameter in self.get_params(ctx):
            if row := parameter.get_help_record(ctx):
                usual = "Arguments" if parameter.param_type_name == "argument" else "Options"
                sections.setdefault(getattr(parameter, "rich_help_panel", None) or usual, []).append(row)
        for title, rows in sections.items():
            if rows:
                with formatter.section(title):
                    formatter.write_dl(rows)


class _App(typer.Typer):
    def command(self, *names: Any, **settings: Any) -> Any:
        settings.setdefault("cls", GroupedHelp)
        return super().command(*names, **settings)


def group() -> typer.Typer:
    """A Typer app with this program's settings, for a command that has subcommands."""
    return _App(no_args_is_help=True, add_completion=False, rich_markup_mode=None)


def split_commas(values: Iterable[str] | None) -> list[str]:
    """The items of an option that repeats or takes commas. A file name with a comma in it stays whole."""
    return [
        item.strip()
        for value in values or ()
        for item in ([value] if os.path.isfile(value) else value.split(","))  # noqa: PTH113 (Path raises if long)
        if item.strip()
    ]
