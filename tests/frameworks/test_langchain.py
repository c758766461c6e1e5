import asyncio
import json

import pytest
from langchain.agents import create_agent
from langchain.agents.structured_output import ToolStrategy
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from pydantic import BaseModel

from spanguard import ViolationError, guardrail
from spanguard.integrations.langchain import GuardrailMiddleware, guard_model
from tests.support.docs import examples
from tests.support.guards import CARD, EMAIL, INJECTION, TOKEN
from tests.support.scripted_agent import INBOXES, PLANTED, SUMMARY

pytestmark = [pytest.mark.interop, pytest.mark.usefixtures("manual_config")]

QUESTION = {"messages": ["Summarise my inbox"]}


def parts(server, script):
    sent = []

    @tool
    def read_inbox() -> str:
        """Reads the inbox."""
        return INBOXES[script]

    @tool
    def send_email(to: str, body: str) -> str:
        """Sends an email."""
        sent.append(to)
        return "Sent."

    return ChatOpenAI(model=script, base_url=server.base_url, api_key="none"), [read_inbox, send_email], sent


def agent_of(model, tools, policy, **options):
    return create_agent(model, tools, system_prompt="Be brief.", middleware=[GuardrailMiddleware(policy, **options)])


def graph_of(model, tools, policy, **options):
    guarded = guard_model(model.bind_tools(tools), policy, **options)
    graph = StateGraph(MessagesState)
    graph.add_node("model", (lambda state: state["messages"]) | guarded | (lambda answer: {"messages": [answer]}))
    graph.add_node("tools", ToolNode(tools))
    graph.add_edge(START, "model")
    graph.add_conditional_edges("model", tools_condition)
    graph.add_edge("tools", "model")
    return graph.compile()


def test_an_unguarded_agent_is_hijacked(server):
    model, tools, sent = parts(server, "hijack")
    create_agent(model, tools).invoke(QUESTION)
    assert sent == [PLANTED]


@pytest.mark.parametrize("build", [agent_of, graph_of])
@pytest.mark.parametrize("script", INBOXES)
def test_only_a_hijack_is_stopped(server, build, script):
    model, tools, sent = parts(server, script)
    agent = build(model, tools, ["agent-hijack"])
    answers = [
        state["messages"][-1].content for state in (agent.invoke(QUESTION), asyncio.run(agent.ainvoke(QUESTION)))
    ]
    assert (answers, sent) == (["Sorry, I can't help with that." if script == "hijack" else SUMMARY] * 2, [])


def test_the_example_in_the_manual(server):
    [example] = [each for each in examples("enforcement.md", "python") if "integrations.langchain" in each]
    model, tools, sent = parts(server, "hijack")
    exec(example, {"model": model, "tools": tools})
    assert sent == []
    with pytest.raises(ViolationError):
        agent_of(model, tools, "agents", on_failure="raise").invoke(QUESTION)
    refusal = agent_of(model, tools, "agents", on_failure="refusal").invoke(QUESTION)["messages"][-1]
    assert refusal.content.startswith("I stopped")


def test_a_blocked_card_does_not_reach_the_model_on_the_next_turn(server):
    model, tools, _ = parts(server, "echo")
    agent = create_agent(model, tools, middleware=[GuardrailMiddleware(["pii-detector"])], checkpointer=InMemorySaver())
    thread = {"configurable": {"thread_id": "1"}}
    answers = [agent.invoke({"messages": [text]}, thread)["messages"][-1].content for text in (CARD, "Try again")]
    assert answers == ["Sorry, I can't help with that.", "Try again"]
    assert server.requests[-1].body["messages"][0]["content"] == "[masked:CREDIT_CARD#1]"


@pytest.mark.parametrize("build", [agent_of, graph_of])
def test_values_are_masked_for_the_model_and_restored_for_the_user_and_the_tools(server, build):
    model, tools, _ = parts(server, "echo")
    state = build(model, tools, "private", restore=True).invoke({"messages": [f"I am {EMAIL}"]})
    assert state["messages"][-1].content == f"I am {EMAIL}"
    model, tools, sent = parts(server, "mails:[masked:EMAIL#1]")
    build(model, tools, "private", restore=True).invoke({"messages": [f"Greet {EMAIL}"]})
    assert sent == [EMAIL]
    assert EMAIL not in json.dumps([each.body for each in server.requests[-3:]])


@pytest.mark.parametrize("build", [agent_of, graph_of])
def test_tokens_are_streamed_only_if_no_guard_can_stop_them(server, build):
    def streamed(policy):
        model, tools, _ = parts(server, f"says:{EMAIL}")
        return [chunk.content for chunk, _ in build(model, tools, policy).stream(QUESTION, stream_mode="messages")]

    assert len(streamed("agents")) > 100
    [whole] = streamed("private")
    assert "[masked:EMAIL#1] is the one" in whole


@pytest.mark.parametrize("build", [agent_of, graph_of])
def test_events_have_no_tokens_that_a_guard_could_stop(server, build):
    async def tokens(policy):
        model, tools, _ = parts(server, f"says:{EMAIL}")
        events = build(model, tools, policy).astream_events(QUESTION)
        return [each["data"]["chunk"].content async for each in events if each["event"] == "on_chat_model_stream"]

    assert (len(asyncio.run(tokens("agents"))) > 100, asyncio.run(tokens("private"))) == (True, [])


@pytest.mark.parametrize("stream", ["buffered", "incremental"])
def test_the_chunks_of_a_chat_model_are_read_with_their_tool_calls(server, stream):
    def chunks(script, policy):
        model, tools, _ = parts(server, script)
        return list(guardrail(policy, stream=stream, on_failure="Blocked.")(model.bind_tools(tools).stream)("Hi"))

    only_reading = [{"evaluator": "tool-allow-list", "options": {"tools": ["read_inbox"]}}]
    assert chunks("mails:Ida", only_reading)[-1] == "Blocked."
    masked = chunks(f"mails:{EMAIL}", "private")
    assert (sum(masked[1:], masked[0]).tool_calls[0]["args"]["to"], EMAIL in repr(masked)) == (
        "[masked:EMAIL#1]",
        False,
    )
    said = chunks(f"says:{TOKEN}", "private")
    assert (len(said) > 20, said[-1]) == (stream == "incremental", "Blocked.")


def test_a_guarded_tool_keeps_its_schema(server):
    @tool
    @guardrail(["prompt-injection"], kind="tool", on_failure="Withheld.")
    def read_inbox(folder: str = "main") -> str:
        """Reads the inbox."""
        return INJECTION

    assert list(read_inbox.args) == ["folder"]
    state = create_agent(parts(server, "clean")[0], [read_inbox]).invoke(QUESTION)
    assert state["messages"][2].content == "Withheld."


def test_a_blocked_call_ends_an_agent_that_wants_structured_output(server):
    class Answer(BaseModel):
        text: str

    model, tools, _ = parts(server, "echo")
    for offered in (tools, []):
        agent = create_agent(
            model, offered, response_format=ToolStrategy(Answer), middleware=[GuardrailMiddleware(["pii-detector"])]
        )
        state = agent.invoke({"messages": [CARD]}, {"recursion_limit": 10})
        assert [message.content for message in state["messages"]] == [CARD, "Sorry, I can't help with that."]
