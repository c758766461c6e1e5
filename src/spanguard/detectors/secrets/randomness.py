"""Tells a generated value from filler, a name or an expression."""

from string import ascii_lowercase, ascii_uppercase, digits

from spanguard.detectors.patterns import Pattern

# Filler such as `xxxxxx` or `YOUR_KEY`.
is_filler = Pattern(
    r"x{6}|X{6}|0{16}|\*{3}|\.\.\.|…|•|[_-](?:here|HERE)\z|\[masked"
    # Four letters turn up in a random key now and then, so they count only as a word.
    r"|(?:your|YOUR|Your)(?:[_-]|(?i:api|key|token|secret|pass|access|client|auth))|\A(?:your|Your)[A-Z][a-z]{2}"
    r"|(?i:(?:\b|_)example|placeholder|redacted|change[_-]?me|replace[_-]?(?:me|with|this)|(?:\b|_)(?:dummy"
    r"|insert)[_-])"
).occurs_in
# A slot such as `<key>`, `${KEY}` or `{{ key }}`.
is_variable = Pattern(
    r"\A(?:[<\[{(]|\$[{(]|\$[A-Za-z_]+\d?\z|%[(s]|%\w+%\z|#\{|!(?:Ref|Sub|vault))|\{\{|\$\{|\{\w*\}"
).occurs_in
# Where a secret is kept, such as an ARN or a path in a vault.
is_reference = Pattern(
    r"\A(?:arn:aws|(?i:vault|env|file|secrets?|ssm|sm|keyring|secretref|keyvaultref|aws-?secretsmanager):\S"
    r"|ref\+\w+:|op://"
    r"|projects/[^/]+/secrets/|@Microsoft\.KeyVault\(|https://[\w-]+\.vault\.azure\.net/"
    r"|/(?:var/)?run/secrets/|secret/data/"
    r"|ENC[(\[]|\$ANSIBLE_VAULT|(?:os\.environ|process\.env)\b|\$\{[^}]+\}\z|\{\{.*\}\}\z)"
).occurs_in
_WORD = r"(?:[A-Z]?[a-z]{1,14}(?:[A-Z][a-z]{2,14})*|[A-Z]{1,14})\d{0,4}"
# An identifier, a path or a slug.
is_words = Pattern(
    rf"\A[_./-]*(?:{_WORD}(?:[_./:-]+(?:{_WORD}|\d{{1,8}}|\d{{1,4}}[A-Za-z]\d?))+"
    rf"|[A-Za-z][a-z]+(?:[A-Z][a-z]{{2,}})+\d{{0,3}})[_./-]*\z"
).occurs_in

_KINDS = bytes(
    ord("a" if char in ascii_lowercase else "A" if char in ascii_uppercase else "0" if char in digits else "-")
    for char in map(chr, range(256))
)


def _changes(kinds: bytes) -> int:
    """How often the kind of character changes in a way that it does not within a word."""
    return sum(map(kinds.count, (b"aA", b"a0", b"A0", b"0a", b"0A")))


def is_random(value: bytes) -> bool:
    """Whether a key or token has the variety of a generated one."""
    sample = value[:256]
    return (
        len(set(sample)) >= 8
        and _changes(sample.translate(_KINDS)) >= max(3, len(sample) // 10)
        and not is_words(sample)
    )


def is_strong(password: bytes) -> bool:
    """People choose passwords, so less variety will do."""
    kinds = password.translate(_KINDS)
    if len(set(password)) < 6 or (is_words(password) and not (b"0" in kinds and b"A" in kinds and b"a" in kinds)):
        return False
    return (len(set(kinds)) >= 3 and (b"0" in kinds or b" " not in password)) or _changes(kinds) >= 3
