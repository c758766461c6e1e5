"""Readers of the JSON shapes in which providers and frameworks write messages."""
