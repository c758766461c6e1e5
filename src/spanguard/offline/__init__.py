"""Policies over files: scans, experiments, red teaming and test sets."""
