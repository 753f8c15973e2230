"""RTF, and of the old binary Office formats Excel's."""

import re
from io import StringIO

import xlrd
from striprtf import striprtf

from hub.documents.document import Problem
from hub.documents.formats.reading import File, Unreadable
from hub.documents.formats.sheets import date_of

_RTF_TOKEN = re.compile(
    r"\\bin(?P<size>\d+) ?|\\.|\{(?:\s*(?P<star>\\\*\s*)?\\(?P<group>[a-zA-Z]+)-?\d* ?)?|\}", re.DOTALL
)
_RTF_LAYOUT = {
    *("rtf", "fonttbl", "colortbl", "stylesheet", "listtable", "listoverridetable", "latentstyles", "pntext"),
    *("pict", "themedata", "colorschememapping", "datastore", "xmlnstbl", "pgdsctbl", "pnseclvl", "objdata", "sn"),
}
_NARROW_RUN = re.compile(rb"[ -~\xc0-\xfc]{6,}")
_WIDE_RUN = re.compile(rb"(?:[ -~\xa0-\xff]\0|[^\0][\1-\6]){6,}")
_WORDS = re.compile(r"[^\W\d]{2}\W? \w{2}")


def read_rtf(file: File, content: bytes) -> None:
    source = content.decode("latin-1")
    opened, end = _open_groups(source)
    text = _rtf_text(source[:end])
    file.show(text)
    shown = set(text.splitlines())
    file.hide("\n".join(line for line in _rtf_text(opened).splitlines() if line.strip() and line not in shown))
    file.opaque(content)
    if end is None:
        raise Unreadable(Problem.DAMAGED)
    file.stray(content[end:])
    if "\\objdata" in source:
        raise Unreadable(Problem.UNSUPPORTED)


def _open_groups(source: str) -> tuple[str, int | None]:
    """Make paragraphs of the groups that the library skips, such as comments and headers. Also return the end."""
    pieces: list[str] = []
    closers: list[str] = []
    at = 0
    while token := _RTF_TOKEN.search(source, at):
        pieces.append(source[at : token.start()])
        at = token.end() + int(token["size"] or 0)
        if token[0] == "}":
            pieces.append(closers.pop())
            if not closers:
                return "".join(pieces), at
        elif token[0].startswith("{"):
            is_opened = (token["star"] or token["group"] in striprtf.destinations) and token["group"] not in _RTF_LAYOUT
            pieces.append("{\\par " if is_opened else token[0])
            closers.append("\\par}" if is_opened else "}")
        elif not token["size"]:
            pieces.append(token[0])
    return "".join(pieces), None


def _rtf_text(source: str) -> str:
    text: str = striprtf.rtf_to_text(source, errors="replace")  # type: ignore[no-untyped-call]
    # RTF writes a character past the first 65,536 as two.
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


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
    runs = [run.decode("latin-1") for run in _NARROW_RUN.findall(content)]
    runs += [run.decode("utf-16-le") for run in _WIDE_RUN.findall(content)]
    # A cell's text may be followed by a byte of the next one's length.
    others = [run for run in dict.fromkeys(runs) if run not in cells and run[:-1] not in cells]
    file.hide("\n".join(filter(_WORDS.search, others)))
    file.opaque("\n".join(others).encode())
    if any(name.startswith(("MBD", "_VBA")) for name in names):  # An embedded file, or macros.
        raise Unreadable(Problem.UNSUPPORTED)


def _cell(cell: xlrd.sheet.Cell, datemode: int) -> str:
    if cell.ctype == xlrd.XL_CELL_DATE:
        return date_of(cell.value, from_1904=bool(datemode))
    return f"{cell.value:.15g}" if isinstance(cell.value, float) else str(cell.value)
