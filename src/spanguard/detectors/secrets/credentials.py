"""Credentials that belong to no one provider."""

from spanguard.detectors.rules import CERTAIN, Rule

RULES = [
    Rule("url_password", r"://[^\s:/@]*:([^\s@/\[]+)@", lambda _, s, e: (s, e, CERTAIN), screen=r"://"),
    Rule("openai_key", r"\bsk-[\w-]{40,}", lambda _, s, e: (s, e, CERTAIN), screen=r"sk-"),
]
