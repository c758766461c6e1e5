"""Reads the proxy's config file inside an app."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from spanguard.common.errors import UsageError
from spanguard.config.loader import read_config, settings_of
from spanguard.config.settings import Settings

ConfigPath = str | os.PathLike[str] | None

_DEFAULT_FILE = "spanguard.yaml"


def config_path(given: ConfigPath) -> str:
    """Empty if there is no config."""
    named = os.fspath(given) if given else os.environ.get("SPANGUARD_CONFIG")
    if named or os.access(_DEFAULT_FILE, os.F_OK):
        return os.path.abspath(named or _DEFAULT_FILE)  # noqa: PTH100 (a Path would cost more than a check)
    return ""


class AppConfig:
    """A config file of which only the parts in use are read. An app lacks the variables that exporters need."""

    def __init__(self, path: str) -> None:
        self.path = Path(path) if path else None
        self._written = read_config(self.path)

    def section(self, key: str) -> Mapping[str, Any]:
        """As written, with its references to the environment still in it."""
        section = self._written.get(key)
        if not isinstance(section, dict | None):
            raise UsageError(f"{self.path}: {key}: should be a mapping of keys to values")
        return section or {}

    def settings(self, *keys: str, **parts: Any) -> Settings:
        """The settings that these keys of the file make, with `parts` of other keys."""
        return settings_of({key: self._written.get(key) for key in keys} | parts, self.path)
