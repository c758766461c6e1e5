"""An OTLP proxy that runs guards on LLM calls."""

__version__ = "0.1.0"
