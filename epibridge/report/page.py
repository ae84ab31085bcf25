"""One self-contained HTML page from the sections that plugins register for a command."""

import base64
import os
import re
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import pandas as pd

from epibridge.errors import EpibridgeError, UsageError
from epibridge.io.write.atomic import check_folder, together, whole_file
from epibridge.io.write.tables import with_labels, write_delimited
from epibridge.record import RunRecord, note, run_record
from epibridge.registry import registry
from epibridge.report.content import Plot, ReportSection, Section
from epibridge.report.references import with_references
from epibridge.report.vector import drawn, plotted_values
from epibridge.report.wording import number

_MOST_ROWS = 1000
# A vector point takes about 130 bytes, so a page's figure stays under about 300 kB.
_IN_PAGE = {"most_points": 2000, "dpi": 150}
_IN_FILE = {"most_points": 60_000, "dpi": 600}
_CSS_PIXELS_PER_INCH = 96


def report_sections(result: pd.DataFrame) -> list[Section]:
    """The sections of the report on ``result``, a data frame as epibridge returned it."""
    record = run_record(result)
    builders = [entry for entry in registry().items("report_sections") if record["command"] in entry.commands]
    sections = (_built(entry, result, record) for entry in sorted(builders, key=lambda entry: entry.order))
    return [section for section in sections if section is not None]


def _built(entry: ReportSection, result: pd.DataFrame, record: RunRecord) -> Section | None:
    try:
        return entry.build(result, record)
    except EpibridgeError:
        raise
    except Exception as error:  # one plugin's broken section must not cost the run its results
        message = f"The report section {entry.name} is broken and was skipped ({type(error).__name__}: {error})."
        note(message)
        return Section(entry.name, [message], attention=[message])


def write_report(
    result: pd.DataFrame, path: str | os.PathLike[str] | None = None, *, figures: str | os.PathLike[str] | None = None
) -> None:
    """Write the report on ``result``, a data frame as epibridge returned it, as one HTML file at ``path``.

    The folder ``figures`` gets each of the report's figures as SVG and PDF, with its data as CSV.
    """
    if path is None and figures is None:
        raise UsageError("Name a file for the report, a folder for its figures, or both.")
    record, sections = run_record(result), report_sections(result)
    with together():
        if figures is not None:
            _write_figures(sections, record["command"], Path(figures))
        if path is not None:
            with whole_file(path) as draft:
                draft.write_text(_page(sections, record), encoding="utf-8")


def _write_figures(sections: list[Section], command: str, folder: Path) -> None:
    check_folder(folder)
    folder.mkdir(exist_ok=True)
    captions: list[str] = []
    for title, plot in _plots(sections):
        # With the command in the name, the steps of one study can share a folder.
        name = _file_name(f"{command} {len(captions) + 1} {title}")
        captions.append(f"{name}: {plot.caption}\n")
        for kind in ("svg", "pdf"):
            with whole_file(folder / f"{name}.{kind}") as draft:
                draft.write_bytes(drawn(plot.figure, kind, **_IN_FILE))
        with whole_file(folder / f"{name}.csv") as draft, draft.open("w", encoding="utf-8", newline="") as file:
            write_delimited(plotted_values(plot.figure) if plot.data is None else with_labels(plot.data), file)
    if captions:
        with whole_file(folder / f"{_file_name(command)}-captions.txt") as draft:
            draft.write_text("".join(captions), encoding="utf-8")
    else:
        note("This run has no figures to save.")


def _plots(sections: list[Section]) -> list[tuple[str, Plot]]:
    return [(section.title, part) for section in sections for part in section.parts if isinstance(part, Plot)]


def _file_name(text: str) -> str:
    return "-".join(re.findall("[a-z0-9]+", text.lower()))[:80]


def _page(sections: list[Section], record: RunRecord) -> str:
    methods = [part for s in sections if s.title == "Methods" for part in s.parts if isinstance(part, str)]
    shortened, references = with_references(methods)
    worded = dict(zip(methods, shortened, strict=True))
    environment = jinja2.Environment(loader=jinja2.PackageLoader("epibridge.report", "."), autoescape=True)
    return environment.get_template("page.html").render(
        record=record,
        # Folder names can identify people or projects, and a report is made to be sent on.
        inputs=[entry | {"name": os.path.basename(entry["path"])} for entry in record["inputs"]],  # noqa: PTH119
        sections=[vars(section) | {"parts": [_view(part, worded) for part in section.parts]} for section in sections],
        references=references,
    )


def _view(part: str | pd.DataFrame | Plot, worded: dict[str, str]) -> dict[str, Any]:
    if isinstance(part, str):
        return {"text": worded.get(part, part)}
    if isinstance(part, Plot):
        # As an image, an SVG can run nothing, and its ids cannot clash with another's.
        image = base64.b64encode(drawn(part.figure, "svg", **_IN_PAGE)).decode()
        width = round(part.figure.get_figwidth() * _CSS_PIXELS_PER_INCH)
        return {"image": image, "width": width, "caption": part.caption}
    part = with_labels(part)
    return {
        "columns": list(part.columns),
        "numeric": [pd.api.types.is_numeric_dtype(kind) for kind in part.dtypes],
        "rows": [[_cell(value) for value in row] for row in part.head(_MOST_ROWS).itertuples(index=False)],
        "hidden": max(0, len(part) - _MOST_ROWS),
    }


def _cell(value: object) -> str:
    if pd.isna(value):
        return ""
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, float | np.floating):
        return number(float(value))
    return str(value)
