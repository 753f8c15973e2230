"""The console as a browser without script meets it."""

import html
import re
from html.parser import HTMLParser

import httpx

from tests.support.hub import PLAIN_HTTP


class Console(httpx.Client):
    def __init__(self, hub, token=None):
        super().__init__(base_url=hub.url, **PLAIN_HTTP)
        if token:
            assert self.sign_in(token=token).status_code == 303

    def sign_in(self, **fields):
        return self.post("/sign-in", data={"csrf": self.field("/sign-in", "csrf"), **fields})

    def page(self, path, **query):
        response = self.get(path, params=query or None)
        assert response.status_code == 200, response.text
        return response.text

    def field(self, path, name):
        return html.unescape(re.search(rf'name="{name}" value="([^"]*)"', self.page(path))[1])

    def form(self, path, action=None):
        """What a browser would send for a form on the page, with nothing typed."""
        reader = _FormReader(action or path)
        reader.feed(self.page(path))
        return reader.fields

    def submit(self, path, files=None, /, **fields):
        return self.post(path, data={"csrf": self.field("/sign-in", "csrf"), "back": "/", **fields}, files=files)


class _FormReader(HTMLParser):
    def __init__(self, action):
        super().__init__()
        self.fields, self._action, self._is_inside, self._name, self._takes_text = {}, action, False, None, False

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        if tag == "form":
            self._is_inside = given["action"] == self._action
        elif self._is_inside and tag in ("input", "select", "textarea") and given.get("type") != "checkbox":
            self._name, self._takes_text = given["name"], tag == "textarea"
            self.fields[self._name] = given.get("value", "")
        elif self._is_inside and tag == "option" and "selected" in given:
            self.fields[self._name], self._takes_text = given.get("value"), "value" not in given

    def handle_data(self, text):
        if self._takes_text:
            self.fields[self._name], self._takes_text = text.removeprefix("\n"), False


def problem_of(response):
    return html.unescape(re.sub("<[^>]+>", "", re.search(r'id="problem">(.*?)</p>', response.text, re.DOTALL)[1]))
