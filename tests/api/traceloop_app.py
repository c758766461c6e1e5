"""An app that uses the Traceloop SDK's guards, evaluators and prompts. It prints what it saw, as JSON."""

import asyncio
import json
import sys
import time
from pathlib import Path

import openai
from traceloop.sdk import Traceloop
from traceloop.sdk import guardrail as guards
from traceloop.sdk.decorators import guardrail
from traceloop.sdk.evaluator.evaluator import Evaluator
from traceloop.sdk.instruments import Instruments
from traceloop.sdk.prompts import get_prompt
from traceloop.sdk.tracing.content_allow_list import ContentAllowList

endpoint, model_url, prompt_file, cases_json = sys.argv[1:]
client = Traceloop.init(
    app_name="sdk-app",
    api_endpoint=endpoint,
    api_key="sdk-token",
    endpoint_is_traceloop=True,
    traceloop_sync_enabled=True,
    instruments={Instruments.OPENAI},
)
seen = {}


async def run_guards():
    for name, options, condition, inputs in json.loads(cases_json):
        extra = {"condition": getattr(guards, condition[0])(condition[1])} if condition else {}
        guard = getattr(guards, name)(**options, **extra)
        seen.setdefault(name, []).extend([await guard(each) for each in inputs])
    execution = await Evaluator(client._async_http).execute("word-count", {"text": "one two three"})
    seen["execution"] = execution.result.evaluator_result
    try:
        await guards.custom_evaluator_guard("absent")({"text": "Hi"})
    except Exception as error:
        seen["unknown"] = str(error)


@guardrail(guards.pii_guard(), on_failure="blocked")
def echo(text):
    return text


asyncio.run(run_guards())
seen["decorated"] = [echo(text) for text in ["Hi", "I am oren.falk@mailbox.test"] * 3]
seen["allowed"] = [ContentAllowList().is_allowed({"user_id": name}) for name in ("tester", "other")]

variables = {"shop": "Orla", "question": "When do you open?"}
seen["prompt"] = get_prompt("greeting", variables=variables)
openai.OpenAI(base_url=model_url, api_key="none").chat.completions.create(**seen["prompt"])
Path(prompt_file).write_text(Path(prompt_file).read_text().replace("target: 1", "target: 2"))
deadline = time.monotonic() + 30
while get_prompt("greeting", variables=variables) == seen["prompt"] and time.monotonic() < deadline:
    time.sleep(0.1)
seen["changed"] = get_prompt("greeting", variables=variables)["messages"]
print(json.dumps(seen))
