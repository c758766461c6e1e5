"""What all parts of the config file share."""

import re
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationInfo

_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}


class Section(BaseModel):
    """A block of settings. Unknown keys are errors, and values never show in error text."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, hide_input_in_errors=True, coerce_numbers_to_str=True, defer_build=True
    )


def as_list(value: object) -> object:
    """A validator that lets one value stand for a list of it."""
    return value if isinstance(value, list | tuple) else [value]


def _seconds(value: object) -> object:
    if not isinstance(value, str):
        return value
    written = re.fullmatch(r"(\d+(?:\.\d+)?) ?(ms|s|m|h|d)?", value.strip())
    if not written:
        raise ValueError("write a duration such as 500ms, 10s, 5m, 12h or 7d")
    return float(written[1]) * _SECONDS[written[2] or "s"]


# Seconds, written as a number or with a unit.
Duration = Annotated[float, BeforeValidator(_seconds), Field(ge=0)]


def _beside_config(path: Path, info: ValidationInfo) -> Path:
    try:
        return Path(info.context or "") / path.expanduser()
    except RuntimeError:
        raise ValueError(f"there is no home folder {path.parts[0]}") from None


def _existing(path: Path) -> Path:
    if not path.is_file():
        raise ValueError(f"there is no file {path}")
    return path


# A relative path starts at the config file's folder.
PathSetting = Annotated[Path, AfterValidator(_beside_config)]
ExistingFile = Annotated[PathSetting, AfterValidator(_existing)]
