"""PII, secret and injection scanners, and the masker."""
