"""Pydantic's errors as one line that names the key."""

import typing
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from spanguard.common.errors import UsageError, did_you_mean

Model = TypeVar("Model", bound=BaseModel)


def validated(model: type[Model], values: object, where: str = "", *, folder: Path | None = None) -> Model:
    """`values` as a `model`. `where` is the dotted path at which they stand in their file."""
    try:
        return model.model_validate(values, context=folder)
    except ValidationError as failure:
        # A misspelt key also makes the right one missing; the misspelling is the cause.
        error = min(failure.errors(), key=lambda each: each["type"] != "extra_forbidden")
        raise UsageError(_describe(model, error, where)) from None


def _describe(model: type[BaseModel], error: ErrorDetails, where: str) -> str:
    location = list(error["loc"])
    if error["type"] in ("extra_forbidden", "invalid_key"):
        key = str(location.pop())
        problem = f"unknown key '{key}'{did_you_mean(key, _keys_at(model, location))}"
    elif error["type"] == "missing":
        problem = f"'{location.pop()}' is required"
    elif error["type"] in ("model_type", "dict_type"):
        problem = "should be a mapping of keys to values"
    else:
        if location[-1:] == ["[key]"]:  # a mistyped key can hold its value, as in `{x-key=secret}`
            del location[-2:]
        problem = error["msg"].removeprefix("Value error, ").removeprefix("Input ")
    path = where + "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in location)
    return f"{path.lstrip('.')}: {problem}" if path else problem


def _keys_at(model: type[BaseModel], location: Sequence[str | int]) -> list[str]:
    parts = iter(location)
    for part in parts:
        if field := model.model_fields.get(str(part)):
            model = next(_models_in(field.annotation), model)
            if typing.get_origin(field.annotation) is dict:
                next(parts, None)  # a name of the user's, which may be that of a field too
    return [field.alias or name for name, field in model.model_fields.items()]


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if typing.get_origin(annotation) is None and isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in typing.get_args(annotation):
        yield from _models_in(argument)
