"""Reads config files."""

import os
import re
from pathlib import Path
from typing import Any

import yaml
from pydantic import create_model

from spanguard.common.errors import UsageError, located
from spanguard.common.text import well_formed
from spanguard.config.section import Section
from spanguard.config.settings import Settings
from spanguard.config.validation import validated

_NAMED_ENTRIES = ("exporters", "policies", "judges", "alerts", "headers")
_NEVER_BLANK = ("mask", "content", "tls", "token", "tokens")
_REFERENCE = re.compile(r"\$\$|\$\{(?:env:)?([A-Za-z_]\w*)(?::-([^}]*))?\}|\$\{env:")

# The top of a file, with its values unread. It lacks the settings that only the program may set.
_KEYS: dict[str, Any] = {name: (Any, None) for name, field in Settings.model_fields.items() if not field.exclude}
_Outline = create_model("Outline", __base__=Section, **_KEYS)


class _Loader(yaml.SafeLoader):
    """Refuses a key that stands twice, where YAML libraries silently keep the last."""

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)  # as written, before `<<` adds the keys that it overrides
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(problem=f"'{key.value}' stands twice", problem_mark=key.start_mark)
                seen.add(key.value)
        return node

    def construct_scalar(self, node: Any) -> str:
        return well_formed(super().construct_scalar(node))  # JSON, which is YAML too, escapes an emoji as two halves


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
        problem = error.strerror
    except yaml.MarkedYAMLError as error:
        problem = _describe(error)
    except yaml.reader.ReaderError as error:
        problem = "has a control character" if error.encoding == "unicode" else "not UTF-8 text; save it as UTF-8"
    except RecursionError:
        problem = "is nested too deeply"
    except (ValueError, LookupError, AttributeError):
        problem = "a value cannot be read as its YAML type; put quotes around it"
    raise UsageError(f"{path}: {problem}")


def _describe(error: yaml.MarkedYAMLError) -> str:
    mark = error.problem_mark
    if mark is None:
        return str(error.problem)
    before = (mark.buffer or "")[: (mark.pointer or 0) + 1]
    if before.endswith("${"):
        problem = "put quotes around ${env:NAME} inside { } or [ ]"
    elif re.search(r": +\{\{.*\Z", before):
        problem = "put quotes around a value that starts with {{"
    elif before.endswith("\t"):
        problem = "YAML is indented with spaces, not tabs"
    elif "\xa0" in before:
        problem = f"{error.problem}; the file has no-break spaces, which YAML does not take for spaces"
    elif str(error.problem).startswith("but "):
        problem = f"{error.context}, {error.problem}"
    else:
        problem = str(error.problem)
    return f"line {mark.line + 1}: {problem}"


def read_config(path: Path | None) -> dict[str, Any]:
    """A config file's sections as they are written."""
    written = read_yaml(path) if path else None
    if written is None:
        return {}
    with located(path):
        validated(_Outline, written)
    return dict(written)


def load_settings(path: Path | None) -> Settings:
    """The settings in a file, or the defaults."""
    return settings_of(read_config(path), path)


def settings_of(written: dict[str, Any], path: Path | None) -> Settings:
    """The settings that these values of a file make."""
    with located(path):
        try:
            settings = validated(Settings, resolved(written), folder=path.parent if path else None)
        except RecursionError:
            raise UsageError("an alias refers to itself") from None
    return settings.model_copy(update={"source": path})


def resolved(value: Any, key: str = "", *, is_data: bool = False) -> Any:
    """With environment references filled in. A key left blank counts as absent, unless that could do harm.

    Inside data, such as a JSON Schema among a guard's options, null is a value like any other.
    """
    if isinstance(value, list):
        return [resolved(each, is_data=is_data) for each in value]
    if not isinstance(value, dict):
        return _REFERENCE.sub(_variable, value) if isinstance(value, str) else value
    if is_data or key == "extra_body":
        return {name: resolved(each, is_data=True) for name, each in value.items()}
    if blank := next((name for name in _NEVER_BLANK if name in value and value[name] is None), None):
        raise UsageError(f"'{blank}' is blank; give it a value or remove it")
    given = {name: each for name, each in value.items() if each is not None or key in _NAMED_ENTRIES}
    return {name: resolved(each, name, is_data=key == "options") for name, each in given.items()}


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
        return "${" in str(read_config(settings.source).get(section))
    except UsageError:
        return True


def _variable(reference: re.Match[str]) -> str:
    if reference[0] == "$$":
        return "$"
    name, fallback = reference.groups()
    if name is None:  # left as it is, it would become a token that anyone can read in the file
        raise UsageError(
            "write ${env:NAME} or ${env:NAME:-default}, with only letters, digits and '_' in the name; "
            "for the text itself, write $${env:"
        )
    value = os.environ.get(name, fallback)
    if value is None:
        raise UsageError(f"the environment variable {name} is not set; set it, or write ${{env:{name}:-default}}")
    return value
