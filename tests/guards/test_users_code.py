import asyncio
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import httpx
import pytest

from spanguard import acheck, check, evaluate
from spanguard.evaluators.base import Evaluation, Match, OpenResult, Scanner, Skip
from tests.support.guards import EMAIL, call, policy
from tests.support.waiting import wait_for


def test_an_async_guard_can_keep_its_client(sink):
    client = httpx.AsyncClient()

    async def asks_a_service(text):
        return (await client.post(f"{sink.http_url}/v1/traces")).is_success

    assert [check([asks_a_service], output="Hi").status for _ in range(4)] == ["PASSED"] * 4


def test_an_async_guard_that_exits_or_hangs_costs_only_its_own_call():
    cancelled = []

    async def moody(text):
        if text == "exit":
            sys.exit()
        try:
            await asyncio.sleep(3600 if text == "hang" else 0)
        except asyncio.CancelledError:
            cancelled.append(text)
            raise
        return True

    guards = [{"evaluator": moody, "timeout": 1}]
    assert [check(guards, output=text).status for text in ("exit", "hang", "fine")] == ["ERROR", "ERROR", "PASSED"]
    wait_for(lambda: cancelled == ["hang"])


def test_an_async_guard_that_blocks_its_loop_holds_up_no_other():
    began, released, loops = threading.Event(), threading.Event(), []

    async def blocking(text):
        began.set()
        return released.wait(60)

    async def fine(text):
        loops.append(asyncio.get_running_loop())
        return True

    assert check([fine], output="before").status == "PASSED"
    with ThreadPoolExecutor(1) as threads:
        culprit = threads.submit(check, [{"evaluator": blocking, "timeout": 1}], output="Hi")
        began.wait(60)
        statuses = [check([fine], output=text).status for text in ("queued behind it", "after its limit")]
        released.set()
    assert (culprit.result().status, statuses, len(loops)) == ("ERROR", ["PASSED", "PASSED"], 3)
    wait_for(lambda: check([fine], output="once it is free").status == "PASSED" and loops[-1] is loops[0])


def test_an_async_guard_can_wait_for_a_check_by_another():
    loops = []

    async def inner(text):
        loops.append(asyncio.get_running_loop())
        return True

    async def outer(text):
        return check([inner], output=text).allowed and (await acheck([inner], output=text)).allowed

    assert [check([guard], output="Hi").status for guard in (inner, outer, inner)] == ["PASSED"] * 3
    assert [loop is loops[0] for loop in loops] == [True, False, True, True]


@pytest.mark.parametrize(
    ("error", "said"),
    [
        (SystemExit(3), "SystemExit: it called sys.exit(3)"),
        (asyncio.CancelledError(), "CancelledError: it was cancelled"),
        (ValueError(), "ValueError: no message"),
    ],
)
def test_an_error_without_words_is_explained(error, said):
    def plain(text):
        raise error

    async def awaited(text):
        raise error

    assert check([plain, awaited], output="Hi").problems == [f"plain ended in {said}", f"awaited ended in {said}"]


def test_functions_need_no_import_path_and_differ_in_version():
    before = list(sys.path)
    one, other = check([lambda text: "a" in text], output="a"), check([lambda text: "b" in text], output="a")
    assert (one.status, other.status) == ("PASSED", "FAILED")
    assert one.verdict.version != other.verdict.version
    assert sys.path == before


def test_functions_differ_in_version_by_the_values_that_they_are_bound_to():
    def lacks(word, text):
        return word not in text

    def closure(word):
        return lambda text: word not in text

    for bind in (closure, partial(partial, lacks)):
        one, same, other = (check([bind(word)], output="a").verdict.version for word in "aab")
        assert one == same != other


@pytest.mark.parametrize(
    "mistake", [{"severity": "critical"}, {"start": None}, {"start": 9}, {"passage": "text"}, {"type": 7}]
)
def test_a_malformed_match_is_an_error_of_its_own_guard(mistake):
    class Careless(Scanner):
        conceals = True

        def scan(self, passage, interaction):
            return [Match(**{"passage": passage, "start": 0, "end": 5, "type": "word", **mistake})] * 2

        def conclude(self, matches):
            return Evaluation(OpenResult(**{"pass": not matches}), matches=matches)

    own, other = check([Careless, "pii-detector"], output=f"Write to {EMAIL}").guards
    assert (own.status, other.findings[0].evidence) == ("ERROR", "[masked:EMAIL]")


@pytest.mark.parametrize(("type", "shown"), [("code:Falcon", "match"), (EMAIL, "match"), ("code_name", "code_name")])
def test_a_matchs_type_gives_no_value_away(type, shown):
    class Telling(Scanner):
        conceals = True

        def scan(self, passage, interaction):
            return [Match(passage, 0, 6, type)]

        def conclude(self, matches):
            return Evaluation(OpenResult(**{"pass": not matches}), matches=matches)

    (finding,) = check([Telling], output="Falcon is late").guards[0].findings
    assert (finding.type, finding.evidence) == (shown, f"[masked:{shown}] is late")


def test_an_error_that_cannot_be_printed_is_an_error_at_once():
    class UnprintableError(Exception):
        def __str__(self):
            raise ValueError(EMAIL)

    def raises(text):
        raise UnprintableError

    assert check([raises], output=EMAIL).guards[0].error_type == "UnprintableError"


def test_an_experiment_takes_a_function_as_a_guard():
    def short(output):
        return len(output) < 5

    report = evaluate([{"output": "Yes"}, {"output": "Certainly"}], {"policies": {"p": {"guards": [short]}}})
    assert report.guards["short"].statuses == {"PASSED": 1, "FAILED": 1}


@pytest.mark.parametrize(
    ("skip", "status"), [(Skip("scanner_down"), "SKIPPED"), (Skip("budget_not_relevant", unread=False), "PASSED")]
)
def test_a_skip_is_unread_unless_it_says_otherwise(skip, status):
    def skips(text):
        raise skip

    result = check({"guards": ["secrets-detector", skips], "on_skip": "block"}, output="Hi")
    assert (result.status, result.allowed) == (status, status == "PASSED")


def test_a_call_that_cannot_be_priced_is_not_passed():
    guarded = policy("secrets-detector", {"evaluator": "budget", "options": {"max_cost": 0.01}}, on_skip="block")
    verdict = guarded.run(call(model="home-made", input_tokens=9_900_000, output_tokens=1))
    assert (verdict.status, verdict.skip_reason, verdict.would_block) == ("SKIPPED", "unpriced", True)
