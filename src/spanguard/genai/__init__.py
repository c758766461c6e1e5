"""LLM calls read from spans and logs of any dialect."""
