"""The routes that the Traceloop SDK polls. Any answer but 200 ends its polling for good."""

import asyncio
from datetime import UTC, datetime
from typing import Any

from aiohttp import web

from spanguard.api.http import Table, json_response
from spanguard.config.settings import Settings
from spanguard.prompts.files import Prompt, PromptFolder, PromptVersion, compiled

# The SDK requires these, and sends them with every request. They are the values that providers assume.
_REQUIRED = {"mode": "chat", "temperature": 1, "top_p": 1, "stop": [], "frequency_penalty": 0, "presence_penalty": 0}


def sync_routes(settings: Settings) -> Table:
    """Prompts, and the list of whose content may be traced. Raises UsageError for a fault in a prompt file."""
    folder = PromptFolder(settings.api.prompts) if settings.api.prompts else None

    async def prompts(_: web.Request) -> web.Response:
        served = await asyncio.to_thread(lambda: list(map(_prompt, folder.prompts().values()))) if folder else []
        return json_response({"prompts": served})

    async def allow_list(_: web.Request) -> web.Response:
        return json_response({"associationPropertyAllowList": settings.api.content_allow_list})

    return {"/v1/traceloop/prompts": {"GET": prompts}, "/v1/traceloop/pii/tracing-allow-list": {"GET": allow_list}}


def _prompt(prompt: Prompt) -> dict[str, Any]:
    changed = datetime.fromtimestamp(prompt.changed, UTC).isoformat()
    current = f"{prompt.key}@{prompt.file.current.version}"
    return {
        "id": prompt.key,
        "key": prompt.key,
        "created_at": changed,
        "updated_at": changed,
        "versions": [_version(prompt.key, version, changed) for version in prompt.file.versions],
        "target": {"id": f"{prompt.key}@target", "updated_at": changed, "prompt_id": prompt.key, "version": current},
    }


def _version(key: str, version: PromptVersion, changed: str) -> dict[str, Any]:
    messages = [
        {
            "index": index,
            "role": message.role,
            "template": message.content(message.template),
            "variables": sorted(compiled(message.template)[1]),
        }
        for index, message in enumerate(version.messages)
    ]
    return {
        "id": f"{key}@{version.version}",
        "hash": version.hash,
        "version": version.version,
        "name": version.name,
        "created_at": changed,
        "provider": version.provider,
        "templating_engine": "jinja2",
        "messages": messages,
        "llm_config": _REQUIRED | version.parameters,
    }
