"""Files that are not matrices of betas, recognised so that the user learns what to run first."""

import re

from epibridge.errors import InputError

IDAT_ADVICE = "raw array data (IDAT). Compute betas first, with sesame's openSesame, minfi or mepylome."
_ALIGN = "Align the reads and call methylation (Bismark, modkit), then name each CpG by its array probe id."
_MAP = (
    "It is indexed by position. First sum both strands of each CpG, drop those of low depth, and name each by its "
    "probe id, using the array manifest for your genome build."
)
_SITE = rb"(?:chr[\w.]+|\d\d?|[XY]|MT)\t\d+\t"
_TRACK = rb"(?:(?:track|browser|#).*\n)*"
_FORMS = (
    (rb"IDAT[\0-\x08]", IDAT_ADVICE),
    (rb"\x80[\x02-\x05]", "a pickle, which is never loaded because it can run code. Save it as parquet or CSV."),
    (rb"BAM\x01|CRAM[\x01-\x04]|@(?:HD|SQ)\t[A-Z]{2}:", f"a file of aligned reads (BAM, CRAM or SAM). {_ALIGN}"),
    (rb"@.*\n[ACGTN]+\r?\n\+", f"a file of sequencing reads (FASTQ). {_ALIGN}"),
    (_TRACK + _SITE + rb"\d+\t\S+\t\d+\t[-+.]\t", f"a bedMethyl file. {_MAP}"),
    (rb"(?:" + _SITE + rb"\d+\t[\d.]+\t\d+\t\d+\r?(?:\n|\Z)){2}", f"a Bismark coverage file. {_MAP}"),
    (_SITE + rb"[-+]\t\d+\t\d+\tC", f"a Bismark cytosine report. {_MAP}"),
    (_TRACK + rb"chr[\w.]+\t\d+\t\d+\t[\d.]+\s|\x26\xfc\x8f\x88", f"a bedGraph or bigWig file. {_MAP}"),
    (rb"(?s:.{257})ustar", "a tar archive. Unpack it and give the folder."),
    (rb"\xd0\xcf\x11\xe0", "an old Excel workbook. Save it as CSV."),
    (rb"\xff\xfe|\xfe\xff", "text in UTF-16. Save it as UTF-8."),
    (rb"version https://git-lfs", "a Git LFS pointer and not the data. Run `git lfs pull`."),
    (rb"(?i:\s*<(?:!doctype|html|\?xml))", "a web page or XML and not a table. The download may have failed."),
    (rb"[^\0]*\0", "not a text table, nor in a binary format that epibridge reads."),
)


def refuse_foreign(start: bytes, name: str) -> None:
    """Raise `InputError` if a file that starts with these (decompressed) bytes is of a kind that cannot be read."""
    for pattern, kind in _FORMS:
        if re.match(pattern, start):
            raise InputError(f"{name} is {kind}")
