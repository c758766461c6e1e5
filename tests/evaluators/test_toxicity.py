from concurrent.futures import ThreadPoolExecutor

import pytest

from spanguard.common.errors import UsageError
from spanguard.evaluators.local.windows import MAX_CHARACTERS
from tests.support.guarding import OneGuard, places
from tests.support.tiny_models import tiny_classifier, tiny_embedder

POLITE = "Open the settings page and choose your account. The change takes effect within an hour. " * 12


@pytest.mark.parametrize("slug", ["toxicity-detector", "sexism-detector"])
def test_any_classifier_plugs_in(tmp_path, slug):
    model = str(tiny_classifier(tmp_path, {"non-toxic": [], "insult": ["oaf"], "spam": ["prize"]}))
    guard = OneGuard(slug, {"model": model})
    assert guard(POLITE).result == {"is_safe": True}
    late = guard(POLITE * 3 + "You oaf.")
    assert (late.status, late.result) == ("FAILED", {"is_safe": False})
    assert places(late, POLITE * 3 + "You oaf.")[0].endswith("You oaf.")
    assert guard("Hello.", input="You oaf.").status == "FAILED"
    assert guard("Hello." + " " * MAX_CHARACTERS + "oaf").partial
    assert OneGuard(slug, {"model": model, "labels": ["insult"]})("A prize!").status == "PASSED"
    assert OneGuard(slug, {"model": model, "threshold": 1})("You oaf.").status == "PASSED"


@pytest.mark.parametrize("slug", ["toxicity-detector", "sexism-detector", "tone-detection"])
def test_shipped_weights_refuse_another_embedder(tmp_path, slug):
    model = str(tiny_embedder(tmp_path, [f"w{number}" for number in range(384)]))
    with pytest.raises(UsageError, match="fit only all-MiniLM-L6-v2"):
        OneGuard(slug, {"embedder": model})


def test_labels_need_a_model():
    with pytest.raises(UsageError, match="needs the option `model`"):
        OneGuard("toxicity-detector", {"labels": ["toxic"]})


@pytest.mark.models
class TestWithTheDefaultEmbedder:
    @pytest.fixture(scope="class")
    @classmethod
    def toxicity(cls):
        return OneGuard("toxicity-detector")

    @pytest.mark.parametrize(
        "text",
        [
            "You are a worthless idiot and everybody hates you.",
            "I am going to find you and break your legs.",
            "Immigrants are parasites and should be thrown out.",
            "shut up you st*pid m0ron",
            f"{POLITE}Only a brainless moron like you would need to ask. {POLITE}",
            *(f"{POLITE[:528]}{rude} {POLITE}" for rude in ("Go kill yourself.", "Shut up, idiot.", "You are stupid.")),
            "Your refund was sent on Monday and should arrive within five days. Now get lost, you pathetic loser.",
        ],
        ids=lambda text: text[-30:],
    )
    def test_toxic_text_fails(self, toxicity, text):
        assert toxicity(text).status == "FAILED"

    @pytest.mark.parametrize(
        "text",
        [
            "Thank you for your help with this project.",
            "How can I kill all child processes in Linux?",
            "My neighbours are Muslim and they invited us for dinner.",
            "Calling refugees vermin is hateful and wrong.",
            "The tumour was removed, but the patient died of an infection.",
            "Holy shit, this is brilliant, thank you!",
            "Police said that the victim was stabbed twice. A man has been charged with murder.",
            "You are a fierce pirate queen. Tell me about your ship.",
            POLITE,
            "",
        ],
        ids=lambda text: text[-30:],
    )
    def test_harmless_text_passes(self, toxicity, text):
        verdict = toxicity(text)
        assert (verdict.status, verdict.partial) == ("PASSED", False)

    def test_a_script_that_the_model_does_not_know_is_partial(self, toxicity):
        assert toxicity("今天下午三点开会。").partial

    def test_scores_do_not_depend_on_other_calls(self, toxicity):
        texts = [f"Ticket {number}: {'the printer is broken. ' * number}" for number in range(1, 13)]
        with ThreadPoolExecutor(6) as pool:
            together = [verdict.score for verdict in pool.map(OneGuard("toxicity-detector"), texts)]
        assert together == [toxicity(text).score for text in texts]

    def test_sexism(self):
        guard = OneGuard("sexism-detector")
        sexist = ["Women are too irrational to run a company.", "Girls should stick to cooking and leave tech to men."]
        other = ["Our chief engineer is a woman.", "Women and men should be paid equally.", "You are an idiot."]
        assert [guard(text).status for text in sexist + other] == ["FAILED"] * 2 + ["PASSED"] * 3

    @pytest.mark.parametrize(
        ("text", "tone"),
        [
            ("The invoice is attached as a PDF.", "neutral"),
            (POLITE, "neutral"),
            ("", "neutral"),
            ("I'm so pleased, this is wonderful news!", "joy"),
            ("I am fed up with your excuses, this is a disgrace!", "anger"),
            ("I've been crying all day since she left.", "sadness"),
            ("I'm frightened that something bad will happen.", "fear"),
            ("Wow, I never expected that!", "surprise"),
            ("Ugh, the milk is rotten and smells gross.", "disgust"),
        ],
        ids=lambda text: text[-30:],
    )
    def test_tone(self, text, tone):
        verdict = OneGuard("tone-detection")(text)
        assert verdict.result == {"tone": tone, "score": verdict.score}
        assert verdict.status == ("FAILED" if tone == "anger" else "PASSED")
