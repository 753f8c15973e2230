"""What the chat providers share. A plugin may import the names here, and none from the modules below."""

from connectors.chat.files import shared_file
from connectors.chat.kind import ChatKind
from connectors.chat.markdown import Dialect, Piece
from connectors.chat.runs import Run, Style
from connectors.chat.urls import HttpUrl
from connectors.text import one_line

__all__ = ["ChatKind", "Dialect", "HttpUrl", "Piece", "Run", "Style", "one_line", "shared_file"]
