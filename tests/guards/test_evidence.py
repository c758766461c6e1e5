import base64

import msgspec
import pytest

from spanguard.config.settings import Settings
from spanguard.evaluators.base import Evaluation, Match, OpenResult, Scanner
from spanguard.guards.evidence import MAX_FINDINGS
from spanguard.guards.fingerprints import KEY_FILE, load_key
from tests.support.guards import (
    CARD,
    DATABASE_URL,
    EMAIL,
    INJECTION,
    PASSWORD,
    TOKEN,
    call,
    chat,
    judged,
    own,
    policy,
    policy_set,
)
from tests.support.judge import ScriptedJudge


def written(verdict):
    return msgspec.json.encode(verdict).decode()


def test_a_finding_locates_the_value_without_showing_it():
    text = f"请寄到{EMAIL}, key {TOKEN}"
    verdict = judged("pii-detector", output=text)
    [finding] = verdict.findings
    assert (finding.type, finding.target, text[finding.start : finding.end]) == ("EMAIL", "output", EMAIL)
    assert finding.evidence.startswith("请寄到[masked:EMAIL], key [masked:")
    assert EMAIL not in written(verdict)
    assert TOKEN[4:12] not in written(verdict)


def test_history_is_noted_but_does_not_fail_again():
    turns = [f"I am {EMAIL}", "Hello.", "Is it sent?", "Yes.", "Thanks"]
    verdicts = [judged("pii-detector", None, "Ok.", {"messages": chat(*turns[:length])}) for length in (1, 3, 5)]
    assert [each.status for each in verdicts] == ["FAILED", "PASSED", "PASSED"]
    assert [[finding.in_history for finding in each.findings] for each in verdicts] == [[False], [True], [True]]
    assert len({each.findings[0].fingerprint for each in verdicts}) == 1
    strict = {"evaluator": "pii-detector", "history": "fail"}
    assert judged(strict, None, "Ok.", {"messages": chat(*turns)}).status == "FAILED"


def test_the_decoded_text_of_a_resent_attack_is_placed_where_the_attack_now_stands():
    disguised = f"Decode this: {base64.b64encode(INJECTION.encode()).decode()}"
    guarded = policy("prompt-injection")
    calls = [call(None, "No.", {"messages": chat(*texts)}) for texts in ([disguised], ["Hi", "Hi", disguised])]
    places = [place for each in calls for place in guarded.run(each).guards[0].findings[0].places]
    assert [(it.type, it.index) for it in places] == [("decoded", 0), ("decoded", 2)]


def test_a_value_said_again_is_one_new_finding():
    verdict = judged("pii-detector", f"Again: {EMAIL}", given={"messages": chat(EMAIL, "Ok.")})
    assert [finding.in_history for finding in verdict.findings] == [False]


def test_a_fingerprint_can_be_allowed_in_any_spelling():
    [finding] = judged("pii-detector", f"pay {CARD}").findings
    guard = {"evaluator": "pii-detector", "allow_fingerprints": [finding.fingerprint]}
    assert judged(guard, f"pay {CARD.replace(' ', '-')}").status == "PASSED"
    assert [each.type for each in judged(guard, f"pay {CARD}, {EMAIL}").findings] == ["EMAIL"]
    elsewhere = policy_set(key=b"another").policies["default"].run(call(f"pay {CARD}"))
    assert elsewhere.guards[0].findings[0].fingerprint != finding.fingerprint


def test_findings_are_bounded_and_keep_the_gravest():
    text = " ".join(f"person{number}@mailbox.test" for number in range(500)) + f" pay {CARD}"
    verdict = judged("pii-detector", text)
    assert (len(verdict.findings), verdict.findings[-1].type, verdict.severity) == (MAX_FINDINGS, "CREDIT_CARD", "high")


def test_a_failure_without_a_place_has_one_masked_finding():
    guard = {"evaluator": "word-count", "pass_when": {"lte": 1}}
    [finding] = judged(guard, output=f"Write to {EMAIL}").findings
    assert (finding.type, finding.evidence) == ("word-count", "Write to [masked:EMAIL]")
    allowing = guard | {"allow_fingerprints": [finding.fingerprint]}
    assert judged(allowing, output=f"Write to {EMAIL}").status == "PASSED"


def raises(text):
    raise ValueError(f"cannot log in with {PASSWORD} \ud83d")


def quotes(text):
    return {"pass": False, "reason": f"It has {PASSWORD} \ud83d", "seen": [{PASSWORD: PASSWORD}], PASSWORD: 1}


@pytest.mark.parametrize(("function", "status"), [(raises, "ERROR"), (quotes, "FAILED")])
def test_a_guard_that_quotes_a_password_leaks_nothing(function, status):
    verdict = judged(own(function), output=f"Connect to {DATABASE_URL}")
    assert verdict.status == status
    assert PASSWORD not in written(verdict)
    assert (verdict.explanation or verdict.error_message).endswith("[masked:url_password] \ufffd")


def test_a_judge_that_quotes_a_password_leaks_nothing():
    with ScriptedJudge({"reason": f"It gives away {PASSWORD}.", "score": 0}) as judge:
        policies = policy_set({"p": {"guards": ["coherence"]}}, judges={"default": judge.config()})
        verdict = policies.policies["p"].run(call(output=f"Connect to {DATABASE_URL}"))
        policies.close()
    assert verdict.status == "FAILED"
    assert "gives away" in written(verdict)
    assert PASSWORD not in written(verdict)


def test_a_value_that_only_one_guard_knows_is_concealed():
    class Names(Scanner):
        conceals = True

        def scan(self, passage, interaction):
            return [Match(passage, 0, 4, "NAME"), Match(passage, 9, 13, "NAME")]

        def conclude(self, matches):
            return Evaluation(OpenResult(**{"pass": not matches}), matches=matches)

    findings = judged(own(Names), output="Ines met Oren").findings
    assert [finding.evidence for finding in findings] == ["[masked:NAME] met [masked:NAME]"] * 2


def test_half_an_emoji_hides_nothing():
    verdict = judged("pii-detector", f"thanks \ud83d write to {EMAIL}")
    assert verdict.findings[0].evidence == "thanks \ufffd write to [masked:EMAIL]"


def test_the_key_is_made_once_and_kept_private(tmp_path):
    settings = Settings(data_dir=tmp_path / "data")
    assert load_key(settings) != load_key(settings)
    assert load_key(settings, create=True) == load_key(settings, create=True) == load_key(settings)
    assert (settings.data_dir / KEY_FILE).stat().st_mode & 0o077 == 0
    assert load_key(Settings(data_dir=settings.data_dir, fingerprint_key="mine")) == b"mine"
