"""Keep the programs that the runner starts from the hub's files, the user's credentials and other processes.

It closes what it names, and leaves the rest of the machine as the user has it. The network is closed only on request.
"""

import os
import stat
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from letterlock_client.models.identity import PrivatePaths
from letterlock_hub.errors import CannotStart
from letterlock_ops.confinement import closed, methods, watcher
from letterlock_ops.confinement.endpoints import Endpoint
from letterlock_ops.confinement.fence import Access, Fence
from letterlock_ops.confinement.methods import Method, Passage
from letterlock_ops.confinement.network import Network, best_barrier, proxy_variables, sockets_to_cover


@dataclass(frozen=True)
class Cell:
    """For one run of one program."""

    temporary: Path
    """Its TMPDIR."""
    files: Path
    """For the task's files. It is as private as `temporary`, and goes with it."""
    prefix: Sequence[str]
    """The words that go before the program's own."""
    enter: Callable[[], None]
    """The `preexec_fn`. The process that it is given to becomes the program's watcher."""
    end: Callable[[], None]
    """Has the watcher kill all that is left."""
    hub_url: str | None
    """The address to give the program, if its network is closed."""
    variables: Mapping[str, str]
    """They go on top of the program's own."""


@dataclass
class Confinement:
    method: Method = field(default_factory=methods.Unconfined)
    denied: list[Path] = field(default_factory=list)
    readable: list[Path] = field(default_factory=list)
    variables: Mapping[str, str] = field(default_factory=dict, repr=False)
    """Those of the commands."""
    lack: str | None = None
    """Why there is no confinement, if the user has not chosen that."""
    homes: list[Path] = field(default_factory=list)
    network: Network | None = None
    """What is left of it, if it is closed."""
    forgoes_closing: bool = False
    """Whether --unconfined keeps open a network that was to be closed."""

    @classmethod
    def asked(
        cls,
        variables: Mapping[str, str],
        *,
        deny: Sequence[Path],
        allow_read: Sequence[Path],
        unconfined: bool,
        only_hub: str | None = None,
        allow_port: Sequence[str] = (),
    ) -> "Confinement":
        """`only_hub` is the hub's URL, if the network is to be closed to all else."""
        others = list(map(Endpoint.allowed, allow_port))
        if others and not only_hub:
            raise CannotStart("--allow-port has no effect without --connection, which is what closes the network.")
        if unconfined:
            if deny:
                raise CannotStart("--deny has no effect with --unconfined. Leave out one of them.")
            return cls(forgoes_closing=bool(only_hub))
        for flag, paths in (("--deny", deny), ("--allow-read", allow_read)):
            if missing := [path for path in paths if not os.path.exists(path)]:  # noqa: PTH110
                raise CannotStart(f"{flag} {missing[0]}: this user finds no such file or folder.")
        denied, readable = ([path.absolute() for path in paths] for paths in (deny, allow_read))
        confinement = cls(denied=denied, readable=readable, variables=variables, homes=closed.usual_homes())
        try:
            confinement.method = methods.best()
        except methods.Unavailable as error:
            confinement.lack = str(error)
        if only_hub:
            confinement._close_network(only_hub, others)
        if confinement.method.has_covers:
            closed.reserve(variables)
        return confinement

    def _close_network(self, hub_url: str, others: Sequence[Endpoint]) -> None:
        try:
            if self.lack:
                raise methods.Unavailable(self.lack)
            self.network = Network(best_barrier(self.method), hub_url, others)
        except methods.Unavailable as error:
            raise CannotStart(
                f"--connection closes the commands' network, and that cannot be done here. {error} Use Linux 6.7 or "
                "later with Landlock, or close the network by other means, such as a container's, and add --unconfined."
            ) from None
        try:
            self.network.require_working(self.method)
        except methods.Unavailable as error:
            raise CannotStart(f"{error} Check the addresses in LETTERLOCK_URL and --allow-port.") from None

    def learn(self, told: PrivatePaths | None) -> None:
        """Add the hub's own paths. Refuse to go on if they can be read and cannot be closed."""
        if told and closed.may_be_a_home(home := Path(told.home)):  # Or else the hub is on another machine.
            self.homes = list(dict.fromkeys([*self.homes, home]))
            self.denied = list(dict.fromkeys([*self.denied, *closed.holding(list(map(Path, told.files)))]))
        if self.lack and (exposed := next(filter(closed.can_be_read, [*self.homes, *self.denied]), None)):
            raise CannotStart(
                f"Commands cannot be confined here, and they could read {exposed}. {self.lack} "
                "Start the runner as a user who cannot read that, or accept the risk with --unconfined."
            )

    def require_open(self, what: str, path: Path, cure: str) -> None:
        """Or every task would spend its attempts."""
        if self.method.confines and (closing := self._fence().closing(path)):
            raise CannotStart(f"{what}, {path}, is in {closing}, which is closed to commands. {cure}")

    def hampers(self, folder: Path) -> bool:
        """Whether a command cannot add a file to it, since it is above a closed path."""
        return not self.method.is_exact and any(folder in path.parents for path in self._fence().rules)

    @contextmanager
    def cell(self, *, keeps_network: bool = False) -> Iterator[Cell]:
        with (
            own_folder() as own,
            watcher.lifeline() as (line, cut),
            self.network.passage(own) if self.network and not keeps_network else nullcontext() as passage,
        ):
            prefix, confine = self.prepare(own, passage)
            (temporary := own / "tmp").mkdir(0o700)
            (files := own / "files").mkdir(0o700)
            enter = partial(watcher.stand_by, line, confine, own, passage.bridge if passage else None)
            hub_url, variables = (passage.hub_url, proxy_variables(passage, self.variables)) if passage else (None, {})
            yield Cell(temporary, files, prefix, enter, cut, hub_url, variables)

    def prepare(self, own: Path, passage: Passage | None = None) -> methods.Prepared:
        """For a program that has this `own_folder`."""
        fence = self._fence(own) if self.method.confines else Fence()
        for path in sockets_to_cover(self.method) if passage else ():
            fence.close(path)
        return self.method.prepare(fence, own.parent, passage)

    def _fence(self, temporary: Path | None = None) -> Fence:
        """Made for each run, since files come and go."""
        fence, backups = Fence(), closed.backups_of(self.homes)
        for path in [*self.homes, *self.denied, *backups, *closed.credentials(self.variables), *closed.disks()]:
            fence.close(path, with_links=path not in self.readable)
        if temporary and self.method.is_exact:
            fence.close(temporary.parent)  # Another run's folder may hold its task token.
            fence.put(temporary, Access.WRITE)
        for path in closed.kernel_settings():
            fence.put(path, Access.READ)
        code, beside_code = closed.own_code()
        for path in [*self.readable, *code, *(each for home in self.homes for each in closed.releases_in(home))]:
            fence.reopen(path)
        if self.method.is_exact:
            fence.protect(code, but=beside_code)
        fence.listed.update(path.resolve() for path in self.readable)
        return fence


@contextmanager
def own_folder() -> Iterator[Path]:
    """For one run of one program. It is closed to all other confined programs."""
    with _scratch() as scratch, tempfile.TemporaryDirectory(prefix="", dir=scratch, ignore_cleanup_errors=True) as own:
        yield Path(own)


@contextmanager
def _scratch() -> Iterator[Path]:
    """One folder for all of this user's runners, so that closing it hides all their runs from each other."""
    # The usual folder of macOS has so long a name that a socket's would not fit after it.
    shared = (
        Path("/tmp" if sys.platform == "darwin" else tempfile.gettempdir()).resolve() / f"letterlock-{os.geteuid()}"
    )
    with suppress(FileExistsError):
        shared.mkdir(mode=0o700)
    status = shared.lstat()
    if (status.st_uid, status.st_mode & ~stat.S_ISGID) == (os.geteuid(), stat.S_IFDIR | 0o700):
        yield shared
    else:  # Somebody else has taken the name.
        with tempfile.TemporaryDirectory(prefix="letterlock-", dir=shared.parent) as other:
            yield Path(other)
