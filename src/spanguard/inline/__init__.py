"""Checks inside an application's own process."""
