"""HTTP routes for inline checks and the Traceloop SDK."""
