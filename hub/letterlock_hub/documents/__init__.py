"""Read a file in a separate process that is limited in time and memory.

`read` is for the gate: whatever is recognised as a container is read in full, or the document has a `problem`.
`extract`, `scale` and `draw_page` are for agents, and give what a person would see.
The parsers are in `formats/`, which only that process imports.
"""

from letterlock_hub.documents.document import Document, Extract, Part, Picture, Problem, UnreadableFile
from letterlock_hub.documents.kinds import is_container, is_picture, text_of
from letterlock_hub.documents.limits import PROCESSES
from letterlock_hub.documents.pool import Pool
from letterlock_hub.documents.viewing import Viewer

__all__ = [
    "PROCESSES",
    "Document",
    "Extract",
    "Part",
    "Picture",
    "Problem",
    "UnreadableFile",
    "draw_page",
    "extract",
    "is_container",
    "is_picture",
    "read",
    "scale",
    "text_of",
]

read = Pool().read

_viewer = Viewer(Pool())  # A pool of its own, so that no reply waits at the gate for what agents read.
extract, scale, draw_page = _viewer.extract, _viewer.scale, _viewer.draw_page
