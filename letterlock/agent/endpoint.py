"""Ask a model through the hub's connection, and learn from its refusals what it supports.

What a refusal suggests is remembered only once a request without that feature has been answered.
"""

import logging
import re
from dataclasses import dataclass, replace
from typing import Any, get_args

from letterlock.agent import forms, window
from letterlock.agent.forms import Call, Form
from letterlock.agent.offering import Offer
from letterlock.agent.options import Options
from letterlock_client import chat, via
from letterlock_client.chat import Turn
from letterlock_client.errors import ApiError
from letterlock_client.redaction import storable
from letterlock_client.refusals import Refusal
from letterlock_client.work import AsyncWork

log = logging.getLogger("letterlock_client")

PROMPTS_SHARE = 0.75
"""Of the window. The rest is for the answer."""
MOST_TRIES = 10
LONGEST_COMPLAINT = 300

_FORMS: tuple[Form, ...] = get_args(Form)
_TOO_LONG = re.compile(r"context[ _](length|size|window)|too (long|large)|too many tokens|maximum.{0,40}tokens", re.I)
_IMAGES = re.compile(r"image|vision|multi-?modal|mmproj", re.I)
_TOOL_CHOICE = re.compile(r"tool[_ ]choice", re.I)
_TOOLS = re.compile(r"\btools?\b|tool[_ ]|function[_ ]call", re.I)
_FORMAT = re.compile(r"response[_ ]format|schema|grammar|json[_ ](object|mode)", re.I)
_NO_SUCH_MODEL = re.compile(r"model.{0,80}(not found|not exist)|(invalid|unknown|valid) model|model_not_found", re.I)


class ModelFault(Exception):
    """Its text is for the operator."""

    def __init__(self, words: str, *, is_outage: bool = False, is_final: bool = False) -> None:
        super().__init__(words)
        self.is_outage, self.is_final = is_outage, is_final


class _Refused(Exception):
    def __init__(self, status: int, complaint: str) -> None:
        self.status, self.complaint = status, complaint


@dataclass(frozen=True)
class Abilities:
    room: int
    """Tokens for a request, by our own estimate."""
    form: Form = "required_tools"
    sees: bool = True
    has_called: bool = False
    """It has made a real tool call, so plain text from it is only a slip."""


@dataclass(frozen=True)
class Answer:
    model: str
    calls: list[Call]
    text: str


class Endpoint:
    def __init__(self, options: Options) -> None:
        self._connection, room = options.connection, int(options.context * PROMPTS_SHARE)
        self._known = {model: Abilities(room) for model in (options.model, *options.fallback_models)}

    async def ask(
        self, work: AsyncWork, opening: list[Turn], turns: list[Turn], offer: Offer, *, by_field: bool
    ) -> Answer:
        """Each model in turn. `by_field` asks for a constrained answer, even of a model that accepts tools."""
        faults = []
        for model in self._known:
            try:
                return await self._ask(work, model, opening, turns, offer, by_field)
            except ModelFault as fault:
                if fault.is_final:
                    raise
                log.warning("%s", fault)
                faults.append(fault)
        raise ModelFault(" ".join(map(str, faults)), is_outage=any(fault.is_outage for fault in faults))

    async def _ask(
        self, work: AsyncWork, model: str, opening: list[Turn], turns: list[Turn], offer: Offer, by_field: bool
    ) -> Answer:
        tried, first = self._known[model], None
        if by_field and forms.has_tools(tried.form):
            tried = replace(tried, form="json_schema")
        for _ in range(MOST_TRIES):
            body, size = _request(tried, opening, turns, offer)
            try:
                message = await self._post(work, {"model": model, **body})
                calls, text = forms.read(message, tried.form, offer)
            except _Refused as refused:
                first = refused if refused.status not in (400, 422) else first or refused
                if (lesser := _lesser(tried, refused, size, chat.has_images(body["messages"]))) is None:
                    break
                tried = lesser
            except (LookupError, TypeError, ValueError, AttributeError):
                raise ModelFault(
                    f"The connection {self._connection} did not answer as OpenAI's Chat Completions do. Check its URL, "
                    "which usually ends in /v1."
                ) from None
            else:
                self._learn(model, tried, has_called=bool(message.get("tool_calls")), is_explicit=bool(calls))
                return Answer(model, calls, text)
        assert first
        raise self._fault(model, first)

    def _learn(self, model: str, tried: Abilities, *, has_called: bool, is_explicit: bool) -> None:
        known = self._known[model]
        has_called = has_called or known.has_called
        keeps_tools = not forms.has_tools(tried.form) and (has_called or not is_explicit)
        form = known.form if keeps_tools and forms.has_tools(known.form) else tried.form
        if forms.has_tools(known.form) and not forms.has_tools(form):
            log.warning("The model %s does not call tools, so it is asked for its replies as JSON.", model)
        self._known[model] = replace(tried, form=form, has_called=has_called)

    async def _post(self, work: AsyncWork, body: dict[str, Any]) -> dict[str, Any]:
        hub = work._lease.hub
        url = f"{via.base_url(hub.url, self._connection)}/chat/completions"
        try:
            answer = await hub.exchange(url, forms.cleaned(body, storable), timeout=via.ANSWER_SECONDS)
        except ApiError as error:
            raise ModelFault(f"The model gave no answer ({error.code}).", is_outage=True) from None
        if refusal := Refusal.of(answer):
            raise self._of_the_hub(refusal, answer.status_code)
        if not answer.is_success:
            raise _Refused(answer.status_code, " ".join(answer.text.split()))
        if (found := answer.json()).get("error"):  # OpenRouter says so of a provider that failed late.
            raise _Refused(502, " ".join(answer.text.split()))
        return dict(found["choices"][0]["message"])

    def _of_the_hub(self, refusal: Refusal, status: int) -> Exception:
        if refusal.code in ("lease_lost", "unauthenticated"):
            return ApiError(refusal.code, refusal.detail, status)
        if status == 413:
            return _Refused(status, refusal.detail)
        if refusal.code == "approval_required":  # No later request would be the one that was approved.
            cure = "Give it the preset `openai`, or the rule 'allow POST /chat/completions'."
            return ModelFault(f"The connection {self._connection} holds model calls. {cure}", is_final=True)
        is_outage = status >= 500 or refusal.code == "too_many_calls"
        words = f"The model's connection {self._connection}: {refusal.detail} ({refusal.code})"
        return ModelFault(words, is_outage=is_outage, is_final=refusal.code == "over_budget")

    def _fault(self, model: str, refused: _Refused) -> ModelFault:
        status, name = refused.status, self._connection
        if status in (401, 403):  # Its complaint may quote a part of the key.
            cure = f"Set the right one with `letterlock connection change {name} --secret VARIABLE`."
            return ModelFault(f"The service of the model {model} refused the key (HTTP {status}). {cure}")
        said = f"(HTTP {status}: {refused.complaint[:LONGEST_COMPLAINT]})"
        if status == 404 or _NO_SUCH_MODEL.search(refused.complaint):
            cure = "Check --model, and that the URL ends as the service says, usually in /v1."
            return ModelFault(f"The connection {name} has no model {model} {said}. {cure}")
        if status >= 500 or status in (408, 429):
            return ModelFault(f"The model {model} is not available {said}.", is_outage=True)
        return ModelFault(f"The model {model} refused the request {said}.")


def _request(can: Abilities, opening: list[Turn], turns: list[Turn], offer: Offer) -> tuple[dict[str, Any], int]:
    """Return it with its estimated size."""
    parameters = forms.parameters(can.form, offer)
    system = opening[0] | {"content": f"{opening[0]['content']}\n\n{forms.rules(can.form, offer)}"}
    opening = [system, *opening[1:]]
    if not can.sees:
        opening, turns = chat.without_images(opening), chat.without_images(turns)
    if not forms.has_tools(can.form):
        opening = forms.as_fields(opening, len(opening))
    besides = window.tokens(parameters.get("tools", ""))
    messages = window.fitted(opening, turns, can.room - besides)
    if not forms.has_tools(can.form):
        messages = forms.as_fields(messages, 0)
    return {"messages": messages, **parameters}, window.size(messages) + besides


def _lesser(tried: Abilities, refused: _Refused, size: int, has_images: bool) -> Abilities | None:
    """What to try next. llama.cpp refuses with 500, and OpenRouter with 404, so the words count before the status."""
    status, complaint, has_tools = refused.status, refused.complaint, forms.has_tools(tried.form)
    if status in (401, 403, 408, 429) or status > 501 or _NO_SUCH_MODEL.search(complaint):
        return None
    if status == 413 or _TOO_LONG.search(complaint):
        if size <= tried.room:
            return replace(tried, room=size * 2 // 3)
        # Nothing more can be cut from the turns, and the JSON form lists the tools in fewer words.
        return replace(tried, form="json_schema") if has_tools else None
    if has_images and _IMAGES.search(complaint):
        return replace(tried, sees=False)
    if has_tools and _TOOLS.search(complaint):
        is_the_choice = tried.form == "required_tools" and _TOOL_CHOICE.search(complaint)
        return replace(tried, form="tools" if is_the_choice else "json_schema")
    if status in (400, 422) and has_images:
        return replace(tried, sees=False)
    if (status in (400, 422) or _FORMAT.search(complaint)) and tried.form != _FORMS[-1]:
        return replace(tried, form=_FORMS[_FORMS.index(tried.form) + 1])
    return None
