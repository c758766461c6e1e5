"""Screens and cues only save time: a scan without them finds no more."""

import json
import random
from ipaddress import ip_address, ip_network
from urllib.parse import quote

import pytest

from spanguard.detectors.catalogue import ALL_TYPES, rule_set
from spanguard.detectors.escapes import Decoded
from spanguard.detectors.patterns import PatternSet, to_utf8
from spanguard.detectors.pii.numbers import SEVEN_DIGITS
from spanguard.detectors.rules import disjoint, run
from tests.support.fake_secrets import TEMPLATES, fill
from tests.support.pii_examples import CLEAN, FOUND, unmarked

RULES = rule_set(ALL_TYPES)
NAMED = [
    "password: 'k9{a10}'",
    "Пароль: k9{a10}",
    "密码是k9{a10}",
    "contraseña es k9{a10}",
    "my password is Tr4il-mix-88",
    '"api_key"\t: "{a32}"',
    "secret = '{a6}!7{a6}'",
    "Authorization: Bearer {a30}",
    "Basic YW5hOnR1bGlwLTQy",
    "Cookie: sid={a32}",
    "x://u:{a9}@h",
    "curl -u a:tulip42 h",
    "name: A_TOKEN\n value: {a30}",
    "my token '{a30}'",
    "--token {a30}",
    "my key is {a32}",
    '"mistral_key": "{a32}"',
    'put("X-Api-Key", "{a32}")',
    'setPassword("k9{a10}")',
    "API_KEY_STAGING={a32}",
    "password: str = 'k9{a10}'",
    "password:\n  ```text\n  k9{a10}",
    "password := **k9{a10}**",
    "the password is:\r\n\tk9{a10}",
]
WRITINGS = [
    str,
    json.dumps,
    lambda text: json.dumps(json.dumps(text)),
    lambda text: json.dumps(text).replace("/", "\\/").replace(">", "\\u003e").replace("+", "\\u002B"),
    repr,
    ascii,
    quote,
    lambda text: text.replace(" ", "&nbsp;").replace(">", "&gt;"),
    lambda text: text.replace(" ", "\u00a0").replace("-", "\u2011"),
]
INSERTS = [*"\n\t -_.:/\\\"'()+@09aZé号\u200b\u00ad５：", "\U0001f600", ""]


def texts(count):
    rng = random.Random(7)
    pii = [unmarked(marked)[0] for examples in FOUND.values() for marked in examples] + CLEAN
    for _ in range(count):
        text = rng.choice([rng.choice(pii), fill(rng.choice(TEMPLATES)[1], rng), fill(rng.choice(NAMED), rng)])
        for _ in range(rng.randrange(3)):
            at = rng.choice([0, rng.randrange(len(text) + 1)])
            text = text[:at] + rng.choice(INSERTS) + text[at + rng.randrange(2) :]
        yield to_utf8(rng.choice(WRITINGS)(text))


def test_a_scan_with_every_rule_finds_nothing_more():
    screen = PatternSet(RULES.screen)
    with_findings = 0
    for raw in texts(1500):
        decoded = Decoded(raw)
        expected = [decoded.raw_span(hit.start, hit.end) for hit in disjoint(run(RULES.rules, decoded.text))]
        found = RULES.find_in_bytes(raw)
        for start, end in expected:
            assert any(hit.start <= start and end <= hit.end for hit in found), (raw, raw[start:end])
        if found:
            assert screen.matching(b"before\n" + Decoded(raw, backslashes_only=True).text + b"\nafter"), raw
            with_findings += 1
    assert with_findings > 700


@pytest.mark.parametrize(
    "text", ["if pwd is None: zinfo_or_arcname(pwd=None, token = x)", "10.4.20.7 192.168.1.20 172.16.0.9"]
)
def test_short_values_and_private_addresses_fire_no_rule_of_their_own(text):
    fired = {RULES.screen[index] for index in PatternSet(RULES.screen).matching(text.encode())}
    assert fired <= {SEVEN_DIGITS}


def test_an_ipv4_address_is_found_unless_its_range_is_private():
    private = [
        ip_network(each) for each in ("0.0.0.0/8", "10.0.0.0/8", "100.64.0.0/10", "127.0.0.0/8", "169.254.0.0/16")
    ]
    private += map(ip_network, ("172.16.0.0/12", "192.168.0.0/16", "224.0.0.0/3"))
    starts = [(a, 77) for a in range(256)] + [(a, b) for a in (100, 169, 172, 192) for b in range(256)]
    for address in (f"{a}.{b}.34.101" for a, b in starts):
        is_private = any(ip_address(address) in network for network in private)
        assert [hit.type for hit in RULES.find(f"from {address}")] == ([] if is_private else ["IP_ADDRESS"]), address


def test_prose_fires_no_screen():
    prose = (
        "In 2019 the task-based approach was precious: 12 of 340 users (3.5%) called it “key”.\\n"
        "The secret of a basic token economy — see https://example.com/a?b=1 — costs $1,299.00. 订单已经发货，谢谢。"
    )
    assert PatternSet(RULES.screen).matching(prose.encode()) == []
