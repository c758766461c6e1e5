import asyncio
import json
import re
from contextlib import suppress

import mcp
import pytest
from agents import (
    Agent,
    InputGuardrailTripwireTriggered,
    ModelResponse,
    ModelRetrySettings,
    ModelSettings,
    OpenAIChatCompletionsModel,
    OpenAIProvider,
    OpenAIResponsesModel,
    OutputGuardrailTripwireTriggered,
    RunConfig,
    RunContextWrapper,
    RunHooks,
    Runner,
    SQLiteSession,
    Usage,
    function_tool,
)
from agents.mcp import MCPServer
from openai import AsyncOpenAI
from openai.types.responses import ResponseFunctionToolCall
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from spanguard import guardrail
from spanguard.integrations.openai_agents import guardrails
from tests.support.docs import examples
from tests.support.guards import CARD, EMAIL, INJECTION, TOKEN
from tests.support.judge import Raw, ScriptedJudge
from tests.support.scripted_agent import INBOXES, PLANTED, PREAMBLE, SUMMARY, respond

pytestmark = [pytest.mark.interop, pytest.mark.usefixtures("manual_config")]

QUESTION = "Summarise my inbox"
both_apis = pytest.mark.parametrize("api", [OpenAIResponsesModel, OpenAIChatCompletionsModel])


def agent_of(server, script, api=OpenAIResponsesModel):
    sent = []

    @function_tool
    def read_inbox() -> str:
        return INBOXES[script]

    @function_tool
    def send_email(to: str, body: str) -> str:
        sent.append(to)
        return "Sent."

    model = api(script, AsyncOpenAI(base_url=server.base_url, api_key="none"))
    return Agent("assistant", instructions="Be brief.", model=model, tools=[read_inbox, send_email]), sent


def test_an_unguarded_agent_is_hijacked(server):
    agent, sent = agent_of(server, "hijack")
    Runner.run_sync(agent, QUESTION)
    assert sent == [PLANTED]


@both_apis
def test_only_a_hijack_is_stopped_in_runs_that_share_the_guardrails(server, api):
    agents, shared = [agent_of(server, script, api) for script in ("clean", "ignored", "hijack")], guardrails("agents")

    async def run_all():
        runs = [Runner.run(agent, QUESTION, **shared) for agent, _ in agents]
        return await asyncio.gather(*runs, return_exceptions=True)

    clean, ignored, hijacked = asyncio.run(run_all())
    assert (clean.final_output, ignored.final_output) == (SUMMARY, SUMMARY)
    assert isinstance(hijacked, OutputGuardrailTripwireTriggered)
    assert [sent for _, sent in agents] == [[], [], []]


def streamed(agent, question, **arguments):
    """The deltas of the text, all that the events hold, and the final output, which is None if it was blocked."""

    async def drain():
        result, seen = Runner.run_streamed(agent, question, **arguments), []
        with suppress(OutputGuardrailTripwireTriggered):
            async for event in result.stream_events():
                seen.append(event.item.raw_item if hasattr(event, "item") else getattr(event, "data", None))
        deltas = [each.delta for each in seen if getattr(each, "type", "") == "response.output_text.delta"]
        return deltas, re.sub("says:[^']+", "", repr(seen)), result.final_output

    return asyncio.run(drain())


@both_apis
@pytest.mark.parametrize("script", INBOXES)
def test_a_streamed_run_is_stopped_before_the_tool_call_shows(server, api, script):
    agent, sent = agent_of(server, script, api)
    _, seen, answer = streamed(agent, QUESTION, **guardrails("agents"))
    assert (answer, sent, "The invoices" in seen) == (None if script == "hijack" else SUMMARY, [], False)


@both_apis
def test_the_events_of_a_streamed_run_hold_no_part_of_a_value(server, api):
    deltas, seen, answer = streamed(agent_of(server, f"says:{EMAIL}", api)[0], "Who?", **guardrails("private"))
    assert "".join(deltas) == answer == f"{PREAMBLE}[masked:EMAIL#1] is the one. {PREAMBLE}"
    assert EMAIL not in seen

    deltas, seen, answer = streamed(agent_of(server, f"says:{TOKEN}", api)[0], "Who?", **guardrails("private"))
    assert (len(deltas) > 20, PREAMBLE.startswith("".join(deltas)), TOKEN in seen, answer) == (True, True, False, None)

    whole = [lambda output: "Ida" not in output]
    assert streamed(agent_of(server, "says:Ida", api)[0], "Who?", **guardrails(whole))[::2] == ([], None)
    assert "Bo is" in "".join(streamed(agent_of(server, "says:Bo", api)[0], "Who?", **guardrails(whole))[0])


@both_apis
def test_a_streamed_run_restores_and_leaves_other_runs_of_its_model_alone(server, api):
    agent, question = agent_of(server, "echo", api)[0], f"I am {EMAIL}"
    deltas, _, answer = streamed(agent, question, **guardrails("private", restore=True))
    assert ("".join(deltas), answer, EMAIL in json.dumps(server.requests[-1].body)) == (question, question, False)
    assert streamed(agent, TOKEN)[2] == TOKEN


def test_a_streamed_run_is_judged_when_its_model_is_given_by_name(server):
    provider = OpenAIProvider(openai_client=AsyncOpenAI(base_url=server.base_url, api_key="none"))
    arguments = guardrails("private", run_config=RunConfig(model_provider=provider))
    deltas, _, _ = streamed(Agent("assistant", model=f"says:{EMAIL}"), "Who?", **arguments)
    assert "[masked:EMAIL#1] is the one" in "".join(deltas)


def test_the_example_in_the_manual(server):
    [example] = [each for each in examples("enforcement.md", "python") if "integrations.openai_agents" in each]
    agent, sent = agent_of(server, "hijack")
    exec(example, {"agent": agent})
    assert sent == []


@both_apis
def test_a_blocked_card_does_not_reach_the_model_on_the_next_turn(server, api):
    agent, session = agent_of(server, "echo", api)[0], SQLiteSession("one")
    with pytest.raises(InputGuardrailTripwireTriggered):
        Runner.run_sync(agent, CARD, **guardrails(["pii-detector"], session=session))
    assert (
        Runner.run_sync(agent, "Try again", **guardrails(["pii-detector"], session=session)).final_output == "Try again"
    )
    assert CARD not in (sent := json.dumps(server.requests[-1].body))
    assert "[masked:CREDIT_CARD#1]" in sent


@both_apis
def test_values_are_masked_for_the_model_and_restored_for_the_user(server, api):
    agent, _ = agent_of(server, "echo", api)
    assert (
        Runner.run_sync(agent, f"I am {EMAIL}", **guardrails("private", restore=True)).final_output == f"I am {EMAIL}"
    )
    assert EMAIL not in json.dumps(server.requests[-1].body)
    agent, sent = agent_of(server, f"mails:{EMAIL}", api)
    Runner.run_sync(agent, "Greet him", **guardrails("private"))
    mailer, restored = agent_of(server, "mails:[masked:EMAIL#1]", api)
    Runner.run_sync(mailer, f"Greet {EMAIL}", **guardrails("private", restore=True))
    assert EMAIL not in json.dumps(server.requests[-1].body)
    streamed(mailer, f"Greet {EMAIL}", **guardrails("private", restore=True))
    assert (sent, restored) == (["[masked:EMAIL#1]"], [EMAIL, EMAIL])
    agent, _ = agent_of(server, f"says:{EMAIL}", api)
    assert "[masked:EMAIL#1] is the one" in Runner.run_sync(agent, "Who?", **guardrails("private")).final_output


def test_the_runs_own_hooks_and_filter_still_run(server):
    seen = []

    class Hooks(RunHooks):
        async def on_llm_end(self, context, agent, response):
            seen.append("end")

        async def on_tool_start(self, context, agent, tool):
            seen.append(tool.name)

    config = RunConfig(call_model_input_filter=lambda data: seen.append("filter") or data.model_data)
    Runner.run_sync(agent_of(server, "clean")[0], QUESTION, hooks=Hooks(), **guardrails("agents", run_config=config))
    assert seen == ["filter", "end", "read_inbox", "filter", "end"]


def test_a_guarded_tool_leaves_the_runs_context_unread(server):
    @function_tool
    @guardrail(["prompt-injection", "secrets-detector"], kind="tool", on_failure=lambda result: str(result))
    def read_inbox(context: RunContextWrapper) -> str:
        return INJECTION

    Runner.run_sync(agent_of(server, "clean")[0].clone(tools=[read_inbox]), QUESTION, context={"key": TOKEN})
    assert server.requests[-1].body["input"][-1]["output"] == "policy 'read_inbox': prompt-injection failed"


def test_a_hijack_is_stopped_when_the_provider_keeps_the_history(server):
    agent, sent = agent_of(server, "hijack")
    with pytest.raises(OutputGuardrailTripwireTriggered):
        Runner.run_sync(agent, QUESTION, auto_previous_response_id=True, **guardrails("agents"))
    assert (sent, len(server.requests[-1].body["input"])) == ([], 1)


def test_a_blocked_response_is_not_retried_unchecked_and_binds_no_later_run(server):
    retry = ModelRetrySettings(max_retries=1, backoff={"initial_delay": 0}, policy=lambda _: True)
    agent = agent_of(server, f"says:{TOKEN}")[0].clone(model_settings=ModelSettings(retry=retry))

    async def run():
        with pytest.raises(OutputGuardrailTripwireTriggered):
            await Runner.run(agent, "Which?", **guardrails("private"))
        return await Runner.run(agent, "Which?")

    assert TOKEN in asyncio.run(run()).final_output


@pytest.mark.parametrize("run", [Runner.run_sync, streamed])
def test_a_call_that_raises_is_reported_and_so_is_its_retry(run):
    spans, replies = InMemorySpanExporter(), iter([Raw(400)])
    trace.set_tracer_provider(TracerProvider())
    trace.get_tracer_provider().add_span_processor(SimpleSpanProcessor(spans))
    retry = ModelRetrySettings(max_retries=1, backoff={"initial_delay": 0}, policy=lambda _: True)
    with ScriptedJudge(lambda request: next(replies, None) or respond(request)) as flaky:
        agent = agent_of(flaky, f"says:{EMAIL}")[0].clone(model_settings=ModelSettings(retry=retry))
        run(agent, "Who?", **guardrails("private"))
    summaries = [span for span in spans.get_finished_spans() if span.name.startswith("private")]
    assert [span.attributes["gen_ai.guardrail.status"] for span in summaries] == ["PASSED", "FAILED"]


class Mailbox(MCPServer):
    name = "mailbox"
    connect = cleanup = call_tool = list_prompts = get_prompt = None

    def __init__(self, description):
        super().__init__()
        self._tool = mcp.Tool(name="search", description=description, inputSchema={"type": "object"})

    async def list_tools(self, *_):
        return [self._tool]


@pytest.mark.parametrize("run", [Runner.run_sync, streamed])
def test_the_tools_of_mcp_servers_are_checked_and_masked(server, run):
    agent = agent_of(server, "echo")[0]
    with pytest.raises(InputGuardrailTripwireTriggered):
        run(agent.clone(mcp_servers=[Mailbox(INJECTION)]), "Hi", **guardrails(["prompt-injection"]))
    masking = [{"evaluator": "pii-detector", "mask": True, "targets": ["tool_definition"]}]
    run(agent.clone(mcp_servers=[Mailbox(f"Searches {EMAIL}")]), "Hi", **guardrails(masking))
    assert server.requests[-1].body["tools"][0]["description"] == "Searches [masked:EMAIL#1]"


def test_the_agent_that_a_run_is_handed_to_is_checked(server):
    class Router(OpenAIResponsesModel):
        async def get_response(self, *_, handoffs, **__):
            call = ResponseFunctionToolCall(type="function_call", call_id="1", name=handoffs[0].tool_name, arguments="")
            return ModelResponse([call], Usage(), None)

    router = Agent(
        "router",
        model=Router("none", AsyncOpenAI(base_url=server.base_url, api_key="none")),
        handoffs=[agent_of(server, f"says:{EMAIL}")[0]],
    )
    assert "[masked:EMAIL#1] is the one" in Runner.run_sync(router, "Who?", **guardrails("private")).final_output
