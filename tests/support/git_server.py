"""The real `git http-backend` on loopback, behind Basic authentication."""

import base64
import os
import subprocess
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

_OF_A_TEST = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_TERMINAL_PROMPT": "0",
    **{f"GIT_{who}_{what}": "ada@example.org" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")},
}


def git(folder, *arguments, check=True):
    """Run git without the machine's configuration or proxies."""
    env = {"PATH": os.environ["PATH"], **_OF_A_TEST}
    done = subprocess.run(["git", *map(str, arguments)], cwd=folder, env=env, capture_output=True, text=True)
    assert not (check and done.returncode), done.stderr
    return done


def commit(folder, subject, name="file.txt", content=None):
    (folder / name).write_bytes(subject.encode() if content is None else content)
    git(folder, "add", name)
    git(folder, "commit", "-m", subject)
    return git(folder, "rev-parse", "HEAD").stdout.strip()


@dataclass
class Seen:
    method: str
    path: str
    password: str | None
    size: int


class GitServer(ThreadingHTTPServer):
    """It serves `shop.git`, with one commit on `main`, to any user name with one of `passwords`."""

    def __init__(self, folder, *passwords):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.root, self.passwords, self.requests = folder / "served", passwords, []
        self.port = self.server_address[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self.repository = self.root / "shop.git"
        git(folder, "init", "-b", "main", first := folder / "first")
        commit(first, "Begin", "README.md")
        git(folder, "clone", "--bare", first, self.repository)
        with (self.repository / "config").open("a") as config:
            config.write("[receive]\nadvertisePushOptions = true\nshallowUpdate = true\n")

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.005], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def tip(self, branch="main"):
        return git(self.repository, "rev-parse", "--verify", "-q", branch, check=False).stdout.strip() or None

    @property
    def pushes(self):
        """Without the probes that come before a large one."""
        return [each for each in self.requests if each.path.endswith("/git-receive-pack") and each.size > 4]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        scheme, _, encoded = self.headers.get("Authorization", "").partition(" ")
        password = base64.b64decode(encoded).decode().partition(":")[2] if scheme == "Basic" else None
        if (body := self._body()) is None:
            self.close_connection = True
            return
        self.server.requests.append(Seen(self.command, self.path, password, len(body)))
        if password not in self.server.passwords:
            self._answer({"Status": "401", "WWW-Authenticate": 'Basic realm="git"'}, b"")
            return
        path, _, query = self.path.partition("?")
        env = {
            **_OF_A_TEST,
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(self.server.root),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": "git",
            "REQUEST_METHOD": self.command,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            "CONTENT_LENGTH": str(len(body)),
            "HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", ""),
            "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
        }
        printed = subprocess.run(["git", "http-backend"], input=body, env=env, capture_output=True).stdout
        head, _, answer = printed.partition(b"\r\n\r\n")
        self._answer(dict(line.split(": ", 1) for line in head.decode().splitlines()), answer)

    do_POST = do_GET

    def _body(self):
        """None if it was cut off."""
        if self.headers.get("Transfer-Encoding") != "chunked":
            body = self.rfile.read(size := int(self.headers.get("Content-Length", 0)))
            return body if len(body) == size else None
        chunks = []
        while line := self.rfile.readline():
            chunks.append(self.rfile.read(size := int(line, 16)))
            self.rfile.readline()
            if size == 0:
                return b"".join(chunks)
        return None

    def _answer(self, headers, body):
        self.send_response(int(headers.pop("Status", "200")[:3]))
        for name, value in (headers | {"Content-Length": str(len(body))}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
