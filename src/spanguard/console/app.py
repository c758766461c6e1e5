"""The console's routes. Each page shows the data of one view, which the JSON API returns as it is."""

from functools import partial
from pathlib import Path
from urllib.parse import urlencode

from aiohttp import web

from spanguard.api.backend import Backend
from spanguard.common.json_type import Json
from spanguard.console import (
    alert_views,
    experiment_views,
    exports,
    finding_views,
    inbox_views,
    security,
    summary_views,
    trial_views,
)
from spanguard.console.handlers import Handlers

_MOST_BODY_BYTES = 1 << 20


def create_app(backend: Backend) -> web.Application:
    on = Handlers(backend)
    app = web.Application(middlewares=[on.gate], client_max_size=_MOST_BODY_BYTES)
    app[security.ENDED_SESSIONS] = set()
    app.on_response_prepare.append(security.add_headers)
    app.on_cleanup.append(on.close)
    for page, template, api, view in (
        ("/", "overview", "/overview", summary_views.overview),
        ("/exposure", "exposure", "/exposure", summary_views.exposure),
        ("/coverage", "coverage", "/coverage", summary_views.coverage),
        ("/cost", "cost", "/cost", summary_views.cost),
        ("/traces/{trace_id}", "trace", "/traces/{trace_id}", finding_views.trace),
        ("/alerts", "alerts", "/alerts", alert_views.alerts),
        ("/experiments", "experiments", "/experiments", experiment_views.runs),
        ("/experiments/compare", "comparison", "/experiments/compare", experiment_views.comparison),
        ("/experiments/{id}", "experiment", "/experiments/{id}", experiment_views.run),
        ("/try", "try", "/policies", trial_views.policies),
    ):
        app.add_routes([web.get(page, on.page(template, view)), web.get(f"/api/v1{api}", on.json(view))])
    for path, action, next_page in (
        ("/findings/{id}/mark", finding_views.mark, "/findings/{id}".format_map),
        ("/marks", inbox_views.mark_many, lambda _: "/findings"),
        ("/search", inbox_views.search, _search_results),
        ("/mutes", alert_views.mute, lambda _: "/alerts"),
    ):
        app.add_routes([web.post(path, on.form(action, next_page)), web.post(f"/api/v1{path}", on.json(action))])
    app.add_routes(
        [
            web.get("/findings", on.page("findings", inbox_views.inbox)),
            web.get("/api/v1/findings", on.json(inbox_views.findings)),
            web.get(r"/findings/{id:\d+}", on.page("finding", finding_views.finding_in_list)),
            web.get(r"/api/v1/findings/{id:\d+}", on.json(finding_views.finding)),
            web.get("/api/v1/exposure.{format:csv|jsonl}", on.download(exports.exposure_chunk, "exposure")),
            web.get("/api/v1/health", on.json(summary_views.health)),
            web.get("/api/v1/findings.{format:csv|jsonl}", on.download(exports.findings_chunk, "findings")),
            web.get("/api/v1/dataset.{format:csv|jsonl}", on.download(exports.dataset_chunk, "labelled")),
            web.post("/try", on.trial(partial(on.page, "try"))),
            web.post("/api/v1/try", on.trial(on.json)),
            web.post("/api/v1/users", on.json(inbox_views.hashed_user)),
            web.post("/mutes/{id}/end", on.form(alert_views.end_mute, lambda _: "/alerts")),
            web.delete("/api/v1/mutes/{id}", on.json(alert_views.unmute)),
            web.get("/login", on.login),
            web.post("/login", on.login),
            web.post("/logout", on.logout),
            web.static("/static", Path(__file__).with_name("static")),
        ]
    )
    return app


def _search_results(found: Json) -> str:
    return "/findings?" + urlencode(found["filter"] or {"searched": "nothing"})
