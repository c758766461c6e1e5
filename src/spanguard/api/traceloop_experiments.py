"""The routes on which the Traceloop SDK keeps datasets and runs experiments."""

from collections.abc import Callable
from functools import partial
from typing import Any

from aiohttp import web
from pydantic import BaseModel

from spanguard.api.dispatch import Dispatcher
from spanguard.api.http import ApiError, Handler, Table, json_response, parse_body, read_body
from spanguard.api.traceloop_evaluators import EvaluatorRoutes, Execution, execution_response
from spanguard.common.errors import NotFoundError, UsageError
from spanguard.common.json_type import Json
from spanguard.config.settings import Settings
from spanguard.experiments import versions
from spanguard.experiments.database import Database
from spanguard.experiments.datasets import Column, ColumnChange, Contents, Datasets, NewDataset, NewRows, RowChange
from spanguard.experiments.runs import Name, NewRun, NewTask, Result, Runs
from spanguard.masking.redactor import Redactor, masked_text
from spanguard.model.verdict import Verdict
from spanguard.offline.results import detail_of

_CONTENT_TYPES = {
    "csv": "text/csv",
    "json": "application/json",
    "jsonl": "application/x-ndjson",
    "html": "text/html",
    "md": "text/markdown",
    "xml": "application/xml",
}
_NO_ATTACHMENTS = "file attachments need Traceloop's cloud; put the file's text or its URL in a string column"
_NO_COMMENTS = (
    "pull-request comments need Traceloop's cloud. The SDK asks for them whenever GITHUB_ACTIONS is set; "
    "run the experiment with `env -u GITHUB_ACTIONS`"
)


class _TaskExecution(Execution):
    evaluator_slug: Name


class ExperimentRoutes:
    """The handlers of the routes. Files are read and written in threads."""

    def __init__(self, settings: Settings, dispatcher: Dispatcher, evaluators: EvaluatorRoutes) -> None:
        self._settings, self._dispatcher, self._evaluators = settings.api, dispatcher, evaluators
        self._database = Database(settings.data_dir)
        self._datasets, self._runs = Datasets(self._database), Runs(self._database)

    def table(self) -> Table:
        sets, runs, on = self._datasets, self._runs, self._handler
        dataset, run = "/v2/datasets/{slug}", "/v2/experiments/{slug}/runs/{run}"
        no_attachments = partial(_refuse, _NO_ATTACHMENTS)
        return {
            "/v2/datasets": {"GET": on(sets.all), "POST": on(sets.create, NewDataset)},
            dataset: {"GET": on(sets.get), "DELETE": on(sets.delete)},
            dataset + "/override": {"POST": on(sets.override, Contents)},
            dataset + "/publish": {"POST": on(sets.publish)},
            dataset + "/versions/{version}": {"GET": on(self._version_as_csv)},
            dataset + "/versions/{version}/jsonl": {"GET": on(self._version)},
            dataset + "/rows": {"POST": on(sets.add_rows, NewRows)},
            dataset + "/rows/{row}": {"PUT": on(sets.update_row, RowChange), "DELETE": on(sets.delete_row)},
            dataset + "/rows/{row}/cells/{column}/{step}": {"POST": no_attachments, "PUT": no_attachments},
            dataset + "/columns": {"POST": on(sets.add_column, Column)},
            dataset + "/columns/{column}": {
                "PUT": on(sets.update_column, ColumnChange),
                "DELETE": on(sets.delete_column),
            },
            "/v2/experiments/initialize": {"PUT": on(runs.start, NewRun)},
            "/v2/experiments/run-in-github": {"POST": partial(_refuse, _NO_COMMENTS)},
            run: {"DELETE": on(runs.delete)},
            run + "/tasks": {"POST": on(runs.add_task, NewTask)},
            run + "/tasks/{task}": {"POST": self._evaluate},
            run + "/export/{format}": {"GET": on(self._export)},
        }

    async def close(self, _: web.Application) -> None:
        self._database.close()

    def _handler(self, work: Callable[..., Any], model: type[BaseModel] | None = None) -> Handler:
        """`work` takes the path's parameters in order, and then the body."""

        async def handle(request: web.Request) -> web.Response:
            body = await read_body(request, self._settings)
            named = [value for name, value in request.match_info.items() if name != "prefix"]

            def respond() -> web.Response:
                answer = work(*named, *([parse_body(body, model)] if model else []))
                if answer is None:
                    return web.Response(status=204)
                return answer if isinstance(answer, web.Response) else json_response(answer)

            return await self._dispatcher.off_loop(respond)

        return handle

    def _version(self, slug: str, version: str) -> web.Response:
        return _file(self._datasets.version(slug, version), "jsonl")

    def _version_as_csv(self, slug: str, version: str) -> web.Response:
        return _file(versions.as_csv(self._datasets.version(slug, version)), "csv")

    def _export(self, slug: str, run_id: str, suffix: str) -> web.Response:
        from spanguard.experiments.exports import export  # the report writers load with the first report

        if suffix not in _CONTENT_TYPES:
            raise NotFoundError(f"a run is exported as one of {', '.join(_CONTENT_TYPES)}")
        return _file(export(*self._runs.get(run_id, slug), suffix), suffix)

    async def _evaluate(self, request: web.Request) -> web.Response:
        """Runs one evaluator on one row. What went wrong is kept too, so that the row does not pass."""
        given, _ = await self._dispatcher.parse(request, _TaskExecution)
        slug, run_id, task_id = (request.match_info[name] for name in ("slug", "run", "task"))
        await self._dispatcher.off_loop(partial(self._runs.expect_task, slug, run_id, task_id))
        keep = partial(self._runs.add_result, run_id, task_id, given.evaluator_slug)
        try:
            evaluated = await self._evaluators.evaluate(given.evaluator_slug, given.inputs, given.evaluator_config)
        except (ApiError, UsageError, TimeoutError) as error:
            failure = Result("ERROR", masked_text(str(error)) or type(error).__name__)
            await self._dispatcher.off_loop(partial(keep, failure, Redactor()))
            raise
        [verdict] = evaluated.outcome.verdicts
        result = _result(verdict, evaluated.result)
        await self._dispatcher.off_loop(partial(keep, result, evaluated.outcome.redactor))
        if result.status != verdict.status:
            raise ApiError(422, f"{given.evaluator_slug}: {result.detail}")
        return execution_response(evaluated)


def _result(verdict: Verdict, result: Json) -> Result:
    blamed = (guard for guard in verdict.guards if guard.status == verdict.status != "PASSED")
    detail = "; ".join(dict.fromkeys(map(detail_of, blamed))) or verdict.skip_reason
    score = verdict.guards[0].score if len(verdict.guards) == 1 else None
    if verdict.status == "PASSED" and any(guard.partial for guard in verdict.guards):
        return Result("SKIPPED", "only a part of the text was read", score, result, verdict.version)
    return Result(verdict.status, detail, score, result, verdict.version)


def _file(content: bytes, suffix: str) -> web.Response:
    headers = {"Content-Disposition": "attachment"}
    return web.Response(body=content, content_type=_CONTENT_TYPES[suffix], charset="utf-8", headers=headers)


async def _refuse(message: str, _: web.Request) -> web.Response:
    raise ApiError(501, message)
