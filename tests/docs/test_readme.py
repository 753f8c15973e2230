"""The README's first reply, run as it is written."""

import os
import re
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

ROOT = Path(__file__).parents[2]
README = (ROOT / "README.md").read_text()


def free_ports(*usual):
    with ExitStack() as stack:
        held = {port: stack.enter_context(socket.create_server(("127.0.0.1", 0))) for port in usual}
        return {port: str(each.getsockname()[1]) for port, each in held.items()}


def test_a_newcomer_gets_their_first_reply(tmp_path):
    ports = free_ports("8425", "2525", "2526")

    def moved(text):
        return re.sub(r"(?<=127.0.0.1:)\d+", lambda port: ports[port[0]], text)

    section = README.partition("## Your first reply")[2].partition("\n## ")[0]
    *steps, last = map(moved, re.findall(r"```bash\n(.*?)```", section, re.DOTALL))
    (tmp_path / ".venv").symlink_to(sys.prefix)
    setup = shutil.copytree(ROOT / "examples", tmp_path / "examples") / "letterlock.toml"
    setup.write_text(moved(setup.read_text()))
    defaults = {"HTTP": "127.0.0.1:8425", "SMTP": "127.0.0.1:2525", "URL": "http://127.0.0.1:8425"}
    variables = {**os.environ, "TMPDIR": tmp_path, **{f"LETTERLOCK_{key}": moved(to) for key, to in defaults.items()}}
    # The reader waits for the reply to appear before going on. A step that fails ends all that the shell started.
    script = "\n".join(["set -Eo pipefail; trap 'kill 0' ERR", *steps, "read", last, "wait"])

    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(["bash", "-c", script], cwd=tmp_path, env=variables, process_group=0, **pipes) as shell:
        try:
            printed = ""
            while "END MESSAGE" not in printed:
                line = shell.stdout.readline()
                assert line, printed
                printed += line
            shell.stdin.write("\n")
            shell.stdin.flush()
            printed += shell.stdout.read()
            assert shell.wait() == 0
        finally:
            with suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)

    # Lines of the shell's may fall among the mail server's, so the mail is not cut out whole.
    reply = printed.partition("MESSAGE FOLLOWS")[2].partition("END MESSAGE")[0]
    for line in ("To: customer@example.org", "Subject: Re: Order 1042", "In-Reply-To: <first-question@example.org>"):
        assert line in reply.splitlines()
    assert "Order 1042 ships today." in reply
    assert "mislaid" not in reply
    assert "task.noted" in printed
    assert "task.run_finished" in printed
    assert printed.count("is done (replied)") == 2
