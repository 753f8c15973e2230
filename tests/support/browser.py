import re
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

PHONE = {"viewport": {"width": 390, "height": 760}, "has_touch": True, "is_mobile": True}


@contextmanager
def chromium():
    """A real one, which can reach nothing but loopback."""
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("chromium is not installed")
    flags = ["--disable-quic", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=flags)


def press(within, name):
    """A button, or what unfolds a form."""
    within.locator("button, summary, a").get_by_text(name, exact=True).locator("visible=true").click()


def centre(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def told(page, words):
    expect(page.locator("#toast")).to_contain_text(words)


def approve(printed):
    """Open the link that `letterlock console` printed, and approve the one held reply."""
    with chromium() as browser:
        page = browser.new_page()
        page.goto(re.search(r"http://\S+/sign-in\S+", printed)[0])
        press(page, "Open the console")
        press(page, "Approve and send")
        page.get_by_text("Nothing needs you.").wait_for()
