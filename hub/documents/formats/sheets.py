"""Excel's worksheets, a row to a line. Only cells that exist cost anything, however far apart they lie."""

import re
from datetime import datetime, timedelta
from functools import cache
from xml.etree.ElementTree import Element

from hub.documents.formats.markup import Lines, Words

WIDEST_GAP = 50
"""Empty or repeated cells in a row that are written out."""

_DATE_FORMATS = {str(number) for number in (*range(14, 23), *range(27, 37), 45, 47, *range(50, 59))}
_LITERALS = re.compile(r'"[^"]*"|\[[^\]]*\]|[\\_*].')
_ESCAPE = re.compile(r"_x([0-9A-Fa-f]{4})_")
_ON = ("1", "true")


class Workbook:
    def __init__(self, words: Words) -> None:
        self._words = words
        self._strings: Lines = []
        self._used: set[int] = set()
        self._date_styles: set[str] = set()
        self.from_1904 = False

    def read_strings(self, content: bytes) -> None:
        def add(item: Element) -> None:
            self._strings.append(self._string(item))
            item.clear()

        self._words.walk(self._words.parse(content, {"si": add}), self._words.hidden)

    def read_styles(self, content: bytes) -> None:
        styles = self._words.parse(content)
        self._words.walk(styles, self._words.hidden)
        codes = {each.get("numFmtId"): each.get("formatCode", "") for each in styles.iterfind("numFmts/numFmt")}
        for number, style in enumerate(styles.iterfind("cellXfs/xf")):
            code = codes.get(style.get("numFmtId"), "d" if style.get("numFmtId") in _DATE_FORMATS else "")
            if re.search("[dyh]", _LITERALS.sub("", code), re.IGNORECASE):
                self._date_styles.add(str(number))

    def read_sheet(self, content: bytes, lines: Lines) -> None:
        hidden_columns: list[range] = []

        def add_columns(columns: Element) -> None:
            if columns.get("hidden") in _ON:
                hidden_columns.append(range(int(columns.get("min", 1)), int(columns.get("max", 1)) + 1))

        @cache
        def is_hidden(column: int) -> bool:
            return any(column in columns for columns in hidden_columns)

        def add_row(row: Element) -> None:
            cells: Lines = []
            last = 0
            for cell in row:
                column = _column(cell.get("r", "").rstrip("0123456789")) or last + 1
                if column > last + 1:
                    cells += [""] * min(column - last - 1, WIDEST_GAP)
                last = column
                if (value := self._value(cell)) and is_hidden(column):
                    self._words.hidden.append(value)
                    value = ""
                cells.append(value)
            if line := "\t".join(cells).rstrip("\t"):
                (self._words.hidden if row.get("hidden") in _ON else lines).append(line)
            row.clear()

        self._words.walk(self._words.parse(content, {"col": add_columns, "row": add_row}), lines)

    def unused_strings(self) -> Lines:
        return [string for number, string in enumerate(self._strings) if number not in self._used]

    def _value(self, cell: Element) -> str:
        value = ""
        for child in cell:
            if child.tag == "v":
                value += self._typed(cell, child.text) if child.text else ""
            elif child.tag == "is":
                value += self._string(child)
            else:
                self._words.walk(child, self._words.hidden)
        return value

    def _typed(self, cell: Element, value: str) -> str:
        kind = cell.get("t", "n")
        if kind == "s":
            self._used.add(number := int(value))
            return self._strings[number]
        if kind == "b":
            return "TRUE" if value in _ON else "FALSE"
        if kind == "n":
            try:
                if cell.get("s") in self._date_styles:
                    return date_of(float(value), from_1904=self.from_1904)
                return f"{float(value):.15g}" if len(value) > 15 and "." in value else value  # As Excel rounds it.
            except ValueError:
                return value
        return value

    def _string(self, item: Element) -> str:
        is_plain = len(item) == 1 and item[0].tag == "t"
        text = (item[0].text or "") if is_plain else self._words.cell(item)
        return _ESCAPE.sub(lambda escape: chr(int(escape[1], 16)), text) if "_x" in text else text


def date_of(days: float, *, from_1904: bool) -> str:
    try:
        start = datetime.fromisoformat("1904-01-01" if from_1904 else "1899-12-30")
        moment = start + timedelta(seconds=round(days * 86400))
    except OverflowError:
        return f"{days:.15g}"
    return str(moment.time()) if 0 <= days < 1 else str(moment).removesuffix(" 00:00:00")


@cache
def _column(letters: str) -> int:
    return sum((ord(letter) - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters[-3:].upper())))
