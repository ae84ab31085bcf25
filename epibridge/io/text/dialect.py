"""How delimited text is spelled: its separator and its decimal mark. Matrices and other tables share this."""

import re
from collections import Counter
from collections.abc import Iterable

# In order of preference: commas also mark decimals.
_SEPARATORS = "\t;,|"
_QUOTED = re.compile(rb'"(?<![^\s,;|]")[^"]*+(?:""[^"]*+)*+"')
_BLANK = re.compile(rb'[\s,;|"]*')
_NUMBER = re.compile(rb"[-+]?[\d.,]*\d(?:[eE][-+]?\d+)?")
_LEAD_BYTES = 4000

THOUSANDS_MARKS = {".": ", '’\u00a0\u202f", ",": ". '’\u00a0\u202f"}
# For each decimal mark, a number that follows it, perhaps with groups of three digits. polars takes these too.
NUMBER_PATTERNS = {
    mark: rf"^[-+]?(?:[1-9]\d{{0,2}}(?:[{groups}]\d{{3}})+|\d*)(?:[{mark}]\d*)?(?:[eE][-+]?\d+)?$"
    for mark, groups in THOUSANDS_MARKS.items()
}
_MARKED = re.compile(r"\d[.,]\d")


def find_separator(head: bytes) -> str:
    """The mark that cuts the most of these whole lines evenly, or a space where no other mark cuts the header."""
    lines = [line for line in _QUOTED.sub(b"q", head).split(b"\n") if not _BLANK.fullmatch(line)]
    widths = {mark: [line.count(mark.encode()) + 1 for line in lines] for mark in _SEPARATORS if mark.encode() in head}
    mark = max(widths, key=lambda mark: _regularity(widths[mark]), default=",")
    cut = [line[:_LEAD_BYTES] for line in lines if mark.encode() in line]
    if len(cut) > 1 and not any(_NUMBER.fullmatch(cell.strip()) for cell in cut[0].split(mark.encode())):
        return mark
    spaced = [len(line.split()) for line in lines] if b" " in head else []
    rival = max(0.5, _regularity(widths.get(mark, [])))
    return " " if len(set(spaced[-2:])) == 1 and _regularity(spaced) > rival else mark


def _regularity(widths: list[int]) -> float:
    """The share of lines that have the usual number of fields, if that is more than one."""
    usual = Counter(width for width in widths if width > 1)
    if not usual:
        return 0
    width, lines = max(usual.items(), key=lambda pair: pair[::-1])
    # R's header is one cell short.
    return (lines + 0.9 * (widths[0] == width - 1)) / len(widths)


def decimal_marks(cells: Iterable[str]) -> Counter[str]:
    """How many cells show each decimal mark, ``.`` or ``,``.

    ``1,234`` is a number by either and counts under ``.,``; text such as ``1.2.3`` counts under the empty string.
    """
    marked = filter(_MARKED.search, cells)
    return Counter("".join(mark for mark, form in NUMBER_PATTERNS.items() if re.match(form, cell)) for cell in marked)
