"""OTLP codecs, receivers and exporters."""
