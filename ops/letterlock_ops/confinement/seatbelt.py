"""The fence as a profile for macOS's `sandbox-exec`, in which the last rule that matches wins."""

from collections.abc import Collection
from pathlib import Path

from letterlock_ops.confinement.fence import Access, Fence

PROGRAM = "/usr/bin/sandbox-exec"

_START = (
    "(version 1)",
    "(allow default)",
    "(deny signal)",
    "(allow signal (target same-sandbox))",
    # Either of these two alone gives another process's environment away.
    '(deny sysctl-read (sysctl-name-regex #"procargs"))',
    "(deny process-info-pidinfo)",
    "(allow process-info-pidinfo (target same-sandbox))",
    "(deny mach-priv-task-port)",
    "(allow mach-priv-task-port (target same-sandbox))",
    # Each would have the system start a program outside, or show a closed path at another place.
    "(deny job-creation lsopen appleevent-send file-mount file-unmount)",
)
_RULES = {
    Access.NONE: ["(deny file-read* file-write* (subpath {}))"],
    Access.READ: ["(allow file-read* (subpath {}))", "(deny file-write* (subpath {}))"],
    Access.WRITE: ["(allow file-read* file-write* (subpath {}))"],
}
_NO_NETWORK = (
    "(deny network*)",
    '(allow network-bind network-inbound (local ip "localhost:*"))',
    # These would look up a name, or fetch a URL, on its behalf.
    '(deny mach-lookup (global-name "com.apple.dnssd.service") (global-name "com.apple.nsurlsessiond"))',
)
_OWN_SOCKETS = (
    "(allow network-bind network-inbound (local unix-socket (subpath {})))",
    "(allow network-outbound (remote unix-socket (subpath {})))",
)


def prefix(fence: Fence, ports: Collection[int] | None = None) -> list[str]:
    """A path goes in as a parameter, so that none of its characters can be taken for the profile's own.

    With `ports`, the network is closed but for those of loopback, and the Unix sockets in the program's own folder.
    """
    names: dict[Path, str] = {}

    def naming(rule: str, path: Path) -> str:
        return rule.format(f'(param "{names.setdefault(path, f"P{len(names)}")}")')

    lines = [*_START, *(naming(rule, path) for path, access in fence.rules.items() for rule in _RULES[access])]
    for path in sorted(fence.ways):
        if fence.access(path) == Access.NONE:
            lines.append(naming("(allow file-read-metadata (literal {}))", path))
        elif path not in fence.rules:
            lines.append(naming("(deny file-write-unlink (literal {}))", path))
    if ports is not None:
        own = [path for path, access in fence.rules.items() if access == Access.WRITE]
        lines += [*_NO_NETWORK, *(naming(rule, path) for path in own for rule in _OWN_SOCKETS)]
        lines += [f'(allow network-outbound (remote tcp "localhost:{port}"))' for port in sorted(ports)]
    return [PROGRAM, "-p", "\n".join(lines), *(f"-D{name}={path}" for path, name in names.items()), "--"]
