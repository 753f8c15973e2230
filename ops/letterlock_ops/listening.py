"""What a hub needs in order to listen, what to say when it lacks it, and how to call its listeners."""

import errno
import socket
import ssl
from contextlib import closing
from http.client import HTTPConnection, HTTPException

from letterlock_hub.errors import CannotStart
from letterlock_ops.settings import Address, Settings


def family(address: Address) -> socket.AddressFamily:
    return socket.AF_INET6 if ":" in address.host else socket.AF_INET


def refusal(address: Address, flag: str, error: OSError) -> CannotStart:
    cause, cure = {
        errno.EADDRINUSE: ("the port is in use", f"Stop what listens there, or choose another with {flag}"),
        errno.EACCES: ("this user may not use that port", f"Choose one above 1023 with {flag}"),
    }.get(error.errno or 0, ("it is no address of this machine", f"Choose another with {flag}"))
    return CannotStart(f"Cannot listen on {address}: {cause}. {cure} HOST:PORT.")


def tls_context(settings: Settings) -> ssl.SSLContext | None:
    if settings.smtp_cert is None:
        return None
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        context.load_cert_chain(settings.smtp_cert, settings.smtp_key, password="")  # Never prompt.
    except OSError as error:
        cause = "they are not a matching pair in PEM" if isinstance(error, ssl.SSLError) else error.strerror
        raise CannotStart(
            f"Cannot load the certificate {settings.smtp_cert} and its key: {cause}. "
            "Give --smtp-cert and --smtp-key readable PEM files, with no passphrase."
        ) from None
    return context


def ask_readiness(address: Address, seconds: float) -> tuple[int | None, bytes]:
    """The status of /readyz, if it answers, and the start of its body."""
    try:
        with closing(HTTPConnection(*from_here(address), timeout=seconds)) as connection:
            connection.request("GET", "/readyz")
            with connection.getresponse() as answer:
                return answer.status, answer.read(1000)
    except (OSError, HTTPException):
        return None, b""


def greeting_code(address: Address, seconds: float) -> bytes | None:
    """Of the SMTP listener, if it answers."""
    try:
        with socket.create_connection(from_here(address), seconds) as sock:
            greeting = sock.recv(512)
            sock.sendall(b"QUIT\r\n")
    except OSError:
        return None
    return greeting[:3]


def from_here(address: Address) -> Address:
    """Where this machine reaches a listener, which may be bound to every interface."""
    return Address({"0.0.0.0": "127.0.0.1", "::": "::1"}.get(address.host, address.host), address.port)
