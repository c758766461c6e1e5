"""Scanners for PII, people, secrets, injection and hijacks."""
