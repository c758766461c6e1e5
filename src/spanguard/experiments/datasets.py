"""Datasets: a draft of columns and rows that can be changed, and versions of it that cannot."""

import json
import re
import shutil
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from sqlite3 import Connection, Row
from typing import Literal

from pydantic import BaseModel, Field

from spanguard.common.errors import NotFoundError, UsageError, did_you_mean
from spanguard.common.json_type import Json
from spanguard.experiments import versions
from spanguard.experiments.database import ROW_OVERHEAD, ConflictError, Database, TooLargeError, now

LARGEST = 64 << 20  # a dataset is read whole, in the process that forwards
_MOST_COLUMNS = 1000

ColumnType = Literal["string", "number", "boolean", "json", "file"]
_TYPES: dict[type, ColumnType] = {bool: "boolean", int: "number", float: "number", list: "json", dict: "json"}


class Column(BaseModel):
    slug: str | None = Field(None, max_length=200)
    name: str = Field(min_length=1, max_length=200)
    type: ColumnType = "string"


class ColumnChange(BaseModel):
    name: str | None = Field(None, min_length=1, max_length=200)
    type: ColumnType | None = None


class NewRows(BaseModel):
    rows: list[Json]


class RowChange(BaseModel):
    values: Json


class Contents(BaseModel):
    name: str | None = Field(None, max_length=200)
    description: str | None = Field(None, max_length=10_000)
    columns: list[Column] | None = Field(None, max_length=_MOST_COLUMNS)
    rows: list[Json] | None = None


class NewDataset(Contents):
    slug: str = Field(pattern=f"^{versions.SLUG}$")


class Datasets:
    """The stored datasets. Each method is one transaction, and returns what the SDK expects."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def all(self) -> Json:
        with self._database.transaction() as db:
            return {"datasets": list(map(_described, db.execute("SELECT * FROM datasets ORDER BY slug")))}

    def get(self, slug: str) -> Json:
        with self._database.transaction() as db:
            draft = _Draft(db, slug)
            return _described(draft.stored) | {"rows": list(map(_row, draft.rows()))}

    def create(self, new: NewDataset) -> Json:
        with self._database.transaction() as db:
            if db.execute("SELECT 1 FROM datasets WHERE slug = ?", [new.slug]).fetchone():
                raise ConflictError(f"there is a dataset '{new.slug}' already; override it, or choose another slug")
            added = "INSERT INTO datasets (id, slug, name, columns, created_at) VALUES (?1, ?2, ?2, '{}', ?3)"
            db.execute(added, [uuid.uuid4().hex, new.slug, now()])
            draft = _Draft(db, new.slug)
            draft.fill(new)
            draft.save()
        return self.get(new.slug)

    def override(self, slug: str, contents: Contents) -> Json:
        with self._changing(slug) as draft:
            draft.db.execute("DELETE FROM rows WHERE dataset = ?", [draft.id])
            draft.fill(contents)
        return self.get(slug)

    def delete(self, slug: str) -> None:
        """Deletes the draft and its versions."""
        with self._database.transaction() as db:
            draft = _Draft(db, slug)
            db.execute("DELETE FROM datasets WHERE id = ?", [draft.id])
            if (folder := self._database.folder / draft.slug).exists():
                shutil.rmtree(folder)

    def add_rows(self, slug: str, new: NewRows) -> Json:
        with self._changing(slug) as draft:
            return {"rows": draft.add_rows(new.rows), "total": len(new.rows)}

    def update_row(self, slug: str, row_id: str, change: RowChange) -> Json:
        with self._changing(slug) as draft:
            cells = json.dumps(json.loads(draft.row(row_id)["cells"]) | draft.by_slug(change.values))
            draft.db.execute("UPDATE rows SET cells = ?, updated_at = ? WHERE id = ?", [cells, now(), row_id])
            return _row(draft.row(row_id))

    def delete_row(self, slug: str, row_id: str) -> None:
        with self._changing(slug) as draft:
            draft.db.execute("DELETE FROM rows WHERE id = ?", [draft.row(row_id)["id"]])

    def add_column(self, slug: str, column: Column) -> Json:
        with self._changing(slug) as draft:
            return draft.add_column(column)

    def update_column(self, slug: str, column_slug: str, change: ColumnChange) -> Json:
        with self._changing(slug) as draft:
            column = draft.column(column_slug)
            column.update(change.model_dump(exclude_none=True))
            return column

    def delete_column(self, slug: str, column_slug: str) -> None:
        with self._changing(slug) as draft:
            del draft.columns[draft.column(column_slug)["slug"]]
            for row in list(draft.rows()):
                kept = {name: value for name, value in json.loads(row["cells"]).items() if name != column_slug}
                draft.db.execute("UPDATE rows SET cells = ? WHERE id = ?", [json.dumps(kept), row["id"]])

    def publish(self, slug: str) -> Json:
        with self._changing(slug) as draft:
            version = f"v{draft.stored['versions'] + 1}"
            header = {"dataset": draft.slug, "version": version, "published_at": now(), "columns": draft.columns}
            path = versions.path_of(self._database.folder, draft.slug, version)
            versions.write(path, header, (json.loads(row["cells"]) for row in draft.rows()))
            draft.db.execute("UPDATE datasets SET versions = versions + 1 WHERE id = ?", [draft.id])
            return {"dataset_id": draft.id, "version": version}

    def version(self, slug: str, version: str) -> bytes:
        """The bytes of a published version's file."""
        with self._database.transaction() as db:
            draft = _Draft(db, slug)
            published = draft.stored["versions"]
            if not (re.fullmatch(r"v[1-9][0-9]{0,8}", version) and int(version[1:]) <= published):
                newest = f"the newest is v{published}" if published else "publish it first"
                raise NotFoundError(f"the dataset '{slug}' has no version '{version[:20]}'; {newest}")
            return versions.path_of(self._database.folder, draft.slug, version).read_bytes()

    @contextmanager
    def _changing(self, slug: str) -> Iterator["_Draft"]:
        with self._database.transaction() as db:
            draft = _Draft(db, slug)
            yield draft
            draft.save()


class _Draft:
    """One dataset within a transaction. Changes to `columns` are stored by `save`."""

    def __init__(self, db: Connection, slug: str) -> None:
        self.db = db
        self.stored: Row = db.execute("SELECT * FROM datasets WHERE slug = ?", [slug]).fetchone()
        if not self.stored:
            known = [each for (each,) in db.execute("SELECT slug FROM datasets")]
            raise NotFoundError(f"there is no dataset '{slug[:100]}'{did_you_mean(slug[:100], known)}")
        self.id, self.slug = self.stored["id"], self.stored["slug"]
        self.columns: dict[str, Json] = json.loads(self.stored["columns"])

    def save(self) -> None:
        [(size,)] = self.db.execute("SELECT size FROM datasets WHERE id = ?", [self.id])
        if size > LARGEST:
            raise TooLargeError(
                f"a dataset holds at most {LARGEST >> 20} MiB; `spanguard eval` reads files of any size"
            )
        row = [json.dumps(self.columns), now(), self.id]
        self.db.execute("UPDATE datasets SET columns = ?, updated_at = ? WHERE id = ?", row)

    def rows(self) -> Iterator[Row]:
        return self.db.execute("SELECT * FROM rows WHERE dataset = ? ORDER BY place", [self.id])

    def row(self, row_id: str) -> Row:
        row: Row = self.db.execute("SELECT * FROM rows WHERE id = ? AND dataset = ?", [row_id, self.id]).fetchone()
        if not row:
            raise NotFoundError(f"the dataset '{self.slug}' has no such row")
        return row

    def column(self, slug: str) -> Json:
        if slug not in self.columns:
            raise NotFoundError(f"there is no column '{slug[:100]}'{did_you_mean(slug[:100], self.columns)}")
        return self.columns[slug]

    def fill(self, contents: Contents) -> None:
        """Without any columns, the rows' keys become the columns."""
        if contents.columns:
            self.columns = {}
            for column in contents.columns:
                self.add_column(column)
        elif not self.columns:
            for key, value in {key: value for row in contents.rows or () for key, value in row.items()}.items():
                self.add_column(Column.model_construct(slug=key, name=key, type=_TYPES.get(type(value), "string")))
        self.db.execute(
            "UPDATE datasets SET name = coalesce(?, name), description = coalesce(?, description) WHERE id = ?",
            [contents.name, contents.description, self.id],
        )
        self.add_rows(contents.rows or ())

    def add_column(self, column: Column) -> Json:
        slug = column.slug or re.sub(r"[\W_]+", "-", column.name.lower()).strip("-") or column.name
        if slug in self.columns:
            raise ConflictError(f"there is a column '{slug}' already")
        if len(self.columns) == _MOST_COLUMNS:
            raise TooLargeError(f"a dataset has at most {_MOST_COLUMNS:,} columns")
        self.columns[slug] = {"slug": slug, "name": column.name, "type": column.type}
        return self.columns[slug]

    def add_rows(self, rows: Sequence[Json]) -> list[Json]:
        if len(rows) * ROW_OVERHEAD > LARGEST:
            raise TooLargeError(f"these rows would make the dataset larger than {LARGEST >> 20} MiB")
        times = dict.fromkeys(("created_at", "updated_at"), now())
        added: list[Json] = [{"id": uuid.uuid4().hex, "values": self.by_slug(row), **times} for row in rows]
        self.db.executemany(
            "INSERT INTO rows (id, dataset, cells, created_at, updated_at) VALUES (?, ?, ?, ?, ?)",
            ([row["id"], self.id, json.dumps(row["values"]), *times.values()] for row in added),
        )
        return added

    def by_slug(self, values: Json) -> Json:
        """A row may name a column by its slug or by its name."""
        if values.keys() <= self.columns.keys():
            return values
        slugs = {column["name"]: slug for slug, column in self.columns.items()} | {slug: slug for slug in self.columns}
        for key in values:
            if key not in slugs:
                advice = did_you_mean(key[:100], self.columns) or "; add it first"
                raise UsageError(f"there is no column '{key[:100]}'{advice}")
        cells = {slugs[key]: value for key, value in values.items()}
        if len(cells) < len(values):
            raise UsageError("a row gives one column twice, by its slug and by its name")
        return cells


def _described(dataset: Row) -> Json:
    facts = {name: dataset[name] for name in ("id", "slug", "name", "description", "created_at", "updated_at")}
    newest = f"v{dataset['versions']}" if dataset["versions"] else None
    return facts | {"columns": json.loads(dataset["columns"]), "last_version": newest}


def _row(row: Row) -> Json:
    return {name: row[name] for name in ("id", "created_at", "updated_at")} | {"values": json.loads(row["cells"])}
