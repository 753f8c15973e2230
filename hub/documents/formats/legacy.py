"""RTF, and of the old binary Office formats Excel's."""

import re
from io import StringIO

import xlrd
from striprtf import striprtf

from hub.documents.document import Problem
from hub.documents.formats.reading import File, Unreadable
from hub.documents.formats.sheets import date_of

_RTF_TOKEN = re.compile(rb"\\bin(\d+) ?|\\.|[{}]", re.DOTALL)
_RTF_GROUP = re.compile(r"\{\s*(?:\\\*\s*)?\\([a-zA-Z]+)-?\d* ?")
_RTF_LAYOUT = {
    *("rtf", "fonttbl", "colortbl", "stylesheet", "listtable", "listoverridetable", "latentstyles", "pntext"),
    *("pict", "themedata", "colorschememapping", "datastore", "xmlnstbl", "pgdsctbl", "pnseclvl"),
}
_RUN = re.compile(rb"(?:[ -~\xa0-\xff]\0){6,}|[ -~\xc0-\xfc]{6,}")
_WORD = re.compile(r"[A-Za-z]{3}")


def read_rtf(file: File, content: bytes) -> None:
    with file.going_on():
        source, rest = _split_rtf(content)
        file.stray(rest)
        content = source
    source_text = content.decode("latin-1")
    text = _rtf_text(source_text)
    file.show(text)
    # The library skips comments, headers, footnotes and the like. As plain groups they are read.
    shown = set(text.splitlines())
    everything = _rtf_text(_RTF_GROUP.sub(_as_plain_group, source_text))
    file.hide("\n".join(line for line in everything.splitlines() if line.strip() and line not in shown))
    file.opaque(content)
    if b"\\objdata" in content:
        raise Unreadable(Problem.UNSUPPORTED)


def _split_rtf(content: bytes) -> tuple[bytes, bytes]:
    depth = at = 0
    while token := _RTF_TOKEN.search(content, at):
        at = token.end() + int(token[1] or 0)
        depth += (token[0] == b"{") - (token[0] == b"}")
        if depth == 0:
            return content[:at], content[at:]
    raise Unreadable(Problem.DAMAGED)


def _rtf_text(source: str) -> str:
    text: str = striprtf.rtf_to_text(source, errors="replace")  # type: ignore[no-untyped-call]
    # RTF writes a character past the first 65,536 as two.
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _as_plain_group(group: re.Match[str]) -> str:
    is_skipped = "*" in group[0] or group[1] in striprtf.destinations
    return "{\\par " if is_skipped and group[1] not in _RTF_LAYOUT and group[1] != "objdata" else group[0]


def read_ole(file: File, content: bytes) -> None:
    names = {entry.name for entry in xlrd.compdoc.CompDoc(content, logfile=StringIO()).dirlist}
    if "EncryptedPackage" in names:
        raise Unreadable(Problem.ENCRYPTED)
    if not names & {"Workbook", "Book"} or names & {"WordDocument", "PowerPoint Document"}:
        raise Unreadable(Problem.UNSUPPORTED)
    try:
        book = xlrd.open_workbook(file_contents=content, logfile=StringIO(), ragged_rows=True)
    except xlrd.XLRDError as error:
        raise Unreadable(Problem.ENCRYPTED if "encrypted" in str(error) else Problem.DAMAGED) from None
    cells: set[str] = set()
    for sheet in book.sheets():
        rows = [[_cell(cell, book.datemode) for cell in row] for row in sheet.get_rows() if row]
        cells.update(*rows)
        (file.hide if sheet.visibility else file.show)("\n".join([sheet.name, *map("\t".join, rows)]))
        file.hide("\n".join(note.text for note in sheet.cell_note_map.values()))
    # The library gives no text boxes, formulas or metadata, but their words stand in the file as they are.
    runs = dict.fromkeys(run.replace(b"\0", b"").decode("latin-1") for run in _RUN.findall(content))
    # A cell's text may be followed by a byte of the next one's length.
    file.hide("\n".join(run for run in runs if run not in cells and run[:-1] not in cells and _WORD.search(run)))
    if any(name.startswith(("MBD", "_VBA")) for name in names):  # An embedded file, or macros.
        raise Unreadable(Problem.UNSUPPORTED)


def _cell(cell: xlrd.sheet.Cell, datemode: int) -> str:
    if cell.ctype == xlrd.XL_CELL_DATE:
        return date_of(cell.value, from_1904=bool(datemode))
    return f"{cell.value:.15g}" if isinstance(cell.value, float) else str(cell.value)
