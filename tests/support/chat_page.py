"""An operator on the console's chat page, in a browser without script."""

import html
import re

from letterlock.testing.api import new_key
from tests.support.console import Console


def add_chat(hub, agent="triage", **fields):
    return hub.owner.post("/channels", {"name": "desk", "kind": "web", "agent": agent, **fields})


class Chatter(Console):
    def try_saying(self, text, files=None, *, key=None):
        return self.submit("/chat/desk", files, text=text, key=key or new_key())

    def say(self, text, files=None, *, key=None):
        assert (response := self.try_saying(text, files, key=key)).status_code == 303, response.text

    def choose(self, action, number):
        return self.submit("/chat/desk/choose", offer=action["id"], choice=f"choice:{number}", key=new_key())

    def said(self, **query):
        """The words of each message on the page."""
        found = re.findall(r'<div class="(?:text|received)" dir="auto">(.*?)</div>', self.page("/chat", **query), re.S)
        return [html.unescape(re.sub("<[^>]+>", "", each)) for each in found]

    def status(self):
        found = re.search(r'id="is-(\w+)"', self.page("/chat"))
        return found and found[1]
