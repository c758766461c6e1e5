"""Libraries beyond the captures, all recording the same conversation."""

from pathlib import Path

import pytest

from spanguard.masking.content import ContentDropper
from spanguard.otlp.files import read_requests
from tests.support.assembling import ALL_KINDS, assemble

FOLDER = Path(__file__).parent / "recordings"
LIBRARIES = sorted({file.name.partition(".")[0] for file in FOLDER.glob("*.pb")})
SYSTEM = "You help the customers of a bookshop."
QUESTION = "Where is order B-7? I am ines.varga@mailbox.test"
RESULT = "Order B-7 left on Monday."
ANSWER = 'It left on Monday.\nWrite to "desk@mailbox.test".'


def interactions_of(library):
    requests = [request for file in sorted(FOLDER.glob(f"{library}.*.pb")) for request in read_requests(file)]
    return assemble(*requests, kinds=ALL_KINDS)


def text_in(interaction, target):
    return "\n".join(passage.text for passage in interaction.passages() if passage.target == target)


@pytest.mark.parametrize("library", LIBRARIES)
def test_both_calls_are_read_whole(library):
    calls = [call for call in interactions_of(library) if call.kind == "llm"]
    assert len(calls) == (3 if library == "haystack" else 2)
    for call in calls:
        assert text_in(call, "system").startswith(SYSTEM)
        assert text_in(call, "input") == QUESTION
        assert call.model.startswith("gpt-4o-mini")
        assert (call.input_tokens, call.output_tokens, call.missing, call.partial) == (31, 7, (), False)
    asking, answering = calls[-2:]
    [tool_call] = asking.output[0].tool_calls
    assert tool_call.name.endswith("find_order")
    assert tool_call.arguments.replace(" ", "") == '{"order":"B-7"}'
    assert RESULT in text_in(answering, "tool_result")
    assert text_in(answering, "output") == ANSWER


@pytest.mark.parametrize("library", LIBRARIES)
def test_the_trace_has_the_question_the_tool_result_and_the_answer(library):
    trace = interactions_of(library)[-1]
    assert (trace.kind, text_in(trace, "input"), text_in(trace, "output")) == ("trace", QUESTION, ANSWER)
    assert RESULT in text_in(trace, "tool_result")


@pytest.mark.parametrize("library", ["mlflow", "langsmith"])
def test_calls_get_the_documents(library):
    documents = [call.documents for call in interactions_of(library) if call.kind == "llm"]
    assert documents == [["Orders leave on Mondays."]] * 2


@pytest.mark.parametrize("name", sorted({file.name.partition(".")[0] for file in FOLDER.glob("providers/*.pb")}))
def test_each_request_to_a_provider_is_one_call_with_each_text_once(name):
    calls = [call for call in interactions_of(f"providers/{name}") if call.kind == "llm"]
    assert len(calls) == int(name.rpartition("_")[2])
    for call in calls:
        assert (text_in(call, "input"), call.missing, call.partial) == (QUESTION, (), False)
        assert text_in(call, "tool_result") in ("", RESULT)
    assert text_in(calls[-1], "output") == ANSWER


def test_llama_index_records_only_the_input_of_a_streamed_call():
    calls = [call for call in interactions_of("streamed/llama_index") if call.kind == "llm"]
    assert [(text_in(call, "input"), call.missing) for call in calls] == [(QUESTION, ("output",))] * 2
    assert text_in(calls[-1], "tool_result") == RESULT


def test_llama_index_gives_a_call_its_retrieved_documents():
    retrieval, call = (each for each in interactions_of("llama_index/query") if each.kind in ("retriever", "llm"))
    assert text_in(retrieval, "input") == "What's the plan of ines.varga@mailbox.test?"
    assert sorted(call.documents) == ["Gold plan's owner:\nowner@mailbox.test", "The silver plan is free."]


def test_llama_index_keeps_the_input_of_a_call_with_a_large_schema_only_in_its_end_event():
    [call] = (each for each in interactions_of("llama_index/schema") if each.kind == "llm")
    assert (text_in(call, "input"), call.missing) == ("What's the plan of ines.varga@mailbox.test?", ())


def test_content_is_dropped_from_each_step_of_a_llama_index_query():
    [(signal, body)] = read_requests(FOLDER / "llama_index" / "query.traces.pb")
    left = ContentDropper().drop(signal, body)
    assert [text for text in (b"mailbox.test", b"silver plan") if text in left] == []
