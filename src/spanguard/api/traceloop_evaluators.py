"""The routes on which the Traceloop SDK runs guards and evaluators."""

import base64
import json
import uuid
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

from aiohttp import web
from msgspec.structs import replace
from pydantic import BaseModel

from spanguard.api.backend import Backend
from spanguard.api.dispatch import Dispatcher
from spanguard.api.http import ApiError, BusyError, Table, json_response
from spanguard.api.lone_guards import LoneGuard, guard_named, policy_builder
from spanguard.common.errors import did_you_mean
from spanguard.evaluators.registry import evaluator_slugs
from spanguard.genai.from_values import interaction_from
from spanguard.genai.shapes.json_text import as_text
from spanguard.guards.policy import Policy
from spanguard.guards.policy_set import PolicySet
from spanguard.model.interaction import Interaction
from spanguard.model.parts import PART_OF_NAME
from spanguard.model.verdict import GuardVerdict, Outcome, Verdict
from spanguard.offline.names import field_named
from spanguard.results.fields import fitted_json

_RESULT_IN_URL_BYTES = 5000  # servers take a request line of 8 KB


class _Execute(BaseModel):
    input: dict[str, Any]
    config: dict[str, Any] | None = None


class _Source(BaseModel):
    source: Any


class Execution(BaseModel):
    input_schema_mapping: dict[str, _Source]
    evaluator_config: dict[str, Any] | None = None

    @property
    def inputs(self) -> dict[str, Any]:
        return {name: each.source for name, each in self.input_schema_mapping.items()}


class Evaluated(NamedTuple):
    """What came of a guard, or of a whole policy."""

    slug: str
    outcome: Outcome
    is_policy: bool

    @property
    def result(self) -> dict[str, Any]:
        guards = self.outcome.verdicts[0].guards
        return {guard.name: guard.result for guard in guards} if self.is_policy else dict(guards[0].result or {})

    def passed(self) -> bool:
        """Raises ApiError if it neither passed nor failed."""
        [verdict] = self.outcome.verdicts
        # A guard's error is the caller's only if the policy would block for it.
        if not self.is_policy or verdict.status != "ERROR" or verdict.would_block:
            _refuse_unanswered(self.slug, verdict)
        # The SDK cannot take a masked text, so what would be masked does not pass.
        return not (verdict.would_block or verdict.would_mask) if self.is_policy else verdict.status == "PASSED"


class EvaluatorRoutes:
    """The handlers of the routes."""

    def __init__(self, backend: Backend, dispatcher: Dispatcher) -> None:
        self._backend = backend
        self._dispatcher = dispatcher
        self._kept: tuple[PolicySet, Callable[[LoneGuard], Policy]] | None = None

    def table(self) -> Table:
        return {
            "/v2/guardrails/{slug}/execute": {"POST": self._execute},
            "/v2/evaluators/{slug}/executions": {"POST": self._start_execution},
            "/v2/executions/{id}/{result}": {"GET": self._finish_execution},
        }

    async def _execute(self, request: web.Request) -> web.Response:
        given, _ = await self._dispatcher.parse(request, _Execute)
        evaluated = await self.evaluate(request.match_info["slug"], given.input, given.config)
        return json_response({"pass": evaluated.passed(), "result": evaluated.result})

    async def _start_execution(self, request: web.Request) -> web.Response:
        given, _ = await self._dispatcher.parse(request, Execution)
        return execution_response(await self.evaluate(request.match_info["slug"], given.inputs, given.evaluator_config))

    async def _finish_execution(self, request: web.Request) -> web.Response:
        try:
            result = json.loads(base64.urlsafe_b64decode(request.match_info["result"]))
            return json_response({"execution_id": request.match_info["id"], "result": {"evaluator_result": result}})
        except (ValueError, RecursionError):
            raise ApiError(404, "there is no such execution") from None

    async def evaluate(self, slug: str, inputs: dict[str, Any], config: dict[str, Any] | None) -> Evaluated:
        if all(value is None for value in inputs.values()):
            raise ApiError(400, "the input has no fields")
        options = {key: value for key, value in (config or {}).items() if value is not None}
        settings, policies = self._backend.settings, self._backend.policies
        if guard_named(slug, settings):
            return Evaluated(slug, await self._run_guard(LoneGuard(slug, json.dumps(options)), inputs), False)
        if slug not in policies.policies:
            known = [*evaluator_slugs(), *(each.label for each in settings.api.evaluators)]
            raise ApiError(404, f"there is no evaluator or guard '{slug[:100]}'{did_you_mean(slug[:100], known)}")
        if options:
            raise ApiError(400, f"'{slug}' is a policy, and takes no config")
        call = await self._dispatcher.off_loop(partial(_call_of, inputs))
        return Evaluated(slug, await self._dispatcher.evaluate(policies.policies[slug], call), True)

    async def _run_guard(self, asked: LoneGuard, inputs: dict[str, Any]) -> Outcome:
        policies = self._backend.policies
        if self._kept is None or self._kept[0] != policies:
            self._kept = policies, policy_builder(self._backend.settings, policies, load=False)
        kept = self._kept[1]
        policy, call = await self._dispatcher.off_loop(lambda: (kept(asked), interaction_from(fields=inputs)))
        return await self._dispatcher.evaluate(policy, call, guard=asked)


def execution_response(evaluated: Evaluated) -> web.Response:
    """The SDK fetches the result on a new connection, perhaps from another replica. So its address holds it."""
    passed = evaluated.passed()
    text = fitted_json(evaluated.result | {"pass": passed}, _RESULT_IN_URL_BYTES)
    packed, execution = base64.urlsafe_b64encode(text.encode()).decode(), uuid.uuid4().hex
    return json_response({"execution_id": execution, "stream_url": f"/executions/{execution}/{packed}"})


def _call_of(inputs: Mapping[str, Any]) -> Interaction:
    """The SDK's inputs as a call, by the names that `eval` knows. Any other field is scanned with the answer."""
    parts: dict[str, Any] = {}
    others = []
    for name, value in sorted(inputs.items(), key=lambda item: item[0] not in PART_OF_NAME):
        field = field_named(name)
        if field in ("input", "output", "context", "system", "text") and parts.get(field) is None:
            parts[field] = value
        elif field != "reference" and value is not None:
            others.append(as_text(value))
    asked, answered = (parts.get(side, parts.get("text")) for side in ("input", "output"))
    if answered is None and others:
        answered = others.pop(0)
    call = interaction_from(asked, answered, system=parts.get("system"), documents=parts.get("context"), fields=inputs)
    if others and call.output:
        *earlier, last = call.output
        return replace(call, output=[*earlier, replace(last, extra="\n".join([last.extra, *others]))])
    return call


def _refuse_unanswered(slug: str, verdict: Verdict) -> None:
    """The SDK knows only pass and fail, so anything else has to be an error."""
    if verdict.status == "ERROR":
        guard: GuardVerdict = next(each for each in verdict.guards if each.status == "ERROR")
        status = 504 if guard.error_type == "TimeoutError" else 502
        raise ApiError(status, f"{slug} ended in {guard.error_type}: {guard.error_message}")
    if verdict.status == "SKIPPED":
        reason, _, names = verdict.skip_reason.partition(":")
        if reason == "missing_field":
            raise ApiError(400, f"{slug} needs the input {names}")
        if reason == "overload":
            raise BusyError
        raise ApiError(429 if reason == "budget" else 422, f"{slug} was skipped: {reason}")
