from urllib.parse import parse_qsl, urlsplit

import pytest

from letterlock_connectors.oauth.consent import CONSENT_SECONDS
from tests.support.token_server import CLIENT_SECRET

pytestmark = pytest.mark.parametrize("hub", ["sqlite"], indirect=True)


@pytest.fixture(autouse=True)
def _before_consent(mailbox):
    mailbox.change(secrets={"refresh_token": None})


def refusal(hub, redirected_to):
    problem = hub.owner.refused("POST", "/channels/support/consent", {"redirected_to": redirected_to})
    assert problem["code"] == "consent_failed"
    return problem["detail"]


def test_consent_sends_what_was_waiting_and_shows_no_secret(hub, mailbox, tokens):
    action = hub.take().reply()
    assert (hub.deliver(), hub.action(action)["reason"]) == ([], "consent_needed")

    link = mailbox.invite()
    answer = mailbox.consent(tokens.consent(link))

    assert len(hub.deliver()) == len(tokens.requests) == 1
    assert answer["secrets"] == ["client_secret", "refresh_token"]
    events = hub.owner.items("/events")
    actors = {each["type"]: each["actor"] for each in events}
    assert actors["channel.authorized"] == actors["channel.created"]
    secrets = [CLIENT_SECRET, tokens.requests[0]["code_verifier"], *tokens.issued]
    assert not any(secret in f"{link} {answer} {events}" for secret in secrets)


def test_a_public_client_needs_no_secret(mailbox, tokens):
    tokens.client_secret = None
    mailbox.change(secrets={"client_secret": None})
    mailbox.consent(tokens.consent(mailbox.invite()))

    assert tokens.accepts("", mailbox.login(rejected=mailbox.login()).password)


@pytest.mark.parametrize(
    ("name", "wanted"),
    [
        ("google", {"access_type": "offline", "redirect_uri": "http://127.0.0.1:8080"}),
        ("microsoft", {"prompt": "select_account", "redirect_uri": "http://localhost:8080"}),
    ],
)
def test_each_provider_is_asked_in_its_own_way(mailbox, tokens, name, wanted):
    mailbox.change(settings={"oauth": tokens.settings(provider=name)})

    assert wanted.items() <= dict(parse_qsl(urlsplit(mailbox.invite()).query)).items()


def test_a_url_that_answers_no_request_of_ours_is_refused_and_spoils_nothing(hub, mailbox, tokens):
    earlier, true = tokens.consent(mailbox.invite()), tokens.consent(mailbox.invite())

    for wrong in (earlier, true.partition("&state")[0], true.replace("code=", "x="), "", "http://[/?\0"):
        assert "does not answer the newest request" in refusal(hub, wrong)

    assert tokens.requests == []
    assert "refresh_token" in mailbox.consent(true)["secrets"]
    assert "No consent is awaited" in refusal(hub, true)


def test_a_code_that_was_issued_for_another_request_is_refused_and_not_repeated(hub, mailbox, tokens):
    earlier, true = tokens.consent(mailbox.invite()), tokens.consent(mailbox.invite())

    detail = refusal(hub, earlier.partition("&")[0] + "&" + true.partition("&")[2])

    assert detail.startswith("The provider refused the code")
    assert detail.endswith("(invalid_grant Bad code [hidden]).")


def test_an_invitation_runs_out(hub, mailbox, tokens, clock):
    redirected_to = tokens.consent(mailbox.invite())
    clock.advance(CONSENT_SECONDS)

    assert "`letterlock channel authorize support`" in refusal(hub, redirected_to)


def test_consent_without_a_refresh_token_is_refused(hub, mailbox, tokens):
    tokens.gives_refresh_token = False

    assert "no refresh token" in refusal(hub, tokens.consent(mailbox.invite()))
    assert mailbox.secret("access_token") is None
