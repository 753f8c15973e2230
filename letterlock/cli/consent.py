"""OAuth consent in a terminal. It carries a link out and a code back, and never sees a secret."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler
from queue import Empty, SimpleQueue
from socketserver import ThreadingTCPServer
from typing import Annotated, Any
from urllib.parse import parse_qs

import typer

from letterlock.cli import terminal
from letterlock.cli.failure import Failure
from letterlock.cli.inputs import Name
from letterlock_client import routes
from letterlock_client.connection import Connection

Port = Annotated[int, typer.Option(min=0, max=65_535, help="Where to await the browser; by default any free port.")]
RedirectedTo = Annotated[
    str | None, typer.Option(metavar="URL", help="Finish an earlier run, with the address that the browser ended at.")
]


def authorize(hub: Connection, name: Name, port: Port = 0, redirected_to: RedirectedTo = None) -> Any:
    """Give a channel access to its mailbox by OAuth, in a browser on this machine or any other."""
    if redirected_to is None:
        redirected_to = await_browser(hub, routes.authorize_channel(name), port, "as the holder of the mailbox")
    return hub.call(routes.give_consent(name, redirected_to=redirected_to))


def await_browser(hub: Connection, begin: routes.Call, port: int, who: str) -> str:
    """Show the link that `begin` asks for, and return the address that the browser was sent on to."""
    with _listening(port) as listener:
        invitation = hub.call(begin._replace(fields=begin.fields | {"port": listener.server_address[1]}))
        listener.state = invitation["state"]
        terminal.remark(f"Open this link, and sign in {who}:")
        terminal.remark(invitation["url"])
        terminal.remark("A browser on another machine ends at a page that does not load. Paste its address here.")
        threading.Thread(target=_read_pasted, args=(listener.answers,), daemon=True).start()
        try:
            return listener.answers.get(timeout=invitation["expires_in"])
        except Empty:
            raise Failure("No consent came in time. Run the command again.") from None


class _Listener(ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True  # A browser opens spare connections, and leaves them idle.

    def __init__(self, port: int) -> None:
        super().__init__(("127.0.0.1", port), _Redirect)
        self.state: str | None = None
        self.answers: SimpleQueue[str] = SimpleQueue()

    def handle_error(self, request: Any, client_address: Any) -> None:
        """A browser that hangs up is no fault of the user's."""


class _Redirect(BaseHTTPRequestHandler):
    server: _Listener

    def do_GET(self) -> None:
        # Any page or program can call this port, and must not be able to end the wait.
        if parse_qs(self.path.partition("?")[2]).get("state") != [self.server.state]:
            self._say(404, "This is not the answer that Letterlock is waiting for.")
            return
        try:
            self._say(200, "Letterlock has the answer. Close this page; the terminal shows the result.")
        finally:
            self.server.answers.put(self.path)

    def log_message(self, format: str, *args: Any) -> None:
        """It would print the code."""

    def _say(self, status: int, text: str) -> None:
        self.send_response(status)
        self.send_header("Content-Type", "text/plain")
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text.encode())


@contextmanager
def _listening(port: int) -> Iterator[_Listener]:
    try:
        listener = _Listener(port)
    except OSError as error:
        raise Failure(f"Cannot listen on 127.0.0.1:{port}: {error.strerror}. Choose another --port.") from None
    with listener:
        threading.Thread(target=listener.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield listener
        finally:
            listener.shutdown()


def _read_pasted(answers: SimpleQueue[str]) -> None:
    # Not through `sys.stdin`: Python aborts at exit if a thread still waits in its buffer.
    text = b""
    with suppress(OSError, AttributeError):
        while b"\n" not in text.lstrip() and (chunk := os.read(sys.stdin.fileno(), 65_536)):
            text += chunk
    if line := text.strip().partition(b"\n")[0]:
        answers.put(line.decode(errors="replace").strip())
