"""The binary formats, told from a file's first bytes."""

from pathlib import Path

_SIGNATURES = {
    b"PAR1": "parquet",
    b"ARROW1\0": "feather",
    b"FEA1": "feather",
    b"\x89HDF\r\n": "hdf5",
    b"\xd0\xcf\x11\xe0": "xls",
    b"PK\x03\x04": "zip",
    **{bytes([0x80, protocol]): "pickle" for protocol in range(2, 6)},
}


def binary_format(path: object) -> str | None:
    """``parquet``, ``feather``, ``hdf5``, ``workbook`` or ``pickle``; None for any other file or object."""
    if not (isinstance(path, Path) and path.is_file()):
        return None
    with path.open("rb") as file:
        head = file.read(8)
    kind = next((kind for signature, kind in _SIGNATURES.items() if head.startswith(signature)), None)
    if kind == "zip":
        return "workbook" if _is_workbook(path) else None
    # A text table may begin with a column called PAR1; these formats go on with bytes that are not text.
    if kind in ("parquet", "feather") and head.decode("latin-1").replace("\t", "").strip().isprintable():
        return None
    return "workbook" if kind == "xls" else kind


def _is_workbook(path: Path) -> bool:
    import zipfile

    try:
        with zipfile.ZipFile(path) as archive:
            return any(name.startswith("xl/") or name == "content.xml" for name in archive.namelist())
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        return path.suffix.lower() == ".xlsx"
