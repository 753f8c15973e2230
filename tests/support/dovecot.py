"""A private Dovecot on free loopback ports, and accounts on it that a test works as their owner would."""

import grp
import imaplib
import itertools
import json
import os
import pwd
import re
import shutil
import signal
import socket
import subprocess
import tempfile
from base64 import b64encode
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from email import message_from_bytes, policy
from pathlib import Path

import pytest
import trustme

from tests.support.postgres import free_port
from tests.support.waiting import until

_OWNERS_PASSWORD = "the-owner"
"""Opens every account, so that a test may look inside whatever it has done to the hub's password."""

_CONFIGURATION = """
base_dir = {folder}/run
state_dir = {folder}/state
log_path = {folder}/log
protocols = imap
listen = 127.0.0.1
{tls}
disable_plaintext_auth = no
auth_mechanisms = {mechanisms}
auth_failure_delay = 0
mail_location = maildir:~/Maildir
mail_fsync = never
mail_plugins = quota
first_valid_uid = 1
default_internal_user = {user}
default_internal_group = {group}
default_login_user = {user}
plugin {{
  quota = count:account
  quota_vsizes = yes
  quota_grace = 0
}}
passdb {{
  driver = dict
  args = {folder}/passwords.conf
  mechanisms = plain login
}}
passdb {{
  driver = dict
  args = {folder}/tokens.conf
  mechanisms = xoauth2
}}
passdb {{
  driver = static
  args = password={owners_password}
}}
userdb {{
  driver = static
  args = uid={user} gid={group} home={folder}/home/%u
}}
service anvil {{
  chroot =
  unix_listener anvil-auth-penalty {{
    mode = 0
  }}
}}
service imap-login {{
  chroot =
  service_count = 0
  inet_listener imap {{
    port = {port}
  }}
  inet_listener imaps {{
    port = {tls_port}
  }}
}}
namespace inbox {{
  inbox = yes
  mailbox Sent {{
    special_use = \\Sent
  }}
  mailbox Pourriel {{
    special_use = \\Junk
  }}
  mailbox Ablage {{
    special_use = \\Archive
  }}
  mailbox Todos {{
    special_use = \\All
  }}
  mailbox Papierkorb {{
    special_use = \\Trash
  }}
}}
{more}
"""


class Dovecot:
    """With `tls`, `url` offers STARTTLS and `tls_url` is TLS throughout, under the authority in `ca_file`.

    Once an account creates them, Pourriel is marked as its spam, Ablage as its archive, Todos as showing all mail and
    Papierkorb as its trash. The names are not English, so that only the marks tell.
    """

    def __init__(self, *, tls=False, mechanisms="plain login xoauth2", more=""):
        """`more` is further configuration."""
        self._tls, self._mechanisms, self._more = tls, mechanisms, more
        self._numbers = itertools.count(1)

    def __enter__(self):
        self._program = shutil.which("dovecot", path=os.pathsep.join([*os.get_exec_path(), "/usr/sbin"]))
        if not self._program:
            pytest.skip("Dovecot is not installed; on Debian it is in the package dovecot-imapd")
        self.folder = Path(tempfile.mkdtemp(prefix="letterlock-dovecot-"))
        self._owner = pwd.getpwnam("nobody") if os.geteuid() == 0 else pwd.getpwuid(os.geteuid())
        self.port, self.tls_port = free_port(), free_port() if self._tls else 0
        self.url, self.tls_url = f"imap://127.0.0.1:{self.port}", f"imaps://127.0.0.1:{self.tls_port}"
        self.ca_file = str(self.folder / "ca.pem")
        self._configure()
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder, ignore_errors=True)

    @property
    def log(self):
        return (self.folder / "log").read_text(errors="replace")

    def start(self):
        command = [self._program, "-F", "-c", self.folder / "dovecot.conf"]
        self._process = subprocess.Popen(command, cwd="/", start_new_session=True)
        until(self._listens)

    def stop(self):
        """End it at once, with every connection, as a crash would."""
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        until(lambda: not _is_open(self.port))
        (self.folder / "run" / "master.pid").unlink(missing_ok=True)

    def restart(self):
        self.stop()
        self.start()

    def account(self, password="correct horse", *, folders=("Sent",), domain=None):
        """Make a user that no other test has, with an INBOX and these folders."""
        account = Account(self, f"user{next(self._numbers)}" + (f"@{domain}" if domain else ""))
        account.set_password(password)
        for folder in folders:
            account.create(folder)
        return account

    def give(self, path):
        """Hand a file to the user that Dovecot works as."""
        os.chown(path, self._owner.pw_uid, self._owner.pw_gid)

    def _configure(self):
        folder, tls = self.folder, "ssl = no"
        if self._tls:
            authority = trustme.CA()
            authority.cert_pem.write_to_path(self.ca_file)
            authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(folder / "server.pem")
            tls = f"ssl = yes\nssl_cert = <{folder}/server.pem\nssl_key = <{folder}/server.pem"
        for name in ("passwords", "tokens"):  # A file for each user: unlike a passwd-file, these are never cached.
            (folder / f"{name}.conf").write_text(f"uri = fs:posix:prefix={folder}/{name}/\npassword_key = %u\n")
            (folder / name).mkdir()
        (folder / "home").mkdir()
        names = {"user": self._owner.pw_name, "group": grp.getgrgid(self._owner.pw_gid).gr_name}
        ports = {"port": self.port, "tls_port": self.tls_port}
        logins = {"mechanisms": self._mechanisms, "owners_password": _OWNERS_PASSWORD}
        text = _CONFIGURATION.format(folder=folder, tls=tls, more=self._more, **names, **ports, **logins)
        (folder / "dovecot.conf").write_text(text)
        for path in (folder, *folder.iterdir()):
            self.give(path)

    def _listens(self):
        assert self._process.poll() is None, "Dovecot did not start"
        return _is_open(self.port)


@dataclass(frozen=True)
class Stored:
    uid: int
    flags: frozenset
    raw: bytes

    @property
    def message(self):
        return message_from_bytes(self.raw, policy=policy.SMTP)


class Account:
    def __init__(self, server, username):
        self.server, self.username = server, username
        self._maildir = server.folder / "home" / username / "Maildir"

    def settings(self, **more):
        """What a channel needs to read this account, beside the `password` secret."""
        return {"imap": self.server.url, "username": self.username, **more}

    def set_password(self, password, *, quota_bytes=None):
        """Both count from the next login."""
        self.password = password
        quota = {"userdb_quota_rule": f"*:bytes={quota_bytes}"} if quota_bytes else {}
        self._admit("passwords", password, **quota)

    def set_token(self, token):
        """From the next login, XOAUTH2 takes this access token and no other."""
        self._admit("tokens", token)

    def failed_logins(self):
        """Dovecot counts a connection's failures when it has closed."""
        found = re.findall(rf"auth failed, (\d+) attempts.*user=<{self.username}>", self.server.log)
        return sum(map(int, found))

    def create(self, folder):
        with self.session() as imap:
            answer = imap.create(_named(folder))
            # Dovecot may say so of a folder that it has just made, if another session lists folders meanwhile.
            if b"[ALREADYEXISTS]" not in answer[1][0]:
                _ok(answer)

    def delete(self, folder):
        with self.session() as imap:
            _ok(imap.delete(_named(folder)))

    def rename(self, folder, name):
        with self.session() as imap:
            _ok(imap.rename(_named(folder), _named(name)))
        # A session that was opening the folder loses its lock files to the move, and Dovecot honours them for minutes.
        for lock in (self._maildir / f".{name}").glob("*.*lock"):
            lock.unlink(missing_ok=True)

    @contextmanager
    def moved_away(self, folder):
        """Give a folder another name for a while, and yield that name."""
        self.rename(folder, "Away")
        yield "Away"
        self.rename("Away", folder)

    def append(self, *messages, folder="INBOX", flags="", at=None):
        """Add mails, as bytes or as messages, and return the last. `at` is their INTERNALDATE, in epoch seconds."""
        when = None if at is None else imaplib.Time2Internaldate(at)
        with self.session() as imap:
            for message in messages:
                raw = message if isinstance(message, bytes) else message.as_bytes()
                _ok(imap.append(_named(folder), flags, when, raw))
        return messages[-1]

    def plant(self, mails, *, at):
        """Write bytes straight into the INBOX's maildir: far faster than APPEND, and it may be no mail at all."""
        with self.session() as imap:
            _ok(imap.select("INBOX", readonly=True))  # Makes the maildir.
        maildir, paths = self._maildir, []
        for raw in mails:
            path = maildir / "tmp" / f"{int(at)}.M{next(self.server._numbers):09}.planted"
            path.write_bytes(raw)
            os.utime(path, (at, at))
            self.server.give(path)
            paths.append(path.rename(maildir / "cur" / f"{path.name}:2,"))
        return paths

    def move(self, uid, source, target):
        with self.session() as imap:
            _ok(imap.select(_named(source)))
            _ok(imap.uid("MOVE", str(uid), _named(target)))

    def read(self, folder="INBOX"):
        """Return what a folder holds, and change nothing."""
        with self.session() as imap:
            _ok(imap.select(_named(folder), readonly=True))
            pieces = _ok(imap.uid("FETCH", "1:*", "(UID FLAGS BODY.PEEK[])"))
        return [
            Stored(int(re.search(rb"UID (\d+)", head)[1]), frozenset(map(bytes.decode, imaplib.ParseFlags(head))), raw)
            for head, raw in (piece for piece in pieces if isinstance(piece, tuple))
        ]

    @contextmanager
    def session(self):
        with imaplib.IMAP4("127.0.0.1", self.server.port, timeout=60) as imap:
            imap.sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            imap.login(self.username, _OWNERS_PASSWORD)
            yield imap

    def _admit(self, kind, secret, **fields):
        path = self.server.folder / kind / self.username
        draft = path.with_suffix(".new")
        draft.write_text(json.dumps({"password": "{PLAIN.b64}" + b64encode(secret.encode()).decode(), **fields}))
        self.server.give(draft)
        draft.rename(path)


def _is_open(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def _ok(answer):
    assert answer[0] == "OK", answer
    return answer[1]


def _named(folder):
    """Quote a name in modified UTF-7, by another route than the hub's."""

    def shifted(run):
        return "&" + run[0].encode("utf-7").decode()[1:].replace("/", ",")

    return '"' + re.sub(r'["\\]', r"\\\g<0>", re.sub(r"[^ -~]+", shifted, folder.replace("&", "&-"))) + '"'
