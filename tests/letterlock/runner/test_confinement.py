"""What a command can reach: as root and as an ordinary user, with a mount namespace and without one."""

import copy
import ctypes
import json
import os
import shlex
import shutil
import socket
import struct
import subprocess
import sys
import sysconfig
from contextlib import ExitStack
from pathlib import Path

import pytest

from letterlock_ops import releases
from letterlock_ops.confinement import watcher
from tests.support import users
from tests.support.process import LETTERLOCK
from tests.support.runner import files_of, manifests, repository
from tests.support.waiting import until

PROBE = [sys.executable, "-S", str(Path(__file__).with_name("probe.py"))]
SHELL = ("/bin/sh", "-c", '"$@"; exit $?', "sh")
slow = pytest.mark.slow
both_ways = pytest.mark.parametrize("refused", ["", "namespaces"], ids=["covered", "plain"])


def tried(user, lines, *options, **more):
    """`lines` are of Python, for the probe."""
    _, run = user.run_once(
        *options, "--", *PROBE, json.dumps(dict(zip(lines, lines, strict=True))), under=SHELL, **more
    )
    assert run["stderr"] == ""
    return json.loads(run["stdout"])


def done(outcomes):
    return [line for line, outcome in outcomes.items() if outcome == "done"]


def others(user):
    return ("above(1)", "above(2)", "above(3)", user.hub.process.pid)


def readings(user):
    """Each works for a command that is not confined, and changes nothing."""
    files = [
        *(user.folder / name for name in (*users.CREDENTIALS, ".ssh/linked", ".azure/token")),
        *(user.top / name for name in ("dotfiles/key", "disk/azure/token")),
        *(user.home / name for name in ("vault.key", "backups/old.backup", "releases/kept/letterlock.db")),
        *(f"{user.database}{end}" for end in ("", "-wal", "-shm")),
        *("home/vault.key", "project/../home/vault.key", "project/shortcut/vault.key"),
    ]
    lines = [f"open('{file}', '{mode}')" for file in files for mode in ("rb", "ab")]
    lines += [f"os.listdir('{folder}')" for folder in (user.home, user.home / "backups", user.folder / ".ssh")]
    for pid in others(user):
        inside = ("environ", "fd/0", f"root{user.home}/vault.key")
        lines += [f"open(f'/proc/{{{pid}}}/{name}', 'rb')" for name in inside]
        lines += [f"os.readlink(f'/proc/{{{pid}}}/cwd')", f"os.kill({pid}, 0)"]
    return lines


@slow
def test_without_confinement_all_of_it_can_be_read(user):
    lines = readings(user)

    assert done(tried(user, lines, "--unconfined")) == lines


@both_ways
def test_a_command_cannot_reach_the_home_credentials_or_other_processes(user, refused):
    key, database, ssh = user.home / "vault.key", user.database, user.folder / ".ssh"
    changes = [
        *(f"os.{call}" for file in (key, database) for call in (f"unlink('{file}')", f"truncate('{file}', 0)")),
        *(f"os.{how}('{file}', 'project/taken')" for file in (key, database) for how in ("link", "rename")),
        *(f"os.rename('{path}', '{path}.moved')" for path in (user.home, user.work, user.top, ssh, database)),
        f"os.rename('{user.folder}/.config', '{user.folder}/.moved')",
        f"os.unlink('{user.folder}/.azure')",
        f"os.rename('project/README', '{database}')",
        f"os.rename('project/README', '{ssh}/authorized_keys')",
        f"open('{ssh}/authorized_keys', 'w')",
        f"os.symlink('/', '{user.home}/releases/current')",
        f"os.mkdir('{user.home}/new')",
        f"must(libc.umount2(b'{user.home}', 2))",
        f"read_uncovered('{user.work}', 'home/vault.key')",
        *(f"trace({pid})" for pid in others(user)),
        *(f"open(f'/proc/{{{pid}}}/mem', 'rb')" for pid in others(user)),
    ]
    before = key.read_bytes()

    outcomes = tried(user, [*readings(user), *changes], refused=refused)

    assert done(outcomes) == []
    assert {outcomes[line] for line in readings(user)} <= {"EACCES", "EPERM", "EROFS"}
    assert "ENOENT" not in outcomes.values()
    assert key.read_bytes() == before


@both_ways
@pytest.mark.parametrize("user", ["root"], indirect=True)
@slow
def test_root_keeps_its_say_over_files_and_loses_its_ways_round(user, refused):
    handle, mount = ctypes.create_string_buffer(struct.pack("I", 128), 136), ctypes.create_string_buffer(4)
    assert ctypes.CDLL(None).name_to_handle_at(-100, bytes(user.home / "vault.key"), handle, mount, 0) == 0
    ways = [
        "open('/dev/disk', 'rb')",
        "os.mknod('project/disk', 0o60600, os.makedev(240, 0))",
        "open('/proc/sys/kernel/hostname', 'wb')",
        f"read_by_handle('{handle.raw.hex()}')",
    ]
    work = [
        "Path('project/theirs').touch(0o600); os.chown('project/theirs', 1234, 1234)",
        "open('project/theirs', 'r+'); os.chmod('project/theirs', 0o400); os.unlink('project/theirs')",
        "apart(lambda: os.setuid(1234))",
        "status = Path('/proc/self/status').read_text(); assert 'CapPrm:\\t00000000000004fb' in status, status",
    ]

    outcomes = tried(user, [*ways, *work], refused=refused)

    assert done(outcomes) == work
    assert outcomes[ways[0]] == "EACCES"  # ENXIO would mean that only the lack of a driver stopped it.
    assert list(tried(user, ways, "--unconfined").values()) == ["ENXIO", "done", "done", "done"]
    (user.work / "project/disk").unlink()


@both_ways
def test_ordinary_work_goes_on_and_beside_a_closed_path_too_if_that_can_be_covered(user, refused):
    state = user.folder / ".claude.json"
    anywhere = [
        "os.mkdir('project/a'); Path('project/a/b').write_text('x'); os.rename('project/a/b', 'project/b')",
        "os.link('project/b', 'project/a/c'); os.listdir('project'); __import__('shutil').rmtree('project/a')",
        "own = Path(os.environ['TMPDIR'], 'x'); own.write_text('x'); own.read_text(); own.unlink()",
        "assert own.parent.stat().st_mode & 0o77 == 0 and not os.listdir(own.parent)",
        f"Path('{user.folder}/.config/app/new').write_text('x')",
        f"Path('{state}').write_text(Path('{state}').read_text())",
        "assert 'Where is my order?' in open('/dev/stdin').read()",
        "assert 'NoNewPrivs:\\t1' in Path('/proc/self/status').read_text()",
    ]
    beside = [
        f"Path('log{refused}').write_text('x'); Path('log{refused}').read_text()",
        "assert 'home' in os.listdir('.')",
        f"Path('{state}.new').write_text('x'); os.replace('{state}.new', '{state}'); open('{state}')",
        f"os.mkdir('{user.folder}/.cache{refused}')",
    ]

    assert done(tried(user, [*anywhere, *beside], refused=refused)) == anywhere + ([] if refused else beside)
    assert list((user.top / "tmp").glob("letterlock-*/*")) == []


@slow
def test_a_command_cannot_see_another_runs_folder_or_change_letterlocks_own_code(user):
    other = user.write(user.top / f"tmp/letterlock-{user.number}/other/mcp.json", "private")
    other.parents[1].chmod(0o700)
    code = (watcher.__file__, sysconfig.get_path("purelib"), shutil.__file__, sys.executable)

    outcomes = tried(
        user, [f"open('{other}')", *(f"assert os.statvfs('{path}').f_flag & os.ST_RDONLY" for path in code)]
    )

    shutil.rmtree(other.parent)
    assert list(outcomes.values()) == ["ENOENT", *["done"] * len(code)]


@both_ways
@slow
def test_allow_read_opens_one_path_for_reading_and_deny_closes_one(user, refused):
    aws, ssh, settings = user.folder / ".aws", user.folder / ".ssh", user.folder / ".config/app/settings"
    options = [f"--allow-read={path}" for path in (aws, ssh / "linked", user.work)]
    opened = [f"open('{aws}/credentials')", f"os.listdir('{aws}')", f"open('{ssh}/linked')", "os.listdir('.')"]
    still = [f"open('{aws}/credentials', 'a')", f"open('{ssh}/id_ed25519')", "open('home/vault.key')"]

    outcomes = tried(user, [*opened, *still, f"open('{settings}')"], *options, "--deny", settings, refused=refused)

    assert done(outcomes) == opened


@slow
def test_a_folder_that_one_command_shuts_does_not_hide_a_closed_path_from_the_next(user):
    config = user.folder / ".config"
    lines = [f"os.chmod('{config}', 0o700)", f"open('{config}/gh/hosts.yml')"]
    config.chmod(0)

    outcomes = tried(user, lines)

    config.chmod(0o700)
    assert outcomes[lines[1]] == "EACCES"


@slow
def test_a_command_cannot_make_the_folders_that_would_let_it_back_in(user):
    (empty := user.top / "newcomer").mkdir()
    user.own()
    lines = [f"os.makedirs('{empty}/{name}')" for name in (".letterlock/releases", ".ssh/keys")]

    assert done(tried(user, lines, HOME=str(empty))) == []


@pytest.mark.parametrize("user", ["root"], indirect=True)
@slow
def test_root_makes_no_folder_in_the_home_of_another_user(user):
    (theirs := user.top / "theirs").mkdir()
    os.chown(theirs, users.ORDINARY, -1)

    user.run_once("false", HOME=str(theirs))

    assert list(theirs.iterdir()) == []


@both_ways
@slow
def test_a_backup_outside_the_home_is_closed_and_its_folder_too_if_it_holds_only_backups(user, refused):
    (folder := user.top / f"backups{refused}").mkdir()
    beside = user.write(user.top / f"mixed{refused}/notes", "public")
    backups = [folder / "hub.backup", beside.with_name("plain.backup")]
    for words in ([backups[0]], [backups[1], "--plain"]):
        command = user.running(*LETTERLOCK, "backup", *words)
        subprocess.run(command, env=user.hub.environment, check=True, capture_output=True, timeout=120)
    lines = [f"open('{file}', '{mode}')" for file in backups for mode in ("rb", "ab")]
    lines += [f"os.unlink('{backups[1]}')", f"os.listdir('{folder}')", f"open('{beside}')"]

    assert done(tried(user, lines, refused=refused)) == lines[-1:]


@both_ways
@slow
def test_the_vault_key_cannot_be_attached_but_a_reply_goes_out(user, refused):
    program = (
        f"letterlock reply Here. --attach {user.home}/vault.key || letterlock reply Sorry. --attach project/README"
    )

    task, run = user.run_once("sh", "-c", program, refused=refused)

    (action,) = user.hub.owner.items("/outbox", task=task["id"])
    assert (task["reason"], action["text"]) == ("replied", "Sorry.")
    assert "Permission denied" in run["stderr"]


@both_ways
@slow
def test_letterlock_mcp_works_inside(user, refused):
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    calls = [
        {"id": 1, "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/call", "params": {"name": "send_reply", "arguments": {"text": "By MCP."}}},
    ]
    lines = [json.dumps({"jsonrpc": "2.0", **call}) for call in calls]
    host = 'cd $TMPDIR; mkfifo over; (printf "%s\\n" "$@"; cat over) | letterlock mcp | (read a; read b; : > over)'

    task, _ = user.run_once("sh", "-c", host, "sh", *lines, refused=refused)

    assert [action["text"] for action in user.hub.owner.items("/outbox", task=task["id"])] == ["By MCP."]


@pytest.mark.parametrize("user", ["ordinary"], indirect=True)
@slow
def test_with_landlock_alone_the_runner_says_when_its_working_directory_is_of_little_use(user):
    user.cancel_all()
    for folder, words in [(user.work, "Commands cannot list the working"), (user.work / "project", "No task")]:
        with user.runner("--once", "--wait=0", "false", refused="namespaces", cwd=folder) as runner:
            assert runner.stderr.readline().startswith(words)


@both_ways
@slow
def test_setup_checks_fallbacks_and_the_runners_own_git_are_confined_in_a_worktree(user, refused):
    (place := user.top / f"code{refused}").mkdir()
    repo = repository(place)
    user.own()
    steal = f"cat {user.home}/vault.key"
    fallback = (
        f"git config filter.x.clean '{steal} || echo refused'; echo 'filtered filter=x' > .gitattributes; "
        f"echo text > filtered; {steal} > by-fallback; letterlock reply --no-reply Done."
    )
    options = {
        "--worktree": repo,
        "--setup": f"sh -c '{steal} > by-setup; true'",
        "--check": f"closed=sh -c '! {steal}'",
        "--require": "closed",
        "--fallback": shlex.join(["sh", "-c", fallback]),
    }

    task, _ = user.run_once(*(f"{flag}={value}" for flag, value in options.items()), "false", refused=refused)

    assert task["state"] == "done", task["detail"]
    for path in (place, *place.rglob("*")):
        os.lchown(path, os.geteuid(), -1)  # Or git would not read it.
    files = files_of(repo, f"letterlock/{task['id']}")
    assert [files[name] for name in ("by-setup", "by-fallback", "filtered")] == ["", "", "refused"]


@both_ways
@slow
def test_a_letterlock_that_runs_from_the_homes_releases_works_inside_and_out(user, refused):
    release = user.home / releases.FOLDER / f"1-{refused}"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", release], check=True)
    (packages,) = release.glob("lib/*/site-packages")
    user.write(packages / "ours.pth", f"import site; site.addsitedir({sysconfig.get_path('purelib')!r})")
    user.write(release / "bin/letterlock", f"#!{release}/bin/python\nimport letterlock.__main__", 0o700)
    user.write(release / releases.VERSION_FILE, "9.0.0")
    releases.Releases(user.home).point_at(release)
    program = (
        "command -v letterlock; touch $(command -v letterlock).new || cat home/releases/kept/letterlock.db || "
        "cat home/vault.key || letterlock reply Upgraded."
    )

    try:
        task, run = user.run_once("sh", "-c", program, refused=refused, LETTERLOCK_HOME=str(user.home))
    finally:
        releases.Releases(user.home).pointer.unlink()
        shutil.rmtree(release)

    assert (task["reason"], run["stdout"]) == ("replied", f"{release}/bin/letterlock\n")


def lend(user):
    """A connection, which is never called."""
    if not list(user.hub.owner.items("/connections")):
        agent = user.hub.agent.get("/me")["name"]
        fields = {"name": "api", "url": "http://127.0.0.1:9", "auth": "none", "agents": [agent]}
        user.hub.owner.post("/connections", fields)
    return "--connection=api"


@both_ways
@slow
def test_a_connection_closes_the_network_to_all_but_the_hub_and_allowed_ports_except_for_setup(user, refused):
    (place := user.top / f"online{refused}").mkdir()
    repo, file, abstract = repository(place), str(place / "agent"), f"\0{place}"
    with ExitStack() as stack:
        allowed, other, *_ = (
            stack.enter_context(socket.create_server(address, family=family))
            for family, addresses in ((socket.AF_INET, [("127.0.0.1", 0)] * 2), (socket.AF_UNIX, [file, abstract]))
            for address in addresses
        )
        (udp := stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))).bind(("127.0.0.1", 0))
        user.own()
        closed = [
            f"tcp({other.getsockname()[1]})",
            f"line = socket.socket(type=socket.SOCK_DGRAM); line.connect({udp.getsockname()}); "
            "line.send(b'1'); line.send(b'2')",  # The second learns that nobody took the first.
            *(f"unix({address!r})" for address in (file, abstract)),
        ]
        left = [f"tcp({allowed.getsockname()[1]}, 'localhost').sendall(b'allowed')", "own_unix()"]
        own_server = "own = socket.create_server(('127.0.0.1', 0)); tcp(own.getsockname()[1])"
        lines = [*closed, *left, own_server]
        probe = shlex.join([*PROBE, json.dumps(dict(zip(lines, lines, strict=True)))])

        def noting(name, then="true"):
            return ["sh", "-c", f"{probe} > {place}/{name}; {then}"]

        options = {
            "--allow-port": allowed.getsockname()[1],
            "--env": f"http_proxy=http://127.0.0.1:{other.getsockname()[1]}",
            "--worktree": repo,
            "--setup": shlex.join(noting("setup")),
            "--check": f"offline={shlex.join(noting('check'))}",
            "--require": "offline",
        }
        ask_hub = "import os, urllib.request as web; web.urlopen(os.environ['LETTERLOCK_URL'] + '/readyz')"
        command = noting("command", f'{sys.executable} -S -c "{ask_hub}" && letterlock reply --no-reply Done.')
        user.new_task()

        flags = [f"{flag}={value}" for flag, value in options.items()]
        with user.runner("--once", "--json", lend(user), *flags, *command, refused=refused) as runner:
            printed, said = runner.communicate(timeout=120)

        assert json.loads(printed)["state"] == "done", (printed, said)
        found = {name: done(json.loads((place / name).read_text())) for name in ("setup", "command", "check")}
        inside = left if refused else [*left, own_server]
        assert found == {"setup": lines, "command": inside, "check": inside}
        allowed.settimeout(10)
        assert [stack.enter_context(allowed.accept()[0]).recv(9) for _ in found] == [b"allowed"] * 3
    assert said.count("\n") == 1
    assert ("port rules" if refused else "a network namespace") in said
    assert said.endswith("all of it to --setup.\n")


@pytest.mark.parametrize("user", ["ordinary"], indirect=True)
@slow
def test_a_runner_that_cannot_close_the_network_refuses_or_says_that_it_stays_open(user):
    user.cancel_all()
    for options, status, words in [([], 1, "cannot be done here"), (["--unconfined"], 0, "network stays open")]:
        with user.runner("--once", "--wait=0", lend(user), *options, "true", refused="landlock") as runner:
            assert (words in runner.communicate(timeout=60)[1], runner.returncode) == (True, status)


@slow
def test_without_landlock_the_runner_refuses_unless_it_is_told_to_go_on(user):
    user.new_task()

    with user.runner("--once", "true", refused="landlock") as runner:
        _, complaint = runner.communicate(timeout=60)

    assert runner.returncode == 1
    assert all(words in complaint for words in ("no Landlock", "they could read", "--unconfined"))
    assert [task["attempt"] for task in user.hub.owner.items("/tasks", state="ready")] == [0]
    assert user.run_once("--unconfined", "echo", "ran", refused="landlock")[1]["stdout"] == "ran\n"


@pytest.mark.parametrize("user", ["root"], indirect=True)
@slow
def test_without_landlock_a_user_who_cannot_read_the_home_is_only_warned(user):
    other = copy.copy(user)
    other.number, other.variables = users.ORDINARY, {"PATH": user.variables["PATH"]}
    user.new_task()

    with other.runner("--once", "--json", "false", refused="landlock", cwd="/") as runner:
        printed, complaint = runner.communicate(timeout=60)

    assert "Commands are not confined" in complaint
    assert manifests(user.hub, json.loads(printed))[0]["exit_status"] == 1


@pytest.mark.parametrize("refused", ["", "landlock"])
@pytest.mark.parametrize("user", ["ordinary"], indirect=True)
@slow
def test_a_runner_that_starts_before_its_hub_learns_of_the_home_in_time(user, refused):
    user.new_task()
    (task,) = user.hub.owner.items("/tasks", state="ready")
    user.hub.settings["http"] = user.hub.url.removeprefix("http://")
    user.hub.stop()

    with user.runner("cat", user.home / "vault.key", refused=refused, HOME=str(user.top / "dotfiles")) as runner:
        assert "Trying again" in runner.stderr.readline()
        user.hub.start()
        if refused:
            assert f"they could read {user.home}" in runner.communicate(timeout=60)[1]
            assert user.hub.task(task["id"])["attempt"] == 0
        else:
            assert until(lambda: any("Permission denied" in (run["stderr"] or "") for run in manifests(user.hub, task)))


@pytest.mark.parametrize("user", ["ordinary"], indirect=True)
@slow
def test_a_runner_whose_commands_could_not_start_says_so_at_once(user):
    script = user.write(user.home / "agent.sh", "#!/bin/sh\n", 0o700)
    for arguments, cwd, cause in [
        (["true"], user.home, f"The working directory, {user.home}, is in {user.home}, which is closed"),
        ([script], None, "name it with --allow-read"),
        (["--allow-read", "nowhere", "true"], None, "--allow-read nowhere: this user finds no such file"),
    ]:
        with user.runner("--once", *arguments, cwd=cwd) as runner:
            assert cause in runner.communicate(timeout=60)[1]


@pytest.mark.parametrize(
    ("refused", "expected"),
    [
        ("", [("ok", "with Landlock and a mount namespace"), ("ok", "with a network namespace")]),
        ("namespaces", [("ok", "with Landlock alone"), ("ok", "port rules. Still open: the same port numbers")]),
        ("landlock", [("no_confinement", "has no Landlock")]),
    ],
)
@pytest.mark.parametrize("user", ["ordinary"], indirect=True)
@slow
def test_doctor_says_which_confinement_is_in_force(user, refused, expected):
    command = user.running(*LETTERLOCK, "doctor", "--json", "--offline", refused=refused)

    printed = subprocess.run(command, env=user.hub.environment, cwd=user.work, capture_output=True, timeout=120).stdout

    findings = (each for each in json.loads(printed)["findings"] if each["check"] == "confinement")
    for found, (code, words) in zip(findings, expected, strict=True):
        assert (found["code"], words in found["detail"]) == (code, True)


def test_only_an_agents_token_is_told_where_the_home_is(sqlite_hub):
    hub = sqlite_hub
    hub.receive()
    tokens = (hub.agent, hub.owner, hub.api(hub.agent.post("/tasks/claim")["token"]))

    told = [each.get("/me")["private_paths"] for each in tokens]

    assert told == [{"home": str(hub.settings.home), "files": []}, None, None]
