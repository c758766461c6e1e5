"""Reads config files."""

import os
import re
from pathlib import Path
from typing import Any

import yaml

from spanguard.common.errors import UsageError, did_you_mean
from spanguard.config.settings import Settings
from spanguard.config.validation import validated

_NAMED_ENTRIES = ("exporters", "policies", "judges", "alerts", "headers")
_NEVER_BLANK = ("mask", "content", "tls", "token", "tokens")
_REFERENCE = re.compile(r"\$\$|\$\{(?:env:)?([A-Za-z_]\w*)(?::-([^}]*))?\}")


class _Loader(yaml.SafeLoader):
    """Refuses a key that stands twice, where YAML libraries silently keep the last."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(problem=f"'{key.value}' stands twice", problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


# YAML 1.1 would read the word `no` as false, the key 0123 as 83 and the time 12:30 as 750.
_AS_TEXT = (":bool", ":int", ":timestamp")
_Loader.yaml_implicit_resolvers = {
    first: [(tag, pattern) for tag, pattern in resolvers if not tag.endswith(_AS_TEXT)]
    for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
}
_Loader.add_implicit_resolver("tag:yaml.org,2002:bool", re.compile("(?i)^(true|false)$"), list("tTfF"))
_Loader.add_implicit_resolver("tag:yaml.org,2002:int", re.compile("^-?(0|[1-9][0-9]*)$"), list("-0123456789"))


def read_yaml(path: Path) -> Any:
    """The file's content. An error names the line but never quotes it, as it may hold a secret."""
    try:
        return yaml.load(path.read_bytes(), _Loader)
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from None
    except yaml.MarkedYAMLError as error:
        raise UsageError(f"{path}: {_describe(error)}") from None
    except yaml.YAMLError:
        raise UsageError(f"{path}: not UTF-8 text; save it as UTF-8") from None


def _describe(error: yaml.MarkedYAMLError) -> str:
    mark = error.problem_mark
    if mark is None:
        return str(error.problem)
    before = (mark.buffer or "")[: (mark.pointer or 0) + 1]
    if before.endswith("${"):
        problem = "put quotes around ${env:NAME} inside { } or [ ]"
    elif before.endswith("\t"):
        problem = "YAML is indented with spaces, not tabs"
    elif "\xa0" in before:
        problem = f"{error.problem}; the file has no-break spaces, which YAML does not take for spaces"
    else:
        problem = str(error.problem)
    return f"line {mark.line + 1}: {problem}"


def load_settings(path: Path | None) -> Settings:
    """The settings in a file, or the defaults."""
    written = read_yaml(path) if path else None
    check_keys(written, path)
    return settings_of({} if written is None else written, path)


def check_keys(written: Any, path: Path | None) -> None:
    """Also refuses the settings that only the program may set."""
    known = [name for name, field in Settings.model_fields.items() if not field.exclude]
    if isinstance(written, dict) and (unknown := [str(key) for key in written if key not in known]):
        raise UsageError(f"{path}: unknown key '{unknown[0]}'{did_you_mean(unknown[0], known)}")


def settings_of(written: Any, path: Path | None) -> Settings:
    """The settings that these values of a file make."""
    place = f"{path}: " if path else ""
    try:
        settings = validated(Settings, resolved(written), folder=path.parent if path else None)
    except UsageError as error:
        raise UsageError(f"{place}{error}") from None
    except RecursionError:
        raise UsageError(f"{place}an alias refers to itself") from None
    return settings.model_copy(update={"source": path})


def resolved(value: Any, key: str = "") -> Any:
    """With environment references filled in. A key left blank counts as absent, unless that could do harm."""
    if isinstance(value, dict):
        if blank := next((name for name in _NEVER_BLANK if name in value and value[name] is None), None):
            raise UsageError(f"'{blank}' is blank; give it a value or remove it")
        entries = {name: resolved(each, name) for name, each in value.items()}
        return {name: each for name, each in entries.items() if each is not None or key in _NAMED_ENTRIES}
    if isinstance(value, list):
        return [resolved(each) for each in value]
    return _REFERENCE.sub(_variable, value) if isinstance(value, str) else value


def escaped(value: Any) -> Any:
    """What a file must hold to be `resolved` to this value."""
    if isinstance(value, dict):
        return {name: escaped(each) for name, each in value.items()}
    if isinstance(value, list):
        return [escaped(each) for each in value]
    return re.sub(r"\$(?=[${])", "$$", value) if isinstance(value, str) else value


def uses_environment(settings: Settings, section: str) -> bool:
    """Whether a section may hold values from the environment, which must be neither shown nor written out."""
    try:
        written = read_yaml(settings.source) if settings.source else {}
    except UsageError:
        return True
    return not isinstance(written, dict) or "${" in str(written.get(section))


def _variable(reference: re.Match[str]) -> str:
    name, fallback = reference.groups()
    if name is None:
        return "$"
    value = os.environ.get(name, fallback)
    if value is None:
        raise UsageError(f"the environment variable {name} is not set; set it, or write ${{env:{name}:-default}}")
    return value
