"""The Board, a task's page and Outcomes lose nothing in one click, and name things as a person would."""

import pytest
from playwright.sync_api import expect

from tests.support import chat
from tests.support.browser import press, told
from tests.support.mail import mail

pytestmark = pytest.mark.slow


@pytest.fixture
def telegram(hub):
    yield from chat.listening(hub, "telegram")


def test_a_done_job_is_retried_only_after_a_warning_and_its_failed_dependent_is_unlinked(hub, open_page):
    page = open_page(hub.owner.token, viewport={"width": 360, "height": 700}, has_touch=True)
    build = hub.take_job(title="Build")
    ship = hub.job(title="Ship", depends_on=[build.id])
    build.do("fail", error="No.", retry=False)
    page.route("**/live", lambda route: route.abort())
    page.goto(build.path)
    page.route(f"**{build.path}", lambda route: route.abort())  # So the page stays as it is while the job is done.
    hub.owner.post(f"{build.path}/retry"), hub.agent.claim().do("complete", result="v1")
    press(page, "Retry the task")
    expect(page.get_by_role("alert")).to_contain_text("has been done since")
    page.unroute_all()
    page.reload()

    page.get_by_text("Retry the task", exact=True).tap()
    expect(page.locator(".consequences")).to_contain_text("Its result is erased")
    expect(page.locator(".consequences")).to_contain_text("Blocked until it is done again: Ship.")
    assert hub.task(build.id)["result"] == "v1"
    page.get_by_role("button", name="Yes, retry the task").tap()
    told(page, "back with its agent")
    assert hub.standing(ship) == ("blocked", "dependency")

    hub.agent.claim().do("fail", error="No.", retry=False)
    for path, part in ((f"/tasks/{ship}", "#facts"), ("/", f"#task_failed-{ship}")):
        page.goto(path)
        shown = page.locator(part)
        expect(shown.locator(".cause").get_by_role("link", name="Build")).to_have_attribute("href", build.path)
        expect(shown.locator("button, summary")).to_contain_text(["Unlink"])
        expect(shown.get_by_text("Retry the task")).to_have_count(0)
        expect(page.locator("main")).not_to_contain_text(build.id)
    press(shown, "Unlink")
    shown.get_by_role("button", name="Yes, unlink Build").tap()
    told(page, "Unlinked")
    assert hub.agent.claim().id == ship


def test_a_chats_task_is_named_by_its_words(hub, telegram, page):
    telegram.say("Where is <b>my</b> order?")
    hub.agent.claim(wait=30)

    page.goto("/board")
    page.get_by_role("link", name="User 1: Where is <b>my</b> order?").click()

    expect(page.get_by_role("heading", level=1)).to_contain_text("User 1: Where is <b>my</b> order?")


def test_errors_are_sentences_and_outcomes_count_what_was_sent_also_by_the_deleted(hub, page, tmp_path):
    lease = hub.take()
    page.goto(f"/conversations/{lease.conversation}")
    reply = page.locator("form.reply")
    reply.locator("button.primary").click()
    expect(page.get_by_role("alert")).to_have_text("The message is empty. Write some text, or attach a file.")
    (large := tmp_path / "large.bin").write_bytes(bytes(18 * 2**20 + 1))
    reply.locator("[type=file]").set_input_files(large)
    reply.locator("button.primary").click()
    expect(page.get_by_role("alert")).to_contain_text("files may hold 18 MB together")

    lease.reply(), lease.do("complete"), hub.deliver()
    hub.owner.patch("/channels/support", {"policy": {"reply": "hold"}})
    hub.take(mail(sender="bob@customer.test")).reply()
    page.goto("/outcomes")
    expect(page.locator(".failed_sends")).to_contain_text("Of 1 send,")

    hub.owner.delete("/channels/support"), hub.owner.delete("/agents/triage"), hub.sweep()
    for path, found in (("/outcomes", "1 of 2 tasks"), ("/board", "Order"), ("/conversations", "ada@customer.test")):
        page.goto(path)
        page.get_by_label("Agent").first.select_option(label="triage (deleted)")
        if path != "/board":
            page.get_by_label("Channel").select_option(label="support (deleted)")
        press(page, "Filter")
        page.wait_for_url("**agent=triage*")
        expect(page.locator("select[name=agent]")).to_have_value("triage")
        expect(page.locator("main")).to_contain_text(found)
