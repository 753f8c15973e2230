"""Which paths are kept from a command."""

import os
import pwd
import re
import stat
import sys
import sysconfig
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from tempfile import gettempdir

from letterlock_ops import backup_list, releases

DEFAULT_HOME = ".letterlock"
SESSIONS = ".local/state/letterlock/sessions"
"""Where a runner keeps a harness's turns between runs. Each is one conversation's."""
SERVICE_PATHS = ("/var/lib/letterlock", "/etc/letterlock.env")
"""Where the systemd unit keeps the home and the settings."""

CREDENTIALS = (
    *(".ssh", ".gnupg", ".password-store", ".local/share/keyrings", ".vault-token"),
    *(".aws", ".azure", ".oci", ".boto", ".s3cfg", ".kube", ".docker", ".terraform.d/credentials.tfrc.json"),
    *(".netrc", ".pgpass", ".my.cnf", ".git-credentials"),
    *(".npmrc", ".pypirc", ".cargo/credentials", ".cargo/credentials.toml", ".gem/credentials"),
    *(".bash_history", ".zsh_history", ".local/share/fish/fish_history"),  # `export LETTERLOCK_TOKEN=…` is in there.
    *(".mozilla", ".thunderbird", "Library/Cookies", "Library/Mail", "Library/Messages"),
)
CONFIGURED = (
    *("gcloud", "gh", "hub", "glab-cli", "git/credentials", "doctl", "op", "rclone", "sops"),
    *("containers/auth.json", "google-chrome", "chromium"),
)
"""In ~/.config."""
POINTERS = (
    *("AWS_SHARED_CREDENTIALS_FILE", "AZURE_CONFIG_DIR", "CLOUDSDK_CONFIG", "GOOGLE_APPLICATION_CREDENTIALS"),
    *("DOCKER_CONFIG", "KUBECONFIG", "GH_CONFIG_DIR", "GNUPGHOME", "NETRC", "PGPASSFILE"),
)
"""Variables that move one of them."""

_LAYERS = ("ops", "workers", "service", "outbox", "hub", "connectors", "client")
_PACKAGES = ("letterlock", *(f"letterlock_{layer}" for layer in _LAYERS))
_RAW_DEVICE = re.compile(r"k?mem|port|loop-control|(nvme|ng|sg|vcs|rdisk).*")


def usual_homes() -> list[Path]:
    """Of hubs, whether or not the one that we work for is among them."""
    named = [os.path.expanduser(home)] if (home := os.environ.get("LETTERLOCK_HOME")) else []  # noqa: PTH111
    return [*(Path(each).absolute() for each in named), *(folder / DEFAULT_HOME for folder in _user_folders({}))]


def may_be_a_home(path: Path) -> bool:
    """A folder of this machine may have the name of another machine's home, such as /data."""
    try:
        return path.is_absolute() and any(re.fullmatch(r"serve(-\d+)?\.lock", each.name) for each in path.iterdir())
    except OSError as error:
        return isinstance(error, PermissionError)


def holding(files: Sequence[Path]) -> Iterator[Path]:
    """Each file, and its folder if that has nothing else in it, since a file that comes later gets no cover."""
    yield from files
    names, needed = ("serve.lock", *(file.name for file in files)), [Path.cwd(), Path(gettempdir()), *_user_folders({})]
    for folder in {file.parent for file in files}:
        with suppress(OSError):
            found = [each.name.startswith(names) for each in folder.iterdir()]
            if found and all(found) and folder.resolve() not in map(Path.resolve, needed):
                yield folder


def backups_of(homes: Sequence[Path]) -> Iterator[Path]:
    """Those outside the home."""
    return holding([path for home in homes for path in backup_list.read(home) if os.path.isfile(path)])  # noqa: PTH113


def can_be_read(path: Path) -> bool:
    """Whether it holds anything that this user can read."""
    try:
        return any(map(can_be_read, path.iterdir())) if path.is_dir() else os.access(path, os.R_OK)
    except OSError:
        return False


def credentials(variables: Mapping[str, str]) -> Iterator[Path]:
    """`variables` are the command's. A pointer among them is one that the user wants it to follow."""
    folders = _user_folders(variables)
    configs = [folder / ".config" for folder in folders]
    configs += _absolute(os.environ.get("XDG_CONFIG_HOME"))
    yield from (folder / name for folder in folders for name in (*CREDENTIALS, SESSIONS))
    yield from (config / name for config in configs for name in CONFIGURED)
    for name in POINTERS:
        if name not in variables:
            yield from _absolute(*os.environ.get(name, "").split(os.pathsep))
    yield from map(Path, SERVICE_PATHS)


def reserve(variables: Mapping[str, str]) -> None:
    """Only what exists can be covered. In these two, a command could plant a release to be run, or a key to log in."""
    for folder in _absolute(variables.get("HOME")):
        for name in (DEFAULT_HOME, ".ssh"):
            with suppress(OSError):
                if folder.stat().st_uid == os.geteuid():  # Under `sudo -E`, the owner could not use what root made.
                    (folder / name).mkdir(mode=0o700)


def disks(folder: str = "/dev") -> Iterator[Path]:
    """The devices that show files or memory without asking whose they are."""
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            with suppress(OSError):
                if entry.is_dir(follow_symlinks=False):
                    yield from () if entry.name in ("fd", "pts", "shm", "mqueue") else disks(entry.path)
                elif _RAW_DEVICE.fullmatch(entry.name) or stat.S_ISBLK(entry.stat(follow_symlinks=False).st_mode):
                    yield Path(entry.path)


def sockets() -> Iterator[Path]:
    """The Unix sockets that have a file. Linux does not list one that was mounted into a container, as Docker's is."""
    names = {os.environ.get("SSH_AUTH_SOCK"), *map(str, Path("/run").glob("*.sock"))}
    with suppress(OSError):
        rows = (line.split(maxsplit=7) for line in Path("/proc/net/unix").read_bytes().splitlines())
        names.update(os.fsdecode(row[7]) for row in rows if len(row) > 7)
    for path in _absolute(*names):
        with suppress(OSError):
            if path.is_socket():
                yield path


def kernel_settings() -> list[Path]:
    """Root needs no capability to write there, and could name a program for the kernel to run unconfined."""
    signs = {"/proc/sys": "kernel/core_pattern", "/proc/sysrq-trigger": "", "/sys": "kernel"}
    return [Path(path) for path, sign in signs.items() if os.access(Path(path, sign), os.W_OK)]


def releases_in(home: Path) -> list[Path]:
    """The installed versions. Their folder is not among them, since an upgrade's trial copies the database there."""
    try:
        return [path for path in (home / releases.FOLDER).iterdir() if releases.version_of(path)]
    except OSError:
        return []


@cache
def own_code() -> tuple[list[Path], list[Path]]:
    """What a runner or a hub of this installation runs unconfined, and the folders in there from which it runs none."""
    code = [sys.executable, *map(sysconfig.get_path, ("stdlib", "purelib", "platlib"))]
    code += [folder for spec in map(find_spec, _PACKAGES) if spec for folder in spec.submodule_search_locations or ()]
    if sys.prefix == sys.base_prefix:
        return list(map(Path, code)), []
    code += [sysconfig.get_path("scripts"), f"{sys.prefix}/pyvenv.cfg"]
    return list(map(Path, code)), [Path(sysconfig.get_path("stdlib"), "site-packages")]


def _user_folders(variables: Mapping[str, str]) -> list[Path]:
    folders = _absolute(os.environ.get("HOME"), variables.get("HOME"))
    with suppress(KeyError):
        folders += _absolute(pwd.getpwuid(os.geteuid()).pw_dir)
    if os.geteuid() == 0:
        folders += [*Path("/home").glob("*"), *Path("/Users").glob("*")]
    return list(dict.fromkeys(folders))


def _absolute(*names: str | None) -> list[Path]:
    return [Path(name) for name in names if name and name.startswith(os.sep)]
