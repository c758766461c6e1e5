"""The check, LiteLLM and Traceloop routes, which share the OTLP/HTTP port."""

from collections.abc import Mapping
from functools import partial

from aiohttp import web

from spanguard.api import litellm
from spanguard.api.backend import Backend
from spanguard.api.check import check
from spanguard.api.dispatch import Dispatcher
from spanguard.api.http import ApiError, Gate, Handler, Table, json_response
from spanguard.api.openapi import description
from spanguard.api.traceloop_evaluators import EvaluatorRoutes
from spanguard.api.traceloop_experiments import ExperimentRoutes
from spanguard.api.traceloop_sync import sync_routes
from spanguard.common.errors import NotFoundError, StoreError, UsageError
from spanguard.config.settings import Settings
from spanguard.experiments.database import ConflictError, TooLargeError
from spanguard.guards.policy_set import PolicySet
from spanguard.otlp.errors import RefusalError

_STATUSES: dict[type, int] = {NotFoundError: 404, ConflictError: 409, TooLargeError: 413, StoreError: 503}


def check_settings(settings: Settings, policies: PolicySet, *, load: bool = True) -> Table:
    """Raises UsageError for a fault in a prompt file or under `api.evaluators`."""
    file = f"{settings.source}: " if settings.source else ""
    for index, guard in enumerate(settings.api.evaluators):
        policies.guard_alone(guard, f"{file}api.evaluators[{index}]", load=load)
    return sync_routes(settings)


def add_routes(app: web.Application, backend: Backend) -> None:
    """Call it last, because it also answers for every path that has no route."""
    gate = Gate(backend.settings)
    sync = check_settings(backend.settings, backend.policies, load=False)
    dispatcher = Dispatcher(backend)
    evaluators = EvaluatorRoutes(backend, dispatcher)
    app.router.add_route("*", "/v1/policies/{name}/check", _route({"POST": partial(check, backend, dispatcher)}, gate))
    app.router.add_route("*", litellm.PATH, _route({"POST": litellm.LiteLlmRoute(backend, dispatcher).handle}, gate))
    app.router.add_get("/openapi.json", _describe)
    experiments = ExperimentRoutes(backend.settings, dispatcher, evaluators)
    app.on_cleanup.append(experiments.close)
    for path, handlers in (evaluators.table() | sync | experiments.table()).items():
        # The SDK's sync decorator makes a new event loop for each call, and then fails on a kept connection.
        route = _route(handlers, gate, keep_alive=False)
        app.router.add_route("*", path, route)
        app.router.add_route("*", "/{prefix:.+}" + path, route)
    app.router.add_route("*", "/{path:.*}", _not_served)


def _route(handlers: Mapping[str, Handler], gate: Gate, *, keep_alive: bool = True) -> Handler:
    async def answer(request: web.Request) -> web.Response:
        try:
            gate.admit(request)
            if request.method not in handlers:
                raise ApiError(405, f"this route takes only {' or '.join(handlers)}", {"Allow": ", ".join(handlers)})
            response = await handlers[request.method](request)
        except ApiError as error:
            response = error.response()
        except (UsageError, RefusalError) as error:  # the latter for the body's compression or a tenant's header
            response = ApiError(_STATUSES.get(type(error), 400), str(error)).response()
        except RecursionError:
            response = ApiError(400, "the body is nested too deeply").response()
        except TimeoutError:
            response = ApiError(504, "no result in time (api.timeout)").response()
        if not keep_alive:
            response.force_close()
        return response

    return answer


async def _describe(_: web.Request) -> web.Response:
    return json_response(description())


async def _not_served(request: web.Request) -> web.Response:
    message = (
        f"spanguard does not serve {request.method} {request.path[:100]}. It serves OTLP at /v1/traces, /v1/logs and "
        "/v1/metrics, checks at /v1/policies/NAME/check, LiteLLM's guardrail API, and the Traceloop SDK's guards, "
        "evaluators, prompts, datasets and experiments, but not its annotations or images."
    )
    response = ApiError(404, message).response()
    response.force_close()
    return response
