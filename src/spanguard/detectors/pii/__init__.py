"""Patterns and checks for personal data."""
