"""Published versions of datasets. Each is a read-only JSON Lines file, whose first line describes the columns."""

import json
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from spanguard.common.display import csv_line
from spanguard.common.errors import StoreError, UsageError
from spanguard.common.json_type import Json
from spanguard.common.text import well_formed
from spanguard.experiments.database import VERSIONS_FOLDER
from spanguard.genai.shapes.json_text import as_text
from spanguard.model.markers import DATASET_FORMAT

SLUG = r"[A-Za-z0-9][A-Za-z0-9_.-]{0,99}"
_REFERENCE = re.compile(rf"({SLUG})@(v\d+)")


def path_of(folder: Path, slug: str, version: str) -> Path:
    return folder / slug / f"{version}.jsonl"


def file_named(dataset: Path, data_dir: Path) -> Path:
    """The file itself, or the one that a name such as `support@v2` stands for."""
    found = _REFERENCE.fullmatch(str(dataset))
    if dataset.exists() or not found:
        return dataset
    path = path_of(data_dir / VERSIONS_FOLDER, found[1], found[2])
    if not path.exists():
        raise UsageError(
            f"there is no published version {dataset} in {data_dir}; name the proxy's folder with --data-dir"
        )
    return path


def write(path: Path, header: Json, rows: Iterable[Json]) -> None:
    """The file appears whole, or not at all."""
    for folder in (path.parent.parent, path.parent):
        folder.mkdir(exist_ok=True, mode=0o700)
    draft = path.with_suffix(".part")
    draft.unlink(missing_ok=True)
    with draft.open("x", encoding="ascii") as file:
        file.write(json.dumps({"format": DATASET_FORMAT, **header}) + "\n")
        file.writelines(json.dumps(row) + "\n" for row in rows)
        file.flush()
        os.fchmod(file.fileno(), 0o400)
        os.fsync(file.fileno())
    draft.replace(path)
    for folder in path.parents[:3]:
        handle = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(handle)
        finally:
            os.close(handle)


def parse(content: bytes) -> tuple[Json, list[Json]]:
    """The header and the rows."""
    try:
        header, *rows = map(json.loads, content.splitlines())
    except ValueError:
        raise StoreError("the file of this version is damaged") from None
    if header.get("format") != DATASET_FORMAT:
        raise StoreError(f"this version has format {header.get('format')}, and this spanguard reads {DATASET_FORMAT}")
    return header, rows


def as_csv(content: bytes) -> bytes:
    header, rows = parse(content)
    lines = [csv_line(column["name"] for column in header["columns"].values())]
    lines += (csv_line(_cell(row.get(slug)) for slug in header["columns"]) for row in rows)
    return well_formed("".join(lines)).encode()


def _cell(value: Any) -> object:
    """A number stays one, or its minus sign would be taken for the start of a formula."""
    return value if type(value) in (int, float) else as_text(value)
