"""The parsers, one for each kind of container. Only the reading process imports this package."""

from typing import IO

from hub.documents.formats import compressed, legacy, mail, pdf, tar, zips
from hub.documents.formats.reading import File, Parser, Reading
from hub.documents.kinds import Kind

_PARSERS: dict[Kind, Parser] = {
    Kind.PDF: pdf.read,
    Kind.ZIP: zips.read,
    Kind.TAR: tar.read,
    Kind.GZIP: compressed.read_gzip,
    Kind.BZIP2: compressed.read_bzip2,
    Kind.XZ: compressed.read_xz,
    Kind.MAIL: mail.read,
    Kind.RTF: legacy.read_rtf,
    Kind.OLE: legacy.read_ole,
}


def read(answers: IO[bytes], content: bytes, filename: str, content_type: str) -> None:
    File(Reading(answers, _PARSERS), name="", filename=filename, depth=0).read(content, content_type)
