"""Turn a file into text, in a separate process that is limited in time and memory.

Whatever is recognised as a container is read in full, or the document has a `problem`. Pictures are not read.
The parsers are in `formats/`, which only that process imports.
"""

from hub.documents.document import Document, Part
from hub.documents.kinds import is_container, text_of
from hub.documents.pool import Pool

__all__ = ["Document", "Part", "is_container", "read", "text_of"]

read = Pool().read
