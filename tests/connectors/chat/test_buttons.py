"""A press reaches the sink as a message of the clicker's, in time, and only the clicker is shown the answer."""

import asyncio
import hmac
import json
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from urllib.parse import urlencode

import httpx
import pytest

from letterlock_connectors.chat.buttons import MOST_BUTTONS, NOT_RECORDED
from letterlock_connectors.chat.pressing import Press
from letterlock_connectors.contract import Accepted, Button, Outgoing
from letterlock_connectors.discord import clicks as discord_clicks
from letterlock_connectors.discord.testing import world
from letterlock_connectors.slack import clicks as slack_clicks
from letterlock_connectors.slack import receiver as slack_receiver
from letterlock_connectors.slack.kind import SlackKind
from letterlock_connectors.teams import hook as teams_hook
from letterlock_connectors.teams.kind import TeamsKind
from letterlock_connectors.teams.testing.provider import CHANNEL
from letterlock_connectors.telegram import clicks as telegram_clicks
from letterlock_connectors.telegram import receiver as telegram_receiver
from letterlock_connectors.telegram.testing import user
from letterlock_connectors.testing import Stall
from tests.support.waiting import until

BUTTONS = (Button("*Yes* <b> & 😀", "a:1", "primary"), Button("No", "a:2", "danger"))
LABELS = tuple(button.label for button in BUTTONS)
on_all = pytest.mark.parametrize("name", ["slack", "telegram", "discord", "teams"])


def asked(connector, chat=2):
    """Someone writes in a direct chat, and is answered with buttons."""
    typed = connector.hear(lambda: connector.provider.say("Hello", chat=chat))
    return typed, *connector.answer(typed, "Shall I refund?", BUTTONS)


def write_in_a_thread(name, provider):
    """As user 3."""
    if name == "slack":
        provider.write("C0TEAM", "Hello", user="U000003")
    elif name == "telegram":
        provider.write(-100, text="Hello", message_thread_id=7, is_topic_message=True, **{"from": user(3)})
    elif name == "discord":
        provider.write(provider.add_room("topic", parent=provider.add_room("team")), "Hello", author=world.user(3))
    else:
        provider.deliver(provider.activity(CHANNEL, by=3, text="Hello"))


def where(message):
    return message.sender, message.kind, message.thread, message.room, message.place, message.reply.to


@on_all
def test_a_press_is_a_message_of_the_clicker_in_the_place_of_the_button(name, connector):
    provider, sink = connector.provider, connector.sink
    typed, sent, ids = asked(connector)
    assert (provider.posted[-1].text, provider.posted[-1].buttons) == ("Shall I refund?", LABELS)

    sink.line = "Sent to <@U1> & a_b@x.org"
    assert provider.click(LABELS[0]) == sink.line
    sink.line = ""
    assert provider.click(LABELS[0]) == ""

    first, second = sink.clicks
    assert (first.value, where(first.message), first.message.mentions_us) == ("a:1", where(typed), True)
    assert first.message.refers_to.key in ids
    assert first.message.key != second.message.key
    assert json.loads(first.message.raw) == {"click": first.message.key, "message": ids[0], "value": "a:1"}

    for buttons in (BUTTONS[1:], ()):
        edit = replace(sent, buttons=buttons)
        (part,) = connector.kind.split(connector.settings, edit)
        assert isinstance(connector.run(connector.sender.edit(edit, part, ids)), Accepted)
        assert [(post.text, post.buttons) for post in provider.posted] == [
            ("Shall I refund?", LABELS[1:] * len(buttons))
        ]
    sink.line = OSError("the disk is full")
    assert provider.click("No") == NOT_RECORDED

    sink.line = "Noted."
    typed = connector.hear(lambda: write_in_a_thread(name, provider))
    most = tuple(Button(f"{number:02}".ljust(75, "x"), f"{number}".ljust(64, "z")) for number in range(MOST_BUTTONS))
    _, ids = connector.answer(typed, "Which?", most)
    assert provider.click(most[-1].label, by=3) == "Noted."
    value, pressed = sink.clicks[-1].value, sink.clicks[-1].message
    assert (value, where(pressed), pressed.place) == (most[-1].value, where(typed), "thread")
    assert pressed.refers_to.key in ids
    assert pressed.reply.context.keys() == typed.reply.context.keys()


@pytest.mark.parametrize("name", ["slack", "telegram", "discord", "teams", "imessage"])
def test_a_reply_names_our_message_and_holds_only_its_own_words(connector):
    typed = connector.hear(lambda: connector.provider.say("Hello", chat=2))
    _, ids = connector.answer(typed, "Shall I refund?", BUTTONS if connector.kind.limits.buttons else ())
    connector.answer(typed, "Something else")

    reply = connector.hear(lambda: connector.provider.reply("Offer 1 < 2 vouchers", post=0))

    assert (reply.fresh_text, reply.sender, reply.place) == ("Offer 1 < 2 vouchers", typed.sender, "direct")
    assert reply.refers_to.key in ids


@on_all
def test_a_press_waits_for_no_message(connector, monkeypatch):
    monkeypatch.setattr(telegram_receiver, "LOOK_AHEAD_SECONDS", 0.02)
    provider, sink = connector.provider, connector.sink
    asked(connector)
    sink.taking = Stall()
    for number in range(slack_receiver.MOST_AT_ONCE + 2):
        provider.say(f"Slow {number}")
    assert sink.taking.reached.wait(10)

    assert provider.click("No") == "Noted."

    sink.taking.release()
    provider.say("Last")
    until(lambda: sink.messages[-1].text == "Last")
    assert len(sink.clicks) == 1
    assert [message.text for message in sink.messages[1:4]] == ["Slow 0", "Slow 1", "Slow 2"]


@pytest.mark.parametrize(("name", "module"), [("slack", slack_clicks), ("discord", discord_clicks)])
def test_a_slow_hub_acknowledges_first_and_shows_its_line_later(connector, module, monkeypatch):
    monkeypatch.setattr(module, "ACKNOWLEDGE_SECONDS", 0.01)
    monkeypatch.setattr("letterlock_connectors.chat.pressing._PUT_OFF_SECONDS", 0)
    provider, sink = connector.provider, connector.sink
    asked(connector)
    sink.clicking = Stall()

    def presses():
        return [*(provider.presses if module is slack_clicks else provider.presses.values())]

    with ThreadPoolExecutor() as pool:
        line = pool.submit(provider.click, "No")
        until(lambda: any(press.is_acknowledged for press in provider.call(presses)))
        assert sink.clicks == []
        sink.clicking.release()
        assert line.result() == "Noted."


@pytest.mark.parametrize("name", ["teams"])
def test_teams_is_answered_in_time_and_a_refresh_is_no_press(connector, monkeypatch):
    teams, sink = connector.provider, connector.sink
    asked(connector)
    (card,) = teams.calls[-1][2]["attachments"]
    button = card["content"]["body"][-1]["actions"][0]
    assert teams.calls[-1][2]["summary"] == "Shall I refund?"
    press = teams.invoke(teams.key_of_post(-1), button, 2)

    for change in (
        {"value": {"action": button, "trigger": "automatic"}},
        *({"value": {"action": button | each}} for each in ({"verb": "other"}, {"data": 7}, {"data": {"value": "A"}})),
        *({"value": None}, {"replyToId": None}, {"from": 3}),
    ):
        status, answer = teams.deliver(press | change)
        assert (status, json.loads(answer)["statusCode"], json.loads(answer)["value"]) == (200, 200, "")
    assert (sink.clicks, len(sink.messages)) == ([], 1)

    monkeypatch.setattr(teams_hook, "ANSWER_SECONDS", 0.01)
    sink.clicking = Stall()
    assert teams.click("No") == teams_hook.STILL_WORKING
    sink.clicking.release()
    assert until(lambda: sink.clicks)[0].value == "a:2"


def test_a_card_holds_its_text_as_runs_that_teams_does_not_interpret():
    def lines_of(text, **fields):
        message = Outgoing("a1", "bot", ("a:chat",), (), "", text, buttons=BUTTONS, **fields)
        (part,) = TeamsKind().split(None, message)
        return [(block["spacing"], block["inlines"]) for block in json.loads(part.payload["card"])]

    assert lines_of("**a** <at>b</at>\n\n  {{DATE(1)}}", literal=True) == [
        ("None", [{"type": "TextRun", "text": "**a** <at>b</at>"}]),
        ("Medium", [{"type": "TextRun", "text": "\xa0\xa0{\u200b{DATE(1)}}"}]),
    ]
    ((_, (bold, space, link)),) = lines_of("**a** https://example.org/")
    assert (bold["weight"], space["text"], link["selectAction"]["url"]) == ("Bolder", " ", "https://example.org/")


def test_an_address_in_a_literal_text_is_a_link_where_buttons_would_stop_the_provider_from_making_one():
    text, address = "Open https://hub.example.org/a?b=1.", "https://hub.example.org/a?b=1"
    message = Outgoing("a1", "bot", ("D1",), (), "", text, literal=True, buttons=BUTTONS)

    (section,), (card,) = SlackKind().split(None, message), TeamsKind().split(None, message)

    assert section.payload["text"] == f"Open <{address}>."
    (line,) = json.loads(card.payload["card"])
    assert [run.get("selectAction", {}).get("url") for run in line["inlines"]] == [None, address, None]


@pytest.mark.parametrize("name", ["telegram"])
def test_telegram_keeps_a_press_for_a_while_and_strange_ones_do_no_harm(connector):
    telegram, sink = connector.provider, connector.sink
    asked(connector)
    query = {"id": "1", "from": user(2), "message": telegram.sent(2), "data": "a:1"}
    gone = {"chat": telegram.chats[2], "message_id": 2, "date": 0}
    for strange in (
        7,
        {},
        *(query | each for each in ({"message": gone}, {"data": "\0"}, {"data": None}, {"from": 1})),
    ):
        telegram.push(callback_query=strange)
    until(lambda: not telegram.unconfirmed)
    answers = [given["text"] for method, given in telegram.calls if method == "answerCallbackQuery"]
    assert (answers, sink.clicks, len(sink.messages)) == ([telegram_clicks.GONE] * 4, [], 1)

    connector.stop()
    telegram.click_seconds = 0.01
    for label, age in ((LABELS[0], 151), ("No", 149)):
        telegram.clock = lambda age=age: time.time() - age
        with pytest.raises(TimeoutError):
            telegram.click(label)
    telegram.clock = time.time
    connector.start()
    until(lambda: not telegram.unconfirmed)
    assert [click.value for click in sink.clicks] == ["a:2"]


@pytest.mark.parametrize("name", ["telegram"])
def test_a_receiver_that_is_stopped_just_as_its_batch_ends_does_stop(connector):
    take = connector.sink.take

    async def take_and_stop(*arguments):
        await asyncio.sleep(0)  # The look ahead has begun to wait.
        await take(*arguments)
        asyncio.get_running_loop().call_soon(connector.receiving.cancel)

    connector.sink.take = take_and_stop
    connector.provider.say("Hello")

    until(connector.receiving.cancelled, 5)
    connector.sink.take = take
    connector.start()


@pytest.mark.parametrize("name", ["discord"])
def test_a_press_that_discord_has_called_failed_has_no_effect_when_it_is_replayed(connector):
    discord, sink = connector.provider, connector.sink
    asked(connector)
    connector.stop()
    discord.click_seconds = 0.01
    with pytest.raises(TimeoutError):
        discord.click(LABELS[0])
    discord.click_seconds = 3
    connector.start()
    until(lambda: any("/callback" in path for _, path, _ in discord.requests))

    for strange in (
        None,
        {"type": 2},
        {"type": 3, "data": {"custom_id": "other"}},
        {"type": 3, "data": {"custom_id": 1}},
    ):
        discord.call(lambda strange=strange: discord.gateway.interact(strange))
    assert discord.click("No") == "Noted."
    assert ([click.value for click in sink.clicks], len(sink.messages)) == (["a:2"], 1)


@pytest.mark.parametrize("name", ["slack"])
def test_slack_takes_a_signed_press_over_http_and_drops_what_is_not_ours(connector):
    slack, sink = connector.provider, connector.sink
    asked(connector)
    method, sent = slack.calls[-1]
    assert (method, sent["text"], sent["blocks"][0]["text"]["verbatim"]) == (
        "chat.postMessage",
        "Shall I refund?",
        True,
    )
    sink.secrets["signing_secret"] = "secret"
    press = slack.interaction(slack.key_of_post(-1), sent["blocks"][1]["elements"][1], 2)

    def push(payload, secret=b"secret"):
        body, at = urlencode({"payload": json.dumps(payload)}).encode(), int(time.time())
        signature = hmac.new(secret, b"v0:%d:%s" % (at, body), "sha256").hexdigest()
        headers = {"X-Slack-Request-Timestamp": str(at), "X-Slack-Signature": f"v0={signature}"}
        return http.post(f"{connector.url}/hook", content=body, headers=headers).status_code

    with httpx.Client(trust_env=False, verify=False) as http:
        assert push(press, b"wrong") == 401
        actions = ([], [7], None, [{"action_id": 7}], [{"action_id": "other"}], [{"action_id": "letterlock:A"}])
        strange = [7, {"type": "shortcut"}, press | {"container": {}}, *(press | {"actions": each} for each in actions)]
        for payload in strange:
            assert push(payload) == 200
            slack.call(lambda payload=payload: slack.events.interact(payload, Press(3)))
        assert (sink.clicks, len(sink.messages)) == ([], 1)
        assert push(press) == 200

    assert [click.value for click in sink.clicks] == ["a:2"]
    method, shown = slack.calls[-1]
    assert (method, shown["user"], shown["text"]) == ("chat.postEphemeral", "U000002", "Noted.")
    assert slack.click("No") == "Noted."
