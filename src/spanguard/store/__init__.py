"""Findings and counts, kept for the console."""
