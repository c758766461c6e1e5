import random

import pytest
import re2

from spanguard.detectors.patterns import Pattern, PatternSet


def test_a_set_names_each_pattern_that_occurs():
    patterns = PatternSet(["cat", r"\d+", "ä", "dog"])
    assert sorted(patterns.matching("ä cat 12".encode())) == [0, 1, 2]
    assert patterns.matching(b"") == []
    assert PatternSet([]).matching(b"cat") == []


def test_invalid_utf8_hides_nothing_after_it():
    assert PatternSet(["cat"]).matching(b"caf\xc3 \xff cat") == [0]
    assert list(Pattern("c(a)t").spans(b"\xff cat cat")) == [(3, 4), (7, 8)]


def test_a_set_whose_automaton_outgrows_its_memory_misses_nothing():
    # The first pattern has a million states, of which a few hundred fit.
    patterns = PatternSet(["a[ab]{20}c", "needle", "absent"], max_memory=100_000)
    text = bytes(random.Random(1).choices(b"ab", k=50_000))
    assert patterns.matching(text + b" needle") == [1]


def test_a_set_that_cannot_work_is_refused():
    with pytest.raises(re2.error):
        PatternSet(["a[ab]{200}c"], max_memory=2_000)
    with pytest.raises(re2.error):
        PatternSet(["(?<=a)b"])
