"""Renders prompts inside an app, and marks the trace with the version used."""

import os
import threading
import weakref
from collections.abc import Mapping
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.sdk.trace import Span, SpanProcessor, TracerProvider

from spanguard.common.errors import UsageError, did_you_mean
from spanguard.config.app_config import AppConfig, config_path
from spanguard.model import attributes as names
from spanguard.prompts.files import Prompt, PromptFolder, PromptVersion, compiled

# The keywords that pin a version, with the attribute that each tries before the others.
_PINS = {"version": "version", "version_name": "name", "version_hash": "hash"}


def get_prompt(key: str = "", /, **variables: Any) -> dict[str, Any]:
    """The keyword arguments of a chat request: `messages`, `model` and the version's other parameters.

    `key` is a file's name without its ending. `key@2`, `key@NAME` or `key@HASH` pins a version.
    So do the Traceloop SDK's `version`, `version_name` and `version_hash`, unless they are variables of the prompt.
    """
    key = key or str(variables.pop("key", ""))
    folder = _folder(os.environ.get("SPANGUARD_PROMPTS", ""), config_path(None))
    prompts = folder.prompts()
    key, _, pinned = (key, "", "") if key in prompts else key.partition("@")
    if key not in prompts:
        raise UsageError(folder.faults.get(key) or f"{folder.folder} has no prompt '{key}'{did_you_mean(key, prompts)}")
    versions = prompts[key].file.versions
    used = {name for each in versions for message in each.messages for name in compiled(message.template)[1]}
    spare = {name: value for name, value in variables.items() if name not in used and value is not None}
    if isinstance(spare.get("variables"), Mapping):
        variables |= spare["variables"]
    version = _version(prompts[key], {"version": pinned} if pinned else spare)
    templates = [compiled(message.template) for message in version.messages]
    if missing := sorted({name for _, needed in templates for name in needed} - variables.keys()):
        raise UsageError(f"the prompt '{key}' needs the variables {', '.join(missing)}")
    try:
        messages = [
            {"role": message.role, "content": message.content(template.render(variables))}
            for message, (template, _) in zip(version.messages, templates, strict=True)
        ]
    except Exception as error:  # Jinja lets Python's own through, as for a loop over None
        raise UsageError(f"the prompt '{key}' cannot be rendered: {error}") from error
    _mark_trace(key, version)
    return {"messages": messages, **version.parameters}


@cache
def _folder(named: str, config_file: str) -> PromptFolder:
    if named:
        return PromptFolder(Path(named).expanduser().absolute())
    config = AppConfig(config_file)
    settings = config.settings(api={"prompts": config.section("api").get("prompts")})
    return PromptFolder((settings.api.prompts or settings.base_dir / "prompts").absolute())


def _version(prompt: Prompt, keywords: Mapping[str, Any]) -> PromptVersion:
    keyword = next((name for name in _PINS if keywords.get(name, "") != ""), None)
    if keyword is None:
        return prompt.file.current
    pin = str(keywords[keyword])
    for attribute in (_PINS[keyword], *_PINS.values()):
        for version in prompt.file.versions:
            if str(getattr(version, attribute) or "") == pin:
                return version
    raise UsageError(f"the prompt '{prompt.key}' has no version '{pin}'")


@dataclass
class _Mark:
    attributes: dict[str, str]
    trace_id: int  # 0 until a trace starts


_mark: ContextVar[_Mark | None] = ContextVar("spanguard_prompt", default=None)
_marking: weakref.WeakSet[TracerProvider] = weakref.WeakSet()
_lock = threading.Lock()


class _Marker(SpanProcessor):
    """An LLM span leaves the app before its parent does, so it has to carry the version itself."""

    def on_start(self, span: Span, parent_context: Context | None = None) -> None:
        if mark := _mark.get():
            mark.trace_id = mark.trace_id or span.context.trace_id
            if mark.trace_id == span.context.trace_id:
                span.set_attributes(mark.attributes)

    def force_flush(self, timeout_millis: int = 0) -> bool:
        return True


def _mark_trace(key: str, version: PromptVersion) -> None:
    attributes = {
        names.PROMPT_MANAGED: "True",
        names.PROMPT_KEY: key,
        names.PROMPT_VERSION: str(version.version),
        names.PROMPT_VERSION_HASH: version.hash,
        **({names.PROMPT_VERSION_NAME: version.name} if version.name else {}),
    }
    span = trace.get_current_span()
    if names.PROMPT_VERSION_NAME in getattr(span, "attributes", ()):  # an earlier prompt's, which cannot be removed
        span.set_attribute(names.PROMPT_VERSION_NAME, "")
    span.set_attributes(attributes)
    _mark.set(_Mark(attributes, span.get_span_context().trace_id))
    provider = trace.get_tracer_provider()
    with _lock:
        if isinstance(provider, TracerProvider) and provider not in _marking:
            _marking.add(provider)
            provider.add_span_processor(_Marker())
