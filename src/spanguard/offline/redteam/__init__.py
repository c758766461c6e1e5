"""Probes for the user's own app."""
