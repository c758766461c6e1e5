"""Patterns and checks for credentials."""
