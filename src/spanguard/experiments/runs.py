"""Runs of experiments: each row's output and what the evaluators said of it. Only masked text is kept."""

import hashlib
import json
import uuid
from collections.abc import Mapping
from sqlite3 import Connection, Row
from typing import Annotated, Any

import msgspec
from msgspec import Struct
from pydantic import BaseModel, Field

from spanguard.common.errors import NotFoundError
from spanguard.common.json_type import Json
from spanguard.experiments import versions
from spanguard.experiments.database import Database, TooLargeError, now
from spanguard.experiments.datasets import Datasets
from spanguard.genai.from_values import interaction_from
from spanguard.genai.shapes.json_text import as_text
from spanguard.masking.redactor import Redactor
from spanguard.model.verdict import Status
from spanguard.offline.results import worst

MOST_ROWS = 100_000

Name = Annotated[str, Field(min_length=1, max_length=200, pattern="^[^/]+$")]


class NewRun(BaseModel):
    slug: Name
    dataset_slug: str | None = None
    dataset_version: str | None = None
    evaluator_slugs: list[Name] | None = Field(None, max_length=100)
    experiment_metadata: Json | None = None
    experiment_run_metadata: Json | None = None


class NewTask(BaseModel):
    input: Json
    output: Json


class Result(Struct):
    """What one evaluator said of one row."""

    status: Status
    detail: str = ""
    score: float | None = None
    result: Json | None = None
    version: str = ""  # of the policy that ran


class RunRow(Struct):
    """One row of a run."""

    number: int  # among the dataset's rows, from 1
    input_hash: str
    is_answered: bool
    status: Status
    input: Json
    output: Json
    results: dict[str, Result]


class Run(Struct):
    """One run of an experiment, with the number of its rows in each status."""

    id: str
    number: int
    experiment: str
    dataset: str
    version: str
    dataset_hash: str
    evaluators: list[str]
    metadata: Json
    created_at: str
    statuses: dict[Status, int]


_NOT_RUN = Result("SKIPPED", "it has not run")
_decode_results = msgspec.json.Decoder(dict[str, Result]).decode


class Runs:
    """The stored runs. Each method is one transaction."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def start(self, new: NewRun) -> Json:
        """Every row of the dataset is expected, so one whose task raised in the SDK does not pass."""
        rows: list[Json] = []
        dataset_hash = ""
        if new.dataset_slug and new.dataset_version:
            content = Datasets(self._database).version(new.dataset_slug, new.dataset_version)
            rows, dataset_hash = versions.parse(content)[1], hashlib.sha256(content).hexdigest()
        _refuse_too_many(len(rows))
        metadata = _masked({**(new.experiment_metadata or {}), **(new.experiment_run_metadata or {})}, Redactor())
        run_id, started, hashes = uuid.uuid4().hex, now(), list(map(_hash_of, rows))
        dataset = [new.dataset_slug, new.dataset_version, dataset_hash] if dataset_hash else ["", "", ""]
        evaluators = json.dumps(list(dict.fromkeys(new.evaluator_slugs or ())))
        with self._database.transaction() as db:
            db.execute("INSERT OR IGNORE INTO experiments VALUES (?, ?, ?)", [uuid.uuid4().hex, new.slug, started])
            experiment = db.execute("SELECT * FROM experiments WHERE slug = ?", [new.slug]).fetchone()
            db.execute(
                "INSERT INTO runs VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)",
                [run_id, new.slug, *dataset, evaluators, json.dumps(metadata), started],
            )
            db.executemany(
                "INSERT INTO tasks (run, number, input_hash) VALUES (?, ?, ?)",
                ((run_id, number, each) for number, each in enumerate(hashes, 1)),
            )
        run = {"id": run_id, "dataset_version": new.dataset_version, "created_at": started, "updated_at": started}
        return {"experiment": {**experiment, "updated_at": started}, "run": run}

    def add_task(self, experiment: str, run_id: str, new: NewTask) -> Json:
        texts = [as_text(value) for cells in (new.input, new.output) for value in cells.values()]
        redactor = Redactor(interaction_from(documents=texts))
        task_id, input_hash = uuid.uuid4().hex, _hash_of(new.input)
        shown = [json.dumps(_masked(cells, redactor)) for cells in (new.input, new.output)]
        with self._database.transaction() as db:
            results = dict.fromkeys(json.loads(_find(db, run_id, experiment)["evaluators"]), _NOT_RUN)
            waiting = "SELECT min(number) FROM tasks WHERE run = ? AND input_hash = ? AND id IS NULL"
            [(number,)] = db.execute(waiting, [run_id, input_hash])
            if number is None:
                [(number,)] = db.execute("SELECT coalesce(max(number), 0) + 1 FROM tasks WHERE run = ?", [run_id])
                _refuse_too_many(number)
            db.execute(
                "INSERT OR REPLACE INTO tasks VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                [run_id, number, input_hash, task_id, _worst(results), *shown, msgspec.json.encode(results)],
            )
        return {"id": task_id}

    def expect_task(self, experiment: str, run_id: str, task_id: str) -> None:
        """Raises NotFoundError, before an evaluator spends anything on it."""
        with self._database.transaction() as db:
            _find_task(db, _find(db, run_id, experiment), task_id)

    def add_result(self, run_id: str, task_id: str, evaluator: str, result: Result, redactor: Redactor) -> None:
        """Also hides what this evaluator matched in all that is kept of the row."""
        with self._database.transaction() as db:
            task = _task(_find_task(db, _find(db, run_id), task_id))
            results = task.results | {evaluator: result}
            if redactor.matches:
                task.input, task.output = _masked(task.input, redactor), _masked(task.output, redactor)
                for each in task.results.values():
                    each.detail, each.result = redactor.text(each.detail), redactor.json(each.result)
            db.execute(
                "UPDATE tasks SET status = ?, input = ?, output = ?, results = ? WHERE id = ?",
                [_worst(results), *map(json.dumps, (task.input, task.output)), msgspec.json.encode(results), task_id],
            )

    def newest(self, count: int, experiment: str | None, before: int | None) -> list[Run]:
        if not self._database.path.exists():
            return []
        query = """SELECT * FROM runs WHERE (?1 IS NULL OR experiment = ?1) AND (?2 IS NULL OR number < ?2)
            ORDER BY number DESC LIMIT ?3"""
        with self._database.transaction() as db:
            return [_run(db, run) for run in db.execute(query, [experiment, before, count]).fetchall()]

    def get(self, run_id: str, experiment: str | None = None) -> tuple[Run, list[RunRow]]:
        with self._database.transaction() as db:
            run = _run(db, _find(db, run_id, experiment))
            stored = db.execute("SELECT * FROM tasks WHERE run = ? ORDER BY number", [run_id]).fetchall()
        tasks = list(map(_task, stored))
        run.evaluators = list(dict.fromkeys([*run.evaluators, *(name for task in tasks for name in task.results)]))
        return run, tasks

    def delete(self, experiment: str, run_id: str) -> None:
        with self._database.transaction() as db:
            db.execute("DELETE FROM runs WHERE id = ?", [_find(db, run_id, experiment)["id"]])


def why(task: RunRow) -> str:
    """Why a row did not pass."""
    if not task.results:
        return "no evaluator ran" if task.is_answered else "the task has sent no output for this row"
    blamed = {name: it for name, it in task.results.items() if it.status != "PASSED"}
    return "; ".join(f"{name}: {it.detail or it.status.lower()}" for name, it in blamed.items())


def cells_text(cells: Json) -> str:
    """A row's input or output as one text."""
    if len(cells) == 1:
        return as_text(*cells.values())
    return "\n".join(f"{name}: {as_text(value)}" for name, value in cells.items())


def _find(db: Connection, run_id: str, experiment: str | None = None) -> Row:
    run: Row | None = db.execute("SELECT * FROM runs WHERE id = ?", [run_id]).fetchone()
    if run is None or experiment not in (None, run["experiment"]):
        raise NotFoundError("there is no such run")
    return run


def _find_task(db: Connection, run: Row, task_id: str) -> Row:
    task: Row | None = db.execute("SELECT * FROM tasks WHERE id = ? AND run = ?", [task_id, run["id"]]).fetchone()
    if task is None:
        raise NotFoundError("the run has no such task")
    return task


def _run(db: Connection, run: Row) -> Run:
    statuses = dict(db.execute("SELECT status, count(*) FROM tasks WHERE run = ? GROUP BY 1", [run["id"]]).fetchall())
    fields: Json = {**run, **{name: json.loads(run[name]) for name in ("evaluators", "metadata")}}
    return Run(**fields, statuses=statuses)


def _task(task: Row) -> RunRow:
    contents = json.loads(task["input"]), json.loads(task["output"]), _decode_results(task["results"])
    return RunRow(task["number"], task["input_hash"], task["id"] is not None, task["status"], *contents)


def _worst(results: Mapping[str, Result]) -> Status:
    return worst(result.status for result in results.values())


def _refuse_too_many(rows: int) -> None:
    if rows > MOST_ROWS:
        raise TooLargeError(f"a run has at most {MOST_ROWS:,} rows; `spanguard eval` takes any number")


def _hash_of(row: Json) -> str:
    return hashlib.sha256(json.dumps(row, sort_keys=True).encode()).hexdigest()[:32]


def _masked(cells: Json, redactor: Redactor) -> Json:
    """A cell that has something to hide becomes text, as a card may be a number."""

    def shown(value: Any) -> Any:
        text = redactor.text(whole := as_text(value))
        return value if text == whole and not isinstance(value, str) else text

    return {redactor.name(name): shown(value) for name, value in cells.items()}
