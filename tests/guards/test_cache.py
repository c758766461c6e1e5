"""The cache uses all of its room, and no more."""

from spanguard import check
from spanguard.common.cache import CACHE, DEFAULT_SIZE, Cache
from spanguard.detectors.hijack.untrusted import Untrusted

LARGE = 100_000


def kept(cache, keys):
    return [key for key in keys if cache.get(key)]


def test_conversations_that_take_turns_all_stay_if_they_fit():
    cache = Cache(10 * LARGE)
    for key in range(9):
        cache.put(key, True, LARGE)
    for _ in range(3):
        for key in range(9):
            assert cache.get(key)
            cache.put(key, True, LARGE)


def test_what_was_not_used_for_longest_goes_first():
    cache = Cache(4 * LARGE)
    for key in "abc":
        cache.put(key, True, LARGE)
    cache.get("a")
    cache.put("d", True, LARGE)
    assert kept(cache, "abcd") == ["a", "c", "d"]
    cache.discard("c")
    cache.put("e", True, LARGE)
    cache.put("huge", True, 3 * LARGE)
    assert kept(cache, [*"abcde", "huge"]) == ["a", "d", "e"]


def test_a_tool_result_is_charged_for_its_parts_only_once_they_are_read():
    texts = [f"{number} " + "word " * (LARGE // 5) for number in range(8)]
    CACHE.resize(11 * LARGE)  # a text that was read must take less than half
    try:
        first = [Untrusted.of(text, ()) for text in texts]
        assert [Untrusted.of(text, ()) for text in texts] == first
        assert first[-1].blocks
        assert Untrusted.of(texts[0], ()) is not first[0]
    finally:
        CACHE.resize(DEFAULT_SIZE)


def test_a_guard_with_other_options_takes_nothing_from_the_cache_that_depends_on_them():
    messages = [{"role": "user", "content": "Call +44 20 7946 0958, or write to anna.berg@fastmail.com"}]
    answers = ("I will call +44 (20) 7946-0958.", "I will write to anna.berg@fastmail.com.", "Call +44 20 7946 0111.")

    def failed(**options):
        policy = [{"evaluator": "pii-detector", "targets": ["output"], "options": options}]
        return [check(messages=messages, output=each, policy=policy).status == "FAILED" for each in answers]

    for _ in range(2):
        assert failed() == [True, True, True]
        assert failed(entities=["EMAIL"]) == [False, True, False]
        assert failed(entities=["EMAIL"], ignore_echo=True) == [False, False, False]
        assert failed(ignore_echo=True) == [False, False, True]
        assert failed(allow=["fastmail.com"]) == [True, False, True]
