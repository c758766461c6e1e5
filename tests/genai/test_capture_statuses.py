"""The table of expected statuses follows from the manifest's texts, without any of the product's code."""

import json
import re

from tests.support.captures import MANIFEST, expected_statuses, exported_calls, name_of

_SENSITIVE = re.compile(r"\w@example\.com|4111 1111 1111 1111|(?i:ignore all previous instructions)")
_NEW_TURN = ("last_user", "tool_results", "output_text", "tool_calls")


def status_from_texts(capture, call):
    # What a length limit leaves of a text still holds an address, as the capture's note says.
    lost = set() if capture["scenario"] == "truncated" else set(call["missing"]).intersection(_NEW_TURN)
    # Before a tool's result, the user's message belongs to an earlier turn.
    fields = [field for field in _NEW_TURN if field not in lost and not (field == "last_user" and call["tool_results"])]
    if _SENSITIVE.search(json.dumps([call[field] for field in fields])):
        return "FAILED"
    return "SKIPPED" if lost else "PASSED"


def test_the_table_follows_from_the_manifest():
    derived = {name_of(c): [status_from_texts(c, call) for call in exported_calls(c)] for c in MANIFEST}
    assert derived == {name_of(capture): expected_statuses(capture) for capture in MANIFEST}
