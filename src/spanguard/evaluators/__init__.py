"""The evaluator catalogue."""
