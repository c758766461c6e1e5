"""Versioned prompts, one YAML file each."""

import hashlib
import inspect
import logging
import threading
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from jinja2 import StrictUndefined, Template, TemplateError, TemplateSyntaxError, meta, nodes
from jinja2.sandbox import ImmutableSandboxedEnvironment
from pydantic import AfterValidator, BeforeValidator, Field, JsonValue, model_validator

from spanguard.common.errors import UsageError, located
from spanguard.config.loader import read_yaml
from spanguard.config.section import Section, as_list
from spanguard.config.validation import validated

log = logging.getLogger("spanguard")


def _printable(value: object) -> object:
    """Jinja takes `order.items` for the dict's method, and a missing `namespace` or `range` for its own function."""
    if inspect.isroutine(value) or inspect.isclass(value):
        name = value.__name__.lower().removeprefix("safe_")
        raise TemplateError(f"'{name}' is a function here; pass a variable of that name, or write a key as x['{name}']")
    return value


_jinja = ImmutableSandboxedEnvironment(undefined=StrictUndefined, finalize=_printable)
_OTHER_FILES = (nodes.Extends, nodes.Include, nodes.Import, nodes.FromImport)


@lru_cache(maxsize=1024)
def compiled(source: str) -> tuple[Template, frozenset[str]]:
    """A template and the variables that it needs."""
    tree = _jinja.parse(source)
    if any(tree.find_all(_OTHER_FILES)):
        raise ValueError("a template cannot load other files")
    # The Traceloop SDK renders without a sandbox.
    words = [node.attr for node in tree.find_all(nodes.Getattr)]
    words += [str(node.arg.value) for node in tree.find_all(nodes.Getitem) if isinstance(node.arg, nodes.Const)]
    if any(word.startswith("__") for word in words) or any(node.name == "attr" for node in tree.find_all(nodes.Filter)):
        raise ValueError("a template cannot reach into Python's internals")
    return _jinja.from_string(source), frozenset(meta.find_undeclared_variables(tree))


def _valid_template(source: str) -> str:
    try:
        compiled(source)
    except TemplateSyntaxError as error:
        raise ValueError(f"line {error.lineno} of the template: {error.message}") from None
    return source


class PromptMessage(Section):
    role: Literal["system", "developer", "user", "assistant"]
    template: Annotated[str, AfterValidator(_valid_template)]
    images: list[str] = Field(default_factory=list)  # URLs, sent after the text

    def content(self, text: str) -> str | list[dict[str, Any]]:
        images = [{"type": "image_url", "image_url": {"url": url}} for url in self.images]
        return [{"type": "text", "text": text}, *images] if images else text


class _ToolFunction(Section):
    name: str
    description: str = ""
    parameters: dict[str, JsonValue] = Field(default_factory=dict)


class _Tool(Section):
    type: Literal["function"] = "function"
    function: _ToolFunction


class _ResponseFormat(Section):
    type: Literal["json_schema"] = "json_schema"
    json_schema: dict[str, JsonValue]


Number = Annotated[float, Field(allow_inf_nan=False)]


class PromptVersion(Section):
    version: int = Field(ge=1)
    name: str | None = None
    provider: str = "openai"
    messages: list[PromptMessage] = Field(min_length=1)

    model: str
    temperature: Number | None = None
    top_p: Number | None = None
    max_tokens: int | None = None
    stop: Annotated[list[str], BeforeValidator(as_list)] | None = None
    frequency_penalty: Number | None = None
    presence_penalty: Number | None = None
    tools: list[_Tool] | None = None
    tool_choice: Literal["none", "auto", "required"] | None = None
    response_format: _ResponseFormat | None = None

    @property
    def hash(self) -> str:
        return hashlib.sha256(self.model_dump_json(exclude_defaults=True).encode()).hexdigest()[:12]

    @property
    def parameters(self) -> dict[str, Any]:
        """What goes to the model beside the messages."""
        return self.model_dump(exclude_none=True, exclude={"version", "name", "provider", "messages"})


class PromptFile(Section):
    format: Literal[1] = 1
    target: int | None = None  # the version in use; the highest if left out
    versions: list[PromptVersion] = Field(min_length=1)

    @model_validator(mode="after")
    def _versions_are_distinct(self) -> Self:
        numbers = [each.version for each in self.versions]
        names = [each.name for each in self.versions if each.name]
        if len(set(numbers)) < len(numbers) or len(set(names)) < len(names):
            raise ValueError("two versions have the same number or name")
        if self.target is not None and self.target not in numbers:
            raise ValueError(f"the target, {self.target}, is not among the versions")
        return self

    @property
    def current(self) -> PromptVersion:
        return max(self.versions, key=lambda each: (each.version == self.target, each.version))


@dataclass(frozen=True)
class Prompt:
    key: str
    file: PromptFile
    changed: float


class PromptFolder:
    """The prompts in a folder. A faulty file is an error at first; later, its last good content stays in use."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._lock = threading.Lock()
        self._last_read: dict[Path, tuple[object, Prompt | str]] = {}  # by its stamp, a file's prompt or its fault
        self._prompts: dict[str, Prompt] = {}
        self.faults = self._refresh()
        if self.faults:
            raise UsageError(next(iter(self.faults.values())))

    def prompts(self) -> dict[str, Prompt]:
        """As the files are now."""
        with self._lock:
            logged, self.faults = self.faults, self._refresh()
            for key, fault in self.faults.items():
                if fault != logged.get(key):
                    log.error("%s; the prompt stays as it was", fault)
            return self._prompts

    def _refresh(self) -> dict[str, str]:
        """Returns what is wrong, by the prompt's key."""
        try:
            self._last_read = {
                path: self._read(path) for path in sorted(self.folder.iterdir()) if _is_prompt_file(path)
            }
        except OSError as error:
            return {"": f"{self.folder}: {error.strerror}"}
        found: dict[str, Prompt | str] = {}
        for path, (_, read) in self._last_read.items():
            found[path.stem] = f"{path}: another file also has the key '{path.stem}'" if path.stem in found else read
        usable = {key: read if isinstance(read, Prompt) else self._prompts.get(key) for key, read in found.items()}
        self._prompts = {key: prompt for key, prompt in usable.items() if prompt}
        return {key: read for key, read in found.items() if isinstance(read, str)}

    def _read(self, path: Path) -> tuple[object, Prompt | str]:
        try:
            stat = path.stat()
        except OSError as error:
            return None, f"{path}: {error.strerror}"
        # A copy can keep the time of the last write, but not that of the last change.
        stamp = stat.st_ino, stat.st_mtime_ns, stat.st_ctime_ns, stat.st_size
        if (last := self._last_read.get(path)) and last[0] == stamp:
            return last
        try:
            written = read_yaml(path)
            with located(path):
                return stamp, Prompt(path.stem, validated(PromptFile, written), stat.st_mtime)
        except UsageError as error:
            return stamp, str(error)


def _is_prompt_file(path: Path) -> bool:
    return path.suffix.lower() in (".yaml", ".yml") and not path.name.startswith(".")
