"""Verdicts as OTLP spans and events."""
