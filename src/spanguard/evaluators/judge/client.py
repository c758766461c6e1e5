"""A judge behind an OpenAI-compatible chat endpoint."""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from pydantic import BaseModel

from spanguard.common.errors import UsageError, did_you_mean
from spanguard.config.judges import JudgeSettings, ReplyFormat
from spanguard.evaluators.base import Environment
from spanguard.evaluators.http_client import RequestError, Service, ServiceError, url_under
from spanguard.evaluators.judge.budget import Budget
from spanguard.evaluators.judge.prompt import messages, shorten, strict_schema, was_cut
from spanguard.evaluators.judge.reply import FILTERED, Reply, read_reply
from spanguard.evaluators.single_flight import SingleFlight
from spanguard.masking.masker import default_masker
from spanguard.masking.numbering import Numbering
from spanguard.model.telemetry import Tenant

JudgeError = ServiceError

_BYTES_PER_TOKEN = 3  # errs on the side of too many tokens
_NAMES_FORMAT = re.compile(r"response_format|json_schema|json_object|grammar|structured output", re.IGNORECASE)
_NAMES_OTHER_CAUSE = re.compile(r"context|too long|too large|api.key", re.IGNORECASE)


@dataclass(frozen=True)
class _Parameters:
    """The request parameters that a server accepts."""

    reply_format: ReplyFormat
    limit_key: str = "max_tokens"
    takes_temperature: bool = True

    def after(self, refusal: RequestError) -> "_Parameters | None":
        """What to try next, if a parameter may be why the server refused."""
        text = str(refusal)
        if refusal.status not in (400, 422, 500, 501) or refusal.blames_account:
            return None
        if not _NAMES_FORMAT.search(text):
            if self.limit_key == "max_tokens" and "max_completion_tokens" in text:
                return replace(self, limit_key="max_completion_tokens")
            if self.takes_temperature and "temperature" in text:
                return replace(self, takes_temperature=False)
            if refusal.status >= 500 or _NAMES_OTHER_CAUSE.search(text):
                return None
        if self.reply_format == "text":
            return None
        return replace(self, reply_format="json_object" if self.reply_format == "json_schema" else "text")


class _Readiness(BaseModel):
    ready: bool


class Judge:
    """The client of one judge, blocking and thread-safe. Its methods raise Skip("budget") or JudgeError."""

    def __init__(self, name: str, settings: JudgeSettings) -> None:
        self.settings = settings
        self._label = f"judge '{name}'"
        self._service = Service(self._label, url_under(settings.base_url, "/chat/completions"), settings)
        self._budget = _process_budget(
            name, settings.base_url, settings.max_calls, settings.max_tokens, settings.period
        )
        # Answers cost money and go stale, so they stay out of the process's cache, where scans would push them out.
        self._answers = SingleFlight[tuple[Any, bool]](settings.cache_size, settings.cache_ttl)
        self._accepted = _Parameters(settings.reply_format)

    def ask(self, instructions: str, data: Mapping[str, str], reply: type[Reply], *, temperature: float = 0.0) -> Reply:
        """The judge's reply. With a temperature the caller wants variety, so the cache is left out."""
        if temperature:
            return self._fetch(instructions, data, reply, temperature)[0]
        return self.answer(instructions, data, reply)[0]

    def answer(
        self, instructions: str, data: Mapping[str, str], reply: type[Reply], *, tenant: Tenant = ()
    ) -> tuple[Reply, bool]:
        """The reply, and whether the data was cut, to `max_input_chars` or by the server."""
        question = hashlib.sha256(json.dumps([tenant, instructions, dict(data)]).encode()).digest()
        return self._answers.run((question, reply), lambda: self._fetch(instructions, data, reply, 0.0))

    def probe(self) -> None:
        """Makes one small call, to show that the endpoint, the key and the model work."""
        self._fetch('This is a connection test. Set "ready" to true.', {}, _Readiness, 0.0)

    def close(self) -> None:
        self._service.close()

    def _fetch(
        self, instructions: str, data: Mapping[str, str], reply: type[Reply], temperature: float
    ) -> tuple[Reply, bool]:
        # Masking comes first: a value cut in two would no longer be recognised.
        whole = Numbering().mask(data, default_masker(content=True)) if self.settings.mask else data
        shown = shorten(whole, self.settings.max_input_chars)
        schema = strict_schema(reply)
        request: dict[str, Any] = {"model": self.settings.model, "messages": messages(instructions, shown, schema)}
        completion = self._service.call(lambda deadline: self._negotiate(request, schema, temperature, deadline))
        is_partial = shown != whole or was_cut(shown, request["messages"], completion)
        return read_reply(completion, reply, shown.values()), is_partial

    def _negotiate(self, request: dict[str, Any], schema: dict[str, Any], temperature: float, deadline: float) -> Any:
        parameters = self._accepted
        while True:
            body = {**request, parameters.limit_key: self.settings.max_reply_tokens}
            if parameters.takes_temperature:
                body["temperature"] = temperature
            if parameters.reply_format != "text":
                body["response_format"] = {"type": parameters.reply_format}
            if parameters.reply_format == "json_schema":
                body["response_format"]["json_schema"] = {"name": "reply", "strict": True, "schema": schema}
            try:
                completion = self._post(body | self.settings.extra_body, deadline)
            except RequestError as refusal:
                if refusal.blames_filter:
                    raise RequestError(f"{FILTERED}; {refusal}", refusal.status) from None
                if not (plainer := parameters.after(refusal)):
                    raise
                parameters = plainer
            else:
                self._accepted = parameters
                return completion

    def _post(self, body: dict[str, Any], deadline: float) -> Any:
        prompt_tokens = _estimated_tokens(body["messages"])
        charge = self._budget.charge(prompt_tokens, self.settings.max_reply_tokens)
        try:
            completion = self._service.post(body, deadline)
            self._raise_error_in(completion)
        except RequestError as error:
            self._budget.settle(charge, 0 if error.status else prompt_tokens)
            raise
        match completion:
            case {"usage": {"total_tokens": int(used)}} if used > 0:
                self._budget.settle(charge, used)
            case _:
                self._budget.settle(charge, prompt_tokens + _estimated_tokens(completion))
        return completion

    def _raise_error_in(self, completion: Any) -> None:
        """A gateway that has begun an HTTP 200 reports a later failure in the body."""
        match completion:
            case {"error": error} | {"choices": [{"error": error}, *_]} if error:
                code = str(error.get("code")) if isinstance(error, dict) else ""
                status = int(code) if re.fullmatch(r"[45]\d\d", code) else 200
                raise RequestError(f"{self._label} reported an error: {self._service.quote(json.dumps(error))}", status)


def _estimated_tokens(value: object) -> int:
    return len(str(value).encode(errors="replace")) // _BYTES_PER_TOKEN


@cache
def _process_budget(name: str, base_url: str, max_calls: int, max_tokens: int, period: float) -> Budget:
    """Outlives the Judge, so that reloading the config does not refill it."""
    return Budget(max_calls, max_tokens, period)


def shared_judge(environment: Environment, name: str = "default") -> Judge:
    """The one client of that judge, with its cache and limits, for all that is built from this config."""
    if name not in environment.judges:
        hint = did_you_mean(name, environment.judges) or f"; add judges.{name} with a base_url and a model"
        raise UsageError(f"no judge is named '{name}'{hint}")
    return environment.share((Judge, name), lambda: Judge(name, environment.judges[name]))
