"""The running proxy: wiring, worker supervision, reload and shutdown."""
