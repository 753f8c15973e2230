"""The operator's command or endpoint for a media type."""

import json
import shlex
from email import message_from_bytes, policy
from pathlib import Path

import psutil
import pytest

from letterlock_hub.errors import CannotStart
from letterlock_ops import own_secrets, settings
from letterlock_service.runtime import converters
from tests.support.endpoint import Endpoint
from tests.support.files import VOICE, python, stored
from tests.support.process import HubProcess
from tests.support.waiting import until

KEY = "Zq8vLw2mXk5pRt7nYc3b"


@pytest.fixture
def hub(sqlite_hub):
    return sqlite_hub


def answering(status, body):
    def answer(request):
        request.send_response(status)
        request.send_header("Content-Length", str(len(body.encode())))
        request.end_headers()
        request.wfile.write(body.encode())

    return answer


def test_a_command_gets_the_file_and_nothing_of_the_hub_or_the_sender(hub, reading, monkeypatch):
    monkeypatch.setenv("LETTERLOCK_VAULT_KEY", KEY)
    monkeypatch.setenv("PGPASSWORD", KEY)
    program = """import json, os, sys
print(json.dumps([sys.argv[1:], dict(os.environ), open(sys.argv[1]).read(), input(), os.stat('.').st_mode]))"""
    reading.converts(python(program, "{file}"))
    (file,) = stored(hub, {"$(touch x); --evil '.oga": (b"sound", "audio/ogg")})

    page = hub.agent.get(f"/attachments/{file}/text")

    (path,), variables, by_path, on_stdin, mode = json.loads(page["text"])
    assert (Path(path).name, by_path, on_stdin, mode & 0o77) == ("file.ogg", "sound", "sound", 0)
    assert KEY not in str(variables)
    assert page["transcript"]
    assert not Path(path).exists()


@pytest.mark.slow
@pytest.mark.parametrize("unconfined", [False, True])
def test_a_served_hub_closes_its_home_to_a_command(tmp_path, provider, unconfined):
    (tmp_path / "model").write_text("weights ")
    script = f'cat {tmp_path}/model "$0"; head -c 6 {tmp_path}/home/letterlock.db; true'
    converter = {"command": shlex.join(["sh", "-c", script, "{file}"]), "unconfined": unconfined}
    with HubProcess(tmp_path, provider, converters=json.dumps({"audio/*": converter})) as served:
        (file,) = stored(served.furnish(), {"a.ogg": (b"sound ", "audio/ogg")})

        assert served.agent.get(f"/attachments/{file}/text")["text"] == "weights sound" + " SQLite" * unconfined


def test_a_command_that_runs_out_of_time_is_killed_with_its_children(hub, reading, tmp_path):
    reading.converts({"command": f"sh -c 'sleep 60 & echo $! > {tmp_path}/child; wait'", "seconds": 0.5})

    problem = hub.agent.refused("GET", f"/attachments/{stored(hub, VOICE)[0]}/text")

    assert "more than 0.5 seconds" in problem["detail"]
    child = int((tmp_path / "child").read_text())
    until(lambda: not psutil.pid_exists(child) or psutil.Process(child).status() == psutil.STATUS_ZOMBIE)


@pytest.mark.parametrize(("command", "cause"), [("yes", "more than 4 MB"), ("/no/such", "could not be started")])
def test_a_broken_command_is_named_as_the_cause(hub, reading, command, cause):
    reading.converts({"command": command})

    assert cause in hub.agent.refused("GET", f"/attachments/{stored(hub, VOICE)[0]}/text")["detail"]


def test_an_endpoint_is_asked_until_it_answers_and_its_key_shows_nowhere(hub, reading, capfd, caplog):
    path, told = f"/attachments/{stored(hub, VOICE)[0]}/text", []
    with Endpoint() as endpoint:
        reading.converts({"url": f"http://127.0.0.1:{endpoint.port}/v1/", "model": "whisper-1", "key": KEY})
        for status, body in ((401, f"Incorrect key {KEY}"), (503, "Down"), (200, "<html>"), (200, '{"text": 1}')):
            endpoint.instead = answering(status, body)
            told.append(hub.agent.refused("GET", path)["detail"])
        endpoint.instead = answering(200, '{"text": " Grüß Gott.\\u0000\\ud800"}')
        assert hub.agent.get(path)["text"] == hub.agent.get(path)["text"] == "Grüß Gott.?"

    *_, post = endpoint.posts
    headers = {name.lower(): value for name, value in post.headers.items()}
    form = message_from_bytes(f"Content-Type: {headers['content-type']}\n\n".encode() + post.body, policy=policy.HTTP)
    fields = {each.get_param("name", header="content-disposition"): each for each in form.iter_parts()}
    assert (len(endpoint.posts), post.path, headers["authorization"]) == (
        5,
        "/v1/audio/transcriptions",
        f"Bearer {KEY}",
    )
    assert (fields["model"].get_content(), fields["file"].get_filename()) == ("whisper-1", "file.ogg")
    assert fields["file"].get_content() == VOICE["note.oga"][0]
    assert "HTTP 401" in told[0]
    assert KEY not in str([told, capfd.readouterr(), caplog.text])


@pytest.mark.parametrize(
    ("name", "declared", "kind"),
    [
        ("a", "Audio/OGG; codecs=opus", "audio/ogg"),
        ("Memo.M4A", "application/octet-stream", "audio/mp4"),
        ("a.opus", "", "audio/ogg"),
        ("a.mp3", "audio/x\r\nEvil: 1", "audio/mpeg"),
        ("a.mp3", "application/pdf", "application/pdf"),
    ],
)
def test_a_file_without_a_type_goes_by_its_name(name, declared, kind):
    assert converters.media_type(name, declared) == kind


def test_the_setting_is_read_from_the_environment_and_the_gate_knows_its_key(monkeypatch, tmp_path):
    both = {"audio/*": {"url": "https://speech.test/v1", "model": "m", "key": KEY}, "audio/amr": {"command": "amr"}}
    monkeypatch.setenv("LETTERLOCK_CONVERTERS", json.dumps(both))

    loaded = settings.load(home=tmp_path)

    chosen = [converters.chosen(loaded.converters, kind) for kind in ("audio/amr", "audio/ogg", "video/mp4")]
    assert [chosen[0].command, chosen[1].model, chosen[2]] == ["amr", "m", None]
    assert KEY in own_secrets.of(loaded)
    assert KEY not in repr(loaded) + loaded.model_dump_json()


@pytest.mark.parametrize(
    ("value", "problem"),
    [
        (f'{{"audio/*": {{"key": "{KEY}"', "must be JSON"),
        ('{"audio": {"command": "a"}}', "must be JSON"),
        (f'{{"audio/*": {{"url": "http://a.test", "key": "{KEY}"}}}}', "a `url` and a `model`"),
        (f'{{"audio/*": {{"url": "http://a:{KEY}@a.test", "model": "m"}}}}', "without a password"),
        ('{"audio/*": {"command": "a \'b"}}', "quotation"),
        ('{"image/*": {"url": "http://a.test", "model": "m"}}', "only for audio and video"),
    ],
)
def test_a_wrong_setting_stops_the_start_and_says_why(monkeypatch, value, problem):
    monkeypatch.setenv("LETTERLOCK_CONVERTERS", value)

    with pytest.raises(CannotStart, match=f"^LETTERLOCK_CONVERTERS: .*{problem}") as raised:
        settings.load()

    assert KEY not in str(raised.value)
