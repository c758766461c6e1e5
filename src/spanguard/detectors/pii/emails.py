"""Email addresses."""

from spanguard.detectors.rules import CERTAIN, Rule

RULES = [Rule("EMAIL", r"[\w.+-]+@[\w-]+(?:\.[\w-]+)*\.[a-zA-Z]{2,}", lambda _, s, e: (s, e, CERTAIN), screen=r"@\w")]
