"""Tells whether a tool reported a failure."""

import ast
import re
from contextlib import suppress

from pydantic import BaseModel

from spanguard.evaluators.base import Condition, Evaluation, Evaluator, Subject
from spanguard.evaluators.builtin.text import json_or_text, unfenced

_ERROR_OPENING = re.compile(
    r"[\W_]{0,4}(?:(?:tool[ _](?:use_|call |execution )?|fatal |unexpected |internal (?:server )?|unhandled )?"
    r"(?:error|exception|fatal|failed|failure|panic)(?: ?[:>\]!]|\.?$| \(?\d{3}\b| - )"
    r"|error (?:code|executing|calling|invoking|running|while|occurred|fetching|reading|connecting)\b"
    r"|an (?:\w+ )?error (?:has )?occurred|(?:failed|unable) to |could not |traceback \(most recent call last\)"
    r"|(?-i:[\w.]{1,80}(?:Error|Exception))[:(]|HTTP(?:/[\d.]+| error)? [45]\d\d\b"
    r"|[45]\d\d:? (?:bad|unauthori|forbidden|not found|too many|internal|service unav|gateway|\w+ error)"
    r"|(?:permission|access) denied|connection (?:refused|reset|timed out)|(?:request )?timed out|rate limit exceeded"
    r"|error': ['{]|[^\n]{0,80}: (?:command not found|no such file or directory|permission denied))",
    re.IGNORECASE,
)
# A whole output of one short line is a status message, and may name its failure anywhere.
_ERROR_LINE = re.compile(
    r"(?:[\w'-]+ ){0,3}(?:error|failed|failure|timed out|not found|unavailable|unreachable|denied|refused|exceeded"
    r"|expired|does not exist)(?:[.!]?$|[:(]| \(| (?:with|after|due to|because|for|to|while|at|on)\b)"
    r"|(?:timeout|unauthori[sz]ed|forbidden|bad (?:request|gateway)|too many requests)(?:[.!]?$|:| after)"
    r"|(?:invalid|missing required) (?:api|arg|param|input|token|cred|request|field|json|key)|error \d+ ?[(:]"
    r"|(?-i:E(?:NO|ACCES|PERM|CONN|TIMEDOUT|EXIST|PIPE)[A-Z]*+)\b|(?:sorry, |oops[,!] )?something went wrong",
    re.IGNORECASE,
)
_ALL_CLEAR = re.compile(r"\b(?:no|0|zero|none|nothing|without|never|success\w*)\b", re.IGNORECASE)
_LINE_CHARS, _LITERAL_CHARS = 160, 4000
_FAILED_STATES = frozenset({"error", "failed", "failure", "fail", "timeout", "exception"})
_NO_ERROR = frozenset({"", "none", "null", "false", "ok", "0"})
_WRAPPERS = ("result", "output", "content", "text", "value")
_MESSAGES = ("message", "detail")
_DEEPEST = 5


class ToolErrorDetector(Evaluator):
    """Tells whether a tool failed, from its span's status, the error fields of its JSON or how its text begins.

    It reads English error messages. Output that is wrong, but reports no error, passes.
    """

    class Result(BaseModel):
        success: bool
        reason: str

    inputs = {"tool_input": "tool_input", "tool_output": "tool_output"}  # noqa: RUF012
    targets = ("tool_result",)
    pass_when = Condition(field="success", is_true=True)

    def evaluate(self, subject: Subject) -> Evaluation:
        if subject.interaction.kind == "tool" and subject.interaction.failed:
            sign = "the tool's span has an error status"
        else:
            latest, results = subject.inputs["tool_output"], [passage.text for passage in subject.passages]
            outputs = results if latest in results else [latest]  # parallel calls have a result each
            sign = next(filter(None, map(_sign_of_failure, outputs)), "")
        reason = sign or "the tool reported no error"
        return Evaluation(self.Result(success=not sign, reason=reason), explanation=reason)


def _sign_of_failure(output: object, depth: int = 0) -> str:
    if isinstance(output, str):
        output = _parsed(unfenced(output))
    if isinstance(output, str):
        return "the output is an error message" if _is_error_message(output) else ""
    inner: list[object] = []
    if isinstance(output, list) and len(output) == 1:  # several items are rows of data, which may be about errors
        inner = output
    elif isinstance(output, dict):
        for key, value in output.items():
            if _reports_failure(str(key).lower().replace("_", ""), value):
                return f"the output's '{key}' reports a failure"
        # In a larger object, a message is data.
        keys = _WRAPPERS + _MESSAGES if len(output) <= 2 else _WRAPPERS
        inner = [output[key] for key in keys if key in output]
    return next(filter(None, (_sign_of_failure(each, depth + 1) for each in inner if depth < _DEEPEST)), "")


def _parsed(text: str) -> object:
    """JSON, or a dict as Python prints it."""
    if text.startswith("{'") and len(text) <= _LITERAL_CHARS:
        with suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            return ast.literal_eval(text)
    return json_or_text(text)


def _is_error_message(text: str) -> bool:
    if len(text) <= _LINE_CHARS and "\n" not in text and (line := _ERROR_LINE.match(text)):
        return not _ALL_CLEAR.search(line[0])
    return bool(_ERROR_OPENING.match(text[:300]))


def _reports_failure(key: str, value: object) -> bool:
    match key:
        case "error" | "errors" | "iserror" | "errormessage" | "exception":
            return bool(value) and not isinstance(value, float) and str(value).lower() not in _NO_ERROR
        case "success" | "ok":
            return value is False
        case "status" | "statuscode" | "httpstatus":
            return str(value).lower() in _FAILED_STATES or bool(re.fullmatch(r"[45]\d\d", str(value)))
        case "exitcode" | "returncode":
            return isinstance(value, int) and value != 0
    return False
