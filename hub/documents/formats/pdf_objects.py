"""What a PDF holds beside its pages: annotations, form values, links, metadata, scripts and embedded files.

Every object is visited, whether or not anything refers to it.
"""

import logging
import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from io import BytesIO
from xml.etree.ElementTree import ParseError

from pypdf import PdfReader
from pypdf.errors import LimitReachedError
from pypdf.generic import (
    ArrayObject,
    ByteStringObject,
    ContentStream,
    DictionaryObject,
    IndirectObject,
    PdfObject,
    StreamObject,
    TextStringObject,
)

from hub.documents.document import Problem
from hub.documents.formats.markup import Words
from hub.documents.formats.reading import File, PastLimit, Unreadable

logging.disable()  # pypdf logs each flaw that it mends.

# Keys whose strings are no words.
_TECHNICAL = {
    *("/DA", "/DS", "/ID", "/IDTree", "/Lang", "/NM", "/M", "/ModDate", "/CreationDate", "/CheckSum", "/Cert"),
    *("/CIDSystemInfo", "/Registry", "/Ordering", "/CharSet", "/FontFamily", "/Panose", "/ColorSpace", "/CS"),
    *("/Limits", "/Names", "/D", "/Dest", "/Headers", "/O", "/U", "/OE", "/UE", "/Perms"),
}
_TEXT_STREAMS = ("/JS", "/V", "/RC", "/RV", "/XFA")
_FONT_KEYS = ("/Length1", "/Length2")
_OPAQUE = ("/Image", "/Type1C", "/CIDFontType0C", "/OpenType")
_SHOWS_TEXT = re.compile(rb"[)>\]]\s*T[jJ]\b")


class Objects:
    def __init__(self, file: File) -> None:
        self._file = file
        self._words: dict[str, None] = {}
        self._used: set[int] = set()
        """The streams that a page draws, or that were read as a file or a text."""

    def read(self, content: bytes) -> None:
        reader = PdfReader(BytesIO(content))
        streams: list[StreamObject] = []
        for each in self._objects(reader):
            with self._file.going_on():
                self._visit(each)
            if isinstance(each, StreamObject):
                streams.append(each)
        for stream in streams:
            with self._file.going_on():
                self._read_stream(stream)
        self._file.hide("\n".join(self._words))

    def _objects(self, reader: PdfReader) -> Iterator[PdfObject | None]:
        plain = [(number, generation) for generation, numbers in reader.xref.items() for number in numbers]
        for number, generation in [*plain, *((number, 0) for number in reader.xref_objStm)]:
            found = None
            with self._file.going_on():
                found = reader.get_object(IndirectObject(number, generation, reader))
            yield found

    def _visit(self, value: object) -> None:
        if isinstance(value, TextStringObject | ByteStringObject):
            self._note(value)
        elif isinstance(value, ArrayObject):
            for item in value:
                self._visit(item)
        elif isinstance(value, DictionaryObject):
            self._follow(value)
            for key, item in value.items():
                if key not in _TECHNICAL or (key in ("/Names", "/D") and not isinstance(item, TextStringObject)):
                    self._visit(item)

    def _note(self, string: TextStringObject | ByteStringObject) -> None:
        text = str(string) if isinstance(string, TextStringObject) else string.decode(errors="replace")
        if "\0" not in text.rstrip("\0") and text.count("\ufffd") <= len(text) / 10:  # Else a signature, or a palette.
            self._words[text.rstrip("\0")] = None

    def _follow(self, owner: DictionaryObject) -> None:
        if owner.get("/Type") == "/Page":
            for stream in _resolved(owner.get("/Contents")):
                if stream is None:
                    self._file.fall_short(Problem.DAMAGED)
                self._used.add(id(stream))
        for files in _resolved(owner.get("/EF")):
            name = next((str(owner[key]) for key in ("/UF", "/F") if key in owner), "")
            for reference in files.values() if isinstance(files, DictionaryObject) else ():
                for stream in self._new_streams(reference):
                    self._embed(name, stream)
        for key in _TEXT_STREAMS:
            for stream in self._new_streams(owner.get(key)):
                self._read_text(self._data(stream))

    def _new_streams(self, reference: PdfObject | None) -> Iterator[StreamObject]:
        for stream in _resolved(reference):
            if isinstance(stream, StreamObject) and id(stream) not in self._used:
                self._used.add(id(stream))
                yield stream

    def _read_stream(self, stream: StreamObject) -> None:
        is_opaque = stream.get("/Subtype") in _OPAQUE or any(key in stream for key in _FONT_KEYS)
        if is_opaque or stream.get("/Type") in ("/ObjStm", "/XRef"):
            return
        if id(stream) in self._used or stream.get("/Subtype") == "/Form":
            self._check(stream)
        elif stream.get("/Type") == "/EmbeddedFile":
            self._embed("", stream)
        elif stream.get("/Type") == "/Metadata":
            self._read_text(self._data(stream))
        elif _SHOWS_TEXT.search(self._data(stream)):  # What is left of a page that was taken out.
            with suppress(Exception):
                self._read_drawn(stream)

    def _read_drawn(self, stream: StreamObject) -> None:
        for operands, operator in ContentStream(stream, None, "bytes").operations:
            if operator in (b"Tj", b"TJ", b"'", b'"'):
                pieces: list[bytes] = [piece for piece in _resolved(operands[-1]) if isinstance(piece, bytes)]
                self._note(TextStringObject(b"".join(pieces).decode("latin-1")))

    def _embed(self, name: str, stream: StreamObject) -> None:
        self._file.reading.count_member()
        self._file.member(name or "(embedded file)", self._data(stream))

    def _read_text(self, data: bytes) -> None:
        try:
            root = Words().parse(data.strip(b"\0\t\n\r "))
        except (ParseError, Unreadable):
            self._words[data.decode("utf-16" if data.startswith(b"\xfe\xff") else "utf-8", "replace")] = None
            return
        for element in root.iter():
            if element.tag != "image":  # A thumbnail.
                texts = (element.text or "", element.tail or "", *element.attrib.values())
                self._words |= dict.fromkeys(filter(None, map(str.strip, texts)))

    def _data(self, stream: StreamObject) -> bytes:
        try:
            return self._file.reading.spend(stream.get_data())
        except LimitReachedError:
            raise PastLimit(Problem.TOO_LARGE) from None

    def _check(self, stream: StreamObject) -> None:
        """Both libraries give what they can of a damaged stream, and say nothing."""
        if list(_resolved(stream.get("/Filter"))) != ["/FlateDecode"]:
            self._data(stream)
        elif packed := stream._data.strip():
            inflater = zlib.decompressobj()
            self._file.reading.spend(inflater.decompress(stream._data, self._file.reading.room + 1))
            if not inflater.eof and not packed.endswith(b"\0\0\xff\xff"):  # Some writers flush and never finish.
                raise Unreadable(Problem.DAMAGED)


def _resolved(value: PdfObject | None) -> Iterator[object]:
    """Yield the value, or the items of an array, with None for a reference to nothing."""
    if value is not None:
        value = value.get_object()
        for item in value if isinstance(value, ArrayObject) else [value]:
            yield None if item is None else item.get_object()
