"""The words in the XML of an office document, sorted into what is shown and what is not.

No text is dropped for standing in an element that is not known here: it counts as hidden. That is why this walks
the XML, where a library for one format would give only what it has a name for.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from io import BytesIO
from xml.etree.ElementTree import Element, iterparse

from hub.documents.document import Problem
from hub.documents.formats.reading import Unreadable

Lines = list[str]

_ENTITY = [b"<!ENTITY", "<!ENTITY".encode("utf-16-le")[:-1]]
# Attributes that hold a person's words, on any element.
_WORDY = {
    *("descr", "title", "alt", "tooltip", "author", "userId", "displayName", "instr", "href", "string", "text"),
    *("prompt", "promptTitle", "error", "errorTitle", "display-text", "displayText", "caption", "comment", "formula"),
    *("string-value", "current-value", "label", "connection", "command", "url", "refreshedBy", "userName"),
}
# Elements whose every attribute does.
_WORDY_ELEMENTS = {
    *("docVar", "alias", "tag", "default", "listEntry", "listItem", "cmAuthor", "author", "definedName"),
    *("s", "cacheField", "inputCells", "user-field-decl", "user-defined", "sheetName"),
}
_LAYOUT = {"posOffset", "align", "pctWidth", "pctHeight", "tableStyleId", "attrName", "formatCode", "config-item"}
_SHORTEST_VALUE = 6
_BREAKS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "line-break": "\n", "noBreakHyphen": "-"}
_OFF = {"0", "false", "off"}


@cache
def local(name: str) -> str:
    return name.rpartition("}")[2]


def attribute(element: Element, name: str) -> str | None:
    for key, value in element.items():
        if local(key) == name:
            return value
    return None


@dataclass
class Paragraph:
    shown: Lines = field(default_factory=list)
    before: Lines = field(default_factory=list)
    """As it reads with hidden text shown and tracked changes rejected."""
    hides: bool = False
    fields: Lines = field(default_factory=list)
    nested: list[Element] = field(default_factory=list)

    def add(self, text: str | None, *, is_hidden: bool = False, is_new: bool = False) -> None:
        if text:
            self.hides |= is_hidden
            if not is_hidden:
                self.shown.append(text)
            if is_hidden or not is_new:
                self.before.append(text)


class Words:
    """Reads Office Open XML. Other dialects override how a paragraph is made and what hides an element."""

    paragraphs = frozenset({"p", "si", "is", "text"})

    def __init__(self) -> None:
        self.shown: Lines = []
        self.hidden: Lines = []
        self.copies: Lines = []
        """Text that should repeat other text, and counts only where it does not."""
        self.remarks: dict[str, None] = {}
        self.values: dict[str, None] = {}
        """All other attributes, which are hardly ever words."""

    def parse(self, content: bytes, at_end: Mapping[str, Callable[[Element], None]] | None = None) -> Element:
        """Give tags without namespaces. `at_end` sees elements as they close, so a long table is never held whole."""
        if any(declaration in content for declaration in _ENTITY):
            raise Unreadable(Problem.DAMAGED)
        handlers = at_end or {}
        for event, element in iterparse(BytesIO(content), ("end", "comment", "pi")):
            if event != "end":
                self.remarks[element.text or ""] = None
                continue
            element.tag = tag = local(element.tag)
            if tag in handlers:
                handlers[tag](element)
            root: Element = element
        return root

    def walk(self, element: Element, lines: Lines) -> None:
        self.note_attributes(element)
        if self.is_hidden(element):
            lines = self.hidden
        if element.tag in self.paragraphs:
            self.paragraph(element, lines)
        elif element.tag == "tr":
            lines.append("\t".join(self.cell(child) for child in element if not self._is_property(child)))
        else:
            self.note_text(element, element.text)
            for child in element:
                self.walk(child, self.copies if child.tag == "Fallback" else lines)
                self.note_text(element, child.tail)

    def cell(self, element: Element) -> str:
        lines: Lines = []
        self.walk(element, lines)
        return " ".join(lines)

    def paragraph(self, element: Element, lines: Lines) -> None:
        paragraph = Paragraph()
        self.inline(element, paragraph)
        if text := "".join(paragraph.shown):
            lines.append(text)
        if paragraph.hides:
            self.hidden.append("".join(paragraph.before))
        if paragraph.fields:
            self.remarks["".join(paragraph.fields)] = None
        for nested in paragraph.nested:
            self.walk(nested, self.copies if nested.tag == "Fallback" else lines)

    def inline(self, element: Element, paragraph: Paragraph, *, is_hidden: bool = False, is_new: bool = False) -> None:
        if element.tag in ("t", "delText"):
            paragraph.add(element.text, is_hidden=is_hidden, is_new=is_new)
        elif element.tag in ("instrText", "delInstrText"):
            paragraph.fields.append(element.text or "")
        elif element.tag in _BREAKS and attribute(element, "pos") is None:  # With a position, it defines a tab stop.
            paragraph.add(_BREAKS[element.tag], is_hidden=is_hidden, is_new=is_new)
        else:
            self.note_text(element, element.text)
        for child in element:
            self.note_text(element, child.tail)
            if child.tag in ("p", "txbxContent", "Fallback", "rPh"):
                paragraph.nested.append(child)
            else:
                self.note_attributes(child)
                is_inserted = is_new or child.tag in ("ins", "moveTo")
                self.inline(child, paragraph, is_hidden=is_hidden or self.is_hidden(child), is_new=is_inserted)

    def is_hidden(self, element: Element) -> bool:
        if element.tag == "r":
            vanish = properties.find("vanish") if (properties := element.find("rPr")) is not None else None
            return vanish is not None and attribute(vanish, "val") not in _OFF
        return element.tag in ("del", "moveFrom") or (element.tag == "sld" and element.get("show") in _OFF)

    def note_text(self, element: Element, text: str | None) -> None:
        if text and not text.isspace():
            if element.tag in _LAYOUT:
                self.values[text] = None
            else:
                self.hidden.append(text)

    def note_attributes(self, element: Element) -> None:
        for name, value in element.items():
            if local(name) in _WORDY or element.tag in _WORDY_ELEMENTS:
                self.remarks[value] = None
            elif len(value) >= _SHORTEST_VALUE:
                self.values[value] = None

    def _is_property(self, element: Element) -> bool:
        if is_property := element.tag in ("trPr", "tblPrEx", "extLst"):
            self.walk(element, self.hidden)
        return is_property
