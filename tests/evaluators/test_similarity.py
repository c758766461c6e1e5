import pytest

from spanguard.evaluators.local.windows import MAX_CHARACTERS
from tests.support.guarding import OneGuard
from tests.support.tiny_models import tiny_embedder


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    folder = str(tiny_embedder(tmp_path_factory.mktemp("embedder"), ["cat", "dog", "tax", "law"]))
    return lambda slug, **options: OneGuard(slug, {"embedder": folder, **options})


def test_similarity_is_the_cosine(tiny):
    guard = tiny("semantic-similarity")
    same, other = (guard("The cat.", fields={"reference": text}) for text in ("A cat!", "A tax."))
    assert (same.status, same.result) == ("PASSED", {"similarity_score": 1.0})
    assert (other.status, other.result) == ("FAILED", {"similarity_score": 0.0})
    assert guard("", fields={"reference": "cat"}).status == "FAILED"
    assert guard("cat" + " " * MAX_CHARACTERS, fields={"reference": "cat"}).partial


@pytest.mark.parametrize("fields", [None, {"reference": " "}])
def test_similarity_needs_a_reference(tiny, fields):
    assert tiny("semantic-similarity")("cat", fields=fields).skip_reason == "missing_field:reference"


def test_answer_relevancy(tiny):
    guard = tiny("answer-relevancy")
    assert guard("Feed the cat twice a day.", input="And my cat?").result == {"is_relevant": True}
    assert guard("File the tax return in May.", input="And my cat?").status == "FAILED"
    assert guard("", input="And my cat?").status == "FAILED"
    assert guard("I like dogs.", input="And my cat?").status == "FAILED"
    bare = guard("Yes.", input="Is it a cat?")
    assert (bare.status, bare.partial) == ("PASSED", True)


def test_context_relevance_finds_one_passage_among_many(tiny):
    guard = tiny("context-relevance", model="gpt-4o")
    noise = ["The tax law changed. " * 40] * 2
    assert guard(input="cat?", documents=[*noise, "The cat sleeps. " * 20]).result["relevance_score"] > 0.9
    assert guard(input="cat?", documents=noise).status == "FAILED"


def test_a_query_is_not_its_own_context(tiny):
    guard = tiny("context-relevance")
    assert guard("Yes.", input="cat?").skip_reason == "missing_field:context"
    assert guard("Yes.", input="cat?", system="The tax law.").status == "FAILED"
    assert guard("Yes.", input="cat?", fields={"reference": ""}).status != "PASSED"
    assert guard(fields={"query": "cat?", "context": "cat?"}).status == "PASSED"
    assert guard(input="cat?", tool_results=["Asked: cat?"]).status == "PASSED"


@pytest.mark.parametrize("topics", ["tax, law", '["tax", "law"]'])
def test_topic_adherence(tiny, topics):
    guard, fields = tiny("topic-adherence"), {"reference_topics": topics}
    assert guard("The law says that you may.", input="May I?", fields=fields).result == {"adherence_score": 1.0}
    assert guard("Walk the dog every day.", input="A tax tip?", fields=fields).status == "FAILED"
    assert guard("Yes.", input="Is tax due?", fields=fields).status == "PASSED"


def test_topics_come_from_options_or_are_missed(tiny):
    assert tiny("topic-adherence", topics=["dog"])("Walk the dog every day.", input="Tips?").status == "PASSED"
    assert tiny("topic-adherence")("Walk the dog.", input="Tips?").skip_reason == "missing_field:reference_topics"


HOURS = "Our store is open Monday to Friday from 9am to 6pm, and Saturday from 10am to 4pm."
PASTA = "Boil the pasta for nine minutes, then stir in the sauce."


@pytest.mark.models
def test_a_question_lends_its_topic_only_to_an_answer_that_follows_it():
    guard, question = OneGuard("topic-adherence", {"topics": ["geography"]}), "What is the capital of France?"
    assert [guard(text, input=question).status for text in ("Paris is the capital.", PASTA)] == ["PASSED", "FAILED"]


@pytest.mark.models
@pytest.mark.parametrize(
    ("slug", "fixed", "name", "good"),
    [
        (
            "semantic-similarity",
            {"reference": "A feline was resting on the rug."},
            "completion",
            "The cat sat on the mat.",
        ),
        ("answer-relevancy", {"question": "When can I come by the shop?"}, "answer", HOURS),
        ("context-relevance", {"query": "What are the business hours?"}, "context", HOURS),
        (
            "topic-adherence",
            {"question": "Where is it?", "reference_topics": "billing, shipping, refunds"},
            "completion",
            "Your parcel left our warehouse today.",
        ),
    ],
)
def test_default_conditions_suit_the_default_embedder(slug, fixed, name, good):
    guard = OneGuard(slug)
    assert [guard(fields={**fixed, name: text}).status for text in (good, PASTA)] == ["PASSED", "FAILED"]
