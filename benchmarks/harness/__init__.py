"""Load, a counting destination and process control, for any benchmark that drives a real proxy."""
