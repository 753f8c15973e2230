"""A real Chromium, which can reach nothing but loopback."""

import os
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support.browser import chromium

expect.set_options(timeout=30_000)


@pytest.fixture
def hub(sqlite_hub):
    return sqlite_hub


# Playwright runs an event loop in this thread, which must be gone before any other module's tests.
@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def open_page(browser, hub):
    """Each page is a browser of its own. None may run into an error or the content policy, or ask another host."""
    contexts, faults = [], []

    def opened(token=None, **options):
        contexts.append(browser.new_context(base_url=hub.url, **options))
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        page.on("request", lambda request: request.url.startswith(hub.url) or faults.append(request.url))
        if token:
            page.goto("/")
            page.get_by_label("Operator's token").fill(token)
            page.keyboard.press("Enter")
            expect(page.get_by_role("heading", level=1)).to_have_text("Attention")
        return page

    yield opened
    for context in contexts:
        context.close()
    assert faults == []


@pytest.fixture
def page(hub, open_page):
    return open_page(hub.owner.token)


@pytest.fixture(scope="session")
def axe():
    if not (folder := os.environ.get("TEST_AXE")):
        pytest.skip("TEST_AXE does not name the folder that npm put axe-core in")
    return (Path(folder) / "node_modules/axe-core/axe.min.js").read_text()
