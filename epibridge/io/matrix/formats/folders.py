"""A folder of matrices, such as a download from the GDC with one file for each sample."""

import re
from collections import Counter
from pathlib import Path

from epibridge.errors import InputError, count, some
from epibridge.io.matrix.source import InOrder
from epibridge.record import note

_TABLE = re.compile(r".*\.(?:txt|csv|tsv|tab)(?:\.(?:gz|bz2|xz|zip))?", re.IGNORECASE)
_PAPERWORK = re.compile(r"manifest|annotations\.|readme|gdc_|.*sample.?sheet", re.IGNORECASE)
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_EXTENSIONS = re.compile(
    r"(?:\.methylation_array\..*|(?:\.(?:txt|csv|tsv|tab))?(?:\.(?:gz|bz2|xz|zip))?)$", re.IGNORECASE
)


def matrix_files(folder: Path) -> list[Path]:
    """The text tables in a folder and the folders directly inside it, sorted."""
    found = [path for pattern in ("*", "*/*") for path in folder.glob(pattern) if path.is_file()]
    found = sorted(path for path in found if not any(part[0] == "." for part in path.relative_to(folder).parts))
    tables = [path for path in found if _TABLE.fullmatch(path.name) and not _PAPERWORK.match(path.name)]
    tables = [path for path in tables if "level3betas" in path.name] or tables
    if tables:
        return tables
    raise InputError(
        f"{folder} is a folder with no txt, csv or tsv files of betas in it, and no IDATs or sequencing files."
    )


def lone_sample_name(path: Path) -> str:
    """The name of a sample whose file does not give one: its GDC file id, or the file's name."""
    return path.parent.name if _UUID.fullmatch(path.parent.name) else _EXTENSIONS.sub("", path.name)


def gdc_names(folder: Path, files: list[Path]) -> tuple[list[str], InOrder] | None:
    """The files' sample ids and their rows of the GDC sample sheet, if the folder has one."""
    sheets = sorted(folder.glob("gdc_sample_sheet*"))
    if not sheets:
        return None
    if len(sheets) > 1:
        raise InputError(f"{folder} has several GDC sample sheets: {some([path.name for path in sheets])}. Keep one.")
    from epibridge.io.tables.read import read_table

    table = read_table(sheets[0])
    row_of = {name: row for row, name in enumerate(table.typed("File Name"))}
    stored = [path.name if path.name in row_of else path.name.removesuffix(".gz") for path in files]
    if unlisted := [name for name in stored if name not in row_of]:
        raise InputError(f"{table.name} does not list {count(len(unlisted), 'file')}: {some(unlisted, 3)}.")
    if absent := [name for name in row_of.keys() - stored if "level3betas" in name]:
        note(f"{table.name} lists {count(len(absent), 'file')} that {folder} lacks: {some(sorted(absent), 3)}.")
    rows, columns = [row_of[name] for name in stored], {column: table.typed(column) for column in table.columns}
    ids = table.series("Sample ID").gather(rows).to_list()
    if repeated := [sample for sample, files in Counter(ids).items() if files > 1]:
        note(f"{table.name} has several files for {some(repeated)}, so the file's id was added to those names.")
        ids = [
            f"{name} {lone_sample_name(path)}" if name in repeated else name
            for name, path in zip(ids, files, strict=True)
        ]
    note(f"Samples were named by the Sample ID column of {table.name}.")
    return ids, InOrder({column: [cells[row] for row in rows] for column, cells in columns.items()})
