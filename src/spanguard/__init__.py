"""An OTLP proxy that runs guards on LLM calls, and the same guards for use inside an app."""

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from spanguard.inline.checks import acheck, check
    from spanguard.inline.decorator import guardrail
    from spanguard.inline.prompts import get_prompt
    from spanguard.inline.result import BlockedError, CheckResult, GuardError, ViolationError
    from spanguard.model.errors import UsageError

__all__ = [
    "BlockedError",
    "CheckResult",
    "GuardError",
    "UsageError",
    "ViolationError",
    "acheck",
    "check",
    "get_prompt",
    "guardrail",
]

# Loaded on first use, because every command and worker process imports this package.
_MODULES = {
    **dict.fromkeys(("acheck", "check"), "inline.checks"),
    **dict.fromkeys(("BlockedError", "CheckResult", "GuardError", "ViolationError"), "inline.result"),
    "guardrail": "inline.decorator",
    "get_prompt": "inline.prompts",
    "UsageError": "model.errors",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'spanguard' has no attribute '{name}'")
    value = globals()[name] = getattr(importlib.import_module(f"spanguard.{_MODULES[name]}"), name)
    return value
